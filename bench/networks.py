"""Contests on whole networks."""

import subprocess
import sys
from pathlib import Path

import stridewise as sw
from bench.contest import Contest
from bench.results import ROW_MAJOR
from bench.rivals import ONNX_RUNTIME, onnx_calls
from scripts.compare_networks import FLOAT_TOLERANCE, inputs_for


def find_or_export(name: str, given: Path | None, own: Path) -> Path:
    """The network's file in the folder `given`, or else in `own`, where it is made if need be."""
    file = f"{name}.onnx"
    if given and (given / file).exists():
        return given / file

    if not (own / file).exists():
        # In a process of its own, which takes its memory and its threads with it when it ends.
        subprocess.run([sys.executable, "-m", "scripts.export_networks", own, name], check=True)
    return own / file


def whole(path: Path, threads: int) -> Contest:
    model = sw.Model(path)
    inputs = next(inputs_for(model.inputs[0]))
    rivals = onnx_calls(path, inputs, threads)
    operations = sum(layer.operations for layer in model.profile(inputs))

    ours = {ROW_MAJOR: lambda: model.run(inputs)[0]}
    description = f"{operations / 1e9:.2g} GFLOP"
    contest = Contest(description, ours, rivals, operations, bytes_moved=path.stat().st_size)
    return contest.checked(rivals[ONNX_RUNTIME](), FLOAT_TOLERANCE)
