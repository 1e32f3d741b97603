"""Several files or a folder for one input."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from models import save_identity, save_model

COLOURS = {"b.png": (0, 255, 0), "a.png": (255, 0, 0), "c.PNG": (0, 0, 255)}


@pytest.fixture(autouse=True)
def photos(command):
    """The model's scores are a picture's mean red, green and blue."""
    Path("photos/inner.png").mkdir(parents=True)
    for name, colour in COLOURS.items():
        Image.new("RGB", (6, 4), colour).save(f"photos/{name}")
    Path("photos/notes.txt").write_text("not a picture")
    Path("photos/._a.png").write_text("left by macOS")
    save_model([("GlobalAveragePool", ["x"], ["y"])], {"x": [1, 3, "h", "w"]}, ["y"])


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*.*"))


@pytest.mark.parametrize(
    "inputs", ["photos", "x=photos/", "photos/a.png photos/b.png photos/c.PNG"]
)
def test_each_picture_gets_a_heading(command, inputs):
    result = command.run(f"run model.onnx {inputs} --top 1")
    assert result.stderr == b""
    assert result.stdout.decode().split("\n\n") == [
        "photos/a.png\n   1.0000  0",
        "photos/b.png\n   1.0000  1",
        "photos/c.PNG\n   1.0000  2\n",
    ]


def test_the_model_and_the_other_inputs_are_read_once(command):
    save_model([("Mul", ["gain", "x"], ["y"])], {"gain": [1], "x": [1, 3, 1, 1]}, ["y"])
    np.save("gain.npy", np.float32([3]))

    # A pipe can be read only once.
    script = '"$0" run <(cat model.onnx) gain=<(cat gain.npy) photos/b.png photos/a.png --json'
    result = subprocess.run(
        ["bash", "-c", script, command.program], capture_output=True, check=True
    )
    values = [line["outputs"][0]["values"] for line in lines_of(result)]
    assert_allclose(values, [[0, 3, 0], [3, 0, 0]], atol=1e-6)


def test_bad_files_are_reported_and_the_rest_are_run(command):
    Path("photos/a2.png").write_bytes(Path("photos/a.png").read_bytes()[:40])
    Image.new("RGB", (6, 4)).save("photos/b2.webp")
    np.save("photos/b3.npy", np.zeros(2, np.float32))

    result = command.run("run model.onnx photos missing.png --json -o out", status=1)
    assert tree("out") == ["a.npy", "b.npy", "c.npy"]

    lines = lines_of(result)
    assert [line.get("saved") for line in lines] == [
        *(["out/a.npy"], None, ["out/b.npy"], None, None, ["out/c.npy"], None)
    ]
    errors = [line["error"] for line in lines if "error" in line]
    assert all(line["error"].startswith(line["file"]) for line in lines if "error" in line)
    assert "WebP" in errors[1]
    assert result.stderr.decode().splitlines() == [
        f"stridewise: {message}" for message in [*errors, "4 of 7 files failed"]
    ]


def test_a_fault_that_is_no_files_own_ends_the_run(command):
    Path("labels.txt").write_text("red\ngreen\n")
    result = command.run("run model.onnx photos --labels labels.txt", status=1)
    assert (result.stdout, result.stderr.count(b"3 classes")) == (b"", 1)


def test_file_names_stay_text(command):
    os.rename("photos/a.png", b'photos/a"\x1b[2J\n\xff.png')
    Path("photos/z\x1b[2J.png").touch()
    shown = r'photos/a"\x1b[2J\x0a\xff.png'

    result = command.run("run model.onnx photos -o out --top 1", status=1)
    assert result.stdout.decode().startswith(shown + "\n")
    assert result.stderr.decode().startswith(r"stridewise: photos/z\x1b[2J.png: the file is empty")
    assert lines_of(command.run("run model.onnx photos --json", status=1))[0]["file"] == shown


def test_pictures_come_out_under_their_own_names(command):
    save_identity([1, 3, "h", "w"])
    Image.new("RGB", (8, 8), (200, 100, 50)).save("photos/a.jpg")
    command.run("run model.onnx photos -o out --format jpg")

    assert tree("out") == ["a.jpg.jpg", "a.png.jpg", "b.jpg", "c.jpg"]
    with Image.open("out/b.jpg") as image:
        assert image.format == "JPEG"
        assert_allclose(np.array(image), np.full((4, 6, 3), COLOURS["b.png"]), atol=2)


def test_several_outputs_get_a_folder_for_each_file(command):
    nodes = [("Neg", ["x"], ["less"]), ("Add", ["x", "x"], ["more"])]
    save_model(nodes, {"x": [1, 3, 1, 1]}, ["less", "more"])
    Path("...png").write_bytes(Path("photos/a.png").read_bytes())

    command.run("run model.onnx photos/b.png ...png -o out")
    assert sorted(os.listdir("out")) == ["...png", "b"]
    assert_array_equal(np.load("out/b/less.npy").ravel(), [0, -1, 0])
    assert_array_equal(np.load("out/b/more.npy").ravel(), [0, 2, 0])

    command.run("run model.onnx photos -o chosen --select more")
    assert tree("chosen") == ["a.npy", "b.npy", "c.npy"]
    assert_array_equal(np.load("chosen/a.npy").ravel(), [2, 0, 0])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("photos -o ./photos/ --format png", "a.png: a result would replace this input"),
        ("photos -o y.npy", "-o must name a folder"),
        (
            "photos/a.png other/a.png -o out",
            "photos/a.png and other/a.png would have the same name",
        ),
        ("photos/inner.png", "holds no picture"),
        ("photos -o taken", "taken/c.npy: cannot write: Is a directory"),
    ],
)
def test_refusals_come_before_the_first_result(command, line, cause):
    Path("taken/c.npy").mkdir(parents=True)
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert cause in command.run(f"run model.onnx {line}", status=1).stderr.decode()
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


def test_only_one_input_takes_a_series(command):
    save_model([("Add", ["a", "b"], ["y"])], {"a": [1, 3, 1, 1], "b": [1, 3, 1, 1]}, ["y"])
    assert b"'a' and 'b' both do" in command.run("run model.onnx photos photos", status=1).stderr
    assert len(lines_of(command.run("run model.onnx photos/a.png photos --json"))) == 3


def test_a_terminal_counts_the_files_and_keeps_errors_on_lines_of_their_own(command):
    screen, terminal = pty.openpty()
    arguments = command.arguments("run model.onnx photos/a.png /dev/stdin -o out")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"2 of 2: stdin (" not in shown:
            shown += os.read(screen, 1000)
        process.communicate(b"")

    while b"files failed" not in shown:
        shown += os.read(screen, 1000)
    os.close(screen)
    assert b" \rstridewise: /dev/stdin: the file is empty\r\n" in shown
