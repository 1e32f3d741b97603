"""`strict` reaches the library from each way in.

The sums of small eighths are exact in float32, and a transform's fractions are not. Whole weights
would get plain sums anyway.
"""

import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import stridewise as sw
from onnx_models import assert_equal, load, make_model, node, whole_numbers
from stridewise import backend

X, W = whole_numbers(1, 64, 50, 50), whole_numbers(64, 64, 3, 3) / 8
EXACT = np.einsum("nchwrs,mcrs->nmhw", sliding_window_view(X, (3, 3), (2, 3)), W, optimize=True)

# With these weights and pads of 2, the transposed convolution is the same sum.
FLIPPED = W[:, :, ::-1, ::-1].swapaxes(0, 1)

FORWARD = make_model([node("Conv", "x w")], {"x": X}, constants={"w": W})
FOLDED = make_model([node("Conv", "x w")], constants={"x": X, "w": W})
TRANSPOSED = make_model(
    [node("ConvTranspose", "x w", pads=[2] * 4)], {"x": X}, constants={"w": FLIPPED}
)


def pickled(layer):
    return pickle.loads(pickle.dumps(layer))


WAYS_IN = {
    "conv": lambda **options: sw.conv(X, W, **options),
    "Conv": lambda **options: pickled(sw.Conv(W, **options))(X),
    "conv_transpose": lambda **options: sw.conv_transpose(X, FLIPPED, pads=2, **options),
    "ConvTranspose": lambda **options: pickled(sw.ConvTranspose(FLIPPED, pads=2, **options))(X),
    "Model": lambda **options: pickled(load(FORWARD, **options)).run({"x": X})[0],
    "Model, transposed": lambda **options: load(TRANSPOSED, **options).run({"x": X})[0],
    "Model, folded": lambda **options: load(FOLDED, **options).run({})[0],
    "backend": lambda **options: backend.run_model(FORWARD, X, **options)[0],
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_strict_sums_are_exact(way):
    assert_equal(WAYS_IN[way](strict=True), EXACT)


@pytest.mark.parametrize("way", WAYS_IN)
def test_strict_is_a_flag(way):
    with pytest.raises(sw.Error, match="strict"):
        WAYS_IN[way](strict="yes")


@pytest.mark.parametrize("way", WAYS_IN)
def test_the_same_sums_are_otherwise_only_close(way):
    assert 0 < np.linalg.norm(WAYS_IN[way]() - EXACT) < 1e-5 * np.linalg.norm(EXACT)


@pytest.mark.parametrize("strict", [False, True])
def test_a_profile_names_winograd_unless_strict(strict):
    layers = load(FORWARD, strict=strict).profile({"x": X})
    assert any(layer.algorithm.startswith("winograd") for layer in layers) != strict
