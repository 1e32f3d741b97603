"""Whole networks, from ONNX files."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stridewise import _core
from stridewise._core import Error
from stridewise._explain import Explanation


class Port(NamedTuple):
    """An input or output of a model.

    Attributes:
        name: Its name in the graph.
        dtype: The name of its element type, such as "float32".
        shape: A size for each axis. A dynamic one is its name, such as "batch", or None if it has
            none. The shape itself is None if even the rank is unknown.
    """

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None


class LayerProfile(NamedTuple):
    """One step of a run, after fusion.

    Attributes:
        name: The name of its node in the graph.
        type: The operators that it stands for, such as "Pad+Conv+Relu".
        algorithm: How it is computed. This is empty where there is no choice.
        output_shape: The shape of its first output.
        operations: How many multiplications and additions it is worth.
        seconds: How long it took.
    """

    name: str
    type: str
    algorithm: str
    output_shape: tuple[int, ...]
    operations: float
    seconds: float


class Model:
    """An ONNX network, ready to run.

    It serves many threads at once. It pickles with its weights, so a copy needs no file.

    Args:
        path_or_bytes: An ONNX file, or its contents. External data must lie in the file's folder.
        threads: The most threads that a run uses. None follows `set_num_threads`.
        optimize: Whether to fuse operators. Without this, every node runs as it is written.
        strict: Whether to do without transform algorithms such as Winograd's; see `conv`.

    Raises:
        Error: The file cannot be read, is damaged, or has operators that are not supported.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        threads: int | None = None,
        *,
        optimize: bool = True,
        strict: bool = False,
    ) -> None:
        self._onnx = _onnx_bytes(path_or_bytes)
        self._options: dict[str, Any] = {"threads": threads, "optimize": optimize, "strict": strict}
        try:
            self._model = _core._Model(self._onnx, **self._options)
        except Error as error:
            if isinstance(path_or_bytes, str | os.PathLike):
                raise Error(f"{os.fsdecode(path_or_bytes)}: {error}") from None
            raise

        # NumPy alone has no type for such results.
        if any(port.dtype.startswith(("bfloat", "float8", "float4")) for port in self.outputs):
            with contextlib.suppress(ImportError):
                importlib.import_module("ml_dtypes")

    @property
    def inputs(self) -> list[Port]:
        """What `run` needs, as the model declares it."""
        return [Port(*fields) for fields in self._model.inputs()]

    @property
    def outputs(self) -> list[Port]:
        """What `run` returns, as the model declares it."""
        return [Port(*fields) for fields in self._model.outputs()]

    def run(self, inputs: Mapping[str, Any], *, out: Sequence[Any] | None = None) -> list[Any]:
        """Run the network.

        Args:
            inputs: A NumPy array, PyTorch tensor or DLPack tensor for the name of each input.
            out: A list with an array to write to for each output. They may have any strides, but
                overlap no input and not each other. `prepare` tells their shapes and types.

        Returns:
            The outputs in the model's order: those of `out` if given, and otherwise new row-major
            arrays, or tensors if any input is PyTorch's.

        Raises:
            Error: An input's name, shape or type is not what the model expects.
            KeyboardInterrupt: Ctrl-C ends a run between two steps, and leaves `out` untouched.
        """
        if out is None:
            return self._model.run(self._by_name(inputs))

        if not isinstance(out, list | tuple):
            raise Error(f"out: expected a list with an array for each output, got {_kind(out)}")
        self._model.run_into(self._by_name(inputs), tuple(out))
        return list(out)

    def prepare(self, inputs: Mapping[str, Any] | None = None) -> list[Port]:
        """Plan and pack weights ahead of time, so that the first run is as quick as any.

        Args:
            inputs: Either a shape for each input that has a dynamic size, or arrays like those
                that `run` will get. Only arrays can tell a size that their values decide.

        Returns:
            The outputs, with the shapes that such inputs give them. A size is None if it is not
            known until the run, like a detector's count of boxes.
        """
        given = {} if inputs is None else self._by_name(inputs)
        found = (self._model.prepare_shapes if _are_shapes(given) else self._model.prepare)(given)
        return [Port(port.name, *fields) for port, fields in zip(self.outputs, found, strict=True)]

    def explain(self, inputs: Mapping[str, Any] | None = None) -> Explanation:
        """Show the steps, fusions, algorithms and memory of a run, without running.

        Args:
            inputs: As for `prepare`.
        """
        given = {} if inputs is None else self._by_name(inputs)
        explain = self._model.explain_shapes if _are_shapes(given) else self._model.explain
        return Explanation(*explain(given))

    def profile(self, inputs: Mapping[str, Any]) -> list[LayerProfile]:
        """Run once, and return each step with its time."""
        return [LayerProfile(*fields) for fields in self._model.profile(self._by_name(inputs))]

    def __reduce__(self) -> tuple[object, ...]:
        # This relies on the public API alone, so a pickle outlives any change inside.
        return functools.partial(type(self), **self._options), (self._onnx,)

    def __repr__(self) -> str:
        return f"<stridewise.Model ({_describe(self.inputs)}) -> ({_describe(self.outputs)})>"

    def _by_name(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(inputs, (dict, Mapping)):  # Asking about Mapping alone is far slower.
            expected = _describe(self.inputs)
            raise Error(f"inputs: expected a dict by name, for ({expected}); got {_kind(inputs)}")
        return dict(inputs)


def _onnx_bytes(path_or_bytes: object) -> bytes:
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        return bytes(path_or_bytes)
    if isinstance(path_or_bytes, str | os.PathLike):
        return _core._read_onnx(os.fsencode(path_or_bytes))

    advice = "; call its SerializeToString()" if hasattr(path_or_bytes, "SerializeToString") else ""
    raise Error(f"Model: expected a path or bytes, got {_kind(path_or_bytes)}{advice}")


def _are_shapes(inputs: dict[str, Any]) -> bool:
    return all(isinstance(value, list | tuple) for value in inputs.values())


def _kind(value: object) -> str:
    return type(value).__name__


def _describe(ports: list[Port]) -> str:
    def shape(port: Port) -> str:
        sizes = ("?" if size is None else str(size) for size in port.shape or ())
        return "" if port.shape is None else f"[{', '.join(sizes)}]"

    return ", ".join(f"{port.name}: {port.dtype}{shape(port)}" for port in ports)


# Pickles record these, so they must be the public names.
for _public in (LayerProfile, Model, Port):
    _public.__module__ = "stridewise"
