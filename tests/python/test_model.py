import copy
import io
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import stridewise as sw
from graphs import Graph
from oracles import assert_same_bits, assert_values

X = np.float32([[[1, -2, 3, 4]]])
RESULTS = [[[[10, 0, 28, 43, 4]]], [[[10, -19, 28, 43, 4]]]]


def small_model():
    """Convolves with [1, 10] after a Pad, and returns that both after and before a Relu."""
    graph = Graph()
    padded = graph.Pad(graph.input("x", ["batch", 1, None]), [0, 0, 1, 0, 0, 1])
    sums = graph.Conv(padded, np.float32([[[1, 10]]]), output="sums")
    return graph.model(graph.Relu(sums, output="positive"), sums)


def values(outputs):
    return [output.tolist() for output in outputs]


@pytest.fixture
def model():
    return sw.Model(small_model().SerializeToString())


@pytest.fixture
def path(tmp_path):
    onnx.save(small_model(), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def run_time_pads():
    graph = Graph()
    x, pads = graph.input("x", [2]), graph.input("pads", [2], np.int64)
    return sw.Model(graph.bytes(graph.Pad(x, pads, graph.input("fill", []), output="y")))


def test_loads_from_paths_and_bytes(path):
    data = path.read_bytes()
    for source in (
        path,
        str(path),
        data,
        bytearray(data),
        memoryview(data),
        io.BytesIO(data),
        small_model(),
    ):
        outputs = sw.Model(source).run({"x": X})
        assert type(outputs) is list
        assert values(outputs) == RESULTS


def test_external_data_may_be_given_as_bytes(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(small_model(), path, save_as_external_data=True, location="w", size_threshold=0)
    data, weights = path.read_bytes(), (tmp_path / "w").read_bytes()
    assert values(sw.Model(data, external_data={"w": weights}).run({"x": X})) == RESULTS

    with pytest.raises(sw.Error, match="'w': it is not among the files"):
        sw.Model(data, external_data={"v": weights})
    with pytest.raises(sw.Error, match="the file has only"):
        sw.Model(data, external_data={"w": weights[:-1]})


def test_metadata_keeps_its_line_breaks(model):
    file = small_model()
    onnx.helper.set_model_props(file, {"character": "a\n字\n"})
    assert sw.Model(file).metadata == {"character": "a\n字\n"}
    assert model.metadata == {}


def test_outputs_can_be_chosen(model):
    for names in (["sums"], ["sums", "positive"], ["positive", "positive"]):
        expected = [RESULTS[name == "sums"] for name in names]
        assert values(model.run({"x": X}, outputs=names)) == expected

        out = [np.empty((1, 1, 5), np.float32) for _ in names]
        assert values(model.run({"x": X}, outputs=names, out=out)) == expected


def test_only_the_chosen_outputs_are_computed():
    graph = Graph()
    x = graph.Neg(graph.input("x", [3]), output="negated")
    picked = graph.Gather(x, graph.input("at", [1], np.int64), output="picked")
    model = sw.Model(graph.bytes(picked, graph.NonZero(x, output="places"), graph.Abs(x)))
    inputs = {"x": np.float32([0, 2, 3]), "at": np.int64([3])}

    with pytest.raises(sw.Error, match="Gather"):
        model.run(inputs)
    assert values(model.run(inputs, outputs=["places"])) == [[[1, 2]]]
    assert [step.type for step in model.profile(inputs, outputs=["Abs3"])] == ["Neg", "Abs"]


@pytest.mark.parametrize("external", [False, True])
def test_a_default_is_folded_until_it_is_fed(tmp_path, external):
    graph = Graph()
    x, w, other = (np.float32(graph.random.integers(-9, 9, (20, 20))) for _ in range(3))
    weights = graph.input(graph.constant(w), [20, 20])
    gain = graph.input(graph.constant(np.float32([2])), ["n"])
    file = graph.model(graph.Mul(graph.MatMul(graph.input("x", [20, 20]), weights), gain))
    onnx.save(file, tmp_path / "model.onnx", save_as_external_data=external)
    model = sw.Model(tmp_path / "model.onnx")
    assert len([file.unlink() for file in list(tmp_path.iterdir())]) == 1 + external

    assert model.optional_inputs == [(weights, "float32", (20, 20)), (gain, "float32", ("n",))]
    for fed, expected in [
        ({}, x @ w * 2),
        ({gain: x[0]}, x @ w * x[0]),
        ({weights: other}, x @ other * 2),
        ({weights: x, gain: x[1]}, x @ x * x[1]),
        ({}, x @ w * 2),
    ]:
        assert_array_equal(model.run({"x": x, **fed})[0], expected)
    assert [step.type for step in model.profile({"x": x})] == ["MatMul+Mul"]
    assert model.prepare({gain: (20,)})[0].shape == (20, 20)
    assert gain in str(model.explain({gain: (20,)}))

    with pytest.raises(sw.Error, match=r"float32\[20, 20\]"):
        model.run({"x": x, weights: x[0]})


def test_a_file_name_need_not_be_utf8(path):
    odd = path.rename(path.with_name(os.fsdecode(b"caf\xe9.onnx")))
    assert values(sw.Model(odd).run({"x": X})) == RESULTS

    odd.unlink()
    with pytest.raises(sw.Error, match="No such file"):
        sw.Model(odd)


def test_inputs_and_outputs_can_be_inspected(model):
    assert model.inputs == [sw.Port("x", "float32", ("batch", 1, None))]
    assert [(port.name, port.dtype) for port in model.outputs] == [
        ("positive", "float32"),
        ("sums", "float32"),
    ]
    assert "(x: float32[batch, 1, ?]) -> (positive: " in repr(model)


def test_an_unknown_rank_is_none():
    graph = Graph()
    model = sw.Model(graph.bytes(graph.Relu(graph.input("x", None))))
    assert model.inputs[0].shape is None
    assert values(model.run({"x": np.float32([-1, 2])})) == [[0, 2]]


def test_inputs_may_have_any_strides(model):
    scattered = np.float32([[[4, 0, 3, 0, -2, 0, 1]]])[:, :, ::-2]
    assert values(model.run({"x": scattered})) == RESULTS


def test_outputs_outlive_later_runs_and_the_model():
    model = sw.Model(small_model().SerializeToString())
    outputs = model.run({"x": X})
    model.run({"x": -X})
    del model
    assert values(outputs) == RESULTS


@pytest.mark.parametrize("given", [(3, 1, 7), [3, 1, 7], np.empty((3, 1, 7), np.float32)])
def test_prepare_tells_the_outputs_shapes(model, given):
    assert model.prepare({"x": given}) == [
        sw.Port("positive", "float32", (3, 1, 8)),
        sw.Port("sums", "float32", (3, 1, 8)),
    ]


def test_prepare_needs_only_the_dynamic_shapes(model):
    graph = Graph()
    fixed = sw.Model(graph.bytes(graph.Relu(graph.input("x", [2, 3]))))
    assert fixed.prepare()[0].shape == (2, 3)

    with pytest.raises(sw.Error, match="batch"):
        model.prepare()


def test_values_can_decide_a_shape(run_time_pads):
    for pads, expected in [([1, 0], [9, 1, 2]), ([0, 2], [1, 2, 9, 9])]:
        inputs = {"x": np.float32([1, 2]), "pads": np.int64(pads), "fill": np.float32(9)}
        assert run_time_pads.prepare(inputs)[0].shape == (len(expected),)
        assert values(run_time_pads.run(inputs)) == [expected]


def test_runs_into_the_callers_arrays(model):
    storage = np.full((1, 1, 10), -1, np.float32)
    out = [np.empty((1, 1, 5), np.float32), storage[:, :, ::2]]
    returned = model.run({"x": X}, out=out)

    assert all(left is right for left, right in zip(returned, out, strict=True))
    assert values(out) == RESULTS
    assert_values(storage[:, :, 1::2], [[[-1] * 5]])


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        (lambda first: [], "2"),
        (lambda first: [first], "overlap"),
        (lambda first: [np.zeros((1, 1, 4), np.float32)], r"\[1, 1, 5\]"),
        (lambda first: [np.zeros((1, 1, 5))], "float32"),
        (lambda first: [np.broadcast_to(first.copy(), first.shape)], r"out\[1\] is read-only"),
        (lambda first: [None], r"out\[1\]: expected"),
    ],
)
def test_a_refused_out_is_untouched(model, others, cause):
    first = np.full((1, 1, 5), 7, np.float32)
    with pytest.raises(sw.Error, match=cause):
        model.run({"x": X}, out=[first, *others(first)])
    assert_values(first, [[[7] * 5]])


@pytest.mark.parametrize(
    "inputs", [{}, {"y": X}, {"x": X, "y": X}, {"x": X[0]}, {"x": np.float64(X)}, X, [X]]
)
def test_wrong_inputs_are_told_what_the_model_expects(model, inputs):
    with pytest.raises(sw.Error, match=r"float32\[batch, 1, "):
        model.run(inputs)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda path: sw.Model(3), "a file object or a ModelProto, got int"),
        (lambda path: sw.Model(io.StringIO("onnx")), "open as text"),
        (lambda path: sw.Model(path, external_data={}), "not for a path"),
        (lambda path: sw.Model(small_model(), external_data={"w": 1}), "to their bytes"),
        (lambda path: sw.Model(path).run({"x": X}, outputs=[]), "one name or more"),
        (lambda path: sw.Model(path).run({"x": X}, outputs=["y"]), "it gives positive: "),
        (lambda path: sw.Model(path.parent), "directory|folder|regular"),
        (lambda path: sw.Model(f"{path}\0"), "zero byte"),
        (lambda path: sw.Model(path, threads=-1), "threads"),
        (lambda path: sw.Model(path, threads=2**40), "threads"),
        (lambda path: sw.Model(path, threads=1.5), "threads"),
        (lambda path: sw.Model(path, optimize="no"), "optimize"),
        (lambda path: sw.Model(path).run({"x": X.tolist()}), "input 'x': expected a NumPy array"),
        (lambda path: sw.Model(path).run({0: X}), "name"),
        (lambda path: sw.Model(path).run({"x": X}, out=X), "a list"),
        (lambda path: sw.Model(path).prepare({"x": (1, 1, "4")}), "shape of input 'x'"),
    ],
)
def test_wrong_arguments(path, call, cause):
    with pytest.raises(sw.Error, match=cause):
        call(path)


def test_a_damaged_file_is_named(path):
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(sw.Error, match=r"model\.onnx"):
        sw.Model(path)


def test_profile_shows_what_was_fused():
    graph = Graph()
    padded = graph.Pad(graph.input("x", [1, 2, 6]), [0, 0, 1, 0, 0, 1])
    data = graph.bytes(graph.Relu(graph.Conv(padded, graph.normal(4, 2, 3))))
    inputs = {"x": graph.normal(1, 2, 6)}

    plain = [layer.type for layer in sw.Model(data, optimize=False).profile(inputs)]
    assert [name for name in plain if name in {"Pad", "Conv", "Relu"}] == ["Pad", "Conv", "Relu"]

    [fused] = [layer for layer in sw.Model(data).profile(inputs) if "Conv" in layer.type]
    assert (fused.type, fused.output_shape) == ("Pad+Conv+Relu", (1, 4, 6))
    assert fused.operations == 2 * (4 * 6) * (2 * 3)
    assert fused.algorithm


NARROW = ["bfloat16", "float8_e5m2", "float8_e4m3fn", "float4_e2m1fn"]


def padding_model(dtype):
    graph = Graph(opset=23)
    return graph.bytes(graph.Pad(graph.input("x", [None, 3], dtype), [0, 1, 0, 1], mode="edge"))


@pytest.mark.parametrize("name", NARROW)
def test_narrow_types_cross_the_boundary(name):
    dtype = getattr(ml_dtypes, name)
    x = np.array([[0.5, -1, 6], [1.5, 2, -3], [4, -0.0, 1]], dtype).T
    expected = np.pad(x, [(0, 0), (1, 1)], "edge")
    model = sw.Model(padding_model(dtype))

    assert_same_bits(model.run({"x": x})[0], expected)
    assert_same_bits(model.run({"x": x}, out=[np.zeros((5, 3), dtype).T])[0], expected)


def test_bytes_do_not_pass_for_four_bit_elements():
    model = sw.Model(padding_model(ml_dtypes.float4_e2m1fn))
    with pytest.raises(sw.Error, match="float4_e2m1"):
        model.run({"x": np.zeros((1, 3), np.uint8)})


def test_a_narrow_output_needs_no_import_of_ml_dtypes():
    graph = Graph()
    data = graph.bytes(graph.Cast(graph.input("x", [1]), to=onnx.TensorProto.BFLOAT16))
    program = f"""if True:
        import numpy, stridewise
        print(stridewise.Model({data}).run({{"x": numpy.float32([3])}})[0].dtype)
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "bfloat16\n"


def test_pytorch_in_gives_pytorch_out(model):
    torch = pytest.importorskip("torch")
    outputs = model.run({"x": torch.from_numpy(X)})
    assert [type(output) for output in outputs] == [torch.Tensor] * 2
    assert values(outputs) == RESULTS

    out = [torch.empty(1, 1, 5), torch.empty(1, 1, 5)]
    model.run({"x": X}, out=out)
    assert values(out) == RESULTS


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_model_pickles_after_its_files_are_gone(tmp_path, external, protocol):
    path = tmp_path / "model.onnx"
    onnx.save(small_model(), path, save_as_external_data=external, size_threshold=0)
    model = sw.Model(path)
    assert len([file.unlink() for file in list(tmp_path.iterdir())]) == 1 + external

    assert values(pickle.loads(pickle.dumps(model, protocol)).run({"x": X})) == RESULTS


def test_a_pickle_holds_the_bytes_and_the_options_alone():
    data = small_model().SerializeToString()
    model = sw.Model(data, threads=1, optimize=False)
    model.run({"x": X})

    pickled = pickle.dumps(model)
    assert data in pickled
    assert len(pickled) < len(data) + 200
    assert "Pad" in [layer.type for layer in copy.deepcopy(model).profile({"x": X})]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_works_under_multiprocessing(model, method):
    model.run({"x": X})
    with multiprocessing.get_context(method).Pool(1) as pool:
        outputs = pool.apply_async(model.run, [{"x": X}]).get(timeout=120)
    assert values(outputs) == RESULTS


def test_many_threads_share_a_model(model):
    def check(length):
        x = np.arange(length, dtype=np.float32)
        sums = model.run({"x": x[None, None]})[1]
        assert_array_equal(sums[0, 0], np.convolve(x, [10, 1]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, list(range(1, 50)) * 4))


def test_other_threads_go_on_during_a_run():
    graph = Graph()
    conv = graph.Conv(graph.input("x", [1, 32, 128, 128]), graph.normal(32, 32, 5, 5))
    model, inputs = sw.Model(graph.bytes(conv), threads=1), {"x": graph.normal(1, 32, 128, 128)}
    model.run(inputs)

    started, seen = threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(started.wait()))
    other.start()

    # With so long an interval, the other thread runs only if this one gives the GIL up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        started.set()
        for _ in range(200):
            if not seen:
                model.run(inputs)
        assert seen
    finally:
        sys.setswitchinterval(interval)
        other.join()
