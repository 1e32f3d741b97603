"""Small models on which padding, convolution and pooling tend to go wrong.

Each runs with and without fusion. The data are whole numbers, so every result must be exact.
"""

import ml_dtypes
import numpy as np
import pytest

import stridewise as sw
from onnx_models import assert_equal, counting, load, make_model, node, whole_numbers
from oracles import assert_same_bits, float64_conv, numpy_pad


@pytest.fixture(params=[True, False], ids=["fused", "as-written"])
def run(request):
    def run(nodes, inputs, outputs=None, **constants):
        model = make_model(nodes, inputs, outputs, constants, opset=23)
        return load(model, optimize=request.param).run(inputs)

    return run


def onnx_pads(pairs):
    return np.array(pairs, np.int64).T.ravel()


def conv(x, w, bias=None, *, strides=(1, 1), pads=((0, 0), (0, 0)), dilations=(1, 1), groups=1):
    geometry = {"strides": strides, "pads": pads, "dilations": dilations, "groups": groups}
    with np.errstate(invalid="ignore"):
        y = float64_conv(x, w, bias, **geometry, pad_mode="constant", pad_value=0)
    return y.astype(np.float32)


def uncropped_conv_transpose(x, w, strides):
    """Each input pixel adds a scaled copy of the kernel."""
    images, _, height, width = x.shape
    _, channels, rows, columns = w.shape
    size = ((height - 1) * strides[0] + rows, (width - 1) * strides[1] + columns)

    y = np.zeros((images, channels, *size), np.float32)
    for row, column in np.ndindex(height, width):
        top, left = row * strides[0], column * strides[1]
        patch = np.einsum("nc,cmrs->nmrs", x[:, :, row, column], w)
        y[:, :, top : top + rows, left : left + columns] += patch
    return y


def window_maxima(x, kernel, strides):
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel, (2, 3))
    return windows[:, :, :: strides[0], :: strides[1]].max((4, 5))


@pytest.mark.parametrize(
    ("mode", "shape", "pads"),
    [
        pytest.param("reflect", (2, 4), [(3, 0), (1, 11)], id="reflect-wider-than-axis"),
        pytest.param("wrap", (2, 3), [(5, 1), (7, 4)], id="wrap-wider-than-axis"),
        pytest.param("wrap", (4, 6), [(1, -1), (-2, 3)], id="crop-before-wrap"),
    ],
)
def test_pad_from_the_data(run, mode, shape, pads):
    x, pads = counting(1, 1, *shape), [(0, 0), (0, 0), *pads]
    (y,) = run([node("Pad", "x p", mode=mode)], {"x": x}, p=onnx_pads(pads))
    assert_same_bits(y, numpy_pad(x, pads, mode))


@pytest.mark.parametrize(
    "geometry",
    [{"output_shape": [9, 12]}, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}],
)
def test_conv_transpose_grows_at_the_end(run, geometry):
    x, w = whole_numbers(1, 2, 3, 3), whole_numbers(2, 3, 1, 2)
    (y,) = run([node("ConvTranspose", "x w", strides=[3, 4], **geometry)], {"x": x}, w=w)
    expected = uncropped_conv_transpose(x, w, (3, 4))
    assert_equal(y, np.pad(expected, [(0, 0), (0, 0), (0, 2), (0, 2)]))


def test_pad_negative_crops(run):
    x, pads = counting(2, 4, 5), [(0, 1), (-1, 2), (2, -3)]
    (y,) = run([node("Pad", "x p v")], {"x": x, "p": onnx_pads(pads)}, v=np.float32(-7.5))
    assert_same_bits(y, numpy_pad(x, pads, value=-7.5))


def test_pad_int64_fill_exact(run):
    x, fill = np.array([-(2**63), 5, 2**63 - 1]), 2**60 + 3
    nodes = [node("Pad", "x p v")]
    (y,) = run(nodes, {"x": x}, {"y": np.int64}, p=onnx_pads([(1, 2)]), v=np.int64(fill))
    assert y.tolist() == [fill, -(2**63), 5, 2**63 - 1, fill, fill]


@pytest.mark.parametrize(
    ("dtype", "codes", "pads"),
    [
        # Minus zero, a subnormal, the largest number, and a NaN of each sign.
        pytest.param(
            ml_dtypes.float8_e4m3fn,
            [[0x80, 0x01, 0x7E], [0x7F, 0x38, 0xFF]],
            [(1, 0), (2, 1)],
            id="fp8-keeps-bits",
        ),
        pytest.param(
            ml_dtypes.float4_e2m1fn,
            [[1, 2, 3], [4, 5, 6], [7, 9, 15]],
            [(1, 1), (1, 3)],
            id="fp4-odd-offsets",
        ),
    ],
)
def test_pad_narrow_floats(run, dtype, codes, pads):
    codes, fill = np.array(codes, np.uint8), np.array(-1.5, dtype)
    inputs = {"x": codes.view(dtype)}
    (y,) = run([node("Pad", "x p v")], inputs, {"y": dtype}, p=onnx_pads(pads), v=fill)
    assert_same_bits(y, numpy_pad(codes, pads, value=fill.view(np.uint8)).view(dtype))


def test_pad_reflect_empty_axis(run):
    x, pads = np.zeros((1, 1, 0, 3), np.float32), [(0, 0), (0, 0), (2, 1), (0, 0)]
    with pytest.raises(sw.Error, match=r"axis 2.*(empty|no element)"):
        run([node("Pad", "x p", mode="reflect")], {"x": x}, p=onnx_pads(pads))


def test_pad_zero_then_maxpool(run):
    x, pads = -counting(1, 2, 5, 5), [(0, 0), (0, 0), (1, 1), (1, 1)]
    nodes = [node("Pad", "x p", "t"), node("MaxPool", "t", kernel_shape=[3, 3], strides=[2, 2])]
    (y,) = run(nodes, {"x": x}, p=onnx_pads(pads))
    assert_same_bits(y, window_maxima(numpy_pad(x, pads), (3, 3), (2, 2)))


@pytest.mark.parametrize(
    ("pads", "mode", "value"),
    [
        ([(-1, 2), (1, -2)], "constant", 0),
        ([(1, 1), (2, 0)], "constant", 3),
        ([(1, 1), (2, 0)], "edge", 0),
    ],
)
def test_pad_then_conv_not_foldable(run, pads, mode, value):
    x, w, pads = whole_numbers(1, 2, 5, 6), whole_numbers(3, 2, 3, 3), [(0, 0), (0, 0), *pads]
    nodes = [node("Pad", "x p v", "t", mode=mode), node("Conv", "t w", pads=[1, 0, 0, 1])]
    (y,) = run(nodes, {"x": x}, p=onnx_pads(pads), v=np.float32(value), w=w)
    assert_equal(y, conv(numpy_pad(x, pads, mode, value), w, pads=[(1, 0), (0, 1)]))


@pytest.mark.parametrize(("auto_pad", "pair"), [("SAME_UPPER", (1, 2)), ("SAME_LOWER", (2, 1))])
def test_conv_same_with_dilation(run, auto_pad, pair):
    x, w = whole_numbers(1, 2, 6, 8), whole_numbers(3, 2, 2, 3)
    geometry = {"strides": [1, 2], "dilations": [3, 2]}
    (y,) = run([node("Conv", "x w", auto_pad=auto_pad, **geometry)], {"x": x}, w=w)
    assert_equal(y, conv(x, w, pads=[pair, pair], **geometry))


def test_conv_same_stride_over_kernel(run):
    nodes = [node("Conv", "x w", auto_pad="SAME_UPPER", strides=[5, 6])]
    (y,) = run(nodes, {"x": counting(1, 1, 10, 12)}, w=counting(1, 1, 1, 2))
    assert y.tolist() == [[[[5, 23], [185, 203]]]]


def test_conv_nonfinite_input_stays_local(run):
    x, w = whole_numbers(1, 16, 12, 12), whole_numbers(16, 16, 3, 3, low=1)
    x[0, 3, 2, 2], x[0, 9, 8, 7] = np.inf, np.nan
    (y,) = run([node("Conv", "x w", pads=[1] * 4)], {"x": x}, w=w)

    expected = conv(x, w, pads=[(1, 1)] * 2)
    assert np.isinf(y).sum() == np.isnan(y).sum() == 16 * 9
    np.testing.assert_allclose(y, expected, 0, 1e-4 * abs(expected[np.isfinite(expected)]).max())


@pytest.mark.parametrize("groups", [1, 8])
def test_conv_infinite_weight_on_padding(run, groups):
    x, w = whole_numbers(1, 8, 4, 5, low=1), whole_numbers(8, 8 // groups, 3, 3, low=1)
    w[2, 0, 0, 0] = np.inf
    (y,) = run([node("Conv", "x w", pads=[1] * 4, group=groups)], {"x": x}, w=w)

    assert np.isnan(y[0, 2, 0]).all()
    assert_equal(y, conv(x, w, pads=[(1, 1)] * 2, groups=groups))


def test_conv_empty_batch(run):
    nodes = [node("Conv", "x w b", pads=[1] * 4, strides=[2, 2])]
    (y,) = run(nodes, {"x": counting(0, 3, 7, 6)}, w=counting(4, 3, 3, 3), b=counting(4))
    assert (y.shape, y.dtype) == ((0, 4, 4, 3), np.float32)


def test_conv_bias_too_short(run):
    x, w = counting(1, 2, 4, 4), counting(5, 2, 3, 3)
    with pytest.raises(sw.Error, match=r"bias(?=.*\b3\b)(?=.*\b5\b)"):
        run([node("Conv", "x w b")], {"x": x}, w=w, b=counting(3))


def test_conv_kernel_exceeds_input(run):
    nodes = [node("Conv", "x w", dilations=[2, 1], strides=[3, 1])]
    with pytest.raises(sw.Error, match=r"(?=.*axis 2)(?=.*\b5\b)(?=.*\b4\b)"):
        run(nodes, {"x": counting(1, 1, 4, 6)}, w=counting(2, 1, 3, 3))


def test_conv_group_zero(run):
    with pytest.raises(sw.Error, match=r"group.*\b0\b"):
        run([node("Conv", "x w", group=0)], {"x": counting(1, 2, 4, 4)}, w=counting(2, 2, 3, 3))


@pytest.mark.parametrize(("auto_pad", "left"), [("SAME_UPPER", 0), ("SAME_LOWER", 1)])
def test_convtranspose_same_with_output_padding(run, auto_pad, left):
    x, w = whole_numbers(1, 2, 3, 4), whole_numbers(2, 3, 3, 4)
    nodes = [node("ConvTranspose", "x w", auto_pad=auto_pad, strides=[2, 3], output_padding=[1, 0])]
    (y,) = run(nodes, {"x": x}, w=w)

    # 7 rows and the extra one lose one on each side; 13 columns lose one in all.
    assert_equal(y, uncropped_conv_transpose(x, w, (2, 3))[:, :, 1:7, left : left + 12])


def test_convtranspose_groups_bias_batch(run):
    x, w, bias = whole_numbers(3, 4, 3, 2), whole_numbers(4, 3, 3, 2), 100 * counting(6)
    nodes = [node("ConvTranspose", "x w b", group=2, strides=[2, 2], pads=[1, 0, 0, 1])]
    (y,) = run(nodes, {"x": x}, w=w, b=bias)

    groups = zip(np.split(x, 2, 1), np.split(w, 2), strict=True)
    whole = np.concatenate([uncropped_conv_transpose(*group, (2, 2)) for group in groups], 1)
    assert_equal(y, whole[:, :, 1:, :-1] + bias[:, None, None])


def check_qlinearconv(run, x, w, **parameters):
    """Scales are powers of two, so that rescaling is exact."""
    nodes = [node("QLinearConv", "x xs xz w ws wz ys yz b")]
    (y,) = run(nodes, {"x": x}, {"y": np.uint8}, w=w, **parameters)

    xs, xz, ws, wz, ys, yz, bias = (
        np.float64(parameters[name]) for name in ["xs", "xz", "ws", "wz", "ys", "yz", "b"]
    )
    sums = conv(x - xz, w - wz.reshape(-1, 1, 1, 1), bias)
    expected = np.rint(sums * (xs * ws / ys).reshape(-1, 1, 1)) + yz
    assert 0 < expected.min() < expected.max() < 255
    assert_equal(y, expected.astype(np.uint8))


def test_qlinearconv_pair_sum_saturation(run):
    w = whole_numbers(16, 16, 3, 3, low=100, high=127, dtype=np.int8)
    w[::2] = -1 - w[::2]
    check_qlinearconv(
        run,
        whole_numbers(1, 16, 4, 4, low=230, high=255, dtype=np.uint8),
        w,
        xs=np.float32(2**-4),
        xz=np.uint8(0),
        ws=np.float32(2**-6),
        wz=np.int8(0),
        ys=np.float32(64),
        yz=np.uint8(128),
        b=np.zeros(16, np.int32),
    )


def test_qlinearconv_per_channel_zero_points(run):
    check_qlinearconv(
        run,
        whole_numbers(1, 2, 4, 5, low=95, high=125, dtype=np.uint8),
        whole_numbers(3, 2, 2, 2, low=60, high=190, dtype=np.uint8),
        xs=np.float32(2**-3),
        xz=np.uint8(110),
        ws=np.float32([2**-6, 2**-4, 2**-5]),
        wz=np.uint8([17, 128, 240]),
        ys=np.float32(0.5),
        yz=np.uint8(120),
        b=np.int32([300, -500, 40]),
    )


def test_convinteger_pads_with_zero_point(run):
    x = whole_numbers(1, 2, 3, 4, low=-128, high=127, dtype=np.int8)
    w = whole_numbers(3, 2, 3, 3, low=-128, high=127, dtype=np.int8)
    nodes = [node("ConvInteger", "x w xz wz", pads=[2, 1, 0, 1])]
    (y,) = run(nodes, {"x": x}, {"y": np.int32}, w=w, xz=np.int8(-77), wz=np.int8(9))
    assert_equal(y, conv(x + 77.0, w - 9.0, pads=[(2, 0), (1, 1)]).astype(np.int32))


def test_maxpool_ceil_window_in_padding(run):
    x = whole_numbers(1, 2, 7, 9, low=-50, high=-1)
    nodes = [node("MaxPool", kernel_shape=[2, 3], strides=[2, 3], pads=[1] * 4, ceil_mode=1)]
    (y,) = run(nodes, {"x": x})

    padded = numpy_pad(x, [(0, 0), (0, 0), (1, 0), (1, 2)], value=-np.inf)
    assert y.shape == (1, 2, 4, 4)
    assert_same_bits(y, window_maxima(padded, (2, 3), (2, 3)))
