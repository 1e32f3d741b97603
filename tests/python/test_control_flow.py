"""If, Loop and the operators whose sizes depend on data, against ONNX Runtime."""

import json
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import stridewise as sw
from graphs import Graph
from interpreter import run_alone
from onnx_models import assert_equal, call, counting, declare, function, load, make_model, node

FLAG = {"flag": np.array(True)}


def body(nodes, inputs, outputs, constants=None):
    """The inputs and outputs are dicts of types. Inputs are declared as scalars or left open."""
    return helper.make_graph(
        nodes,
        "body",
        [
            declare(name, dtype, [] if name in ("i", "go") else None)
            for name, dtype in inputs.items()
        ],
        [declare(name, dtype) for name, dtype in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )


def branch(*nodes, **constants):
    return body(nodes, {}, {nodes[-1].output[0]: np.float32}, constants)


def loop_body(nodes, carried, results, constants=None):
    """Its condition is `more` if a node makes that, and otherwise the one that it was given."""
    if not any("more" in each.output for each in nodes):
        nodes = [*nodes, node("Identity", "go", "more")]
    inputs = {"i": np.int64, "go": bool} | dict.fromkeys(carried.split(), np.float32)
    outputs = {"more": bool} | dict.fromkeys(results.split(), np.float32)
    return body(nodes, inputs, outputs, constants)


def agreed_outputs(model, inputs):
    model.ir_version = 10
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    for optimize in (False, True):
        actual = load(model, optimize=optimize).run(inputs)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
    return actual


def shapes(ports):
    return [port.shape for port in ports]


def two_branches():
    """One convolves with weights from outside, and the other has a result of another rank."""
    choice = node(
        "If",
        "flag",
        then_branch=branch(node("Conv", "x w", "sums"), node("Relu", "sums", "t")),
        else_branch=branch(node("Reshape", "x size", "e"), size=np.int64([-1])),
    )
    inputs = {"x": counting(1, 2, 3, 3) - 9} | FLAG
    return make_model([choice], inputs, constants={"w": counting(4, 2, 2, 2)}), inputs


@pytest.mark.parametrize("flag", [True, False])
def test_if_takes_one_branch(flag):
    model, inputs = two_branches()
    inputs["flag"] = np.array(flag)
    [y] = agreed_outputs(model, inputs)
    assert shapes(load(model).prepare(inputs)) == [y.shape]
    assert shapes(load(model).prepare()) == [None]
    assert_equal(pickle.loads(pickle.dumps(load(model))).run(inputs)[0], y)


def test_a_branch_is_fused_and_packs_the_weights_that_it_captures():
    model, inputs = two_branches()
    steps = {step.type: step.algorithm for step in load(model).profile(inputs)}
    assert steps["Conv+Relu"] != "packed in each run"


def test_a_condition_on_shapes_is_known_without_data():
    """As PyTorch exports `squeeze(1)`. The first branch would be refused for other shapes."""
    nodes = [
        node("Shape", "x", "size", start=1, end=2),
        node("Equal", "size one", "flag"),
        node(
            "If",
            "flag",
            then_branch=branch(node("Squeeze", "x one", "t")),
            else_branch=branch(node("Identity", "x", "e")),
        ),
    ]
    for x, expected in [(counting(2, 1, 3), (2, 3)), (counting(2, 4, 3), (2, 4, 3))]:
        model = load(make_model(nodes, {"x": x}, constants={"one": np.int64([1])}))
        assert shapes(model.prepare()) == [expected]
        assert_equal(model.run({"x": x})[0], x.reshape(expected))


def test_a_faulty_branch_matters_only_when_it_is_taken():
    faulty = branch(node("Gather", "table index", "t"), table=counting(2), index=np.int64([5]))
    choice = node("If", "flag", then_branch=faulty, else_branch=branch(node("Neg", "x", "e")))
    x = counting(1)
    model = load(make_model([choice], {"x": x} | FLAG))
    assert_equal(model.run({"x": x, "flag": np.array(False)})[0], -x)
    with pytest.raises(sw.Error, match=r"\(If\): node 't' \(Gather\)"):
        model.run({"x": x} | FLAG)


def test_names_are_scoped():
    """An inner graph reads from two levels out, hides an outer name, and returns one as it is."""
    inner = node(
        "If",
        "flag",
        "t",
        then_branch=branch(node("Add", "x c", "u"), c=np.float32(100)),
        else_branch=body([], {}, {"later": np.float32}),
    )
    nodes = [
        node("If", "outer", then_branch=branch(inner), else_branch=branch(node("Add", "x c", "e"))),
        node("Neg", "x", "later"),
    ]
    x = counting(3)
    inputs = {"x": x, "outer": np.array(True)} | FLAG
    model = load(make_model(nodes, inputs, constants={"c": np.float32(10)}))
    for outer, flag, expected in [(True, True, x + 100), (True, False, -x), (False, True, x + 10)]:
        assert_equal(
            model.run({"x": x, "outer": np.array(outer), "flag": np.array(flag)})[0], expected
        )


def test_a_function_may_hold_a_graph_that_reads_its_arguments():
    slope = node("LeakyRelu", "a", "t")
    slope.attribute.add(name="alpha", ref_attr_name="alpha", type=onnx.AttributeProto.FLOAT)
    choice = node(
        "If", "f", "b", then_branch=branch(slope), else_branch=branch(node("Neg", "a", "e"))
    )
    leak = function("Leak", "a f", "b", [choice], attributes=["alpha"])
    inputs = {"x": -counting(2)} | FLAG
    model = make_model([call("Leak", "x flag", alpha=0.5)], inputs, functions=[leak])
    assert_equal(load(model).run(inputs)[0], inputs["x"] / 2)


def recurrent_model():
    """Reads a row in each turn, until the rows end or the state's sum passes a limit."""
    nodes = [
        node("Gather", "rows i", "row"),
        node("MatMul", "h w", "product"),
        node("Add", "product row", "sum"),
        node("Relu", "sum", "next"),
        node("ReduceSum", "next", "total", keepdims=0),
        node("Less", "total limit", "more"),
        node("Neg", "next", "seen"),
    ]
    loop = node("Loop", "count flag state", "y all", body=loop_body(nodes, "h", "next seen"))
    inputs = {"count": np.array(5), "state": counting(2, 3), "rows": counting(40, 2, 3)} | FLAG
    inputs["limit"] = np.array(np.inf, np.float32)
    outputs = {"y": np.float32, "all": np.float32}
    return make_model([loop], inputs, outputs, {"w": np.eye(3, dtype=np.float32)[::-1]}), inputs


@pytest.mark.parametrize(
    ("count", "limit", "turns"), [(1, np.inf, 1), (37, np.inf, 37), (40, 200, 4)]
)
def test_loop_ends_by_its_count_or_its_condition(count, limit, turns):
    model, inputs = recurrent_model()
    inputs |= {"count": np.array(count), "limit": np.array(limit, np.float32)}
    assert agreed_outputs(model, inputs)[1].shape == (turns, 2, 3)


@pytest.mark.parametrize(
    "change", [{"count": np.array(0)}, {"count": np.array(-1)}, {"flag": np.array(False)}]
)
def test_a_loop_without_a_turn_gives_back_its_state(change):
    model, inputs = recurrent_model()
    y, stacked = load(model).run(inputs | change)
    assert_equal(y, inputs["state"])
    assert stacked.shape == (0, 2, 3)


def test_a_loops_profile_adds_up_its_turns():
    model, inputs = recurrent_model()
    assert shapes(load(model).prepare()) == [(2, 3), (None, 2, 3)]
    [product] = [step for step in load(model).profile(inputs) if "MatMul" in step.type]
    assert (product.type, product.operations) == ("MatMul+Add+Relu", 5 * 2 * 2 * 3 * 3)


def test_carried_values_may_grow_and_swap():
    nodes = [node("Concat", "a b", "longer", axis=0), node("Identity", "a", "same")]
    loop = node("Loop", "count - x z", "y other", body=loop_body(nodes, "a b", "longer same"))
    inputs = {"count": np.array(7), "x": counting(1), "z": -counting(1)}
    model = make_model([loop], inputs, {"y": np.float32, "other": np.float32})
    assert shapes(agreed_outputs(model, inputs)) == [(34,), (21,)]
    assert shapes(load(model).prepare(inputs)) == [None, None]


def test_loops_nest_and_slice_by_their_turn():
    inner = [
        node("Unsqueeze", "j zero", "start"),
        node("Slice", "x start end", "tail"),
        node("ReduceSum", "tail", "part"),
        node("Add", "b part", "b2"),
    ]
    inner_body = loop_body([*inner, node("Identity", "go2", "more")], "b", "b2")
    inner_body.input[0].CopyFrom(declare("j", np.int64, []))
    inner_body.input[1].CopyFrom(declare("go2", bool, []))
    inner_body.node[-1].output[0] = inner_body.output[0].name = "more2"
    outer = loop_body([node("Loop", "i - a", "a2", body=inner_body)], "a", "a2")

    inputs = {"count": np.array(20), "x": counting(30), "sum": counting(1)}
    constants = {"zero": np.int64([0]), "end": np.int64([30])}
    agreed_outputs(
        make_model([node("Loop", "count - sum", body=outer)], inputs, None, constants), inputs
    )


def test_scanned_values_must_keep_their_shape():
    nodes = [node("Concat", "a a", "longer", axis=0), node("Identity", "longer", "same")]
    loop = node("Loop", "count - x", "z y", body=loop_body(nodes, "a", "longer same"))
    inputs = {"count": np.array(2), "x": counting(1)}
    with pytest.raises(sw.Error, match=r"\(Loop\): cannot stack shape \[4\] on \[1, 2\]"):
        load(make_model([loop], inputs)).run(inputs)


NEGATED = branch(node("Neg", "x", "e"))


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (node("If", "flag", then_branch=NEGATED), "attribute 'else_branch' must be a graph"),
        (node("If", "x", then_branch=NEGATED, else_branch=NEGATED), "must be one bool"),
        (
            node("If", "flag", "y z", then_branch=NEGATED, else_branch=NEGATED),
            "the node's 2 outputs",
        ),
        (
            node("If", "flag", then_branch=branch(node("Neg", "ghost", "t")), else_branch=NEGATED),
            "reads 'ghost', which nothing produces",
        ),
        (
            node("If", "flag", then_branch=branch(node("Neg", "y", "t")), else_branch=NEGATED),
            "cycle",
        ),
        (
            node("If", "flag", then_branch=branch(node("Shape", "x", "t")), else_branch=NEGATED),
            "int64 in one branch and float32 in the other",
        ),
        (node("Loop", "- flag x", body=NEGATED), "body must have 3 inputs, got 0"),
        (node("Loop", "- flag x", body=loop_body([], "a", "")), "body must have 2 outputs, got 1"),
        (
            node("Loop", "- flag x", body=loop_body([node("Shape", "a", "b")], "a", "b")),
            "from float32 to int64",
        ),
        (node("Loop", "x - x", body=loop_body([], "a", "a")), "the trip count must be one int64"),
    ],
)
def test_malformed_control_flow_is_refused(faulty, message):
    inputs = {"x": counting(2)} | FLAG
    with pytest.raises(sw.Error, match=message):
        load(make_model([faulty], inputs)).run(inputs)


def test_loading_lists_what_is_unsupported_inside_graphs():
    inner = branch(node("StringSplit", "x", "h"))
    scan = node("SequenceMap", "x", "t", body=inner)
    dead = node("Optional", "x", "unused")
    other = branch(dead, node("ImageDecoder", "x", "e"))
    choice = node("If", "flag", then_branch=branch(scan), else_branch=other)
    message = "not supported: operator ImageDecoder, operator SequenceMap, operator StringSplit$"
    with pytest.raises(sw.Error, match=message):
        load(make_model([choice], {"x": counting(2)} | FLAG))


def nested_file(depth):
    """By hand, since protobuf itself refuses to nest so deeply."""

    def field(number, payload):
        size, header = len(payload), [number << 3 | 2]
        while size >= 128:
            header.append(size & 127 | 128)
            size >>= 7
        return bytes([*header, size]) + payload

    def holding(graph, rest):
        attribute = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH)
        choice = node("If", "flag", else_branch=NEGATED).SerializeToString()
        return rest + field(1, choice + field(5, attribute.SerializeToString() + field(6, graph)))

    graph = branch(node("Relu", "x", "y")).SerializeToString()
    for _ in range(depth - 1):
        graph = holding(graph, body([], {}, {"y": np.float32}).SerializeToString())
    model = make_model([], {"x": counting(2)} | FLAG)
    main = holding(graph, model.graph.SerializeToString())
    model.ClearField("graph")
    return model.SerializeToString() + field(7, main)


def test_nesting_has_a_limit(tmp_path):
    assert_equal(sw.Model(nested_file(32)).run({"x": counting(2)} | FLAG)[0], counting(2))
    for depth in (33, 5000):
        (tmp_path / "deep.onnx").write_bytes(nested_file(depth))
        with pytest.raises(sw.Error, match="nested more than 32 deep"):
            sw.Model(tmp_path / "deep.onnx")


def test_a_body_may_keep_its_weights_in_another_file(tmp_path):
    choice = node(
        "If",
        "flag",
        then_branch=branch(node("Add", "x c", "t"), c=counting(600)),
        else_branch=NEGATED,
    )
    inputs = {"x": counting(600)} | FLAG
    onnx.save(make_model([choice], inputs), tmp_path / "model.onnx", save_as_external_data=True)
    assert (tmp_path / "model.onnx").stat().st_size < 1000
    assert_equal(sw.Model(tmp_path / "model.onnx").run(inputs)[0], 2 * counting(600))


@pytest.mark.parametrize("method", ["run", "profile"])
def test_ctrl_c_ends_an_endless_loop(method, tmp_path):
    loop = node("Loop", "count - x", body=loop_body([node("Neg", "a", "b")], "a", "b"))
    onnx.save(make_model([loop], {"count": np.array(1), "x": counting(2)}), tmp_path / "loop.onnx")
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = sw.Model("{tmp_path}/loop.onnx")
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.{method}({{"count": np.array(2**62), "x": ones(2)}})
        except KeyboardInterrupt:
            print("interrupted", *model.run({{"count": np.array(3), "x": ones(2)}})[0])
    """
    assert run_alone(script) == ["interrupted", "-1.0", "-1.0"]


def detector():
    """A small backbone whose boxes pass a threshold and then suppress each other."""
    graph = Graph()
    x = graph.input("x", [1, 3, 32, 32])
    features = graph.Relu(graph.Conv(x, graph.normal(8, 3, 3, 3, scale=0.3), strides=[2, 2]))

    def head(channels):
        maps = graph.Conv(features, graph.normal(channels, 8, 1, 1, scale=0.3))
        return graph.Reshape(maps, np.int64([channels, -1]))

    boxes, scores = graph.Transpose(head(4)), graph.Sigmoid(head(3))
    best = graph.ReduceMax(scores, axes=[0], keepdims=0)
    likely = graph.Squeeze(graph.NonZero(graph.Greater(best, np.float32(0.7))), np.int64([0]))
    boxes, scores = graph.Gather(boxes, likely), graph.Gather(scores, likely, axis=1)
    kept = graph.NonMaxSuppression(
        graph.Unsqueeze(boxes, np.int64([0])),
        graph.Unsqueeze(scores, np.int64([0])),
        np.int64([50]),
        np.float32([0.4]),
        np.float32([0.7]),
    )
    found = graph.Gather(boxes, graph.Gather(kept, np.int64(2), axis=1))
    return graph.model(found, kept)


def test_a_detector_agrees_whatever_it_finds():
    model = detector()
    counts = set()
    for brightness in (0, 0.4, 0.5, 0.6, 1, 2):
        x = np.float32(brightness * np.random.default_rng(0).standard_normal((1, 3, 32, 32)))
        counts.add(len(agreed_outputs(model, {"x": x})[0]))
    assert len(counts) > 3
    assert 0 in counts


def test_prepare_and_explain_say_what_is_unknown():
    model = load(detector())
    x = np.zeros((1, 3, 32, 32), np.float32)
    assert shapes(model.prepare()) == shapes(model.prepare({"x": x})) == [(None, 4), (None, 3)]

    explanation = model.explain()
    facts = json.loads(explanation.json)
    stages = facts["stages"]
    assert [stage["is_planned"] for stage in stages] == [True, False, False, False, False]
    assert [stages[1]["operators"], stages[3]["operators"]] == [["NonZero"], ["NonMaxSuppression"]]
    assert facts["outputs"][0]["shape"] == [None, 4]
    assert "float32[?, 4]" in str(explanation)


@pytest.mark.parametrize("center_point_box", [0, 1])
def test_suppression_of_many_boxes(center_point_box):
    random = np.random.default_rng(0)
    inputs = {
        "boxes": np.float32(random.uniform(0, 50, (2, 3000, 4))),
        "scores": np.float32(random.uniform(0, 1, (2, 5, 3000))),
    }
    constants = {"most": np.int64([400]), "iou": np.float32([0.45]), "least": np.float32([0.2])}
    nms = node(
        "NonMaxSuppression", "boxes scores most iou least", center_point_box=center_point_box
    )
    [kept] = agreed_outputs(make_model([nms], inputs, {"y": TensorProto.INT64}, constants), inputs)
    assert len(kept) > 1000


def scan_body():
    nodes = [
        node("Add", "total a", "partial"),
        node("Mul", "partial b", "next"),
        node("Sub", "next w", "s"),
    ]
    return body(
        nodes, dict.fromkeys(["total", "a", "b"], np.float32), {"next": np.float32, "s": np.float32}
    )


@pytest.mark.parametrize(("axis", "backwards"), [(0, 0), (1, 1), (-1, 1)])
def test_a_scan_takes_any_axis_either_way(axis, backwards):
    ways = {
        "scan_input_axes": [axis, 0],
        "scan_input_directions": [backwards, 0],
        "scan_output_axes": [axis],
        "scan_output_directions": [backwards],
    }
    scan = node("Scan", "start x z", "y stack", body=scan_body(), num_scan_inputs=2, **ways)
    x = np.moveaxis(counting(4, 2, 3), 0, axis)
    inputs = {"start": counting(2, 3), "x": x, "z": counting(4, 2, 3) % 2, "w": counting(3)}
    model = make_model([scan], inputs, {"y": np.float32, "stack": np.float32})
    assert shapes(agreed_outputs(model, inputs)) == [(2, 3), x.shape]


def test_a_scan_of_opset_8_has_a_batch():
    scan = node(
        "Scan", "- start x z", "y stack", body=scan_body(), num_scan_inputs=2, directions=[1, 0]
    )
    inputs = {
        "start": counting(2, 3),
        "x": counting(2, 4, 3),
        "z": counting(2, 4, 3) % 2,
        "w": counting(3),
    }
    agreed_outputs(
        make_model([scan], inputs, {"y": np.float32, "stack": np.float32}, opset=8), inputs
    )


def test_a_scan_over_nothing_keeps_its_state_and_unequal_lengths_are_refused():
    scan = node("Scan", "start x z", "y stack", body=scan_body(), num_scan_inputs=2)
    inputs = {"start": counting(3), "x": counting(0, 3), "z": counting(0, 3), "w": counting(3)}
    outputs = {"y": np.float32, "stack": np.float32}
    y, stack = load(make_model([scan], inputs, outputs)).run(inputs)
    assert_equal(y, counting(3))
    assert stack.shape == (0, 3)

    inputs["z"] = counting(1, 3)
    with pytest.raises(sw.Error, match="the sequences must have one length, got 0 and 1"):
        load(make_model([scan], inputs, outputs)).run(inputs)
