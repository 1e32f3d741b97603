"""Runs clang-tidy on C++ files.

Most of a file's time goes on walking the standard headers, so neighbours that are compiled alike
are checked as one translation unit. A batch that fails, for a real fault or only because two of
its files use the same private name, is checked again in halves.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shlex import split

BATCH_SIZE = 20
ONLY_FOR_GCC = {"-fno-exceptions", "-fsched-pressure", "--param=ggc-min-heapsize=524288"}
CONFIGURATION = Path(__file__).resolve().parent.parent / ".clang-tidy"

Flags = tuple[str, ...]
Batch = tuple[Flags, list[Path]]


def sources_of(unit: Path) -> list[Path]:
    """CMake compiles some folders through a file that only includes their sources."""
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())]


def commands_by_file(build: Path) -> dict[Path, tuple[Flags, Path]]:
    """Each file's flags, and the unit or else the folder that it shares with its neighbours.

    A kernel is compiled for each instruction set. Checking the last is enough.
    """
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words, unit = split(entry["command"]), Path(entry["file"])
        for file in sources_of(unit):
            home = file.parent if file == unit else unit
            commands[file.resolve()] = tuple(words[1 : words.index("-o")]), home
    return commands


def make_batches(files: list[Path], build: Path) -> list[Batch]:
    commands = commands_by_file(build)
    neighbours = defaultdict(list)
    for file in map(Path.resolve, files):
        if file not in commands:
            sys.exit(f"{file} is not part of the build in {build}")
        neighbours[commands[file]].append(file)

    return [
        (shared_flags, group[start : start + BATCH_SIZE])
        for (shared_flags, _), group in neighbours.items()
        for start in range(0, len(group), BATCH_SIZE)
    ]


def is_clean(batch: Batch) -> bool:
    flags, files = batch
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
        unit.writelines(f'#include "{file}"\n' for file in files)
        unit.flush()
        checked = unit.name if len(files) > 1 else str(files[0])

        # The flags are GCC's, with optimisations that Clang does not know.
        command = ["clang-tidy", "--quiet", f"--config-file={CONFIGURATION}", checked, "--"]
        command += [flag for flag in flags if flag not in ONLY_FOR_GCC]
        command += ["-Wno-ignored-optimization-argument"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)

    if result.returncode != 0 and len(files) > 1:
        middle = len(files) // 2
        verdicts = [is_clean((flags, half)) for half in (files[:middle], files[middle:])]
        return all(verdicts)

    names = " ".join(file.name for file in files)
    complaints = result.stdout + result.stderr if result.returncode != 0 else ""
    print(f"clang-tidy {files[0].parent.name}: {names}\n{complaints}", end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(is_clean, make_batches(arguments.files, arguments.build)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
