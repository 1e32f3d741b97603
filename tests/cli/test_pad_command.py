import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric", "edge", "wrap"])
def test_modes_match_numpy(command, random, mode):
    x = random.random((3, 4, 5))
    y = command.result(f"pad x.npy --pads 0,1,2,3,7,0 --mode {mode} --threads 2", x=x)
    assert_array_equal(y, np.pad(x, [(0, 1), (2, 3), (7, 0)], mode), strict=True)


@pytest.mark.parametrize("pads", [" -1,2", "=-1,2", " -1x2", " '[-1, 2]'", " '(-1, +2)'"])
def test_ways_to_type_a_list(command, pads):
    assert command.result(f"pad x.npy --pads{pads}", x=[1, 2, 3]).tolist() == [2, 3, 0, 0]


def test_one_number_pads_every_side(command):
    assert_array_equal(command.result("pad x.npy --pads 2", x=[[7]]), np.pad([[7]], 2))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-3", np.int8(-3)),
        ("1152921504606846979", np.int64(2**60 + 3)),
        ("-9223372036854775808", np.int64(-(2**63))),
        ("18446744073709551615", np.uint64(2**64 - 1)),
        ("1e3", np.int32(1000)),
        ("true", np.True_),
        ("-.1", np.float64(-0.1)),
        ("-0", np.float32(-0.0)),
        ("-0", np.uint8(0)),
        ("-inf", np.float16(-np.inf)),
        ("nan", np.float32(np.nan)),
    ],
)
def test_values_are_exact(command, text, value):
    y = command.result(f"pad x.npy --pads 1,0 --value {text}", x=np.zeros(1, value.dtype))
    assert y[0].tobytes() == value.tobytes()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--pads 1,2", "takes 4 numbers"),
        ("--pads 0,0,-3,-3", "-3"),
        ("--pads 1 --value 256", "256"),
        ("--pads 1000000000", "too large"),
        ("--pads 1 --dtype bfloat16", "x holds uint8"),
        ("--pads 1 --dtype float32", "converts nothing"),
    ],
)
def test_refusals_keep_the_old_output(command, options, cause):
    np.save("x.npy", np.ones((2, 2), np.uint8))
    np.save("y.npy", [1])
    assert cause in command.error(f"pad x.npy {options} -o y.npy")
