"""Which work each suite holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import convolution, deployed, filters, networks, operators, padding, products, pytorch
from bench.contest import Contest
from bench.machine import has_bfloat16
from bench.results import Suite
from bench.workloads import read_layers, read_pads, read_products

NETWORKS = [
    "resnet18",
    "resnet50",
    "vgg11_bn",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "mobilenetv4_conv_small",
    "efficientnet_b0",
    "regnet_y_400mf",
    "squeezenet1_1",
    "convnext_tiny",
    "mobilevit_s",
    "unet",
]
TRAINED_CLASSIFIERS = ["resnet18_trained", "resnet50_trained", "mobilenet_v2_trained"]

# Without the instructions, "bfloat16" runs in float32, and would only be compared with itself.
BFLOAT16_NETWORKS = NETWORKS if has_bfloat16() else []
BFLOAT16_CLASSIFIERS = TRAINED_CLASSIFIERS if has_bfloat16() else []

TRAINED_IN_PYTORCH = ["resnet18", "unet", "mobilenet_v2"]
QUANTISED_NETWORKS = [f"{name}_int8" for name in [*TRAINED_CLASSIFIERS, "efficientnet_b0"]]
SCALED_LAYERS = ["resnet-3x3-56", "resnet-expand", "resnet-stem", "mobilenet-dw", "whisper-1d"]
LOADED_NETWORK = "resnet50"
RESIZED_NETWORKS = ["ocr-detect", "ocr-read", "speech", "sentences"]


@dataclass(frozen=True)
class Entry:
    """A contest that is not yet prepared, so that a filter can pass over it at no cost."""

    suite: Suite
    name: str
    family: str
    prepare: Callable[[int], Contest]  # Takes the number of threads.
    most_rounds: int | None = None  # For work whose every call is long.


def entries(network_file: Callable[[str], Path]) -> Iterator[Entry]:
    def prepare_network(name: str, precision: str, threads: int) -> Contest:
        return networks.whole(network_file(name), precision, threads)

    # These come first, since a fault in exporting or checking one should end a run early.
    for suite, precision, names in [
        (Suite.DEPLOYED, "float32", list(deployed.NETWORKS)),
        (Suite.QUANTISED, "float32", QUANTISED_NETWORKS),
        (Suite.NETWORKS, "float32", NETWORKS),
        (Suite.BFLOAT16, "bfloat16", BFLOAT16_NETWORKS),
    ]:
        for name in names:
            yield Entry(suite, name, "network", partial(prepare_network, name, precision))

    for name in TRAINED_IN_PYTORCH:
        yield Entry(Suite.TRAINING, name, "network", partial(pytorch.training, name), most_rounds=3)
    for name in NETWORKS:
        yield Entry(Suite.COMPILED, name, "network", partial(pytorch.inference, name))

    for name in operators.GRAPHS:
        yield Entry(Suite.OPERATORS, name, "operator", partial(operators.contest, name))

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

    for layer in layers:
        if layer.dtype == "float32" and not layer.is_transposed:
            prepare_layer = partial(convolution.gradients, layer)
            yield Entry(Suite.GRADIENTS, layer.name, layer.family, prepare_layer, most_rounds=3)

    for product in read_products("products.csv"):
        yield Entry(Suite.PRODUCTS, product.name, "product", partial(products.multiplied, product))

    for pad in read_pads("pads.csv"):
        yield Entry(Suite.PADS, pad.name, pad.mode, partial(padding.padded, pad))

    for work in filters.FILTERS:
        prepare_filter = partial(filters.filtered, work)
        yield Entry(Suite.FILTERS, work.name, work.dtype, prepare_filter, most_rounds=3)
