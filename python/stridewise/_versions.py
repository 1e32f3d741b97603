"""The least versions of the optional packages, so that an error can name an older one."""

import importlib
import re
import sys
from collections.abc import Iterable

from stridewise._core import Error

# Each package's class of arrays, and the release from which we can take them.
_ARRAYS = {"torch": ("Tensor", "2.7"), "cupy": ("ndarray", "13.0")}
_TORCH_FRONT_END = "2.11"


def _complaint(subject: str, package: str, least: str) -> str | None:
    def release(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)[:2]]

    version = str(importlib.import_module(package).__version__)
    if release(version) >= release(least):
        return None
    return f"{subject} needs {package} {least} or later, but this is {package} {version}"


def refuse_old_arrays(name: str, values: Iterable[object]) -> None:
    """For a call that has failed, so that one that works pays nothing."""
    for value in values:
        for package, (array_class, least) in _ARRAYS.items():
            is_its = isinstance(value, getattr(sys.modules.get(package), array_class, ()))
            if is_its and (complaint := _complaint(name, package, least)):
                raise Error(complaint)


def refuse_old_torch() -> None:
    if complaint := _complaint("stridewise.torch", "torch", _TORCH_FRONT_END):
        raise ImportError(complaint)
