"""What aclnn adds to the C++ call that does the same work."""

from pathlib import Path

from bench.machine import run_benchmarks
from bench.results import Row, Suite

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def measure_aclnn(program: Path, threads: int) -> list[Row]:
    """Each case of the program is named as in "pad/1x1x4x4/c++"."""
    flags = ["min_time=0.02", "repetitions=15", "enable_random_interleaving=true"]
    times: dict[tuple[str, str], dict[str, float]] = {}
    for case in run_benchmarks(program, flags, threads)["benchmarks"]:
        if case.get("aggregate_name") == "median":
            operator, shape, interface = case["name"].split("/")[:3]
            seconds = case["real_time"] * SECONDS[case["time_unit"]]
            times.setdefault((operator, shape), {})[interface] = seconds
    return [
        Row(Suite.ACLNN, operator, "aclnn", shape, ours, rivals={})
        for (operator, shape), ours in sorted(times.items())
    ]
