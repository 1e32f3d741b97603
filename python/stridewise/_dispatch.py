"""Sends a call to the compiled module, or through PyTorch's dispatcher if that must see it."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from stridewise._core import _is_torch_tracing
from stridewise._versions import refuse_old_arrays

_OUR_KEYWORDS = {
    "dilation": "dilations",
    "input": "x",
    "pad": "pads",
    "padding": "pads",
    "padding_mode": "pad_mode",
    "stride": "strides",
    "weight": "w",
}


def refuse_pytorchs_habits(name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    """For a call that fits no signature, where the binding would only print its own."""
    if theirs := [word for word in keywords if word in _OUR_KEYWORDS]:
        advice = ", ".join(f"{_OUR_KEYWORDS[word]}= for {word}=" for word in theirs)
        raise TypeError(f"{name}: write {advice}") from None
    if len(args) > 3 and name.lower().startswith("conv"):
        raise TypeError(f"{name}: strides, pads, dilations and groups are keywords") from None


def _may_be_recorded(x: object) -> bool:
    """Spares a small call the full check, which takes as long as its work."""
    return type(x).__name__ != "ndarray" and not getattr(x, "is_cuda", False)


def _is_recorded(values: tuple[Any, ...]) -> bool:
    """Whether PyTorch is tracing or differentiating any of these."""
    torch = sys.modules["torch"]
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    if not tensors or torch.compiler.is_compiling() or _is_torch_tracing():
        return len(tensors) > 0
    return bool(any(tensor.requires_grad for tensor in tensors) and torch.is_grad_enabled())


def dispatching(native: Callable[..., Any]) -> Callable[..., Any]:
    name = native.__name__

    @functools.wraps(native)
    def call(*args: object, **keywords: object) -> object:
        try:
            if (
                sys.modules.get("torch") is not None
                and (not args or _may_be_recorded(args[0]))
                and _is_recorded((*args, *keywords.values()))
            ):
                from stridewise.torch import _functions

                if _functions.can_record(args, keywords):
                    return getattr(_functions, name)(*args, **keywords)
            return native(*args, **keywords)
        except (AttributeError, TypeError) as error:
            refuse_old_arrays(name, (*args, *keywords.values()))
            if isinstance(error, TypeError):
                refuse_pytorchs_habits(name, args, keywords)
            raise

    return call
