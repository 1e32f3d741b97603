"""Times padding on a GPU beside PyTorch and a copy. docs/gpu.md describes the method."""

import argparse
import importlib
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

import stridewise as sw
from bench.report import fill_tables
from bench.tables import markdown_table
from bench.timing import Call
from bench.workloads import ArrayOrTensor, Pad, read_pads

torch = importlib.import_module("torch")

PAGE = Path("docs/gpu.md")

ROUNDS = 9
CALLS_IN_A_TURN = 40

# A row is large when it moves this many times what the GPU's cache holds.
LARGE = 4


@dataclass(frozen=True)
class Seconds:
    """The time of one call: on the GPU alone, and in a Python loop."""

    on_gpu: float
    from_python: float


@dataclass(frozen=True)
class Row:
    pad: Pad
    bytes_moved: int
    ours: Seconds
    pytorch: Seconds
    copy: Seconds

    @property
    def is_large_and_contiguous(self) -> bool:
        cache_bytes = torch.cuda.get_device_properties(0).L2_cache_size
        return self.pad.view == "dense" and self.bytes_moved >= LARGE * cache_bytes

    @property
    def share_of_copy(self) -> float:
        """A graph may hand a copy to a slower engine, so the copy gets the better of its times."""
        return min(self.copy.on_gpu, self.copy.from_python) / self.ours.on_gpu

    @property
    def ratio_on_gpu(self) -> float:
        return self.pytorch.on_gpu / self.ours.on_gpu

    @property
    def ratio_from_python(self) -> float:
        return self.pytorch.from_python / self.ours.from_python


class Contestant:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.loop()

        # Replaying a graph runs the same kernels with no wait for Python between them.
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.loop()

    def loop(self) -> None:
        for _ in range(CALLS_IN_A_TURN):
            self.call()

    def take_turn(self) -> Seconds:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.graph.replay()  # Keeps the GPU busy while the timed replay is queued.
        start.record()
        self.graph.replay()
        end.record()
        torch.cuda.synchronize()

        began = time.perf_counter()
        self.loop()
        torch.cuda.synchronize()
        looped = time.perf_counter() - began
        return Seconds(start.elapsed_time(end) / 1000 / CALLS_IN_A_TURN, looped / CALLS_IN_A_TURN)


def race(*calls: Call) -> list[Seconds]:
    contestants = [Contestant(call) for call in calls]
    rounds = [[contestant.take_turn() for contestant in contestants] for _ in range(ROUNDS)]
    return [
        Seconds(median(turn.on_gpu for turn in turns), median(turn.from_python for turn in turns))
        for turns in zip(*rounds, strict=True)
    ]


def random_tensor(shape: tuple[int, ...], dtype: str) -> ArrayOrTensor:
    return torch.empty(shape, dtype=getattr(torch, dtype), device="cuda").random_(1, 100)


def measure(pad: Pad) -> Row:
    x = pad.view_of(random_tensor(pad.input, pad.dtype))
    pairs, mode = pad.pairs, pad.mode
    torch_pad, (widths, torch_mode) = torch.nn.functional.pad, pad.torch_arguments

    expected = torch_pad(x, widths, torch_mode)
    if not torch.equal(sw.pad(x, pairs, mode), expected):
        raise SystemExit(f"{pad.name}: our result is not PyTorch's")

    bytes_moved = x[pad.kept].nbytes + expected.nbytes
    source = random_tensor((bytes_moved // 2,), "uint8")
    destination = torch.empty_like(source)
    ours, pytorch, copy = race(
        lambda: sw.pad(x, pairs, mode),
        lambda: torch_pad(x, widths, torch_mode),
        lambda: destination.copy_(source),
    )
    return Row(pad, bytes_moved, ours, pytorch, copy)


def table(rows: list[Row]) -> str:
    header = ["Row", "Work", "Kernel, µs", "GB/s", "Share of copy", "Kernel over PyTorch's"]
    header += ["Call, µs", "Call over PyTorch's"]
    lines = [
        [
            f"**{row.pad.name}**" if row.is_large_and_contiguous else row.pad.name,
            str(row.pad),
            f"{1e6 * row.ours.on_gpu:.1f}",
            f"{row.bytes_moved / row.ours.on_gpu / 1e9:.0f}",
            f"{row.share_of_copy:.0%}",
            f"{row.ratio_on_gpu:.2f}x",
            f"{1e6 * row.ours.from_python:.1f}",
            f"{row.ratio_from_python:.2f}x",
        ]
        for row in rows
    ]
    on_gpu = geometric_mean(row.ratio_on_gpu for row in rows)
    from_python = geometric_mean(row.ratio_from_python for row in rows)
    lines.append(["Geometric mean", "", "", "", "", f"{on_gpu:.2f}x", "", f"{from_python:.2f}x"])
    return markdown_table(header, lines)


def report() -> str:
    parts = [f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"]
    large = []
    for file in ["pads.csv", "gpu-pads.csv"]:
        rows = [measure(pad) for pad in read_pads(file)]
        large += [row for row in rows if row.is_large_and_contiguous]
        parts.append(table(rows))

    worst = min(large, key=lambda row: row.share_of_copy)
    parts.append(
        f"Rows in bold are large and contiguous. The slowest is {worst.pad.name}, "
        f"at {worst.share_of_copy:.0%} of a copy."
    )
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--write", action="store_true", help=f"put the report in {PAGE}")
    arguments = parser.parse_args()

    text = report()
    print(text)
    if arguments.write:
        fill_tables(PAGE, {"gpu": text})


if __name__ == "__main__":
    main()
