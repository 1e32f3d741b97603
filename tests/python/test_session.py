"""`InferenceSession`, against the class that it stands in for."""

import pickle
import threading

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper

import stridewise as sw
from graphs import Graph
from interpreter import run_alone

X = np.float32([[1, -2, 3], [4, 5, -6]])


def network():
    graph = Graph()
    gain = graph.input(graph.constant(np.float32([1, 2, 3])), [3])
    hidden = graph.MatMul(graph.Mul(graph.input("x", ["batch", 3]), gain), graph.normal(3, 4))
    model = graph.model(graph.Relu(hidden, output="y"), graph.ArgMax(hidden, axis=1, output="best"))
    model.producer_name, model.domain, model.doc_string = "maker", "org.example", "What it is"
    model.graph.doc_string = "What its graph is"
    helper.set_model_props(model, {"character": "a\nß\n字\n\x1b", "empty": ""})
    return model


def both(model, *arguments):
    data = model.SerializeToString()
    return sw.InferenceSession(data, *arguments), onnxruntime.InferenceSession(data, *arguments)


def fields(arguments):
    return [(each.name, each.type, each.shape) for each in arguments]


@pytest.mark.parametrize("names", [None, [], ["best"], ["best", "y"], ("y", "best")])
@pytest.mark.parametrize(
    "feeds", [{"x": X}, {"x": X.tolist()}, {"x": X, "constant0": np.float32([0, -1, 7])}]
)
def test_runs_alike(names, feeds):
    ours, theirs = (each.run(output_names=names, input_feed=feeds) for each in both(network()))
    for mine, expected in zip(ours, theirs, strict=True):
        assert (type(mine), mine.dtype) == (type(expected), expected.dtype)
        assert_allclose(mine, expected, rtol=1e-6)


@pytest.mark.parametrize("method", ["get_inputs", "get_outputs", "get_overridable_initializers"])
def test_describes_ports_alike(method):
    ours, theirs = (fields(getattr(each, method)()) for each in both(network()))
    assert ours == theirs != []


TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64"
NARROW = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("dtype", [*TYPES.split(), *NARROW])
@pytest.mark.parametrize("shape", [None, [], [None, "n", 2]])
def test_names_types_and_sizes_alike(dtype, shape):
    graph = Graph(opset=21)
    ours, theirs = both(graph.model(graph.Identity(graph.input("x", shape, dtype))))
    assert fields(ours.get_inputs()) == fields(theirs.get_inputs())


@pytest.mark.parametrize("version", [None, 0, 7])
def test_describes_the_model_alike(version):
    model = network()
    if version is not None:
        model.model_version = version
    ours, theirs = (each.get_modelmeta() for each in both(model))
    names = [name for name in dir(theirs) if not name.startswith("_")]
    assert vars(ours) == {name: getattr(theirs, name) for name in names}


@pytest.mark.parametrize("package", [sw, onnxruntime])
def test_takes_either_packages_options(package):
    options = package.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL

    graph = Graph()
    data = graph.bytes(graph.Relu(graph.MatMul(graph.input("x", [2, 3]), graph.normal(3, 4))))
    session = sw.InferenceSession(data, sess_options=options)
    assert session.get_session_options() is options
    assert [step.type for step in session.model.profile({"x": X})] == ["MatMul", "Relu"]
    assert len(sw.InferenceSession(data, package.SessionOptions()).model.profile({"x": X})) == 1


@pytest.mark.parametrize("threads", [1, 3])
def test_the_options_cap_the_threads_and_nothing_imports_onnxruntime(tmp_path, threads):
    graph = Graph()
    conv = graph.Conv(graph.input("x", [1, 32, 128, 128]), graph.normal(32, 32, 5, 5))
    onnx.save(graph.model(conv), tmp_path / "model.onnx")
    script = f"""
        import sys
        sw.set_num_threads(4)
        before = len(os.listdir("/proc/self/task"))
        session = sw.InferenceSession("{tmp_path}/model.onnx", sw.SessionOptions({threads}))
        session.run(None, {{"x": ones(1, 32, 128, 128)}})
        print(len(os.listdir("/proc/self/task")) - before, "onnxruntime" in sys.modules)
    """
    assert run_alone(script) == [str(threads - 1), "False"]


def test_the_cpu_is_the_only_provider():
    data, cpu = network().SerializeToString(), "CPUExecutionProvider"
    session = sw.InferenceSession(data, providers=[(cpu, {"arena_extend_strategy": "0"})])
    assert session.get_providers() == list(session.get_provider_options()) == [cpu]

    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = sw.InferenceSession(data, providers=["CUDAExecutionProvider", cpu])
    assert session.get_providers() == [cpu]


@pytest.mark.parametrize("package", [sw, onnxruntime])
def test_another_thread_can_end_a_run(package):
    def scalar(name, code):
        return helper.make_tensor_value_info(name, code, [])

    turn = [scalar("turn", TensorProto.INT64), scalar("go", TensorProto.BOOL)]
    nodes = [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Neg", ["a"], ["b"])]
    ends = [scalar("on", TensorProto.BOOL), scalar("b", TensorProto.FLOAT)]
    body = helper.make_graph(nodes, "body", [*turn, scalar("a", TensorProto.FLOAT)], ends)
    graph = Graph()
    loop = graph.Loop(graph.input("turns", [], np.int64), True, np.float32(1), body=body)
    session, options = sw.InferenceSession(graph.model(loop)), package.RunOptions()
    assert session.run(None, {"turns": np.array(3)}, options) == [-1]

    timer = threading.Timer(0.05, setattr, [options, "terminate", True])
    timer.start()
    for turns in (2**62, 1):
        with pytest.raises(sw.Error, match="terminate"):
            session.run(None, {"turns": np.array(turns)}, options)
    timer.join()
    assert session.run(None, {"turns": np.array(2)}) == [1]


def test_a_session_pickles():
    session = sw.InferenceSession(network(), sw.SessionOptions(1))
    copy = pickle.loads(pickle.dumps(session))
    assert_array_equal(copy.run(["y"], {"x": X}), session.run(["y"], {"x": X}))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: sw.InferenceSession(model, ["CPUExecutionProvider"]), "SessionOptions"),
        (lambda model: sw.InferenceSession(model, sw.SessionOptions(-1)), "threads"),
        (lambda model: sw.InferenceSession(model, providers="CPUExecutionProvider"), "a list"),
        (lambda model: sw.InferenceSession(model).run(["z"], {"x": X}), "no output called 'z'"),
        (lambda model: sw.InferenceSession(model).run("y", {"x": X}), "a list"),
        (lambda model: sw.InferenceSession(model).run([0], {"x": X}), "name"),
        (lambda model: sw.InferenceSession(model).run(None, {"x": [[1], []]}), "input 'x'"),
        (lambda model: sw.InferenceSession(model).run(None, {"z": [1]}), "no input called 'z'"),
        (lambda model: sw.InferenceSession(model).run(None, [X]), "a dict"),
    ],
)
def test_wrong_arguments(call, cause):
    with pytest.raises(sw.Error, match=cause):
        call(network())
