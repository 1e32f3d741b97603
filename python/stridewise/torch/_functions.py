"""`sw.pad`, `sw.conv` and the rest, as operators that PyTorch can trace and differentiate."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from stridewise._core import Error
from stridewise.torch._operators import (
    CONV,
    CONV_TRANSPOSE,
    Family,
    Setting,
    gradients_of,
    operators,
    per_axis,
)

# A tensor, an array beside one, or None.
_Array: TypeAlias = Any

_KEYWORDS = {
    *("x", "w", "dy", "bias", "residual", "activation", "wanted", "x_shape", "mode", "value"),
    *CONV.geometry,
    *CONV_TRANSPOSE.geometry,
}


def has_tangent(tensor: Tensor) -> bool:
    if torch.compiler.is_compiling():
        return False
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def can_record(args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """If not, the compiled module takes the call, and refuses any tensor that needs a gradient."""
    tensors = [value for value in (*args, *keywords.values()) if isinstance(value, Tensor)]
    if any(has_tangent(tensor) for tensor in tensors):
        raise Error("forward-mode differentiation is not supported")
    return all(tensor.is_cpu and tensor.layout == torch.strided for tensor in tensors) and all(
        name in _KEYWORDS or value is None for name, value in keywords.items()
    )


def _tensor(value: _Array) -> _Array:
    return value if value is None or isinstance(value, Tensor) else torch.tensor(np.asarray(value))


def _plain(value: Setting, name: str) -> Setting:
    """Numbers and lists of them, from arrays and tensors too."""
    if isinstance(value, Tensor) and value.requires_grad:
        raise Error(f"{name} is a setting, and can have no gradient")
    return value.tolist() if isinstance(value, Tensor | np.ndarray | np.generic) else value


def _per_axis(value: Setting, rank: int, name: str) -> list[Any]:
    entries = per_axis(_plain(value, name), rank)
    if len(entries) != rank:
        raise Error(
            f"{name} must have one entry, or one for each of {rank} axes; got {len(entries)}"
        )
    return [_plain(entry, name) for entry in entries]


def _flat(entries: Sequence[Any]) -> list[int]:
    pairs = [entry if isinstance(entry, list | tuple) else (entry, entry) for entry in entries]
    if any(len(pair) != 2 for pair in pairs):
        raise Error("pads: expected a number or a (before, after) pair for each axis")
    return [count for pair in pairs for count in pair]


def _pad_pairs(pads: Setting, rank: int) -> list[int]:
    """The forms that the compiled module takes, whose counts may here be symbolic."""
    pads = _plain(pads, "pads")
    if isinstance(pads, dict):
        if not all(-rank <= axis < rank for axis in pads):
            raise Error(f"pads: {pads} names an axis beyond the {rank} that there are")
        by_axis = {axis % rank: sides for axis, sides in pads.items()}
        pads = [per_axis(_plain(by_axis.get(axis, 0), "pads"), 2) for axis in range(rank)]

    entries = [_plain(entry, "pads") for entry in per_axis(pads, 1)]
    is_pair = [isinstance(entry, list | tuple) for entry in entries]
    if rank == 1 and is_pair == [False, False]:
        return entries
    if len(entries) != 1 and is_pair != [True] * rank:
        raise Error(
            f"pads: expected one (before, after) pair in a list, or one for each of the {rank} "
            f"axes; got {pads}"
        )
    return _flat([per_axis(entry, 2) for entry in per_axis(entries, rank)])


def _window(
    rank: int, strides: Setting, pads: Setting, dilations: Setting, groups: Setting, strict: bool
) -> tuple[Any, ...]:
    is_automatic = isinstance(pads, str)
    return (
        _per_axis(strides, rank, "strides"),
        _flat(_per_axis(0 if is_automatic else pads, rank, "pads")),
        pads if is_automatic else "",
        _per_axis(dilations, rank, "dilations"),
        operator.index(groups),
        strict,
    )


def _conv_geometry(
    x: Tensor,
    *,
    strides: Setting = 1,
    pads: Setting = 0,
    dilations: Setting = 1,
    groups: Setting = 1,
    pad_mode: str = "constant",
    pad_value: Setting = 0,
    allow_empty: bool = False,
    strict: bool = False,
) -> tuple[Any, ...]:
    window = _window(max(x.dim() - 2, 1), strides, pads, dilations, groups, strict)
    return *window, pad_mode, float(_plain(pad_value, "pad_value")), allow_empty


def _transposed_geometry(
    x: Tensor,
    *,
    strides: Setting = 1,
    pads: Setting = 0,
    dilations: Setting = 1,
    groups: Setting = 1,
    output_padding: Setting = 0,
    strict: bool = False,
) -> tuple[Any, ...]:
    rank = max(x.dim() - 2, 1)
    window = _window(rank, strides, pads, dilations, groups, strict)
    return *window, _per_axis(output_padding, rank, "output_padding")


def _activated(y: Tensor, activation: Setting) -> Tensor:
    """An operator of its own, since its gradient needs the layer's result without it."""
    if activation is None:
        return y
    name, *parameters = [activation] if isinstance(activation, str) else activation
    if len(parameters) > 2:
        raise Error(f"activation: expected a name and at most two numbers, got {activation}")
    numbers = [float(_plain(value, "activation")) for value in parameters]
    return operators.activate(y, None, None, name, *[*numbers, None, None][:2])


def _layer(name: str, geometry_of: Callable[..., tuple[Any, ...]]) -> Callable[..., Tensor]:
    def run(
        x: _Array,
        w: _Array,
        bias: _Array = None,
        *,
        residual: _Array = None,
        activation: Setting = None,
        **keywords: Setting,
    ) -> Tensor:
        operands = [_tensor(operand) for operand in (x, w, bias, residual)]
        if not operands[0].is_floating_point():
            raise Error(f"{name}: PyTorch can trace only floating-point layers")
        given = {key: value for key, value in keywords.items() if value is not None}
        y = getattr(operators, name)(*operands, *geometry_of(operands[0], **given))
        return _activated(y, activation)

    return run


def _gradients(family: Family, geometry_of: Callable[..., tuple[Any, ...]]) -> Callable[..., Any]:
    def run(
        dy: _Array,
        x: _Array,
        w: _Array,
        *,
        wanted: Setting = (True, True, True),
        **keywords: Setting,
    ) -> tuple[Tensor | None, ...]:
        dy, x, w = _tensor(dy), _tensor(x), _tensor(w)
        return tuple(gradients_of(family, dy, x, w, list(wanted), *geometry_of(x, **keywords)))

    return run


conv = _layer("conv", _conv_geometry)
conv_transpose = _layer("conv_transpose", _transposed_geometry)
conv_backward = _gradients(CONV, _conv_geometry)
conv_transpose_backward = _gradients(CONV_TRANSPOSE, _transposed_geometry)


def pad(
    x: _Array,
    pads: Setting,
    mode: str = "constant",
    value: Setting = 0,
    *,
    out: None = None,
    dtype: None = None,
) -> Tensor:
    x = _tensor(x)
    return operators.pad(x, _pad_pairs(pads, x.dim()), mode, _plain(value, "value"))


def pad_backward(dy: _Array, x_shape: Setting, pads: Setting, mode: str = "constant") -> Tensor:
    dy = _tensor(dy)
    shape = _plain(x_shape, "x_shape")
    sizes = list(shape) if isinstance(shape, list | tuple) else [shape]
    return operators.pad_backward(dy, sizes, _pad_pairs(pads, len(sizes)), mode)
