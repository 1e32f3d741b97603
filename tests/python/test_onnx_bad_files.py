"""A model that is damaged, too large or not supported gets an error that names the cause."""

import contextlib
import os

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import stridewise as sw
from onnx_models import call, counting, declare, function, load, make_model, node

X = {"x": counting(3)}


def refused(message):
    return pytest.raises(sw.Error, match=message)


def with_constant(**fields):
    tensor = TensorProto(**{"name": "c", "data_type": TensorProto.FLOAT} | fields)
    return make_model([node("Identity", "c")], constants={"c": tensor})


def test_everything_unsupported_is_listed_at_once():
    branch = helper.make_graph(
        [node("StringSplit", "x", "s")], "branch", [], [declare("s", np.float32)]
    )
    file = make_model(
        [
            node("If", "x", "a", then_branch=branch, else_branch=branch),
            node("ImageDecoder", "a z", "b"),
            node("ImageDecoder", "b", "c"),
            node("Relu", "c", "d", domain="com.example"),
            node("Cast", "d", "e", to=TensorProto.INT2),
            call("Wrapper", "e"),
        ],
        X,
        {"y": TensorProto.STRING},
        {"z": np.complex64([1])},
        functions=[function("Wrapper", "x", "y", [node("Optional")])],
    )
    with pytest.raises(sw.Error) as error:
        load(file)
    assert str(error.value).endswith(
        "not supported: element type complex64, element type int2, element type string, "
        "operator ImageDecoder, operator Optional, operator StringSplit, operator com.example.Relu"
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "takes 12 bytes, but the data has 8"),
        ({"dims": [1], "raw_data": bytes(8)}, "takes 4 bytes, but the data has 8"),
        ({"dims": [3], "float_data": [1, 2]}, "takes 12 bytes, but the data has 8"),
        ({"dims": [2], "int64_data": [1, 2]}, "takes 8 bytes, but the data has 0"),
        ({"dims": [2**20, 2**20]}, "takes 4398046511104 bytes, but the data has 0"),
        ({"dims": [2**62]}, "too large"),
        ({"dims": [2**32, 2**32]}, "too large|too many"),
        ({"dims": [-1, -1], "raw_data": bytes(4)}, "negative"),
        ({"dims": [1] * 9, "raw_data": bytes(4)}, "more than 8 axes"),
        ({"data_type": 0}, "element type is missing"),
        ({"data_type": 1000}, "element type number 1000"),
    ],
)
def test_tensors_that_are_not_what_they_claim(fields, message):
    with refused(message):
        load(with_constant(**fields))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Add", "x y", "t"), node("Neg", "t")], "cycle"),
        ([node("Add", "x nowhere")], "nowhere"),
        ([node("Neg"), node("Abs")], "'y'"),
        ([node("Constant", "", value_int=1)] * 2, "'y' is defined more than once"),
        ([node("Constant", "")], "attribute 'value' is missing"),
        ([node("Constant", "", "", value_int=1)], "must have one output"),
        ([node("Cast", to=1.5)], "attribute 'to' has the wrong type"),
        ([node("Softmax", "")], "input 0 is missing"),
    ],
)
def test_graphs_that_make_no_sense(nodes, message):
    with refused(message):
        load(make_model(nodes, X, opset=11))


def test_missing_parts():
    file = make_model([node("Neg")], X)
    file.graph.input[0].ClearField("type")
    with refused("input 'x': the model does not declare its type"):
        load(file)

    file = make_model([node("Neg")], X)
    file.ClearField("opset_import")
    with refused("which opset"):
        load(file)

    file.ClearField("graph")
    with refused("it has no graph"):
        load(file)


@pytest.mark.parametrize(("shape", "message"), [([-2], "negative"), ([1] * 9, "8 axes")])
def test_impossible_input_shapes(shape, message):
    file = make_model([node("Neg")])
    file.graph.input.append(declare("x", np.float32, shape))
    with refused(message):
        load(file)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (b"\x1b[2J\n\0", r"\x1b[2J\x0a\x00"),
        (b"\xff\xc0\x80a\xe2\x82", r"\xff\xc0\x80a\xe2\x82"),
        (b"\xc2\x9b\xed\xa0\x80", r"\xc2\x9b\xed\xa0\x80"),
        ("é卷🐈".encode(), "é卷🐈"),
    ],
)
def test_names_are_safe_to_print(name, shown):
    placeholder = "?" * len(name)
    file = make_model([node(placeholder)], X).SerializeToString()
    with pytest.raises(sw.Error) as error:
        sw.Model(file.replace(placeholder.encode(), name))
    assert str(error.value).endswith(f"operator {shown}")


def chain_of_functions(depth, calls, last):
    """F0 calls F1 `calls` times, which calls F2, and so on."""
    functions = [
        function(f"F{level}", "x", "y", [call(f"F{level + 1}")] * calls)
        for level in range(depth - 1)
    ]
    functions.append(function(f"F{depth - 1}", "x", "y", [last]))
    return make_model([call("F0")], X, functions=functions)


def test_limits_on_functions():
    assert load(chain_of_functions(32, 1, node("Neg"))).run(X)[0].tolist() == [-1, -2, -3]
    with refused("nested more than 32 calls deep"):
        load(chain_of_functions(33, 1, node("Neg")))
    with refused("local.F0 is recursive"):
        load(chain_of_functions(1, 1, call("F0")))
    with refused("more than 200000 nodes"):
        load(chain_of_functions(30, 2, node("Neg")))
    with refused("inlining its functions adds more than"):
        load(chain_of_functions(30, 2, node("Neg", doc_string="?" * 2**20)))
    with refused("too many inputs"):
        load(chain_of_functions(1, 1, call("F0", "x x")))


def test_limit_on_lists():
    with refused("more than 1000000 entries"):
        load(make_model([node("Transpose", perm=[0] * 1_000_001)], X))


def test_files_that_cannot_be_models(tmp_path):
    with refused("missing.onnx.*No such file"):
        sw.Model(tmp_path / "missing.onnx")
    with refused("not a regular file"):
        sw.Model(tmp_path)

    path = tmp_path / "model.onnx"
    path.write_text("version 1: a pointer to a large file")
    with refused("damaged or is not ONNX"):
        sw.Model(path)

    os.truncate(path, 2**31)
    with refused("smaller than 2 GiB"):
        sw.Model(path)


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with the same three numbers in files inside and outside it."""
    folder = tmp_path / "model"
    (folder / "below").mkdir(parents=True)
    for name in ["model/data", "model/below/data", "data", "model-data"]:
        counting(3).tofile(tmp_path / name)

    (folder / "inward").symlink_to("below/data")
    (folder / "outward").symlink_to("../data")
    (folder / "beside").symlink_to("../model-data")
    (folder / "parent").symlink_to("..")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    return folder


def save_external(folder, dims=(3,), copies=1, **entries):
    pairs = [{"key": key, "value": str(value)} for key, value in entries.items()]
    file = with_constant(dims=dims, data_location=TensorProto.EXTERNAL, external_data=pairs)
    for index in range(1, copies):
        file.graph.initializer.append(file.graph.initializer[0])
        file.graph.initializer[-1].name = f"c{index}"

    (folder / "model.onnx").write_bytes(file.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("location", ["data", "./below/data", "below/../data", "inward"])
def test_external_data_inside_the_folder(folder, location, monkeypatch):
    monkeypatch.chdir(folder)
    path = save_external(folder, [2], location=location, offset=4)
    assert sw.Model(path.name).run({})[0].tolist() == [2, 3]


@pytest.mark.parametrize(("target", "is_allowed"), [("data", True), ("../data", False)])
def test_external_data_in_a_cache_of_links(folder, target, is_allowed):
    """Hugging Face links each file of a snapshot to a blob."""
    snapshot = folder.parent / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to(save_external(folder, location="model.onnx_data"))
    (snapshot / "model.onnx_data").symlink_to(folder / target)

    with contextlib.nullcontext() if is_allowed else refused("leads outside"):
        assert sw.Model(snapshot / "model.onnx").run({})[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({}, "relative path inside"),
        ({"location": "../data"}, "relative path inside"),
        ({"location": "below/../../data"}, "relative path inside"),
        ({"location": "data\0more"}, "relative path inside"),
        ({"location": "outward"}, "leads outside"),
        ({"location": "beside"}, "leads outside"),
        ({"location": "parent/data"}, "leads outside"),
        ({"location": "loop"}, "cannot open"),
        ({"location": "missing"}, "'missing': cannot open"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "below"}, "not a regular file"),
        ({"location": "data", "offset": 1}, "from offset 1, but the file has only 12"),
        ({"location": "data", "offset": 2**63 - 1}, "the file has only 12"),
        ({"location": "data", "offset": -4}, "offset must be a number of bytes"),
        ({"location": "data", "length": 2**64}, "length must be a number of bytes"),
        ({"location": "data", "length": 8}, "takes 12 bytes, but the length is 8"),
        ({"location": "data", "dims": [2**40]}, "the file has only 12"),
    ],
)
def test_bad_external_data(folder, entries, message):
    with refused(message):
        sw.Model(save_external(folder, **entries))


def test_external_data_by_absolute_path(folder):
    with refused("relative path inside"):
        sw.Model(save_external(folder, location=folder.parent / "data"))


def test_external_data_needs_a_path(folder):
    with refused("loaded by path"):
        sw.Model(save_external(folder, location="data").read_bytes())


def test_external_data_that_is_read_again_and_again(folder):
    os.truncate(folder / "data", 2**22)
    with refused("over again"):
        sw.Model(save_external(folder, [2**20], copies=10_000, location="data"))


IMAGE = {"x": counting(1, 2, 4, 4)}

NETWORK = make_model(
    [
        node("Pad", "x", "a", mode="reflect", pads=[0, 0, 1, 1, 0, 0, 1, 1]),
        node("Conv", "a w b", "c", strides=[1, 1], group=1),
        node("BatchNormalization", "c b b b b", "d"),
        call("Activate", "d", "e"),
        node("MaxPool", "e", "f", kernel_shape=[2, 2], strides=[2, 2]),
        node("Constant", "", "s", value=numpy_helper.from_array(np.float32([1, 1, 2, 2]))),
        node("Upsample", "f s", "g"),
        node("Concat", "g x", "h", axis=1),
        node("Transpose", "h", "i", perm=[0, 2, 3, 1]),
        node("Slice", "i", "j", starts=[1], ends=[3], axes=[3]),
        node("ReduceMean", "j", "k", axes=[1, 2], keepdims=0),
        node("Gemm", "k m b", "l", transB=1),
        node("Softmax", "l"),
    ],
    IMAGE,
    constants={"w": counting(2, 2, 3, 3), "b": counting(2), "m": counting(2, 2)},
    opset=9,
    functions=[function("Activate", "x", "y", [node("Clip", min=0.0)], opset=9)],
).SerializeToString()


def test_every_truncation_is_refused():
    assert sw.Model(NETWORK).run(IMAGE)[0].shape == (1, 2)
    for length in range(len(NETWORK)):
        with pytest.raises(sw.Error):
            sw.Model(NETWORK[:length])


@pytest.mark.parametrize("seed", range(4))
def test_changed_bytes_give_a_result_or_an_error(seed):
    random = np.random.default_rng(seed)
    results = 0
    for _ in range(1000):
        file = bytearray(NETWORK)
        for place in random.integers(len(file), size=random.integers(1, 3)):
            file[place] ^= 1 << int(random.integers(8))
        with contextlib.suppress(sw.Error):
            sw.Model(file).run(IMAGE)
            results += 1
    assert 0 < results < 1000
