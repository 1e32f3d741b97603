"""Stridewise for PyTorch: `accelerate(module)`, and `torch.compile(module, backend="stridewise")`.

Importing this also registers the operators `torch.ops.stridewise`, which a program needs before it
loads an exported graph that has them.
"""

from stridewise._versions import refuse_old_torch

refuse_old_torch()

from stridewise.torch._backend import backend  # noqa: E402
from stridewise.torch._modules import accelerate  # noqa: E402

__all__ = ["accelerate", "backend"]
