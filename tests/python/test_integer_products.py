"""MatMulInteger and QLinearMatMul, against NumPy's exact sums."""

import numpy as np
import pytest

import stridewise as sw
from onnx_models import assert_equal, node, run

RANDOM = np.random.default_rng(0)


def codes(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.asarray(RANDOM.integers(limits.min, limits.max + 1, shape), dtype)


def product(operator, operands, result, constant=()):
    fed = {name: value for name, value in operands.items() if name not in constant}
    constants = {name: operands[name] for name in constant}
    return run([node(operator, " ".join(operands))], fed, {"y": result}, constants)[0]


@pytest.mark.parametrize("constant", [(), ("b",), ("b", "b_zero")])
@pytest.mark.parametrize("b_type", [np.int8, np.uint8])
@pytest.mark.parametrize("a_zero_shape", [(), (1,), (9,), (9, 1)])
def test_sums_are_exact(constant, b_type, a_zero_shape):
    a, a_zero = codes(np.uint8, 2, 9, 300), codes(np.uint8, *a_zero_shape)
    b, b_zero = codes(b_type, 300, 37), codes(b_type, 37)
    expected = (np.int32(a) - a_zero.reshape(-1, 1)) @ (np.int32(b) - b_zero)
    operands = {"a": a, "b": b, "a_zero": a_zero, "b_zero": b_zero}
    assert_equal(product("MatMulInteger", operands, np.int32, constant), expected)


def test_the_largest_pairs_do_not_saturate():
    a, b = np.full((7, 64), 255, np.uint8), np.full((64, 20), -128, np.int8)
    sums = product("MatMulInteger", {"a": a, "b": b}, np.int32, ["b"])
    assert_equal(sums, np.full((7, 20), 64 * 255 * -128, np.int32))


def quantised(**changes):
    operands = {
        "a": codes(np.int8, 5, 40),
        "a_scale": np.float32(0.02),
        "a_zero": np.int8(-3),
        "b": codes(np.int8, 40, 21),
        "b_scale": RANDOM.uniform(0.01, 0.03, 21).astype(np.float32),
        "b_zero": np.zeros(21, np.int8),
        "y_scale": np.float32(0.11),
        "y_zero": np.uint8(100),
    }
    return {name: np.asarray(value) for name, value in (operands | changes).items()}


def test_requantisation_by_column():
    given = quantised()
    sums = np.float32((np.int32(given["a"]) + 3) @ np.int32(given["b"]))
    steps = sums * (given["a_scale"] * given["b_scale"] / given["y_scale"])
    expected = np.uint8(np.clip(np.rint(steps) + 100, 0, 255))
    assert_equal(product("QLinearMatMul", given, np.uint8, list(given)[1:]), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a_zero": np.uint8(3)}, "a_zero_point must have the type of a"),
        ({"b_zero": np.zeros(20, np.int8)}, "one for each of 21 columns"),
        ({"a_scale": np.ones(5, np.float32)}, "a_scale must be one number"),
        ({"y_scale": np.float32(0)}, "positive and finite"),
        ({"b": np.zeros((40, 21), np.float32)}, "b must have type int8 or uint8"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(sw.Error, match=message):
        product("QLinearMatMul", quantised(**changes), np.uint8)
