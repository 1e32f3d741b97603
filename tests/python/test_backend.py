import numpy as np
import pytest
from onnx import helper

import stridewise as sw
from graphs import Graph
from oracles import assert_values
from stridewise import backend

A, B = np.float32([5, 7]), np.float32([1, 2])


@pytest.fixture
def difference():
    graph = Graph()
    return graph.model(graph.Sub(graph.input("a", [2]), graph.input("b", [2]), output="a-b"))


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}])
def test_inputs_go_by_order_or_name_and_so_do_outputs(difference, inputs):
    outputs = backend.prepare(difference, meant_for_another_backend=1).run(inputs)
    assert_values(outputs[0], [4, 5])
    assert_values(outputs["a-b"], [4, 5])
    assert_values(backend.run_model(difference, inputs)[0], [4, 5])


def test_one_array_is_one_input(difference):
    with pytest.raises(sw.Error, match=r"expected 2 inputs \(a, b\), got 1"):
        backend.run_model(difference, A)


def test_only_the_cpu_is_supported(difference):
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:0")
    with pytest.raises(sw.Error, match="CUDA"):
        backend.prepare(difference, "CUDA")


def test_a_node_runs_in_any_opset():
    newest = helper.make_node("Pad", ["x", "pads", ""], ["y"])
    assert_values(backend.run_node(newest, [A, np.int64([1, 0])]).y, [0, 5, 7])

    old = helper.make_node("Pad", ["x"], ["y"], pads=[0, 1], value=3.0)
    assert_values(backend.run_node(old, [A], opset_version=6).y, [5, 7, 3])
