"""`accelerate`, which gives layers a subclass that has nothing of its own but `forward`.

A pickle of an accelerated module names these classes, so they must stay where they are.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.nn.utils import parametrize

from stridewise import _core
from stridewise.torch import _functions, _layers, _training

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


class _BatchNorm(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        if isinstance(input, fx.Proxy):  # Tracing into it would fix whether it is training.
            path = input.tracer.path_of_module(self)
            return input.tracer.create_proxy("get_attr", path, (), {}).forward(input)

        running = [self.running_mean, self.running_var] if self.track_running_stats else []
        if not (self.training and self._suits(input, running)):
            return super().forward(input)

        self._check_input_dim(input)
        momentum = self.momentum or 0.0
        if running and self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            if self.momentum is None:
                momentum = 1 / float(self.num_batches_tracked)
        return _training.batch_norm(input, self.weight, self.bias, running, momentum, self.eps)

    def _suits(self, x: Tensor, running: list[Tensor]) -> bool:
        """PyTorch refuses a misfit in its own words."""
        lists = [*running, *(each for each in (self.weight, self.bias) if each is not None)]
        return (
            _training.suits(x, *lists)
            and x.dim() >= 2
            and x.numel() > x.shape[1]
            and self.eps > 0
            and all(each is not None and each.shape == x.shape[1:2] for each in lists)
        )


class _Clip(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        is_recorded = self.training and torch.is_grad_enabled()
        if not (is_recorded and _training.suits(input) and input.requires_grad):
            return super().forward(input)
        bounds = getattr(self, "min_val", 0), getattr(self, "max_val", math.inf)
        return _training.clip(input, *bounds, self.inplace)


_SUBCLASSES: dict[type, type] = {}


def _subclass(name: str, base: type, **members: str) -> None:
    original = getattr(nn, name)
    members["__module__"] = __name__
    _SUBCLASSES[original] = globals()[name] = type(name, (base, original), members)


for _rank in ("1d", "2d", "3d"):
    _subclass(f"Conv{_rank}", _Conv)
    _subclass(f"ConvTranspose{_rank}", _ConvTranspose)
    _subclass(f"CircularPad{_rank}", _Pad, _stridewise_mode="circular")
    _subclass(f"ConstantPad{_rank}", _Pad)
    _subclass(f"ReflectionPad{_rank}", _Pad, _stridewise_mode="reflect")
    _subclass(f"ReplicationPad{_rank}", _Pad, _stridewise_mode="replicate")
    _subclass(f"ZeroPad{_rank}", _Pad)
    _subclass(f"BatchNorm{_rank}", _BatchNorm)
_subclass("ReLU", _Clip)
_subclass("ReLU6", _Clip)


def accelerate(module: _Module) -> _Module:
    """Move a module's convolutions, transposed convolutions and padding layers onto Stridewise.

    While it trains, its batch normalisations, ReLUs and ReLU6s run there too.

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
