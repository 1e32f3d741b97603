"""Pooling, Resize, matrix products and the shape operators, as nodes of a model."""

import itertools

import numpy as np
import onnxruntime
import pytest

import stridewise as sw
from onnx_models import assert_equal, counting, load, make_model, node, run, whole_numbers


def integers(*values):
    return np.array(values, np.int64)


def in_both_layouts(x):
    return [x, np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)]


def assert_agrees_with_onnx_runtime(operator, x, constants=None):
    model = make_model([operator], {"x": x}, constants=constants)
    model.ir_version = 10
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    [expected] = onnxruntime.InferenceSession(model.SerializeToString(), options).run(
        None, {"x": x}
    )
    for arranged in in_both_layouts(x):
        [actual] = load(model).run({"x": arranged})
        np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("mode", "coordinates", "scales"),
    list(
        itertools.product(
            ["nearest", "linear", "cubic"],
            [
                "half_pixel",
                "half_pixel_symmetric",
                "pytorch_half_pixel",
                "align_corners",
                "asymmetric",
                "tf_crop_and_resize",
            ],
            [(2, 2), (0.55, 1.7)],
        )
    ),
)
def test_resize(mode, coordinates, scales):
    operator = node(
        "Resize",
        "x roi scales",
        mode=mode,
        coordinate_transformation_mode=coordinates,
        extrapolation_value=9.0,
    )
    constants = {
        "roi": np.float32([0, 0, 0.13, 0.21, 1, 1, 0.94, 1.23]),
        "scales": np.float32([1, 1, *scales]),
    }
    assert_agrees_with_onnx_runtime(operator, whole_numbers(2, 19, 10, 13), constants)


@pytest.mark.parametrize(
    "window",
    [
        {"strides": [2, 2], "pads": [1, 0, 1, 2]},
        {"strides": [2, 3], "pads": [1, 1, 1, 1], "ceil_mode": 1},
        {"dilations": [2, 1]},
        {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
    ],
)
@pytest.mark.parametrize(
    ("name", "settings"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})],
)
def test_pooling(name, settings, window):
    operator = node(name, kernel_shape=[3, 3], **settings, **window)
    assert_agrees_with_onnx_runtime(operator, whole_numbers(2, 19, 10, 13))


@pytest.mark.parametrize("constant", ["", "b", "c", "b c"])
@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 1.0), (0.5, -2.0)])
def test_gemm_with_any_inputs_constant(constant, alpha, beta):
    arrays = {"a": whole_numbers(5, 37), "b": whole_numbers(21, 37), "c": whole_numbers(21)}
    expected = alpha * arrays["a"] @ arrays["b"].T + beta * arrays["c"]
    constants = {name: arrays.pop(name) for name in constant.split()}
    gemm = node("Gemm", "a b c", transB=1, alpha=alpha, beta=beta)
    assert_equal(run([gemm], arrays, constants=constants)[0], expected)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 7, 7, 48), (48, 70)),
        ((2, 1, 9, 16), (3, 16, 9)),
        ((1, 4), (1, 1, 4, 3)),
        ((3, 4), (4,)),
        ((2, 3, 0), (2, 0, 4)),
        ((0, 4), (4, 3)),
    ],
)
def test_matmul(left, right):
    a, b = whole_numbers(*left), whole_numbers(*right)
    assert_equal(run([node("MatMul", "a b")], {"a": a, "b": b})[0], a @ b)
    assert_equal(run([node("MatMul", "a b")], {"a": a}, constants={"b": b})[0], a @ b)


REARRANGEMENTS = [
    (node("Reshape", "x a"), [integers(0, -1)], lambda x: x.reshape(2, 60)),
    (node("Flatten", axis=2), [], lambda x: x.reshape(8, 15)),
    (node("Transpose"), [], lambda x: x.T),
    (node("Unsqueeze", "x a"), [integers(-1, 0)], lambda x: x[None, ..., None]),
    (node("Expand", "x a"), [integers(3, 1, 1, 1, 5)], lambda x: np.stack([x, x, x])),
    (node("Tile", "x a"), [integers(1, 2, 3, 1)], lambda x: np.tile(x, (1, 2, 3, 1))),
    (node("Concat", "x x", axis=-3), [], lambda x: np.concatenate([x, x], 1)),
    (node("Split", "x a", "- y", axis=1), [integers(1, 3)], lambda x: x[:, 1:]),
    (node("Gather", "x a", axis=1), [np.int64(-1)], lambda x: x[:, -1]),
    (node("Gather", "x a", axis=3), [integers([4], [0])], lambda x: x[..., [[4], [0]]]),
    (
        node("Slice", "x a b c d"),
        [integers(-1, 1), integers(-(2**63), 2**63 - 1), integers(3, 1), integers(-2, 1)],
        lambda x: x[:, 1:, :, ::-2],
    ),
    (
        node("Slice", "x a b - c"),
        [integers(-9), integers(-9), integers(-1)],
        lambda x: x[:1],
    ),
]


@pytest.mark.parametrize(("operator", "arguments", "expected"), REARRANGEMENTS)
def test_rearranging(operator, arguments, expected):
    constants = dict(zip("abcd", arguments, strict=False))
    for x in in_both_layouts(counting(2, 4, 3, 5)):
        assert_equal(run([operator], {"x": x}, constants=constants)[0], expected(x))


def test_gather_checks_the_indices_of_every_run():
    inputs = {"x": counting(3), "i": integers(2, -3)}
    model = load(make_model([node("Gather", "x i")], inputs))
    assert_equal(model.run(inputs)[0], np.float32([3, 1]))
    with pytest.raises(sw.Error, match="index 3 is out of range"):
        model.run(inputs | {"i": integers(0, 3)})


@pytest.mark.parametrize(
    ("operator", "arguments", "message"),
    [
        (node("Transpose", perm=[0, 1]), [], "perm"),
        (node("Expand", "x a"), [integers(7)], "broadcast"),
        (node("Expand", "x a"), [integers(-1, 1, 1, 1)], "negative"),
        (node("Slice", "x a a - a"), [integers(0)], "steps"),
        (node("Slice", "x a b"), [integers(0), integers(1, 1)], "one length"),
        (node("Split", "x a"), [integers(0, 1)], "one piece"),
        (node("Gather", "x a"), [np.int64(1)], "out of range"),
        (node("Range", "a a a"), [np.float32([1, 2])], "one element"),
        (node("Gemm", "x x"), [], "B must be a matrix"),
        (node("MaxPool"), [], "kernel_shape"),
        (node("Resize", "x - a", mode="area"), [np.float32([1, 1, 2])], "nearest, linear, cubic"),
    ],
)
def test_refusals(operator, arguments, message):
    constants = dict(zip("abcd", arguments, strict=False))
    with pytest.raises(sw.Error, match=message):
        run([operator], {"x": counting(1, 2, 3)}, constants=constants)
