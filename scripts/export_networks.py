"""Exports the networks for compare_networks.py and `make bench`.

Those called "trained" get timm's weights from Hugging Face, and the others seeded random ones.
Needs torch, torchvision, timm, scikit-image, onnx, onnxscript and onnxruntime.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
from onnxruntime import quantization
from torch import nn

from scripts.photographs import crops

IMAGE = (3, 224, 224)

CLASSIFIERS = [
    "resnet18",
    "resnet50",
    "vgg11_bn",
    "mobilenet_v2",
    "efficientnet_b0",
    "squeezenet1_1",
    "convnext_tiny",
    "mobilenet_v3_large",
    "regnet_y_400mf",
]
TIMM_CLASSIFIERS = ["mobilenetv4_conv_small", "mobilevit_s"]
TRAINED = {
    "resnet18_trained": "resnet18.a1_in1k",
    "resnet50_trained": "resnet50.a1_in1k",
    "mobilenet_v2_trained": "mobilenetv2_100.ra_in1k",
}


def double_conv(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class Level(nn.Module):
    """One resolution of a U-Net, with all the coarser ones inside it."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        coarser = Level(width, 2 * width, depth - 1) if depth > 1 else double_conv(width, 2 * width)
        self.encode = double_conv(inputs, width)
        self.below = nn.Sequential(
            nn.MaxPool2d(2), coarser, nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        )
        self.decode = double_conv(2 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip = self.encode(x)
        return self.decode(torch.cat([skip, self.below(skip)], dim=1))


def unet() -> nn.Module:
    return nn.Sequential(Level(3, 16, depth=4), nn.Conv2d(16, 2, 1))


def reflected_conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.ReflectionPad2d(size // 2), nn.Conv2d(inputs, outputs, size, stride))


def stage(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    normalise = nn.InstanceNorm2d(outputs, affine=True)
    return nn.Sequential(reflected_conv(inputs, outputs, size, stride), normalise, nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(stage(width, width, 3), stage(width, width, 3)[:-1])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.body(x)


def style_transfer() -> nn.Module:
    return nn.Sequential(
        stage(3, 32, 9),
        stage(32, 64, 3, stride=2),
        stage(64, 128, 3, stride=2),
        *[Residual(128) for _ in range(5)],
        nn.Upsample(scale_factor=2),
        stage(128, 64, 3),
        nn.Upsample(scale_factor=2),
        stage(64, 32, 3),
        reflected_conv(32, 3, 9),
    )


def build(name: str) -> nn.Module:
    """The network, with batch normalisation fitted so that activations keep a realistic scale."""
    if name in TRAINED:
        return timm.create_model(TRAINED[name], pretrained=True).eval()

    torch.manual_seed(0)
    own = {"unet": unet, "style_transfer": style_transfer}
    library = timm.create_model if name in TIMM_CLASSIFIERS else torchvision.models.get_model
    network = own[name]() if name in own else library(name)

    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
    if norms:
        with torch.no_grad():
            network.train()(torch.from_numpy(crops(4)))
    return network.eval()


def export_traced(name: str, path: Path, dynamic: bool = False) -> None:
    axes = {"x": {0: "batch", 2: "height", 3: "width"}} if dynamic else None
    example = (torch.rand(1, *IMAGE),)
    torch.onnx.export(
        build(name), example, path, input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    request: dict[str, Any] = {"0:x": crops(1)}
    np.savez(path.with_suffix(".npz"), **request)


def export_dynamo(name: str, path: Path, dynamic: bool = False) -> None:
    shapes = ({0: "batch", 2: "height", 3: "width"},) if dynamic else None
    example = (torch.rand(2 if dynamic else 1, *IMAGE),)  # A size of 1 would be taken as fixed.
    torch.onnx.export(
        build(name), example, path, input_names=["x"], dynamic_shapes=shapes, verbose=False
    )


class Photographs(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = iter(crops(8)[:, None])

    def get_next(self) -> dict[str, object] | None:
        image = next(self.images, None)
        return None if image is None else {"x": image}


def export_quantised(name: str, path: Path) -> None:
    export_traced(name, path)
    quantization.quantize_static(
        path, path, Photographs(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


EXPORTS: dict[str, Callable[[Path], None]] = {
    **{
        name: partial(export_traced, name)
        for name in [*CLASSIFIERS, *TIMM_CLASSIFIERS, *TRAINED, "unet", "style_transfer"]
    },
    **{
        f"{name}_int8": partial(export_quantised, name)
        for name in ["resnet18", "efficientnet_b0", *TRAINED]
    },
    **{
        f"{name}_dynamic": partial(export_traced, name, dynamic=True)
        for name in ["resnet18", "unet", "style_transfer"]
    },
    **{
        f"{name}_dynamo": partial(export_dynamo, name)
        for name in ["resnet18", "efficientnet_b0", "convnext_tiny", "unet"]
    },
    **{
        f"{name}_dynamo_dynamic": partial(export_dynamo, name, dynamic=True)
        for name in ["mobilenet_v2", "style_transfer"]
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Names: {', '.join(EXPORTS)}")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="which networks (default: all)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in EXPORTS]:
        parser.error(f"there is no network called {unknown[0]}; --help lists them")

    warnings.simplefilter("ignore")  # The exporters warn of their own deprecations.
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or EXPORTS:
        path = arguments.folder / f"{name}.onnx"
        EXPORTS[name](path)
        print(path, flush=True)


if __name__ == "__main__":
    main()
