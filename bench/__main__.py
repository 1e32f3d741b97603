"""Times Stridewise beside ONNX Runtime, OpenVINO, ncnn and PyTorch, and saves the results."""

import argparse
import warnings
from functools import partial
from pathlib import Path

import stridewise as sw
from bench import tables
from bench.aclnn import measure_aclnn
from bench.loading import measure_loading
from bench.machine import measure_machine
from bench.networks import find_or_export, measure_agreement
from bench.new_shapes import measure_new_shapes
from bench.results import Machine, Results, Row, Suite
from bench.rivals import torch
from bench.suites import BFLOAT16_CLASSIFIERS, LOADED_NETWORK, RESIZED_NETWORKS, Entry, entries
from bench.timing import seconds_per_call

BUILD = Path("build")
OUTPUT = BUILD / "bench"
KERNEL_BENCHMARKS = BUILD / "release/bin/stridewise_benchmarks"
ACLNN_BENCHMARKS = BUILD / "release/bin/aclnn_benchmarks"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    suites = [suite.value for suite in Suite]
    parser.add_argument("--suite", nargs="+", choices=suites, help="only these suites")
    parser.add_argument("--family", nargs="+", help="only these families, such as 3x3 or reflect")
    parser.add_argument("--name", nargs="+", help="only rows with one of these in their name")
    parser.add_argument("--threads", type=positive, default=sw.get_num_threads())
    parser.add_argument("--rounds", type=positive, default=7, help="turns for each engine")
    parser.add_argument("--models", type=Path, help="a folder of networks exported earlier")

    arguments = parser.parse_args()
    if arguments.models and not arguments.models.is_dir():
        parser.error(f"--models: {arguments.models} is not a folder")
    return arguments


def is_wanted(arguments: argparse.Namespace, suite: Suite, name: str, family: str) -> bool:
    return (
        suite in (arguments.suite or [suite])
        and family in (arguments.family or [family])
        and any(word in name for word in arguments.name or [name])
    )


def measure(entry: Entry, machine: Machine, rounds: int) -> Row:
    contest = entry.prepare(machine.threads)
    times = seconds_per_call(
        contest.rivals | contest.ours, min(rounds, entry.most_rounds or rounds)
    )
    return Row(
        entry.suite,
        entry.name,
        entry.family,
        contest.description,
        ours={name: times[name] for name in contest.ours},
        rivals={name: times[name] for name in contest.rivals},
        errors=contest.errors,
    )


def show(row: Row) -> None:
    times = (
        f"{name} {tables.milliseconds(time)}" for name, time in (row.ours | row.rivals).items()
    )
    ratios = " ".join(f"{ratio:5.2f}x" for ratio in row.ratios.values())
    print(f"{row.suite.value:13} {row.name:24} {ratios:13}  ms: {'; '.join(times)}", flush=True)


def main() -> None:
    arguments = parse_arguments()
    wanted = partial(is_wanted, arguments)
    network_file = partial(find_or_export, given=arguments.models, own=OUTPUT / "networks")

    chosen = [
        entry for entry in entries(network_file) if wanted(entry.suite, entry.name, entry.family)
    ]
    wants_loading = wanted(Suite.LOADING, LOADED_NETWORK, "network")
    wants_aclnn = wanted(Suite.ACLNN, "aclnn", "aclnn")
    classifiers = [
        name for name in BFLOAT16_CLASSIFIERS if wanted(Suite.AGREEMENT, name, "network")
    ]
    resized = [name for name in RESIZED_NETWORKS if wanted(Suite.NEW_SHAPES, name, "network")]
    if not (chosen or wants_loading or wants_aclnn or classifiers or resized):
        raise SystemExit("no row passes these filters")

    warnings.simplefilter("ignore")  # PyTorch warns of its own deprecations.
    torch.set_grad_enabled(False)
    torch.set_num_threads(arguments.threads)
    sw.set_num_threads(arguments.threads)

    machine = measure_machine(KERNEL_BENCHMARKS, arguments.threads)
    results = Results(
        machine, is_complete=not (arguments.suite or arguments.family or arguments.name)
    )
    for entry in chosen:
        results.rows.append(measure(entry, machine, arguments.rounds))
        show(results.rows[-1])
    if wants_loading:
        results.loadings = measure_loading(network_file(LOADED_NETWORK), arguments.threads)
    for name in resized:
        results.new_shapes += measure_new_shapes(network_file(name), arguments.threads)
    if wants_aclnn:
        results.rows += measure_aclnn(ACLNN_BENCHMARKS, arguments.threads)
    results.agreements = [measure_agreement(network_file(name)) for name in classifiers]

    # A look at a few rows must not replace a full run.
    path = OUTPUT / (f"threads-{machine.threads}.json" if results.is_complete else "filtered.json")
    results.save(path)

    summaries = [
        tables.machine([results]),
        tables.summary([results]),
        tables.loading(results),
        tables.new_shapes(results),
        tables.agreement(results),
        tables.aclnn(results),
    ]
    print("", *filter(None, summaries), f"Saved in {path}", sep="\n\n")


if __name__ == "__main__":
    main()
