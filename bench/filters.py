"""Contests on filtering one image, against `scipy.ndimage.correlate`."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

import stridewise as sw
from bench.contest import Contest
from bench.results import ROW_MAJOR

MEGAPIXEL = (1024, 1024)


@dataclass(frozen=True)
class Filter:
    name: str
    dtype: str
    image: tuple[int, ...]
    kernel: tuple[int, ...]
    through_conv: bool = False


FILTERS = [
    *(
        Filter(f"{dtype}-{side}x{side}", dtype, MEGAPIXEL, (side, side))
        for dtype in ("uint8", "uint16", "float32", "float64")
        for side in (3, 5, 9, 15)
    ),
    Filter("colour", "uint8", (*MEGAPIXEL, 3), (5, 5, 1)),
    Filter("volume", "float32", (100, 100, 100), (3, 3, 3)),
    Filter("signal", "float64", (1 << 20,), (31,)),
    Filter("conv-3x3", "float64", MEGAPIXEL, (3, 3), through_conv=True),
    Filter("conv-15x15", "float64", MEGAPIXEL, (15, 15), through_conv=True),
]


def filtered(work: Filter, threads: int) -> Contest:
    random = np.random.default_rng(0)
    image = (255 * random.random(work.image)).astype(work.dtype)

    # No weight is zero, and the kernel is neither symmetric nor separable.
    kernel = 1 + random.random(work.kernel)
    kernel /= kernel.sum()

    x, w = image[None, None], kernel[None, None]
    ours = (
        (lambda: sw.conv(x, w, pads="same", pad_mode="symmetric")[0, 0])
        if work.through_conv
        else (lambda: sw.correlate(image, kernel))
    )
    shape, taps = ("x".join(map(str, sizes)) for sizes in (work.image, work.kernel))
    contest = Contest(
        f"{work.dtype} {shape} by {taps}" + " through `sw.conv`" * work.through_conv,
        {ROW_MAJOR: ours},
        {"SciPy": lambda: ndimage.correlate(image, kernel)},
    )
    return contest.checked(ndimage.correlate(image, kernel), 1e-14 if work.through_conv else 0)
