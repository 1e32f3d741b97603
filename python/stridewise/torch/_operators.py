"""Our functions as operators of PyTorch's, with their gradients and the shapes of their results."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from stridewise import _core
from stridewise.torch._memory import on_huge_pages

operators = torch.ops.stridewise

# An argument other than a tensor: a number, a word, a flag or a list.
Setting: TypeAlias = Any
_Context: TypeAlias = Any


def per_axis(value: Setting, rank: int) -> list[int]:
    entries = list(value) if isinstance(value, list | tuple) else [value]
    return entries * rank if len(entries) == 1 else entries


def pairs(pads: Sequence[int]) -> list[tuple[int, int]]:
    """An operator's pads are flat: before and after the first axis, then the second."""
    return [(pads[index], pads[index + 1]) for index in range(0, len(pads), 2)]


def _has_channels_last(like: Tensor) -> bool:
    """The rule by which the engine lays out a result."""
    if not 3 <= like.dim() <= 5 or like.shape[1] < 2 or like.stride(1) == 0:
        return False
    others = [a for a in (0, *range(2, like.dim())) if like.shape[a] != 1 and like.stride(a) != 0]
    return any(a > 1 for a in others) and all(like.stride(a) > like.stride(1) for a in others)


def _empty(shape: Sequence[int], like: Tensor) -> Tensor:
    rank = len(shape)
    order = [0, *range(2, rank), 1] if rank > 2 and _has_channels_last(like) else [*range(rank)]
    return torch.empty_permuted(shape, order, dtype=like.dtype, device=like.device)


def _define(
    name: str,
    signature: str,
    run: Callable[..., Any],
    fake: Callable[..., Any],
    save: Callable[..., None],
    backward: Callable[..., Any],
) -> None:
    qualified = f"stridewise::{name}"
    torch.library.define(qualified, signature, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(qualified, "cpu", run)
    torch.library.register_fake(qualified, fake)
    torch.library.register_autograd(qualified, backward, setup_context=save)


def _define_padding() -> None:
    def fake(x: Tensor, pads: list[int], mode: str, value: float) -> Tensor:
        return _empty([n + sum(pair) for n, pair in zip(x.shape, pairs(pads), strict=True)], x)

    def save(ctx: _Context, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.arguments = list(inputs[0].shape), *inputs[1:3]

    def save_backward(ctx: _Context, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.arguments = inputs[2:]

    _define(
        "pad",
        "(Tensor x, SymInt[] pads, str mode, Scalar value) -> Tensor",
        lambda x, pads, mode, value: _core.pad(x.detach(), pairs(pads), mode, value),
        fake,
        save,
        lambda ctx, dy: (operators.pad_backward(dy, *ctx.arguments), None, None, None),
    )
    _define(
        "pad_backward",
        "(Tensor dy, SymInt[] x_shape, SymInt[] pads, str mode) -> Tensor",
        lambda dy, shape, pads, mode: _core.pad_backward(dy.detach(), shape, pairs(pads), mode),
        lambda dy, shape, pads, mode: _empty(shape, dy),
        save_backward,
        lambda ctx, ddx: (operators.pad(ddx, *ctx.arguments, 0), None, None, None),
    )


def _define_activation() -> None:
    """The operator is `f(x)`, or `dy * f'(x)` if it has `dy`, or `ddx * dy * f''(x)`."""

    def run(x: Tensor, dy: Tensor | None, ddx: Tensor | None, *activation: Setting) -> Tensor:
        tensors = [tensor.detach() for tensor in (x, dy, ddx) if tensor is not None]
        return _core._through_activation([a for a in activation if a is not None], *tensors)

    def save(ctx: _Context, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:3])
        ctx.activation = inputs[3:]

    def backward(ctx: _Context, gradient: Tensor) -> tuple[Any, ...]:
        x, dy, ddx = ctx.saved_tensors
        if ddx is not None:
            raise NotImplementedError("an activation of Stridewise's has no third derivative")
        first = operators.activate(x, gradient, None, *ctx.activation)
        if dy is None:
            return first, *[None] * 5
        return operators.activate(x, dy, gradient, *ctx.activation), first, *[None] * 4

    signature = "(Tensor x, Tensor? dy, Tensor? ddx, str name, float? alpha, float? beta) -> Tensor"
    _define("activate", signature, run, lambda x, *_: _empty(x.shape, x), save, backward)


@dataclass(frozen=True)
class Family:
    """Convolution or its transpose. Each list of its geometry has an entry for every axis."""

    name: str
    own_geometry: dict[str, str]
    output_shape: Callable[..., list[int]]

    @functools.cached_property
    def geometry(self) -> dict[str, str]:
        lists = {"strides": "int[]", "pads": "int[]", "auto_pad": "str", "dilations": "int[]"}
        return lists | {"groups": "int", "strict": "bool"} | self.own_geometry

    def keywords(self, geometry: Sequence[Any]) -> dict[str, Any]:
        given = dict(zip(self.geometry, geometry, strict=True))
        given["pads"] = given.pop("auto_pad") or pairs(given["pads"])
        return given

    def without_fill(self, geometry: Sequence[Any]) -> list[Any]:
        return [
            0.0 if k == "pad_value" else v for k, v in zip(self.geometry, geometry, strict=True)
        ]

    def forward(self, *arguments: Setting) -> Tensor:
        return getattr(operators, self.name).default(*arguments)

    def backward(self, *arguments: Setting) -> Sequence[Tensor]:
        return getattr(operators, f"{self.name}_backward").default(*arguments)  # type: ignore[no-any-return]


def _windows(x: Tensor, w: Tensor, keywords: dict[str, Any]) -> list[tuple[int, int, int, int]]:
    """For each axis its size, stride and span, and the padding at both ends together."""
    pads = keywords["pads"]
    totals = [0] * (x.dim() - 2) if isinstance(pads, str) else [sum(pair) for pair in pads]
    spans = [d * (k - 1) + 1 for d, k in zip(keywords["dilations"], w.shape[2:], strict=True)]
    return list(zip(x.shape[2:], keywords["strides"], spans, totals, strict=True))


def _is_same(keywords: dict[str, Any]) -> bool:
    return isinstance(keywords["pads"], str) and keywords["pads"] != "valid"


def _conv_shape(x: Tensor, w: Tensor, keywords: dict[str, Any]) -> list[int]:
    sizes = [
        (size + stride - 1 if _is_same(keywords) else size + pad - span + stride) // stride
        for size, stride, span, pad in _windows(x, w, keywords)
    ]
    if keywords["allow_empty"]:
        sizes = [torch.sym_max(size, 0) for size in sizes]
    return [x.shape[0], w.shape[0], *sizes]


def _transposed_shape(x: Tensor, w: Tensor, keywords: dict[str, Any]) -> list[int]:
    axes = zip(_windows(x, w, keywords), keywords["output_padding"], strict=True)
    sizes = [
        size * stride if _is_same(keywords) else (size - 1) * stride + span - cut + added
        for (size, stride, span, cut), added in axes
    ]
    return [x.shape[0], w.shape[1] * keywords["groups"], *sizes]


def _detached(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.detach()


def _only(wanted: Sequence[bool], gradients: Sequence[Tensor]) -> list[Tensor | None]:
    """An operator gives an empty tensor for a gradient that is not wanted."""
    return [
        tensor if is_wanted else None for tensor, is_wanted in zip(gradients, wanted, strict=True)
    ]


def gradients_of(
    family: Family, dy: Tensor, x: Tensor, w: Tensor, wanted: Sequence[bool], *geometry: Setting
) -> list[Tensor | None]:
    return _only(wanted, family.backward(dy, x, w, wanted, *geometry) if any(wanted) else [dy] * 3)


def _define_forward(family: Family, tail: str) -> None:
    native = getattr(_core, family.name)

    def fake(
        x: Tensor, w: Tensor, bias: Tensor | None, residual: Tensor | None, *geometry: Setting
    ) -> Tensor:
        return _empty(family.output_shape(x, w, family.keywords(geometry)), x)

    def run(
        x: Tensor, w: Tensor, bias: Tensor | None, residual: Tensor | None, *geometry: Setting
    ) -> Tensor:
        keywords = family.keywords(geometry)
        try:
            out = on_huge_pages(_empty(family.output_shape(x, w, keywords), x))
        except (ArithmeticError, IndexError, RuntimeError, ValueError):
            out = None  # The engine says what is wrong with these arguments.
        operands = x.detach(), w.detach(), _detached(bias)
        return native(*operands, residual=_detached(residual), out=out, **keywords)

    def save(ctx: _Context, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.geometry = inputs[4:]

    def backward(ctx: _Context, dy: Tensor) -> tuple[Any, ...]:
        *wanted, has_residual = ctx.needs_input_grad[:4]
        x, w = ctx.saved_tensors
        gradients = gradients_of(family, dy, x, w, wanted, *ctx.geometry)
        return *gradients, dy if has_residual else None, *[None] * len(ctx.geometry)

    signature = f"(Tensor x, Tensor w, Tensor? bias, Tensor? residual, {tail}) -> Tensor"
    _define(family.name, signature, run, fake, save, backward)


def _define_backward(family: Family, tail: str) -> None:
    native = getattr(_core, f"{family.name}_backward")

    def fake(
        dy: Tensor, x: Tensor, w: Tensor, wanted: list[bool], *geometry: Setting
    ) -> tuple[Tensor, ...]:
        every = (x.shape, x), (w.shape, w), (dy.shape[1:2], dy)
        likes = zip(every, wanted, strict=True)
        return tuple(_empty(*like) if is_wanted else dy.new_empty(0) for like, is_wanted in likes)

    def run(
        dy: Tensor, x: Tensor, w: Tensor, wanted: list[bool], *geometry: Setting
    ) -> tuple[Tensor, ...]:
        gradients = tuple(map(on_huge_pages, fake(dy, x, w, wanted)))
        out = _only(wanted, gradients)
        native(dy.detach(), x.detach(), w.detach(), out=out, **family.keywords(geometry))
        return gradients

    def save(ctx: _Context, inputs: tuple[Any, ...], output: object) -> None:
        ctx.save_for_backward(*inputs[:3])
        ctx.wanted, ctx.geometry = inputs[3], inputs[4:]

    # Each gradient is linear in dy and in one operand, so its own gradients are layers again. A
    # constant border belongs to x, and not to a change in it.
    def backward(ctx: _Context, *seconds: Tensor) -> tuple[Any, ...]:
        dy, x, w = ctx.saved_tensors
        ddx, ddw, ddb = _only(ctx.wanted, seconds)
        of_dy, of_x, of_w = ctx.needs_input_grad[:3]
        filled, unfilled = ctx.geometry, family.without_fill(ctx.geometry)

        for_dy = for_x = for_w = None
        if of_dy and ddb is not None:
            for_dy = ddb.reshape(-1, *[1] * (dy.dim() - 2)).expand_as(dy)
        if ddx is not None:
            for_dy = family.forward(ddx, w, None, for_dy, *unfilled) if of_dy else None
            for_w = gradients_of(family, dy, ddx, w, [False, of_w, False], *unfilled)[1]
        if ddw is not None:
            for_dy = family.forward(x, ddw, None, for_dy, *filled) if of_dy else None
            for_x = gradients_of(family, dy, x, ddw, [of_x, False, False], *filled)[0]
        return for_dy, for_x, for_w, None, *[None] * len(filled)

    signature = (
        f"(Tensor dy, Tensor x, Tensor w, bool[] wanted, {tail}) -> (Tensor, Tensor, Tensor)"
    )
    _define(f"{family.name}_backward", signature, run, fake, save, backward)


CONV = Family("conv", {"pad_mode": "str", "pad_value": "float", "allow_empty": "bool"}, _conv_shape)
CONV_TRANSPOSE = Family("conv_transpose", {"output_padding": "int[]"}, _transposed_shape)

_define_padding()
_define_activation()
for _family in CONV, CONV_TRANSPOSE:
    _tail = ", ".join(f"{kind} {name}" for name, kind in _family.geometry.items())
    _define_forward(_family, _tail)
    _define_backward(_family, _tail)
