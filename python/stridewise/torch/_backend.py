"""The backend of `torch.compile(module, backend="stridewise")`."""

import copy
import inspect
import logging
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

from stridewise import _core
from stridewise.torch import _engine, _layers
from stridewise.torch._partition import Partition
from stridewise.torch._scope import traced
from stridewise.torch._translations.layers import multiplies_one_vector

_log = logging.getLogger("stridewise")


def _ours_first(ours: Callable[..., Any], theirs: Callable[..., Any]) -> Callable[..., Any]:
    def stridewise_layer(*args: object, **keywords: object) -> object:
        renamed = {{"input": "x", "weight": "w"}.get(k, k): v for k, v in keywords.items()}
        y = ours(*args, **renamed)
        return theirs(*args, **keywords) if y is None else y

    return stridewise_layer


# By the names of the built-in functions that a graph calls.
_REPLACEMENTS: dict[str, Callable[..., Any]] = {
    **{f"conv{rank}d": _layers.conv for rank in (1, 2, 3)},
    **{f"conv_transpose{rank}d": _layers.conv_transpose for rank in (1, 2, 3)},
    "pad": _layers.pad,
}


def _layer_by_layer(module: fx.GraphModule) -> Callable[..., Any]:
    """The graph as PyTorch would run it, with our operators for its convolutions and padding."""
    graph = copy.deepcopy(module.graph)
    for node in graph.nodes:
        if inspect.isbuiltin(node.target) and node.target.__name__ in _REPLACEMENTS:
            node.target = _ours_first(_REPLACEMENTS[node.target.__name__], node.target)
    return fx.GraphModule(module, graph).forward  # type: ignore[no-any-return]


@dataclass
class _Build:
    """The engine's form of the graph, for one module's weights."""

    addresses: list[int]
    watch: _core._Watch
    fingerprint: int
    references: list[weakref.ref[Tensor]]
    run: Callable[..., Any] | None = None


class _Inference:
    """Runs a graph on the engine, whose copy of the weights it keeps up to date."""

    def __init__(
        self,
        partition: Partition,
        weights: Mapping[int, fx.Node],
        plain: Callable[..., Any],
        is_frozen: bool,
    ) -> None:
        self._partition = partition
        self._weights = weights
        self._plain = plain
        self._is_frozen = is_frozen

        # Modules of one class share a graph. A build goes when any of its weights does.
        self._builds: dict[tuple[int, ...], _Build] = {}

    def __call__(self, *args: Tensor) -> object:
        weights = [args[position] for position in self._weights]
        owner = tuple(map(id, weights))
        build = self._builds.get(owner)
        if build is None:
            build = self._builds[owner] = self._watched(owner, weights)
        elif not self._is_frozen and self._has_changed(build, weights):
            # Weights that change between all calls would never repay their packing.
            self._builds[owner] = self._watched(owner, weights)
            return self._plain(*args)

        if build.run is None:
            values = dict(zip(self._weights.values(), weights, strict=True))
            try:
                build.run = _engine.build(self._partition, values)
            except _core.Error:
                build.run = self._plain
        return build.run(*args)

    def _watched(self, owner: tuple[int, ...], weights: Sequence[Tensor]) -> _Build:
        watch = _core._Watch([tensor.detach() for tensor in weights])
        references = [weakref.ref(w, lambda _: self._builds.pop(owner, None)) for w in weights]
        return _Build([w.data_ptr() for w in weights], watch, watch.fingerprint(), references)

    @staticmethod
    def _has_changed(build: _Build, weights: Sequence[Tensor]) -> bool:
        """A write through `.data` or NumPy leaves no trace but in the bytes themselves."""
        addresses = [tensor.data_ptr() for tensor in weights]
        return addresses != build.addresses or build.watch.fingerprint() != build.fingerprint


def _needs_gradients(module: fx.GraphModule) -> bool:
    values = [n.meta.get("example_value") for n in module.graph.nodes if n.op != "placeholder"]
    return any(isinstance(value, Tensor) and value.grad_fn is not None for value in values)


def _can_trace_again(module: fx.GraphModule) -> bool:
    """`.data` and `torch.func` leave calls to PyTorch's internals, which a second trace misses."""
    harmless = ("_assert", "_check", "_enter_autocast", "_exit_autocast", "_log", "_set_grad")
    calls = [node.target for node in module.graph.nodes if node.op.startswith("call")]
    names = [getattr(target, "__name__", str(target)) for target in calls]
    return not any("data" in n or (n[0] == "_" and not n.startswith(harmless)) for n in names)


def _is_weight(node: fx.Node, example: object) -> bool:
    """A buffer shows only in its name. Taking one for an input would cost speed, and no more."""
    is_buffer = "_buffers_" in node.name or node.name.startswith("held_")
    return is_buffer or isinstance(example, nn.Parameter)


def _is_better_fed(weight: fx.Node) -> bool:
    """A product with one vector reads each weight once, and so would a check of its packed copy.

    Fewer elements than these take less time to check than to hand over.
    """
    users = [multiplies_one_vector(u) and u.args[1] is weight for u in weight.users]
    return all(users) and bool(traced(weight).numel() >= 1 << 16)


def _compile_inference(
    module: fx.GraphModule, examples: Sequence[Any], is_frozen: bool
) -> Callable[..., Any]:
    plain = _layer_by_layer(module)

    # Tracing again, above the dispatcher, gives each operator one spelling.
    inputs = module.graph.find_nodes(op="placeholder")
    trace = make_fx(module, tracing_mode="symbolic", pre_dispatch=True)
    operators = trace(*[node.meta["example_value"] for node in inputs])
    partition = Partition(operators)

    # A tensor that the trace lost sight of has become a constant without elements.
    constants = operators.graph.find_nodes(op="get_attr")
    values = [operator.attrgetter(node.target)(operators) for node in constants]
    if not partition.parts or any(isinstance(v, Tensor) and type(v) is not Tensor for v in values):
        return plain

    read = {node for part in partition.parts for node in part.inputs}
    weights = {
        position: node
        for position, node in enumerate(operators.graph.find_nodes(op="placeholder"))
        if node in read
        and _is_weight(inputs[position], examples[position])
        and partition.is_never_written(node)
        and (is_frozen or not _is_better_fed(node))
    }
    return _Inference(partition, weights, plain, is_frozen)


def _lift_attributes(module: fx.GraphModule) -> list[Tensor]:
    """Under Inductor's freezing a graph holds its weights. This makes them its first inputs."""
    held: list[Tensor] = []
    for node in module.graph.find_nodes(op="get_attr"):
        value = operator.attrgetter(node.target)(module)
        if isinstance(value, Tensor):
            with module.graph.inserting_before():
                lifted = module.graph.placeholder(f"held_{node.name}")
            node.replace_all_uses_with(lifted, propagate_meta=True)
            module.graph.erase_node(node)
            held.insert(0, value)
    module.recompile()
    return held


def _fix_floats(module: fx.GraphModule) -> None:
    """With `dynamic=True` even an epsilon is an input. PyTorch guards each that is read here."""
    for item in module.graph.find_nodes(op="call_method", target="item"):
        value = item.meta["example_value"]
        if isinstance(value, torch.SymFloat) and item.args[0].op == "placeholder":
            with module.graph.inserting_before(item):
                number = module.graph.call_function(float, (float(value),))
            item.replace_all_uses_with(number)
            module.graph.erase_node(item)
    module.recompile()


def backend(
    module: fx.GraphModule, examples: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Compile a graph for `torch.compile`. With the option "freeze", weights are read once."""
    options = options or {}
    if unknown := set(options) - {"freeze"}:
        raise _core.Error(f"the backend's only option is 'freeze', got {sorted(unknown)}")
    if _needs_gradients(module) or not _can_trace_again(module):
        return _layer_by_layer(module)

    lifted = fx.GraphModule(module, copy.deepcopy(module.graph))
    held = _lift_attributes(lifted)
    try:
        _fix_floats(lifted)
        run = _compile_inference(lifted, [*held, *examples], bool(options.get("freeze")))
    except Exception:
        _log.warning(
            "PyTorch could not trace a graph again, so it runs layer by layer", exc_info=True
        )
        return _layer_by_layer(module)
    return lambda *args: run(*held, *args)
