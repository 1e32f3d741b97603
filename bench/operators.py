"""Contests on small graphs of the operators that lie between a network's layers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

import stridewise as sw
from bench.contest import Contest
from bench.results import ROW_MAJOR
from bench.rivals import ONNX_RUNTIME, Array, onnx_calls, to_numpy

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Graph:
    """Inputs and weights are Gaussian noise of the given shapes. The last node gives "y"."""

    nodes: list[NodeProto]
    inputs: dict[str, Shape]
    weights: dict[str, Shape] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)


def _node(line: str, **attributes: object) -> NodeProto:
    """From "output = Operator input...", where a dash leaves an input out."""
    output, _, operator, *inputs = line.split()
    node = helper.make_node(operator, [name.strip("-") for name in inputs], [output])
    node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    return node


IMAGE, TOKENS, HEADS = (1, 64, 112, 112), (4, 128, 768), (1, 6, 577, 64)

GRAPHS = {
    "attention": Graph(
        [
            _node("columns = Transpose k", perm=[0, 1, 3, 2]),
            _node("products = MatMul q columns"),
            _node("scores = Div products eight"),
            _node("weights = Softmax scores"),
            _node("y = MatMul weights v"),
        ],
        dict.fromkeys("qkv", HEADS),
        constants={"eight": np.float32(8)},
    ),
    "gate": Graph(
        [_node("a = Tanh x"), _node("b = Sigmoid z"), _node("y = Mul a b")],
        {"x": TOKENS, "z": TOKENS},
    ),
    "cube": Graph([_node("y = Pow x three")], {"x": IMAGE}, constants={"three": np.float32(3)}),
    "greater": Graph([_node("y = Greater x z")], {"x": (2048, 1), "z": (257,)}),
    "class-map": Graph([_node("y = ArgMax x", axis=1)], {"x": (1, 21, 320, 320)}),
    "softmax": Graph([_node("y = Softmax x")], {"x": TOKENS}),
    "box-bins": Graph([_node("y = Softmax x", axis=1)], {"x": (1, 16, 4, 8400)}),
    "mask": Graph(
        [
            _node("above = Greater x zero"),
            _node("below = Less z zero"),
            _node("both = And above below"),
            _node("y = Cast both", to=TensorProto.FLOAT),
        ],
        {"x": IMAGE, "z": IMAGE},
        constants={"zero": np.float32(0)},
    ),
    "layer-norm": Graph(
        [_node("y = LayerNormalization x scale bias")],
        {"x": TOKENS},
        {"scale": (768,), "bias": (768,)},
    ),
    "max-pool": Graph(
        [_node("y = MaxPool x", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)], {"x": IMAGE}
    ),
    "upsample": Graph(
        [_node("y = Resize x - scales", mode="linear")],
        {"x": IMAGE},
        constants={"scales": np.array([1, 1, 2, 2], np.float32)},
    ),
    "unpatch": Graph(
        [_node("y = ConvTranspose x w", strides=[16, 16])],
        {"x": (1, 768, 14, 14)},
        {"w": (768, 3, 16, 16)},
    ),
    "mask-head": Graph(
        [_node("y = ConvTranspose x w", strides=[2, 2])],
        {"x": (1, 24, 368, 480)},
        {"w": (24, 1, 2, 2)},
    ),
}


def contest(name: str, threads: int) -> Contest:
    graph = GRAPHS[name]
    random = np.random.default_rng(0)
    inputs, weights = (
        {key: random.standard_normal(shape, np.float32) for key, shape in shapes.items()}
        for shapes in (graph.inputs, graph.weights)
    )
    model = _model(graph.nodes, inputs, weights | graph.constants)
    ours = sw.Model(model)
    rivals = onnx_calls(model, inputs, threads)

    first = "x".join(map(str, next(iter(graph.inputs.values()))))
    description = f"{', '.join(node.op_type for node in graph.nodes)} of {first}"
    calls = {ROW_MAJOR: lambda: ours.run(inputs)[0]}
    return Contest(description, calls, rivals).checked(to_numpy(rivals[ONNX_RUNTIME]()), 1e-5)


def _model(nodes: list[NodeProto], inputs: dict[str, Array], constants: dict[str, Any]) -> bytes:
    float32 = helper.np_dtype_to_tensor_dtype(np.dtype(np.float32))
    graph = helper.make_graph(
        nodes,
        "operators",
        [helper.make_tensor_value_info(name, float32, x.shape) for name, x in inputs.items()],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 19)])
    return bytes(model.SerializeToString())
