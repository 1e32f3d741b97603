"""`accelerate`, which gives layers a subclass that has nothing of its own but `forward`.

A pickle of an accelerated module names these classes, so they must stay where they are.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.nn.utils import parametrize

from stridewise import _core
from stridewise.torch import _functions, _layers

_Module = TypeVar("_Module")

# For each layer that has run without gradients: what its weights were, and their packed form.
_packed: weakref.WeakKeyDictionary[Any, tuple[Any, Any]] = weakref.WeakKeyDictionary()


def _runner(
    module: nn.Module, recorded: Callable[..., Tensor], prepare: Callable[..., Any]
) -> Callable[..., Tensor]:
    def run(x: Tensor, w: Tensor, bias: Tensor | None, **keywords: object) -> Tensor:
        weights = [w] if bias is None else [w, bias]
        if torch.compiler.is_compiling() or get_proxy_mode() is not None:
            return recorded(x, w, bias, **keywords)
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (x, *weights)):
            _packed.pop(module, None)
            return recorded(x, w, bias, **keywords)

        # A write through `.data` or NumPy leaves no trace but in the bytes themselves.
        state = _core._Watch(weights).fingerprint(), w.dtype, w.shape, w.stride(), keywords
        known = _packed.get(module)
        if known is None or known[0] != state:
            known = _packed[module] = state, prepare(w, bias, **keywords)
        return known[1](x)

    return run


class _Conv(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        if "_conv_forward" in self.__dict__:  # Programs replace it to tile textures, for one.
            return super().forward(input)
        window = self.stride, self.padding, self.dilation, self.groups, self.padding_mode
        run = _runner(self, _functions.conv, _core.Conv)
        y = _layers.conv(input, self.weight, self.bias, *window, run=run)
        return super().forward(input) if y is None else y


class _ConvTranspose(nn.Module):
    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        y = None
        added = self.output_padding if output_size is None else self._added(input, output_size)
        if added is not None and self.padding_mode == "zeros":
            window = self.stride, self.padding, added, self.groups, self.dilation
            run = _runner(self, _functions.conv_transpose, _core.ConvTranspose)
            y = _layers.conv_transpose(input, self.weight, self.bias, *window, run=run)
        return super().forward(input, output_size) if y is None else y

    def _added(self, x: Tensor, output_size: Sequence[int]) -> list[int] | None:
        """The output padding that gives this size, if any does."""
        rank = len(self.kernel_size)
        if len(output_size) not in (rank, x.dim()) or x.dim() <= rank:
            return None
        added = [
            output_size[axis]
            - (x.shape[axis] - 1) * self.stride[axis]
            - (self.kernel_size[axis] - 1) * self.dilation[axis]
            + 2 * self.padding[axis]
            - 1
            for axis in range(-rank, 0)
        ]
        return added if all(0 <= added[i] < self.stride[i] for i in range(rank)) else None


class _Pad(nn.Module):
    _stridewise_mode = "constant"

    def forward(self, input: Tensor) -> Tensor:
        y = _layers.pad(input, self.padding, self._stridewise_mode, getattr(self, "value", None))
        return super().forward(input) if y is None else y


_SUBCLASSES: dict[type, type] = {}

for _stem, _base, _mode in (
    ("Conv", _Conv, None),
    ("ConvTranspose", _ConvTranspose, None),
    ("CircularPad", _Pad, "circular"),
    ("ConstantPad", _Pad, "constant"),
    ("ReflectionPad", _Pad, "reflect"),
    ("ReplicationPad", _Pad, "replicate"),
    ("ZeroPad", _Pad, "constant"),
):
    for _name in (f"{_stem}{rank}d" for rank in (1, 2, 3)):
        _members = {"__module__": __name__} | ({"_stridewise_mode": _mode} if _mode else {})
        _original = getattr(nn, _name)
        _SUBCLASSES[_original] = globals()[_name] = type(_name, (_base, _original), _members)


def accelerate(module: _Module) -> _Module:
    """Move a module's convolutions, transposed convolutions and padding layers onto Stridewise.

    The module is changed in place, and returned. Its parameters, hooks and `state_dict` stay as
    they are. A layer leaves to PyTorch any call that Stridewise cannot run, such as one on a GPU.
    Subclasses of PyTorch's layers are left alone, since they may compute anything.
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"accelerate: expected a torch.nn.Module, got {type(module).__name__}")

    for layer in module.modules():
        subclass = _SUBCLASSES.get(parametrize.type_before_parametrizations(layer))
        if subclass is not None and parametrize.is_parametrized(layer):
            # Such a layer has a class that holds its properties, and that its copies share.
            layer.__class__ = type(type(layer).__name__, (subclass,), dict(vars(type(layer))))
        elif subclass is not None:
            layer.__class__ = subclass
    return module
