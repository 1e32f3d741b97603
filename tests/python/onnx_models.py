"""Small ONNX models, made from arrays and nodes."""

import re
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import stridewise as sw

DOCS = Path(__file__).parents[2] / "docs"

# Those that the manual lists.
OPERATORS = {"Constant", "Scatter", "Upsample"} | set(
    re.findall(r"^\| (\w+) \|", (DOCS / "operators.md").read_text(), re.MULTILINE)[1:]
)


def node(operator, inputs="x", outputs="y", **attributes):
    """Names are separated by spaces, and "-" is one that is left out."""

    def names(text):
        return ["" if name == "-" else name for name in text.split()]

    return helper.make_node(operator, names(inputs), names(outputs), **attributes)


def function(name, inputs, outputs, nodes, opset=21, **options):
    imports = [helper.make_opsetid("", opset)]
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, imports, **options
    )


def call(name, inputs="x", outputs="y", **attributes):
    return node(name, inputs, outputs, domain="local", **attributes)


def declare(name, dtype, shape=None):
    code = dtype if isinstance(dtype, int) else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, code, shape)


def make_model(nodes, inputs=None, outputs=None, constants=None, *, opset=21, functions=()):
    """Takes dicts by name: example inputs, the outputs' types, and arrays or TensorProtos."""
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, x.dtype, x.shape) for name, x in (inputs or {}).items()],
        [declare(name, dtype) for name, dtype in (outputs or {"y": np.float32}).items()],
        [
            value if isinstance(value, TensorProto) else numpy_helper.from_array(value, name)
            for name, value in (constants or {}).items()
        ],
    )
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, functions=functions)


def load(model, **options):
    return sw.Model(model.SerializeToString(), **options)


def run(nodes, inputs=None, outputs=None, constants=None, **options):
    return load(make_model(nodes, inputs, outputs, constants, **options)).run(inputs or {})


def whole_numbers(*shape, low=-4, high=4, dtype=np.float32):
    """Sums of these are exact in any order. Each shape always gets the same ones."""
    return np.random.default_rng(shape).integers(low, high + 1, shape).astype(dtype)


def counting(*shape):
    return np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.float32).reshape(shape)


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
