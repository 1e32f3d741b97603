"""What it costs to load a network and get its first result.

Each measurement runs this file as a program, which imports only the engine that it measures.
"""

import importlib
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from bench.footprint import memory_bytes, open_session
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


def _load_and_run(package: str, path: str, threads: int) -> None:
    importlib.import_module(package)

    start = time.perf_counter()
    session = open_session(package, path, threads)
    port = session.get_inputs()[0]
    loaded = time.perf_counter()

    session.run(None, {port.name: np.ones(port.shape, np.float32)})
    print(loaded - start, time.perf_counter() - loaded, memory_bytes("VmHWM"))


if __name__ == "__main__":
    _load_and_run(sys.argv[1], sys.argv[2], int(sys.argv[3]))
