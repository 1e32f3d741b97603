"""The Conv and Pad cases of ONNX's backend tests, which the onnx package ships as files."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import stridewise as sw
from oracles import assert_same_bits

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


def cases_of(operator):
    """The folders whose model is this operator and nothing else."""
    models = sorted(DATA.glob(f"*/test_*{operator}*/model.onnx"))
    models += sorted(DATA.glob(f"*/test_*{operator.lower()}*/model.onnx"))
    return [
        pytest.param(model.parent, id=model.parent.name)
        for model in models
        if [node.op_type for node in onnx.load(model).graph.node] == [operator]
    ]


def load(folder):
    """The node's inputs, its attributes and its expected output."""
    graph = onnx.load(folder / "model.onnx").graph

    def read(name):
        return numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / f"{name}.pb"))

    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [value.name for value in graph.input if value.name not in values]
    values |= {name: read(f"input_{index}") for index, name in enumerate(fed)}

    node = graph.node[0]
    attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    return [values.get(name) for name in node.input], attributes, read("output_0")


def pairs(all_befores_then_all_afters):
    return np.reshape(all_befores_then_all_afters, (2, -1)).T


CONV_CASES, PAD_CASES = cases_of("Conv"), cases_of("Pad")


def test_the_vectors_are_all_there():
    assert (len(CONV_CASES), len(PAD_CASES)) == (33, 11)


@pytest.mark.parametrize("folder", CONV_CASES)
def test_conv(folder):
    inputs, attributes, expected = load(folder)
    auto_pad = attributes.get("auto_pad", b"").decode()
    y = sw.conv(
        *inputs,
        strides=attributes.get("strides", 1),
        pads=auto_pad or pairs(attributes.get("pads", [0, 0])),
        dilations=attributes.get("dilations", 1),
        groups=attributes.get("group", 1),
    )
    np.testing.assert_allclose(y, expected, rtol=0, atol=1e-5 * abs(expected).max(), strict=True)


@pytest.mark.parametrize("folder", PAD_CASES)
def test_pad(folder):
    inputs, attributes, expected = load(folder)

    # Before opset 11 the pads and the value were attributes.
    x, listed, value, axes = [*inputs, None, None, None][:4]
    pads = np.zeros((x.ndim, 2), np.int64)
    pads[slice(None) if axes is None else axes] = pairs(attributes.get("pads", listed))
    mode = attributes.get("mode", b"constant").decode()

    y = sw.pad(x, pads, mode, attributes.get("value", 0) if value is None else value)
    assert_same_bits(y, expected)
