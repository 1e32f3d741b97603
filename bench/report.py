"""Rewrites the measured parts of docs/performance.md and README.md, and the chart.

The run with the most threads fills the tables of rows. Every run appears in the summary, the list
of losses and the description of the machine.
"""

import argparse
import re
from pathlib import Path

from bench import chart, tables
from bench.results import Results

PAGES = [Path("README.md"), Path("docs/performance.md")]
CHART = Path("docs/performance.svg")

# A page asks for a table with "<!-- table: NAME -->", and closes its place with "<!-- end -->".
PLACE = re.compile(r"(<!-- table: (?P<name>\S+) -->\n).*?(<!-- end -->)", re.DOTALL)

NOT_MEASURED = "Not measured on this processor."


def tables_by_name(runs: list[Results]) -> dict[str, str]:
    main_run = runs[0]
    named = {
        "headline": tables.summary([main_run]),
        "summary": tables.summary(runs),
        "losses": tables.losses(runs),
        "machine": tables.machine(runs),
        "scaling": tables.scaling(main_run),
        "loading": tables.loading(main_run),
        "new-shapes": tables.new_shapes(main_run),
        "agreement": tables.agreement(main_run),
        "distances": tables.distances(main_run),
        "aclnn": tables.aclnn(main_run),
        **{
            suite.value: tables.contests(main_run.select(suite))
            for suite, _ in tables.GROUPS.values()
        },
    }
    return {name: table or NOT_MEASURED for name, table in named.items()}


def fill_tables(page: Path, named: dict[str, str]) -> None:
    """Leaves the page's other tables as they are."""

    def filled(place: re.Match[str]) -> str:
        name = place["name"]
        return f"{place[1]}{named[name]}\n\n{place[3]}" if name in named else place[0]

    page.write_text(PLACE.sub(filled, page.read_text()))


def write_report(runs: list[Results]) -> None:
    runs = sorted(runs, key=lambda run: -run.machine.threads)
    named = tables_by_name(runs)
    for page in PAGES:
        fill_tables(page, named)
    CHART.write_text(chart.draw(runs[0]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files that `make bench` saved")

    runs = []
    for path in parser.parse_args().results:
        if not path.is_file():
            parser.error(f"there is no {path}; run `make bench` first")
        runs.append(Results.load(path))
        if not runs[-1].is_complete:
            parser.error(f"{path} is from a filtered run, which could leave out rows that we lose")
    write_report(runs)


if __name__ == "__main__":
    main()
