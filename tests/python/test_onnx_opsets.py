"""Forms of operators from the oldest and newest opsets, which ONNX's backend tests hardly cover."""

import numpy as np
import onnx
import pytest

import stridewise as sw
from onnx_models import (
    OPERATORS,
    assert_equal,
    call,
    counting,
    function,
    load,
    make_model,
    node,
    run,
    whole_numbers,
)

X = whole_numbers(2, 3, 4, 3)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.float32(expected), rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("shape", "axis", "aligned"),
    [
        ((3,), 1, (3, 1, 1)),
        ((3, 4), 1, (3, 4, 1)),
        ((2,), 0, (2, 1, 1, 1)),
        ((3,), 3, (3,)),
        ((3,), None, (3,)),
        ((), 1, ()),
    ],
)
def test_broadcasting_from_an_axis(shape, axis, aligned):
    b = counting(*shape)
    (y,) = run([node("Sub", "x b", broadcast=1, axis=axis)], {"x": X, "b": b}, opset=6)
    assert_equal(y, X - b.reshape(aligned))


@pytest.mark.parametrize(("opset", "aligned"), [(6, (3, 1, 1)), (7, (3,))])
def test_prelu_slopes(opset, aligned):
    (y,) = run([node("PRelu", "x s")], {"x": X}, constants={"s": counting(3)}, opset=opset)
    assert_equal(y, np.where(X < 0, X * counting(3).reshape(aligned), X))


@pytest.mark.parametrize(
    ("opset", "axis", "axes"),
    [(6, None, (1, 2, 3)), (11, 2, (2, 3)), (12, -2, (2, 3)), (12, -1, 3), (13, 1, 1)],
)
def test_softmax_spans_the_trailing_axes(opset, axis, axes):
    nodes = [node("Softmax", axis=axis), node("LogSoftmax", "x", "z", axis=axis)]
    y, z = run(nodes, {"x": X}, {"y": np.float32, "z": np.float32}, opset=opset)

    expected = np.exp(np.float64(X)) / np.exp(np.float64(X)).sum(axes, keepdims=True)
    assert_close(y, expected)
    assert_close(z, np.log(expected))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("old", "opset", "function"),
    [
        (node("Clip", min=-1.0, max=2.5), 10, lambda x: x.clip(-1, 2.5)),
        (node("Clip", max=2.5), 6, lambda x: x.clip(None, 2.5)),
        (node("Pad", pads=[1, 0, 0, 2], value=1.5), 10, None),
        (node("Slice", starts=[1], ends=[1000], axes=[1]), 9, lambda x: x[:, 1:]),
        (node("Slice", starts=[1, 0], ends=[2, -1]), 9, lambda x: x[1:2, :-1]),
        (node("Unsqueeze", axes=[0, 3]), 12, lambda x: x[None, ..., None]),
        (node("ReduceSum", axes=[1]), 12, lambda x: x.sum(1, keepdims=True)),
        (node("ReduceMax", axes=[0], keepdims=0), 17, lambda x: x.max(0)),
        (node("ReduceMin"), 17, lambda x: x.min(keepdims=True)),
        (node("Split", "x", "a y", split=[1, 3], axis=1), 12, lambda x: x[:, 1:]),
        (node("Split", "x", "a y", axis=1), 17, lambda x: x[:, 2:]),
        (node("Dropout", ratio=0.25), 10, lambda x: x),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_attributes_that_became_inputs(old, opset, function, dtype):
    x = whole_numbers(3, 4, dtype=dtype)
    (y,) = run([old], {"x": x}, {"y": dtype}, opset=opset)
    assert_equal(y, function(x) if function else np.pad(x, [(1, 0), (0, 2)], constant_values=1.5))


@pytest.mark.parametrize(("opset", "dtype"), [(7, np.float32), (10, np.bool_)])
def test_dropout_mask(opset, dtype):
    (mask,) = run([node("Dropout", "x", "y mask")], {"x": X}, {"mask": dtype}, opset=opset)
    assert_equal(mask, np.ones(X.shape, dtype))


@pytest.mark.parametrize(
    ("old", "opset"),
    [
        (node("Upsample", height_scale=2.0, width_scale=3.0), 6),
        (node("Upsample", scales=[1.0, 1.0, 2.0, 3.0]), 7),
        (node("Upsample", "x s"), 9),
        (node("Resize", "x s"), 10),
    ],
)
def test_nearest_upsampling(old, opset):
    (y,) = run([old], {"x": X}, constants={"s": np.float32([1, 1, 2, 3])}, opset=opset)
    assert_equal(y, X.repeat(2, 2).repeat(3, 3))


def test_linear_upsampling_starts_at_the_first_pixel():
    nodes = [node("Upsample", mode="linear", scales=[1.0, 1.0, 1.0, 2.0])]
    (y,) = run(nodes, {"x": counting(1, 1, 1, 3)}, opset=7)
    assert y.ravel().tolist() == [1, 1.5, 2, 2.5, 3, 3]


@pytest.mark.parametrize(("scale", "size"), [(1.3, 13), (0.7, 7), (0.9, 9), (1.29, 12)])
def test_scales_that_float32_rounds_down(scale, size):
    nodes = [node("Resize", "x - s")]
    (y,) = run(nodes, {"x": counting(10)}, constants={"s": np.float32([scale])})
    assert y.shape == (size,)


def test_first_resize_rounds_up_only_where_it_shrinks():
    inputs = {"x": counting(1, 1, 2, 4), "s": np.float32([1, 1, 1.5, 0.6])}
    (y,) = run([node("Resize", "x s")], inputs, opset=10)
    assert y.tolist() == [[[[1, 3], [1, 3], [5, 7]]]]


def test_group_normalization_with_a_scale_per_group():
    x, scale, bias = whole_numbers(2, 6, 5), np.float32([2, 3]), np.float32([10, 20])
    nodes = [node("GroupNormalization", "x s b", num_groups=2)]
    (y,) = run(nodes, {"x": x}, constants={"s": scale, "b": bias}, opset=18)

    groups = np.float64(x).reshape(2, 2, 15)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    assert_close(y, (normal * scale[:, None] + bias[:, None]).reshape(x.shape))


def test_batch_normalization_with_parameters_per_element():
    s, b, m, v = counting(4, 3, 4, 3) / 16
    nodes = [node("BatchNormalization", "x s b m v", spatial=0)]
    (y,) = run(nodes, {"x": X}, constants={"s": s, "b": b, "m": m, "v": v}, opset=7)
    np.testing.assert_allclose(y, (X - m) / np.sqrt(v + 1e-5) * s + b, atol=1e-5, strict=True)


def test_old_training_mode_is_refused():
    nodes = [node("BatchNormalization", "x c c c c", "y m v saved_m saved_v")]
    with pytest.raises(sw.Error, match="not supported: training mode of BatchNormalization"):
        run(nodes, {"x": X}, constants={"c": counting(3)}, opset=9)

    nodes = [node("BatchNormalization", "x c c c c", "y", training_mode=1)]
    with pytest.raises(sw.Error, match="attribute training_mode of BatchNormalization in opset 9"):
        run(nodes, {"x": X}, constants={"c": counting(3)}, opset=9)


def test_conv_integer_takes_no_bias():
    with pytest.raises(sw.Error, match="at most 4 inputs, got 5"):
        load(make_model([node("ConvInteger", "x x - - x")], {"x": np.ones((1, 1, 1), np.int8)}))


@pytest.mark.parametrize(
    ("unknown", "feature"),
    [
        (node("AffineQuantize", "x x x"), "operator AffineQuantize"),
        (node("QLinearAdd", "x x x x x x x x"), "operator QLinearAdd"),
        (node("AveragePool", kernel_shape=[2, 2], divisor=3), "attribute divisor of .*"),
        (node("CastLike", "x x", between_floats=1), "attribute between_floats of .*"),
    ],
)
def test_what_only_the_engine_has_is_refused(unknown, feature):
    with pytest.raises(sw.Error, match=f"not supported: {feature}$"):
        load(make_model([unknown], {"x": X}))


@pytest.mark.parametrize(
    ("unread", "opset", "name"),
    [
        (node("ReduceMean", axes=[1]), 18, "axes"),
        (node("Squeeze", axes=[0]), 13, "axes"),
        (node("Clip", max=6.0), 11, "max"),
        (node("Add", "x x", broadcast=1), 7, "broadcast"),
        (node("Conv", "x x", stride=[2, 2]), 11, "stride"),
        (node("Relu", alpha=0.1), 21, "alpha"),
        (node("Split", num_outputs=1), 13, "num_outputs"),
        (node("Upsample", "x x", nearest_mode="ceil"), 9, "nearest_mode"),
        (node("Constant", "", value_float=1.0, value_int=2), 21, "value_int"),
    ],
)
def test_an_attribute_that_nothing_reads_is_refused(unread, opset, name):
    message = f"attribute {name} of {unread.op_type} in opset {opset}"
    with pytest.raises(sw.Error, match=message):
        load(make_model([unread], {"x": X}, opset=opset))


def test_every_attribute_that_onnx_defines_is_known():
    values = {"INT": 1, "INTS": [1], "FLOAT": 1.0, "FLOATS": [1.0], "STRING": "text"}
    values["TENSOR"] = onnx.numpy_helper.from_array(X)
    values["STRINGS"] = ["text"]
    values["GRAPH"] = onnx.helper.make_graph([], "body", [], [])

    supported = OPERATORS - {"Constant"}
    schemas = [each for each in onnx.defs.get_all_schemas_with_history() if each.name in supported]
    assert len(schemas) > 300
    for schema in schemas:
        given = {name: values[each.type.name] for name, each in schema.attributes.items()}
        inputs = "x " * min(max(schema.min_input, 1), 9)
        try:
            load(
                make_model(
                    [node(schema.name, inputs, **given)], {"x": X}, opset=schema.since_version
                )
            )
        except sw.Error as error:
            assert "not supported: attribute" not in str(error)  # noqa: PT017


def test_attributes_are_checked_in_calls_and_for_repeats():
    negate = function("Negate", "x", "y", [node("Neg")])
    with pytest.raises(sw.Error, match=r"function local\.Negate has no attribute 'axis'"):
        load(make_model([call("Negate", axis=1)], {"x": X}, functions=[negate]))

    twice = node("Softmax", axis=0)
    twice.attribute.extend(node("Softmax", axis=1).attribute)
    with pytest.raises(sw.Error, match="attribute 'axis' is given twice"):
        load(make_model([twice], {"x": X}))

    assert_equal(run([node("Neg", **{"__note": "a tool's own"})], {"x": X})[0], -X)


def test_an_opset_newer_than_we_know_is_refused():
    message = "uses opset 30, and the newest that Stridewise reads is 29"
    with pytest.raises(sw.Error, match=message):
        load(make_model([node("Neg")], {"x": X}, opset=30))

    newer = function("Negate", "x", "y", [node("Neg")], opset=30)
    with pytest.raises(sw.Error, match=message):
        load(make_model([call("Negate")], {"x": X}, functions=[newer]))


@pytest.mark.parametrize("versions", [(11, 13), (13, 11)])
def test_the_highest_of_duplicate_imports_counts(versions):
    file = make_model([node("Softmax", axis=1)], {"x": X}, opset=versions[0])
    file.opset_import.add(domain="ai.onnx", version=versions[1])
    np.testing.assert_allclose(load(file).run({"x": X})[0].sum(axis=1), 1, rtol=1e-6)


def test_before_opset_6_only_operators_that_changed_are_refused():
    assert_equal(run([node("Neg")], {"x": X}, opset=1)[0], -X)
    with pytest.raises(sw.Error, match="operator Reshape as it was before opset 6"):
        run([node("Reshape", shape=[-1])], {"x": X}, opset=4)


def test_old_pad_and_clip_still_fuse():
    nodes = [
        node("Pad", "x", "a", pads=[0, 0, 1, 1] * 2, value=2.0),
        node("Conv", "a w", "b"),
        node("Clip", "b", min=0.0, max=6.0),
    ]
    model = load(make_model(nodes, {"x": X}, constants={"w": counting(2, 3, 3, 3)}, opset=10))
    assert "Pad+Conv+Clip" in [layer.type for layer in model.profile({"x": X})]


@pytest.mark.parametrize("transpose", [0, 1])
@pytest.mark.parametrize("shape", [(5,), (2, 5, 5), (2, 3, 5, 5), (0, 5, 5)])
def test_gemm_of_any_rank(shape, transpose):
    x, b, c = whole_numbers(*shape), whole_numbers(7, 5), counting(7)
    nodes = [node("Gemm", "x b c", transA=transpose, transB=1)]
    (y,) = run(nodes, {"x": x}, constants={"b": b, "c": c}, opset=29)
    assert_equal(y, (x.mT if transpose and x.ndim > 1 else x) @ b.T + c)
