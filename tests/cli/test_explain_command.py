import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from models import save_model

CONV = "explain conv --input 1,2,5,5 --weight 4,2,3,3"


def facts(command, line):
    return json.loads(command.run(f"{line} --json").stdout)


def test_conv_shows_its_working(command):
    line = f"{CONV} --strides 2 --pads 1 --dilations 2"
    assert "floor((7 - 5) / 2) + 1" in command.run(line).stdout.decode()
    assert facts(command, line)["output_shape"] == [1, 4, 2, 2]
    assert facts(command, f"{CONV} --dilations 3")["output_shape"] == [1, 4, 0, 0]


@pytest.mark.parametrize(
    "shape", ["1x3x224x224", "1X3X224X224", "1,3,224,224", "'[1, 3, 224, 224]'"]
)
def test_shapes_are_read_as_people_type_them(command, shape):
    line = f"explain conv --input {shape} --weight 8x3x7x7 --strides 2 --pads -1,0,3,3"
    assert facts(command, line)["output_shape"] == [1, 8, 109, 112]


@pytest.mark.parametrize(("text", "shape"), [("(5,)", [5]), ("()", []), ("[ ]", [])])
def test_short_shapes_are_read_as_python_prints_them(command, text, shape):
    assert facts(command, f"explain view --shape '{text}'")["output_shape"] == shape

    save_model([("Relu", ["x"], ["y"])], {"x": None}, ["y"])
    assert facts(command, f"explain model.onnx --shape '{text}'")["output_shape"] == shape


@pytest.mark.parametrize(("zero_point", "dtype"), [(128, "uint8"), (-3, "int8")])
def test_a_zero_point_makes_the_input_8_bit(command, zero_point, dtype):
    found = facts(command, f"{CONV} --pads 1 --zero-point {zero_point} --at 0,0")
    assert found["input"]["dtype"] == dtype
    assert found["at"]["taps"][0]["fill"] == zero_point
    assert [tap["address"] for tap in found["at"]["taps"][:6]] == [None] * 4 + [0, 1]


def test_pad_and_view_trace_a_coordinate(command):
    found = facts(command, "explain pad --input 2,3 --pads -1,0,2,0 --mode reflect --at 0,0")
    assert (found["output_shape"], found["at"]["index"]) == ([1, 5], [1, 2])

    found = facts(
        command, "explain view --shape 3,2 --strides 1,6 --offset 2 --storage 24 --at 2,1"
    )
    assert (found["at"]["address"], found["fits"]) == (10, True)


def test_a_model_takes_its_shapes_from_the_options(command):
    nodes = [("Conv", ["x", "w"], ["sums"]), ("Relu", ["sums"], ["y"])]
    save_model(nodes, {"x": ["batch", 2, 5, 5]}, ["y"], w=np.ones((4, 2, 3, 3), np.float32))
    assert facts(command, "explain model.onnx")["output_shape"] == [1, 4, 3, 3]

    found = facts(command, "explain model.onnx --shape 3x2x5x5")
    assert found["output_shape"] == [3, 4, 3, 3]
    assert [step["type"] for step in found["steps"]] == ["Conv+Relu"]


def test_a_models_input_may_be_larger_than_memory(command):
    save_model([("GlobalAveragePool", ["x"], ["y"])], {"x": ["n", 3, 1000, 1000]}, ["y"])
    found = facts(command, "explain model.onnx --shape '[1000000, 3, 1000, 1000]'")
    assert found["output_shape"] == [10**6, 3, 1, 1]


def test_values_that_decide_a_shape_are_never_made_up(command):
    save_model([("Pad", ["x", "pads"], ["y"])], {"x": [3], "pads": [2]}, ["y"], np.int64)
    assert facts(command, "explain model.onnx")["output_shape"] == [None]

    np.save("pads.npy", np.int64([1, 4]))
    assert facts(command, "explain model.onnx pads=pads.npy")["output_shape"] == [8]


def test_the_picture_is_printed_or_saved(command):
    printed = command.run(f"{CONV} --svg --pads 1").stdout
    assert ElementTree.fromstring(printed).tag == "{http://www.w3.org/2000/svg}svg"

    assert facts(command, f"{CONV} --svg a.SVG --pads 1")["output_shape"] == [1, 4, 5, 5]
    assert Path("a.SVG").read_bytes() == printed


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("explain", 2, "needs conv, pad, view or an ONNX file"),
        ("explain conv --input 1,2,5", 2, "Try 'stridewise explain conv --help'"),
        ("explain --json conv --input 1,1,5 --weight 1,1,3", 2, "straight after 'explain'"),
        (f"{CONV} --json --svg", 2, "give --svg a file"),
        (f"{CONV} --svg model.onnx", 2, "ends in .svg"),
        ("explain view --shape '(,)'", 2, "'(,)'"),
        (f"{CONV} extra", 2, "extra"),
        (f"{CONV} --at 3,0 --svg a.svg", 1, "[1, 4, 3, 3]"),
        (f"{CONV} --zero-point 300", 1, "300"),
        (f"{CONV} --groups 2", 1, "groups"),
        ("explain missing.onnx", 1, "missing.onnx"),
    ],
)
def test_mistakes_are_named(command, line, status, cause):
    assert cause in command.error(line, status)
