"""Writes model.onnx."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def save_model(nodes, inputs, outputs, dtype=np.float32, **constants):
    """Each node is an operator with its inputs and outputs. `inputs` has their shapes by name."""
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        [helper.make_node(*node, name=f"node{index}") for index, node in enumerate(nodes)],
        "graph",
        [helper.make_tensor_value_info(name, code, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, code, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")


def save_identity(shape, dtype=np.float32):
    save_model([("Identity", ["x"], ["y"])], {"x": shape}, ["y"], dtype)
