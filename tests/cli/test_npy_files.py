import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

COPY = "pad x.npy --pads 0"


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize(
    "name", ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
)
def test_types_in_either_byte_order(command, order, name):
    x = np.arange(6).reshape(2, 3).astype(name)
    assert_array_equal(command.result(COPY, x=x.astype(order + name)), x, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_versions_and_orders(command, random, version, order):
    x = np.array(random.random((2, 3, 4, 5)), order=order)
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    assert_array_equal(command.result(COPY), x, strict=True)


def test_empty_arrays(command):
    assert command.result(COPY, x=np.empty((0, 3))).shape == (0, 3)
    assert command.result("pad x.npy --pads 1,0,0,0 --value 2").tolist() == [[2, 2, 2]]


@pytest.mark.parametrize("as_codes", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bfloat16", ml_dtypes.bfloat16),
        ("float8_e5m2", ml_dtypes.float8_e5m2),
        ("float8_e4m3fn", ml_dtypes.float8_e4m3fn),
        ("float8_e8m0", ml_dtypes.float8_e8m0fnu),
        ("float4_e2m1", ml_dtypes.float4_e2m1fn),
    ],
)
def test_narrow_types_come_back_as_codes(command, name, dtype, as_codes):
    x = np.array([[0.5, 1, 2], [4, 2, 1], [1, 1, 4]], dtype).T
    codes = f"u{x.itemsize}"
    y = command.result(
        f"pad x.npy --pads 1 --value 2 --dtype {name}", x=x.view(codes) if as_codes else x
    )
    expected = np.pad(x.astype(float), 1, constant_values=2).astype(dtype)
    assert_array_equal(y, expected.view(codes), strict=True)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.array([None]), "objects"),
        (np.array([1j]), "complex"),
        (np.array(["text"]), "strings"),
        (np.array([1], "datetime64[s]"), "dates"),
        (np.zeros(1, "i4,f4"), "structured"),
        (np.zeros(1, ml_dtypes.bfloat16), "--dtype bfloat16"),
    ],
)
def test_unsupported_arrays(command, x, cause):
    np.save("x.npy", x)
    assert cause in command.error(f"{COPY} -o y.npy")


def test_other_files(command):
    np.savez("x.npz", x=[1])
    Path("text").write_text("1, 2, 3")
    Path("empty").touch()

    for name, cause in [
        ("x.npz", "zip archive"),
        ("text", "not a .npy, PNG or JPEG"),
        ("empty", "is empty"),
        ("missing", "No such file"),
        (".", "Is a directory"),
    ]:
        message = command.error(f"pad {name} --pads 0 -o y.npy")
        assert message.startswith(f"stridewise: {name}: ")
        assert cause in message


def test_pipes(command, random):
    x = random.random(100_000)
    saved = io.BytesIO()
    np.save(saved, x)

    line = "pad /dev/stdin --pads 1 -o /dev/stdout"
    output = command.run(line, input=saved.getvalue()).stdout
    assert_array_equal(np.load(io.BytesIO(output)), np.pad(x, 1))
    assert "truncated" in command.error(line, input=saved.getvalue()[:-1])
