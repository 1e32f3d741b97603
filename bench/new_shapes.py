"""What an input of a size never seen before costs, beside the same input once more."""

import time
from pathlib import Path
from statistics import median

from bench.footprint import Request, Session, open_session, requests_for, resized
from bench.loading import ENGINES
from bench.results import NewShapes
from bench.workloads import read_sweep

# The first sizes also pack weights and fill the cache of plans, so they are not timed.
SETTLING_SIZES = 16
TIMED_SIZES = 24


def measure_new_shapes(path: Path, threads: int) -> list[NewShapes]:
    results = []
    for engine, package in ENGINES.items():
        session = open_session(package, str(path), threads)
        sample = requests_for(path, session)[0]
        requests = resized(sample, read_sweep(path.stem), SETTLING_SIZES + TIMED_SIZES)
        ratios = [_seconds(session, request) / _seconds(session, request) for request in requests]
        results.append(NewShapes(path.stem, engine, median(ratios[SETTLING_SIZES:])))
    return results


def _seconds(session: Session, request: Request) -> float:
    start = time.perf_counter()
    session.run(None, request)
    return time.perf_counter() - start
