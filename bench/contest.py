"""One piece of work, ready for each engine to do."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.rivals import to_numpy
from bench.timing import Call
from scripts.compare_networks import relative_error

# A rival is not on trial for its rounding. This only proves that it was given the same job.
RIVAL_TOLERANCE = 2e-2


@dataclass(frozen=True)
class Contest:
    description: str
    ours: dict[str, Call]
    rivals: dict[str, Call]

    # For a network: each engine's distance from the graph as written. Ours is under `OURS`.
    errors: dict[str, float] = field(default_factory=dict)

    def checked(self, expected: NDArray[Any], tolerance: float) -> "Contest":
        """Ends the run if any engine's result is wrong."""
        exact = expected.astype(np.float64)
        for calls, allowed in [(self.ours, tolerance), (self.rivals, RIVAL_TOLERANCE)]:
            for name, call in calls.items():
                error = relative_error(to_numpy(call()), exact)
                if not error <= allowed:
                    raise SystemExit(
                        f"{self.description}: {name} is off by {error:.1e}, more than {allowed:.1e}"
                    )
        return self
