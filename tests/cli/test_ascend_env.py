"""`stridewise ascend-env`, and the installed toolkit that it points at, used as clients use it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/ascend_pad_and_convolve.cc"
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
def prefix(program, tmp_path_factory):
    """A build is installed and then moved to an awkward name. Any other command is used as is."""
    cache = program.parent.parent / "CMakeCache.txt"
    if not cache.exists():
        output = shell('eval "$("$1" ascend-env)"; echo "$ASCEND_CUSTOM_PATH"', program)
        return Path(output.strip()).parent
    if re.search(r"(?mi)^STRIDEWISE_ASCEND:BOOL=(off|false|0)$", cache.read_text()):
        pytest.skip("built with STRIDEWISE_ASCEND=OFF")

    folder = tmp_path_factory.mktemp("installed").resolve()
    shell('cmake --install "$1" --prefix "$2"', cache.parent, folder / "first")
    return (folder / "first").rename(folder / 'it\'s "my" $prefix')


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
