"""The operators that ONNX Runtime's tools write, against ONNX Runtime."""

import numpy as np
import pytest

import stridewise as sw
from single_nodes import Node, below, normal


def theirs(operator, *inputs, **attributes):
    return Node(operator, *inputs, domain="com.microsoft", **attributes)


def codes(dtype, *shape):
    return below(256, *shape).astype(np.uint8).view(dtype)


def operand(dtype, *shape):
    return codes(dtype, *shape), np.float32(0.031), dtype(40)


def result(dtype, scale=0.047):
    return np.float32(scale), dtype(20)


def assert_same_codes(node):
    """Ties may round either way."""
    [expected] = node.by_onnxruntime()
    for [actual] in node.run(), node.run(*node.first_and_others()):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        gaps = np.abs(np.int32(actual) - expected)
        assert gaps.max() <= 1
        assert gaps.mean() < 0.03


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantised_operators(dtype):
    x, other, out = operand(dtype, 2, 6, 9, 9), operand(dtype, 6, 1, 9), result(dtype)
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    chances = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    for node in [
        theirs("QLinearAdd", *x, *other, *out),
        theirs("QLinearMul", *x, *other, *out),
        theirs("QLinearSigmoid", *x, *result(dtype, 0.005)),
        theirs("QLinearLeakyRelu", *x, *out, alpha=0.2),
        theirs("QLinearAveragePool", *x, *out, **window),
        theirs("QLinearAveragePool", *x, *out, **window, channels_last=1, count_include_pad=1),
        theirs("QLinearGlobalAveragePool", *x, *out),
        theirs("QLinearGlobalAveragePool", *x, *out, channels_last=1),
        theirs("QLinearConcat", *out, *x, *operand(dtype, 2, 3, 9, 9), axis=1),
        theirs("QLinearWhere", normal(9) > 0, *x, *other, *out),
        theirs("QuantizeLinear", normal(50), *out),
    ]:
        assert_same_codes(node)

    for opset, axis in (13, 1), (13, -1), (11, 2):
        softmax = theirs("QLinearSoftmax", *x, *chances, axis=axis)
        softmax.node.attribute.add(name="opset", i=opset, type=2)
        assert_same_codes(softmax)
    theirs("DequantizeLinear", *x).gives(other_types=False)


def test_a_zero_point_that_is_left_out_is_zero():
    x, scale = codes(np.int8, 50), np.float32(0.5)
    node = theirs("QLinearAdd", x, scale, None, x, scale, None, 2 * scale)
    node.gives(x, other_types=False)


@pytest.mark.parametrize("transposed", [0, 1])
def test_quantised_products(transposed):
    # Weights of seven bits, since ONNX Runtime's sums saturate on AVX2.
    b = np.int8(below(64, 30, 30, low=-64))
    scales, zeros = np.float32(below(20, 30, low=1) / 1000), np.zeros(30, np.int8)
    inputs = [*operand(np.uint8, 30, 30), b, scales, zeros, np.int32(below(9000, 30))]
    options = {"transA": transposed, "transB": transposed, "alpha": 0.5}
    theirs("QGemm", *inputs, **options).gives(other_types=False)
    assert_same_codes(theirs("QGemm", *inputs, *result(np.uint8, 0.2), **options))

    a, a_scale, a_zero = inputs[:3]
    theirs("MatMulIntegerToFloat", a, b, a_scale, scales, a_zero, zeros, normal(30)).gives(
        other_types=False
    )
    theirs("DynamicQuantizeMatMul", normal(2, 5, 30), b, scales, zeros, normal(30)).gives(
        other_types=False
    )


def test_sums_past_the_range_of_float16_are_scaled_first():
    a, b = np.full((2, 64), 255, np.uint8), np.full((64, 3), 127, np.int8)
    [y] = theirs("MatMulIntegerToFloat", a, b, np.float16(2**-8), np.float16(2**-7)).run()
    np.testing.assert_array_equal(y, np.full((2, 3), 64 * 255 * 127 / 2**15, np.float16))


@pytest.mark.parametrize(
    ("activation", "numbers"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("LeakyRelu", [0.3]),
        ("HardSigmoid", [0.1, 0.4]),
        ("Clip", [-1.0, 2.0]),
    ],
)
def test_fused_convolutions_fuse_again(activation, numbers):
    options = {"activation": activation} | ({"activation_params": numbers} if numbers else {})
    inputs = normal(1, 4, 8, 8), normal(6, 4, 3, 3), normal(6), normal(1, 6, 8, 8)
    node = theirs("FusedConv", *inputs, pads=[1, 1, 1, 1], **options)
    node.gives()

    feeds, constants = node.first_and_others()
    model = sw.Model(node.model(feeds, constants).SerializeToString())
    assert [step.type for step in model.profile(feeds)] == [f"Conv+Add+{activation}"]


def test_fused_products():
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.2}
    theirs("FusedGemm", normal(5, 7), normal(9, 7), normal(9), transB=1, beta=2.0, **leaky).gives()
    theirs("FusedMatMul", normal(7), normal(2, 7, 3), alpha=0.25).gives()
    for flags in np.ndindex(2, 2, 2, 2):
        names = ["transA", "transB", "transBatchA", "transBatchB"]
        theirs(
            "FusedMatMul",
            normal(4, 4, 4, 4),
            normal(4, 4, 4, 4),
            **dict(zip(names, flags, strict=True)),
        ).gives()


def test_the_forms_of_gelu():
    x, bias = normal(3, 40), normal(40)
    for node in (
        theirs("Gelu", x),
        theirs("BiasGelu", x, bias),
        theirs("FastGelu", x),
        theirs("FastGelu", x, bias),
        theirs("QuickGelu", x),
    ):
        node.gives()


def test_faults_are_named():
    with pytest.raises(sw.Error, match=r"not supported: operator com\.microsoft\.Attention"):
        theirs("Attention", normal(1)).load()
    with pytest.raises(sw.Error, match="attribute slope of Gelu"):
        theirs("Gelu", normal(1), slope=1.0).load()
    with pytest.raises(sw.Error, match="QLinearAdd node 'y0': input 6 is missing"):
        theirs("QLinearAdd", *operand(np.uint8, 1)).load()
