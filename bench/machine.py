"""Describes this machine, and has the kernels' benchmark program measure its limits."""

import datetime
import json
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from bench import rivals
from bench.results import Machine


def run_benchmarks(program: Path, flags: list[str], threads: int) -> dict[str, Any]:
    """The report of a program that uses Google Benchmark."""
    output = subprocess.check_output(
        [program, *(f"--benchmark_{flag}" for flag in ["format=json", *flags])],
        env=os.environ | {"STRIDEWISE_NUM_THREADS": str(threads)},
    )
    return dict(json.loads(output))


def measure_machine(program: Path, threads: int) -> Machine:
    report = run_benchmarks(program, ["filter=^limit/", "min_time=0.005", "repetitions=5"], threads)

    # A limit is the best that was seen, since noise only ever slows a loop down.
    operations = 0.0
    copies: dict[int, float] = {}
    for run in report["benchmarks"]:
        if run["run_type"] != "iteration":
            continue
        if "bytes_per_second" in run:
            size = int(run["name"].split("/")[2])
            copies[size] = max(copies.get(size, 0), run["bytes_per_second"])
        else:
            operations = max(operations, run["items_per_second"])

    return Machine(
        date=datetime.date.today().isoformat(),
        processor=_processor(),
        instruction_set=report["context"]["instruction set"],
        threads=threads,
        versions=rivals.versions(),
        operations_per_second=operations,
        copy_rates=sorted(copies.items()),
    )


def has_bfloat16() -> bool:
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def _processor() -> str:
    # A virtual machine's model name is often vague, so the numbers go with it.
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in facts or "cpu family" not in facts:
        return platform.machine()
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
