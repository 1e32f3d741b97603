import os

import pytest


def test_info_agrees_with_version_and_environment(command):
    output = command.run("info", env={**os.environ, "STRIDEWISE_NUM_THREADS": "3"}).stdout.decode()
    facts = dict(line.split(": ") for line in output.splitlines())

    assert facts["threads"] == "3"
    assert facts["instruction set"]
    assert command.run("--version").stdout.decode() == f"stridewise {facts['version']}\n"


@pytest.mark.parametrize("name", ["", "pad", "conv", "run", "bench"])
def test_help_has_examples(command, name):
    assert f"Examples:\n  stridewise {name}" in command.run(f"{name} --help").stdout.decode()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "subcommand"),
        ("pda", "'pda'"),
        ("pad x.npy -o y.npy", "--pads"),
        ("pad x.npy --pads 1", "--output"),
        ("pad x.npy --pad 1 -o y.npy", "'--pad'"),
        ("pad x.npy --pads 1 2 -o y.npy", "'2'"),
        ("pad x.npy --pads 1 --pads 2 -o y.npy", "--pads"),
        ("pad x.npy --pads 1, -o y.npy", "'1,'"),
        ("pad x.npy --pads 1.5 -o y.npy", "'1.5'"),
        ("pad x.npy --pads '' -o y.npy", "--pads"),
        ("pad x.npy --pads 9223372036854775808 -o y.npy", "64-bit"),
        ("pad x.npy --pads 1 --mode mirror -o y.npy", "reflect"),
        ("pad x.npy --pads 1 --value red -o y.npy", "'red'"),
        ("pad x.npy --pads 1 --value -9223372036854775809 -o y.npy", "64 bits"),
        ("pad x.npy --pads 1 --dtype fp8 -o y.npy", "float8_e5m2"),
        ("pad x.npy --pads 1 --threads -1 -o y.npy", "--threads"),
        ("pad x.npy --pads 1 --threads 4294967297 -o y.npy", "--threads"),
        ("pad x.npy --pads 1 -o y.gif", ".npy, .png or .jpg"),
        ("conv x.npy -o y.npy", "w is required"),
        ("conv x.npy w.npy --pads full -o y.npy", "'full'"),
        ("run", "model is required"),
        ("run model.onnx x.npy --top 0", "at least 1"),
        ("run model.onnx x.png --std 1,0,1", "above zero"),
        ("run model.onnx x.png --mean nan", "finite"),
        ("run model.onnx x.png --range 0,255", "--range"),
        ("run model.onnx x.png --size 1,2,3", "height"),
        ("run model.onnx x.png --size 8 --crop 8", "neither --resize nor --crop"),
        ("run model.onnx x.png --format gif -o out", "npy, png or jpg"),
        ("run model.onnx x.png --format png", "needs a folder"),
        ("run model.onnx x.npy -o ''", "--output"),
        ("bench model.onnx --runs 0", "at least 1"),
    ],
)
def test_wrong_usage(command, line, cause):
    message = command.error(line, status=2)
    assert cause in message
    assert "--help" in message
