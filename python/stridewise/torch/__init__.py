"""Stridewise for PyTorch: `accelerate(module)`, and `torch.compile(module, backend="stridewise")`.

Importing this also registers the operators `torch.ops.stridewise`, which a program needs before it
loads an exported graph that has them.
"""

from stridewise.torch._backend import backend
from stridewise.torch._modules import accelerate

__all__ = ["accelerate", "backend"]
