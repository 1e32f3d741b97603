"""The installed shared library, as another project meets it."""

import re

from tests.packaging.consumers import check_with_cmake, check_with_pkg_config, run


def test_find_package(installed, tmp_path):
    check_with_cmake(tmp_path, f"-DCMAKE_PREFIX_PATH={installed}")


def test_pkg_config(installed, tmp_path):
    check_with_pkg_config(installed, tmp_path)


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
