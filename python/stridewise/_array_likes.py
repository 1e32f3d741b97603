"""Reads the arguments that NumPy and SciPy take and the compiled module does not."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stridewise._core import Error

if TYPE_CHECKING:
    from numpy.typing import NDArray


def as_array(value: object, name: str) -> NDArray[Any]:
    """A masked array stays one, so that the compiled module can refuse it."""
    import numpy as np  # Only now, which keeps `import stridewise` quick.

    is_foreign = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    try:
        return np.from_dlpack(value) if is_foreign else np.asanyarray(value)  # type: ignore[arg-type]
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"{name}: NumPy cannot read this {type(value).__name__}: {error}") from None


def check_output(out: object, shape: tuple[int, ...], name: str) -> None:
    """For an output that the compiled module sees only in parts, or not at all."""
    import numpy as np

    if not isinstance(out, np.ndarray):
        raise Error(f"{name}: expected a NumPy array, got {type(out).__name__}")
    if out.shape != shape:
        raise Error(f"{name} must have shape {list(shape)}, got {list(out.shape)}")
    if not out.flags.writeable:
        raise Error(f"{name} is read-only")
