"""Runs the code samples of the README and the manual, and follows their links.

A sample is left out if it builds or installs software, or if a comment above it says "not run".
"""

import ast
import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from models import save_model

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

SAMPLE = re.compile(r"^(<!-- not run: .*-->\n)?```(\w*)\n((?:.*\n)*?)```$", re.MULTILINE)
BUILDS_SOFTWARE = re.compile(r"^(apt-get|cmake|make|pip|build/|PYTHONPATH=)", re.MULTILINE)


def samples(page, language):
    found = SAMPLE.findall(page.read_text())
    return [code for excuse, written_in, code in found if written_in == language and not excuse]


def shell_samples(page):
    scripts = [re.sub(r"(?m)^pip install \.$", "", code) for code in samples(page, "sh")]
    return [script for script in scripts if not BUILDS_SOFTWARE.search(script)]


def pages_with(find):
    return pytest.mark.parametrize("page", [*filter(find, PAGES)], ids=lambda page: page.name)


def shell(script):
    result = subprocess.run(
        ["bash", "-ec", script], capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 0, script + result.stderr
    return result.stdout


@pytest.fixture
def _readers_folder(installed, tmp_path, monkeypatch, random):
    """A folder with the files that the samples name, and the command on PATH."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{installed}/bin:{Path(sys.executable).parent}", prepend=os.pathsep)
    Path("examples").symlink_to(ROOT / "examples")

    photo = Image.fromarray(random.integers(0, 256, (30, 40, 3), np.uint8))
    photo.save("photo.png")
    photo.save("photo.jpg")
    for name, shape in {"matrix": (2, 3), "x": (1, 3, 8, 8), "w": (6, 3, 3, 3), "b": 6}.items():
        np.save(name, random.random(shape, np.float32))

    nodes = [("Conv", ["x", "w"], ["maps"]), ("GlobalAveragePool", ["maps"], ["y"])]
    save_model(nodes, {"x": ["batch", 3, 224, 224]}, ["y"], w=np.load("w.npy"))
    Path("resnet18.onnx").symlink_to("model.onnx")


@pages_with(shell_samples)
@pytest.mark.usefixtures("_readers_folder")
def test_shell(page):
    shell("\n".join(shell_samples(page)))


@pages_with(lambda page: samples(page, "console"))
@pytest.mark.usefixtures("_readers_folder")
def test_transcripts(page):
    for transcript in samples(page, "console"):
        line, expected = transcript.removeprefix("$ ").split("\n", 1)
        output = shell(line)
        assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output


@pages_with(lambda page: samples(page, "python"))
@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")
@pytest.mark.usefixtures("_readers_folder")
def test_python(page):
    """An expression with a list of numbers as its comment must have that value."""
    if "import torch" in page.read_text():
        pytest.importorskip("torch")
    names = {}
    for code in samples(page, "python"):
        for statement in ast.parse(code).body:
            source = ast.get_source_segment(code, statement)
            claim = re.search(r"# (\[[][\d\s,.x-]*])", code.splitlines()[statement.end_lineno - 1])
            if claim and isinstance(statement, ast.Expr):
                assert np.asarray(eval(source, names)).tolist() == ast.literal_eval(claim[1])
            else:
                exec(source, names)


@pytest.mark.usefixtures("_readers_folder")
def test_cpp(installed):
    """Each page's fragments make one scope of one program. Whole programs are in examples/."""
    headers = {"#include <stridewise/stridewise.h>", "#include <iostream>"}
    scopes = []
    for page in PAGES:
        lines = "".join(code for code in samples(page, "cpp") if "main(" not in code).splitlines()
        headers |= {line for line in lines if line.startswith("#include")}
        scopes += ["{", *(line for line in lines if line not in headers), "}"]

    program = [*sorted(headers), "namespace sw = stridewise;", "int main() {", *scopes, "}"]
    Path("samples.cc").write_text("\n".join(program))
    flags = f"-I{installed}/include -L{installed}/lib -Wl,-rpath,{installed}/lib -lstridewise"
    shell(f"g++ -std=c++20 -fopenmp samples.cc {flags} && ./a.out")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"`[^`]*`", "", SAMPLE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
