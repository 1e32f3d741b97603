"""Layers whose users rely on exact zeros, signs or bits, at sizes where a transform would pay."""

import numpy as np
import pytest

import stridewise as sw
from onnx_models import load, make_model, node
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


@pytest.mark.parametrize("filters", [slice(None), slice(1), slice(20)])
@pytest.mark.parametrize("mask", ["centre", "blind spot", "soft"])
@pytest.mark.parametrize("channels", [1, 8, 24])
def test_no_data_under_the_masked_taps_of_some_channels(conv, filters, mask, channels):
    centre = np.float32([[0, 0, 0], [0, 1, 0], [0, 0, 0]])
    masks = {"centre": centre, "blind spot": 1 - centre, "soft": centre + np.float32(1e-7)}
    w = normal(32, 32, 3, 3)
    w[filters, :channels] *= masks[mask]
    for share in (0.3, 0.7, 0.95):
        x = normal(1, 32, 24, 24)
        x[:, :channels, RANDOM.random((24, 24)) < share] = -1e6
        assert np.all(abs(conv(x, w, pads=1) - exact(x, w, 1)) <= 1e-4 * exact(abs(x), abs(w), 1))


def test_a_masked_input_beside_an_unmasked_one(conv):
    x, w = normal(1, 32, 30, 30), normal(32, 32, 3, 3)
    w[:, :8, 2] = 0
    known = x.copy()
    known[:, :8, 17:] = 0
    assert_same_bits(conv(x, w, pads=1)[:, :, :17], conv(known, w, pads=1)[:, :, :17])


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    "earlier",
    [
        [node("Pad", "x pads", "p")],
        [node("Pad", "x pads", "p", mode="edge")],
        [node("Pad", "x pads", "q"), node("LeakyRelu", "q", "p")],
        [node("Concat", "past x", "p", axis=-2)],
    ],
)
def test_an_earlier_node_may_make_a_layer_causal(earlier, optimize):
    x = normal(1, 32, 30, 30)
    constants = {
        "pads": np.int64([0, 0, 2, 0, 0, 0, 0, 0]),
        "past": normal(1, 32, 2, 30),
        "w": normal(32, 32, 3, 3),
    }
    nodes = [*earlier, node("Conv", "p w", pads=[0, 1, 0, 1])]
    model = load(make_model(nodes, {"x": x}, constants=constants), optimize=optimize)
    [whole] = model.run({"x": x})
    for known in range(19, 15, -1):
        x[:, :, known:] = normal(1, 32, 30 - known, 30)
        assert_same_bits(model.run({"x": x})[0][:, :, :known], whole[:, :, :known])


def test_a_transposed_signal_layer_that_is_trimmed_afterwards_is_causal():
    x, layer = normal(1, 64, 400), sw.ConvTranspose(normal(64, 64, 8), strides=2)
    whole = layer(x)
    x[..., 201:] = normal(1, 64, 199)
    assert_same_bits(layer(x)[..., :402], whole[..., :402])


@pytest.mark.parametrize("freedom", [1.5, 2, 3])
def test_heavy_tailed_weights_on_data_with_holes(freedom):
    random = np.random.default_rng(1)
    for _ in range(8):
        w = np.float32(random.standard_t(freedom, (32, 32, 3, 3)))
        x = random.standard_normal((2, 32, 24, 24), np.float32)
        x[0, :8, random.random((24, 24)) < 0.7] = -9999
        x[1] *= random.random((24, 24)) < 0.8
        error = abs(sw.Conv(w, pads=1)(x) - exact(x, w, 1))
        assert np.all(error <= 1e-4 * exact(abs(x), abs(w), 1))
