"""Arithmetic and activations."""

import math

from torch import Tensor, fx

from stridewise.torch._scope import Argument, Scope
from stridewise.torch._translations.registry import (
    TRANSLATIONS,
    number,
    numbers,
    require,
    translates,
)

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

    @translates(_name)
    def _plain(g: Scope, y: Tensor, *operands: Argument, operator: str = _operator) -> str:
        require(len(operands) <= 2)
        return g.apply(operator, *operands)


@translates("rsub")
def _reversed_difference(g: Scope, y: Tensor, x: fx.Node, other: Argument) -> str:
    return g.apply("Sub", other, x)


@translates("rsqrt")
def _reciprocal_root(g: Scope, y: Tensor, x: fx.Node) -> str:
    return g.apply("Reciprocal", g.apply("Sqrt", x))


@translates("silu")
def _silu(g: Scope, y: Tensor, x: fx.Node) -> str:
    return g.apply("Mul", x, g.apply("Sigmoid", x))


@translates("gelu")
def _gelu(g: Scope, y: Tensor, x: fx.Node, *, approximate: str = "none") -> str:
    return g.apply("Gelu", x, approximate=approximate)


@translates("hardsigmoid")
def _hard_sigmoid(g: Scope, y: Tensor, x: fx.Node) -> str:
    return g.apply("HardSigmoid", x, alpha=1 / 6, beta=0.5)


@translates("leaky_relu")
def _leaky_relu(g: Scope, y: Tensor, x: fx.Node, slope: float = 0.01) -> str:
    return g.apply("LeakyRelu", x, alpha=float(number(slope)))


@translates("elu")
def _elu(g: Scope, y: Tensor, x: fx.Node, alpha: float = 1) -> str:
    return g.apply("Elu", x, alpha=float(number(alpha)))


@translates("prelu")
def _prelu(g: Scope, y: Tensor, x: fx.Node, slopes: fx.Node) -> str:
    require(y.dim() > 1)
    return g.apply("PRelu", x, g.apply("Reshape", slopes, g.integers([-1] + [1] * (y.dim() - 2))))


@translates("clamp", "clip")
def _clamp(g: Scope, y: Tensor, x: fx.Node, min: Argument = None, max: Argument = None) -> str:
    bounds = -math.inf if min is None else min, math.inf if max is None else max
    return g.apply("Clip", x, *numbers(bounds))


@translates("hardtanh")
def _hardtanh(g: Scope, y: Tensor, x: fx.Node, lowest: float = -1, highest: float = 1) -> str:
    return _clamp(g, y, x, lowest, highest)


@translates("relu6")
def _relu6(g: Scope, y: Tensor, x: fx.Node) -> str:
    return _clamp(g, y, x, 0, 6)


@translates("stridewise.activate")
def _our_activation(
    g: Scope, y: Tensor, x: fx.Node, dy: Argument, ddx: Argument, name: str, *rest: Argument
) -> str:
    require(dy is None)
    given = [value for value in rest if value is not None]
    if name == "hard_sigmoid" and len(given) == 2:
        return g.apply("HardSigmoid", x, alpha=number(given[0]), beta=number(given[1]))
    theirs = f"aten.{name.replace('hard_swish', 'hardswish')}"
    require(theirs in TRANSLATIONS)
    return TRANSLATIONS[theirs](g, y, x, *given)
