"""Contests on PyTorch's modules: a step of training, and inference through `torch.compile`."""

import copy

import torch

from bench.contest import Contest
from bench.results import CHANNELS_LAST, CHECKED, FROZEN, ROW_MAJOR
from bench.timing import Call
from scripts.export_networks import build
from scripts.photographs import crops
from stridewise.torch import accelerate

BATCH = 16
TOLERANCE = 1e-3

LAYOUTS = {ROW_MAJOR: torch.contiguous_format, CHANNELS_LAST: torch.channels_last}


def training(name: str, threads: int) -> Contest:
    network, x = build(name).train(), torch.from_numpy(crops(BATCH))
    with torch.no_grad():
        labels = torch.randint_like(network(x)[:, 0], 2, dtype=torch.int64)

    # The rate is zero, so that every call has the same work and the same loss to check.
    def step(module: torch.nn.Module, layout: object) -> Call:
        optimiser = torch.optim.SGD(module.to(memory_format=layout).parameters(), 0, momentum=0.9)
        batch = x.contiguous(memory_format=layout)

        def call() -> object:
            torch.manual_seed(0)
            optimiser.zero_grad()
            with torch.enable_grad():
                loss = torch.nn.functional.cross_entropy(module(batch), labels)
                loss.backward()
            optimiser.step()
            return loss.detach()

        return call

    ours, rivals = {}, {}
    for title, layout in LAYOUTS.items():
        ours[title] = step(accelerate(copy.deepcopy(network)), layout)
        rivals[f"PyTorch, {title}"] = step(copy.deepcopy(network), layout)
    expected = rivals[f"PyTorch, {ROW_MAJOR}"]().numpy()
    return Contest(f"{BATCH} images", ours, rivals).checked(expected, TOLERANCE)


def inference(name: str, threads: int) -> Contest:
    """Each engine has its own copy of the network, and a graph of its own."""
    torch.compiler.reset()
    network, x = build(name), torch.from_numpy(crops(1))

    def engine(layout: str, **settings: object) -> Call:
        module = copy.deepcopy(network).to(memory_format=LAYOUTS[layout])
        image = x.contiguous(memory_format=LAYOUTS[layout])
        run = torch.compile(module, **settings) if settings else module
        run(image)
        return lambda: run(image)

    ours = {
        CHECKED: engine(ROW_MAJOR, backend="stridewise"),
        FROZEN: engine(ROW_MAJOR, backend="stridewise", options={"freeze": True}),
    }
    rivals = {f"eager, {layout}": engine(layout) for layout in LAYOUTS}
    with torch._inductor.config.patch(freezing=True):
        rivals["Inductor"] = engine(CHANNELS_LAST, backend="inductor")
    return Contest("1 image", ours, rivals).checked(network(x).numpy(), TOLERANCE)
