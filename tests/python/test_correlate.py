"""`sw.correlate` against `scipy.ndimage.correlate`."""

import pickle
import platform

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import stridewise as sw
from oracles import assert_values
from strided import views

MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
GRID_MODES = ["grid-mirror", "grid-constant", "grid-wrap"]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
TYPES = [*INTEGERS, np.float32, np.float64]

IMAGE = np.arange(20.0).reshape(4, 5)
KERNEL = np.arange(6.0).reshape(2, 3)

# Elsewhere SciPy's compiler fuses products, and casts what does not fit in another way.
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="SciPy rounds differently")


def assert_as_scipy(*arguments, **keywords):
    np.testing.assert_array_equal(
        sw.correlate(*arguments, **keywords), ndimage.correlate(*arguments, **keywords), strict=True
    )


@st.composite
def calls(draw, dtype):
    rank = draw(st.integers(1, 3))
    shape = [draw(st.integers(1, [300, 70, 18][rank - 1])) for _ in range(rank)]
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    image = draw(views(shape, dtype, writable=True))
    if image.dtype.kind == "f" or image.itemsize == 8:
        image[...] = 1000 * random.random(shape)

    # From eight times an axis on, SciPy's "reflect" reads outside the image.
    taps = [draw(st.integers(1, min(7 * size, [40, 9, 5][rank - 1]))) for size in shape]
    kernel = random.standard_normal(taps) * (random.random(taps) < 0.8)
    return {
        "input": image,
        "weights": draw(st.sampled_from([kernel, kernel.astype(np.float32), np.int8(3 * kernel)])),
        "mode": draw(st.sampled_from(MODES + GRID_MODES)),
        "cval": draw(st.sampled_from([0, -3.25, 1000])),
        "origin": [draw(st.integers(-(count // 2), (count - 1) // 2)) for count in taps],
    }


@needs_x86
@pytest.mark.parametrize("dtype", TYPES)
@settings(max_examples=40)
@given(data=st.data())
def test_has_scipys_bits_for_any_view_and_output(dtype, data):
    call = data.draw(calls(dtype))
    assert_as_scipy(**call)

    out = data.draw(views(call["input"].shape, data.draw(st.sampled_from(TYPES)), writable=True))
    assert_as_scipy(**call, output=out.dtype)
    assert sw.correlate(**call, output=out) is out
    np.testing.assert_array_equal(out, ndimage.correlate(**call, output=out.dtype))


@needs_x86
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "taps"),
    [
        ((500, 700), (4, 7)),
        ((300, 400, 3), (3, 3, 1)),
        ((40, 50, 60), (3, 2, 3)),
        ((60_000, 2), (5, 2)),
        ((200_000,), (9,)),
    ],
)
def test_an_image_of_many_blocks_is_the_same_on_any_threads(shape, taps, mode):
    random = np.random.default_rng(0)
    image, kernel = random.integers(0, 256, shape, np.uint8), random.random(taps) / 10
    for threads in (1, 3):
        sw.set_num_threads(threads)
        assert_as_scipy(image, kernel, np.float32, mode, 0.5)


@needs_x86
@pytest.mark.parametrize("side", [3, 5, 7])
def test_a_box_filter_drops_the_same_fractions(side):
    flats = np.repeat(np.arange(256, dtype=np.uint8), side)[:, None].repeat(side, 1)
    assert_as_scipy(flats, np.full((side, side), 1 / side**2))


@needs_x86
@pytest.mark.parametrize("dtype", INTEGERS)
def test_sums_that_do_not_fit_are_cast_alike(dtype):
    sizes = np.array([0.5, 1.5, 255.9, 256, 7e4, 2**31 - 0.5, 2**31, 5e9, 1e19, 1e30, np.inf])
    assert_as_scipy(np.concatenate([sizes, -sizes]), [1], dtype)


@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("reflect", "symmetric"), ("mirror", "reflect"), ("nearest", "edge"), ("wrap", "wrap")],
)
@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_kernel_may_be_many_times_the_image(mode, numpy_mode, size):
    image, kernel = np.arange(1, size + 1), np.arange(50) % 7
    expected = np.correlate(np.pad(image, (25, 24), numpy_mode), kernel)
    assert_values(sw.correlate(image, kernel, mode=mode), expected.tolist())


@pytest.mark.parametrize("weight", [0, -0.0, 1e-17, np.nan])
def test_a_weight_that_scipy_leaves_out_hides_a_nan(weight):
    image = np.array([1, np.nan, 3, np.inf, 5])
    assert_as_scipy(image, [1, weight, 1])
    assert sw.correlate(image, [1, weight, 1])[1] == 4
    assert_values(sw.correlate(image, [weight]), [0] * 5)


@pytest.mark.parametrize(
    ("taps", "axes", "origin"),
    [
        ((3,), 1, 1),
        ((2, 3), (0, -1), (-1, 1)),
        ((2, 3), (2, 0), (1, -1)),
        ((2, 3, 1), (1, 2, 0), (-1, 1, 0)),
    ],
)
def test_axes_choose_what_is_filtered(taps, axes, origin):
    random = np.random.default_rng(0)
    image, kernel = random.integers(0, 99, (4, 5, 6)), random.integers(-9, 9, taps)
    assert_as_scipy(image, kernel, origin=origin, axes=axes)


@pytest.mark.parametrize("output", [None, "uint8", float, np.int16, np.dtype(">f4")])
@pytest.mark.parametrize(
    "image", [IMAGE.tolist(), IMAGE.astype(">i2"), IMAGE.astype(">f8"), IMAGE[:0], IMAGE[:1, :1]]
)
def test_takes_what_numpy_can_read(image, output):
    assert_as_scipy(image, KERNEL.tolist(), output)


def test_a_mask_can_be_grown_or_counted():
    assert_values(sw.correlate([False, True, True, False, False], [1, 1, 0]), [0, 1, 1, 1, 0])
    assert_as_scipy(IMAGE % 3 == 0, np.ones((3, 3), bool), np.uint8)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_conjugate_the_kernel(dtype):
    image, kernel = (IMAGE + 1j * IMAGE[::-1]).astype(dtype), KERNEL - 2j * KERNEL[::-1]
    assert_as_scipy(image, kernel, mode="constant", cval=1 - 2j)
    assert_as_scipy(image, KERNEL)
    assert_as_scipy(image.real, kernel, mode="constant", cval=3)
    assert_as_scipy(IMAGE, KERNEL.astype(dtype), dtype)

    out = np.empty_like(image)
    assert sw.correlate(image, kernel, out) is out
    np.testing.assert_array_equal(out, ndimage.correlate(image, kernel))


@pytest.mark.parametrize("dtype", ["f8", "u1", ">f4"])
def test_the_output_may_be_the_image(dtype):
    image = np.random.default_rng(0).integers(0, 9, (300, 400)).astype(dtype)
    expected = ndimage.correlate(image, KERNEL)
    assert sw.correlate(image, KERNEL, image) is image
    np.testing.assert_array_equal(image, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": IMAGE.astype(np.float16)}, "image must hold .* got float16, so use float32"),
        ({"image": [[1], [2, 3]]}, "image: NumPy cannot read this list"),
        ({"image": 1.0}, "image must have at least one axis"),
        ({"kernel": [1, 2]}, r"kernel must have 2 axes.* got shape \[2\]"),
        ({"kernel": [[]]}, r"none of them empty.* got shape \[1, 0\]"),
        ({"kernel": [[1j]]}, "output must be complex like the arguments, got float64"),
        ({"mode": "edge"}, "mode must be one of reflect, constant, nearest.* got 'edge'"),
        ({"mode": ["wrap", "wrap"]}, r"mode: expected a string, got \['wrap', 'wrap'\]"),
        ({"cval": 1j}, "cval: expected a number, got 1j"),
        ({"origin": 1}, "origin must be from -1 to 0 for the 2 taps along axis 0, got 1"),
        ({"origin": (0, -(2**63))}, "origin must be from -1 to 1"),
        ({"origin": (0, 0, 0)}, r"origin must have one entry.* got \[0, 0, 0\]"),
        ({"axes": (0, -2)}, r"axes must name each axis at most once, got \[0, -2\]"),
        ({"axes": (0, 2)}, "axes: .*2"),
        ({"output": np.ones((5, 4))}, r"must have shape \[4, 5\], got \[5, 4\]"),
        ({"output": np.ones((5, 4), ">f8")}, r"must have shape \[4, 5\], got \[5, 4\]"),
        ({"output": np.broadcast_to(1.0, (4, 5))}, "output is read-only"),
        ({"output": "big"}, "output: expected a NumPy array or a type, got 'big'"),
        ({"output": np.float16}, "output must hold .* got float16"),
    ],
)
def test_names_the_fault_and_leaves_the_output_alone(arguments, message):
    out = np.full((4, 5), 7.0)
    with pytest.raises(sw.Error, match=f"^correlate: .*{message}"):
        sw.correlate(**{"image": IMAGE, "kernel": KERNEL, "output": out} | arguments)
    assert (out == 7).all()


def test_an_argument_is_given_once():
    with pytest.raises(TypeError, match="image once"):
        sw.correlate(IMAGE, KERNEL, input=IMAGE)
    with pytest.raises(TypeError, match="kernel once"):
        sw.correlate(IMAGE)


def test_pickles_by_name():
    assert pickle.loads(pickle.dumps(sw.correlate)) is sw.correlate
