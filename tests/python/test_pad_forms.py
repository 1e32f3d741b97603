"""`sw.pad` takes the arguments of `numpy.pad`."""

import datetime

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stridewise as sw
from oracles import MODES, assert_values, crop
from strided import views

TYPES = ["f4", "u1", "i8", ">f8", ">i2", "c8", "c16", ">c8", ">c16", "M8[D]", "m8[ns]", ">M8[s]"]


def assert_same_bytes(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def spellings(numbers, rank):
    """Each of the shapes that NumPy broadcasts to a pair for every axis, but the bare pair."""
    pair = st.tuples(numbers, numbers)
    return st.one_of(
        numbers,
        st.tuples(numbers),
        st.tuples(pair),
        st.tuples(st.tuples(numbers)),
        st.lists(pair, min_size=rank, max_size=rank),
        st.lists(st.tuples(numbers), min_size=rank, max_size=rank),
    )


@pytest.mark.parametrize("dtype", TYPES)
@settings(max_examples=50)
@given(data=st.data())
def test_agrees_with_numpy_on_each_spelling(dtype, data):
    shape = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=4))
    x = data.draw(views(shape, dtype))
    counts, fills = st.integers(0, 6), st.integers(0, 99)

    widths = spellings(counts, x.ndim)
    call = {
        "pad_width": data.draw(widths | st.tuples(counts, counts) if x.ndim == 1 else widths),
        "mode": data.draw(st.sampled_from(["constant", *MODES])),
    }
    if data.draw(st.booleans()):
        call["pad_width"] = np.array(call["pad_width"])
    if call["mode"] == "constant" and data.draw(st.booleans()):
        call["constant_values"] = data.draw(spellings(fills, x.ndim) | st.tuples(fills, fills))

    expected = np.pad(x, **call)
    assert_same_bytes(sw.pad(array=x, **call), expected)

    if expected.size < 2000:
        out = data.draw(views(expected.shape, dtype, writable=True))
        assert sw.pad(x, **call, out=out) is out
        assert_same_bytes(out, expected)


def test_a_dict_pads_only_the_axes_that_it_names():
    x = np.ones((2, 3, 4))
    assert_same_bytes(sw.pad(x, {-1: (1, 2), 0: 3}), np.pad(x, [(3, 3), (0, 0), (1, 2)]))


@pytest.mark.parametrize("x", [[1, 2], ((1.5, 2), (3, 4)), [True], [1j, 2], range(3)])
def test_a_sequence_is_read_as_numpy_reads_it(x):
    assert_same_bytes(sw.pad(x, 2, "symmetric", reflect_type="even"), np.pad(x, 2, "symmetric"))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("c8", 1 - 2j),
        ("c16", (1j, np.complex64(2))),
        ("M8[ns]", np.datetime64("NaT", "ns")),
        ("M8[ns]", np.datetime64("2020-02-29T01:02", "ns")),
        ("M8[h]", np.array(["2020-02-29", "1999-12-31"], "M8[D]")),
        ("M8[D]", datetime.date(2020, 2, 29)),
        ("m8[ms]", (np.timedelta64(1, "s"), np.timedelta64(3_000_000, "ns"))),
        (">f4", np.nan),
        (ml_dtypes.bfloat16, (1.5, -2)),
    ],
)
def test_a_fill_is_converted_as_numpy_does(dtype, value):
    x = np.zeros((2, 2), dtype)
    assert_same_bytes(sw.pad(x, 1, value=value), np.pad(x, 1, constant_values=value))


@pytest.mark.parametrize("pads", [[(2, -1), (-1, 3)], [(-5, 4), (1, 1)], [(1, 1), (6, -5)]])
def test_a_fill_for_each_side_goes_with_cropping(pads):
    x, value = np.ones((3, 4), complex), [(2, 3), (4, 5)]
    expected = crop(np.pad(x, np.maximum(pads, 0), constant_values=value), pads)
    assert_same_bytes(sw.pad(x, pads, value=value), expected)


def test_a_fill_for_each_side_keeps_all_64_bits():
    assert_values(sw.pad(np.uint64([1]), 1, value=(2**64 - 1, 2.0)), [2**64 - 1, 1, 2])


def test_complex_numbers_have_eight_axes_and_a_layout_too():
    x = (np.arange(256) * (1 + 2j)).reshape([2] * 8)
    assert_same_bytes(sw.pad(x, [(1, 0)], "wrap"), np.pad(x, (1, 0), "wrap"))

    nhwc = np.zeros((2, 4, 5, 3), complex)
    assert sw.pad(nhwc.transpose(0, 3, 1, 2), 1).transpose(0, 2, 3, 1).flags.c_contiguous


def test_the_gradient_and_the_explanation_take_the_same_pads():
    assert_values(sw.pad_backward(np.arange(5.0), [2], (1, 2)), [1, 2])
    assert sw.explain_pad((2, 3), [(1, 2)]).text == sw.explain_pad((2, 3), [(1, 2)] * 2).text


@pytest.mark.parametrize(
    ("shape", "pads"),
    [([3], (1, 2)), ([2, 3], [(1, 2)]), ([2, 3], [[1], [2]]), ([2, 3], (1,)), ([2, 3], {-1: 2})],
)
def test_a_tensor_that_needs_a_gradient_takes_the_same_pads(shape, pads):
    torch = pytest.importorskip("torch")
    y = sw.pad(torch.ones(shape, requires_grad=True), pad_width=pads, constant_values=5)
    assert y.requires_grad
    assert_values(y, sw.pad(np.ones(shape), pads, value=5).tolist())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"pads": 1, "pad_width": 1}, "both pads and pad_width"),
        ({"pads": 1, "value": 0, "constant_values": 1}, "both value and constant_values"),
        ({"pads": 1, "fill": 1}, "no argument called fill"),
        ({"pad": 1}, "write pads= for pad="),
        ({}, "pads is missing"),
    ],
)
def test_a_call_that_fits_no_signature_says_why(keywords, message):
    with pytest.raises(TypeError, match=message):
        sw.pad([1], **keywords)
