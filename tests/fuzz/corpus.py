"""Gives each fuzzer a corpus to start from, in a folder of its name under the one given.

That is the inputs beside this file, and the small test models that the onnx package ships. Flipping
bytes seldom makes a valid file with an extreme number in it, so those are made here.
"""

import random
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

INPUTS = Path(__file__).parent / "inputs"
MODELS = Path(onnx.__file__).parent / "backend/test/data"
LARGEST_MODEL = 4096
VARIANTS = 8
EXTREMES = [0, -1, 1, 2, 7, -9, 2**20, 2**31 - 1, 2**32, 2**62, 2**63 - 1, -(2**63)]
REALS = [0.0, -1.0, 1e-30, 1e9, 1e30, float("inf"), float("nan")]


def with_constant_inputs(path):
    """The model, with the test's value built in for every input but the first."""
    model = onnx.load(path)
    for number, value in list(enumerate(model.graph.input))[1:]:
        data = path.parent / f"test_data_set_0/input_{number}.pb"
        if value.type.HasField("tensor_type") and data.exists():
            model.graph.initializer.append(onnx.load_tensor(data))
            model.graph.initializer[-1].name = value.name
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            yield from graphs_in(attribute.g) if attribute.HasField("g") else ()


def inside_a_loop(model):
    """The same nodes, as the body of a Loop that stacks their outputs."""
    graph = model.graph
    counters = [helper.make_tensor_value_info(*each, []) for each in [("turn", 7), ("more", 9)]]
    body = helper.make_graph(graph.node, "body", counters, [counters[1], *graph.output])
    stacks = [onnx.ValueInfoProto(name=f"{output.name}s") for output in graph.output]
    loop = helper.make_node("Loop", ["turns", ""], [stack.name for stack in stacks], body=body)
    constants = [*graph.initializer, numpy_helper.from_array(np.array(2), "turns")]
    graph.CopyFrom(helper.make_graph([loop], "loop", graph.input, stacks, constants))


def models_that_onnx_lacks():
    """For operators that have no test model. Only the first input of each is fed."""
    codes, reals = np.ones((1, 2, 2, 2), np.uint8), np.ones((1, 2, 2, 2), np.float32)
    matrix, codec = codes[0, 0], [np.float32(0.5), np.uint8(3)]
    window = {"kernel_shape": [2, 2], "channels_last": 1}
    standard = [
        ("MaxRoiPool", [reals, np.float32([[0, 0, 0, 1, 1]])], {"pooled_shape": [2, 1]}),
        ("GlobalLpPool", [reals], {"p": 3}),
        ("Multinomial", [reals[0, 0]], {"sample_size": 2}),
        ("RandomNormal", [], {"shape": [2, 3]}),
        ("LogCumSumExp", [reals], {"axis": 1}),
        ("SwiGLU", [reals, reals], {}),
    ]
    microsoft = [
        ("QLinearAdd", [codes, *codec, codes, *codec, *codec], {}),
        ("QLinearConcat", [*codec, codes, *codec], {"axis": 1}),
        ("QLinearAveragePool", [codes, *codec, *codec], window),
        ("QLinearGlobalAveragePool", [codes, *codec, *codec], {"channels_last": 1}),
        ("QLinearSoftmax", [codes, *codec, *codec], {"axis": 1, "opset": 11}),
        ("QGemm", [matrix, *codec, matrix, *codec, np.int32([1, 2]), *codec], {"transB": 1}),
        ("DynamicQuantizeMatMul", [reals, matrix, *codec], {}),
        ("FusedConv", [reals, reals], {"activation": "Clip", "activation_params": [0.0, 6.0]}),
        ("FusedMatMul", [reals, reals], {"transA": 1, "transBatchB": 0, "alpha": 2.0}),
    ]
    for domain, rows in {"": standard, "com.microsoft": microsoft}.items():
        for operator, arrays, attributes in rows:
            tensors = [numpy_helper.from_array(np.array(x), f"x{n}") for n, x in enumerate(arrays)]
            names = [tensor.name for tensor in tensors]
            node = helper.make_node(operator, names, ["y"], domain=domain, **attributes)
            fed = [helper.make_tensor_value_info(x.name, x.data_type, x.dims) for x in tensors[:1]]
            outputs = [onnx.ValueInfoProto(name="y")]
            yield (
                operator,
                helper.make_model(helper.make_graph([node], "", fed, outputs, tensors[1:])),
            )


def make_extreme(graph, chooser):
    """Changes one size, attribute or constant."""
    places = [size for value in graph.input for size in value.type.tensor_type.shape.dim][:2]
    for inner in graphs_in(graph):
        places += [attribute for node in inner.node for attribute in node.attribute]
        places += [tensor for tensor in inner.initializer if tensor.data_type in (1, 6, 7)]
    place = chooser.choice(places) if places else None
    number = chooser.choice(EXTREMES)

    if isinstance(place, onnx.TensorProto):
        values = numpy_helper.to_array(place).copy()
        if values.size:
            extreme = number if values.dtype.kind == "i" else chooser.choice(REALS)
            values.flat[chooser.randrange(values.size)] = np.array(extreme).astype(values.dtype)
        place.CopyFrom(numpy_helper.from_array(values, place.name))
    elif isinstance(place, onnx.TensorShapeProto.Dimension):
        place.dim_value = number
    elif place and place.ints:
        place.ints[chooser.randrange(len(place.ints))] = number
    elif place and place.HasField("i"):
        place.i = number
    elif place and place.HasField("f"):
        place.f = chooser.choice(REALS)


def onnx_files():
    chooser = random.Random(0)
    paths = sorted(MODELS.glob("*/*/model.onnx"))
    shipped = [(path.parent.name, with_constant_inputs(path)) for path in paths]
    for name, seed in [*shipped, *models_that_onnx_lacks()]:
        original = seed.SerializeToString()
        for variant in range(VARIANTS if len(original) <= LARGEST_MODEL else 0):
            model = onnx.load_from_string(original)
            if variant == VARIANTS - 1:
                inside_a_loop(model)
            for _ in range(min(variant, 1 + variant % 3)):
                make_extreme(model.graph, chooser)
            yield f"{name}-{variant}", model.SerializeToString()


def main():
    corpus = Path(sys.argv[1])
    for target, kind in {"npy": "npy", "onnx": "onnx", "model": "onnx", "aclnn": "aclnn"}.items():
        shutil.copytree(INPUTS / kind, corpus / target, dirs_exist_ok=True)
    for name, contents in onnx_files():
        for target in "onnx", "model":
            (corpus / target / name).write_bytes(contents)


if __name__ == "__main__":
    main()
