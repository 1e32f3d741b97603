"""The installed shared library, as another project meets it."""

import re

import numpy as np

from models import save_model
from tests.packaging.consumers import build_with_pkg_config, check_notices, check_with_cmake, run


def test_find_package(installed, tmp_path):
    check_with_cmake(tmp_path, f"-DCMAKE_PREFIX_PATH={installed}")


def test_the_classifier_builds_with_pkg_config_and_runs(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, w = np.float32([[1, 2], [4, 3]]), np.float32([[1, 0, -1], [0, 1, 2]])
    save_model([("MatMul", ["x", "w"], ["y"])], {"x": ["batch", 2]}, ["y"], w=w)
    np.save("x.npy", np.asfortranarray(x))

    classify = build_with_pkg_config("classify.cc", installed, tmp_path)
    printed = run(classify, "model.onnx", "x.npy", "scores.npy")
    assert printed == "item 0: class 2, score 3\nitem 1: class 0, score 4\n"
    np.testing.assert_array_equal(np.load("scores.npy"), x @ w, strict=True)


def test_the_notices_are_installed(installed):
    check_notices(installed / "share/doc/stridewise/licenses")


def test_only_the_public_api_is_exported(installed):
    headers = "".join(path.read_text() for path in installed.glob("include/stridewise/*.h"))
    declared = set(re.findall(r"\w+", re.sub(r"//.*", "", headers)))

    symbols = run("nm", "-DCj", "--defined-only", installed / "lib/libstridewise.so").splitlines()
    assert any(symbol.startswith("stridewise::pad(") for symbol in symbols)
    for symbol in symbols:
        name = re.match(r"(?:.* for )?stridewise::([\w:]+)", symbol)
        assert name, symbol
        assert set(re.findall(r"\w+", name[1])) <= declared, symbol


def test_the_stripped_library_is_under_8_mb(installed, tmp_path):
    run("strip", "-o", tmp_path / "stripped.so", installed / "lib/libstridewise.so")
    assert (tmp_path / "stripped.so").stat().st_size < 8_000_000
