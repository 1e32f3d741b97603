"""Finds the parts of a traced graph that the engine can take, and builds the graph around them.

A *part* is a run of nodes that we translate and that has a layer among them, so everything still
happens in its own order. Views and sizes belong to no part: whoever reads one makes it, on either
side. A view that leaves the engine is therefore still a view, and a size that only a reshape reads
is never computed.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, fx

from stridewise.torch import _translations
from stridewise.torch._scope import Scope, Untranslatable, traced
from stridewise.torch._translations.layers import LAYERS
from stridewise.torch._translations.movement import SPLITS
from stridewise.torch._translations.registry import name_of


class _Trial(Scope):
    """Notes which tensors a node's translation reads."""

    def __init__(self) -> None:
        super().__init__()
        self.read: list[fx.Node] = []

    def value(self, node: fx.Node) -> str:
        if not _translations.is_float_tensor(traced(node)):
            raise Untranslatable
        self.read.append(node)
        return "unnamed"


def _operands_of(node: fx.Node) -> list[fx.Node] | None:
    trial = _Trial()
    try:
        _translations.translate(trial, node)
    except Untranslatable:
        return None
    return trial.read


def _storage_of(node: fx.Node) -> object:
    value = traced(node)
    is_dense = isinstance(value, Tensor) and value.layout == torch.strided
    return value.untyped_storage() if is_dense else node


def _writes_in_place(node: fx.Node) -> bool:
    return str(getattr(node.target, "overloadpacket", "")).endswith("_")


def _has_gaps(value: object) -> bool:
    return isinstance(value, Tensor) and not value.permute(value.dim_order()).is_contiguous()


def _is_size(node: fx.Node) -> bool:
    """A number that follows from shapes alone."""
    return isinstance(traced(node), torch.SymInt | torch.SymFloat | torch.SymBool | int) and (
        name_of(node) in ("aten.sym_size", "aten.sym_numel")
        or (bool(node.all_input_nodes) and all(map(_is_size, node.all_input_nodes)))
        or node.op == "placeholder"
    )


@dataclass
class Part:
    nodes: list[fx.Node]
    inputs: list[fx.Node] = field(default_factory=list)
    outputs: list[fx.Node] = field(default_factory=list)


class Partition:
    def __init__(self, module: fx.GraphModule) -> None:
        self._module = module
        calls = [node for node in module.graph.nodes if node.op == "call_function"]
        self._operands = {n: read for n in calls if (read := _operands_of(n)) is not None}
        self._leave_visible_writes()
        self._free = {node for node in calls if self._is_view(node) or _is_size(node)}

        # What we do not translate may write to any argument, as to a running mean.
        foreign = [node for node in calls if node not in self._operands and node not in self._free]
        self._written = {_storage_of(given) for node in foreign for given in node.all_input_nodes}

        # Changing a tensor's shape in place would change the views that are made of it later.
        changes_shapes = any(torch.Tag.inplace_view in getattr(n.target, "tags", ()) for n in calls)
        self.parts = [] if changes_shapes else [Part(run) for run in self._runs(calls)]
        self._owners = {node: part for part in self.parts for node in part.nodes}
        self._find_ports()

    def is_never_written(self, node: fx.Node) -> bool:
        return _storage_of(node) not in self._written

    def around(self, runner: Callable[[Part], tuple[Any, list[fx.Node]]]) -> fx.GraphModule:
        """`runner` gives the function that computes a part, and the nodes to call it with."""
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}

        def copy(node: fx.Node) -> fx.Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy)
            return copies[node]

        for node in self._module.graph.nodes:
            part = self._owners.get(node)
            if part is None and node not in self._free:
                copy(node)
            elif part is not None and node is part.nodes[-1] and part.outputs:
                function, inputs = runner(part)
                results = graph.call_function(function, tuple(map(copy, inputs)))
                for index, output in enumerate(part.outputs):
                    copies[output] = graph.call_function(operator.getitem, (results, index))
        return fx.GraphModule(self._module, graph)

    def _leave_visible_writes(self) -> None:
        """The engine gives a write in place a new tensor, so nothing may see the old one again."""
        position = {node: index for index, node in enumerate(self._module.graph.nodes)}
        last_seen: dict[Any, int] = defaultdict(int)
        for node, index in position.items():
            storage = _storage_of(node)
            if (
                _writes_in_place(node)
                and node in self._operands
                and (last_seen[storage] > index or _has_gaps(traced(node)))
            ):
                del self._operands[node]
            is_callers = node.op in ("placeholder", "get_attr")
            readers = [len(position)] if is_callers else [position[user] for user in node.users]
            last_seen[storage] = max([last_seen[storage], *readers])

    def _is_view(self, node: fx.Node) -> bool:
        if name_of(node) in SPLITS:
            return all(piece in self._operands for piece in node.users)
        operands = self._operands.get(node)
        return (
            bool(operands)
            and not _writes_in_place(node)
            and any(_storage_of(node) is _storage_of(source) for source in operands or ())
        )

    def _runs(self, calls: list[fx.Node]) -> Iterator[list[fx.Node]]:
        run: list[fx.Node] = []
        for node in [*calls, None]:
            if node in self._free:
                continue
            if node is not None and node in self._operands:
                run.append(node)
                continue
            if any(name_of(member) in LAYERS for member in run):
                yield run
            run = []

    def _find_ports(self) -> None:
        def keep(node: fx.Node) -> None:
            if node in self._free:
                for source in node.all_input_nodes:
                    keep(source)
            elif node in self._owners and node not in self._owners[node].outputs:
                self._owners[node].outputs.append(node)

        def read(part: Part, node: fx.Node) -> None:
            for source in self._operands[node]:
                if source in self._free and source in self._operands:
                    read(part, source)
                elif self._owners.get(source) is not part and source not in part.inputs:
                    part.inputs.append(source)
                    keep(source)

        for node in self._module.graph.nodes:
            if node in self._owners:
                read(self._owners[node], node)
            elif node not in self._free:
                for source in node.all_input_nodes:
                    keep(source)
