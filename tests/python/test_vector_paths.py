"""Operators with kernels of their own, against NumPy, on sizes that cross vectors' edges."""

import numpy as np
import pytest

import stridewise as sw
from single_nodes import RNG, Node, normal

SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, -0.5, 2, 3, -3, 4, 1e-42, 3e38, np.inf, -np.inf, np.nan])


def test_powers_are_within_two_ulp():
    x = np.exp(RNG.uniform(-85, 85, 100_000)).astype(np.float32)
    x[::2] = RNG.uniform(0.5, 2, 50_000)
    y = np.float32(RNG.uniform(-85, 85, x.shape) / np.log(np.float64(x)))
    y[:1000], x[:1000] = RNG.integers(-9, 9, 1000), normal(1000)
    np.testing.assert_array_max_ulp(Node("Pow", x, y).run()[0], np.float32(np.float64(x) ** y), 2)


def test_powers_have_the_special_cases_of_c():
    x, y = np.meshgrid(SPECIAL, SPECIAL)
    with np.errstate(all="ignore"):
        expected = np.float32(np.float64(x) ** y)
    [actual] = Node("Pow", x, y).run()
    np.testing.assert_allclose(actual, expected, rtol=3e-7, atol=2e-45)
    known = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[known]), np.signbit(expected[known]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("shapes", [((70,), (70,)), ((9, 1), (131,)), ((4, 3), ()), ((), (3, 67))])
def test_comparisons(dtype, shapes):
    if dtype.startswith("float"):
        pool = SPECIAL.astype(dtype)
    else:
        pool = np.array([np.iinfo(dtype).min, 0, 1, 100, np.iinfo(dtype).max], dtype)
    x, y = (RNG.choice(pool, shape) for shape in shapes)
    functions = {"Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal}
    functions |= {"Greater": np.greater, "GreaterOrEqual": np.greater_equal}
    for name, function in functions.items():
        Node(name, x, y).gives(function(x, y), other_types=False)


@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_extremes_place(axis, last):
    for pool in (SPECIAL, SPECIAL[:-1], SPECIAL[:2], np.float32([-np.inf]), normal(999)):
        x = RNG.choice(pool, (3, 21, 1100))
        for name, search in (("ArgMax", np.argmax), ("ArgMin", np.argmin)):
            found = search(np.flip(x, axis) if last else x, axis, keepdims=True)
            expected = x.shape[axis] - 1 - found if last else found
            Node(name, x, axis=axis, select_last_index=last).gives(expected, other_types=False)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("scale", np.float32([0.1, 1 / 3, 0.0174, 3e-15, 7e14, 1e-30]))
def test_quantising_rounds_the_true_quotient_even_beside_ties(dtype, scale):
    ties = np.float32((np.arange(-300, 300) + 0.5) * np.float64(scale))
    beside = (ties.view(np.int32) + np.arange(-3, 4, dtype=np.int32)[:, None]).view(np.float32)
    x = np.concatenate([beside.ravel(), SPECIAL])
    with np.errstate(over="ignore"):
        codes = np.clip(np.rint(x / scale) + 7, np.iinfo(dtype).min, np.iinfo(dtype).max)
    expected = np.nan_to_num(codes).astype(dtype)
    Node("QuantizeLinear", x, scale, dtype(7)).gives(expected, other_types=False)


@pytest.mark.parametrize(
    ("x", "w"),
    [
        ((2, 24, 90, 120), (24, 1, 2, 2)),
        ((1, 40, 5, 4), (40, 3, 16, 16)),
        ((3, 5, 7000), (5, 24, 3)),
        ((1, 4, 30, 9, 11), (4, 6, 2, 1, 3)),
    ],
)
def test_transposed_windows_that_do_not_overlap(x, w):
    layer = Node("ConvTranspose", normal(*x), normal(*w), normal(w[1]), strides=w[2:])
    layer.gives()
    feeds, constants = layer.first_and_others()
    model = sw.Model(layer.model(feeds, constants))
    assert model.profile(feeds)[0].algorithm == "patches"
