"""`sw.pad` on PyTorch's and CuPy's tensors. This needs a GPU, and `make gpu-check` runs it."""

import cupy
import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import stridewise as sw

MODES = ["constant", "reflect", "symmetric", "edge", "wrap"]
PADS = [(1, 0), (2, 9), (0, 0), (3, 4)]
ARITHMETIC_TYPES = ["uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]

# Long enough that work on any other stream would run first.
DELAY_CYCLES = 200_000_000


def numbers(dtype="float32"):
    return np.random.default_rng(0).integers(0, 100, (2, 5, 7, 37)).astype(dtype)


def to_torch(array):
    return torch.from_numpy(array).cuda()


def to_numpy(array):
    return array.cpu().numpy() if isinstance(array, torch.Tensor) else array.get()


either_framework = pytest.mark.parametrize("upload", [to_torch, cupy.asarray])


@either_framework
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [*ARITHMETIC_TYPES, "bool"])
def test_cuda_results_are_numpys(upload, mode, dtype):
    x = upload(numbers(dtype))
    y = sw.pad(x, PADS, mode, value=1)

    keywords = {"constant_values": 1} if mode == "constant" else {}
    assert (type(y), y.device, y.dtype) == (type(x), x.device, x.dtype)
    np.testing.assert_array_equal(to_numpy(y), np.pad(numbers(dtype), PADS, mode, **keywords))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_cuda_types_that_numpy_lacks(dtype):
    y = sw.pad(torch.tensor([1.0, 2.0], device="cuda").to(dtype), 1, value=-0.5)
    assert y.dtype == dtype
    assert y.float().tolist() == [-0.5, 1, 2, -0.5]


@either_framework
def test_cuda_codes_get_an_encoded_fill(upload):
    y = sw.pad(upload(np.uint8([1, 2])), 1, value=-6, dtype="float4_e2m1")
    assert y.tolist() == [15, 1, 2, 15]


@either_framework
def test_cuda_views_and_crops(upload):
    index = np.s_[:, 1:, ::2, 3:-1:3]
    y = sw.pad(upload(numbers())[index].swapaxes(0, 3), [(-1, 2), (0, 0), (1, -2), (1, 1)], "edge")

    kept = numbers()[index].swapaxes(0, 3)[1:, :, :-2]
    expected = np.pad(kept, [(0, 2), (0, 0), (1, 0), (1, 1)], "edge")
    np.testing.assert_array_equal(to_numpy(y), expected)


def test_cuda_results_are_plain_tensors():
    class Image(torch.Tensor):
        pass

    assert type(sw.pad(to_torch(numbers()).as_subclass(Image), 1)) is torch.Tensor


def test_cuda_views_that_run_backwards():
    y = sw.pad(cupy.asarray(numbers())[:, ::-1, :, ::-2], PADS, "wrap")
    np.testing.assert_array_equal(y.get(), np.pad(numbers()[:, ::-1, :, ::-2], PADS, "wrap"))


@either_framework
def test_cuda_channels_last_stays_so(upload):
    x = upload(numbers()).swapaxes(1, 3).swapaxes(2, 3)
    y = sw.pad(x, 1)

    strides = y.stride() if upload is to_torch else tuple(step // 4 for step in y.strides)
    assert strides == (7 * 9 * 39, 1, 9 * 39, 39)
    np.testing.assert_array_equal(to_numpy(y), np.pad(numbers().transpose(0, 3, 1, 2), 1))


@either_framework
def test_cuda_out_may_be_a_slice(upload):
    canvas = upload(np.full((3, 9), 9, np.int16))
    out = canvas[1:, 1::2]

    assert sw.pad(upload(np.int16([[1, 2], [3, 4]])), [(0, 0), (1, 1)], out=out) is out
    assert canvas.tolist() == [[9] * 9, [9, 0, 9, 1, 9, 2, 9, 0, 9], [9, 0, 9, 3, 9, 4, 9, 0, 9]]


@either_framework
def test_cuda_tensors_may_be_empty(upload):
    empty = upload(np.zeros((0, 2), np.float32))
    assert tuple(sw.pad(empty, [(0, 0), (1, 1)]).shape) == (0, 4)
    assert sw.pad(empty, [(1, 0), (0, 0)], value=3).tolist() == [[3, 3]]


def test_cuda_work_follows_pytorchs_stream():
    x = torch.zeros(3, device="cuda")
    sw.pad(x.fill_(0), 1)  # Loading a kernel waits for the GPU, which would hide a fault.
    torch.cuda.synchronize()

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        y = sw.pad(x.fill_(5), 1)
        assert not torch.cuda.current_stream().query(), "the call waited"
        assert y.tolist() == [0, 5, 5, 5, 0]


def test_cuda_work_follows_cupys_stream():
    x, five = cupy.zeros(3, cupy.float32), cupy.full(3, 5, cupy.float32)
    sw.pad(x, 1)
    torch.cuda.synchronize()

    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY_CYCLES)
        x.data.copy_from_device_async(five.data, x.nbytes, stream)
        y = sw.pad(x, 1)
        assert not stream.done, "the call waited"
        assert y.tolist() == [0, 5, 5, 5, 0]


def test_cuda_graphs_capture_a_pad():
    x = torch.zeros(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = sw.pad(x, 1, "edge")

    x.copy_(torch.tensor([1.0, 2.0]))
    graph.replay()
    assert y.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("mode", ["constant", "wrap"])
def test_cuda_tensors_may_pass_two_to_the_32_elements(mode):
    x = torch.empty((66_000, 66_001), dtype=torch.uint8, device="cuda").random_(1, 256)
    y = sw.pad(x, [(1, 0), (0, 2)], mode)

    assert x.numel() > 2**32
    assert torch.equal(y[1:, :-2], x)
    assert torch.equal(y[0], y[-1] * (mode == "wrap"))
    assert torch.equal(y[:, -2:], y[:, :2] * (mode == "wrap"))


def test_cuda_refusals():
    x = torch.ones((1, 1, 3), device="cuda")
    with pytest.raises(sw.Error, match=r"conv: x: .* on cuda:0; only pad"):
        sw.conv(x, np.ones((1, 1, 1), np.float32))
    with pytest.raises(sw.Error, match=r"conv: x: .*\(CUDA\); only pad"):
        sw.conv(cupy.asarray(x), np.ones((1, 1, 1), np.float32))
    with pytest.raises(sw.Error, match="both be PyTorch's or both CuPy's"):
        sw.pad(x, 0, out=cupy.empty((1, 1, 3), cupy.float32))
    with pytest.raises(sw.Error, match="out must be on x's device, cuda:0, but is on cpu"):
        sw.pad(x, 0, out=x.cpu())
    with pytest.raises(sw.Error, match="overlaps x"):
        sw.pad(x, 0, out=x)
    with pytest.raises(sw.Error, match="requires a gradient"):
        sw.pad(x.clone().requires_grad_(), 1)
    with pytest.raises(sw.Error, match="PyTorch is tracing"):
        make_fx(lambda x: sw.pad(x, 1))(x)


def test_cuda_pads_run_between_compiled_graphs():
    compiled = torch.compile(lambda x: sw.pad(x + 1, 1) * 2, backend="eager")
    assert compiled(torch.ones(2, device="cuda")).tolist() == [0, 4, 4, 0]
    assert compiled(torch.zeros(2, device="cuda")).tolist() == [0, 2, 2, 0]
