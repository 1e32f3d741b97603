"""Serves a network in this process, which imports only one engine, and prints what it takes.

Usage: python -m bench.footprint PACKAGE NETWORK THREADS SIZES
"""

import importlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bench.workloads import Sweep, read_sweep

Request: TypeAlias = dict[str, NDArray[Any]]
Session: TypeAlias = Any

WARM_RUNS = 3


def memory_bytes(field: str) -> int:
    """`VmRSS` or `VmHWM`. getrusage would count the parent's peak too."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def open_session(package: str, path: str, threads: int) -> Session:
    engine = importlib.import_module(package)
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    return engine.InferenceSession(path, options, ["CPUExecutionProvider"])


def requests_for(network: Path, session: Session) -> list[Request]:
    """Noise, unless NAME.npz has requests under keys like "0:x": a number, then an input's name."""
    path = network.with_suffix(".npz")
    if not path.exists():
        shapes = {port.name: port.shape for port in session.get_inputs()}
        noise = np.random.default_rng(0).standard_normal
        return [{name: noise(_sized(shape), np.float32) for name, shape in shapes.items()}]

    requests: dict[str, Request] = defaultdict(dict)
    with np.load(path) as arrays:
        for key, array in arrays.items():
            number, name = key.split(":", 1)
            requests[number][name] = array
    return list(requests.values())


def _sized(shape: list[int | str | None]) -> list[int]:
    return [size if isinstance(size, int) else 1 for size in shape]


def resized(request: Request, sweep: Sweep, count: int) -> Iterator[Request]:
    """The request in `count` different sizes, cropped or repeated, in a shuffled order."""
    choices = list(itertools.product(*sweep.sizes.values()))
    for choice in np.random.default_rng(0).permutation(len(choices))[:count]:
        result = dict(request)
        for axis, size in zip(sweep.sizes, choices[choice], strict=True):
            for name, array in result.items():
                if array.ndim > axis:
                    result[name] = array.take(np.arange(size), axis, mode="wrap")
            if sweep.count_input:
                result[sweep.count_input] = np.full_like(request[sweep.count_input], size)
        yield result


def serve(package: str, path: Path, threads: int, sizes: int) -> None:
    session = open_session(package, str(path), threads)
    requests = requests_for(path, session)
    sweep = read_sweep(path.stem)
    for request in resized(requests[0], sweep, sizes) if sizes else requests * WARM_RUNS:
        session.run(None, request)
    print(memory_bytes("VmRSS"), memory_bytes("VmHWM"))


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
