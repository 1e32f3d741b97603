"""Views and sizes on which padding and convolution tend to go wrong."""

import ctypes
import mmap

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import stridewise as sw
from oracles import assert_same_bits, assert_values


def view(storage, shape, strides, offset=0):
    return as_strided(np.float32(storage)[offset:], shape, [4 * stride for stride in strides])


def signal(*values):
    return np.float32([[values]])


def test_transposed_source():
    x = view([1, 2, 3, 4, 5, 6], (3, 2), (1, 3))
    assert_values(sw.pad(x, [(0, 0), (1, 0)], "edge"), [[1, 1, 4], [2, 2, 5], [3, 3, 6]])


def test_weights_with_gaps():
    assert_values(sw.conv(signal(1, 2, 3, 4), signal(1, 9, 2, 9)[..., ::2]), [[[5, 8, 11]]])


def test_broadcast_weights():
    w = view([3], (2, 1, 2), (0, 0, 0))
    assert_values(sw.conv(signal(1, 2, 3), w), [[[9, 15], [9, 15]]])


def test_the_stride_of_a_single_element_never_matters():
    x = view([1, 2, 3], (1, 3, 1, 1), (50, 1, 3, 7))
    assert_values(sw.conv(x, np.ones((1, 3, 3, 1), np.float32), pads=[1, 0]), [[[[6]]]])
    assert_values(sw.pad(as_strided(np.float32([1, 2]), (1, 2), (5, 4)), 0), [[1, 2]])


def test_negative_stride():
    x = view([1, 2, 3, 4, 5, 6], (3,), (-2,), offset=4)
    assert_values(sw.pad(x, [(1, 1)], "reflect"), [3, 5, 3, 1, 3])


def test_a_stride_that_is_no_whole_number_of_elements_is_refused():
    records = np.array([(1, 0), (2, 0), (3, 0)], [("number", "f4"), ("tag", "u1")])
    with pytest.raises(sw.Error, match=r"pad: x: the stride of axis 0 is 5 bytes.*4-byte"):
        sw.pad(records["number"], [(1, 0)])


def test_a_view_that_leaves_the_address_space_is_refused():
    with pytest.raises(sw.Error, match=r"pad: x: .*strides"):
        sw.pad(view([1], (5,), (2**60,)), 0)


def test_an_output_that_overlaps_the_input_is_refused():
    buffer = np.float32([1, 2, 3, 4, 5, 6])
    with pytest.raises(sw.Error, match="overlap"):
        sw.pad(buffer[:4], [(1, 1)], "edge", out=buffer)

    square = buffer[:4].reshape(2, 2)
    with pytest.raises(sw.Error, match="overlap"):
        sw.pad(square.T, 0, out=square)
    with pytest.raises(sw.Error, match="overlap"):
        sw.conv(buffer[None, None], signal(1, 1), out=buffer[None, None, 1:])
    assert_values(buffer, [1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize("strides", [(0, 1), (1, 1)])
def test_an_output_that_overlaps_itself_is_refused(strides):
    out = view([7, 7, 7], (2, 2), strides)
    with pytest.raises(sw.Error, match="overlap"):
        sw.pad(np.ones((2, 2), np.float32), 0, out=out)
    assert (out == 7).all()


def test_output_with_gaps():
    storage = np.full(6, -1, np.float32)
    sw.pad(np.float32([7, 8]), [(1, 0)], out=storage[::2])
    assert_values(storage, [0, -1, 7, -1, 8, -1])


def test_the_fill_keeps_64_bits():
    assert_values(sw.pad(np.int64([5]), [(0, 1)], value=2**60 + 3), [5, 1152921504606846979])


def test_offsets_past_32_bits():
    x = np.zeros(2**32 + 1, np.uint8)[:: 2**31]  # Only the three pages are ever touched.
    x[:] = 1, 2, 3
    assert_values(sw.pad(x, [(1, 1)], "wrap"), [3, 1, 2, 3, 1])


def test_more_than_2_to_the_31_output_elements():
    y = sw.pad(np.uint8([1, 2, 3]), [(2**31, 1)], value=9)
    assert y.shape == (2**31 + 4,)
    assert y[:-4].min() == y[:-4].max() == 9
    assert_values(y[-4:], [1, 2, 3, 9])


def test_huge_padding_with_a_tiny_output():
    assert_values(sw.conv(signal(1, 2, 3), signal(2), pads=2**31, strides=2**31), [[[0, 2, 0]]])


def test_size_arithmetic_does_not_wrap():
    with pytest.raises(sw.Error, match="too large"):
        sw.pad(np.float32([1, 2, 3]), [(2**63 - 1, 2**63 - 1)])


def test_nothing_is_read_past_the_last_element():
    pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.float32).reshape(2, -1)
    no_access = 0
    guard = ctypes.c_void_p(pages[1].ctypes.data)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), no_access) == 0

    x = pages[0, -5:]
    x[:] = 1, 2, 3, 4, 5
    assert_values(sw.conv(x[None, None], signal(1, 1)), [[[3, 5, 7, 9]]])
    assert_values(sw.pad(x, [(0, 1)]), [1, 2, 3, 4, 5, 0])


def test_a_layer_keeps_no_stale_state():
    layer = sw.Conv(signal(1, 1), pads=1)
    first, second = signal(1, 2, 3), signal(4, 5, 6)
    assert_values(layer(first), [[[1, 3, 5, 3]]])
    assert_values(layer(second), [[[4, 9, 11, 6]]])
    assert_values(layer(signal(1, 2, 3, 4, 5)), [[[1, 3, 5, 7, 9, 5]]])


def test_the_bits_do_not_depend_on_the_thread_count():
    random = np.random.default_rng(0)
    x = random.standard_normal((4, 32, 9, 9), np.float32)
    w = random.standard_normal((8, 32, 3, 3), np.float32)

    first = sw.conv(x, w)
    for threads in (1, 1, 2, 2, 3, 3):
        sw.set_num_threads(threads)
        assert sw.get_num_threads() == threads
        assert_same_bits(sw.conv(x, w), first)


def test_subnormal_weights_are_not_flushed():
    assert_values(sw.conv(signal(2.0**100), signal(2.0**-140)), [[[2.0**-40]]])
    assert np.float32(2.0**-140) * np.float32(2) == np.float32(2.0**-139) != 0
