"""Runs clang-tidy on C++ files, several at a time and each of them once."""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def keep_one_command_per_file(build: Path, destination: Path) -> None:
    """A kernel is compiled for each instruction set, and clang-tidy would check every time."""
    commands = json.loads((build / "compile_commands.json").read_text())
    by_file = {command["file"]: command for command in commands}
    (destination / "compile_commands.json").write_text(json.dumps(list(by_file.values())))


def is_clean(database: Path, file: Path) -> bool:
    # The commands are GCC's, with warnings and optimisations that Clang does not know.
    lenient = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]
    result = subprocess.run(
        ["clang-tidy", "--quiet", "--warnings-as-errors=*", f"-p={database}", str(file)]
        + [f"--extra-arg={flag}" for flag in lenient],
        capture_output=True,
        text=True,
        check=False,
    )
    complaints = result.stdout + result.stderr if result.returncode else ""
    print(f"clang-tidy {file}\n{complaints}", end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        keep_one_command_per_file(arguments.build, Path(folder))
        verdicts = list(pool.map(partial(is_clean, Path(folder)), arguments.files))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
