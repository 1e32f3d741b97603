"""Binding inputs, writing outputs and ranking classes."""

import json
import os
import pty
import resource
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

from models import save_identity, save_model


@pytest.fixture
def subtract(command):
    save_model([("Sub", ["a", "b=c"], ["y"])], {"a": ["n"], "b=c": ["n"]}, ["y"])
    np.save("five.npy", np.float32([5, 50]))
    np.save("k=2.npy", np.float32([2, 20]))
    onnx.save_tensor(numpy_helper.from_array(np.float32([2, 20])), "two.pb")


@pytest.mark.usefixtures("subtract")
@pytest.mark.parametrize(
    "inputs",
    [
        "five.npy two.pb",
        "five.npy k=2.npy",
        "b=c=two.pb a=five.npy",
        "two.pb a=five.npy",
        "b=c=k=2.npy five.npy",
        "five.npy --threads 1 two.pb",
    ],
)
def test_inputs_bind_by_order_or_name(command, inputs):
    result = command.run(f"run model.onnx {inputs} -o new/results")
    assert (result.stdout, result.stderr) == (b"", b"")
    assert_array_equal(np.load("new/results/y.npy"), np.float32([3, 30]), strict=True)


@pytest.mark.usefixtures("subtract")
def test_without_a_destination_the_outputs_are_printed(command):
    assert command.run("run model.onnx five.npy two.pb").stdout == b"y: float32[2]\n[3, 30]\n"


@pytest.mark.usefixtures("subtract")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("model.onnx five.npy", "b=c: float32[n]"),
        ("model.onnx five.npy two.pb two.pb", "a: float32[n], b=c: float32[n]"),
        ("model.onnx x=five.npy two.pb", "no input 'x'; it expects a: float32[n]"),
        ("model.onnx a=five.npy a=two.pb", "'a' is given twice"),
        ("model.onnx five.npy doubles.npy", "float32[n]"),
        ("model.onnx five.npy missing.npy", "missing.npy: cannot open"),
        ("model.onnx five.npy cut.pb", "cut.pb"),
        ("model.onnx five.npy two.pb --mean 0.5", "no input is a PNG or JPEG"),
        ("missing.onnx five.npy", "missing.onnx"),
        ("five.npy model.onnx", "five.npy"),
    ],
)
def test_refusals(command, line, cause):
    np.save("doubles.npy", [1.0, 2.0])
    Path("cut.pb").write_bytes(Path("two.pb").read_bytes()[:-1])
    assert cause in command.error(f"run {line} -o results")


@pytest.mark.parametrize(
    ("first", "summary"), [(-99, "min -99, mean 48.51, max 99"), (np.nan, "NaN in 1 of 100 values")]
)
def test_a_large_output_is_summarised(command, first, summary):
    save_identity([100])
    np.save("x.npy", np.float32([first, *range(1, 100)]))
    assert command.run("run model.onnx x.npy").stdout.decode() == f"y: float32[100]\n{summary}\n"


def test_the_model_says_what_codes_stand_for(command):
    save_identity([2], ml_dtypes.bfloat16)
    np.save("x.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
    assert command.run("run model.onnx x.npy").stdout == b"y: bfloat16[2]\n[1.5, -2]\n"


def save_multiples(names):
    """Output number i, from 0, is (i + 2) * x."""
    nodes = [
        ("Add", [source, "x"], [name]) for source, name in zip(["x", *names], names, strict=False)
    ]
    save_model(nodes, {"x": [1]}, names)
    np.save("x.npy", np.float32([1]))


def test_output_names_become_safe_and_distinct_file_names(command):
    files = {
        "../../up": "up.npy",
        "/head/conv.1:0": "head_conv.1_0.npy",
        "a/b": "a_b.npy",
        "A:B": "A_B-2.npy",
        "..": "output.npy",
        "-rf": "rf.npy",
        "n" * 300: "n" * 100 + ".npy",
    }
    save_multiples(list(files))
    command.run("run model.onnx x.npy -o results")

    written = {path.name: np.load(path).item() for path in Path("results").iterdir()}
    assert written == {name: index + 2 for index, name in enumerate(files.values())}


def test_outputs_are_written_all_or_none(command):
    save_multiples(["first", "second"])
    Path("results/second.npy").mkdir(parents=True)
    Path("results/first.npy").write_text("old")

    assert b"second.npy" in command.run("run model.onnx x.npy -o results", status=1).stderr
    assert sorted(os.listdir("results")) == ["first.npy", "second.npy"]
    assert Path("results/first.npy").read_text() == "old"


def test_a_failed_write_leaves_no_folder(command):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    save_multiples(["y"])
    assert "y.npy" in command.error("run model.onnx x.npy -o results", preexec_fn=limit_file_size)


def test_a_file_as_the_destination_takes_only_one_output(command):
    save_multiples(["first", "second"])
    assert "2 outputs" in command.error("run model.onnx x.npy -o y.npy")
    assert "saved as .onnx" in command.error("run model.onnx x.npy -o model.onnx")
    Path("notes").touch()
    assert "not a folder" in command.error("run model.onnx x.npy -o notes")


def test_outputs_can_be_selected(command):
    save_multiples(["first", "second", "third"])
    assert command.result("run model.onnx x.npy --select second").tolist() == [3]
    printed = command.run("run model.onnx --select third x.npy --select first").stdout
    assert printed == b"third: float32[1]\n[4]\nfirst: float32[1]\n[2]\n"

    assert "--select one of first: " in command.error("run model.onnx x.npy -o y.npy")
    assert "no output 'last'; it gives first" in command.error("run model.onnx x.npy --select last")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run model.onnx x.npy -o missing/y.png", "missing/y.png: cannot create"),
        ("run model.onnx x.npy -o file/new/results", "file/new/results: cannot create"),
        ("pad x.npy --pads 1 -o missing/y.npy", "missing/y.npy: cannot create"),
        ("conv x.npy w.npy -o file/y.npy", "file/y.npy: cannot create"),
        ("explain model.onnx --svg missing/a.svg", "missing/a.svg: cannot create"),
    ],
)
def test_the_output_is_checked_before_any_input_is_opened(command, line, cause):
    Path("file").touch()
    assert cause in command.error(line)


def printed_json(command, flags=""):
    lines = command.run(f"run model.onnx x.npy --json {flags}").stdout.splitlines()
    return [json.loads(line, parse_constant=pytest.fail) for line in lines]


@pytest.mark.parametrize(
    ("x", "facts"),
    [
        (np.float32([[0.1, 2.5]]), {"values": [float(np.float32(0.1)), 2.5], "max": 2.5}),
        (np.float64([np.nan, -np.inf, 1]), {"values": [None, None, 1], "nans": 1, "min": None}),
        (np.int64([2**62 + 1]), {"values": [2**62 + 1]}),
        (np.uint64([2**64 - 1]), {"values": [2**64 - 1]}),
        (np.bool_([True, False]), {"values": [True, False], "mean": 0.5}),
        (np.zeros((0, 2), np.float32), {"values": [], "mean": None, "nans": 0}),
        (np.arange(5000, dtype=np.int32), {"values": None, "min": 0, "mean": 2499.5, "max": 4999}),
    ],
)
def test_json_describes_each_output(command, x, facts):
    save_identity(x.shape, x.dtype)
    np.save("x.npy", x)
    [line] = printed_json(command, "-o results")
    assert (line["file"], line["saved"]) == ("x.npy", ["results/y.npy"])

    expected = {"name": "y", "dtype": x.dtype.name, "shape": list(x.shape), **facts}
    assert {key: line["outputs"][0][key] for key in expected} == expected


@pytest.mark.parametrize("shape", [(4,), (1, 4), (1, 4, 1, 1), (1, 1, 4)])
def test_top_ranks_ties_in_order_and_nan_last(command, shape):
    save_identity(shape)
    np.save("x.npy", np.float32([np.nan, -1, 2.5, 2.5]).reshape(shape))

    def top(count):
        return command.run(f"run model.onnx x.npy --top {count}").stdout.decode().split()

    assert top(1) == ["2.5000", "2"]
    assert top(9) == ["2.5000", "2", "2.5000", "3", "-1.0000", "1", "nan", "0"]


@pytest.fixture
def scores(command):
    save_identity(["batch", 3])
    np.save("x.npy", np.float32([[1, 3, 2], [9, 0, 0]]))


LABELS = "tabby, tabby cat\ncrème brûlée\nfox\n"


@pytest.mark.usefixtures("scores")
@pytest.mark.parametrize(
    "contents",
    [
        LABELS.encode(),
        LABELS.strip().encode(),
        (LABELS + "\n \n").encode(),
        LABELS.replace("\n", "\r\n").encode("utf-8-sig"),
        LABELS.replace("\n", "\r").encode(),
        LABELS.replace("\n", " \n\n").encode(),
        LABELS.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + LABELS).encode("utf-16-be"),
        LABELS.encode("utf-32"),
    ],
)
def test_labels_as_people_save_them(command, contents):
    Path("labels.txt").write_bytes(contents)
    output = command.run("run model.onnx x.npy --labels labels.txt --top 2").stdout.decode()
    assert output.splitlines() == [
        "   3.0000  1  crème brûlée",
        "   2.0000  2  fox",
        "",
        "   9.0000  0  tabby, tabby cat",
        "   0.0000  1  crème brûlée",
    ]


@pytest.mark.usefixtures("scores")
def test_a_blank_label_keeps_its_place_and_escapes_are_disarmed(command):
    Path("labels.txt").write_text("\ncat\x1b[2J\nfox\n")
    output = command.run("run model.onnx x.npy --labels labels.txt").stdout.decode()
    assert output.splitlines()[:3] == [
        r"   3.0000  1  cat\x1b[2J",
        "   2.0000  2  fox",
        "   1.0000  0  ",
    ]


@pytest.mark.usefixtures("scores")
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"background\na\nb\nc\n", "3 classes, but the file has 4"),
        (b"", "3 classes, but the file has 0"),
        (b"\x00\x00\x00\x00\x81", "not text"),
        (LABELS.encode("cp1252"), "save it as UTF-8"),
        ("кит\nщит\nдичь\n".encode("cp1251"), "save it as UTF-8"),
        (LABELS.encode("utf-16-le"), "save it as UTF-8"),
    ],
)
def test_labels_that_do_not_fit(command, contents, cause):
    Path("labels.txt").write_bytes(contents)
    assert cause in command.error("run model.onnx x.npy --labels labels.txt -o results")


@pytest.mark.usefixtures("scores")
def test_softmax_is_printed_and_saved(command):
    x = np.load("x.npy")
    expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    assert_allclose(command.result("run model.onnx x.npy --softmax"), expected, 1e-6, strict=True)
    assert command.run("run model.onnx x.npy --softmax").stdout.split()[:2] == [b"0.6652", b"1"]

    Path("labels.txt").write_text(LABELS.replace("fox", 'a "fox"\\'))
    first, second = printed_json(command, "--softmax --top 2 --labels labels.txt")
    assert (first["row"], second["row"]) == (0, 1)
    assert first["top"] == [
        {"class": 1, "label": "crème brûlée", "score": pytest.approx(expected[0, 1])},
        {"class": 2, "label": 'a "fox"\\', "score": pytest.approx(expected[0, 2])},
    ]


def test_softmax_neither_overflows_nor_loses_the_order(command):
    save_identity([4])
    np.save("x.npy", np.float32([-9000, 9000, -np.inf, 5000]))
    [line] = printed_json(command, "--softmax")
    ranked = [(entry["class"], entry["score"]) for entry in line["top"]]
    assert ranked == [(1, 1), (3, 0), (0, 0), (2, 0)]


def test_top_needs_scores(command):
    save_identity([1, 2, 3])
    np.save("x.npy", np.zeros((1, 2, 3), np.float32))
    assert "[1, 2, 3]" in command.error("run model.onnx x.npy --top 1")


def test_a_terminal_shows_progress_and_is_left_clean(command):
    save_identity([1])
    np.save("x.npy", np.float32([7]))

    # The command waits for its input, and so is slow for as long as this test likes.
    screen, terminal = pty.openpty()
    arguments = command.arguments("run model.onnx /dev/stdin -o y.npy")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"Reading the inputs (" not in shown:
            shown += os.read(screen, 1000)
        process.communicate(Path("x.npy").read_bytes())

    while not shown.endswith(b" \r"):
        shown += os.read(screen, 1000)
    os.close(screen)
    assert b"\n" not in shown
    assert np.load("y.npy").tolist() == [7]
