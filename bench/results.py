"""What a run measured, the figures that follow from it, and its file."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from enum import Enum
from pathlib import Path
from statistics import geometric_mean, median

# The names of our own times: the input's layout, what was multiplied by `SCALE`, or whether
# `torch.compile` looks for changed weights.
ROW_MAJOR, CHANNELS_LAST = "row-major", "channels-last"
BATCH, PIXELS = "batch", "pixels"
CHECKED, FROZEN = "weights checked", "frozen"
SCALE = 10

OURS = "Stridewise"


class Suite(str, Enum):
    DEPLOYED = "deployed"
    QUANTISED = "int8"
    NETWORKS = "networks"
    BFLOAT16 = "bfloat16"
    TRAINING = "training"
    COMPILED = "compiled"
    GRADIENTS = "gradients"
    OPERATORS = "operators"
    LAYERS = "layers"
    ODD_LAYERS = "odd-layers"
    ONE_OFF = "one-off"
    PRODUCTS = "products"
    PADS = "pads"
    FILTERS = "filters"
    SCALING = "scaling"
    LOADING = "loading"
    NEW_SHAPES = "new-shapes"
    AGREEMENT = "agreement"
    ACLNN = "aclnn"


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


@dataclass(frozen=True)
class Row:
    """Times are in seconds per call."""

    suite: Suite
    name: str
    family: str
    description: str
    ours: dict[str, float]
    rivals: dict[str, float]
    errors: dict[str, float] = field(default_factory=dict)  # As in `Contest`.

    @property
    def fastest_rival(self) -> str:
        return min(self.rivals, key=self.rivals.__getitem__)

    @property
    def ratios(self) -> dict[str, float]:
        """The fastest rival's time over ours, for each of our layouts."""
        if not self.rivals:
            return {}
        return {layout: min(self.rivals.values()) / time for layout, time in self.ours.items()}


@dataclass(frozen=True)
class Loading:
    network: str
    engine: str
    load_seconds: float
    first_run_seconds: float
    peak_bytes: float


@dataclass(frozen=True)
class NewShapes:
    network: str
    engine: str
    first_over_second: float  # The median, over many sizes, of one run's time over the next's.


@dataclass(frozen=True)
class Agreement:
    """On how many pictures a classifier has the same first choice in bfloat16 as in float32."""

    network: str
    pictures: int
    agreeing: int


@dataclass
class Results:
    machine: Machine
    is_complete: bool
    rows: list[Row] = field(default_factory=list)
    loadings: list[Loading] = field(default_factory=list)
    agreements: list[Agreement] = field(default_factory=list)
    new_shapes: list[NewShapes] = field(default_factory=list)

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
            [Agreement(**agreement) for agreement in saved["agreements"]],
            [NewShapes(**each) for each in saved["new_shapes"]],
        )


def ratios_by_layout(rows: list[Row]) -> dict[str, dict[str, float]]:
    """For each layout that was timed, the ratios by the row's name."""
    ratios: dict[str, dict[str, float]] = {}
    for row in rows:
        for layout, ratio in row.ratios.items():
            ratios.setdefault(layout, {})[row.name] = ratio
    return ratios


def capped_mean(ratios: Collection[float]) -> float:
    """The geometric mean, in which no win counts for more than twice the median."""
    cap = max(2 * median(ratios), 1)
    return geometric_mean(min(ratio, cap) for ratio in ratios)
