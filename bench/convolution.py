"""Contests on single convolutions."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import stridewise as sw
from bench.contest import Contest
from bench.results import BATCH, CHANNELS_LAST, PIXELS, ROW_MAJOR, SCALE
from bench.rivals import (
    Array,
    mkldnn,
    one_node_model,
    onnx_calls,
    onnx_runtime_call,
    to_torch,
    torch,
)
from bench.timing import Call
from bench.workloads import Layer
from scripts.compare_networks import relative_error

# On the relative L2 distance from ONNX Runtime, which has rounding errors of its own.
TOLERANCES = {"float32": 2e-5, "float16": 5e-3, "bfloat16": 5e-3, "uint8": 1e-3}
GRADIENT_TOLERANCE = 1e-4


def prepared(layer: Layer, threads: int) -> Contest:
    """Every engine packs its weights beforehand, if it can."""
    if layer.dtype == "uint8":
        return _quantised(layer, threads)

    x, w, bias = _operands(layer)
    last = _channels_last(x)
    ours = (sw.ConvTranspose if layer.is_transposed else sw.Conv)(w, bias, **_options(layer))

    rivals = {"PyTorch": _torch_call(layer, x, w, bias)}
    if len(layer.kernel) > 1:
        rivals["PyTorch, channels-last"] = _torch_call(layer, last, _channels_last(w), bias)
    if len(layer.kernel) > 1 and layer.dtype == "float32" and not layer.is_transposed:
        rivals["oneDNN"] = _onednn_call(layer, x, w, bias)
    if layer.dtype != "bfloat16":  # Neither ONNX engine takes such arrays from NumPy.
        rivals |= onnx_calls(_float_model(layer, x, w, bias), {"x": x}, threads)

    calls = {ROW_MAJOR: lambda: ours(x), CHANNELS_LAST: lambda: ours(last)}
    return _contest(layer, calls, rivals, _expected(layer, x, w, bias))


def one_off(layer: Layer, threads: int) -> Contest:
    """Both engines get row-major arrays, and meet the weights anew in each call."""
    x, w, bias = _operands(layer)
    options = _options(layer)
    calls = {ROW_MAJOR: lambda: sw.conv(x, w, bias, **options)}
    rivals = {"PyTorch": _torch_call(layer, x, w, bias)}
    return _contest(layer, calls, rivals, _expected(layer, x, w, bias))


def gradients(layer: Layer, threads: int) -> Contest:
    """All three, on a batch of at least 8."""
    layer = replace(layer, input=(max(layer.input[0], 8), *layer.input[1:]))
    x, w, _ = _operands(layer)
    options = _options(layer)
    dy = np.random.default_rng(1).standard_normal(sw.conv(x, w, **options).shape, np.float32)
    steps = [[step] * len(layer.kernel) for step in (layer.stride, layer.pad, layer.dilation)]
    window = [layer.filters], *steps, False, [0] * len(layer.kernel), layer.groups, [True] * 3

    ours: dict[str, Call] = {}
    rivals: dict[str, Call] = {}
    layouts = {ROW_MAJOR: [dy, x, w], CHANNELS_LAST: [*map(_channels_last, (dy, x, w))]}
    for name, arrays in layouts.items():
        ours[name] = partial(sw.conv_backward, *arrays, **options)
        theirs = torch.ops.aten.convolution_backward
        rivals[f"PyTorch, {name}"] = partial(theirs, *map(to_torch, arrays), *window)

    expected = rivals[f"PyTorch, {ROW_MAJOR}"]()
    for call in ours.values():
        for actual, exact in zip(call(), expected, strict=True):
            if not relative_error(actual, exact.numpy()) <= GRADIENT_TOLERANCE:
                raise SystemExit(f"{layer}: a gradient is not PyTorch's")
    return Contest(str(layer), ours, rivals)


def scaled(layer: Layer, threads: int) -> Contest:
    """Stridewise against itself, on a larger batch and on a taller input."""
    batch, channels, height, *rest = layer.input
    shapes = {
        ROW_MAJOR: layer.input,
        BATCH: (SCALE * batch, channels, height, *rest),
        PIXELS: (batch, channels, SCALE * height, *rest),
    }

    def call(variant: Layer) -> Call:
        x, w, bias = _operands(variant)
        ours = sw.Conv(w, bias, **_options(variant))
        contest = _contest(variant, {"ours": lambda: ours(x)}, {}, _expected(variant, x, w, bias))
        return contest.ours["ours"]

    calls = {name: call(replace(layer, input=shape)) for name, shape in shapes.items()}
    return Contest(str(layer), calls, rivals={})


def _quantised(layer: Layer, threads: int) -> Contest:
    random = np.random.default_rng(0)
    x = random.integers(0, 256, layer.input, np.uint8)

    # Without VNNI the rivals' sums saturate, unless the weights leave a bit to spare.
    w = random.integers(-63, 64, layer.weight_shape, np.int8)
    constants = {
        "x_scale": np.float32(1),
        "x_zero_point": np.uint8(120),
        "w": w,
        "w_scale": np.float32(1),
        "w_zero_point": np.int8(0),
        "y_scale": np.float32(64 * math.sqrt(w[0].size)),  # Spreads the sums over 8 bits.
        "y_zero_point": np.uint8(128),
    }
    model = one_node_model("QLinearConv", x, constants, _attributes(layer))

    ours, inputs = sw.Model(model), {"x": x}
    calls = {ROW_MAJOR: lambda: ours.run(inputs)[0]}
    expected = onnx_runtime_call(model, inputs, threads=1)()
    return _contest(layer, calls, onnx_calls(model, inputs, threads), expected)


def _contest(
    layer: Layer, ours: dict[str, Call], rivals: dict[str, Call], expected: Array
) -> Contest:
    return Contest(str(layer), ours, rivals).checked(expected, TOLERANCES[layer.dtype])


def _operands(layer: Layer) -> list[Array]:
    random = np.random.default_rng(0)
    shapes = [layer.input, layer.weight_shape, (layer.filters,)]
    return [random.standard_normal(shape, np.float32).astype(layer.dtype) for shape in shapes]


def _channels_last(array: Array) -> Array:
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def _options(layer: Layer) -> dict[str, Any]:
    return {
        "strides": layer.stride,
        "pads": layer.pad,
        "dilations": layer.dilation,
        "groups": layer.groups,
    }


def _attributes(layer: Layer) -> dict[str, Any]:
    rank = len(layer.kernel)
    return {
        "strides": rank * [layer.stride],
        "pads": 2 * rank * [layer.pad],
        "dilations": rank * [layer.dilation],
        "group": layer.groups,
    }


def _torch_options(layer: Layer) -> dict[str, int]:
    return {
        "stride": layer.stride,
        "padding": layer.pad,
        "dilation": layer.dilation,
        "groups": layer.groups,
    }


def _float_model(layer: Layer, x: Array, w: Array, bias: Array) -> bytes:
    operator = "ConvTranspose" if layer.is_transposed else "Conv"
    return one_node_model(operator, x, {"w": w, "bias": bias}, _attributes(layer))


def _expected(layer: Layer, *operands: Array) -> Array:
    x, w, bias = (operand.astype(np.float32) for operand in operands)
    return np.asarray(onnx_runtime_call(_float_model(layer, x, w, bias), {"x": x}, threads=1)())


def _torch_call(layer: Layer, *operands: Array) -> Call:
    name = "conv_transpose" if layer.is_transposed else "conv"
    function = getattr(torch.nn.functional, f"{name}{len(layer.kernel)}d")
    x, w, bias = map(to_torch, operands)
    options = _torch_options(layer)
    return lambda: function(x, w, bias, **options)


def _onednn_call(layer: Layer, x: Array, w: Array, bias: Array) -> Call:
    """The weights are reordered once, and the input and output are oneDNN's own tensors."""
    kind = getattr(torch.nn, f"Conv{len(layer.kernel)}d")
    module = kind(layer.input[1], layer.filters, layer.kernel, **_torch_options(layer))
    module.load_state_dict({"weight": to_torch(w), "bias": to_torch(bias)})

    reordered = mkldnn.to_mkldnn(module.eval())
    opaque = torch.from_numpy(x).to_mkldnn()
    return lambda: reordered(opaque)
