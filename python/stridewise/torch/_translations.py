"""PyTorch's operators in ONNX's words.

A translation takes the `Scope`, the traced result, and the operator's own arguments, in which each
tensor is a node of the traced graph. It returns the name of its result, or raises `Untranslatable`.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, fx

from stridewise.torch import _layers
from stridewise.torch._operators import CONV, CONV_TRANSPOSE, pairs, per_axis
from stridewise.torch._scope import Argument, Scope, Untranslatable, traced


def _require(condition: Argument) -> None:
    if not condition:
        raise Untranslatable


def _numbers(values: Sequence[Argument]) -> list[Argument]:
    """Refuses sizes that are known only at run time."""
    _require(all(isinstance(value, int | float) for value in values))
    return list(values)


def _number(value: Argument) -> Argument:
    return _numbers([value])[0]


def _per_axis(value: Argument, rank: int) -> list[int]:
    return _numbers(per_axis(value, rank))


_Translation = Callable[..., str]
_TRANSLATIONS: dict[str, _Translation] = {}

# The operators that make a part of a graph worth handing over.
LAYERS = {
    *(f"aten.conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)),
    *("aten.linear", "aten.matmul", "aten.bmm", "aten.mm", "aten.scaled_dot_product_attention"),
    *("stridewise.conv", "stridewise.conv_transpose"),
}


def name_of(node: fx.Node) -> str:
    """As in "aten.add", for every overload and for the in-place form."""
    return str(getattr(node.target, "overloadpacket", "")).removesuffix("_")


def _translates(*names: str) -> Callable[[_Translation], _Translation]:
    def register(translation: _Translation) -> _Translation:
        _TRANSLATIONS.update({n if "." in n else f"aten.{n}": translation for n in names})
        return translation

    return register


def translate(scope: Scope, node: fx.Node) -> str:
    result = traced(node)
    _require(is_float_tensor(result))
    source = node.args[0] if node.args else None
    if getattr(node.target, "__name__", "") == "getitem" and isinstance(source, fx.Node):
        return _piece(scope, source, node.args[1])
    _require(name_of(node) in _TRANSLATIONS)
    try:
        return _TRANSLATIONS[name_of(node)](scope, result, *node.args, **node.kwargs)
    except TypeError:  # An overload with other arguments.
        raise Untranslatable from None


def is_float_tensor(value: Argument) -> bool:
    return (
        isinstance(value, Tensor)
        and (value.dtype, value.device.type, value.layout) == (torch.float32, "cpu", torch.strided)
        and value.dim() <= 8
        and not any(isinstance(size, int) and size == 0 for size in value.shape)
    )


# Layers.


def _onnx_pads(pads: Sequence[Sequence[int]]) -> list[int]:
    return _numbers([pair[end] for end in (0, 1) for pair in pads])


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


@_translates("conv1d", "conv2d", "conv3d")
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
    _require(y.dim() == rank + 2)
    window = {"strides": _per_axis(stride, rank), "dilations": _per_axis(dilation, rank)}
    pads = _onnx_pads(_layers.conv_pads(padding, traced(w), window["dilations"]))

    # A convolution would pack such weights in each run, where a product reads them as they lie.
    if not g.is_constant(w) and not any(pads) and _is_one_vector_product(y, x, w):
        row = _linear(g, y, g.apply("Flatten", x), g.apply("Flatten", w), bias)
        return g.node("Reshape", row, g.integers(list(y.shape)))
    return g.apply("Conv", x, w, bias, pads=pads, group=_number(groups), **window)


@_translates("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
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
    _require(y.dim() == rank + 2)
    lists = {"strides": stride, "dilations": dilation, "output_padding": output_padding}
    window = {name: _per_axis(value, rank) for name, value in lists.items()}
    pads = _per_axis(padding, rank) * 2
    return g.apply("ConvTranspose", x, w, bias, pads=pads, group=_number(groups), **window)


def _our_layer(
    g: Scope, operator: str, operands: Sequence[Argument], given: dict[str, Argument]
) -> str:
    _require(not given.pop("strict") and not isinstance(given["pads"], str))
    given["pads"], given["group"] = _onnx_pads(given["pads"]), given.pop("groups")
    _require(min(given["pads"]) >= 0)
    y = g.apply(operator, *operands[:3], **given)
    return y if operands[3] is None else g.apply("Add", y, operands[3])


@_translates("stridewise.conv")
def _our_conv(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    given = CONV.keywords(arguments[3:])
    mode, value = given.pop("pad_mode"), given.pop("pad_value")
    _require(not given.pop("allow_empty") and not isinstance(given["pads"], str))
    if mode == "constant" and value == 0:
        return _our_layer(g, "Conv", [x, *arguments[:3]], given)
    padded = _padded(g, x, [(0, 0), (0, 0), *given["pads"]], mode, value)
    unpadded = given | {"pads": [(0, 0)] * len(given["pads"])}
    return _our_layer(g, "Conv", [padded, *arguments[:3]], unpadded)


@_translates("stridewise.conv_transpose")
def _our_conv_transpose(g: Scope, y: Tensor, *arguments: Argument) -> str:
    return _our_layer(g, "ConvTranspose", arguments[:4], CONV_TRANSPOSE.keywords(arguments[4:]))


@_translates("linear")
def _linear(g: Scope, y: Tensor, x: Argument, w: Argument, bias: Argument = None) -> str:
    product = g.apply("MatMul", x, g.apply("Transpose", w))
    return product if bias is None else g.apply("Add", product, bias)


@_translates("scaled_dot_product_attention")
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
    _require(dropout_p == 0 and all(len(s) == 4 and str(s[:2]) == str(y.shape[:2]) for s in shapes))
    _require(attn_mask is None or str(traced(attn_mask).shape[-1:]) == str(shapes[1][2:3]))
    scaled = {} if scale is None else {"scale": float(_number(scale))}
    return g.apply("Attention", query, key, value, attn_mask, is_causal=int(is_causal), **scaled)


# Normalisations.


def _or_filled(g: Scope, given: Argument, shape: Sequence[int], fill: float) -> Argument:
    if given is not None:
        return given
    return g.node("Expand", g.floats(fill), g.integers(_numbers(shape)))


@_translates("batch_norm")
def _batch_norm(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    w, bias, mean, variance, is_training, _, epsilon, _ = arguments
    _require(not is_training)
    affine = _or_filled(g, w, y.shape[1:2], 1), _or_filled(g, bias, y.shape[1:2], 0)
    return g.apply(
        "BatchNormalization", x, *affine, mean, variance, epsilon=float(_number(epsilon))
    )


@_translates("instance_norm")
def _instance_norm(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    w, bias, mean, _, uses_input, _, epsilon, _ = arguments
    _require(uses_input and mean is None)
    affine = _or_filled(g, w, y.shape[1:2], 1), _or_filled(g, bias, y.shape[1:2], 0)
    return g.apply("InstanceNormalization", x, *affine, epsilon=float(_number(epsilon)))


@_translates("group_norm")
def _group_norm(
    g: Scope,
    y: Tensor,
    x: fx.Node,
    groups: int,
    w: Argument = None,
    b: Argument = None,
    *rest: Argument,
) -> str:
    affine = _or_filled(g, w, y.shape[1:2], 1), _or_filled(g, b, y.shape[1:2], 0)
    settings = {"num_groups": _number(groups), "epsilon": float(_number(rest[0] if rest else 1e-5))}
    return g.apply("GroupNormalization", x, *affine, **settings)


@_translates("layer_norm")
def _layer_norm(
    g: Scope,
    y: Tensor,
    x: fx.Node,
    shape: list[int],
    w: Argument = None,
    b: Argument = None,
    *rest: Argument,
) -> str:
    settings = {"axis": -len(shape), "epsilon": float(_number(rest[0] if rest else 1e-5))}
    return g.apply("LayerNormalization", x, _or_filled(g, w, shape, 1), b, **settings)


# Element by element.

for _name, _operator in {
    "abs": "Abs",
    "bmm": "MatMul",
    "div": "Div",
    "erf": "Erf",
    "exp": "Exp",
    "hardswish": "HardSwish",
    "log": "Log",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "mish": "Mish",
    "mm": "MatMul",
    "mul": "Mul",
    "neg": "Neg",
    "pow": "Pow",
    "reciprocal": "Reciprocal",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "sqrt": "Sqrt",
    "sub": "Sub",
    "tanh": "Tanh",
    "add": "Add",
}.items():

    @_translates(_name)
    def _plain(g: Scope, y: Tensor, *operands: Argument, operator: str = _operator) -> str:
        _require(len(operands) <= 2)
        return g.apply(operator, *operands)


@_translates("rsub")
def _reversed_difference(g: Scope, y: Tensor, x: fx.Node, other: Argument) -> str:
    return g.apply("Sub", other, x)


@_translates("rsqrt")
def _reciprocal_root(g: Scope, y: Tensor, x: fx.Node) -> str:
    return g.apply("Reciprocal", g.apply("Sqrt", x))


@_translates("silu")
def _silu(g: Scope, y: Tensor, x: fx.Node) -> str:
    return g.apply("Mul", x, g.apply("Sigmoid", x))


@_translates("gelu")
def _gelu(g: Scope, y: Tensor, x: fx.Node, *, approximate: str = "none") -> str:
    return g.apply("Gelu", x, approximate=approximate)


@_translates("hardsigmoid")
def _hard_sigmoid(g: Scope, y: Tensor, x: fx.Node) -> str:
    return g.apply("HardSigmoid", x, alpha=1 / 6, beta=0.5)


@_translates("leaky_relu")
def _leaky_relu(g: Scope, y: Tensor, x: fx.Node, slope: float = 0.01) -> str:
    return g.apply("LeakyRelu", x, alpha=float(_number(slope)))


@_translates("elu")
def _elu(g: Scope, y: Tensor, x: fx.Node, alpha: float = 1) -> str:
    return g.apply("Elu", x, alpha=float(_number(alpha)))


@_translates("prelu")
def _prelu(g: Scope, y: Tensor, x: fx.Node, slopes: fx.Node) -> str:
    _require(y.dim() > 1)
    return g.apply("PRelu", x, g.apply("Reshape", slopes, g.integers([-1] + [1] * (y.dim() - 2))))


@_translates("clamp", "clip")
def _clamp(g: Scope, y: Tensor, x: fx.Node, min: Argument = None, max: Argument = None) -> str:
    bounds = -math.inf if min is None else min, math.inf if max is None else max
    return g.apply("Clip", x, *_numbers(bounds))


@_translates("hardtanh")
def _hardtanh(g: Scope, y: Tensor, x: fx.Node, lowest: float = -1, highest: float = 1) -> str:
    return _clamp(g, y, x, lowest, highest)


@_translates("relu6")
def _relu6(g: Scope, y: Tensor, x: fx.Node) -> str:
    return _clamp(g, y, x, 0, 6)


@_translates("stridewise.activate")
def _our_activation(
    g: Scope, y: Tensor, x: fx.Node, dy: Argument, ddx: Argument, name: str, *rest: Argument
) -> str:
    _require(dy is None)
    given = [value for value in rest if value is not None]
    if name == "hard_sigmoid" and len(given) == 2:
        return g.apply("HardSigmoid", x, alpha=_number(given[0]), beta=_number(given[1]))
    theirs = f"aten.{name.replace('hard_swish', 'hardswish')}"
    _require(theirs in _TRANSLATIONS)
    return _TRANSLATIONS[theirs](g, y, x, *given)


# Pools, reductions and resizing.


def _pool_window(
    y: Tensor, rank: int, kernel: Argument, stride: Argument, padding: Argument
) -> dict[str, Argument]:
    _require(y.dim() == rank + 2)
    return {
        "kernel_shape": _per_axis(kernel, rank),
        "strides": _per_axis(stride or kernel, rank),
        "pads": _per_axis(padding, rank) * 2,
    }


for _rank in (1, 2, 3):

    @_translates(f"max_pool{_rank}d")
    def _max_pool(
        g: Scope,
        y: Tensor,
        x: fx.Node,
        kernel: Argument,
        stride: Argument = (),
        padding: Argument = 0,
        dilation: Argument = 1,
        ceil: bool = False,
        *,
        rank: int = _rank,
    ) -> str:
        window = _pool_window(y, rank, kernel, stride, padding)
        return g.apply(
            "MaxPool", x, dilations=_per_axis(dilation, rank), ceil_mode=int(ceil), **window
        )

    @_translates(f"avg_pool{_rank}d")
    def _average_pool(
        g: Scope,
        y: Tensor,
        x: fx.Node,
        kernel: Argument,
        stride: Argument = (),
        padding: Argument = 0,
        ceil: bool = False,
        counts_padding: bool = True,
        divisor: int | None = None,
        *,
        rank: int = _rank,
    ) -> str:
        _require(divisor is None)
        flags = {"ceil_mode": int(ceil), "count_include_pad": int(counts_padding)}
        return g.apply("AveragePool", x, **flags, **_pool_window(y, rank, kernel, stride, padding))

    @_translates(f"adaptive_avg_pool{_rank}d")
    def _adaptive_pool(
        g: Scope, y: Tensor, x: fx.Node, size: Argument, *, rank: int = _rank
    ) -> str:
        outputs = _numbers(y.shape[-rank:])
        _require(y.dim() == rank + 2)
        if max(outputs) == 1:
            return g.apply("GlobalAveragePool", x)
        inputs = _numbers(traced(x).shape[2:])
        _require(all(n % count == 0 for n, count in zip(inputs, outputs, strict=True)))
        kernel = [n // count for n, count in zip(inputs, outputs, strict=True)]
        if max(kernel) == 1:
            return g.apply("Identity", x)
        return g.apply("AveragePool", x, **_pool_window(y, rank, kernel, kernel, 0))


for _name, _operator in {"amax": "ReduceMax", "mean": "ReduceMean", "sum": "ReduceSum"}.items():

    @_translates(_name)
    def _reduce(
        g: Scope,
        y: Tensor,
        x: fx.Node,
        axes: Argument = None,
        keeps: bool = False,
        *,
        operator: str = _operator,
    ) -> str:
        _require(traced(x).dim() > 0)
        listed = g.integers(_numbers(axes)) if axes else ""
        return g.apply(operator, x, listed, keepdims=int(keeps))


for _name, _operator in {"log_softmax": "LogSoftmax", "softmax": "Softmax"}.items():

    @_translates(_name)
    def _softmax(g: Scope, y: Tensor, x: fx.Node, axis: int, *, operator: str = _operator) -> str:
        _require(y.dim() > 0)
        return g.apply(operator, x, axis=_number(axis))


def _resize(g: Scope, y: Tensor, x: fx.Node, scales: Argument, **method: Argument) -> str:
    """PyTorch rounds coordinates in a way of its own, which whole factors do not show."""
    if scales is not None:
        _require(all(scale == int(scale) for scale in _numbers(scales)))
        return g.apply("Resize", x, "", g.floats([1, 1, *scales]), **method)
    sizes = _numbers(y.shape[2:])
    if method["mode"] == "nearest":
        inputs = _numbers(traced(x).shape[2:])
        _require(all(size % n == 0 for size, n in zip(sizes, inputs, strict=True)))
    return g.apply("Resize", x, "", "", g.integers(sizes), axes=list(range(2, y.dim())), **method)


@_translates("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d")
def _nearest(g: Scope, y: Tensor, x: fx.Node, sizes: Argument, scales: Argument) -> str:
    rules = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return _resize(g, y, x, scales, mode="nearest", **rules)


@_translates("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")
def _linear_resize(
    g: Scope, y: Tensor, x: fx.Node, sizes: Argument, aligns: bool, scales: Argument
) -> str:
    rule = "align_corners" if aligns else "half_pixel"
    return _resize(g, y, x, scales, mode="linear", coordinate_transformation_mode=rule)


# Moving elements.


def _padded(g: Scope, x: fx.Node, pads: Sequence[Sequence[int]], mode: str, value: Argument) -> str:
    counts = _onnx_pads(pads)
    _require(mode != "symmetric" and (mode == "constant" or min(counts) >= 0))
    return g.apply("Pad", x, g.integers(counts), _number(0 if value is None else value), mode=mode)


@_translates("pad")
def _pad(
    g: Scope, y: Tensor, x: fx.Node, pad: Argument, mode: str = "constant", value: Argument = 0
) -> str:
    return _padded(g, x, _layers.pad_pairs(pad, y.dim()), _layers.MODES[mode], value)


@_translates("stridewise.pad")
def _our_pad(g: Scope, y: Tensor, x: fx.Node, pads: list[int], mode: str, value: Argument) -> str:
    return _padded(g, x, pairs(pads), mode, value)


@_translates("cat", "concat", "concatenate")
def _concatenate(g: Scope, y: Tensor, parts: Sequence[fx.Node], axis: int = 0) -> str:
    return g.apply("Concat", *parts, axis=_number(axis))


@_translates("alias", "clone", "contiguous", "detach")
def _identity(g: Scope, y: Tensor, x: fx.Node, *, memory_format: Argument = None) -> str:
    return g.apply("Identity", x)


@_translates("dropout", "feature_dropout")
def _dropout(g: Scope, y: Tensor, x: fx.Node, share: float, is_training: bool) -> str:
    _require(not is_training or share == 0)
    return g.apply("Identity", x)


@_translates("flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view")
def _reshape(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    """A size that varies is the input's own on that axis, or else what is left."""
    own = [str(size) for size in traced(x).shape]
    shape = [
        size if isinstance(size, int) else 0 if [str(size)] == own[axis : axis + 1] else -1
        for axis, size in enumerate(y.shape)
    ]
    _require(shape.count(-1) <= 1)
    return g.apply("Reshape", x, g.integers(shape))


@_translates("permute")
def _permute(g: Scope, y: Tensor, x: fx.Node, order: Sequence[int]) -> str:
    _require(y.dim() > 0)
    return g.apply("Transpose", x, perm=[axis % y.dim() for axis in _numbers(order)])


@_translates("t", "transpose")
def _transpose(g: Scope, y: Tensor, x: fx.Node, first: int = 0, second: int = -1) -> str:
    order = list(range(y.dim()))
    _require(order)
    order[first], order[second] = order[second], order[first]
    return _permute(g, y, x, order)


@_translates("slice")
def _slice(
    g: Scope,
    y: Argument,
    x: fx.Node,
    axis: int = 0,
    start: Argument = 0,
    end: Argument = None,
    step: int = 1,
) -> str:
    bounds = _numbers([start or 0, 2**63 - 1 if end is None else end, axis, step])
    return g.apply("Slice", x, *[g.integers([bound]) for bound in bounds])


@_translates("select")
def _select(g: Scope, y: Argument, x: fx.Node, axis: int, index: int) -> str:
    element = _slice(g, y, x, axis, index, _number(index) + 1 or None)
    return g.apply("Squeeze", element, g.integers([axis]))


@_translates("pixel_shuffle")
def _pixel_shuffle(g: Scope, y: Tensor, x: fx.Node, factor: int) -> str:
    _require(y.dim() == 4)
    return g.apply("DepthToSpace", x, blocksize=_number(factor), mode="CRD")


SPLITS = {"aten.chunk", "aten.split", "aten.split_with_sizes", "aten.unbind"}


def _piece(g: Scope, split: fx.Node, index: int) -> str:
    _require(name_of(split) in SPLITS and not split.kwargs)
    x, *rest = split.args
    if name_of(split) == "aten.unbind":
        return _select(g, None, x, rest[0] if rest else 0, index)
    axis = rest[1] if len(rest) > 1 else 0
    sizes = _numbers([piece.shape[axis] for piece in traced(split)])
    return _slice(g, None, x, axis, sum(sizes[:index]), sum(sizes[:index]) + sizes[index])
