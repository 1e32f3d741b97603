"""Pickles that a release wrote must open in every later one. The files are never written again.

Those of format version 1 were made by commit 7da4692, from the arrays and options below.
"""

import pickle
from pathlib import Path

import numpy as np

import stridewise as sw
from onnx_models import assert_equal, counting
from oracles import float64_conv, float64_conv_transpose

X = counting(1, 4, 5, 6) % 7
W = counting(4, 2, 3, 2) % 5 - 2
BIAS = counting(4)
GEOMETRY = {"strides": [2, 1], "pads": [(1, 2), (0, 1)], "dilations": [1, 2], "groups": 2}


def stored(name):
    return pickle.loads((Path(__file__).with_name("pickles") / f"{name}-1.pickle").read_bytes())


def test_conv():
    sums = float64_conv(X, W, BIAS, **GEOMETRY, pad_mode="reflect", pad_value=0)
    assert_equal(stored("Conv")(X), np.float32(sums.clip(0)))


def test_quantised_conv():
    sums = float64_conv(X - 3, W - 1, BIAS, **GEOMETRY, pad_mode="constant", pad_value=0)
    codes = np.rint(sums * 0.5 * 0.25 / 0.5) + 100
    assert_equal(stored("Conv-quantised")(np.uint8(X)), np.uint8(codes))


def test_conv_transpose():
    sums = float64_conv_transpose(X, W, BIAS, **GEOMETRY, output_padding=[1, 0])
    assert_equal(stored("ConvTranspose")(X), np.float32(sums.clip(0)))


def test_model():
    """A Conv and a Relu, whose weights were in a file of their own, with `optimize=False`."""
    model = stored("Model")
    assert model.inputs == [sw.Port("x", "float32", X.shape)]
    assert [layer.type for layer in model.profile({"x": X})][:2] == ["Conv", "Relu"]

    sums = float64_conv(X, W, BIAS, **GEOMETRY, pad_mode="constant", pad_value=0)
    assert_equal(model.run({"x": X})[0], np.float32(sums.clip(0)))
