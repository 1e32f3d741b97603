"""Transposed, fused, quantised and other-precision convolution, against NumPy."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import stridewise as sw
from oracles import assert_values, float64_conv, float64_conv_transpose
from strided import views

GEOMETRY = {"strides": [2, 1], "pads": [(1, 0), (1, 2)], "dilations": [1, 2], "groups": 2}


def reference_conv(x, w, bias):
    return float64_conv(x, w, bias, **GEOMETRY, pad_mode="constant", pad_value=0)


def reference_transpose(x, w, bias):
    return float64_conv_transpose(x, w, bias, **GEOMETRY, output_padding=[0, 0])


# Each with the shape of its weights for 6 input and 10 output channels.
FAMILIES = [
    pytest.param(sw.conv, sw.Conv, reference_conv, (10, 3, 3, 2), id="conv"),
    pytest.param(sw.conv_transpose, sw.ConvTranspose, reference_transpose, (6, 5, 3, 2), id="up"),
]
each_family = pytest.mark.parametrize(("function", "layer", "reference", "weights"), FAMILIES)


def normal(dtype, *shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape).astype(dtype) for shape in shapes]


def every_way(function, layer, x, w, bias, *, residual=None, **options):
    """The results of the function, into `out`, and the same for a layer that was pickled."""
    first = function(x, w, bias, **options, residual=residual)
    restored = pickle.loads(pickle.dumps(layer(w, bias, **options)))
    return [
        first,
        function(x, w, bias, **options, residual=residual, out=np.zeros_like(first, order="F")),
        restored(x, residual=residual),
        restored(x, residual=residual, out=np.zeros_like(first)),
    ]


@st.composite
def transposed_convolutions(draw):
    rank, groups = draw(st.integers(1, 3)), draw(st.integers(1, 3))
    channels, filters = draw(st.integers(1, 5)), draw(st.sampled_from([1, 2, 17]))

    def per_axis(strategy):
        return [draw(strategy) for _ in range(rank)]

    strides = per_axis(st.integers(1, 3))
    options = {
        "strides": strides,
        "pads": per_axis(st.tuples(st.integers(-1, 1), st.integers(-1, 1))),
        "dilations": per_axis(st.integers(1, 2)),
        "groups": groups,
        "output_padding": [draw(st.integers(0, stride - 1)) for stride in strides],
    }
    x = draw(views([2, groups * channels, *per_axis(st.integers(3, 6))], np.float32))
    w = draw(views([groups * channels, filters, *per_axis(st.integers(1, 4))], np.float32))
    return x, w, draw(st.none() | views([groups * filters], np.float32)), options


@settings(max_examples=100)
@given(transposed_convolutions())
def test_transposed_convolution_on_any_views(case):
    x, w, bias, options = case
    expected = float64_conv_transpose(x, w, bias, **options)
    for actual in every_way(sw.conv_transpose, sw.ConvTranspose, x, w, bias, **options):
        assert_allclose(actual, np.float32(expected), atol=1e-5 * abs(expected).max(), strict=True)


@pytest.mark.parametrize(
    ("pads", "expected"),
    [("valid", [1, 2, 13, 20, 30]), ("same", [1, 2, 13, 20]), ("same_lower", [2, 13, 20, 30])],
)
def test_named_pads_of_a_transposed_convolution(pads, expected):
    x, w = np.float32([[[1, 10]]]), np.float32([[[1, 2, 3]]])
    for actual in every_way(sw.conv_transpose, sw.ConvTranspose, x, w, None, strides=2, pads=pads):
        assert_values(actual, [[expected]])


@each_family
@pytest.mark.parametrize(
    ("dtype", "noise"), [(np.float16, 1e-5), (ml_dtypes.bfloat16, 1e-5), (np.float64, 1e-13)]
)
def test_other_precisions_round_once(function, layer, reference, weights, dtype, noise):
    x, w, bias = normal(dtype, (2, 6, 7, 9), weights, 10)
    sums = reference(x, w, np.float64(bias))
    [residual] = normal(dtype, sums.shape)
    half_a_step = float(ml_dtypes.finfo(dtype).eps) / 2

    for actual in every_way(function, layer, x, w, bias, residual=residual, **GEOMETRY):
        assert actual.dtype == dtype
        assert_allclose(np.float64(actual), sums + np.float64(residual), half_a_step, noise)


def normal_distribution(x):
    """Integrates the density, since NumPy has no erf."""
    grid = np.linspace(-8, 8, 160_001)
    density = np.exp(-(grid**2) / 2)
    return np.interp(x, grid, (np.cumsum(density) - density / 2) / density.sum())


@each_family
@pytest.mark.parametrize(
    ("activation", "formula"),
    [
        (None, lambda x: x),
        ("relu", lambda x: np.maximum(x, 0)),
        (("clip", -1, 2.5), lambda x: np.clip(x, -1, 2.5)),
        (("leaky_relu", 0.1), lambda x: np.where(x < 0, 0.1 * x, x)),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("tanh", np.tanh),
        ("silu", lambda x: x / (1 + np.exp(-x))),
        (["hard_sigmoid", 0.2, 0.4], lambda x: np.clip(0.2 * x + 0.4, 0, 1)),
        ("hard_swish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
        ("GELU", lambda x: x * normal_distribution(x)),
    ],
)
def test_the_residual_comes_before_the_activation(
    function, layer, reference, weights, activation, formula
):
    x, w, bias = normal(np.float32, (2, 6, 7, 9), weights, 10)
    sums = reference(x, w, bias)
    residual = normal(np.float32, sums.shape[::-1])[0].T

    options = {"residual": residual, "activation": activation, **GEOMETRY}
    for actual in every_way(function, layer, x, w, bias, **options):
        assert_allclose(actual, np.float32(formula(sums + residual)), atol=1e-5, strict=True)


def random_codes(dtype, shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def integer_case(x_type, w_type, w_zero_point):
    """Operands, their options and the exact sums."""
    x, w = random_codes(x_type, (2, 6, 7, 9)), random_codes(w_type, (10, 3, 3, 2))
    bias = np.arange(-5000, 5000, 1000, np.int32)
    centred = np.float64(w) - np.reshape(w_zero_point, (-1, 1, 1, 1))
    options = {"x_zero_point": 100, "w_zero_point": w_zero_point, **GEOMETRY}
    return (x, w, bias), options, reference_conv(np.float64(x) - 100, centred, bias)


@pytest.mark.parametrize("x_type", [np.int8, np.uint8])
@pytest.mark.parametrize("w_type", [np.int8, np.uint8])
@pytest.mark.parametrize("w_zero_point", [0, np.uint8(7), np.arange(10) * 13])
def test_integer_sums_are_exact(x_type, w_type, w_zero_point):
    operands, options, sums = integer_case(x_type, w_type, w_zero_point)
    for actual in every_way(sw.conv, sw.Conv, *operands, **options):
        assert_array_equal(actual, np.int32(sums), strict=True)


@pytest.mark.parametrize(
    ("keywords", "dtype", "lowest"),
    [
        ({"y_zero_point": 9}, np.uint8, 0),
        ({"y_zero_point": np.int8(9)}, np.int8, -128),
        ({"y_zero_point": 9, "y_dtype": "int8"}, np.int8, -128),
        ({"y_zero_point": 9, "y_dtype": np.dtype("i1")}, np.int8, -128),
        ({"y_zero_point": 9, "y_dtype": np.int8, "activation": "relu"}, np.int8, 9),
    ],
)
def test_requantisation(keywords, dtype, lowest):
    operands, options, sums = integer_case(np.uint8, np.int8, 0)

    # Powers of two make every product exact, so that there is one right answer.
    w_scale = 2.0 ** -np.arange(10)
    steps = np.rint(sums * 0.5 * w_scale[:, None, None] / 4)
    expected = np.clip(steps + 9, lowest, np.iinfo(dtype).max).astype(dtype)

    options |= {"x_scale": 0.5, "w_scale": w_scale, "y_scale": 4, **keywords}
    for actual in every_way(sw.conv, sw.Conv, *operands, **options):
        assert_array_equal(actual, expected, strict=True)


@each_family
def test_either_direction_takes_integers(function, layer, reference, weights):
    x, w = random_codes(np.uint8, (2, 6, 7, 9)), random_codes(np.int8, weights)
    bias = np.arange(-5000, 5000, 1000, np.int32)
    sums = reference(np.float64(x) - 100, np.float64(w) - 3, bias)

    options = {"x_zero_point": 100, "w_zero_point": 3, **GEOMETRY}
    for actual in every_way(function, layer, x, w, bias, **options):
        assert_array_equal(actual, np.int32(sums), strict=True)

    expected = np.clip(np.rint(sums / 256) + 9, 0, 255).astype(np.uint8)
    for actual in every_way(function, layer, x, w, bias, y_scale=256, y_zero_point=9, **options):
        assert_array_equal(actual, expected, strict=True)


@each_family
@pytest.mark.parametrize(
    ("activation", "formula"),
    [
        (None, lambda x: x),
        ("relu", lambda x: np.maximum(x, 0)),
        ("silu", lambda x: x / (1 + np.exp(-x))),
    ],
)
def test_a_requantised_layer_adds_its_residual_before_any_activation(
    function, layer, reference, weights, activation, formula
):
    x, w = random_codes(np.uint8, (2, 6, 7, 9)), random_codes(np.int8, weights)
    sums = reference(np.float64(x) - 100, np.float64(w), None)
    residual = random_codes(np.int8, sums.shape[::-1]).T
    real = formula(sums * 0.02 * 0.003 + (np.float64(residual) + 7) * 0.015)
    steps = np.clip(real / 0.03 + 120, 0, 255)
    assert steps.std() > 20

    options = {"x_scale": 0.02, "x_zero_point": 100, "w_scale": 0.003, "activation": activation}
    options |= {"residual": residual, "residual_scale": 0.015, "residual_zero_point": -7}
    options |= {"y_scale": 0.03, "y_zero_point": 120, **GEOMETRY}
    for actual in every_way(function, layer, x, w, None, **options):
        assert actual.dtype == np.uint8
        assert_allclose(actual, steps, rtol=0, atol=0.501)


@pytest.mark.parametrize(
    ("options", "dtype", "message"),
    [
        ({}, np.int32, "int32 sums take no residual"),
        ({"y_scale": 1}, np.float32, "type int8 or uint8; got"),
        ({"y_scale": 1, "residual_zero_point": -1}, np.uint8, "residual_zero_point"),
        ({"y_scale": 1, "residual_scale": -1}, np.uint8, "residual_scale must be finite"),
    ],
)
def test_an_integer_residual_is_checked(options, dtype, message):
    one = np.ones((1, 1, 1), np.uint8)
    with pytest.raises(sw.Error, match=message):
        sw.conv(one, one, residual=one.astype(dtype), **options)


def test_x_padding_fills_borders_and_gaps_and_is_not_subtracted():
    x, w = np.int8([[[1, 2]]]), np.int8([[[1, 10]]])
    for actual in every_way(sw.conv, sw.Conv, x, w, None, pads=1, x_padding=5):
        assert_values(actual, [[[15, 21, 52]]])
    for actual in every_way(
        sw.conv_transpose, sw.ConvTranspose, x, w, None, strides=3, x_padding=5
    ):
        assert_values(actual, [[[51, 15, 55, 52, 25]]])
    with pytest.raises(sw.Error, match="x_padding"):
        sw.conv(x, w, x_padding=128)


def test_ties_round_to_even():
    x, one = np.int8([[[-3, -1, 1, 3, 5]]]), np.int8([[[1]]])
    assert_values(sw.conv(x, one, y_scale=2, y_dtype="int8"), [[[-2, 0, 0, 2, 2]]])


def test_pytorch_agrees():
    torch = pytest.importorskip("torch")
    x, w = map(torch.from_numpy, normal(np.float64, (1, 4, 5, 6), (4, 3, 3, 3)))
    expected = torch.nn.functional.conv_transpose2d(x, w, None, 2, 1, 1, 2).relu()
    actual = sw.conv_transpose(
        x, w, strides=2, pads=1, output_padding=1, groups=2, activation="relu"
    )
    torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize(
    ("dtype", "keywords", "cause"),
    [
        (np.float32, {"activation": "swoosh"}, "activation must be one of clip, gelu"),
        (np.float32, {"activation": "leaky_relu"}, r"expected \('leaky_relu', slope\)"),
        (np.float32, {"activation": ("relu", 6)}, r"expected 'relu', got \('relu', 6\)"),
        (np.float32, {"activation": ()}, "activation: expected a string"),
        (np.float32, {"activation": ("clip", 0, "six")}, "activation: expected a number"),
        (np.float32, {"residual": np.ones((1, 1, 2), np.float32)}, "residual"),
        (np.float32, {"residual": np.ones((1, 1, 1))}, "residual"),
        (np.float32, {"y_scale": 2}, "int8"),
        (np.uint8, {"x_zero_point": 256}, "x_zero_point"),
        (np.uint8, {"x_zero_point": 1.5}, "x_zero_point"),
        (np.uint8, {"w_zero_point": [1, 2]}, "w_zero_point"),
        (np.uint8, {"y_scale": 0}, "y_scale"),
        (np.uint8, {"y_dtype": "int8"}, "needs y_scale"),
        (np.uint8, {"y_scale": 1, "y_dtype": np.int16}, "int16"),
        (np.uint8, {"activation": "tanh"}, "activation"),
        (np.uint8, {"residual": np.ones((1, 1, 1), np.int32)}, "residual"),
    ],
)
def test_refusals(dtype, keywords, cause):
    one = np.ones((1, 1, 1), dtype)
    with pytest.raises(sw.Error, match=cause):
        sw.conv(one, one, **keywords)


def test_a_transposed_convolution_names_itself_in_errors():
    one = np.ones((1, 1, 1), np.float32)
    with pytest.raises(sw.Error, match=r"^conv_transpose: output_padding: expected an integer"):
        sw.conv_transpose(one, one, output_padding="1")
    with pytest.raises(sw.Error, match=r"^conv_transpose: .*int16"):
        sw.conv_transpose(np.int16(one), np.int16(one))
