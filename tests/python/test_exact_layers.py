"""Layers whose users rely on exact zeros, signs or bits, at sizes where a transform would pay."""

import numpy as np
import pytest

import stridewise as sw
from oracles import assert_same_bits, float64_conv

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def exact(x, w, pad):
    axes = x.ndim - 2
    geometry = {"strides": [1] * axes, "pads": [(pad, pad)] * axes, "dilations": [1] * axes}
    return float64_conv(x, w, None, **geometry, groups=1, pad_mode="constant", pad_value=0)


@pytest.fixture(params=["conv", "Conv"])
def conv(request):
    if request.param == "conv":
        return sw.conv
    return lambda x, w, bias=None, **options: sw.Conv(w, bias, **options)(x)


@pytest.mark.parametrize("no_data", [-9999, 1e30])
@pytest.mark.parametrize("channels", [slice(None), 3])
def test_a_no_data_pixel_spoils_only_its_own_windows(conv, no_data, channels):
    x, w = normal(1, 32, 40, 40), normal(32, 32, 3, 3)
    x[:, channels, 17, 22] = no_data
    assert np.all(abs(conv(x, w, pads=1) - exact(x, w, 1)) <= 1e-4 * exact(abs(x), abs(w), 1))


def test_a_mask_counts_exactly(conv):
    mask = np.ones((1, 32, 40, 40), np.float32)
    mask[..., 9:20, 14:31] = 0
    w = np.ones((32, 32, 3, 3), np.float32)
    np.testing.assert_array_equal(conv(mask, w, pads=1), exact(mask, w, 1))


def test_an_energy_is_never_negative(conv):
    x = normal(1, 32, 40, 40) ** 2 * (RANDOM.random((40, 40)) < 0.1)
    assert conv(x, abs(normal(32, 32, 3, 3)), pads=1).min() == 0


def test_one_bright_pixel_under_a_box_filter(conv):
    x, w = np.zeros((1, 16, 60, 60), np.float32), np.full((16, 16, 7, 7), 1 / 49, np.float32)
    x[0, 0, 30, 29] = 1
    np.testing.assert_array_equal(conv(x, w, pads=3), exact(x, w, 3))


def test_silence_before_an_onset_gives_the_bias(conv):
    x, bias = normal(1, 64, 1000), normal(64)
    x[..., :502] = 0
    assert np.all(bias == conv(x, normal(64, 64, 7), bias, pads=3)[0, :, :499].T)


def test_pixels_under_a_masked_kernels_zeros_change_nothing(conv):
    x, w = normal(1, 32, 24, 24), normal(32, 32, 5, 5)
    w[..., 3:, :] = w[..., 2, 2:] = 0
    known = x.copy()
    known[..., 12:, :] = known[..., 11, 9:] = 0
    assert_same_bits(conv(x, w, pads=2)[..., 11, :10], conv(known, w, pads=2)[..., 11, :10])


def test_a_nan_leaves_other_images_alone(conv):
    x, w = normal(3, 32, 30, 30), normal(32, 32, 3, 3)
    clean = conv(x, w, pads=1)
    x[1, 4, 5, 6] = np.nan
    y = conv(x, w, pads=1)
    assert_same_bits(y[::2], clean[::2])
    assert np.isnan(y).sum() == 32 * 9
