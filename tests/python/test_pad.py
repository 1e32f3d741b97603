import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stridewise as sw
from oracles import MODES, assert_same_bits, assert_values, codes, numpy_pad
from strided import views

DTYPES = [
    *(np.bool_, np.int8, np.int16, np.int32, np.int64, np.longlong),
    *(np.uint8, np.uint16, np.uint32, np.uint64, np.float16, np.float32, np.float64),
    *(ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn),
    *(ml_dtypes.float8_e8m0fnu, ml_dtypes.float4_e2m1fn),
]


@st.composite
def shapes_and_pads(draw, mode):
    rank = draw(st.integers(1, 8))
    largest = [40, 20, 9, 5, 3, 2, 2, 2][rank - 1]
    shape, pads = [], []
    for _ in range(rank):
        size = draw(st.integers(0 if mode == "constant" else 1, largest))
        if mode == "constant":
            before = draw(st.integers(-largest, largest))
            after = draw(st.integers(-size - before, max(largest, -size - before)))
        else:
            before = draw(st.integers(1 - size, largest))
            after = draw(st.integers(1 - size - min(before, 0), largest))
        shape.append(size)
        pads.append((before, after))
    return shape, pads


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", DTYPES)
@settings(max_examples=15)
@given(data=st.data())
def test_agrees_with_numpy_on_any_view(dtype, mode, data):
    shape, pads = data.draw(shapes_and_pads(mode))
    x = data.draw(views(shape, dtype))
    fill = data.draw(views([1], dtype))
    expected = numpy_pad(codes(x), pads, mode, codes(fill)[0]).view(dtype)

    assert_same_bits(sw.pad(x, pads, mode, fill[0]), expected)

    if expected.size < 2000:
        out = data.draw(views(expected.shape, dtype, writable=True))
        assert sw.pad(x, pads, mode, fill[0], out=out) is out
        assert_same_bits(out, expected)


@pytest.mark.parametrize("mode", MODES)
def test_agrees_with_numpy_on_an_array_large_enough_for_threads(mode):
    x = np.random.default_rng(0).random((3, 700, 500), np.float32).transpose(0, 2, 1)
    pads = [(0, 1), (5, -3), (2, 9)]
    assert_same_bits(sw.pad(x, pads, mode), numpy_pad(x, pads, mode))


@pytest.mark.parametrize(
    "pads", [1, np.int8(1), np.array(1), ((1, 1), [1, 1]), np.ones((2, 2), np.uint16)]
)
def test_pads_can_be_spelt_in_many_ways(pads):
    assert_values(sw.pad(np.array([[7]]), pads), [[0, 0, 0], [0, 7, 0], [0, 0, 0]])


def test_result_is_row_major_unless_the_input_is_channels_last():
    x = np.zeros((2, 4, 5, 3), np.float32)
    assert sw.pad(x.transpose(3, 2, 1, 0), 1).flags.c_contiguous
    assert sw.pad(x.transpose(0, 3, 1, 2), 1).transpose(0, 2, 3, 1).flags.c_contiguous


def fill_code(array_type, *value, **keywords):
    return int(codes(sw.pad(np.empty(0, array_type), [(1, 0)], "constant", *value, **keywords))[0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_default_fill_is_code_zero(dtype):
    assert fill_code(dtype) == 0


@pytest.mark.parametrize(
    ("dtype", "value", "code"),
    [
        (np.int64, -(2**63), 2**63),
        (np.int64, np.uint64(2**60 + 3), 2**60 + 3),
        (np.int64, np.array(2**60 + 3), 2**60 + 3),
        (np.uint64, 2**64 - 1, 2**64 - 1),
        (np.int8, -2.0, 0xFE),
        (np.bool_, True, 1),
        (np.float32, -0.0, 0x80000000),
        (np.float32, 2**70, 0x62800000),
        (np.float32, 2**60 + 2**36 + 1, 0x5D800001),  # Through a double it would round down.
        (np.float16, float("-inf"), 0xFC00),
        (np.float16, ml_dtypes.bfloat16(1.5), 0x3E00),
        (ml_dtypes.bfloat16, 1.5, 0x3FC0),
        (ml_dtypes.float8_e4m3fn, 448, 0x7E),
        (ml_dtypes.float8_e8m0fnu, 1, 127),
        (ml_dtypes.float4_e2m1fn, -1.5, 0xB),
        (ml_dtypes.float4_e2m1fn, np.uint8(4), 0x6),
    ],
)
def test_fill_is_encoded_exactly(dtype, value, code):
    assert fill_code(dtype, value) == code


@pytest.mark.parametrize(
    ("dtype", "code"),
    [
        (np.float16, 0xFC01),
        (np.float32, 0x7F800123),
        (np.float64, 0xFFF0000000000123),
        (ml_dtypes.bfloat16, 0xFF81),
        (ml_dtypes.float8_e5m2, 0xFD),
    ],
)
def test_a_signalling_nan_of_the_arrays_own_type_keeps_its_bits(dtype, code):
    value = np.array([code], f"u{np.dtype(dtype).itemsize}").view(dtype)[0]
    assert fill_code(dtype, value) == code


@pytest.mark.parametrize(
    ("stored", "dtype", "value", "code"),
    [
        (np.uint8, "hifloat8", 1, 0x08),
        (np.uint8, "hifloat8", np.uint8(1), 0x01),
        (np.uint8, "float4_e1m2", -0.75, 0xB),
        (np.uint16, "bfloat16", 1.0, 0x3F80),
        (np.uint64, "float64", 2**63, 0x43E0000000000000),
        (np.float32, "float32", 1, 0x3F800000),
    ],
)
def test_dtype_says_what_codes_mean(stored, dtype, value, code):
    assert fill_code(stored, value, dtype=dtype) == code
    assert sw.pad(np.zeros(1, stored), 1, dtype=dtype).dtype == stored


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.float4_e2m1fn])
def test_other_modes_ignore_the_fill(dtype):
    assert_values(sw.pad(np.ones(1, dtype), 1, "edge", float("nan")), [1, 1, 1])
