"""Contests on whole networks."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import stridewise as sw
from bench import deployed
from bench.contest import Contest
from bench.footprint import Request, requests_for
from bench.results import OURS, ROW_MAJOR, Agreement
from bench.rivals import Array, as_written, network_engines, to_numpy, unsaturated_engine
from bench.timing import Call
from scripts.compare_networks import relative_error
from scripts.photographs import crops

FLOAT_TOLERANCE = 1e-3

# In 8 bits or bfloat16 every engine drifts from the float graph, and further in deeper networks.
NARROW_TOLERANCE = 0.5
DRIFT_OF_ANY_ENGINE = 0.02

COMPARED_PICTURES = 200


def find_or_export(name: str, given: Path | None, own: Path) -> Path:
    """The network's file in the folder `given`, or else in `own`, where it is made if need be."""
    file = f"{name}.onnx"
    if given and (given / file).exists():
        return given / file

    if not (own / file).exists() and name in deployed.NETWORKS:
        deployed.download(name, own)
    elif not (own / file).exists():
        # In a process of its own, which takes its memory and its threads with it when it ends.
        subprocess.run([sys.executable, "-m", "scripts.export_networks", own, name], check=True)
    return own / file


def whole(path: Path, precision: str, threads: int) -> Contest:
    """A call serves all of the network's requests in turn."""
    model = sw.Model(path, precision=precision)
    requests = requests_for(path, sw.InferenceSession(path))
    is_quantised = path.stem.endswith("int8")
    suits_ncnn = len(requests) == 1 and not is_quantised
    engines = network_engines(path, requests[0], threads, precision, suits_ncnn)

    expected = to_numpy(as_written(path, requests[0])).ravel()

    def error_of(run: Callable[[Request], Array]) -> float:
        return relative_error(to_numpy(run(requests[0])).ravel(), expected)

    def ours(request: Request) -> Array:
        return np.asarray(model.run(request)[0])

    is_narrow = is_quantised or precision != "float32"
    errors = {name: error_of(run) for name, run in engines.items()}
    for name, error in list(errors.items()):
        if not error <= (NARROW_TOLERANCE if is_narrow else FLOAT_TOLERANCE):
            print(f"{name} sits out the next row: it is off by {error:.1e}", flush=True)
            del engines[name], errors[name]
    if not engines:
        engines = unsaturated_engine(path, threads)
        errors = {name: error_of(run) for name, run in engines.items()}

    allowed = max(DRIFT_OF_ANY_ENGINE, 2 * max(errors.values())) if is_narrow else FLOAT_TOLERANCE
    if not error_of(ours) <= allowed:
        raise SystemExit(
            f"{path.stem}: we are off by {error_of(ours):.1e}, more than {allowed:.1e}"
        )

    def serving(run: Callable[[Request], Array]) -> Call:
        return lambda: [run(request) for request in requests]

    operations = sum(step.operations for request in requests for step in model.profile(request))
    return Contest(
        f"{operations / 1e9:.2g} GFLOP" + f" in {len(requests)} requests" * (len(requests) > 1),
        {ROW_MAJOR: serving(ours)},
        {name: serving(run) for name, run in engines.items()},
        errors | {OURS: error_of(ours)},
    )


def measure_agreement(path: Path) -> Agreement:
    models = [sw.Model(path, precision=precision) for precision in ("float32", "bfloat16")]
    choices = [
        {int(model.run({"x": picture[None]})[0].argmax()) for model in models}
        for picture in crops(COMPARED_PICTURES)
    ]
    return Agreement(path.stem, len(choices), sum(len(choice) == 1 for choice in choices))
