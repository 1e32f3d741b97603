"""Hypothesis strategies for arrays that lie in memory in every way NumPy allows."""

import math

import numpy as np
from hypothesis import strategies as st


@st.composite
def views(draw, shape, dtype, *, writable=False):
    """A permuted, stepped, reversed and perhaps unaligned, broadcast or read-only array.

    Float32 holds numbers of ordinary size, and the other types hold arbitrary bits.
    """
    dtype = np.dtype(dtype)
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -3])) for _ in shape]
    repeated = [not writable and draw(st.integers(0, 7)) == 7 for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    misalignment = draw(st.sampled_from([0, 0, 1]))
    random = np.random.default_rng(draw(st.integers(0, 1000)))

    sizes = [1 if repeated[axis] else shape[axis] * abs(steps[axis]) for axis in order]
    memory = random.integers(0, 256, misalignment + math.prod(sizes) * dtype.itemsize, np.uint8)
    if dtype == np.bool_ or "float4" in dtype.name:
        memory &= 1 if dtype == np.bool_ else 15

    storage = memory[misalignment:].view(dtype).reshape(sizes)
    if dtype == np.float32:
        storage[...] = random.standard_normal(sizes)

    view = storage.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    return view if writable else np.broadcast_to(view, shape)
