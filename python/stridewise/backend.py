"""Stridewise as an ONNX backend, for tools that are written against `onnx.backend`.

This module needs the `onnx` package; the rest of Stridewise does not.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from stridewise import Error, Model

__all__ = ["prepare", "run_model", "run_node", "supports_device"]


class _PreparedModel(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs = base.namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: object, **_: object) -> tuple[Any, ...]:
        """Take a dict, a list in the model's order or one array. Outputs index by name too."""
        names = [port.name for port in self._model.inputs]
        return self._outputs(*self._model.run(_by_name(inputs, names)))


def _by_name(inputs: object, names: list[str]) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs

    arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(arrays) != len(names):
        raise Error(f"expected {len(names)} inputs ({', '.join(names)}), got {len(arrays)}")
    return dict(zip(names, arrays, strict=True))


def supports_device(device: str) -> bool:
    """Return whether `device` is the CPU."""
    return device.partition(":")[0] == "CPU"


def prepare(
    model: onnx.ModelProto,
    device: str = "CPU",
    **options: object,
) -> base.BackendRep:
    """Load a model to run many times.

    `threads`, `optimize` and `strict` are as for `Model`. Keywords for other backends are ignored.
    """
    if not supports_device(device):
        raise Error(f"device: expected CPU, got {device}")

    known = options.keys() & {"threads", "optimize", "strict"}
    ours: dict[str, Any] = {key: options[key] for key in known}
    return _PreparedModel(Model(model, **ours))


def run_model(
    model: onnx.ModelProto, inputs: object, device: str = "CPU", **options: object
) -> tuple[Any, ...]:
    """Load a model and run it once."""
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any] | Mapping[str, Any],
    device: str = "CPU",
    outputs_info: object = None,
    *,
    opset_version: int | None = None,
    **options: object,
) -> tuple[Any, ...]:
    """Run one operator, by default as the newest opset defines it. `outputs_info` is not needed."""
    given = _by_name(inputs, [name for name in node.input if name])
    arrays = {name: np.asarray(value) for name, value in given.items()}

    declared = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in arrays.items()
    ]
    graph = onnx.helper.make_graph([node], node.op_type, declared, [])
    opset = onnx.helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
    model = onnx.helper.make_model(graph, opset_imports=[opset])

    # A graph declares its outputs' types, which ONNX can work out.
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
    return run_model(onnx.shape_inference.infer_shapes(model), arrays, device, **options)
