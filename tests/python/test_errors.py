import pickle

import ml_dtypes
import numpy as np
import pytest

import stridewise as sw

ROW = np.ones(3, np.float32)
IMAGE = np.ones((1, 4, 5, 5), np.float32)
WEIGHTS = np.ones((6, 4, 3, 3), np.float32)
FLOAT4 = np.zeros(3, ml_dtypes.float4_e2m1fn)


def test_error_is_a_value_error_that_pickles():
    with pytest.raises(ValueError, match="pad") as caught:
        sw.pad(ROW, -2)
    assert type(pickle.loads(pickle.dumps(caught.value))) is sw.Error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1, [2]]}, "x: NumPy cannot read this list"),
        ({"x": None}, "x: expected .* got NoneType"),
        ({"x": np.ones(3, np.complex64)}, "out must have x's type, complex64, got float32"),
        ({"x": np.ones(4, np.complex128)}, r"out must have shape \[6\], got \[5\]"),
        ({"x": ["a", "b"]}, "x: type <U1 is not supported"),
        ({"x": np.ones(3, object)}, "x: type object is not supported"),
        ({"x": np.ones(3, ml_dtypes.int2)}, "x: type int2 is not supported"),
        ({"x": np.ones(3, ">f4")}, "out must have x's type, >f4, got float32"),
        ({"x": np.ones([1] * 9)}, "x: .*at most 8 axes, got 9"),
        ({"x": np.ones((), np.float32)}, "x.* 0"),
        ({"pads": [(1, 1), (1, 1)]}, r"pads: .* the 1 axes; got \[\(1, 1\), \(1, 1\)\]"),
        ({"pads": (1, 2, 3)}, r"pads: expected one \(before, after\) pair.* got \(1, 2, 3\)"),
        ({"x": IMAGE, "pads": (1, 2)}, r"pads: \(1, 2\) pads every axis in NumPy .*\[\(1, 2\)\]"),
        ({"pads": {1: 2}}, "pads: {1: 2} names axis 1, but there are only 1"),
        ({"pads": [(1, 2, 3)]}, r"pads: expected .* got \(1, 2, 3\)"),
        ({"pads": [(1, 1.5)]}, "pads: expected an integer, got 1.5"),
        ({"pads": "same"}, "pads: expected an integer, got 'same'"),
        ({"pads": [(2**63, 0)]}, "pads: 9223372036854775808 is too large"),
        ({"pads": 10**5000}, "pads: a long int is too large"),
        ({"pads": range(10**12)}, "pads: expected at most 8 entries"),
        ({"pads": [(-2, -2)]}, r"\(-2, -2\).*negative"),
        ({"pads": [(2**50, 0)], "out": None}, "too large"),
        ({"mode": "mirror"}, "one of constant, reflect.*'mirror'"),
        ({"mode": "median"}, "NumPy's padding mode 'median' is not supported"),
        ({"mode": "mean", "stat_length": 2}, "mode 'mean' with stat_length is not supported"),
        ({"mode": "reflect", "reflect_type": "odd"}, "reflect_type 'odd' is not supported"),
        ({"mode": None}, "mode: expected a string, got None"),
        ({"x": ROW[:0], "mode": "reflect"}, "empty"),
        ({"value": "1"}, "value: expected a number, got '1'"),
        ({"value": ROW}, r"value: expected a number, one .* got array\(\[1., 1., 1.\]"),
        ({"value": (1, "2")}, "value: expected a number, got '2'"),
        ({"x": np.zeros(3, "M8[D]"), "value": "soon"}, "value: datetime64.* cannot hold 'soon'"),
        ({"value": np.complex64(1)}, "value: type complex64"),
        ({"x": np.uint8([1]), "value": 256, "out": None}, "uint8 cannot hold 256"),
        ({"x": np.int32([1]), "value": 0.5, "out": None}, "int32 cannot hold 0.5"),
        ({"x": np.uint64([1]), "value": 2**64, "out": None}, "uint64 cannot hold"),
        ({"x": np.int64([1]), "value": -(2**63) - 1}, "value: -9223372036854775809 fits neither"),
        ({"value": 10**400}, "value: a long int fits neither"),
        ({"x": FLOAT4, "value": float("nan")}, "value: float4_e2m1 cannot hold nan"),
        ({"dtype": "float7"}, "dtype must be one of .*'float7'"),
        ({"dtype": "hifloat8"}, "hifloat8 needs x to hold uint8 codes, got float32"),
        ({"out": np.ones(4, np.float32)}, r"out.*\[5\].*\[4\]"),
        ({"out": np.ones(5)}, "out.*float32.*float64"),
        ({"x": FLOAT4, "out": np.ones(5, np.uint8)}, "out.*float4_e2m1.*uint8"),
        ({"out": np.frombuffer(bytes(20), np.float32)}, "out is read-only"),
        ({"out": [0] * 5}, "out: expected a NumPy array"),
    ],
)
def test_pad_names_the_fault_and_leaves_out_alone(arguments, message):
    out = np.full(5, 7, np.float32)
    with pytest.raises(sw.Error, match=f"^pad: .*{message}"):
        sw.pad(**{"x": ROW, "pads": 1, "out": out} | arguments)
    assert (out == 7).all()


def through_a_layer(x, out, **arguments):
    return sw.Conv(**arguments)(x, out=out)


@pytest.mark.parametrize("convolve", [sw.conv, through_a_layer])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": IMAGE[0]}, r"x.*\[4, 5, 5\]"),
        ({"x": IMAGE[:, :3]}, "channels"),
        ({"x": IMAGE.astype(np.int32)}, "int32"),
        ({"x": IMAGE.astype(ml_dtypes.float4_e2m1fn)}, "x: .*float4_e2m1"),
        ({"w": WEIGHTS.astype(np.float64)}, "float64; got float32; cast w to float32"),
        ({"x": IMAGE.astype(np.float64)}, "float32; got float64; cast x to float32"),
        ({"x": IMAGE.astype(np.uint8), "w": WEIGHTS.astype(np.float64)}, "cast both to float32"),
        ({"w": WEIGHTS.astype(np.int64)}, "got int64; cast it to float32"),
        ({"bias": np.ones(6)}, "float32; got float64; cast bias to float32"),
        ({"w": None}, "w: expected a NumPy array"),
        ({"w": WEIGHTS.astype(">f4")}, "w: .*byte order"),
        ({"bias": ROW}, "bias.*6.*3"),
        ({"groups": 0}, "groups.*0"),
        ({"groups": 4}, "groups"),
        ({"groups": 1.0}, "groups: expected an integer, got 1.0"),
        ({"strides": 0}, "strides.*0"),
        ({"strides": (1, 1, 1)}, "strides.*3"),
        ({"dilations": 3}, "7.*5"),
        ({"pads": "full"}, "one of valid, same.*'full'"),
        ({"pads": (1, 1, 1, 1)}, "pads.*4"),
        ({"pad_mode": "zeros"}, "'zeros'"),
        ({"pad_value": None}, "pad_value: expected a number, got None"),
        ({"allow_empty": "no"}, "allow_empty: expected .* got 'no'"),
        ({"out": IMAGE.copy()}, r"out.*\[1, 6, 3, 3\].*\[1, 4, 5, 5\]"),
    ],
)
def test_conv_names_the_fault_and_leaves_out_alone(convolve, arguments, message):
    out = np.full((1, 6, 3, 3), 7, np.float32)
    with pytest.raises(sw.Error, match=f"^conv: .*{message}"):
        convolve(**{"x": IMAGE, "w": WEIGHTS, "out": out} | arguments)
    assert (out == 7).all()


@pytest.mark.parametrize("count", [-1, 1025, 2**32 + 1, 1.5])
def test_a_bad_thread_count_changes_nothing(count):
    sw.set_num_threads(3)
    with pytest.raises(sw.Error, match=f"set_num_threads.*{count}"):
        sw.set_num_threads(count)
    assert sw.get_num_threads() == 3


def test_masked_elements_are_refused_in_any_argument():
    plain = np.ones((1, 1, 3), np.float32)
    masked = np.ma.masked_array(plain.copy(), [0, 1, 0])
    for call in [
        lambda: sw.conv(masked, plain),
        lambda: sw.Conv(masked),
        lambda: sw.pad(masked, 1),
        lambda: sw.pad(masked.astype(complex), 1),
        lambda: sw.correlate(masked, plain),
        lambda: sw.pad(plain, 0, out=masked),
    ]:
        with pytest.raises(sw.Error, match=r"masked elements.*filled\(value\)"):
            call()

    # Readers of netCDF wrap every array, though nothing be masked.
    assert sw.conv(np.ma.masked_array(plain), plain).item() == 3
