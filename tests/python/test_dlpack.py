import sys

import ml_dtypes
import numpy as np
import pytest

import stridewise as sw
from oracles import assert_same_bits, assert_values
from producer import BFLOAT16, COPIED, CUDA, PINNED, READ_ONLY, OldProducer, Producer

either_version = pytest.mark.parametrize("producer", [OldProducer, Producer])


def six():
    return np.float32([1, 2, 3, 4, 5, 6])


class Disguised:
    """Shows only the DLPack side of a NumPy array, to test against a producer we did not write."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", "?" + np.typecodes["AllInteger"] + "efd")
def test_every_type_that_numpy_exports(dtype):
    x = np.arange(12).astype(dtype).reshape(3, 4)[::-1, ::2]
    assert_same_bits(sw.pad(Disguised(x), 2, "wrap"), np.pad(x, 2, "wrap"))


def test_every_argument_of_conv_can_be_a_dlpack_tensor():
    out = np.zeros((1, 1, 2), np.float32)
    x, w, bias = (Disguised(np.float32(values)) for values in ([[[1, 2]]], [[[3]]], [1]))
    sw.conv(x, w, bias, out=Disguised(out))
    assert_values(out, [[[4, 7]]])


@either_version
def test_the_byte_offset_counts(producer):
    assert_values(sw.pad(producer(six(), [3], byte_offset=8), [(1, 0)]), [0, 3, 4, 5])


@either_version
def test_strides_are_optional_and_may_be_negative(producer):
    assert_values(sw.pad(producer(six(), [2, 3]), 0), [[1, 2, 3], [4, 5, 6]])
    assert_values(sw.pad(producer(six(), [3], [-2], byte_offset=16), 0), [5, 3, 1])


@either_version
def test_the_tensor_is_given_back_once_even_after_an_error(producer):
    x = producer(six(), [6])
    sw.pad(x, 1)
    assert x.deletions == 1
    assert '"used_dltensor' in repr(x.capsule)

    with pytest.raises(sw.Error, match="negative"):
        sw.pad(x, -9)
    assert x.deletions == 2


def test_out_is_written_and_returned():
    out = Producer(six(), [3], [2])
    assert sw.pad(np.float32([9]), 1, out=out) is out
    assert_values(out.storage, [0, 2, 9, 4, 0, 6])


def test_an_unversioned_tensor_cannot_say_that_it_is_writable():
    out = OldProducer(six(), [3])
    with pytest.raises(sw.Error, match="out is read-only"):
        sw.pad(np.float32([9]), 1, out=out)
    assert_values(out.storage, [1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize("flags", [READ_ONLY, COPIED])
def test_a_read_only_or_copied_tensor_is_an_input_and_no_output(flags):
    tensor = Producer(six(), [2], flags=flags)
    assert_values(sw.pad(tensor, 0), [1, 2])
    with pytest.raises(sw.Error, match="out is read-only"):
        sw.pad(np.float32([8, 9]), 0, out=tensor)


@either_version
def test_only_the_cpus_memory_is_read(producer):
    assert_values(sw.pad(producer(six(), [2], device=PINNED), 0), [1, 2])
    with pytest.raises(sw.Error, match=r"pad: x: expected a tensor on the CPU.*CUDA"):
        sw.pad(producer(six(), [2], device=CUDA), 0)


def test_a_bfloat16_result_needs_ml_dtypes(monkeypatch):
    x = Producer(np.uint16([0x3F80]), [1], dtype=BFLOAT16)
    assert_same_bits(sw.pad(x, 1, value=2), np.array([2, 1, 2], ml_dtypes.bfloat16))

    monkeypatch.delitem(sys.modules, "ml_dtypes")
    with pytest.raises(sw.Error, match=r"no bfloat16.*import ml_dtypes"):
        sw.pad(x, 1)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (Producer(six(), [3], dtype=(5, 64, 1)), "code 5, bits 64"),
        (Producer(six(), [3], dtype=(2, 32, 2)), "lanes 2"),
        (Producer(six(), [3], dtype=(17, 4, 1)), "bits 4"),
        (Producer(six(), [3], version=2), "version 1, got 2"),
        (Producer(six(), [-3]), "-3"),
        (Producer(six(), [5], [2**62]), "strides"),
        (Producer(six(), [1] * 9), "at most 8 axes"),
        (Disguised(np.ones(3, object)), "cannot be shared"),
    ],
)
def test_refusals_name_the_cause(tensor, message):
    with pytest.raises(sw.Error, match=f"pad: x: .*{message}"):
        sw.pad(tensor, 0)
