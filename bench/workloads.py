"""The layers and pads in workloads/, whose files the kernels' benchmarks read too."""

import csv
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent / "workloads"

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layer:
    """A convolution with the same stride, padding and dilation on every axis."""

    name: str
    family: str
    dtype: str
    input: Shape
    filters: int
    kernel: Shape
    stride: int
    pad: int
    dilation: int
    groups: int

    @property
    def is_transposed(self) -> bool:
        return self.family == "transposed"

    @property
    def weight_shape(self) -> Shape:
        if self.is_transposed:
            return (self.input[1], self.filters // self.groups, *self.kernel)
        return (self.filters, self.input[1] // self.groups, *self.kernel)

    def __str__(self) -> str:
        parts = [_tensor(self.dtype, self.input), f"{self.filters} of {_text(self.kernel)}"]
        steps = {"stride": self.stride, "dilation": self.dilation, "groups": self.groups}
        return ", ".join(parts + [f"{name} {step}" for name, step in steps.items() if step > 1])


@dataclass(frozen=True)
class Pad:
    name: str
    mode: str
    dtype: str
    input: Shape
    view: str
    before: Shape
    after: Shape

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.before, self.after, strict=True))

    def __str__(self) -> str:
        view = "" if self.view == "dense" else f", {self.view}"
        pads = (str(first) if first == last else f"{first},{last}" for first, last in self.pairs)
        return f"{_tensor(self.dtype, self.input)}{view}; {self.mode} {' '.join(pads)}"


def read_layers(file: str) -> list[Layer]:
    return [
        Layer(name, family, dtype, _sizes(shape), int(filters), _sizes(kernel), *map(int, steps))
        for name, family, dtype, shape, filters, kernel, *steps in _rows(file)
    ]


def read_pads(file: str) -> list[Pad]:
    return [
        Pad(name, mode, dtype, _sizes(shape), view, _sizes(before), _sizes(after))
        for name, mode, dtype, shape, view, before, after in _rows(file)
    ]


def _rows(file: str) -> list[list[str]]:
    return list(csv.reader((FOLDER / file).read_text().splitlines()[1:]))


def _sizes(text: str) -> Shape:
    return tuple(map(int, text.replace("x", " ").split()))


def _text(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _tensor(dtype: str, shape: Shape) -> str:
    return _text(shape) if dtype == "float32" else f"{dtype} {_text(shape)}"
