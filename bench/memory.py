"""Measures the memory that networks take beside ONNX Runtime's, and makes the table of it.

Each network's figures are saved, and the table has all that have been.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import onnx

import stridewise as sw
from bench.footprint import requests_for
from bench.report import fill_tables
from bench.tables import markdown_table
from bench.workloads import read_sweep

SAVED = Path("build/bench/memory")
PAGE = Path("docs/performance.md")
SIZES = 500


@dataclass(frozen=True)
class Footprints:
    """Each list is in bytes: resident and peak, then the same after many sizes if they can vary."""

    network: str
    file_bytes: int
    has_winograd: bool
    ours: list[int]
    onnx_runtime: list[int]


def with_open_sizes(path: Path, folder: Path) -> Path:
    """A copy of the network, and of its requests, that declares no size which the sweep varies."""
    model = onnx.load(path)
    for port in model.graph.input:
        for axis, size in enumerate(port.type.tensor_type.shape.dim):
            if axis in read_sweep(path.stem).sizes:
                size.dim_param = f"size{axis}"
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    model.graph.ClearField("value_info")

    onnx.save(model, folder / path.name)
    if path.with_suffix(".npz").exists():
        shutil.copy(path.with_suffix(".npz"), folder)
    return folder / path.name


def footprint(package: str, path: Path, threads: int, sizes: int) -> list[int]:
    arguments = map(str, (package, path, threads, sizes))
    output = subprocess.check_output([sys.executable, "-m", "bench.footprint", *arguments])
    return [int(figure) for figure in output.split()]


def measure(path: Path, threads: int) -> Footprints:
    figures = {name: footprint(name, path, threads, 0) for name in ("stridewise", "onnxruntime")}
    if read_sweep(path.stem).sizes:
        with tempfile.TemporaryDirectory() as folder:
            opened = with_open_sizes(path, Path(folder))
            for package, found in figures.items():
                found += footprint(package, opened, threads, SIZES)

    session = sw.InferenceSession(path)
    layers = session.model.profile(requests_for(path, session)[0])
    has_winograd = any("winograd" in layer.algorithm for layer in layers)
    return Footprints(path.stem, path.stat().st_size, has_winograd, *figures.values())


def table(rows: list[Footprints]) -> str:
    def line(row: Footprints) -> list[str]:
        cells = [
            f"{ours / 2**20:.0f} / {theirs / 2**20:.0f} = {ours / theirs:.2f}"
            for ours, theirs in zip(row.ours, row.onnx_runtime, strict=True)
        ]
        facts = [row.network, f"{row.file_bytes / 2**20:.1f}", "yes" if row.has_winograd else ""]
        return facts + cells + [""] * (4 - len(cells))

    header = ["Network", "File", "Winograd", "Resident", "Peak"]
    return markdown_table(
        [*header, f"Resident, {SIZES} sizes", f"Peak, {SIZES} sizes"], map(line, rows)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.memory", description=__doc__)
    parser.add_argument("networks", type=Path, nargs="*", help="ONNX files, or folders of them")
    parser.add_argument("--threads", type=int, default=sw.get_num_threads())
    parser.add_argument("--write", action="store_true", help=f"put the table in {PAGE}")
    arguments = parser.parse_args()

    SAVED.mkdir(parents=True, exist_ok=True)
    for given in arguments.networks:
        if not given.exists():
            parser.error(f"there is no {given}")
        for path in sorted(given.glob("*.onnx")) if given.is_dir() else [given]:
            print(f"measuring {path}", file=sys.stderr)
            row = measure(path, arguments.threads)
            (SAVED / f"{row.network}.json").write_text(json.dumps(asdict(row)))

    rows = [Footprints(**json.loads(path.read_text())) for path in SAVED.glob("*.json")]
    if not rows:
        parser.error("no network has been measured; name some")
    text = table(sorted(rows, key=lambda row: row.network))
    print(text)
    if arguments.write:
        fill_tables(PAGE, {"memory": text})


if __name__ == "__main__":
    main()
