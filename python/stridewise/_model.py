"""Whole networks, from ONNX files."""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from stridewise import _core
from stridewise._core import Error
from stridewise._explain import Explanation


class _File(Protocol):
    def read(self) -> bytes: ...


class _Proto(Protocol):
    def SerializeToString(self) -> bytes: ...


_Bytes: TypeAlias = bytes | bytearray | memoryview
ModelSource: TypeAlias = str | os.PathLike[str] | _Bytes | _File | _Proto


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
        path_or_bytes: The path of an ONNX file, its contents, a binary file object or an
            `onnx.ModelProto`. Beside a path, external data must lie in the file's folder.
        threads: The most threads that a run uses. None follows `set_num_threads`.
        optimize: Whether to fuse operators. Without this, every node runs as it is written.
        strict: Whether to do without transform algorithms such as Winograd's; see `conv`.
        precision: With "bfloat16", layers round their operands to that type where the processor
            is then faster. Sums and results stay float32.
        external_data: For any source but a path, the contents of the files that it refers to, by
            the name that it has for each.

    Raises:
        Error: The file cannot be read, is damaged, or has operators that are not supported.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        threads: int | None = None,
        *,
        optimize: bool = True,
        strict: bool = False,
        precision: str = "float32",
        external_data: Mapping[str, _Bytes] | None = None,
    ) -> None:
        self._options: dict[str, Any] = {
            "threads": threads,
            "optimize": optimize,
            "strict": strict,
            "precision": precision,
        }
        if not isinstance(path_or_bytes, str | os.PathLike):
            onnx, files = _onnx_bytes(path_or_bytes), _files(external_data)
            self._model = _core._Model.from_bytes(onnx, files, **self._options)
        elif external_data is None:
            self._model = _core._Model.from_path(os.fsencode(path_or_bytes), **self._options)
        else:
            raise Error("Model: external_data is not for a path, whose data lies beside its file")

        # NumPy alone has no type for such results.
        narrow = ("bfloat", "float8", "float4", "int4", "uint4")
        if any(port.dtype.startswith(narrow) for port in self.outputs):
            with contextlib.suppress(ImportError):
                importlib.import_module("ml_dtypes")

    @property
    def inputs(self) -> list[Port]:
        """What `run` needs, as the model declares it."""
        return [Port(*fields) for fields in self._model.inputs()]

    @property
    def optional_inputs(self) -> list[Port]:
        """The inputs that have a default, and so may be left out.

        The first call that feeds a certain set of them compiles the model again.
        """
        return [Port(*fields) for fields in self._model.optional_inputs()]

    @property
    def outputs(self) -> list[Port]:
        """What `run` returns, as the model declares it."""
        return [Port(*fields) for fields in self._model.outputs()]

    @property
    def metadata(self) -> dict[str, str]:
        """The file's `metadata_props`."""
        return self._model.metadata()

    def run(
        self,
        inputs: Mapping[str, Any],
        *,
        outputs: Sequence[str] | None = None,
        out: Sequence[Any] | None = None,
    ) -> list[Any]:
        """Run the network.

        Args:
            inputs: A NumPy array, PyTorch tensor or DLPack tensor for the name of each input.
            outputs: The names of the outputs to give, if not all. Only what they need is computed.
            out: A list with an array to write to for each output. They may have any strides, but
                overlap no input and not each other. `prepare` tells their shapes and types.

        Returns:
            The outputs in the model's order or that of `outputs`: those of `out` if given, and
            otherwise new row-major arrays, or tensors if any input is PyTorch's.

        Raises:
            Error: An input's name, shape or type is not what the model expects.
            KeyboardInterrupt: Ctrl-C ends a run between two steps, and leaves `out` untouched.
        """
        if out is None:
            return self._model.run(self._by_name(inputs), _names(outputs), None)

        if not isinstance(out, list | tuple):
            raise Error(f"out: expected a list with an array for each output, got {_kind(out)}")
        self._model.run_into(self._by_name(inputs), _names(outputs), tuple(out))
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

    def profile(
        self, inputs: Mapping[str, Any], *, outputs: Sequence[str] | None = None
    ) -> list[LayerProfile]:
        """Run once, and return each step with its time."""
        layers = self._model.profile(self._by_name(inputs), _names(outputs))
        return [LayerProfile(*fields) for fields in layers]

    def __reduce__(self) -> tuple[object, ...]:
        onnx, files = self._model.files()
        options = dict(self._options)
        if files:
            options["external_data"] = {os.fsdecode(name): file for name, file in files.items()}

        # This relies on the public API alone, so a pickle outlives any change inside.
        return functools.partial(type(self), **options), (onnx,)

    def __repr__(self) -> str:
        return f"<stridewise.Model ({_describe(self.inputs)}) -> ({_describe(self.outputs)})>"

    def _by_name(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(inputs, (dict, Mapping)):  # Asking about Mapping alone is far slower.
            expected = _describe(self.inputs)
            raise Error(f"inputs: expected a dict by name, for ({expected}); got {_kind(inputs)}")
        return dict(inputs)


def _onnx_bytes(source: object) -> bytes:
    if isinstance(source, _Bytes):
        return bytes(source)
    if isinstance(source, io.TextIOBase):
        raise Error("Model: the file is open as text; open it with mode 'rb'")
    if hasattr(source, "read"):
        return _onnx_bytes(source.read())
    if not hasattr(source, "SerializeToString"):
        raise Error(
            f"Model: expected a path, bytes, a file object or a ModelProto, got {_kind(source)}"
        )

    # Protobuf's back ends each have their own exception for a message of 2 GiB.
    try:
        return bytes(source.SerializeToString())
    except MemoryError:
        raise
    except Exception as error:
        advice = "if it holds 2 GiB, save it with external data and pass the path"
        raise Error(f"Model: cannot serialise the {_kind(source)} ({error}); {advice}") from error


def _files(external_data: object) -> dict[bytes, bytes]:
    if external_data is None:
        return {}
    if not isinstance(external_data, Mapping) or not all(
        isinstance(name, str) and isinstance(file, _Bytes) for name, file in external_data.items()
    ):
        raise Error("Model: external_data must be a dict from the names of files to their bytes")
    return {os.fsencode(name): bytes(file) for name, file in external_data.items()}


def _names(outputs: Sequence[str] | None) -> tuple[str, ...]:
    if outputs is None:
        return ()
    if not isinstance(outputs, list | tuple) or not outputs:
        raise Error(f"outputs: expected a list of one name or more, got {outputs!r}")
    return tuple(outputs)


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
