"""What the operators should give, worked out with NumPy alone."""

import numpy as np

MODES = ["constant", "reflect", "symmetric", "edge", "wrap"]


def codes(x):
    return x.view(f"u{x.itemsize}")


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(codes(actual), codes(expected), strict=True)


def assert_values(actual, expected):
    assert actual.tolist() == expected


def crop(x, pads):
    ends = zip(x.shape, pads, strict=True)
    return x[tuple(slice(max(-a, 0), max(size - max(-b, 0), 0)) for size, (a, b) in ends)]


def numpy_pad(x, pads, mode="constant", value=0):
    growth = np.maximum(pads, 0)
    if mode == "constant":
        return crop(np.pad(x, growth, constant_values=value), pads)
    return np.pad(crop(x, pads), growth, mode)


def float64_conv(x, w, bias, *, strides, pads, dilations, groups, pad_mode, pad_value):
    """Takes a list for each of strides, pads and dilations."""
    x = numpy_pad(x.astype(np.float64), [(0, 0), (0, 0), *pads], pad_mode, pad_value)
    spatial = tuple(range(2, x.ndim))
    spans = [step * (taps - 1) + 1 for step, taps in zip(dilations, w.shape[2:], strict=True)]

    windows = np.lib.stride_tricks.sliding_window_view(x, spans, spatial)
    windows = windows[(..., *(slice(None, None, step) for step in [*strides, *dilations]))]

    positions, taps = "dhw"[: len(spatial)], "qrs"[: len(spatial)]
    formula = f"nc{positions}{taps},mc{taps}->nm{positions}"
    parts = zip(np.split(windows, groups, 1), np.split(w.astype(np.float64), groups), strict=True)
    y = np.concatenate([np.einsum(formula, *part) for part in parts], axis=1)
    return y if bias is None else y + bias.reshape(-1, *[1] * len(spatial))


def float64_conv_transpose(x, w, bias, *, strides, pads, dilations, groups, output_padding):
    """Adds each tap's share of the input where it lands. Takes a list for all but groups."""
    reach = np.subtract(x.shape[2:], 1) * strides + 1
    full = reach + np.subtract(w.shape[2:], 1) * dilations + output_padding

    y = np.zeros((len(x), groups, w.shape[1], *full))
    x = x.astype(np.float64).reshape(len(x), groups, -1, *x.shape[2:])
    w = w.astype(np.float64).reshape(groups, -1, *w.shape[1:])
    for tap in np.ndindex(w.shape[3:]):
        starts = np.multiply(tap, dilations)
        cells = map(slice, starts, starts + reach, strides)
        y[(..., *cells)] += np.einsum("ngc...,gcm->ngm...", x, w[(..., *tap)])

    y = numpy_pad(y.reshape(len(y), -1, *full), [(0, 0), (0, 0), *np.negative(pads)])
    return y if bias is None else y + bias.reshape(-1, *[1] * len(full))
