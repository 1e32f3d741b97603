"""The ways in which a file may hold tensors, ports and functions."""

import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import stridewise as sw
from onnx_models import assert_equal, call, counting, declare, function, load, make_model, node, run
from oracles import assert_same_bits

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, np.float32, np.float64, ml_dtypes.bfloat16, ml_dtypes.float4_e2m1fn]
FLOATS += [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]

EXAMPLES = [np.array([np.iinfo(dtype).min, 1, np.iinfo(dtype).max], dtype) for dtype in INTEGERS]
EXAMPLES += [np.array([-1.5, 0.5, 6], dtype) for dtype in FLOATS]
EXAMPLES += [np.array([True, False, True]), np.array([0.5, 1, 4], ml_dtypes.float8_e8m0fnu)]


def read_constant(tensor):
    return run([node("Identity", "c")], None, {"y": tensor.data_type}, {"c": tensor})[0]


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "listed"])
@pytest.mark.parametrize("array", EXAMPLES, ids=lambda array: array.dtype.name)
def test_element_types(array, raw):
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = (
        numpy_helper.from_array(array, "c") if raw else helper.make_tensor("c", code, [3], array)
    )
    assert tensor.HasField("raw_data") == raw
    assert_same_bits(read_constant(tensor), array)


@pytest.mark.parametrize(
    ("array", "unpacked"),
    [
        (np.float32([2, -2]), b"\x25\0\0\0\x40\x25\0\0\0\xc0"),
        (np.float64([2]), b"\x51\0\0\0\0\0\0\0\x40"),
        (np.int64([1, 2, 300]), b"\x38\x01\x3a\x01\x02\x38\xac\x02"),
    ],
)
def test_lists_that_are_not_packed(array, unpacked):
    # Protobuf would pack them again, so they take the place of a field of the same length.
    tensor = numpy_helper.from_array(array, "c")
    tensor.raw_data = b"?" * (len(unpacked) - 2)
    file = make_model([node("Identity", "c")], None, {"y": array.dtype}, {"c": tensor})
    placeholder = TensorProto(raw_data=tensor.raw_data).SerializeToString()

    (y,) = sw.Model(file.SerializeToString().replace(placeholder, unpacked)).run({})
    assert_equal(y, array)


def test_any_byte_but_zero_is_true():
    tensor = TensorProto(name="c", dims=[3], data_type=TensorProto.BOOL, raw_data=b"\0\2\xff")
    assert read_constant(tensor).view(np.uint8).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value_float": 1.5}, np.array(1.5, np.float32)),
        ({"value_floats": [1.5, 2.0]}, np.float32([1.5, 2])),
        ({"value_int": -(2**62) - 1}, np.array(-(2**62) - 1)),
        ({"value_ints": [3, -4]}, np.int64([3, -4])),
        ({"value": numpy_helper.from_array(counting(2, 0))}, counting(2, 0)),
    ],
)
def test_constant_nodes(attribute, expected):
    (y,) = run([node("Constant", "", **attribute)], None, {"y": expected.dtype})
    assert_equal(y, expected)


def test_an_initializer_that_is_listed_as_an_input_is_its_default():
    x, c = counting(3), 10 * counting(3)
    model = load(make_model([node("Add", "x c")], {"c": c, "x": x}, constants={"c": c}))
    assert [port.name for port in model.inputs] == ["x"]
    assert_equal(model.run({"x": x})[0], x + c)
    assert_equal(model.run({"x": x, "c": x})[0], x + x)


def test_dynamic_sizes():
    file = make_model([node("Neg")])
    file.graph.input.append(declare("x", np.float32, ["batch", None, -1, 0, 3]))
    model = load(file)
    assert model.inputs == [("x", "float32", ("batch", None, None, 0, 3))]
    assert model.outputs == [("y", "float32", None)]


def test_nodes_in_any_order_and_either_spelling_of_the_domain():
    nodes = [node("Add", "t t", domain="ai.onnx"), node("Neg", "x", "t")]
    assert_equal(run(nodes, {"x": counting(3)})[0], -2 * counting(3))


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data(tmp_path, one_file):
    a, b = counting(2, 3), counting(3)
    nodes = [node("Constant", "", "b", value=numpy_helper.from_array(b, "b")), node("Add", "a b")]
    onnx.save(
        make_model(nodes, constants={"a": a}),
        tmp_path / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=one_file,
        size_threshold=0,
        convert_attribute=True,
    )
    files = list(tmp_path.iterdir())
    assert len(files) == (2 if one_file else 3)

    model = sw.Model(tmp_path / "model.onnx")
    for file in files:
        file.unlink()
    assert_equal(model.run({})[0], a + b)
    assert_equal(pickle.loads(pickle.dumps(model)).run({})[0], a + b)


def passing_on(source, attribute, argument):
    reference = AttributeProto(name=attribute, ref_attr_name=argument, type=AttributeProto.FLOAT)
    source.attribute.append(reference)
    return source


def test_functions_nest_and_each_call_has_its_own_values():
    functions = [
        function("Triple", "x", "y", [node("Add", "x x", "t"), node("Add", "t x")]),
        function("Ninefold", "y", "x", [call("Triple", "y", "t"), call("Triple", "t", "x")]),
    ]
    nodes = [call("Ninefold", "x", "t"), call("Triple", "t")]
    assert_equal(run(nodes, {"x": counting(3)}, functions=functions)[0], 27 * counting(3))


@pytest.mark.parametrize(
    ("given", "default", "slope"), [(0.5, 0.25, 0.5), (None, 0.25, 0.25), (None, None, 0.01)]
)
def test_function_attributes(given, default, slope):
    defaults = [helper.make_attribute("a", default)] if default else []
    inner = [passing_on(node("LeakyRelu"), "alpha", "a")]
    functions = [
        function("Inner", "x", "y", inner, attribute_protos=defaults),
        function("Outer", "x", "y", [passing_on(call("Inner"), "a", "b")], attributes=["b"]),
    ]
    (y,) = run([call("Outer", b=given)], {"x": np.float32([-1, 1])}, functions=functions)
    assert_equal(y, np.float32([-slope, 1]))


def test_function_arguments_may_be_left_out_or_returned():
    functions = [function("Limit", "x low high", "unused y x", [node("Clip", "x low high")])]
    y, z = run(
        [call("Limit", "x low", "- y z")],
        {"x": counting(3)},
        {"y": np.float32, "z": np.float32},
        {"low": np.float32(2)},
        functions=functions,
    )
    assert (y.tolist(), z.tolist()) == ([2, 2, 3], [1, 2, 3])


def test_functions_have_their_own_opset_and_overloads():
    functions = [
        function("F", "x", "y", [node("Neg")]),
        function("F", "x", "y", [node("Clip", max=2.0)], opset=6, overload="old"),
    ]
    nodes = [call("F", "x", "t", overload="old"), call("F", "t")]
    assert run(nodes, {"x": counting(3)}, functions=functions)[0].tolist() == [-1, -2, -2]


def test_what_no_output_needs_may_be_unsupported():
    x = counting(3)
    nodes = [node("Neg"), node("StringConcat", "y words", "a"), node("Relu", "a", "b", unknown=1)]
    nodes += [node("Add", "b codes", "c"), node("Odd", "c", "d", domain="com.example")]
    constants = {
        "words": helper.make_tensor("words", TensorProto.STRING, [1], [b"text"]),
        "codes": helper.make_tensor("codes", TensorProto.INT2, [2], [1, 0]),
        "deep": np.zeros([1] * 9),
    }
    file = make_model(nodes, {"x": x}, constants=constants)
    file.graph.input.append(declare("words", TensorProto.STRING, [1]))
    file.graph.sparse_initializer.add().values.name = "sparse"
    assert_equal(load(file).run({"x": x})[0], -x)

    for name, feature in [("sparse", "sparse"), ("deep", "8 axes"), ("codes", "int2")]:
        file.graph.node[0].input[0] = name
        with pytest.raises(sw.Error, match=f"not supported: [^,]*{feature}[^,]*$"):
            load(file)


def test_an_inner_value_becomes_an_output_by_its_name_alone():
    file = make_model([node("ArgMax", "x", "a"), node("Neg", "a")], outputs={"y": np.int64})
    file.graph.input.append(declare("x", np.float32, ["n"]))
    file.graph.output.add().name = "a"

    model = load(file)
    assert model.outputs[1] == sw.Port("a", "int64", None)
    assert [y.tolist() for y in model.run({"x": counting(3)})] == [[-2], [2]]


@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
def test_an_empty_auto_pad_is_not_set(operator):
    x, inputs = counting(1, 1, 3), "x w" if "Conv" in operator else "x"
    nodes = [node(operator, inputs, kernel_shape=[1], auto_pad="")]
    assert_equal(run(nodes, {"x": x}, constants={"w": counting(1, 1, 1)})[0], x)
