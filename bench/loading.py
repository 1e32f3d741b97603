"""What it costs to load a network and get its first result.

Each measurement runs this file as a program, which imports only the engine that it measures.
"""

import importlib
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from bench.results import Loading

ENGINES = {"Stridewise": "stridewise", "ONNX Runtime": "onnxruntime"}
REPEATS = 3


def measure_loading(path: Path, threads: int) -> list[Loading]:
    results = []
    for engine, package in ENGINES.items():
        command = [sys.executable, "-m", "bench.loading", package, str(path), str(threads)]
        runs = [map(float, subprocess.check_output(command).split()) for _ in range(REPEATS)]
        results.append(Loading(path.stem, engine, *map(median, zip(*runs, strict=True))))
    return results


def _peak_bytes() -> int:
    # getrusage would count the parent's peak too.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _load_and_run(package: str, path: str, threads: int) -> None:
    engine = importlib.import_module(package)

    start = time.perf_counter()
    if package == "stridewise":
        model = engine.Model(path, threads)
        port, leading_arguments = model.inputs[0], []
    else:
        options = engine.SessionOptions()
        options.intra_op_num_threads = threads
        model = engine.InferenceSession(path, options, ["CPUExecutionProvider"])
        port, leading_arguments = model.get_inputs()[0], [None]
    loaded = time.perf_counter()

    model.run(*leading_arguments, {port.name: np.ones(port.shape, np.float32)})
    print(loaded - start, time.perf_counter() - loaded, _peak_bytes())


if __name__ == "__main__":
    _load_and_run(sys.argv[1], sys.argv[2], int(sys.argv[3]))
