"""`Model` behind the interface of ONNX Runtime's Python package, which is never imported.

Options are read by their attributes' names, so that package's objects serve as well as ours.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from stridewise._core import Error
from stridewise._model import Model, ModelSource, Port, _names

_Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]

_CPU = "CPUExecutionProvider"
_NO_VERSION = 2**63 - 1

# Other types have the same name in both, less our underscores.
_ELEMENT_NAMES = {"float32": "float", "float64": "double"}


@dataclass
class SessionOptions:
    """ONNX Runtime's options for a session. Any other attribute may be set, and has no effect.

    Attributes:
        intra_op_num_threads: The most threads that a run uses. Zero follows `set_num_threads`.
        inter_op_num_threads: Has no effect, since steps run one after another.
        graph_optimization_level: With 0, which is `ORT_DISABLE_ALL`, nothing is fused.
    """

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: Any = 99
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keep a setting of ONNX Runtime's. None has any effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """Return such a setting."""
        if key not in self._entries:
            raise Error(f"SessionOptions: no entry called {key!r} was added")
        return self._entries[key]


@dataclass
class RunOptions:
    """ONNX Runtime's options for a run.

    Attributes:
        terminate: Set from any thread, it ends the runs that were given these options.
    """

    terminate: bool = False


@dataclass(frozen=True)
class NodeArg:
    """An input or output. `type` is like "tensor(float)", and an unknown rank gives no sizes."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What a model's file says about itself."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A stand-in for `onnxruntime.InferenceSession` on a CPU.

    Args:
        path_or_bytes: Anything that `Model` loads.
        sess_options: A `SessionOptions`, ONNX Runtime's or ours.
        providers: Any but the CPU's draws a warning, and the CPU does the work.
        provider_options: Has no effect, and nor have further keywords.

    Attributes:
        model: The `Model` that it runs, for its `profile` and `explain`.

    Raises:
        Error: The file cannot be read, is damaged, or has operators that are not supported.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: object = None,
        providers: _Providers | None = None,
        provider_options: object = None,
        **kwargs: object,
    ) -> None:
        options: Any = SessionOptions() if sess_options is None else sess_options
        if not hasattr(options, "intra_op_num_threads"):
            raise Error(f"sess_options: expected a SessionOptions, got {type(options).__name__}")
        _check_providers(providers)

        self._options = options
        self.model = Model(
            path_or_bytes,
            options.intra_op_num_threads or None,
            optimize=int(getattr(options, "graph_optimization_level", 1)) != 0,
        )
        ports = self.model.inputs + self.model.optional_inputs
        self._dtypes = {port.name: port.dtype for port in ports}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """Compute the named outputs alone, or all of them if there is no name.

        Args:
            output_names: The outputs to give, in this order.
            input_feed: An array for the name of each input, or nested lists of its elements.
            run_options: A `RunOptions`, ONNX Runtime's or ours.
        """
        feeds = self.model._by_name(input_feed)
        for name, value in feeds.items():
            if isinstance(value, list):
                feeds[name] = self._to_array(name, value)

        poll = None
        if run_options is not None:
            poll = functools.partial(_end_if_asked, run_options)
            poll()
        return self.model._model.run(feeds, _names(output_names or None), poll)

    def get_inputs(self) -> list[NodeArg]:
        """Return the inputs that `run` needs."""
        return _arguments(self.model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        """Return the outputs."""
        return _arguments(self.model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Return the inputs that have a default, and so may be left out."""
        return _arguments(self.model.optional_inputs)

    def get_modelmeta(self) -> ModelMetadata:
        """Return what the file says about itself."""
        fields = self.model._model.description()
        version = _NO_VERSION if fields[5] is None else fields[5]
        return ModelMetadata(*fields[:5], version, self.model.metadata)

    def get_session_options(self) -> object:
        """Return the options that the session was made with."""
        return self._options

    def get_providers(self) -> list[str]:
        """Return the CPU's provider, which is the only one."""
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Return its options, of which there are none."""
        return {_CPU: {}}

    def set_providers(
        self, providers: _Providers | None = None, provider_options: object = None
    ) -> None:
        """Warn of any provider but the CPU's."""
        _check_providers(providers)

    def _to_array(self, name: str, elements: list[Any]) -> object:
        import numpy as np  # At the top, it would be most of the package's time to import.

        # The model explains a name that it does not know.
        try:
            return np.array(elements, self._dtypes.get(name))
        except (TypeError, ValueError, OverflowError) as error:
            raise Error(f"input '{name}': {error}") from None


def _arguments(ports: list[Port]) -> list[NodeArg]:
    def type_of(port: Port) -> str:
        return f"tensor({_ELEMENT_NAMES.get(port.dtype, port.dtype).replace('_', '')})"

    return [NodeArg(port.name, type_of(port), list(port.shape or ())) for port in ports]


def _check_providers(providers: _Providers | None) -> None:
    if not isinstance(providers, list | tuple | None):
        raise Error(f"providers: expected a list, got {type(providers).__name__}")

    for provider in providers or ():
        name = provider[0] if isinstance(provider, list | tuple) else provider
        if name != _CPU:
            warnings.warn(f"Stridewise has no {name}, and runs on the CPU", stacklevel=3)


def _end_if_asked(run_options: object) -> None:
    if getattr(run_options, "terminate", False):
        raise Error("the run was ended, because its options' terminate is set")


# Pickles record these, so they must be the public names.
for _public in (InferenceSession, RunOptions, SessionOptions):
    _public.__module__ = "stridewise"
