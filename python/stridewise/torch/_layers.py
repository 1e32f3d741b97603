"""PyTorch's convolutions and padding, with its arguments and layouts, on our operators.

Each function returns None for a call that we leave to PyTorch: one that we cannot run, or that
PyTorch should refuse in its own words.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from stridewise._core import Error
from stridewise.torch import _functions
from stridewise.torch._operators import Setting, per_axis

MODES = {
    "zeros": "constant",
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}

_TYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def _is_plain(tensor: Tensor) -> bool:
    if type(tensor) not in (Tensor, nn.Parameter) or not tensor.is_cpu or tensor.is_nested:
        return False
    if tensor.layout != torch.strided or tensor.dtype not in _TYPES or tensor.numel() == 0:
        return False
    return torch.compiler.is_compiling() or not (
        tensor.is_neg()
        or _functions.has_tangent(tensor)
        or torch.func.debug_unwrap(tensor, recurse=False) is not tensor
    )


def can_run(x: Tensor, *others: Tensor | None) -> bool:
    """An exported or traced graph keeps PyTorch's operators, so that it runs without us."""
    return (
        not (torch.compiler.is_exporting() or torch.jit.is_tracing())
        and not torch.is_autocast_enabled("cpu")
        and _is_plain(x)
        and all(other is None or (_is_plain(other) and other.dtype == x.dtype) for other in others)
    )


def _has_channels_last(tensor: Tensor) -> bool:
    """PyTorch goes by the strides even of an axis of size 1, as in a pointwise layer's weights."""
    if tensor.dim() not in _CHANNELS_LAST or tensor.stride(1) == 0:
        return False
    reach = tensor.stride(1)
    for axis in (1, *range(tensor.dim() - 1, 1, -1)):
        if tensor.stride(axis) < reach:
            return False
        reach = tensor.stride(axis) * tensor.shape[axis]
    return bool(tensor.stride(1) != reach and reach <= tensor.stride(0))


def _format_of(*tensors: Tensor) -> torch.memory_format:
    """The layout that PyTorch would give the result. A caller's `view` may rely on it."""
    is_last = any(_has_channels_last(tensor) for tensor in tensors)
    return _CHANNELS_LAST[tensors[0].dim()] if is_last else torch.contiguous_format


def fits_mode(sizes: Sequence[int], pads: Sequence[Sequence[int]], mode: str) -> bool:
    """PyTorch refuses a border wider than the data, and takes a border before it crops."""
    if mode == "constant":
        return all(
            min(pair) > -n and n + sum(pair) > 0 for n, pair in zip(sizes, pads, strict=True)
        )
    spared = 1 if mode == "reflect" else 0
    return all(
        min(pair) >= 0 and (mode == "edge" or max(pair) <= n - spared)
        for n, pair in zip(sizes, pads, strict=True)
    )


def pad_pairs(pad: Sequence[int], rank: int) -> list[tuple[int, int]]:
    """PyTorch lists the last axis first, and leaves out the first ones."""
    given = [(pad[index], pad[index + 1]) for index in range(len(pad) - 2, -1, -2)]
    return [(0, 0)] * (rank - len(given)) + given


def conv_pads(padding: Setting, w: Tensor, dilation: Sequence[int]) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(count, count) for count in per_axis(padding, w.dim() - 2)]
    spans = [
        d * (k - 1) if padding == "same" else 0 for d, k in zip(dilation, w.shape[2:], strict=True)
    ]
    return [(span // 2, span - span // 2) for span in spans]


def _convolve(
    run: Callable[..., Tensor], x: Tensor, w: Tensor, *args: Setting, **keywords: Setting
) -> Tensor | None:
    if x.dim() == w.dim() - 1:
        y = _convolve(run, x.unsqueeze(0), w, *args, **keywords)
        return None if y is None else y.squeeze(0)
    if x.dim() != w.dim():
        return None

    layout = _format_of(x, w)
    if layout != _format_of(x) or x.dim() == 3:
        x = x.contiguous(memory_format=layout)
    try:
        return run(x, w, *args, **keywords).contiguous(memory_format=layout)
    except Error:
        return None


def conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    stride: Setting = 1,
    padding: Setting = 0,
    dilation: Setting = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
    run: Callable[..., Tensor] = _functions.conv,
) -> Tensor | None:
    if not can_run(x, w, bias) or x.dim() < w.dim() - 1:
        return None
    rank, mode = w.dim() - 2, MODES[padding_mode]
    dilations = per_axis(dilation, rank)
    pads = conv_pads(padding, w, dilations)
    if len(pads) != rank or not fits_mode(x.shape[-rank:], pads, mode):
        return None
    keywords = {"strides": stride, "pads": pads, "dilations": dilations, "groups": groups}
    return _convolve(run, x, w, bias, pad_mode=mode, **keywords)


def conv_transpose(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    stride: Setting = 1,
    padding: Setting = 0,
    output_padding: Setting = 0,
    groups: int = 1,
    dilation: Setting = 1,
    run: Callable[..., Tensor] = _functions.conv_transpose,
) -> Tensor | None:
    if not can_run(x, w, bias):
        return None
    keywords = {"strides": stride, "pads": padding, "dilations": dilation, "groups": groups}
    return _convolve(run, x, w, bias, output_padding=output_padding, **keywords)


def pad(
    x: Tensor, pad: Sequence[int], mode: str = "constant", value: Setting = None
) -> Tensor | None:
    if not can_run(x) or mode not in MODES or len(pad) % 2 != 0 or not 0 < len(pad) <= 2 * x.dim():
        return None
    unpadded_axes = x.dim() - len(pad) // 2
    pads = pad_pairs(pad, x.dim())
    if x.dim() > 5 or (mode != "constant" and (unpadded_axes not in (1, 2) or value)):
        return None
    if not fits_mode(x.shape, pads, MODES[mode]):
        return None
    layout = torch.contiguous_format if mode == "circular" else _format_of(x)
    fill = 0 if value is None else value
    return _functions.pad(x, pads, MODES[mode], fill).contiguous(memory_format=layout)
