"""Which work each suite holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import convolution, networks, padding, products
from bench.contest import Contest
from bench.results import Suite
from bench.workloads import read_layers, read_pads, read_products

NETWORKS = {
    Suite.NETWORKS: [
        "resnet18",
        "resnet50",
        "vgg11_bn",
        "mobilenet_v2",
        "efficientnet_b0",
        "squeezenet1_1",
        "convnext_tiny",
    ],
    Suite.MORE_NETWORKS: ["mobilenet_v3_large", "regnet_y_400mf", "unet"],
}
SCALED_LAYERS = ["resnet-3x3-56", "resnet-expand", "resnet-stem", "mobilenet-dw", "whisper-1d"]
LOADED_NETWORK = "resnet50"


@dataclass(frozen=True)
class Entry:
    """A contest that is not yet prepared, so that a filter can pass over it at no cost."""

    suite: Suite
    name: str
    family: str
    prepare: Callable[[int], Contest]  # Takes the number of threads.


def entries(network_file: Callable[[str], Path]) -> Iterator[Entry]:
    def prepare_network(name: str, threads: int) -> Contest:
        return networks.whole(network_file(name), threads)

    # These come first, since a fault in exporting or checking one should end a run early.
    for suite, names in NETWORKS.items():
        for name in names:
            yield Entry(suite, name, "network", partial(prepare_network, name))

    layers = read_layers("layers.csv")
    plain_2d = [
        layer
        for layer in layers
        if layer.dtype == "float32" and len(layer.kernel) == 2 and not layer.is_transposed
    ]
    scaled = [layer for layer in layers if layer.name in SCALED_LAYERS]

    for suite, prepare, members in [
        (Suite.LAYERS, convolution.prepared, layers),
        (Suite.ODD_LAYERS, convolution.prepared, read_layers("odd_layers.csv")),
        (Suite.ONE_OFF, convolution.one_off, plain_2d),
        (Suite.SCALING, convolution.scaled, scaled),
    ]:
        for layer in members:
            yield Entry(suite, layer.name, layer.family, partial(prepare, layer))

    for product in read_products("products.csv"):
        yield Entry(Suite.PRODUCTS, product.name, "product", partial(products.multiplied, product))

    for pad in read_pads("pads.csv"):
        yield Entry(Suite.PADS, pad.name, pad.mode, partial(padding.padded, pad))
