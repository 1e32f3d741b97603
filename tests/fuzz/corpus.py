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
from onnx import numpy_helper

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


def make_extreme(graph, chooser):
    """Changes one size, attribute or constant."""
    places = [size for value in graph.input for size in value.type.tensor_type.shape.dim][:2]
    places += [attribute for node in graph.node for attribute in node.attribute]
    places += [tensor for tensor in graph.initializer if tensor.data_type in (1, 7)]
    place = chooser.choice(places) if places else None
    number = chooser.choice(EXTREMES)

    if isinstance(place, onnx.TensorProto):
        values = numpy_helper.to_array(place).copy()
        if values.size:
            extreme = number if values.dtype == np.int64 else chooser.choice(REALS)
            values.flat[chooser.randrange(values.size)] = extreme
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
    for path in sorted(MODELS.glob("*/*/model.onnx")):
        original = with_constant_inputs(path).SerializeToString()
        for variant in range(VARIANTS if len(original) <= LARGEST_MODEL else 0):
            model = onnx.load_from_string(original)
            for _ in range(min(variant, 1 + variant % 3)):
                make_extreme(model.graph, chooser)
            yield f"{path.parent.name}-{variant}", model.SerializeToString()


def main():
    corpus = Path(sys.argv[1])
    for target, kind in {"npy": "npy", "onnx": "onnx", "model": "onnx", "aclnn": "aclnn"}.items():
        shutil.copytree(INPUTS / kind, corpus / target, dirs_exist_ok=True)
    for name, contents in onnx_files():
        for target in "onnx", "model":
            (corpus / target / name).write_bytes(contents)


if __name__ == "__main__":
    main()
