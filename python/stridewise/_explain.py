"""The working behind a convolution, a pad or a view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stridewise import _core

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from stridewise._core import _ConvOptions, _Integers, _Pairs, _TensorOrShape, _Value


class Explanation:
    """What `explain_conv`, `explain_pad`, `explain_view` and `Model.explain` return.

    It prints as its text, and a notebook shows its picture.

    Attributes:
        text: The working, with pictures for a terminal.
        json: The same facts as JSON. Only its keys are meant for programs to rely on.
        svg: The pictures.
    """

    __module__ = "stridewise"

    def __init__(self, text: str, json: str, svg: str) -> None:
        self.text = text
        self.json = json
        self.svg = svg

    def __repr__(self) -> str:
        return self.text.rstrip("\n")

    def _repr_svg_(self) -> str:
        return self.svg


def explain_conv(
    x: _TensorOrShape,
    w: _TensorOrShape,
    *,
    at: _Integers | None = None,
    dtype: str | None = None,
    **options: Unpack[_ConvOptions],
) -> Explanation:
    """Show a convolution's output sizes, costs and algorithm, without running it.

    A kernel that does not fit is explained rather than refused.

    Args:
        x: The input, or its shape as a tuple.
        w: The weights, or their shape.
        at: An output coordinate, or just its spatial part, whose taps to list.
        dtype: The input's element type. For a shape the default is "float32", unless an array `w`
            or a nonzero `x_zero_point` calls for another.
        options: As for `Conv`.

    >>> print(sw.explain_conv((1, 2, 5, 5), (4, 2, 3, 3), strides=2).text.splitlines()[0])
    conv of float32[1, 2, 5, 5] with float32[4, 2, 3, 3] gives float32[1, 4, 2, 2]
    """
    offset, _ = _place_in_storage(x)
    return Explanation(
        *_core._explain_conv(_detached(x), offset, _detached(w), at, dtype, **options)
    )


def explain_pad(
    x: _TensorOrShape,
    pads: _Pairs,
    mode: str = "constant",
    value: _Value = 0,
    *,
    at: _Integers | None = None,
    dtype: str | None = None,
) -> Explanation:
    """Show where each element of `pad`'s result comes from.

    Args:
        x: The input, or its shape as a tuple.
        pads, mode, value: As for `pad`.
        at: An output coordinate to trace back to the input.
        dtype: The input's element type. For a shape the default is "float32".
    """
    offset, _ = _place_in_storage(x)
    return Explanation(*_core._explain_pad(_detached(x), offset, pads, mode, value, at, dtype))


def explain_view(
    x: _TensorOrShape,
    *,
    strides: _Integers | None = None,
    offset: int | None = None,
    storage: _Integers | None = None,
    at: _Integers | None = None,
    dtype: str | None = None,
) -> Explanation:
    """Show which cells of its storage a view covers.

    Args:
        x: A shape as a tuple, or an array. That is shown within the array that it was cut from.
        strides: In elements. For a shape the default is row-major.
        offset: The address of the first element.
        storage: The storage's shape or size. For a shape the default just holds the view.
        at: An index whose address to work out.
        dtype: The element type. For a shape the default is "float32".
    """
    own_offset, own_storage = _place_in_storage(x)
    offset = own_offset if offset is None else offset
    storage = own_storage if storage is None else storage
    return Explanation(*_core._explain_view(_detached(x), strides, offset, storage, at, dtype))


def _detached(x: Any) -> Any:  # noqa: ANN401
    """No value is read, so a layer's parameters will do as they are."""
    return x.detach() if getattr(x, "requires_grad", False) else x


def _place_in_storage(x: Any) -> tuple[int | None, Sequence[int] | None]:  # noqa: ANN401
    """The offset of an array and the shape of its storage, where they can be found."""
    if str(getattr(x, "layout", None)) == "torch.strided":
        cells = x.untyped_storage().nbytes() // x.element_size()
        whole = x if x._base is None else x._base
        is_storage = whole.is_contiguous() and whole.numel() == cells
        return x.storage_offset(), tuple(whole.shape) if is_storage else (cells,)

    if not hasattr(x, "ctypes") or x.size == 0:
        return None, None

    # Stride tricks put an object that is no array into the chain.
    root = link = x
    while (link := getattr(link, "base", None)) is not None:
        root = link if hasattr(link, "ctypes") else root

    # Its axes in the order that they lie in memory.
    if not root.flags.c_contiguous:
        root = root.transpose(sorted(range(root.ndim), key=lambda axis: -root.strides[axis]))

    offset, remainder = divmod(x.ctypes.data - root.ctypes.data, x.itemsize)
    if remainder or not root.flags.c_contiguous:
        return None, None
    if root.itemsize != x.itemsize:
        return offset, (root.nbytes // x.itemsize,)
    return offset, root.shape
