"""`sw.correlate`, which takes the arguments of `scipy.ndimage.correlate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stridewise import _core
from stridewise._array_likes import as_array, check_output
from stridewise._core import Error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from stridewise._core import _Integers


def correlate(
    image: ArrayLike | None = None,
    kernel: ArrayLike | None = None,
    output: NDArray[Any] | DTypeLike | None = None,
    mode: str = "reflect",
    cval: complex | np.number[Any] = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
    input: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> NDArray[Any]:
    """Filter `image` with `kernel`, with the arguments and results of `scipy.ndimage.correlate`.

    Args:
        image: An array of bool, integers, float32, float64 or complex numbers, or anything that
            NumPy reads as one. SciPy's name `input` works too.
        kernel: The weights, with an axis for each filtered axis. It is not flipped. A weight of
            zero is left out, and so hides a NaN. SciPy's name `weights` works too.
        output: The result's type, or an array of the image's shape to write it to, which may be
            the image. The default is the image's type. Sums are taken in float64. An integer type
            drops their fraction, and wraps round if they do not fit.
        mode: What lies beyond the edges: "reflect" (b a | a b c), "mirror" (c b | a b c),
            "nearest", "wrap" or "constant". SciPy's names that start with "grid-" work too.
        cval: The fill of constant mode.
        origin: Tap `taps // 2 + origin` lies over the output. One number, or one for each
            filtered axis.
        axes: The axes to filter, if not all.

    Returns:
        `output` if that is an array, and otherwise a new row-major NumPy array.

    Raises:
        Error: An argument was refused.

    >>> sw.correlate(np.array([1, 2, 3, 4]), [1, 10, 100], mode="nearest")
    array([211, 321, 432, 443])
    """
    import numpy as np

    x = _operand("image", image, "input", input)
    w = _operand("kernel", kernel, "weights", weights)
    out = output if isinstance(output, np.ndarray) else None
    dtype = x.dtype if output is None else _output_type(output)
    if out is not None and x.ndim > 0:
        check_output(out, x.shape, "correlate: output")

    if "c" in (x.dtype.kind, w.dtype.kind, dtype.kind):
        if out is None:
            dtype = np.promote_types(dtype, np.complex64)
        elif dtype.kind != "c":
            raise Error(f"correlate: output must be complex like the arguments, got {dtype}")
        result = _correlate_complex(x, w, dtype, mode, cval, origin, axes)
    elif not dtype.isnative:
        result = _core._correlate(x, w, dtype.name, mode, cval, origin, axes)
    else:
        wanted = out if out is not None or output is None else dtype.name
        return _core._correlate(x, w, wanted, mode, cval, origin, axes)

    if out is None:
        return result.astype(dtype, copy=False)
    out[...] = result
    return out


correlate.__module__ = "stridewise"


def _operand(name: str, value: object, scipys_name: str, scipys_value: object) -> NDArray[Any]:
    if (value is None) == (scipys_value is None):
        raise TypeError(f"correlate: give {name} once, under that name or as {scipys_name}")
    array = as_array(scipys_value if value is None else value, f"correlate: {name}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _output_type(output: NDArray[Any] | DTypeLike) -> np.dtype[Any]:
    import numpy as np

    try:
        return output.dtype if isinstance(output, np.ndarray) else np.dtype(output)
    except (TypeError, ValueError):
        got = repr(output) if isinstance(output, str) else type(output).__name__
        raise Error(f"correlate: output: expected a NumPy array or a type, got {got}") from None


def _correlate_complex(
    x: NDArray[Any],
    w: NDArray[Any],
    dtype: np.dtype[Any],
    mode: str,
    cval: complex | np.number[Any],
    origin: _Integers,
    axes: _Integers | None,
) -> NDArray[Any]:
    """The library has only real types. As in `numpy.correlate`, the kernel is conjugated."""
    import numpy as np

    result = np.zeros(x.shape, dtype)

    def of(image: NDArray[Any], fill: object, kernel: NDArray[Any]) -> NDArray[Any]:
        return _core._correlate(image, kernel, result.real.dtype.name, mode, fill, origin, axes)

    is_complex = x.dtype.kind == "c"
    real = x.real, np.real(cval) if is_complex else cval
    result.real = of(*real, w.real)
    if w.dtype.kind == "c":
        result.imag -= of(*real, w.imag)
    if is_complex:
        imaginary = x.imag, np.imag(cval)
        result.imag += of(*imaginary, w.real)
        if w.dtype.kind == "c":
            result.real += of(*imaginary, w.imag)
    return result
