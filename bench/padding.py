"""Contests on padding."""

from typing import Any

import numpy as np

import stridewise as sw
from bench.contest import Contest
from bench.results import ROW_MAJOR
from bench.rivals import Array, one_node_model, onnx_calls, to_torch, torch
from bench.timing import Call
from bench.workloads import Pad

TORCH_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "replicate",
    "wrap": "circular",
}


def padded(pad: Pad, threads: int) -> Contest:
    stored = (100 * np.random.default_rng(0).random(pad.input, np.float32)).astype(pad.dtype)
    x = {"dense": stored, "transposed": stored.T, "every other column": stored[..., ::2]}[pad.view]

    pads = np.array(pad.before + pad.after, np.int64)
    model = one_node_model("Pad", x, {"pads": pads}, {"mode": pad.mode})
    rivals = {"NumPy": _numpy_call(pad, x), "PyTorch": _torch_call(pad, x)}
    rivals |= onnx_calls(model, {"x": x}, threads)

    pairs, mode = pad.pairs, pad.mode
    ours = {ROW_MAJOR: lambda: sw.pad(x, pairs, mode)}
    expected = rivals["NumPy"]()
    contest = Contest(str(pad), ours, rivals, bytes_moved=x.nbytes + expected.nbytes)
    return contest.checked(expected, tolerance=0)


def _numpy_call(pad: Pad, x: Array) -> Call:
    # NumPy cannot crop while it pads, but slicing first costs nothing.
    kept = x[tuple(slice(-min(before, 0), min(after, 0) or None) for before, after in pad.pairs)]
    widths = np.maximum(pad.pairs, 0).tolist()
    mode: Any = pad.mode
    return lambda: np.ascontiguousarray(np.pad(kept, widths, mode))


def _torch_call(pad: Pad, x: Array) -> Call:
    # PyTorch lists the last axis first, and only its constant mode pads the batch and channels.
    axes = x.ndim if pad.mode == "constant" else max(x.ndim - 2, 1)
    widths = [width for pair in reversed(pad.pairs[-axes:]) for width in pair]
    function, tensor, mode = torch.nn.functional.pad, to_torch(x), TORCH_MODES[pad.mode]
    return lambda: function(tensor, widths, mode)
