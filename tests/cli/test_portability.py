"""The command on other processors, and its source under other libraries."""

import importlib.util
import platform
import subprocess
from pathlib import Path

import pytest

from tests.packaging.consumers import ROOT, run


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86's features")
@pytest.mark.parametrize(
    ("processor", "expected"),
    [("Haswell", "avx2"), *[(f"Haswell,-{name}", "sse4") for name in ["f16c", "bmi1", "fma"]]],
)
def test_avx2_needs_every_feature_that_its_kernels_use(program, processor, expected):
    # Without BMI1 qemu has no BMI2 either, which the C library would go on using.
    tunables = "glibc.cpu.hwcaps=-BMI2"
    report = run("qemu-x86_64", "-cpu", processor, program, "info", GLIBC_TUNABLES=tunables)
    assert expected in report.split()


def test_the_source_compiles_with_a_recent_fmt(tmp_path):
    torch = importlib.util.find_spec("torch")
    if torch is None:
        pytest.skip("PyTorch, which ships the headers of a recent fmt, is not installed")
    (tmp_path / "fmt").symlink_to(Path(torch.origin).with_name("include") / "fmt")
    assert (tmp_path / "fmt/base.h").exists(), "this fmt is older than version 11"

    sources = [path for path in ROOT.glob("cli/*.cc") if "<fmt/" in path.read_text()]
    folders = [f"-I{folder}" for folder in (tmp_path, ROOT / "include", ROOT / "src")]
    command = ["g++", "-std=c++20", "-fsyntax-only", "-DFMT_HEADER_ONLY", *folders, *sources]
    assert subprocess.run(command, check=False).returncode == 0
