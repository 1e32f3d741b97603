"""Writes ONNX models in a line for each node."""

import numpy as np
from onnx import helper, numpy_helper, shape_inference


class Graph:
    """`graph.Relu(x)` adds a node and returns its output's name. Arrays become initialisers."""

    def __init__(self, opset=17):
        self.opset = opset
        self.nodes, self.inputs, self.constants = [], [], []
        self.random = np.random.default_rng(0)

    def input(self, name, shape, dtype=np.float32):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        return name

    def constant(self, value):
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def normal(self, *shape, scale=1.0):
        return np.float32(scale * self.random.standard_normal(shape))

    def __getattr__(self, operator):
        def add(*inputs, output=None, **attributes):
            names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
            output = output or f"{operator}{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
            return output

        return add

    def model(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, declared, self.constants)
        model = helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", self.opset)]
        )
        return shape_inference.infer_shapes(model)

    def bytes(self, *outputs):
        return self.model(*outputs).SerializeToString()
