"""Stand-ins for old packages lack what the real releases lack."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import stridewise as sw
from interpreter import run_alone


class OldArray:
    device = SimpleNamespace(id=0)

    def __dlpack__(self, stream=None):
        raise NotImplementedError


def test_an_old_cupy_is_named(monkeypatch):
    cuda = SimpleNamespace(get_current_stream=lambda: None)
    cupy = SimpleNamespace(__version__="12.3.0", ndarray=OldArray, cuda=cuda)
    monkeypatch.setitem(sys.modules, "cupy", cupy)

    with pytest.raises(sw.Error, match=r"pad needs cupy 13.0 or later, but this is cupy 12.3.0"):
        sw.pad(OldArray(), 1)
    with pytest.raises(TypeError):
        sw.pad(np.ones(1), 1, colour="red")


@pytest.mark.parametrize(
    ("version", "error"), [("2.2.2+cpu", sw.Error), ("2.10.0", AttributeError)]
)
def test_only_an_old_torch_is_blamed(monkeypatch, version, error):
    torch = SimpleNamespace(__version__=version, Tensor=OldArray, compiler=SimpleNamespace())
    monkeypatch.setitem(sys.modules, "torch", torch)
    with pytest.raises(error, match="needs torch 2.7" if error is sw.Error else "is_compiling"):
        sw.conv(OldArray(), OldArray())


def test_the_torch_package_refuses_an_old_torch():
    script = """
        import sys, types
        sys.modules["torch"] = types.SimpleNamespace(__version__="2.9.1")
        try:
            import stridewise.torch
        except ImportError as error:
            print(error)
    """
    expected = "stridewise.torch needs torch 2.11 or later, but this is torch 2.9.1"
    assert run_alone(script, prelude="") == expected.split()
