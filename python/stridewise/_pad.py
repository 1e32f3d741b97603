"""`sw.pad`, which takes `numpy.pad`'s spellings beside its own."""

# A PyTorch tensor is a DLPack tensor too, so the order of the overloads decides the result.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TypedDict, overload

from stridewise import _core, _dispatch
from stridewise._array_likes import as_array
from stridewise._core import Error

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Protocol, TypeAlias, TypeVar

    import numpy as np
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack

    from stridewise._core import _DLPackTensor, _Out, _Pairs, _TorchTensor, _Value

    # Describes cupy.ndarray without needing CuPy.
    class _CupyArray(_DLPackTensor, Protocol):
        def reduced_view(self) -> object: ...

    _Element = TypeVar("_Element", bound=np.generic)
    _Framework = TypeVar("_Framework", bound=_TorchTensor | _CupyArray)

    _Fill: TypeAlias = _Value | complex | str
    _Fills: TypeAlias = _Fill | Sequence[_Fill] | Sequence[Sequence[_Fill]]

    class _NumPyKeywords(TypedDict, total=False):
        array: _DLPackTensor | ArrayLike
        pad_width: _Pairs
        constant_values: _Fills
        reflect_type: str


class _Default:
    """Tells an argument that was left out from any that could be passed."""

    def __init__(self, shown: str) -> None:
        self._shown = shown

    def __repr__(self) -> str:
        return self._shown


_REQUIRED: Any = _Default("...")
_ZERO: Any = _Default("0")

_pad_tensor = _dispatch.dispatching(_core.pad)


@overload
def pad(
    x: NDArray[_Element],
    pads: _Pairs = ...,
    mode: str = "constant",
    value: _Fills = 0,
    *,
    out: None = None,
    dtype: str | None = None,
    **numpy_keywords: Unpack[_NumPyKeywords],
) -> NDArray[_Element]: ...
@overload
def pad(
    x: _Framework,
    pads: _Pairs = ...,
    mode: str = "constant",
    value: _Fills = 0,
    *,
    out: None = None,
    dtype: str | None = None,
    **numpy_keywords: Unpack[_NumPyKeywords],
) -> _Framework: ...
@overload
def pad(
    x: _DLPackTensor | ArrayLike = ...,
    pads: _Pairs = ...,
    mode: str = "constant",
    value: _Fills = 0,
    *,
    out: None = None,
    dtype: str | None = None,
    **numpy_keywords: Unpack[_NumPyKeywords],
) -> NDArray[Any]: ...
@overload
def pad(
    x: _DLPackTensor | ArrayLike = ...,
    pads: _Pairs = ...,
    mode: str = "constant",
    value: _Fills = 0,
    *,
    out: _Out,
    dtype: str | None = None,
    **numpy_keywords: Unpack[_NumPyKeywords],
) -> _Out: ...
def pad(
    x: Any = _REQUIRED,
    pads: Any = _REQUIRED,
    mode: Any = "constant",
    value: Any = _ZERO,
    *,
    out: Any = None,
    dtype: Any = None,
    **numpy_keywords: Any,
) -> Any:
    """Pad or crop each axis of `x`.

    Args:
        x: A NumPy array, PyTorch tensor or DLPack tensor of rank 1 to 8, with any strides, or a
            list. In a build with CUDA it may be PyTorch's or CuPy's on a GPU, and is then padded on
            their current stream.
        pads: One number for every side, a (before, after) pair per axis, a list of one pair for
            every axis, or a dict of pairs by axis. A bare pair needs `x` to have one axis. A
            negative count crops.
        mode: "constant", "reflect", "symmetric", "edge" or "wrap", as in `numpy.pad`. All but the
            first crop before they pad.
        value: The fill of constant mode. An integer type must hold it exactly, a floating-point
            type rounds it once, and a NumPy scalar of x's own type keeps its bits. A NumPy array
            also takes a (before, after) pair, or a pair per axis.
        out: Where to write the result. It has the result's shape, type and device, and overlaps
            neither itself nor `x`.
        dtype: What the elements mean, if `x` holds unsigned codes: "hifloat8", for one. `value` is
            then encoded in that type. The 4-bit types take a byte for each code.
        **numpy_keywords: `array`, `pad_width` and `constant_values` are NumPy's names for `x`,
            `pads` and `value`.

    Returns:
        `out` if given. Otherwise a new array, which is PyTorch's or CuPy's if `x` is and on the
        same device. It is row-major, or channels-last if `x` is.

    Raises:
        Error: An argument was refused.

    >>> sw.pad(np.array([1, 2, 3]), (2, 1), "reflect")
    array([3, 2, 1, 2, 3, 2])
    """
    if numpy_keywords or x is _REQUIRED or pads is _REQUIRED:
        x, pads, value = _with_numpys_names(x, pads, mode, value, numpy_keywords)
    if value is _ZERO:
        value = 0

    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(x, numpy.ndarray):
        if x is None or hasattr(x, "__dlpack__"):
            return _pad_tensor(x, pads, mode, value, out=out, dtype=dtype)
        x = as_array(x, "pad: x")

    stored = x.dtype
    has_sides = type(value) is not int and (
        isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    )
    if has_sides or stored.kind in "cmM" or not stored.isnative:
        from stridewise._pad_forms import pad_numpy_array

        return pad_numpy_array(x, pads, mode, value, out, dtype)
    return _core.pad(x, pads, mode, value, out=out, dtype=dtype)


pad.__module__ = "stridewise"


def _with_numpys_names(
    x: object, pads: object, mode: object, value: object, keywords: dict[str, object]
) -> tuple[object, object, object]:
    def either(ours: str, given: object, theirs: str) -> object:
        if theirs in keywords and not isinstance(given, _Default):
            raise TypeError(f"pad: got both {ours} and {theirs}, which is NumPy's name for it")
        return keywords.pop(theirs, given)

    x = either("x", x, "array")
    pads = either("pads", pads, "pad_width")
    value = either("value", value, "constant_values")

    if (kind := keywords.pop("reflect_type", "even")) != "even":
        raise Error(f"pad: reflect_type {kind!r} is not supported; use numpy.pad for it")
    for word in keywords:
        if word in ("end_values", "stat_length"):
            raise Error(f"pad: mode {mode!r} with {word} is not supported; use numpy.pad for it")
        _dispatch.refuse_pytorchs_habits("pad", (), keywords)
        raise TypeError(f"pad: there is no argument called {word}")
    if x is _REQUIRED or pads is _REQUIRED:
        raise TypeError(f"pad: {'x' if x is _REQUIRED else 'pads'} is missing")
    return x, pads, value
