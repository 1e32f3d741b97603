"""Each option reaches the library. Small whole numbers keep the sums exact."""

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

from models import save_model


def reference(x, w, *, pads=0, strides=(1, 1), dilations=(1, 1), **border):
    x = np.pad(x, [(0, 0), (0, 0), *np.broadcast_to(pads, (2, 2))], **border)
    spans = (np.array(w.shape[2:]) - 1) * dilations + 1
    windows = sliding_window_view(x, spans, axis=(2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    return np.einsum("nchwrs,mcrs->nmhw", windows, w)


@pytest.fixture
def x(random):
    return random.integers(-9, 9, (2, 4, 7, 8)).astype(np.float32)


@pytest.fixture
def w(random):
    return random.integers(-9, 9, (6, 4, 3, 2)).astype(np.float32)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--strides 2 --pads 1", {"strides": (2, 2), "pads": 1}),
        ("--strides 1x2 --dilations 2,3", {"strides": (1, 2), "dilations": (2, 3)}),
        ("--pads 1,2", {"pads": [(1, 1), (2, 2)]}),
        ("--pads 0,1,2,3", {"pads": [(0, 1), (2, 3)]}),
        ("--pads valid", {}),
        ("--pads same", {"pads": [(1, 1), (0, 1)]}),
        ("--pads SAME_LOWER", {"pads": [(1, 1), (1, 0)]}),
        ("--pads 2 --pad-mode reflect", {"pads": 2, "mode": "reflect"}),
        ("--pads 1 --pad-value -2.5", {"pads": 1, "constant_values": -2.5}),
    ],
)
def test_options(command, x, w, flags, options):
    y = command.result(f"conv x.npy w.npy {flags}", x=x, w=w)
    assert_array_equal(y, reference(x, w, **options), strict=True)


def test_groups_and_bias(command, x, w):
    w, bias = w[:, :2], np.arange(6)
    y = command.result("conv x.npy w.npy --groups 2 --bias b.npy", x=x, w=w, b=bias)

    halves = [reference(x[:, :2], w[:3]), reference(x[:, 2:], w[3:])]
    assert_array_equal(y, np.concatenate(halves, axis=1) + bias[:, None, None])


def test_two_pads_on_one_axis_are_before_and_after(command):
    y = command.result("conv x.npy w.npy --pads -1,2", x=[[[1, 2, 3]]], w=[[[1, 1]]])
    assert y.tolist() == [[[5, 3, 0]]]


@pytest.mark.parametrize(
    ("x_type", "w_type"), [("i1", "i1"), ("i8", "f8"), ("f4", "f8"), ("f2", "f4"), (">f4", "i4")]
)
def test_mixed_and_integer_types_give_float32(command, x, w, x_type, w_type):
    y = command.result("conv x.npy w.npy", x=x.astype(x_type), w=w.astype(w_type))
    assert_array_equal(y, reference(x, w), strict=True)


@pytest.mark.parametrize("w_type", ["f8", "f4", "i8"])
def test_a_float64_input_keeps_its_precision(command, x, w, w_type):
    x = np.float64(x) + 2**-30  # Float32 would lose the fraction.
    y = command.result("conv x.npy w.npy --pads 1", x=x, w=w.astype(w_type))
    assert_array_equal(y, reference(x, w, pads=1), strict=True)


@pytest.mark.parametrize(
    ("x", "w", "bias"),
    [
        (np.int32([2**24 + 1, 5]), [1.0, 0.0], 0),
        (np.uint64([2**52 + 1, 2]), [1, 0], 0),
        (np.uint16([65535, 65534]), [257, 1], 0),
        (np.int8([1, 1]), [1, 1], 2**24 + 1),
        (np.float32([1, 0]), [2**24 + 1, 1], 0),
    ],
)
def test_large_integers_are_exact(command, x, w, bias):
    y = command.result("conv x.npy w.npy --bias b.npy", x=x[None, None], w=[[w]], b=[bias])
    assert y.tolist() == [[[int(x[0]) * int(w[0]) + int(x[1]) * int(w[1]) + bias]]]


def test_integers_that_float64_would_round_are_refused(command):
    np.save("x.npy", [[[2**53 + 1]]])
    np.save("w.npy", [[[1]]])
    assert "2^53" in command.error("conv x.npy w.npy -o y.npy")


def test_float16_is_summed_in_float32(command):
    x, w = np.float16([[[2048, 1, 1, -2047]]]), np.ones((1, 1, 4), np.float16)
    y = command.result("conv x.npy w.npy --bias b.npy", x=x, w=w, b=np.float16([0.5]))
    assert_array_equal(y, np.float16([[[3.5]]]), strict=True)


def test_bfloat16_codes_give_bfloat16_codes(command, x, w):
    x, w = x.astype(ml_dtypes.bfloat16), w.astype(ml_dtypes.bfloat16)
    y = command.result("conv x.npy w.npy --dtype bfloat16", x=x, w=w)
    expected = reference(np.float32(x), np.float32(w)).astype(ml_dtypes.bfloat16)
    assert_array_equal(y, expected.view(np.uint16), strict=True)


def test_dtype_applies_to_the_inputs_that_hold_codes(command, x, w):
    bfloat16_codes = (w.view(np.uint32) >> 16).astype(np.uint16)
    y = command.result("conv x.npy w.npy --dtype bfloat16", x=x, w=bfloat16_codes)
    assert_array_equal(y, reference(x, w), strict=True)


def test_an_empty_result_must_be_asked_for(command, x, w):
    line = "conv x.npy w.npy --dilations 4,1"
    assert command.result(f"{line} --allow-empty", x=x, w=w).shape == (2, 6, 0, 7)
    assert "9" in command.error(f"{line} -o y.npy")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--groups 3", "groups"),
        ("--strides 0", "stride"),
        ("--pads 1,2,3", "got 3"),
        ("--bias w.npy", "bias"),
        ("--bias missing.npy", "missing.npy: cannot open"),
    ],
)
def test_refusals(command, x, w, flags, cause):
    np.save("x.npy", x)
    np.save("w.npy", w)
    assert cause in command.error(f"conv x.npy w.npy {flags} -o y.npy")


@pytest.mark.parametrize("line", ["conv x.npy w.npy", "run model.onnx x.npy w.npy"])
def test_only_strict_sums_are_exact(command, random, line):
    x = random.integers(-9, 9, (1, 64, 50, 50)).astype(np.float32)
    w = random.integers(-9, 9, (64, 64, 3, 3)).astype(np.float32) / 8
    save_model([("Conv", ["x", "w"], ["y"])], {"x": x.shape, "w": w.shape}, ["y"])
    assert_array_equal(command.result(f"{line} --strict", x=x, w=w), reference(x, w), strict=True)
    assert not np.array_equal(command.result(line), reference(x, w))
