"""What a run measured, the figures that follow from it, and its file."""

import json
from dataclasses import asdict, dataclass, field
from enum import Enum
from pathlib import Path

# The names of our own times: the input's layout, or what was multiplied by `SCALE`.
ROW_MAJOR, CHANNELS_LAST = "row-major", "channels-last"
BATCH, PIXELS = "batch", "pixels"
SCALE = 10


class Suite(str, Enum):
    LAYERS = "layers"
    ODD_LAYERS = "odd-layers"
    NETWORKS = "networks"
    MORE_NETWORKS = "more-networks"
    ONE_OFF = "one-off"
    PRODUCTS = "products"
    PADS = "pads"
    SCALING = "scaling"
    LOADING = "loading"


@dataclass(frozen=True)
class Machine:
    date: str
    processor: str
    instruction_set: str
    threads: int
    versions: dict[str, str]
    operations_per_second: float

    # Bytes read plus bytes written: how many there were, in rising order, and how many a second.
    copy_rates: list[tuple[int, float]]

    def least_seconds(self, operations: float, bytes_moved: int) -> float:
        """The time for the arithmetic at its peak, or for a copy of the data, if that is longer."""
        rates = [rate for size, rate in self.copy_rates if size <= bytes_moved]
        copy_rate = rates[-1] if rates else self.copy_rates[0][1]
        return max(operations / self.operations_per_second, bytes_moved / copy_rate)


@dataclass(frozen=True)
class Row:
    """Times are in seconds per call."""

    suite: Suite
    name: str
    family: str
    description: str
    ours: dict[str, float]
    rivals: dict[str, float]
    least_seconds: float

    @property
    def fastest_rival(self) -> str:
        return min(self.rivals, key=self.rivals.__getitem__)

    @property
    def ratios(self) -> dict[str, float]:
        """The fastest rival's time over ours, for each of our layouts."""
        if not self.rivals:
            return {}
        return {layout: min(self.rivals.values()) / time for layout, time in self.ours.items()}

    @property
    def share_of_limit(self) -> float:
        return self.least_seconds / min(self.ours.values())


@dataclass(frozen=True)
class Loading:
    network: str
    engine: str
    load_seconds: float
    first_run_seconds: float
    peak_bytes: float


@dataclass
class Results:
    machine: Machine
    is_complete: bool
    rows: list[Row] = field(default_factory=list)
    loadings: list[Loading] = field(default_factory=list)

    def select(self, suite: Suite, family: str | None = None) -> list[Row]:
        return [row for row in self.rows if row.suite == suite and family in (None, row.family)]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1))

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        return Results(
            Machine(**saved["machine"]),
            saved["is_complete"],
            [Row(**row | {"suite": Suite(row["suite"])}) for row in saved["rows"]],
            [Loading(**loading) for loading in saved["loadings"]],
        )


def ratios_by_layout(rows: list[Row]) -> dict[str, dict[str, float]]:
    """For each layout that was timed, the ratios by the row's name."""
    ratios: dict[str, dict[str, float]] = {}
    for row in rows:
        for layout, ratio in row.ratios.items():
            ratios.setdefault(layout, {})[row.name] = ratio
    return ratios
