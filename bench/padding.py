"""Contests on padding."""

from typing import Any

import numpy as np

import stridewise as sw
from bench.contest import Contest
from bench.results import ROW_MAJOR
from bench.rivals import Array, one_node_model, onnx_calls, to_torch, torch
from bench.timing import Call
from bench.workloads import Pad


def padded(pad: Pad, threads: int) -> Contest:
    stored = (100 * np.random.default_rng(0).random(pad.input, np.float32)).astype(pad.dtype)
    x = pad.view_of(stored)

    pads = np.array(pad.before + pad.after, np.int64)
    model = one_node_model("Pad", x, {"pads": pads}, {"mode": pad.mode})
    rivals = {"NumPy": _numpy_call(pad, x), "PyTorch": _torch_call(pad, x)}
    rivals |= onnx_calls(model, {"x": x}, threads)

    pairs, mode = pad.pairs, pad.mode
    ours = {ROW_MAJOR: lambda: sw.pad(x, pairs, mode)}
    expected = rivals["NumPy"]()
    contest = Contest(str(pad), ours, rivals)
    return contest.checked(expected, tolerance=0)


def _numpy_call(pad: Pad, x: Array) -> Call:
    # NumPy cannot crop while it pads, but slicing first costs nothing.
    kept = x[pad.kept]
    widths = np.maximum(pad.pairs, 0).tolist()
    mode: Any = pad.mode
    return lambda: np.ascontiguousarray(np.pad(kept, widths, mode))


def _torch_call(pad: Pad, x: Array) -> Call:
    function, tensor = torch.nn.functional.pad, to_torch(x)
    widths, mode = pad.torch_arguments
    return lambda: function(tensor, widths, mode)
