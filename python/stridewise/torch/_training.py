"""Batch normalisation and clips, for training without `torch.compile`.

A compiler does better to see PyTorch's own operators, so these are not registered as ours.
"""

from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from stridewise import _core
from stridewise.torch._layers import can_run
from stridewise.torch._memory import on_huge_pages

_Context: TypeAlias = Any

# Below this, the calls from Python take longer than the kernels save.
_FEWEST_ELEMENTS = 1 << 16


class _Probe(torch.autograd.Function):
    """`torch.func` refuses a function without `setup_context`, whatever its arguments."""

    @staticmethod
    def forward(ctx: _Context) -> None:
        pass


def _is_unobserved(x: Tensor, *others: Tensor | None) -> bool:
    """Whether nothing traces, transforms or watches this call, and so needs to see operators."""
    if torch.compiler.is_compiling() or is_in_torch_dispatch_mode() or not can_run(x, *others):
        return False
    try:
        _Probe.apply()
        return bool(x.data_ptr())  # A gradient that is batched, or known to be zero, has no memory.
    except RuntimeError:
        return False


def suits(x: Tensor, *others: Tensor | None) -> bool:
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and type(x) is Tensor
        and x.dtype == torch.float32
        and x.numel() >= _FEWEST_ELEMENTS
        and _is_unobserved(x, *others)
        and (x.is_contiguous() or (x.dim() in (4, 5) and x.movedim(1, -1).is_contiguous()))
    )


def _is_last_derivative(dy: Tensor) -> bool:
    return not torch.is_grad_enabled() and _is_unobserved(dy)


def _empty_like(x: Tensor) -> Tensor:
    return on_huge_pages(torch.empty_like(x))


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: _Context,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        running: list[Tensor],
        momentum: float,
        eps: float,
    ) -> Tensor:
        y, batch = _empty_like(x), x.new_empty((2, x.shape[1]), dtype=torch.float64)
        _core._batch_norm(y, [*batch, *running], x, weight, bias, momentum, eps)
        ctx.save_for_backward(x, weight, batch)
        ctx.eps = eps
        return y

    @staticmethod
    def backward(ctx: _Context, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, (mean, variance) = ctx.saved_tensors
        wanted = ctx.needs_input_grad[:3]
        if _is_last_derivative(dy):
            likes = zip((x, weight, weight), wanted, strict=True)
            gradients = [_empty_like(like) if is_wanted else None for like, is_wanted in likes]
            _core._batch_norm_backward(gradients, dy, x, weight, mean, variance, ctx.eps)
        else:
            saved = mean.float(), (variance + ctx.eps).rsqrt().float()
            gradients = torch.ops.aten.native_batch_norm_backward(
                dy, x, weight, None, None, *saved, True, ctx.eps, wanted
            )
        return *gradients, None, None, None


def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running: list[Tensor],
    momentum: float,
    eps: float,
) -> Tensor:
    """`running` is a mean and a variance, or empty."""
    weight = x.new_ones(x.shape[1]) if weight is None else weight
    bias = x.new_zeros(x.shape[1]) if bias is None else bias
    return _BatchNorm.apply(x, weight, bias, running, momentum, eps)


def _flat(dense: Tensor) -> Tensor:
    return dense.detach().as_strided([dense.numel()], [1])


class _Clip(torch.autograd.Function):
    """Only records the clip, so that PyTorch can refuse one in place before anything is written."""

    @staticmethod
    def forward(ctx: _Context, x: Tensor, mask: Tensor, inplace: bool) -> Tensor:
        y = x if inplace else _empty_like(x)
        if inplace:
            ctx.mark_dirty(x)
        ctx.mask, ctx.strides = mask, x.stride()
        return y

    @staticmethod
    def backward(ctx: _Context, dy: Tensor) -> tuple[Tensor | None, ...]:
        dx = torch.empty_strided(dy.shape, ctx.strides, dtype=dy.dtype, device="cpu")
        if _is_last_derivative(dy):
            on_huge_pages(dx)
            alike = dy if dy.stride() == ctx.strides else dx.copy_(dy)
            _core._clip_backward(_flat(dx), _flat(alike), ctx.mask)
            return dx, None, None
        _core._clip_backward(_flat(dx.fill_(1)), _flat(dx), ctx.mask)
        return torch.where(dx != 0, dy, 0), None, None


def clip(x: Tensor, low: float, high: float, inplace: bool) -> Tensor:
    mask = x.new_empty(_core._clip_mask_size(x.numel()), dtype=torch.uint32)
    y = _Clip.apply(x, mask, inplace)
    _core._clip(_flat(y), mask, _flat(x), low, high)
    return y
