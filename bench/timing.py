"""Times several engines so that a machine's drift falls on all of them alike."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

Call = Callable[[], Any]

TURN_SECONDS = 0.02

# The kernel counts a running thread's time only at its ticks, which may be this far apart.
TICK_SECONDS = 0.01


def seconds_per_call(calls: Mapping[str, Call], rounds: int) -> dict[str, float]:
    """Each engine has one turn in a round, and gets the median of its turns."""
    turns = [{name: _take_turn(call) for name, call in calls.items()} for _ in range(rounds)]
    return {name: median(turn[name] for turn in turns) for name in calls}


def _take_turn(call: Call) -> float:
    _let_workers_sleep()
    call()  # Wakes this engine's workers and brings its data back into the caches.

    durations: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while time.perf_counter() < deadline or len(durations) < 2:
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return median(durations)


def _let_workers_sleep() -> None:
    """Every engine's threads spin after a call, on the cores that the next engine needs."""
    deadline = time.monotonic() + 1
    is_busy = True
    while is_busy and time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(TICK_SECONDS)
        is_busy = time.process_time() - before > TICK_SECONDS / 10
