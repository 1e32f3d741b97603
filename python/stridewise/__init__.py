"""Padding, convolution and whole ONNX networks, on SIMD kernels.

Arguments are NumPy arrays, PyTorch tensors or other DLPack tensors, and are read where they lie.

>>> import numpy as np
>>> import stridewise as sw
>>> sw.pad(np.array([[0, 1, 2]]), [(0, 0), (2, 2)])
array([[0, 0, 0, 1, 2, 0, 0]])
"""

import copyreg
from typing import TYPE_CHECKING

from stridewise._core import (
    Conv,
    ConvTranspose,
    Error,
    __version__,
    conv,
    conv_backward,
    conv_transpose,
    conv_transpose_backward,
    get_num_threads,
    pad_backward,
    release_cached_memory,
    set_num_threads,
)
from stridewise._correlate import correlate
from stridewise._explain import Explanation, explain_conv, explain_pad, explain_view
from stridewise._model import LayerProfile, Model, Port
from stridewise._pad import pad
from stridewise._session import InferenceSession, RunOptions, SessionOptions

__all__ = [
    "Conv",
    "ConvTranspose",
    "Error",
    "Explanation",
    "InferenceSession",
    "LayerProfile",
    "Model",
    "Port",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "conv",
    "conv_backward",
    "conv_transpose",
    "conv_transpose_backward",
    "correlate",
    "explain_conv",
    "explain_pad",
    "explain_view",
    "get_num_threads",
    "pad",
    "pad_backward",
    "release_cached_memory",
    "set_num_threads",
]

# A type checker keeps the signatures of the stub, and need not read PyTorch.
if not TYPE_CHECKING:
    from stridewise import _dispatch

    pad_backward = _dispatch.dispatching(pad_backward)
    conv = _dispatch.dispatching(conv)
    conv_backward = _dispatch.dispatching(conv_backward)
    conv_transpose = _dispatch.dispatching(conv_transpose)
    conv_transpose_backward = _dispatch.dispatching(conv_transpose_backward)

# Lets the compiled functions pickle by name, as multiprocessing needs. Their type is ours alone,
# because the extension has a nanobind domain of its own.
copyreg.pickle(type(get_num_threads), lambda function: function.__name__)
