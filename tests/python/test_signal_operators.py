"""Fourier transforms against NumPy's, and the random operators."""

import math

import numpy as np
import pytest
from onnx import TensorProto, helper

import stridewise as sw
from onnx_models import declare, load, make_model, node
from single_nodes import Node, normal


def parts(z):
    return np.float32(np.stack([z.real, z.imag], -1))


@pytest.mark.parametrize("length", [1, 2, 6, 37, 64, 400, 31 * 9, 2 * 1009, 1 << 17])
def test_fourier_transforms(length):
    x = normal(19 if length < 1000 else 2, length, 2)
    z = x[..., 0] + 1j * np.float64(x[..., 1])
    Node("DFT", x).gives(parts(np.fft.fft(z)), tolerance=2e-6)
    Node("DFT", x, inverse=1).gives(parts(np.fft.ifft(z)), tolerance=2e-6)
    Node("DFT", x[..., :1], onesided=1).gives(parts(np.fft.rfft(z.real)), tolerance=2e-6)

    half = Node("DFT", x[:, : length // 2 + 1], length, inverse=1, onesided=1)
    half.gives(np.float32(np.fft.irfft(z[:, : length // 2 + 1], length))[..., None], tolerance=2e-6)

    wide = Node("DFT", np.float64(x)).run()[0]
    np.testing.assert_allclose(wide[..., 0] + 1j * wide[..., 1], np.fft.fft(z), atol=1e-11)


@pytest.mark.parametrize("length", [3, 12])
def test_a_transform_cuts_or_pads_any_axis(length):
    x = normal(5, 6, 7, 1)
    Node("DFT", x, length, 0).gives(parts(np.fft.fft(x[..., 0], length, 0)))
    Node("DFT", x, length, opset=17).gives(parts(np.fft.fft(x[..., 0], length, 1)))


def test_short_time_transforms():
    x, window = normal(2, 4000), normal(400)
    frames = np.lib.stride_tricks.sliding_window_view(x, 400, 1)[:, ::160]
    Node("STFT", x[..., None], 160, window).gives(parts(np.fft.rfft(frames * window)))
    Node("STFT", x, 160, None, 400, onesided=0).gives(parts(np.fft.fft(frames)))


@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(periodic):
    for operator, function, opset in [
        ("HannWindow", np.hanning, 17),
        ("BlackmanWindow", np.blackman, 17),
        ("HammingWindow", np.hamming, 29),
    ]:
        window = Node(operator, 21, periodic=periodic, opset=opset)
        window.gives(np.float32(function(21 + periodic)[:21]), other_types=False)
    Node("HammingWindow", 21, periodic=periodic).gives(other_types=False)


def test_mel_weights():
    Node("MelWeightMatrix", 40, 512, 16000, np.float32(60), np.float32(7600)).gives(
        other_types=False
    )


def distance_from(distribution, samples):
    """Kolmogorov's statistic, which exceeds 2 by chance once in 1500 times."""
    chances = distribution(np.sort(samples.ravel()))
    return np.abs(chances - np.linspace(0, 1, samples.size)).max() * samples.size**0.5


def test_random_numbers_have_their_distributions():
    [x] = Node("RandomUniform", shape=[301, 333], low=-1.0, high=3.0, seed=1.0).run()
    assert distance_from(lambda x: (x + 1) / 4, x) < 2

    [x] = Node("RandomNormalLike", x, mean=2.0, scale=0.5, seed=2.0, dtype=TensorProto.DOUBLE).run()
    assert (x.dtype, x.shape) == (np.float64, (301, 333))
    assert distance_from(np.vectorize(lambda x: math.erfc((2 - x) * 2**0.5) / 2), x) < 2
    for lag in 1, 16, 256, 512:
        assert abs(np.corrcoef(x.ravel()[lag:], x.ravel()[:-lag])[0, 1]) < 0.015

    chances = np.float32([0, 0.25, 0.75, 1])
    [flags] = Node("Bernoulli", np.tile(chances, (20000, 1)), seed=3.0).run()
    np.testing.assert_allclose(flags.mean(0), chances, atol=0.012)
    assert (flags[:, [0, 3]] == [0, 1]).all()

    logits = np.float32([[-np.inf, 100, 100 + math.log(3), -np.inf]])
    [classes] = Node("Multinomial", logits, sample_size=20000, seed=4.0).run()
    assert classes.dtype == np.int32
    assert set(classes[0]) == {1, 2}
    assert abs((classes == 1).mean() - 0.25) < 0.012


def test_dropout_in_training():
    x = normal(200, 100)
    y, mask = Node("Dropout", x, np.float32(0.75), True, outputs=2, seed=5).run()
    np.testing.assert_array_equal(y, 4 * x * mask)
    assert abs(mask.mean() - 0.25) < 0.012


def test_a_seed_fixes_the_runs_on_any_thread_count():
    def two_runs(threads, **seed):
        model = Node("RandomNormal", shape=[300_000], **seed).load(threads=threads)
        model.prepare()
        return np.stack([model.run({})[0] for _ in range(2)])

    first = two_runs(1, seed=7.0)
    np.testing.assert_array_equal(two_runs(3, seed=7.0), first)
    for one, other in [first, (first, two_runs(1, seed=8.0)), (two_runs(1), two_runs(1))]:
        assert (one != other).mean() > 0.99


def test_small_draws_are_not_worked_out_beforehand():
    nodes = [
        node("RandomUniformLike", "c", "r"),
        node("Neg", "r", "n"),
        node("Identity", "go", "more"),
    ]
    inputs = [declare("i", np.int64, []), declare("go", bool, [])]
    body = helper.make_graph(
        nodes, "body", inputs, [declare("more", bool), declare("n", np.float32)]
    )
    constants = {"count": np.array(4), "c": normal(2)}
    model = load(make_model([node("Loop", "count -", body=body)], constants=constants))
    assert len({*model.run({})[0].ravel(), *model.run({})[0].ravel()}) >= 15


def test_a_random_size_is_unknown_until_the_run():
    nodes = [
        node("RandomUniform", "", "r", shape=[1], high=1000.0),
        node("Cast", "r", "size", to=TensorProto.INT64),
        node("ConstantOfShape", "size"),
    ]
    model = load(make_model(nodes))
    assert model.prepare()[0].shape == (None,)
    assert len({model.run({})[0].size for _ in range(5)}) > 1


@pytest.mark.parametrize(
    ("single", "message"),
    [
        (Node("DFT", normal(4, 1), -1), "length must be positive, got -1"),
        (Node("DFT", normal(4, 1), 2**40), "at most"),
        (Node("DFT", normal(4, 3)), "1 or 2 parts"),
        (Node("STFT", normal(1, 8, 1), 0, None, 4), "frame_step must be positive"),
        (Node("STFT", normal(1, 8, 1), 1, None, 9), "from 1 to 8 samples long"),
        (Node("HannWindow", -2), "negative"),
        (Node("RandomNormal", shape=[2**50]), "too large"),
        (Node("Multinomial", normal(1, 2), sample_size=-1), "must not be negative"),
    ],
)
def test_bad_input_is_refused(single, message):
    with pytest.raises(sw.Error, match=message):
        single.run()
