"""Builds and runs the quick start in each way that a C++ project might."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = "[[1, 1, 4], [2, 2, 5], [3, 3, 6]]\n[[[[1, 2, 1], [1, 2, 1]]]]\n"


def run(*words, cwd=None, **variables):
    """Returns the output of a command that must succeed, with no variable of this project set."""
    search_paths = ("LD_LIBRARY_PATH", "PYTHONPATH")
    inherited = {name: value for name, value in os.environ.items() if name not in search_paths}
    result = subprocess.run(
        words, cwd=cwd, env=inherited | variables, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_with_cmake(build, *flags):
    run("cmake", "-GNinja", "-S", ROOT / "tests/packaging/consumer", "-B", build, *flags)
    run("cmake", "--build", build, "--parallel", str(os.cpu_count()))
    assert run(build / "consumer") == OUTPUT


def build_with_pkg_config(example, prefix, folder):
    query = ["pkg-config", "--cflags", "--libs", "stridewise"]
    flags = run(*query, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig").split()
    run("g++", "-std=c++20", ROOT / "examples" / example, *flags, cwd=folder)
    return folder / "a.out"


def check_with_pkg_config(prefix, folder):
    assert run(build_with_pkg_config("quick_start.cc", prefix, folder)) == OUTPUT


def check_notices(folder, **others):
    """Each library's folder must have words that only its own licence has."""
    words = {
        "cli11": "University of Cincinnati",
        "fmt": "Victor Zverovich",
        "highway": "TERMS AND CONDITIONS FOR USE",
        "jpeg": "Independent JPEG Group",
        "png": "Glenn Randers-Pehrson",
        "protozero": "Mapbox",
        "zlib": "Mark Adler",
    }
    for library, expected in (words | others).items():
        assert expected in "".join(path.read_text() for path in (folder / library).iterdir())
