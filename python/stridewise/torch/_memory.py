"""Tensors for our results.

They come from PyTorch's allocator, since a training step frees and makes more of them than our own
would keep. Large ones are fresh from the system each time, and a fault for every small page would
cost more than a cheap layer does.
"""

from torch import Tensor

from stridewise import _core


def on_huge_pages(fresh: Tensor) -> Tensor:
    """Takes a dense tensor that has not been written yet, and gives it back."""
    _core._prefer_huge_pages(fresh.data_ptr(), fresh.nbytes)
    return fresh
