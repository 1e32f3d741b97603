"""Operators that only move elements."""

from collections.abc import Sequence

from torch import Tensor, fx

from stridewise.torch import _layers
from stridewise.torch._operators import pairs
from stridewise.torch._scope import Argument, Scope, traced
from stridewise.torch._translations.registry import name_of, number, numbers, require, translates


def onnx_pads(pads: Sequence[Sequence[int]]) -> list[int]:
    return numbers([pair[end] for end in (0, 1) for pair in pads])


def padded(g: Scope, x: fx.Node, pads: Sequence[Sequence[int]], mode: str, value: Argument) -> str:
    counts = onnx_pads(pads)
    require(mode != "symmetric" and (mode == "constant" or min(counts) >= 0))
    return g.apply("Pad", x, g.integers(counts), number(0 if value is None else value), mode=mode)


@translates("pad")
def _pad(
    g: Scope, y: Tensor, x: fx.Node, pad: Argument, mode: str = "constant", value: Argument = 0
) -> str:
    return padded(g, x, _layers.pad_pairs(pad, y.dim()), _layers.MODES[mode], value)


@translates("stridewise.pad")
def _our_pad(g: Scope, y: Tensor, x: fx.Node, pads: list[int], mode: str, value: Argument) -> str:
    return padded(g, x, pairs(pads), mode, value)


@translates("cat", "concat", "concatenate")
def _concatenate(g: Scope, y: Tensor, parts: Sequence[fx.Node], axis: int = 0) -> str:
    return g.apply("Concat", *parts, axis=number(axis))


@translates("alias", "clone", "contiguous", "detach")
def _identity(g: Scope, y: Tensor, x: fx.Node, *, memory_format: Argument = None) -> str:
    return g.apply("Identity", x)


@translates("dropout", "feature_dropout")
def _dropout(g: Scope, y: Tensor, x: fx.Node, share: float, is_training: bool) -> str:
    require(not is_training or share == 0)
    return g.apply("Identity", x)


@translates("flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view")
def _reshape(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    """A size that varies is the input's own on that axis, or else what is left."""
    own = [str(size) for size in traced(x).shape]
    shape = [
        size if isinstance(size, int) else 0 if [str(size)] == own[axis : axis + 1] else -1
        for axis, size in enumerate(y.shape)
    ]
    require(shape.count(-1) <= 1)
    return g.apply("Reshape", x, g.integers(shape))


@translates("permute")
def _permute(g: Scope, y: Tensor, x: fx.Node, order: Sequence[int]) -> str:
    require(y.dim() > 0)
    return g.apply("Transpose", x, perm=[axis % y.dim() for axis in numbers(order)])


@translates("t", "transpose")
def _transpose(g: Scope, y: Tensor, x: fx.Node, first: int = 0, second: int = -1) -> str:
    order = list(range(y.dim()))
    require(order)
    order[first], order[second] = order[second], order[first]
    return _permute(g, y, x, order)


@translates("slice")
def _slice(
    g: Scope,
    y: Argument,
    x: fx.Node,
    axis: int = 0,
    start: Argument = 0,
    end: Argument = None,
    step: int = 1,
) -> str:
    bounds = numbers([start or 0, 2**63 - 1 if end is None else end, axis, step])
    return g.apply("Slice", x, *[g.integers([bound]) for bound in bounds])


@translates("select")
def _select(g: Scope, y: Argument, x: fx.Node, axis: int, index: int) -> str:
    element = _slice(g, y, x, axis, index, number(index) + 1 or None)
    return g.apply("Squeeze", element, g.integers([axis]))


@translates("pixel_shuffle")
def _pixel_shuffle(g: Scope, y: Tensor, x: fx.Node, factor: int) -> str:
    require(y.dim() == 4)
    return g.apply("DepthToSpace", x, blocksize=number(factor), mode="CRD")


SPLITS = {"aten.chunk", "aten.split", "aten.split_with_sizes", "aten.unbind"}


def piece_of(g: Scope, split: fx.Node, index: int) -> str:
    require(name_of(split) in SPLITS and not split.kwargs)
    x, *rest = split.args
    if name_of(split) == "aten.unbind":
        return _select(g, None, x, rest[0] if rest else 0, index)
    axis = rest[1] if len(rest) > 1 else 0
    sizes = numbers([piece.shape[axis] for piece in traced(split)])
    return _slice(g, None, x, axis, sum(sizes[:index]), sum(sizes[:index]) + sizes[index])
