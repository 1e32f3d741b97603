"""The published tables and chart say what was measured. The times here are made up."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench import report, tables
from bench.results import (
    CHANNELS_LAST,
    ROW_MAJOR,
    Agreement,
    Loading,
    Machine,
    NewShapes,
    Results,
    Row,
    Suite,
    capped_mean,
)

ROOT = Path(__file__).parents[2]

MACHINE = Machine("2000-01-01", "A processor", "avx2", 2, {}, 100.0, [(10, 50.0), (1000, 5.0)])


def layer(name, ours):
    return Row(Suite.LAYERS, name, "1x1", "work", ours, {"slow": 0.009, "fast": 0.004})


RESULTS = Results(
    MACHINE,
    is_complete=True,
    rows=[
        layer("won", {ROW_MAJOR: 0.001, CHANNELS_LAST: 0.002}),
        layer("narrowly-lost", {ROW_MAJOR: 0.004001}),
        Row(Suite.SCALING, "grown", "", "", {ROW_MAJOR: 1, "batch": 9, "pixels": 12}, {}),
        Row(Suite.ACLNN, "pad", "", "1x4", {"c++": 0.002, "aclnn": 0.003}, {}),
    ],
    loadings=[Loading("net", "engine", 0.25, 0.01, 300 * 2**20)],
    new_shapes=[NewShapes("net", "engine", 1.084)],
    agreements=[Agreement("classifier", 200, 197)],
)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Runs the command on copies of the project's pages, and returns their text."""
    (tmp_path / "docs").mkdir()
    for page in report.PAGES:
        shutil.copy(ROOT / page, tmp_path / page)
    monkeypatch.chdir(tmp_path)

    def run(*runs):
        paths = [Path(f"{index}.json") for index in range(len(runs))]
        for results, path in zip(runs, paths, strict=True):
            results.save(path)
        monkeypatch.setattr(sys, "argv", ["report", *map(str, paths)])
        report.main()
        return [page.read_text() for page in report.PAGES]

    return run


def test_the_pages_get_the_figures(publish):
    readme, page = publish(RESULTS)
    assert "| Layers, row-major | 2.00x | 0.99x (narrowly-lost) |" in readme
    assert "| won | work | 1.00 | 2.00 | 4.00 (fast) | 4.00 | 2.00 |" in page
    assert "| grown | 1000 | 9.0x | 12.0x |" in page
    assert "| net | engine | 250 | 10.0 | 300 |" in page
    assert "| net | engine | 1.08 |" in page
    assert "| classifier | 200 | 98.5% |" in page
    assert "| pad 1x4 | 2.00 | 3.00 |" in page


def test_the_page_says_how_far_each_engine_is_off(publish):
    errors = {"rival": 0.5, "Stridewise": 2e-6}
    network = Row(Suite.NETWORKS, "net", "network", "", {ROW_MAJOR: 1}, {"rival": 2}, errors)
    assert "| net | 2.0e-06 | 5.0e-01 |" in publish(replace(RESULTS, rows=[network]))[1]


def test_a_suite_that_did_not_run_says_so(publish):
    readme, page = publish(RESULTS)
    assert "<!-- table: bfloat16 -->\nNot measured on this processor." in page
    assert "bfloat16 |" not in readme


def test_the_page_has_a_place_for_every_table():
    places = {
        place["name"] for place in report.PLACE.finditer((ROOT / report.PAGES[1]).read_text())
    }
    assert places - {"memory"} == report.tables_by_name([RESULTS]).keys() - {"headline"}


def test_a_new_report_replaces_the_last(publish):
    first = publish(RESULTS)
    assert "narrowly-lost" not in publish(replace(RESULTS, rows=RESULTS.rows[:1]))[1]
    assert publish(RESULTS) == first


def test_the_losses_of_every_run_are_listed():
    alone = Results(replace(MACHINE, threads=1), True, [layer("lost", {CHANNELS_LAST: 0.008})])
    assert tables.losses([RESULTS, alone]).splitlines()[2:] == [
        "| narrowly-lost | layers | row-major | 2 | fast | 0.99 |",
        "| lost | layers | channels-last | 1 | fast | 0.50 |",
    ]


def test_a_filtered_run_is_not_published(publish, capsys):
    with pytest.raises(SystemExit):
        publish(replace(RESULTS, is_complete=False))
    assert "filtered" in capsys.readouterr().err
    assert not report.CHART.exists()


def test_the_chart_has_a_dot_for_each_ratio_on_a_logarithmic_axis(publish):
    publish(RESULTS)
    dots = ElementTree.parse(report.CHART).findall("{*}circle")[2:]  # After the legend's two.
    level, double, quadruple = sorted(int(dot.get("cx")) for dot in dots)
    assert quadruple - double == pytest.approx(double - level, abs=1)


def test_a_far_win_does_not_carry_a_mean_and_a_far_loss_counts_in_full():
    assert capped_mean([1, 2, 1000]) == pytest.approx(2)
    assert capped_mean([0.001, 1, 1]) == pytest.approx(0.1)
