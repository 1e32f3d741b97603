"""The forms of `numpy.pad` that the compiled module lacks: arrays of types that the library does
not know, and a fill for each side.

Padding only moves elements, so any type can pass as unsigned words of the same size.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stridewise import _core
from stridewise._array_likes import check_output
from stridewise._core import Error

_WORD_BYTES = 8
_MOST_AXES = 8


def pad_numpy_array(
    x: NDArray[Any], pads: object, mode: str, value: object, out: object, dtype: str | None
) -> NDArray[Any]:
    if x.real.itemsize > _WORD_BYTES or x.dtype.kind in "OSTU" or x.dtype.names:
        raise Error(f"pad: x: type {x.dtype} is not supported")
    pairs, shape, strides = _core._pad_geometry(_as_words(x.real), pads, mode)
    fills = _fills(value, x, dtype) if mode.lower() == "constant" else []

    if out is None:
        storage = np.empty(shape, x.dtype)
        steps = [stride * x.itemsize for stride in strides]
        out = np.ndarray(shape, x.dtype, storage, strides=steps)
    check_output(out, shape, "pad: out")
    assert isinstance(out, np.ndarray)
    if out.dtype != x.dtype:
        raise Error(f"pad: out must have x's type, {x.dtype}, got {out.dtype}")

    _move(np.asarray(x), pairs, mode, np.asarray(out))

    # Where two axes' borders cross, the later axis wins.
    for axis, (first, last) in enumerate(fills):
        before, after = pairs[axis]
        along = np.moveaxis(out, axis, 0)
        along[: max(before, 0)] = first
        along[max(len(along) - after, 0) :] = last
    return out


def _as_words(x: NDArray[Any]) -> NDArray[Any]:
    return x.view(f"u{x.itemsize}")


def _move(x: NDArray[Any], pairs: list[tuple[int, int]], mode: str, out: NDArray[Any]) -> None:
    if x.itemsize <= _WORD_BYTES:
        _core.pad(_as_words(x), pairs, mode, out=_as_words(out))
        return

    # A complex128 is two words, which lie along one more axis if there is room for it.
    if np.shares_memory(x, out):
        raise Error("pad: out overlaps x in memory")
    if x.ndim < _MOST_AXES:
        source, destination = (array[..., None].view(np.uint64) for array in (x, out))
        _core.pad(source, [*pairs, (0, 0)], mode, out=destination)
    else:
        _move(x.real, pairs, mode, out.real)
        _move(x.imag, pairs, mode, out.imag)


def _fills(value: object, x: NDArray[Any], dtype: str | None) -> list[list[NDArray[Any]]]:
    """For each axis, the elements to put before it and after it."""
    # As objects the fills keep their own types, so that (2**64 - 1, 2.0) rounds neither.
    given = value if isinstance(value, np.ndarray) else np.array(value, object)
    try:
        sides = np.broadcast_to(given, (x.ndim, 2))
    except ValueError:
        raise Error(
            "pad: value: expected a number, one (before, after) pair, or a pair for each of the "
            f"{x.ndim} axes; got {value!r}"
        ) from None
    return [[_element(side, x.dtype, dtype) for side in pair] for pair in sides]


def _element(value: object, stored: np.dtype[Any], dtype: str | None) -> NDArray[Any]:
    if stored.kind not in "cmM":
        nothing = np.empty(0, stored if stored.isnative else stored.newbyteorder())
        element: NDArray[Any] = _core.pad(nothing, [(1, 0)], "constant", value, dtype=dtype)
        return element
    if dtype is not None:
        raise Error(f"pad: dtype {dtype} needs x to hold unsigned codes, got {stored}")
    try:
        return np.array([value], stored).reshape(1)
    except (OverflowError, TypeError, ValueError):
        raise Error(f"pad: value: {stored} cannot hold {value!r}") from None
