# A PyTorch tensor is a DLPack tensor too, so the order of the overloads decides the result.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypedDict, TypeVar, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

class _DLPackTensor(Protocol):
    def __dlpack__(self) -> object: ...

# Describes torch.Tensor without needing PyTorch.
class _TorchTensor(_DLPackTensor, Protocol):
    def is_neg(self) -> bool: ...

_Torch = TypeVar("_Torch", bound=_TorchTensor)
_Out = TypeVar("_Out", bound=_DLPackTensor)

_Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]
_Pairs: TypeAlias = _Integers | Sequence[_Integers] | Mapping[int, _Integers]
_Value: TypeAlias = float | np.generic | _DLPackTensor
_AutoPad: TypeAlias = Literal["same", "same_upper", "same_lower", "valid"]
_Values: TypeAlias = _Value | Sequence[float]
_Activation: TypeAlias = str | tuple[str, float] | tuple[str, float, float]

class _Window(TypedDict, total=False):
    strides: _Integers
    pads: _Integers | Sequence[_Integers] | _AutoPad
    dilations: _Integers
    groups: SupportsIndex
    strict: bool

class _ConvWindow(_Window, total=False):
    pad_mode: str
    pad_value: _Value
    allow_empty: bool

class _TransposedWindow(_Window, total=False):
    output_padding: _Integers

class _LayerOptions(TypedDict, total=False):
    activation: _Activation | None
    x_scale: _Value
    x_zero_point: _Value
    x_padding: _Value | None
    w_scale: _Values | None
    w_zero_point: _Values | None
    y_scale: _Value | None
    y_zero_point: _Value
    y_dtype: object
    residual_scale: _Value
    residual_zero_point: _Value

class _ConvOptions(_ConvWindow, _LayerOptions): ...
class _ConvTransposeOptions(_TransposedWindow, _LayerOptions): ...

__version__: str

class Error(ValueError): ...

def get_num_threads() -> int: ...
def release_cached_memory() -> None: ...
def set_num_threads(n: SupportsIndex) -> None: ...
def pad(
    x: _DLPackTensor,
    pads: _Pairs,
    mode: str = "constant",
    value: object = 0,
    *,
    out: _DLPackTensor | None = None,
    dtype: str | None = None,
) -> Any: ...  # noqa: ANN401
def _is_torch_tracing() -> bool: ...
def _pad_geometry(
    x: _DLPackTensor, pads: object, mode: str
) -> tuple[list[tuple[int, int]], tuple[int, ...], tuple[int, ...]]: ...
def _correlate(
    image: _DLPackTensor,
    kernel: _DLPackTensor,
    output: _DLPackTensor | str | None,
    mode: str,
    cval: object,
    origin: _Integers,
    axes: _Integers | None,
) -> NDArray[Any]: ...
@overload
def conv(
    x: _Torch,
    w: _DLPackTensor,
    bias: _DLPackTensor | None = None,
    *,
    residual: _DLPackTensor | None = None,
    out: None = None,
    **options: Unpack[_ConvOptions],
) -> _Torch: ...
@overload
def conv(
    x: _DLPackTensor,
    w: _DLPackTensor,
    bias: _DLPackTensor | None = None,
    *,
    residual: _DLPackTensor | None = None,
    out: None = None,
    **options: Unpack[_ConvOptions],
) -> NDArray[Any]: ...
@overload
def conv(
    x: _DLPackTensor,
    w: _DLPackTensor,
    bias: _DLPackTensor | None = None,
    *,
    residual: _DLPackTensor | None = None,
    out: _Out,
    **options: Unpack[_ConvOptions],
) -> _Out: ...
@overload
def conv_transpose(
    x: _Torch,
    w: _DLPackTensor,
    bias: _DLPackTensor | None = None,
    *,
    residual: _DLPackTensor | None = None,
    out: None = None,
    **options: Unpack[_ConvTransposeOptions],
) -> _Torch: ...
@overload
def conv_transpose(
    x: _DLPackTensor,
    w: _DLPackTensor,
    bias: _DLPackTensor | None = None,
    *,
    residual: _DLPackTensor | None = None,
    out: None = None,
    **options: Unpack[_ConvTransposeOptions],
) -> NDArray[Any]: ...
@overload
def conv_transpose(
    x: _DLPackTensor,
    w: _DLPackTensor,
    bias: _DLPackTensor | None = None,
    *,
    residual: _DLPackTensor | None = None,
    out: _Out,
    **options: Unpack[_ConvTransposeOptions],
) -> _Out: ...

# A gradient that is not wanted is None, for which `Any` stands so that callers need not check.
@overload
def conv_backward(
    dy: _Torch,
    x: _DLPackTensor,
    w: _DLPackTensor,
    *,
    wanted: Sequence[bool] = (True, True, True),
    out: Sequence[_DLPackTensor | None] | None = None,
    **options: Unpack[_ConvWindow],
) -> tuple[_Torch | Any, _Torch | Any, _Torch | Any]: ...
@overload
def conv_backward(
    dy: _DLPackTensor,
    x: _DLPackTensor,
    w: _DLPackTensor,
    *,
    wanted: Sequence[bool] = (True, True, True),
    out: Sequence[_DLPackTensor | None] | None = None,
    **options: Unpack[_ConvWindow],
) -> tuple[NDArray[Any] | Any, NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def conv_transpose_backward(
    dy: _Torch,
    x: _DLPackTensor,
    w: _DLPackTensor,
    *,
    wanted: Sequence[bool] = (True, True, True),
    out: Sequence[_DLPackTensor | None] | None = None,
    **options: Unpack[_TransposedWindow],
) -> tuple[_Torch | Any, _Torch | Any, _Torch | Any]: ...
@overload
def conv_transpose_backward(
    dy: _DLPackTensor,
    x: _DLPackTensor,
    w: _DLPackTensor,
    *,
    wanted: Sequence[bool] = (True, True, True),
    out: Sequence[_DLPackTensor | None] | None = None,
    **options: Unpack[_TransposedWindow],
) -> tuple[NDArray[Any] | Any, NDArray[Any] | Any, NDArray[Any] | Any]: ...
@overload
def pad_backward(
    dy: _Torch, x_shape: _Integers, pads: _Pairs, mode: str = "constant"
) -> _Torch: ...
@overload
def pad_backward(
    dy: _DLPackTensor, x_shape: _Integers, pads: _Pairs, mode: str = "constant"
) -> NDArray[Any]: ...

class Conv:
    def __init__(
        self, w: _DLPackTensor, bias: _DLPackTensor | None = None, **options: Unpack[_ConvOptions]
    ) -> None: ...
    @overload
    def __call__(
        self, x: _Torch, *, residual: _DLPackTensor | None = None, out: None = None
    ) -> _Torch: ...
    @overload
    def __call__(
        self, x: _DLPackTensor, *, residual: _DLPackTensor | None = None, out: None = None
    ) -> NDArray[Any]: ...
    @overload
    def __call__(
        self, x: _DLPackTensor, *, residual: _DLPackTensor | None = None, out: _Out
    ) -> _Out: ...

class ConvTranspose:
    def __init__(
        self,
        w: _DLPackTensor,
        bias: _DLPackTensor | None = None,
        **options: Unpack[_ConvTransposeOptions],
    ) -> None: ...
    @overload
    def __call__(
        self, x: _Torch, *, residual: _DLPackTensor | None = None, out: None = None
    ) -> _Torch: ...
    @overload
    def __call__(
        self, x: _DLPackTensor, *, residual: _DLPackTensor | None = None, out: None = None
    ) -> NDArray[Any]: ...
    @overload
    def __call__(
        self, x: _DLPackTensor, *, residual: _DLPackTensor | None = None, out: _Out
    ) -> _Out: ...

_Shape: TypeAlias = tuple[int, ...]
_DeclaredShape: TypeAlias = tuple[int | str | None, ...] | None
_TensorOrShape: TypeAlias = _DLPackTensor | Sequence[SupportsIndex]
_Forms: TypeAlias = tuple[str, str, str]

def _through_activation(activation: object, x: _Torch, /, *gradients: _Torch) -> _Torch: ...
def _batch_norm(
    out: _Torch,
    statistics: list[_Torch],
    x: _Torch,
    scale: _Torch,
    bias: _Torch,
    momentum: float,
    epsilon: float,
    /,
) -> None: ...
def _batch_norm_backward(
    out: list[_Torch | None],
    dy: _Torch,
    x: _Torch,
    scale: _Torch,
    mean: _Torch,
    variance: _Torch,
    epsilon: float,
    /,
) -> None: ...
def _clip_mask_size(elements: int, /) -> int: ...
def _clip(out: _Torch, mask: _Torch, x: _Torch, low: float, high: float, /) -> None: ...
def _clip_backward(dx: _Torch, dy: _Torch, mask: _Torch, /) -> None: ...
def _prefer_huge_pages(address: int, size: int, /) -> None: ...
def _explain_conv(
    x: _TensorOrShape,
    offset: int | None,
    w: _TensorOrShape,
    at: _Integers | None,
    dtype: str | None,
    **options: Unpack[_ConvOptions],
) -> _Forms: ...
def _explain_pad(
    x: _TensorOrShape,
    offset: int | None,
    pads: _Pairs,
    mode: str,
    value: _Value,
    at: _Integers | None,
    dtype: str | None,
) -> _Forms: ...
def _explain_view(
    x: _TensorOrShape,
    strides: _Integers | None,
    offset: int | None,
    storage: _Integers | None,
    at: _Integers | None,
    dtype: str | None,
) -> _Forms: ...

class _Model:
    @staticmethod
    def from_path(
        path: bytes, threads: int | None, optimize: bool, strict: bool, precision: str
    ) -> _Model: ...
    @staticmethod
    def from_bytes(
        onnx: bytes,
        files: dict[bytes, bytes],
        threads: int | None,
        optimize: bool,
        strict: bool,
        precision: str,
    ) -> _Model: ...
    def files(self) -> tuple[bytes, dict[bytes, bytes]]: ...
    def metadata(self) -> dict[str, str]: ...
    def description(self) -> tuple[str, str, str, str, str, int | None]: ...
    def optional_inputs(self) -> list[tuple[str, str, _DeclaredShape]]: ...
    def inputs(self) -> list[tuple[str, str, _DeclaredShape]]: ...
    def outputs(self) -> list[tuple[str, str, _DeclaredShape]]: ...
    def prepare(self, inputs: dict[str, Any], /) -> list[tuple[str, _Shape]]: ...
    def prepare_shapes(self, shapes: dict[str, Any], /) -> list[tuple[str, _Shape]]: ...
    def explain(self, inputs: dict[str, Any], /) -> _Forms: ...
    def explain_shapes(self, shapes: dict[str, Any], /) -> _Forms: ...
    def run(
        self, inputs: dict[str, Any], outputs: tuple[str, ...], poll: Callable[[], None] | None
    ) -> list[Any]: ...
    def run_into(
        self, inputs: dict[str, Any], outputs: tuple[str, ...], out: tuple[Any, ...], /
    ) -> None: ...
    def profile(
        self, inputs: dict[str, Any], outputs: tuple[str, ...], /
    ) -> list[tuple[str, str, str, _Shape, float, float]]: ...

class _Watch:
    def __init__(self, tensors: list[Any], /) -> None: ...
    def fingerprint(self) -> int: ...
