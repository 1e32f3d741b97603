"""Convolutions, linear layers and attention."""

from collections.abc import Sequence

from torch import Tensor, fx

from stridewise.torch import _layers
from stridewise.torch._operators import CONV, CONV_TRANSPOSE
from stridewise.torch._scope import Argument, Scope, traced
from stridewise.torch._translations.movement import onnx_pads, padded
from stridewise.torch._translations.registry import (
    name_of,
    number,
    numbers_per_axis,
    require,
    translates,
)

# The operators that make a part of a graph worth handing over.
LAYERS = {
    *(f"aten.conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)),
    *("aten.linear", "aten.matmul", "aten.bmm", "aten.mm", "aten.scaled_dot_product_attention"),
    *("stridewise.conv", "stridewise.conv_transpose"),
}


def multiplies_one_vector(layer: fx.Node) -> bool:
    """Whether it is a linear layer on one row, or a dense convolution on one pixel."""
    if name_of(layer) not in ("aten.linear", "aten.conv1d", "aten.conv2d", "aten.conv3d"):
        return False
    return len(layer.args) > 1 and _is_one_vector_product(traced(layer), *layer.args[:2])


def _is_one_vector_product(y: Tensor, x: Argument, w: Argument) -> bool:
    inputs, outputs, weights = traced(x).numel(), y.numel(), traced(w)
    is_static = all(isinstance(size, int) for size in (inputs, outputs, weights.numel()))
    return (
        is_static and weights.shape[:2] == (outputs, inputs) and weights.numel() == outputs * inputs
    )


@translates("conv1d", "conv2d", "conv3d")
def _conv(
    g: Scope,
    y: Tensor,
    x: fx.Node,
    w: fx.Node,
    bias: Argument = None,
    stride: Argument = 1,
    padding: Argument = 0,
    dilation: Argument = 1,
    groups: int = 1,
) -> str:
    rank = traced(w).dim() - 2
    require(y.dim() == rank + 2)
    window = {
        "strides": numbers_per_axis(stride, rank),
        "dilations": numbers_per_axis(dilation, rank),
    }
    pads = onnx_pads(_layers.conv_pads(padding, traced(w), window["dilations"]))

    # A convolution would pack such weights in each run, where a product reads them as they lie.
    if not g.is_constant(w) and not any(pads) and _is_one_vector_product(y, x, w):
        row = _linear(g, y, g.apply("Flatten", x), g.apply("Flatten", w), bias)
        return g.node("Reshape", row, g.integers(list(y.shape)))
    return g.apply("Conv", x, w, bias, pads=pads, group=number(groups), **window)


@translates("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def _conv_transpose(
    g: Scope,
    y: Tensor,
    x: fx.Node,
    w: fx.Node,
    bias: Argument = None,
    stride: Argument = 1,
    padding: Argument = 0,
    output_padding: Argument = 0,
    groups: int = 1,
    dilation: Argument = 1,
) -> str:
    rank = traced(w).dim() - 2
    require(y.dim() == rank + 2)
    lists = {"strides": stride, "dilations": dilation, "output_padding": output_padding}
    window = {name: numbers_per_axis(value, rank) for name, value in lists.items()}
    pads = numbers_per_axis(padding, rank) * 2
    return g.apply("ConvTranspose", x, w, bias, pads=pads, group=number(groups), **window)


def _our_layer(
    g: Scope, operator: str, operands: Sequence[Argument], given: dict[str, Argument]
) -> str:
    require(not given.pop("strict") and not isinstance(given["pads"], str))
    given["pads"], given["group"] = onnx_pads(given["pads"]), given.pop("groups")
    require(min(given["pads"]) >= 0)
    y = g.apply(operator, *operands[:3], **given)
    return y if operands[3] is None else g.apply("Add", y, operands[3])


@translates("stridewise.conv")
def _our_conv(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    given = CONV.keywords(arguments[3:])
    mode, value = given.pop("pad_mode"), given.pop("pad_value")
    require(not given.pop("allow_empty") and not isinstance(given["pads"], str))
    if mode == "constant" and value == 0:
        return _our_layer(g, "Conv", [x, *arguments[:3]], given)
    padded_x = padded(g, x, [(0, 0), (0, 0), *given["pads"]], mode, value)
    unpadded = given | {"pads": [(0, 0)] * len(given["pads"])}
    return _our_layer(g, "Conv", [padded_x, *arguments[:3]], unpadded)


@translates("stridewise.conv_transpose")
def _our_conv_transpose(g: Scope, y: Tensor, *arguments: Argument) -> str:
    return _our_layer(g, "ConvTranspose", arguments[:4], CONV_TRANSPOSE.keywords(arguments[4:]))


@translates("linear")
def _linear(g: Scope, y: Tensor, x: Argument, w: Argument, bias: Argument = None) -> str:
    product = g.apply("MatMul", x, g.apply("Transpose", w))
    return product if bias is None else g.apply("Add", product, bias)


@translates("scaled_dot_product_attention")
def _attention(
    g: Scope,
    y: Tensor,
    query: fx.Node,
    key: fx.Node,
    value: fx.Node,
    attn_mask: Argument = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> str:
    shapes = [traced(operand).shape for operand in (query, key, value)]
    require(dropout_p == 0 and all(len(s) == 4 and str(s[:2]) == str(y.shape[:2]) for s in shapes))
    require(attn_mask is None or str(traced(attn_mask).shape[-1:]) == str(shapes[1][2:3]))
    scaled = {} if scale is None else {"scale": float(number(scale))}
    return g.apply("Attention", query, key, value, attn_mask, is_causal=int(is_causal), **scaled)
