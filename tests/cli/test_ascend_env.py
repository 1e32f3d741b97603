"""`stridewise ascend-env`, and the installed toolkit that it points at, used as clients use it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf import text_format
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/ascend_pad_and_convolve.cc"
STRICT = "-Wall -Wextra -Wpedantic -Werror"

C_PROGRAM = """
#include <stdio.h>
#include "acl/acl.h"

int main(void) {
  void* memory = NULL;
  if (aclrtMalloc(&memory, 8, ACL_MEM_MALLOC_HUGE_FIRST) != ACL_SUCCESS) return 1;
  puts(aclrtGetSocName());
  return aclrtFree(memory);
}
"""


def shell(script, *arguments, interpreter="sh", **variables):
    """Returns the output of a script that must succeed in silence, in a bare environment."""
    result = subprocess.run(
        [interpreter, "-euc", script, interpreter, *arguments],
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def parse_environment(text):
    return dict(line.split("=", 1) for line in text.splitlines())


@pytest.fixture(scope="module")
def prefix(program, install):
    """A build is installed and then moved to an awkward name. Any other command is used as is."""
    cache = program.parent.parent / "CMakeCache.txt"
    if not cache.exists():
        output = shell('eval "$("$1" ascend-env)"; echo "$ASCEND_CUSTOM_PATH"', program)
        return Path(output.strip()).parent
    if re.search(r"(?mi)^STRIDEWISE_ASCEND:BOOL=(off|false|0)$", cache.read_text()):
        pytest.skip("built with STRIDEWISE_ASCEND=OFF")

    return install('it\'s "my" $prefix')


@pytest.fixture
def toolkit(prefix):
    return prefix / "ascend/ascend-toolkit/latest"


@pytest.fixture
def client(prefix, tmp_path, monkeypatch):
    """Runs a script after `eval "$(stridewise ascend-env)"`, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(script, *arguments, **variables):
        start = 'eval "$("$COMMAND" ascend-env)"\n'
        return shell(start + script, *arguments, COMMAND=prefix / "bin/stridewise", **variables)

    return run


def test_variables(client, prefix, toolkit):
    variables = parse_environment(client("env", LD_LIBRARY_PATH="/earlier"))
    for name in [
        "ASCEND_TOOLKIT_HOME",
        "ASCEND_HOME",
        "ASCEND_HOME_PATH",
        "ASCEND_PATH",
        "ASCEND_INSTALL_PATH",
        "INSTALL_DIR",
        "DDK_PATH",
    ]:
        assert variables[name] == str(toolkit)
    assert variables["ASCEND_CUSTOM_PATH"] == f"{prefix}/ascend"
    assert variables["NPU_HOST_LIB"] == f"{toolkit}/lib64"
    assert variables["CPU_ARCH"] == os.uname().machine

    # An empty entry would put the working folder on the path.
    libraries = f"{toolkit}/lib64:{prefix}/ascend/driver/lib64/driver"
    assert variables["LD_LIBRARY_PATH"] == f"{libraries}:/earlier"
    assert parse_environment(client("env"))["LD_LIBRARY_PATH"] == libraries


@pytest.mark.parametrize("interpreter", ["sh", "bash"])
def test_the_script_agrees_with_the_command(client, toolkit, interpreter):
    expected = parse_environment(client("unset COMMAND; env"))
    output = shell('cd "$1"; . ./set_env.sh; env', toolkit.parent, interpreter=interpreter)
    variables = parse_environment(output)

    for name in "PWD", "OLDPWD", "SHLVL", "_":
        expected.pop(name, None)
        variables.pop(name, None)
    assert variables == expected


def test_npu_smi_names_the_chip_and_says_what_it_is(client):
    output = client("npu-smi info", STRIDEWISE_SOC="Ascend910B1")
    assert "There is no card" in output
    # Build scripts take the third word of the seventh line.
    assert output.splitlines()[6].split()[2] == "910B1"


def test_libraries_where_opencv_looks(toolkit):
    assert (toolkit / "acllib/lib64/libascendcl.so").exists()
    assert (toolkit / "opp/op_proto/built-in/libopsproto.so").exists()


def test_a_missing_toolkit_is_explained(prefix, tmp_path):
    shutil.copytree(prefix, tmp_path / "bare", ignore=shutil.ignore_patterns("ascend"))
    result = subprocess.run(
        [tmp_path / "bare/bin/stridewise", "ascend-env"], capture_output=True, check=False
    )
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"STRIDEWISE_ASCEND=ON" in result.stderr


def test_a_wheel_can_hold_every_file(prefix):
    kinds = {"link" if path.is_symlink() else "plain" for path in (prefix / "ascend").rglob("*")}
    assert kinds == {"plain"}


@pytest.mark.parametrize(
    ("compiler", "pattern"), [("gcc -x c -std=c99", "acl"), ("g++ -x c++ -std=c++11", "acl*")]
)
def test_headers_compile_alone_and_together(client, toolkit, compiler, pattern):
    copies = sorted(toolkit.glob(f"**/include/{pattern}/**/*.h"))
    assert toolkit / "acllib/include/acl/acl_op.h" in copies

    # Many headers only include another, and one of each text is enough.
    distinct = {path.read_text(): path for path in copies}.values()
    Path("toolkit").symlink_to(toolkit)
    for number, headers in enumerate([copies, *([path] for path in distinct)]):
        lines = [f'#include "toolkit/{path.relative_to(toolkit)}"\n' for path in headers]
        Path(f"{number}.c").write_text("".join(lines) + "int main(void) { return 0; }\n")
    client(f"{compiler} {STRICT} -fsyntax-only *.c")


@pytest.mark.parametrize(
    "flags",
    [
        '-I"$ASCEND_TOOLKIT_HOME/acllib/include" -L"$ASCEND_TOOLKIT_HOME/lib64" -lacl_op_compiler',
        '-I"$ASCEND_HOME/include" -L"$ASCEND_HOME/lib64" -lhccl -lruntime'
        ' -L"$ASCEND_HOME/../../driver/lib64/driver" -lascend_hal',
        '-I"$ASCEND_CUSTOM_PATH/ascend-toolkit/latest/fwkacllib/include"'
        ' -L"$ASCEND_CUSTOM_PATH/ascend-toolkit/latest/fwkacllib/lib64"',
        '-I"$INSTALL_DIR/runtime/include" -L"$INSTALL_DIR/runtime/lib64/stub"',
        '-I"$DDK_PATH/runtime/include" -L"$NPU_HOST_LIB"',
    ],
    ids=["acllib", "driver", "fwkacllib", "stub", "ddk"],
)
def test_folders_that_clients_build_with(client, flags):
    Path("main.c").write_text(C_PROGRAM)
    client(f"gcc {STRICT} main.c -Wl,--no-as-needed {flags} -lascendcl -lnnopbase -lopapi")
    assert client("./a.out", STRIDEWISE_SOC="Atlas A2") == "Ascend910B1\n"


def test_every_declared_function_resolves_through_libopapi(client):
    text = client(
        'cd "$ASCEND_HOME/include"; g++ -E -P -x c++ -I. acl/acl.h aclnnop/aclnn_convolution.h'
    )
    names = set(re.findall(r"\b([Aa]cl\w+)\s*\((?!\*)", text))
    assert {"aclrtMalloc", "AclSetTensorAddr", "aclnnConvolutionGetWorkspaceSize"} <= names

    script = """
import ctypes, sys
library = ctypes.CDLL("libopapi.so")
print([name for name in sys.argv[1:] if not hasattr(library, name)])
"""
    assert client('"$@"', sys.executable, "-c", script, *names) == "[]\n"


def test_libraries_opened_by_name_share_one_runtime(client):
    script = """
import ctypes
meta, operators, runtime = map(ctypes.CDLL, ["libnnopbase.so", "libopapi.so", "libascendcl.so"])
message = runtime.aclGetRecentErrMsg
message.restype = ctypes.c_char_p
print(meta.aclGetFormat(None, None), message().decode())
print(operators.aclnnReluGetWorkspaceSize(None, None, None, None), message().decode())
"""
    lines = client('"$@"', sys.executable, "-c", script).splitlines()
    causes = [line.split(":")[0] for line in lines]
    assert causes == ["161001 aclGetFormat", "161001 aclnnReluGetWorkspaceSize"]


def test_the_example(client):
    client(
        f'g++ -std=c++11 {STRICT} "$1" -o example -I"$ASCEND_TOOLKIT_HOME/include"'
        ' -L"$ASCEND_TOOLKIT_HOME/lib64" -lascendcl -lnnopbase -lopapi',
        EXAMPLE,
    )

    # Each output is a neighbouring column, smoothed by [1, 2, 1], and negated if it is on the left.
    padded = "0 0 0 0  0 1 4 0  0 2 5 0  0 3 6 0  0 0 0 0"
    expected = f"padded {padded} convolved 13 -4  20 -8  17 -8".split()
    assert client("./example").split() == expected
    assert client("./example", STRIDEWISE_CHECK="1").split() == expected


@pytest.mark.parametrize(
    ("abi", "include", "operators", "libraries"),
    [
        (0, "compiler/include", "opp/op_proto/built-in/inc", "compiler/lib64/stub"),
        (1, "include", "opp/built-in/op_proto/inc", "lib64"),
    ],
)
def test_the_graph_example(client, abi, include, operators, libraries):
    client(
        f'g++ -std=c++11 -D_GLIBCXX_USE_CXX11_ABI={abi} {STRICT} "$1" -o example'
        f' -I"$ASCEND_TOOLKIT_HOME/{include}" -I"$ASCEND_TOOLKIT_HOME/{operators}"'
        f' -L"$ASCEND_TOOLKIT_HOME/{libraries}" -lgraph -lge_runner',
        ROOT / "examples/ascend_pad_v2_graph.cc",
    )
    assert client("./example") == "[[0,0,0,1,2,0,0]]\n"


def test_no_standard_string_crosses_the_boundary_of_libgraph(client):
    symbols = client('nm -DC --defined-only "$ASCEND_HOME/lib64/libgraph.so"')
    assert "ge::Session::RunGraph" in symbols
    assert re.findall(".*(?:basic_string|cxx11).*", symbols) == []


def save_twin_of_network_cc(weights):
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "auto_pad": "SAME_UPPER"}
    layers = [
        ("Pad", ["pads", "value"], {}),
        ("Conv", ["w1", "b1"], {}),
        ("Relu", [], {}),
        ("MaxPool", [], window),
        ("Conv", ["w2", "b2"], {"pads": [1, 1, 1, 1]}),
        ("Relu", [], {}),
        ("AveragePool", [], window),
        ("Flatten", [], {}),
        ("Gemm", ["w3", "b3"], {}),
        ("Softmax", [], {}),
    ]
    constants = {"pads": np.array([0, 0, 1, 2, 0, 0, 2, 1]), "value": np.array(0.5, np.float32)}
    graph = helper.make_graph(
        [
            helper.make_node(name, [f"v{index}", *inputs], [f"v{index + 1}"], **attributes)
            for index, (name, inputs, attributes) in enumerate(layers)
        ],
        "network",
        [helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, [3, 3, 12, 10])],
        [helper.make_tensor_value_info("v10", onnx.TensorProto.FLOAT, [3, 10])],
        [numpy_helper.from_array(value, name) for name, value in (weights | constants).items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "twin.onnx")


def test_a_graph_matches_its_onnx_twin_in_both_layouts(client, random):
    client(
        f'g++ -std=c++11 -D_GLIBCXX_USE_CXX11_ABI=0 {STRICT} "$1" -o network'
        ' -I"$ASCEND_PATH/include/graph" -I"$ASCEND_PATH/include/ge" -I"$ASCEND_PATH/include"'
        ' -I"$ASCEND_PATH/opp/built-in/op_proto/inc" -L"$ASCEND_PATH/compiler/lib64"'
        " -lgraph -lge_runner -lge_compiler -lgraph_base -lopsproto -lascendcl -lfmk_parser",
        ROOT / "tests/ascend/ge/network.cc",
    )

    x = random.normal(size=(3, 3, 12, 10)).astype(np.float32)
    shapes = {"w1": (8, 3, 3, 3), "b1": 8, "w2": (16, 8, 3, 3), "b2": 16, "w3": (192, 10), "b3": 10}
    weights = {name: random.normal(0, 0.15, size).astype("f4") for name, size in shapes.items()}
    save_twin_of_network_cc(weights)
    np.save("input.npy", x)
    client('"$COMMAND" run twin.onnx input.npy -o twin')
    ours = np.load("twin/v10.npy")
    [theirs] = onnxruntime.InferenceSession("twin.onnx").run(None, {"v0": x})

    # Flatten sees the channels last too, which reorders the rows of the matrix.
    channels_last = {
        "x": x.transpose(0, 2, 3, 1),
        "w1": weights["w1"].transpose(2, 3, 1, 0),
        "w2": weights["w2"].transpose(2, 3, 1, 0),
        "w3": weights["w3"].reshape(16, 12, 10).transpose(1, 0, 2),
    }
    for layout, arrays in ("NCHW", {"x": x}), ("NHWC", channels_last):
        for name, array in (weights | arrays).items():
            array.tofile(name)
        y = np.array(client(f"./network {layout}").split(), float).reshape(4, 10)
        for expected in ours, theirs:
            np.testing.assert_allclose(y, expected[[0, 0, 1, 2]], rtol=1e-4)

        steps = re.findall(r"step \S+ = (\S+)", Path("ge_proto_network.txt").read_text())
        assert steps[:4] == ["Pad+Conv+Add+Relu", "MaxPool", "Conv+Add+Relu", "AveragePool"]

        # Only flattening in the order NCHW takes a copy.
        assert steps[4:] == ["Copy"] * (layout == "NCHW") + ["Gemm", "Softmax"]

    model = text_format.Parse(Path("ge_onnx_network.pbtxt").read_text(), onnx.ModelProto())
    [pad] = [node for node in model.graph.node if node.op_type == "PadV2"]
    assert pad.input == ["x:y", "paddings:y", "value:y"]
