"""Runs the parts of a traced graph as models, with the weights built in."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, fx

from stridewise._model import Model
from stridewise.torch import _translations
from stridewise.torch._partition import Part, Partition
from stridewise.torch._scope import Scope, traced


class _PartGraph(Scope):
    def __init__(self, part: Part, weights: Mapping[fx.Node, Tensor]) -> None:
        super().__init__()
        self._weights = weights
        self._names: dict[fx.Node, str] = {}
        self.fed = [node for node in part.inputs if node not in weights]
        for node in part.inputs:
            sizes = [size if isinstance(size, int) else None for size in traced(node).shape]
            is_fed = node not in weights
            self._names[node] = (
                self.input(sizes) if is_fed else self.constant(weights[node].detach().numpy())
            )

        # In order, so that `value` recurs only through views.
        for node in part.nodes:
            self.value(node)

    def is_constant(self, node: fx.Node) -> bool:
        return node in self._weights

    def value(self, node: fx.Node) -> str:
        if node not in self._names:
            self._names[node] = _translations.translate(self, node)
        return self._names[node]


def _memory_order(tensor: Tensor) -> list[int] | None:
    """None for a row-major tensor."""
    return None if tensor.is_contiguous() else list(tensor.dim_order())


def _runner(
    part: Part, weights: Mapping[fx.Node, Tensor]
) -> tuple[Callable[..., list[Tensor]], list[fx.Node]]:
    graph = _PartGraph(part, weights)

    # Each output lies as PyTorch's would, since what follows was traced for those strides.
    orders = [_memory_order(traced(node)) for node in part.outputs]
    outputs = [
        graph.apply("Identity", node)
        if order is None
        else graph.apply("Transpose", node, perm=order)
        for node, order in zip(part.outputs, orders, strict=True)
    ]
    inverses = [order and sorted(range(len(order)), key=order.__getitem__) for order in orders]
    model = Model(graph.model(outputs))
    names = [graph.value(node) for node in graph.fed]

    def stridewise_part(*inputs: Tensor) -> list[Tensor]:
        results = model.run(
            {name: x.detach().resolve_neg() for name, x in zip(names, inputs, strict=True)}
        )
        tensors: list[Any] = results if inputs else [torch.from_numpy(y) for y in results]
        return [y.permute(axes) if axes else y for y, axes in zip(tensors, inverses, strict=True)]

    return stridewise_part, graph.fed


def build(partition: Partition, weights: Mapping[fx.Node, Tensor]) -> Callable[..., Any]:
    """A function of the whole graph's inputs. It has its own copy of `weights`."""
    return partition.around(lambda part: _runner(part, weights)).forward  # type: ignore[no-any-return]
