"""Exports a pretrained ResNet-18 and has `stridewise run` say what a photograph shows.

pip install . timm onnxscript scikit-image
python examples/classify_photo.py FOLDER [PHOTO]

The weights, 47 MB, come from Hugging Face. The default photograph is of a cat.
"""

import argparse
import shlex
import subprocess
from pathlib import Path

import skimage
import timm
import torch


def export(folder: Path) -> list[str]:
    """Writes the model and its labels, and returns the arguments that `stridewise run` needs."""
    network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    training = network.pretrained_cfg

    model = folder / "resnet18.onnx"
    probabilities = torch.nn.Sequential(network, torch.nn.Softmax(dim=1)).eval()
    example = (torch.zeros(1, *training["input_size"]),)
    torch.onnx.export(probabilities, example, model, external_data=False, verbose=False)

    labels = folder / "labels.txt"
    classes = timm.data.ImageNetInfo()
    names = [classes.index_to_description(index) for index in range(classes.num_classes())]
    labels.write_text("\n".join(names) + "\n", encoding="utf-8")

    mean, std = (",".join(map(str, training[key])) for key in ("mean", "std"))
    return [str(model), "--mean", mean, "--std", std, "--labels", str(labels)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where to write the model and its labels")
    parser.add_argument("photo", type=Path, nargs="?", help="a PNG or JPEG file")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    photo = arguments.photo
    if photo is None:
        photo = arguments.folder / "chelsea.png"
        skimage.io.imsave(photo, skimage.data.chelsea())

    model, *options = export(arguments.folder)
    command = ["stridewise", "run", model, str(photo), *options]
    print(shlex.join(command), flush=True)
    raise SystemExit(subprocess.run(command, check=False).returncode)


if __name__ == "__main__":
    main()
