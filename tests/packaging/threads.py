"""Many threads make their first calls at once, and then share a layer and a model.

It needs only the wheel and NumPy, and prints whether the GIL was on at the end.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import stridewise as sw

THREADS = 8
start = threading.Barrier(THREADS)
model = sw.Model(sys.argv[1])  # It doubles a list.


def first_calls(seed):
    x = np.arange(12, dtype=np.float32).reshape(3, 4).T + seed
    start.wait()
    np.testing.assert_array_equal(sw.pad(x, 1, "reflect"), np.pad(x, 1, "reflect"))


def later_calls(seed):
    start.wait()
    for size in range(3, 150):
        x = np.arange(size, dtype=np.float32) + seed
        np.testing.assert_array_equal(layer(x[None, None])[0, 0], x[:-1] + x[1:])
        np.testing.assert_array_equal(model.run({"x": x})[0], 2 * x)
        sw.set_num_threads(1 + (size + seed) % 3)
        sw.release_cached_memory()
        with np.testing.assert_raises(sw.Error):
            model.run({"y": x})


with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(first_calls, range(THREADS)))
    layer = sw.Conv(np.ones((1, 1, 2), np.float32))
    list(pool.map(later_calls, range(THREADS)))

print("GIL on" if getattr(sys, "_is_gil_enabled", lambda: True)() else "GIL off")
