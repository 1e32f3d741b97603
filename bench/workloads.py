"""The layers, products and pads in workloads/, which the kernels' benchmarks read too."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

FOLDER = Path(__file__).parent / "workloads"

Shape = tuple[int, ...]
ArrayOrTensor: TypeAlias = Any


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
class Product:
    name: str
    dtype: str
    a: Shape
    b: Shape
    b_is_constant: bool

    def __str__(self) -> str:
        constant = "constant " if self.b_is_constant else ""
        return f"{_tensor(self.dtype, self.a)} by {constant}{_text(self.b)}"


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

    @property
    def kept(self) -> tuple[slice, ...]:
        """The index of what negative pads leave."""
        return tuple(slice(-min(before, 0), min(after, 0) or None) for before, after in self.pairs)

    @property
    def torch_arguments(self) -> tuple[list[int], str]:
        """PyTorch lists the last axis first, and only its constant mode pads the first two."""
        axes = len(self.input) if self.mode == "constant" else max(len(self.input) - 2, 1)
        widths = [width for pair in reversed(self.pairs[-axes:]) for width in pair]
        return widths, {"edge": "replicate", "wrap": "circular"}.get(self.mode, self.mode)

    def view_of(self, stored: ArrayOrTensor) -> ArrayOrTensor:
        """The input, given what has the shape in which it is stored."""
        if self.view == "transposed":
            return stored.T
        return {"dense": stored, "every other column": stored[..., ::2]}[self.view]

    def __str__(self) -> str:
        view = "" if self.view == "dense" else f", {self.view}"
        pads = (str(first) if first == last else f"{first},{last}" for first, last in self.pairs)
        return f"{_tensor(self.dtype, self.input)}{view}; {self.mode} {' '.join(pads)}"


@dataclass(frozen=True)
class Sweep:
    """How the sizes of a network's inputs may vary."""

    sizes: dict[int, range]  # By axis.
    count_input: str  # If not empty, an input that must be told the size.


def read_layers(file: str) -> list[Layer]:
    return [
        Layer(name, family, dtype, _sizes(shape), int(filters), _sizes(kernel), *map(int, steps))
        for name, family, dtype, shape, filters, kernel, *steps in _rows(file)
    ]


def read_products(file: str) -> list[Product]:
    return [
        Product(name, dtype, _sizes(a), _sizes(b), is_constant == "yes")
        for name, dtype, a, b, is_constant in _rows(file)
    ]


def read_pads(file: str) -> list[Pad]:
    return [
        Pad(name, mode, dtype, _sizes(shape), view, _sizes(before), _sizes(after))
        for name, mode, dtype, shape, view, before, after in _rows(file)
    ]


def read_sweep(network: str) -> Sweep:
    """The last row that the network's name starts with. The first has no name, and suits images."""
    *ranges, count_input = [row[1:] for row in _rows("sizes.csv") if network.startswith(row[0])][-1]
    sizes = {axis: range(*map(int, text.split(":"))) for axis, text in enumerate(ranges, 1) if text}
    return Sweep(sizes, count_input)


def _rows(file: str) -> list[list[str]]:
    return list(csv.reader((FOLDER / file).read_text().splitlines()[1:]))


def _sizes(text: str) -> Shape:
    return tuple(map(int, text.replace("x", " ").split()))


def _text(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _tensor(dtype: str, shape: Shape) -> str:
    return _text(shape) if dtype == "float32" else f"{dtype} {_text(shape)}"
