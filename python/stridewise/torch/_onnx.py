"""Writes an ONNX model, which is how a graph reaches the engine from Python."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_OPSET = 23
_TYPES = {"float32": 1, "int64": 7}

_Attribute = int | float | str | list[int] | tuple[int, ...]

# A message is a list of pieces, so that weights are copied only once, when the pieces are joined.
_Message = list[bytes | memoryview]


def _varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, value: float | str | _Message) -> _Message:
    if isinstance(value, int):
        return [_varint(number << 3) + _varint(value)]
    if isinstance(value, float):
        return [_varint(number << 3 | 5) + struct.pack("<f", value)]
    pieces: _Message = [value.encode()] if isinstance(value, str) else value
    return [_varint(number << 3 | 2) + _varint(sum(map(len, pieces))), *pieces]


def _repeated(number: int, values: Sequence[Any]) -> _Message:
    return [piece for value in values for piece in _field(number, value)]


def _attribute(name: str, value: _Attribute) -> _Message:
    if isinstance(value, list | tuple):
        return _field(1, name) + _repeated(8, value) + _field(20, 7)
    number, kind = (
        (2, 1) if isinstance(value, float) else (4, 3) if isinstance(value, str) else (3, 2)
    )
    return _field(1, name) + _field(number, value) + _field(20, kind)


def _port(name: str, sizes: Sequence[int | None] | None) -> _Message:
    tensor = _field(1, _TYPES["float32"])
    if sizes is not None:
        tensor += _field(2, _repeated(1, [[] if n is None else _field(1, n) for n in sizes]))
    return _field(1, name) + _field(2, _field(1, tensor))


class OnnxGraph:
    """Its inputs and outputs are float32. Each method returns the name of a new value."""

    def __init__(self) -> None:
        self._fields: _Message = []
        self._count = 0

    def input(self, sizes: Sequence[int | None]) -> str:
        name = self._new_name()
        self._fields += _field(11, _port(name, sizes))
        return name

    def constant(self, array: NDArray[Any]) -> str:
        name = self._new_name()
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        header = _repeated(1, array.shape) + _field(2, _TYPES[array.dtype.name]) + _field(8, name)
        self._fields += _field(5, header + _field(9, [data]))
        return name

    def integers(self, values: int | Sequence[int]) -> str:
        return self.constant(np.array(values, np.int64))

    def floats(self, values: float | Sequence[float]) -> str:
        with np.errstate(over="ignore"):
            return self.constant(np.array(values, np.float32))

    def node(self, operator: str, *inputs: str, **attributes: _Attribute) -> str:
        name = self._new_name()
        settings = _repeated(5, [_attribute(*entry) for entry in attributes.items()])
        self._fields += _field(
            1, _repeated(1, inputs) + _field(2, name) + _field(4, operator) + settings
        )
        return name

    def model(self, outputs: Sequence[str]) -> bytes:
        graph = self._fields + _repeated(12, [_port(name, None) for name in outputs])
        return b"".join(_field(1, 11) + _field(7, graph) + _field(8, _field(2, _OPSET)))

    def _new_name(self) -> str:
        self._count += 1
        return f"v{self._count}"
