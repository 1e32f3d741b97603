"""The command reads external data straight from its files, where Python inlines it first."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper


def save_weights(location):
    """A model in a folder of its own, whose output is the last two numbers of another file."""
    entries = [{"key": "location", "value": location}, {"key": "offset", "value": "4"}]
    weights = TensorProto(
        name="w",
        dims=[2],
        data_type=TensorProto.FLOAT,
        data_location=TensorProto.EXTERNAL,
        external_data=entries,
    )
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, [2])
    graph = helper.make_graph([helper.make_node("Neg", ["w"], ["y"])], "g", [], [output], [weights])

    Path("folder").mkdir()
    onnx.save(helper.make_model(graph), "folder/model.onnx")
    np.float32([1, 2, 3]).tofile(Path("folder", location))


def test_external_data_is_found_beside_the_model(command):
    save_weights("data")
    command.run("run folder/model.onnx -o results")
    assert np.load("results/y.npy").tolist() == [-2, -3]


@pytest.mark.parametrize("location", ["../data", "./../data"])
def test_external_data_outside_the_folder_is_refused(command, location):
    save_weights(location)
    result = command.run("run folder/model.onnx", status=1)
    assert b"inside the model's folder" in result.stderr


def test_a_model_may_come_through_a_pipe(command):
    output = helper.make_tensor_value_info("y", TensorProto.INT64, [])
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["y"], value_int=7)], "g", [], [output]
    )
    command.run("run /dev/stdin -o results", input=helper.make_model(graph).SerializeToString())
    assert np.load("results/y.npy") == 7
