import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stridewise as sw
from oracles import MODES, assert_same_bits, assert_values, float64_conv
from strided import views


@st.composite
def convolutions(draw):
    rank = draw(st.integers(1, 3))
    groups = draw(st.integers(1, 3))
    channels, filters = draw(st.integers(1, 5)), draw(st.sampled_from([1, 2, 7, 17]))

    sizes, kernel, strides, pads, dilations = [], [], [], [], []
    for _ in range(rank):
        kernel.append(draw(st.integers(1, 3)))
        strides.append(draw(st.integers(1, 3)))
        dilations.append(draw(st.integers(1, 2)))
        pads.append((draw(st.integers(-1, 3)), draw(st.integers(-1, 3))))
        span = dilations[-1] * (kernel[-1] - 1) + 1
        smallest = max(span - sum(pads[-1]), 1 + pads[-1].count(-1))
        sizes.append(smallest + draw(st.integers(0, [40, 12, 4][rank - 1])))

    x = draw(views([draw(st.integers(1, 2)), groups * channels, *sizes], np.float32))
    w = draw(views([groups * filters, channels, *kernel], np.float32))
    bias = draw(st.none() | views([groups * filters], np.float32))
    options = {
        "strides": strides,
        "pads": pads,
        "dilations": dilations,
        "groups": groups,
        "pad_mode": draw(st.sampled_from(MODES)),
        "pad_value": draw(st.sampled_from([0, -1.5])),
    }
    return x, w, bias, options


def assert_convolution(actual, x, w, bias, options):
    expected = float64_conv(x, w, bias, **options)
    magnitudes = options | {"pad_value": abs(options["pad_value"])}
    scale = float64_conv(abs(x), abs(w), None if bias is None else abs(bias), **magnitudes)

    assert (actual.shape, actual.dtype) == (expected.shape, np.float32)
    assert np.linalg.norm(actual - expected) <= 1e-5 * np.linalg.norm(scale)


@settings(max_examples=200)
@given(convolutions())
def test_agrees_with_float64_on_any_views(case):
    x, w, bias, options = case
    assert_convolution(sw.conv(x, w, bias, **options), *case)
    assert_convolution(sw.Conv(w, bias, **options)(x), *case)


@given(convolutions(), st.data())
def test_writes_into_any_view(case, data):
    x, w, bias, options = case
    shape = float64_conv(x, w, bias, **options).shape
    first, second = (data.draw(views(shape, np.float32, writable=True)) for _ in range(2))

    assert sw.conv(x, w, bias, **options, out=first) is first
    assert sw.Conv(w, bias, **options)(x, out=second) is second
    assert_convolution(first, *case)
    assert_convolution(second, *case)


@settings(max_examples=40)
@given(convolutions())
def test_a_layer_survives_pickling(case):
    x, w, bias, options = case
    assert_convolution(pickle.loads(pickle.dumps(sw.Conv(w, bias, **options)))(x), *case)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol_keeps_the_rarer_options(protocol):
    w = np.ones((1, 1, 2), np.float32)
    layers = [sw.Conv(w, allow_empty=True), sw.Conv(w, pads=1, pad_value=ml_dtypes.bfloat16(2))]
    empty, filled = pickle.loads(pickle.dumps(layers, protocol))

    assert empty(np.ones((1, 1, 1), np.float32)).shape == (1, 1, 0)
    assert_values(filled(np.ones((1, 1, 1), np.float32)), [[[3, 3]]])


@pytest.mark.parametrize(
    ("pads", "expected"),
    [
        ("valid", [21, 32]),
        ("same", [21, 32, 3]),
        ("same_upper", [21, 32, 3]),
        ("same_lower", [10, 21, 32]),
        (1, [10, 21, 32, 3]),
        ([1], [10, 21, 32, 3]),
        ([(2, 0)], [0, 10, 21, 32]),
    ],
)
def test_pads_can_be_spelt_in_many_ways(pads, expected):
    x, w = np.float32([[[1, 2, 3]]]), np.float32([[[1, 10]]])
    assert_values(sw.conv(x, w, pads=pads), [[expected]])
    assert_values(copy.deepcopy(sw.Conv(w, pads=pads))(x), [[expected]])


def test_numbers_and_pairs_mix_in_pads():
    one = np.ones((1, 1, 1, 1), np.float32)
    assert_values(sw.conv(one, one, pads=[1, (0, 1)]), [[[[0, 0], [1, 0], [0, 0]]]])


def test_a_layer_keeps_its_own_weights_and_a_single_call_does_not():
    x, w, bias = np.float32([[[1, 2]]]), np.float32([[[3]]]), np.float32([1])
    layer = sw.Conv(w, bias)
    assert_values(sw.conv(x, w, bias), [[[4, 7]]])

    w[...], bias[...] = 5, 0
    assert_values(layer(x), [[[4, 7]]])
    assert_values(copy.copy(layer)(x), [[[4, 7]]])
    assert_values(sw.conv(x, w, bias), [[[5, 10]]])


def test_channels_last_input_gives_channels_last_output():
    x = np.ones((2, 5, 6, 3), np.float32).transpose(0, 3, 1, 2)
    y = sw.conv(x, np.ones((4, 3, 3, 3), np.float32))
    assert y.transpose(0, 2, 3, 1).flags.c_contiguous
    assert_same_bits(y, np.full((2, 4, 3, 4), 27, np.float32))


def test_an_empty_batch_keeps_its_shape():
    y = sw.conv(np.ones((0, 2, 5, 5), np.float32), np.ones((4, 2, 2, 3), np.float32))
    assert y.shape == (0, 4, 4, 3)
