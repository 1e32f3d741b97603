"""Runs the command in a scratch folder. It is $STRIDEWISE_COMMAND, or else found on PATH."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest


class Command:
    def __init__(self, program):
        self.program = program

    def arguments(self, line):
        return [self.program, *shlex.split(line)]

    def run(self, line, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        result = subprocess.run(self.arguments(line), check=False, timeout=120, **options)
        assert result.returncode == status, result.stderr
        return result

    def result(self, line, **arrays):
        """Saves each array as NAME.npy, and returns the array that the command writes."""
        for name, array in arrays.items():
            np.save(name, array)
        self.run(f"{line} -o y.npy")
        return np.load("y.npy")

    def error(self, line, status=1, **options):
        """Returns the message of a command that must fail and change no file."""
        before = snapshot()
        result = self.run(line, status, **options)
        assert snapshot() == before
        assert not result.stdout
        return result.stderr.decode()


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(scope="session")
def program():
    found = shutil.which(os.environ.get("STRIDEWISE_COMMAND") or "stridewise")
    assert found, "put stridewise on PATH, or set STRIDEWISE_COMMAND"
    return Path(found).absolute()


@pytest.fixture(scope="session")
def install(program, tmp_path_factory):
    """Installs the command's build, and then moves it to a folder of the given name."""

    def install_as(name):
        build = program.parent.parent
        if not (build / "CMakeCache.txt").exists():
            pytest.skip("the command is not in a build folder")

        first = tmp_path_factory.mktemp("installed").resolve() / "first"
        result = subprocess.run(
            ["cmake", "--install", build, "--prefix", first],
            env={"PATH": os.environ["PATH"]},
            capture_output=True,
            timeout=300,
            check=False,
        )
        assert (result.returncode, result.stderr) == (0, b"")
        return first.rename(first.with_name(name))

    return install_as


@pytest.fixture(scope="session")
def installed(install):
    return install("moved")


@pytest.fixture
def command(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(program)


@pytest.fixture
def random():
    return np.random.default_rng(0)
