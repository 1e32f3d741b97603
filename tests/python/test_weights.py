"""A model holds its weights once, packed, and can still give back every bit of its file."""

import pickle
import pickletools

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import stridewise as sw
from graphs import Graph
from interpreter import run_alone
from oracles import assert_same_bits

FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16, np.float64]


def pickled_file(model):
    stored = pickletools.genops(pickle.dumps(model))
    [file] = [value for _, value, _ in stored if isinstance(value, bytes)]
    return file


def any_bits(graph, dtype, *shape):
    """NaNs of every kind, infinities and subnormals too."""
    count = np.dtype(dtype).itemsize * int(np.prod(shape))
    return graph.random.integers(0, 256, count, np.uint8).view(dtype).reshape(shape)


def check(data, shapes, dtype=np.float32):
    """Each shape may pack anew from the last one's form, and must give what a new model does."""
    model = sw.Model(data)
    for shape in shapes:
        x = {"x": (np.random.default_rng(1).random(shape) * 9).astype(dtype)}
        assert_same_bits(model.run(x)[0], sw.Model(data).run(x)[0])
        assert pickled_file(model) == data


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("is_wild", [False, True])
@pytest.mark.parametrize(
    ("operator", "shape", "options"),
    [
        ("Conv", (70, 33, 3, 3), {"pads": [1] * 4}),
        ("Conv", (70, 33, 1, 1), {}),
        ("Conv", (39, 11, 2, 3), {"group": 3}),
        ("Conv", (33, 1, 5, 5), {"group": 33, "pads": [2] * 4}),
        ("ConvTranspose", (33, 20, 2, 2), {"strides": [2, 2]}),
        ("ConvTranspose", (33, 7, 5, 3), {"strides": [3, 4], "group": 3}),
        ("ConvTranspose", (33, 7, 3, 3), {"strides": [2, 2], "dilations": [2, 3]}),
    ],
)
def test_convolutions(dtype, is_wild, operator, shape, options):
    graph = Graph(opset=22)
    w = any_bits(graph, dtype, *shape) if is_wild else graph.normal(*shape).astype(dtype)
    y = getattr(graph, operator)(graph.input("x", [1, 33, None, None], dtype), w, **options)
    check(graph.bytes(y), [(1, 33, 2, 3), (1, 33, 24, 24), (1, 33, 3, 200)], dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "product",
    [
        lambda graph, x, w: graph.MatMul(x, w),
        lambda graph, x, w: graph.Gemm(x, w.T.copy(), transB=1),
        lambda graph, x, w: graph.MatMul(x, graph.Transpose(w.T.copy())),
        lambda graph, x, w: graph.MatMul(x, graph.Reshape(w.ravel(), w.shape)),
        lambda graph, x, w: graph.MatMul(x, graph.Slice(w, [3], [99], [1])),
        lambda graph, x, w: graph.MatMul(x, graph.Neg(w)),
    ],
)
def test_products(dtype, product):
    graph = Graph()
    y = product(graph, graph.input("x", [None, 37], dtype), any_bits(graph, dtype, 37, 150))
    check(graph.bytes(y), [(1, 37), (40, 37), (1, 37)], dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("zero_point", [0, 5])
@pytest.mark.parametrize("shape", [(70, 33, 3, 3), (70, 33, 1, 1), (33, 1, 7, 7), (33, 150)])
def test_integers(dtype, zero_point, shape):
    graph = Graph()
    operands = [graph.input("x", None, np.uint8), any_bits(graph, dtype, *shape)]
    operands += [np.uint8(3), dtype(zero_point)]
    if len(shape) == 2:
        check(graph.bytes(graph.MatMulInteger(*operands)), [(1, 33), (50, 33)], np.uint8)
    else:
        y = graph.ConvInteger(*operands, group=33 // shape[1])
        check(graph.bytes(y), [(1, 33, 7, 7), (1, 33, 30, 30), (1, 33, 7, 200)], np.uint8)


def test_weights_that_a_normalisation_was_folded_into():
    graph = Graph()
    w, gain = graph.normal(40, 16, 3, 3), graph.normal(40)
    w[0], w[1, 0], gain[2:6] = 1e-42, -0.0, [0, 1e-40, 1e30, -1]
    conv = graph.Conv(graph.input("x", [1, 16, None, None]), w)
    data = graph.bytes(graph.BatchNormalization(conv, gain, *np.abs(graph.normal(3, 40))))

    [step] = sw.Model(data).profile({"x": graph.normal(1, 16, 3, 3)})
    assert step.type == "Conv+BatchNormalization"
    check(data, [(1, 16, 3, 3), (1, 16, 30, 30)])


def test_weights_with_several_readers():
    graph = Graph()
    x, w = graph.input("x", [None, 40]), graph.constant(graph.normal(40, 40))
    y = graph.Gemm(graph.Mul(graph.MatMul(x, w), graph.normal(40)), w, transB=1)
    rows = graph.Gather(w, graph.ArgMax(x, axis=1, keepdims=0))
    check(graph.bytes(graph.Add(graph.MatMul(y, graph.Transpose(w)), rows)), [(1, 40), (9, 40)])


def test_a_long_chain_of_transposes():
    graph = Graph()
    w = graph.normal(20, 20)
    for _ in range(20_001):
        w = graph.Transpose(w)
    check(graph.bytes(graph.MatMul(graph.input("x", [None, 20]), w)), [(3, 20)])


def test_weights_in_lists_branches_and_functions(tmp_path):
    graph = Graph()
    listed = helper.make_tensor("listed", TensorProto.FLOAT, [30, 30], graph.normal(900))
    graph.constants.append(listed)
    layer = [
        helper.make_node(
            "Constant", [], ["w"], value=numpy_helper.from_array(graph.normal(30, 30))
        ),
        helper.make_node("MatMul", ["a", "w"], ["b"]),
    ]
    product = [helper.make_node("MatMul", ["x", "listed"], ["z"])]
    branch = helper.make_graph(product, "branch", [], [helper.make_empty_tensor_value_info("z")])
    is_large = graph.Greater(graph.ReduceSum(graph.input("x", [None, 30])), np.float32(1))
    y = graph.If(is_large, then_branch=branch, else_branch=branch)
    model = graph.model(y)

    model.graph.node.append(helper.make_node("Layer", [y], ["once"], domain="local"))
    model.graph.node.append(helper.make_node("Layer", ["once"], ["twice"], domain="local"))
    model.graph.output[0].name = "twice"
    model.functions.append(
        helper.make_function("local", "Layer", ["a"], ["b"], layer, model.opset_import)
    )
    check(model.SerializeToString(), [(1, 30), (8, 30)])


def dense_layers(count, size):
    graph = Graph()
    y = graph.input("x", [None, size])
    for _ in range(count):
        y = graph.Mul(graph.MatMul(y, graph.normal(size, size, scale=0.03)), graph.normal(size))
    return graph.model(y)


@pytest.mark.parametrize("external", [False, True])
def test_a_model_survives_its_files_being_overwritten(tmp_path, external):
    x = {"x": np.ones((5, 200), np.float32)}
    expected = sw.Model(dense_layers(3, 200)).run(x)[0]
    onnx.save(dense_layers(3, 200), tmp_path / "model.onnx", save_as_external_data=external)
    model = sw.Model(tmp_path / "model.onnx")
    for file in tmp_path.iterdir():
        file.write_bytes(bytes(file.stat().st_size))

    assert_same_bits(model.run(x)[0], expected)
    assert_same_bits(sw.Model(pickled_file(model)).run(x)[0], expected)


@pytest.mark.parametrize("external", [False, True])
def test_weights_take_memory_once(tmp_path, external):
    megabytes = 96
    onnx.save(dense_layers(24, 1024), tmp_path / "model.onnx", save_as_external_data=external)
    script = f"""
        before = peak_megabytes()
        model = sw.Model("{tmp_path}/model.onnx")
        model.run({{"x": ones(8, 1024)}})
        print(peak_megabytes() - before)
    """
    assert megabytes < float(run_alone(script)[0]) < 1.3 * megabytes


def test_some_outputs_need_no_more_weights(tmp_path):
    model = dense_layers(12, 1024)
    model.graph.output.append(helper.make_empty_tensor_value_info(model.graph.node[-3].output[0]))
    onnx.save(model, tmp_path / "model.onnx")
    script = f"""
        model, x = sw.Model("{tmp_path}/model.onnx"), {{"x": ones(8, 1024)}}
        model.run(x)
        before = peak_megabytes()
        for port in model.outputs:
            model.run(x, outputs=[port.name])
        print(peak_megabytes() - before)
    """
    assert float(run_alone(script)[0]) < 2


def test_cached_memory_can_be_released():
    script = """
        def resident_megabytes():
            with open("/proc/self/statm") as sizes:
                return int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

        sw.pad(ones(1), [(0, 16 << 20)])
        before = resident_megabytes()
        sw.release_cached_memory()
        print(before - resident_megabytes())
    """
    assert float(run_alone(script)[0]) > 60


def test_external_data_of_over_two_gibibytes_loads_and_pickles(tmp_path):
    size = 2**31 + 8
    with (tmp_path / "table.bin").open("wb") as sparse:
        sparse.seek(size - 2)
        sparse.write(b"\x05\x07")

    graph = Graph()
    table = TensorProto(name="table", data_type=TensorProto.UINT8, dims=[size])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    graph.constants.append(table)
    data = graph.bytes(graph.Gather("table", graph.input("at", [3], np.int64)))
    (tmp_path / "model.onnx").write_bytes(data)

    script = f"""
        import pickle
        at = {{"at": np.int64([0, -2, {size - 1}])}}
        model = sw.Model("{tmp_path}/model.onnx")
        print(*model.run(at)[0], peak_megabytes() < 2200)

        os.remove("{tmp_path}/table.bin")
        stored = pickle.dumps(model)
        del model
        print(*pickle.loads(stored).run(at)[0])
    """
    assert run_alone(script) == ["0", "5", "7", "True", "0", "5", "7"]
