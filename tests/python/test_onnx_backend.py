"""ONNX's backend tests, which the onnx package ships as files.

docs/operators.md says which operators are supported. A case that has only those, and only supported
types, must pass unless it is an exception below. Every other case must be refused at load.
"""

import re
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import stridewise as sw
from onnx_models import DOCS, OPERATORS
from stridewise import backend

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ["node", "pytorch-converted", "pytorch-operator", "simple"]

PAGE = (DOCS / "onnx.md").read_text()

TYPES = {
    TensorProto.DataType.Value(name)
    for name in [
        *["BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"],
        *["FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"],
        *["FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT8E8M0", "FLOAT4E2M1", "INT4", "UINT4"],
    ]
}

# Cases whose values are left to other tests, and what the files have that Stridewise has not.
SUPERSEDED = {
    "test_bernoulli*": "NumPy's random numbers",
    "test_training_dropout": "NumPy's random numbers",
    "test_training_dropout_default*": "NumPy's random numbers",
    "test_training_dropout_mask": "NumPy's random numbers",
    "test_attention_*qk_matmul_bias": "the mask before the cap",
    "test_attention_*qk_matmul_bias_?d_mask": "the mask before the cap",
    "test_attention_*qk_matmul_bias_?d_mask_causal": "the mask before the cap",
    "test_attention_*qk_matmul_softcap": "the mask before the cap",
}

# Cases whose files depart from ONNX's text. Each function gives what the text asks for, from the
# case's first input and its output.
CORRECTED = {
    # The files space the outputs as if their number had not been rounded down, so that the last
    # corners do not align.
    "test_resize_downsample_scales_linear_align_corners": lambda x, y: x[..., :1, ::3],
    "test_resize_downsample_scales_cubic_align_corners": lambda x, y: np.float32(
        [[[[1, 2.5, 4], [7, 8.5, 10], [13, 14.5, 16]]]]
    ),
    # NaN becomes 6 in float4. The files have the -0 that ml_dtypes gives.
    "test_cast*_to_FLOAT4E2M1*": lambda x, y: np.where(np.isnan(x), y.dtype.type(6), y),
    # The indices count in the shape that is asked for, as in PyTorch and ONNX Runtime.
    "test_maxunpool_export_with_output_shape": lambda x, y: np.float32(
        np.bincount([5, 7, 13, 15], x.ravel(), 25).reshape(y.shape)
    ),
    # Results below -128 saturate. The files wrap them round.
    "test_qlinearmatmul_2D_int8_*": lambda x, y: np.int8([[41, -12, -9], [1, -75, -128]]),
    "test_qlinearmatmul_3D_int8_*": lambda x, y: np.int8([[[-86, -128, -128], y[0, 1]]] * 2),
}


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


@dataclass
class Case:
    folder: Path
    operators: set
    has_supported_types: bool

    @classmethod
    def read(cls, folder):
        graph = onnx.load(folder / "model.onnx").graph
        operators = {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes_in(graph)}

        types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
        types |= {tensor.data_type for tensor in graph.initializer}
        return cls(folder, operators, types <= TYPES)

    @property
    def is_supported(self):
        return self.has_supported_types and self.operators <= OPERATORS

    def entry_in(self, table):
        entries = (entry for name, entry in table.items() if fnmatch(self.folder.name, name))
        return next(entries, None)

    @property
    def passes(self):
        return self.is_supported and not self.entry_in(SUPERSEDED | CORRECTED)

    @property
    def subject(self):
        """Its only operator, not counting constants that feed it."""
        operators = self.operators - {"Constant"} or self.operators
        return min(operators) if len(operators) == 1 else None

    def arrays(self, kind):
        paths = sorted(self.folder.glob(f"test_data_set_0/{kind}_?.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    def run(self):
        return backend.prepare(onnx.load(self.folder / "model.onnx")).run(self.arrays("input"))


CASES = [Case.read(folder) for suite in SUITES for folder in sorted((DATA / suite).glob("test_*"))]


def each_case(condition):
    chosen = [pytest.param(case, id=case.folder.name) for case in CASES if condition(case)]
    return pytest.mark.parametrize("case", chosen)


def assert_matches(actual, expected):
    """By the tolerances of ONNX's own runner, except that integers must be exact."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.name.startswith(("int", "uint", "bool")):
        np.testing.assert_array_equal(actual, expected)
    else:
        relative = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), relative, 1e-7)


@each_case(lambda case: case.passes)
def test_passes(case):
    for actual, expected in zip(case.run(), case.arrays("output"), strict=True):
        assert_matches(actual, expected)


def test_the_types_of_outputs_can_be_inferred():
    for case in filter(lambda case: case.passes, CASES):
        file = onnx.load(case.folder / "model.onnx")
        declared = [port.dtype for port in sw.Model(file.SerializeToString()).outputs]
        for output in file.graph.output:
            output.ClearField("type")
        inferred = [port.dtype for port in sw.Model(file.SerializeToString()).outputs]
        assert inferred == declared, case.folder.name


@each_case(lambda case: case.entry_in(CORRECTED))
def test_follows_the_text(case):
    expected = case.entry_in(CORRECTED)(case.arrays("input")[0], case.arrays("output")[0])
    assert_matches(case.run()[0], expected)


@each_case(lambda case: case.entry_in(SUPERSEDED))
def test_gives_the_shapes_and_types(case):
    for actual, expected in zip(case.run(), case.arrays("output"), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)


def test_the_other_cases_are_refused_at_load():
    for case in CASES:
        if not case.is_supported:
            with pytest.raises(sw.Error, match="not supported: ") as error:
                sw.Model(case.folder / "model.onnx")
            listed = set(re.findall(r"operator ([\w.]+)", str(error.value)))
            assert listed == case.operators - OPERATORS, case.folder.name


@pytest.mark.parametrize(
    "operator",
    ["Pad", "Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "MaxPool", "AveragePool"],
)
def test_core_operators_have_no_exceptions(operator):
    cases = [case for case in CASES if case.subject == operator]
    assert cases
    assert all(case.passes for case in cases)


def test_the_documented_counts_are_true():
    total = Counter(case.subject for case in CASES)
    passed = Counter(case.subject for case in CASES if case.passes)
    partial = {
        name: f"{passed[name]}/{total[name]}" for name in OPERATORS if passed[name] < total[name]
    }
    assert dict(re.findall(r"`(\w+)`\s(\d+/\d+)", PAGE)) == partial
    assert f"{passed.total()} of the {total.total()} cases" in PAGE


@pytest.mark.parametrize(
    "name",
    [
        *["bvlc_alexnet", "densenet121", "inception_v1", "inception_v2", "resnet50"],
        *["shufflenet", "squeezenet", "vgg19", "zfnet512"],
    ],
)
def test_light_network_loads_and_runs(name):
    """Their weights are all alike, so the outputs say next to nothing about values."""
    model = sw.Model(DATA / "light" / f"light_{name}.onnx")
    (port,) = model.inputs

    # The input that ONNX's runner makes up.
    size = np.prod(port.shape)
    (y,) = model.run({port.name: np.float32(np.arange(size) / size).reshape(port.shape)})

    expected = onnx.load_tensor(DATA / "light" / f"light_{name}_output_0.pb")
    assert_matches(y, numpy_helper.to_array(expected))
