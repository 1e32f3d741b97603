"""Whole builds, as users make them. `make test-packages` runs these."""

import re
import sys

import pytest

from tests.packaging.consumers import ROOT, check_with_cmake, check_with_pkg_config, run

RUNTIME = re.compile(r"lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new virtual environment with only the wheel, which is built from the sdist, and NumPy."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", *folder.glob("*.whl"))
    return folder / "venv"


@pytest.fixture
def package(environment):
    return next(environment.glob("lib/*/site-packages/stridewise"))


def test_the_wheel_runs_outside_the_checkout(environment, tmp_path):
    program = "import numpy, stridewise; print(stridewise.pad(numpy.arange(3), 1, 'edge'))"
    assert run(environment / "bin/python", "-c", program, cwd=tmp_path) == "[0 0 1 2 2]\n"
    assert "instruction set" in run(environment / "bin/stridewise", "info", cwd=tmp_path)


def test_the_wheel_needs_only_the_cpp_runtime(package):
    binaries = [path for path in package.rglob("*") if path.is_file() and is_elf(path)]
    own = {path.name for path in binaries}
    assert {"stridewise", "libstridewise.so", "libopapi.so"} <= own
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
    check_with_pkg_config(prefix, tmp_path, "--static")
