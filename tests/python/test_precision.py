"""Networks in float16, and float32 ones that may round to bfloat16."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import stridewise as sw
from onnx_models import load, make_model, node
from single_nodes import normal


def rounded(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float64)


@pytest.mark.parametrize("shape", [(1, 700, 130), (45, 33, 7), (200, 2500, 70)])
def test_a_product_rounds_its_operands_only_where_the_processor_can_use_them(shape):
    rows, depth, columns = shape
    x, w, bias = normal(rows, depth), normal(depth, columns), normal(columns)
    nodes = [node("MatMul", "x w", "a"), node("Add", "a b", "c"), node("Relu", "c")]
    file = make_model(nodes, {"x": x}, constants={"w": w, "b": bias})
    model = load(file, precision="bfloat16")

    [step] = model.profile({"x": x})
    a, b = (rounded(x), rounded(w)) if step.algorithm == "gemm/rounded" else (np.float64(x), w)
    [y] = model.run({"x": x})
    np.testing.assert_allclose(y, np.maximum(a @ b + bias, 0), atol=1e-5 * depth**0.5 * 4)

    is_unmet = "no instructions for it" in str(model.explain())
    assert is_unmet != (step.algorithm == "gemm/rounded") or rows == 1
    for twin in (pickle.loads(pickle.dumps(model)), load(file, precision="bfloat16", threads=3)):
        np.testing.assert_array_equal(twin.run({"x": x})[0], y)


def test_float32_is_the_default():
    x, w = normal(1, 64, 12, 12), normal(64, 64, 1, 1)
    model = load(make_model([node("Conv", "x w")], {"x": x}, constants={"w": w}))
    assert "bfloat16" not in model.profile({"x": x})[0].algorithm


@pytest.mark.parametrize("precision", ["float16", "bf16", None, 16])
def test_other_precisions_are_refused(precision):
    with pytest.raises(sw.Error, match="precision"):
        load(make_model([node("Neg")], {"x": normal(2)}), precision=precision)


def test_a_float16_network_rounds_only_its_result():
    halves = {"x": normal(1, 8, 9, 9), "w": normal(8, 8, 3, 3) / 8, "s": normal(8, 1, 1)}
    halves = {name: np.float16(array) for name, array in halves.items()}
    nodes = [node("Conv", "x w", "a"), node("Mul", "a s", "b"), node("Tanh", "b", "c")]
    nodes += [node("MaxPool", "c", "d", kernel_shape=[2, 2]), node("Conv", "d w")]

    def model_in(dtype):
        x, *constants = ((name, array.astype(dtype)) for name, array in halves.items())
        return load(make_model(nodes, dict([x]), {"y": dtype}, dict(constants))), dict([x])

    (narrow, x), (wide, wide_x) = model_in(np.float16), model_in(np.float32)
    steps = [step.type for step in narrow.profile(x) if step.type != "Copy"]
    assert steps == ["Cast", "Conv+Mul+Tanh", "MaxPool", "Conv", "Cast"]

    [y], [expected] = narrow.run(x), wide.run(wide_x)
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, expected, rtol=2**-11, atol=2e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(narrow)).run(x)[0], y)
