"""Whole builds, as users make them. `make test-packages` runs these on what `make dist` built."""

import json
import os
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.cli.models import save_model
from tests.packaging.consumers import (
    ROOT,
    check_notices,
    check_with_cmake,
    check_with_pkg_config,
    run,
)

RUNTIME = re.compile(r"lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux")
DIST = Path(os.environ.get("STRIDEWISE_DIST", ROOT / "dist")).absolute()
PYTHON = os.environ.get("STRIDEWISE_PYTHON", "python3")


@pytest.fixture(scope="module")
def wheel():
    [path] = DIST.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    """A new virtual environment with only the wheel and NumPy."""
    folder = tmp_path_factory.mktemp("venv")
    run(PYTHON, "-m", "venv", folder)
    run(folder / "bin/pip", "install", wheel)
    return folder


@pytest.fixture(scope="module")
def is_free_threaded():
    return "t" in run(PYTHON, "-c", "import sys; print(sys.abiflags)")


@pytest.fixture
def doubler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model([("Add", ["x", "x"], ["y"])], {"x": ["n"]}, ["y"])
    return "model.onnx"


@pytest.fixture
def package(environment):
    return next(environment.glob("lib/*/site-packages/stridewise"))


def test_the_wheel_runs_outside_the_checkout(environment, tmp_path):
    program = "import numpy, stridewise; print(stridewise.pad(numpy.arange(3), 1, 'edge'))"
    assert run(environment / "bin/python", "-c", program, cwd=tmp_path) == "[0 0 1 2 2]\n"
    assert "instruction set" in run(environment / "bin/stridewise", "info", cwd=tmp_path)


def test_the_wheel_runs_a_model(environment, doubler):
    np.save("x.npy", np.float32([1, 2.5]))
    printed = run(environment / "bin/stridewise", "run", doubler, "x.npy", "--json")
    assert json.loads(printed)["outputs"][0]["values"] == [2, 5]


def test_threads_share_the_module_and_need_no_gil(environment, doubler, is_free_threaded):
    printed = run(environment / "bin/python", ROOT / "tests/packaging/threads.py", doubler)
    assert printed == ("GIL off\n" if is_free_threaded else "GIL on\n")


def test_the_wheel_is_manylinux_and_of_the_stable_abi_if_it_can_be(
    wheel, package, is_free_threaded
):
    is_recent = run(PYTHON, "-c", "import sys; print(sys.version_info >= (3, 12))") == "True\n"
    is_stable = is_recent and not is_free_threaded
    assert "-manylinux_" in wheel.name
    assert ("-cp312-abi3-" in wheel.name) == is_stable
    assert (package / "_core.abi3.so").exists() == is_stable


def test_the_wheel_has_the_notices(package):
    metadata = next(package.parent.glob("stridewise-*.dist-info"))
    for folder in (package / "share/doc/stridewise", metadata):
        check_notices(
            folder / "licenses", nanobind="Wenzel Jakob", robin_map="Goetghebuer-Planchon"
        )


def test_the_sdist_holds_only_the_projects_files():
    [path] = DIST.glob("*.tar.gz")
    with tarfile.open(path) as archive:
        names = {name.split("/", 1)[1] for name in archive.getnames()}
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    assert names - set(listed.splitlines()) == {"PKG-INFO"}


def test_the_wheel_needs_only_the_cpp_runtime(package):
    binaries = [path for path in package.rglob("*") if path.is_file() and is_elf(path)]
    own = {path.name for path in binaries}
    assert {"stridewise", "libstridewise.so", "libopapi.so"} <= own
    assert not package.with_name(
        "stridewise.libs"
    ).exists()  # Where auditwheel puts renamed copies.
    assert all(os.access(path, os.X_OK) for path in binaries if path.parent.name == "bin")
    for path in binaries:
        needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", path))
        assert [name for name in needed if name not in own and not RUNTIME.match(name)] == []


def is_elf(path):
    return path.read_bytes().startswith(b"\x7fELF")


def test_the_wheel_is_a_prefix(package, tmp_path):
    check_with_cmake(tmp_path / "build", f"-DCMAKE_PREFIX_PATH={package}")
    check_with_pkg_config(package, tmp_path)


def test_the_wheel_builds_an_ascend_program(environment, tmp_path):
    script = """eval "$("$0" ascend-env)"
        g++ "$1" -I"$ASCEND_HOME/include" -L"$ASCEND_HOME/lib64" -lascendcl -lnnopbase -lopapi
        ./a.out"""
    example = ROOT / "examples/ascend_pad_and_convolve.cc"
    output = run("sh", "-ec", script, environment / "bin/stridewise", example, cwd=tmp_path)
    assert output.split()[-6:] == ["13", "-4", "20", "-8", "17", "-8"]


def test_a_static_library_as_a_subdirectory_and_then_installed(tmp_path):
    prefix = tmp_path / "prefix"
    check_with_cmake(tmp_path / "inside", f"-DSTRIDEWISE_SOURCE={ROOT}", "-DSTRIDEWISE_INSTALL=ON")
    run("cmake", "--install", tmp_path / "inside", "--prefix", prefix)
    assert [path.name for path in prefix.glob("lib/lib*")] == ["libstridewise.a"]

    check_with_cmake(tmp_path / "outside", f"-DCMAKE_PREFIX_PATH={prefix}")
    check_with_pkg_config(prefix, tmp_path)
