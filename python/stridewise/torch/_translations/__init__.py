"""PyTorch's operators in ONNX's words. Importing a module registers its translations."""

import torch
from torch import Tensor, fx

from stridewise.torch._scope import Argument, Scope, Untranslatable, traced
from stridewise.torch._translations import elementwise, layers, movement, normalizations, spatial
from stridewise.torch._translations.registry import TRANSLATIONS, name_of, require

__all__ = [
    "elementwise",
    "is_float_tensor",
    "layers",
    "movement",
    "normalizations",
    "spatial",
    "translate",
]


def translate(scope: Scope, node: fx.Node) -> str:
    result = traced(node)
    require(is_float_tensor(result))
    source = node.args[0] if node.args else None
    if getattr(node.target, "__name__", "") == "getitem" and isinstance(source, fx.Node):
        return movement.piece_of(scope, source, node.args[1])
    require(name_of(node) in TRANSLATIONS)
    try:
        return TRANSLATIONS[name_of(node)](scope, result, *node.args, **node.kwargs)
    except TypeError:  # An overload with other arguments.
        raise Untranslatable from None


def is_float_tensor(value: Argument) -> bool:
    return (
        isinstance(value, Tensor)
        and (value.dtype, value.device.type, value.layout) == (torch.float32, "cpu", torch.strided)
        and value.dim() <= 8
        and not any(isinstance(size, int) and size == 0 for size in value.shape)
    )
