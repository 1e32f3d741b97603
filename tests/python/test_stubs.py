"""The type stubs and the docstrings say what the compiled module does."""

import ast
import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import stridewise as sw
from stridewise import _core

PACKAGE = Path(sw.__file__).parent
STUB = ast.parse((PACKAGE / "_core.pyi").read_text())
CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}
GRADIENTS = (sw.pad_backward, sw.conv_backward, sw.conv_transpose_backward)


def fields(typed_dict):
    inherited = [fields(CLASSES[base.id]) for base in typed_dict.bases if base.id in CLASSES]
    own = {field.target.id for field in typed_dict.body if isinstance(field, ast.AnnAssign)}
    return own.union(*inherited)


def parameters(function):
    """Positional names with their defaults, and the set of keyword-only names."""
    arguments = function.args
    keywords = {argument.arg for argument in arguments.kwonlyargs}
    if arguments.kwarg:
        keywords |= fields(CLASSES[arguments.kwarg.annotation.slice.id])
    positional = [argument.arg for argument in arguments.args]
    return positional, [ast.literal_eval(default) for default in arguments.defaults], keywords


def test_the_stub_the_module_and_the_package_have_the_same_names():
    declared = {node.name for node in STUB.body if hasattr(node, "name")}
    public = {name for name in declared if not name.startswith("_")}
    assert public == {name for name in dir(_core) if not name.startswith("_")}
    models = {"InferenceSession", "LayerProfile", "Model", "Port", "RunOptions", "SessionOptions"}
    explanations = {"Explanation", "explain_conv", "explain_pad", "explain_view"}
    assert public | models | explanations | {"__version__", "correlate"} == set(sw.__all__)
    assert re.fullmatch(r"\d+\.\d+\.\d+", sw.__version__)


@pytest.mark.parametrize(
    ("function", "scope"),
    [
        *[(function, STUB) for function in (_core.pad, sw.conv, sw.conv_transpose)],
        *[(function, STUB) for function in GRADIENTS],
        *[(function, STUB) for function in (sw.get_num_threads, sw.set_num_threads)],
        *[(layer.__init__, CLASSES[layer.__name__]) for layer in (sw.Conv, sw.ConvTranspose)],
        *[(layer.__call__, CLASSES[layer.__name__]) for layer in (sw.Conv, sw.ConvTranspose)],
    ],
)
def test_every_overload_has_the_real_parameters(function, scope):
    signature = function.__doc__.splitlines()[0]  # nanobind writes it from the bound arguments.
    real = parameters(ast.parse(f"def {signature}: ...").body[0])

    overloads = [node for node in scope.body if getattr(node, "name", "") == function.__name__]
    assert overloads
    assert all(parameters(overload) == real for overload in overloads)


def test_a_type_checker_accepts_good_calls_and_rejects_bad_ones(tmp_path):
    pytest.importorskip("mypy")
    program = """if True:
        import numpy as np
        from numpy.typing import NDArray
        from typing_extensions import assert_type
        import stridewise as sw

        def use(x: NDArray[np.float32], pads: NDArray[np.int64]) -> None:
            assert_type(sw.pad(x, [(1, 1)], "edge"), NDArray[np.float32])
            sw.pad(x, pads, value=np.float32(1))
            sw.conv(x, x, strides=(1, 2), pads=[1, (0, 1)]).sum()
            assert_type(sw.Conv(x, pads="same")(x, out=x), NDArray[np.float32])
            sw.conv(x, x, stride=2)  # type: ignore[call-overload]
            sw.pad([1], pad_width=(1, 2), constant_values=(3, 4)).sum()
            sw.pad(x, 1, constant_value=1)  # type: ignore[call-overload]
            sw.correlate(x, [[1, 2]], np.uint8, origin=(0, -1)).sum()
    """
    options = ["--strict", "--config-file=", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *options, "-c", program]
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=PACKAGE.parent, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "documented",
    [
        sw,
        sw.pad,
        sw.correlate,
        sw.conv,
        sw.Conv,
        sw.conv_transpose,
        sw.ConvTranspose,
        sw.explain_conv,
        *GRADIENTS,
    ],
)
def test_the_examples_in_docstrings_hold(documented):
    names = {"np": np, "sw": sw}
    examples = doctest.DocTestParser().get_doctest(documented.__doc__, names, "example", None, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted > 0
    assert result.failed == 0
