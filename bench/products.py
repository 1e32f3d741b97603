"""Contests on matrix products, as models of one node."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import stridewise as sw
from bench.contest import Contest
from bench.results import ROW_MAJOR
from bench.rivals import Array, onnx_calls
from bench.workloads import Product


def multiplied(product: Product, threads: int) -> Contest:
    random = np.random.default_rng(0)
    operands: dict[str, Array]
    if product.dtype == "uint8":
        # Within 7 bits, so that rivals whose AVX2 kernels saturate still give the right answer.
        a = random.integers(0, 256, product.a, np.uint8)
        operands = {"a": a, "b": random.integers(-63, 64, product.b, np.int8)}
    else:
        a = random.standard_normal(product.a, np.float32)
        operands = {"a": a, "b": random.standard_normal(product.b, np.float32)}
    expected = np.matmul(operands["a"], operands["b"], dtype=np.float64)

    inputs = {"a": operands["a"]} if product.b_is_constant else operands
    model = _model(operands, inputs)
    ours = sw.Model(model)
    contest = Contest(
        str(product),
        {ROW_MAJOR: lambda: ours.run(inputs)[0]},
        onnx_calls(model, inputs, threads),
    )
    return contest.checked(expected, 0 if product.dtype == "uint8" else 1e-5)


def _model(operands: dict[str, Array], inputs: dict[str, Array]) -> bytes:
    is_integer = operands["a"].dtype == np.uint8
    result = TensorProto.INT32 if is_integer else TensorProto.FLOAT
    graph = helper.make_graph(
        nodes=[helper.make_node("MatMulInteger" if is_integer else "MatMul", ["a", "b"], ["y"])],
        name="product",
        inputs=[
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        outputs=[helper.make_tensor_value_info("y", result, None)],
        initializer=[
            numpy_helper.from_array(x, name) for name, x in operands.items() if name not in inputs
        ],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 19)])
    return bytes(model.SerializeToString())
