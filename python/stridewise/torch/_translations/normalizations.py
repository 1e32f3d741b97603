"""Normalisations."""

from collections.abc import Sequence

from torch import Tensor, fx

from stridewise.torch._scope import Argument, Scope
from stridewise.torch._translations.registry import number, numbers, require, translates


def _or_filled(g: Scope, given: Argument, shape: Sequence[int], fill: float) -> Argument:
    if given is not None:
        return given
    return g.node("Expand", g.floats(fill), g.integers(numbers(shape)))


@translates("batch_norm")
def _batch_norm(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    w, bias, mean, variance, is_training, _, epsilon, _ = arguments
    require(not is_training)
    affine = _or_filled(g, w, y.shape[1:2], 1), _or_filled(g, bias, y.shape[1:2], 0)
    return g.apply("BatchNormalization", x, *affine, mean, variance, epsilon=float(number(epsilon)))


@translates("instance_norm")
def _instance_norm(g: Scope, y: Tensor, x: fx.Node, *arguments: Argument) -> str:
    w, bias, mean, _, uses_input, _, epsilon, _ = arguments
    require(uses_input and mean is None)
    affine = _or_filled(g, w, y.shape[1:2], 1), _or_filled(g, bias, y.shape[1:2], 0)
    return g.apply("InstanceNormalization", x, *affine, epsilon=float(number(epsilon)))


@translates("group_norm")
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
    settings = {"num_groups": number(groups), "epsilon": float(number(rest[0] if rest else 1e-5))}
    return g.apply("GroupNormalization", x, *affine, **settings)


@translates("layer_norm")
def _layer_norm(
    g: Scope,
    y: Tensor,
    x: fx.Node,
    shape: list[int],
    w: Argument = None,
    b: Argument = None,
    *rest: Argument,
) -> str:
    settings = {"axis": -len(shape), "epsilon": float(number(rest[0] if rest else 1e-5))}
    return g.apply("LayerNormalization", x, _or_filled(g, w, shape, 1), b, **settings)
