"""Results as Markdown tables. Where several runs are given, they differ in their thread counts."""

import math
from collections.abc import Iterable, Sequence

from bench.results import (
    BATCH,
    OURS,
    PIXELS,
    ROW_MAJOR,
    SCALE,
    Machine,
    Results,
    Row,
    Suite,
    capped_mean,
    ratios_by_layout,
)

# The suites that have rivals, and the one family that is summed up by itself.
GROUPS = {
    "Deployed networks": (Suite.DEPLOYED, None),
    "Networks in int8": (Suite.QUANTISED, None),
    "Networks in float32": (Suite.NETWORKS, None),
    "The same in bfloat16": (Suite.BFLOAT16, None),
    "A training step after `accelerate`": (Suite.TRAINING, None),
    "`torch.compile`": (Suite.COMPILED, None),
    "Gradients of layers": (Suite.GRADIENTS, None),
    "Other operators": (Suite.OPERATORS, None),
    "Layers": (Suite.LAYERS, None),
    "3x3 layers": (Suite.LAYERS, "3x3"),
    "Layers of odd sizes": (Suite.ODD_LAYERS, None),
    "One-off `conv`, against PyTorch": (Suite.ONE_OFF, None),
    "Matrix products": (Suite.PRODUCTS, None),
    "Padding": (Suite.PADS, None),
    "Image filters, against SciPy": (Suite.FILTERS, None),
}


def milliseconds(seconds: float) -> str:
    """Three significant digits, and never an exponent."""
    value = 1000 * seconds
    return f"{value:.{max(2 - math.floor(math.log10(value)), 0)}f}"


def summary(runs: Sequence[Results]) -> str:
    header = ["Work"]
    lines: dict[str, list[str]] = {}
    for run in runs:
        header += [f"Geometric mean, {_threads(run.machine)}", "Worst row"]
        for title, group in GROUPS.items():
            layouts = ratios_by_layout(run.select(*group))
            for layout, ratios in layouts.items():
                worst = min(ratios, key=ratios.__getitem__)
                cells = lines.setdefault(f"{title}, {layout}" if len(layouts) > 1 else title, [])
                cells += [
                    f"{capped_mean(ratios.values()):.2f}x",
                    f"{_ratio(ratios[worst])}x ({worst})",
                ]
    return markdown_table(header, ([title, *cells] for title, cells in lines.items()))


def losses(runs: Sequence[Results]) -> str:
    lines = [
        [
            row.name,
            row.suite.value,
            layout,
            str(run.machine.threads),
            row.fastest_rival,
            _ratio(ratio),
        ]
        for run in runs
        for row in run.rows
        for layout, ratio in row.ratios.items()
        if ratio < 1
    ]
    header = ["Row", "Suite", "Layout", "Threads", "Fastest rival", "Ratio"]
    return markdown_table(header, lines) or "None."


def contests(rows: Sequence[Row]) -> str:
    layouts = list(dict.fromkeys(layout for row in rows for layout in row.ours))
    suffixes = [f", {layout}" for layout in layouts] if len(layouts) > 1 else [""]

    def line(row: Row) -> list[str]:
        return [
            row.name,
            row.description,
            *(milliseconds(row.ours[name]) if name in row.ours else "" for name in layouts),
            f"{milliseconds(row.rivals[row.fastest_rival])} ({row.fastest_rival})",
            *(_ratio(row.ratios[name]) if name in row.ours else "" for name in layouts),
        ]

    ours, ratios = ([word + suffix for suffix in suffixes] for word in ("Ours", "Ratio"))
    return markdown_table(["Row", "Work", *ours, "Fastest rival", *ratios], map(line, rows))


def scaling(run: Results) -> str:
    def line(row: Row) -> list[str]:
        base = row.ours[ROW_MAJOR]
        factors = (f"{row.ours[name] / base:.1f}x" for name in (BATCH, PIXELS))
        return [row.name, milliseconds(base), *factors]

    header = ["Row", "Ours", f"With {SCALE}x the batch", f"With {SCALE}x the pixels"]
    return markdown_table(header, map(line, run.select(Suite.SCALING)))


def loading(run: Results) -> str:
    lines = (
        [
            each.network,
            each.engine,
            milliseconds(each.load_seconds),
            milliseconds(each.first_run_seconds),
            f"{each.peak_bytes / 2**20:.0f}",
        ]
        for each in run.loadings
    )
    return markdown_table(
        ["Network", "Engine", "Load, ms", "First run, ms", "Peak memory, MiB"], lines
    )


def new_shapes(run: Results) -> str:
    lines = (
        [each.network, each.engine, f"{each.first_over_second:.2f}"] for each in run.new_shapes
    )
    return markdown_table(["Network", "Engine", "First run over second"], lines)


def agreement(run: Results) -> str:
    lines = (
        [each.network, str(each.pictures), f"{each.agreeing / each.pictures:.1%}"]
        for each in run.agreements
    )
    return markdown_table(["Classifier", "Pictures", "Same first choice"], lines)


def distances(run: Results) -> str:
    rows = [row for row in run.rows if row.errors]
    engines = list(dict.fromkeys([OURS, *(engine for row in rows for engine in row.errors)]))
    lines = (
        [
            row.name + " in bfloat16" * (row.suite == Suite.BFLOAT16),
            *(f"{row.errors[engine]:.1e}" if engine in row.errors else "" for engine in engines),
        ]
        for row in rows
    )
    return markdown_table(["Network", *engines], lines)


def aclnn(run: Results) -> str:
    lines = (
        [
            f"{row.name} {row.description}",
            *(milliseconds(row.ours[interface]) for interface in ("c++", "aclnn")),
        ]
        for row in run.select(Suite.ACLNN)
    )
    return markdown_table(["Case", "C++", "aclnn"], lines)


def machine(runs: Sequence[Results]) -> str:
    columns = [_facts(run.machine) for run in runs]
    lines = ([name, *(column[name] for column in columns)] for name in columns[0])
    return markdown_table(["", *(_threads(run.machine) for run in runs)], lines)


def _facts(measured: Machine) -> dict[str, str]:
    return {
        "Date": measured.date,
        "Processor": measured.processor,
        "Instruction set": measured.instruction_set,
        "float32 peak": f"{measured.operations_per_second / 1e9:.0f} GFLOP/s",
        **{
            f"Copy within {size >> 20} MiB": f"{rate / 1e9:.0f} GB/s"
            for size, rate in measured.copy_rates
            if size in (1 << 20, 16 << 20, 256 << 20)
        },
        **measured.versions,
    }


def _threads(measured: Machine) -> str:
    return "1 thread" if measured.threads == 1 else f"{measured.threads} threads"


def _ratio(ratio: float) -> str:
    """Rounding never turns a loss into a draw."""
    return f"{min(ratio, 0.99) if ratio < 1 else ratio:.2f}"


def markdown_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Empty if there are no lines."""
    head, *body = (f"| {' | '.join(cells)} |" for cells in [header, *lines])
    return "\n".join([head, "|---" * len(header) + "|", *body]) if body else ""
