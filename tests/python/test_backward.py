"""The gradients on NumPy's arrays. The C++ tests force each algorithm."""

import ml_dtypes
import numpy as np
import pytest

import stridewise as sw


def operands(dtype=np.float32):
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((2, 4, 9, 8)), rng.standard_normal((6, 2, 3, 2))
    return [array.astype(dtype) for array in (rng.standard_normal((2, 6, 5, 9)), x, w)]


OPTIONS = {"strides": (2, 1), "pads": 1, "groups": 2, "pad_mode": "reflect"}


def expected_gradients(dy, x, w):
    dy, x, w = (array.astype(np.float64) for array in (dy, x, w))
    rows, columns = (np.pad(np.arange(size), 1, "reflect") for size in x.shape[2:])
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    for m, c, i, j in np.ndindex(w.shape):
        window = (slice(None), m // 3 * 2 + c, *np.ix_(rows[i : i + 9 : 2], columns[j : j + 9]))
        dw[m, c, i, j] = (dy[:, m] * x[window]).sum()
        np.add.at(dx, window, dy[:, m] * w[m, c, i, j])
    return dx, dw, dy.sum((0, 2, 3))


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [(np.float64, 1e-13), (np.float32, 1e-5), (np.float16, 2**-11), (ml_dtypes.bfloat16, 2**-8)],
)
def test_each_type_is_rounded_once(dtype, tolerance):
    given = operands(dtype)
    gradients = sw.conv_backward(*given, **OPTIONS)
    for actual, expected in zip(gradients, expected_gradients(*given), strict=True):
        assert actual.dtype == dtype
        margin = min(tolerance, 1e-5)
        np.testing.assert_allclose(actual.astype(np.float64), expected, tolerance, margin)


def test_only_the_wanted_gradients_are_made():
    dx, dw, db = sw.conv_backward(*operands(), wanted=(False, True, False), **OPTIONS)
    assert dx is None
    assert db is None
    np.testing.assert_allclose(dw, expected_gradients(*operands())[1], atol=1e-5)


def test_gradients_go_to_any_views():
    dy, x, w = operands()
    out = np.zeros((8, 9, 4, 2), np.float32).T, None, np.zeros(12, np.float32)[::-2]
    results = sw.conv_backward(dy, x, w, out=out, **OPTIONS)
    assert all(result is given for result, given in zip(results, out, strict=True))
    dx, _, db = expected_gradients(dy, x, w)
    np.testing.assert_allclose(out[0], dx, atol=1e-5)
    np.testing.assert_allclose(out[2], db, atol=1e-5)


def test_a_refused_output_leaves_the_others_alone():
    dy, x, w = operands()
    dx = np.zeros_like(x)
    with pytest.raises(sw.Error, match=r"conv_backward: dw: out .* overlaps w"):
        sw.conv_backward(dy, x, w, out=(dx, w, None), **OPTIONS)
    with pytest.raises(sw.Error, match="wanted: expected three entries"):
        sw.conv_backward(dy, x, w, wanted=True, **OPTIONS)
    assert not dx.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sw.conv(x, x, stride=2, padding=1), "write strides= for stride=, pads= for"),
        (lambda x: sw.Conv(x, padding_mode="reflect"), "Conv: write pad_mode= for padding_mode="),
        (lambda x: sw.conv_transpose(x, x, None, 2), "strides, pads, .* are keywords"),
        (lambda x: sw.conv_backward(x, x, x, dilation=2), "write dilations= for dilation="),
        (lambda x: sw.pad(x, pad=(1, 1)), "pad: write pads= for pad="),
    ],
)
def test_pytorchs_keywords_get_ours_in_reply(call, message):
    with pytest.raises(TypeError, match=message):
        call(np.ones((1, 1, 1), np.float32))


@pytest.mark.parametrize(("theirs", "ours"), [("replicate", "edge"), ("circular", "wrap")])
def test_pytorchs_modes_get_ours_in_reply(theirs, ours):
    with pytest.raises(sw.Error, match=f"'{theirs}' is '{ours}' here"):
        sw.pad(np.ones(3), 1, theirs)
