"""What needs no GPU. A stand-in for CuPy lends the CPU's memory as if it were a GPU's."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import stridewise as sw
from producer import CUDA, Producer

# A build without CUDA, a machine without a GPU and a GPU that knows its own memory all say this.
UNREACHABLE = "cuda:0 cannot be used|is said to be on cuda:0"


class GpuArray(Producer):
    device = SimpleNamespace(id=0)

    def __init__(self, size, byte_stride=4):
        unsigned_quotient = byte_stride % 2**64 // 4
        super().__init__(np.zeros(size, np.float32), [size], [unsigned_quotient], device=CUDA)
        self.strides = (byte_stride,)


@pytest.fixture
def current_stream(monkeypatch):
    stream = SimpleNamespace(ptr=0)
    cuda = SimpleNamespace(get_current_stream=lambda device: stream)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=GpuArray, cuda=cuda))
    return stream


@pytest.mark.parametrize(("pointer", "expected"), [(0, 1), (2, 2), (2**47, 2**47)])
def test_a_cuda_producer_is_told_the_stream(current_stream, pointer, expected):
    current_stream.ptr = pointer
    x, out = GpuArray(2), GpuArray(4)
    with pytest.raises(sw.Error, match=UNREACHABLE):
        sw.pad(x, 1, out=out)

    assert (x.stream, out.stream) == (expected, expected)
    assert (x.deletions, out.deletions) == (1, 1)


@pytest.mark.usefixtures("current_stream")
def test_cuda_strides_are_cupys_own_and_not_its_capsules():
    with pytest.raises(sw.Error, match=UNREACHABLE):
        sw.pad(GpuArray(2, byte_stride=-4), 1, out=GpuArray(4))
    with pytest.raises(sw.Error, match="6 bytes, which is no whole number of 4-byte elements"):
        sw.pad(GpuArray(2, byte_stride=6), 1, out=GpuArray(4))


@pytest.mark.usefixtures("current_stream")
def test_cuda_and_cpu_arrays_do_not_mix():
    with pytest.raises(sw.Error, match="out must be on x's device, cuda:0, but is on cpu"):
        sw.pad(GpuArray(2), 1, out=np.zeros(4, np.float32))
    with pytest.raises(sw.Error, match="out must be on x's device, cpu, but is on cuda:0"):
        sw.pad(np.zeros(2, np.float32), 1, out=GpuArray(4))


@pytest.mark.usefixtures("current_stream")
def test_only_pad_takes_a_cuda_array():
    x = np.ones((1, 1, 2), np.float32)
    with pytest.raises(
        sw.Error, match=r"conv: w: .*\(CUDA\); only pad's x and out may be on a GPU"
    ):
        sw.conv(x, GpuArray(2))
    with pytest.raises(sw.Error, match="value: expected a tensor on the CPU"):
        sw.pad(x, 1, value=GpuArray(1))
