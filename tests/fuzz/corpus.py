"""Gives each fuzzer a corpus to start from, in a folder of its name under the one given.

That is the inputs beside this file, and the small test models that the onnx package ships.
"""

import shutil
import sys
from pathlib import Path

import onnx

INPUTS = Path(__file__).parent / "inputs"
MODELS = Path(onnx.__file__).parent / "backend/test/data"
LARGEST_MODEL = 4096


def main():
    for target, kind in {"npy": "npy", "onnx": "onnx", "model": "onnx", "aclnn": "aclnn"}.items():
        folder = Path(sys.argv[1]) / target
        shutil.copytree(INPUTS / kind, folder, dirs_exist_ok=True)
        for model in MODELS.glob("*/*/model.onnx") if kind == "onnx" else []:
            if model.stat().st_size <= LARGEST_MODEL:
                shutil.copy(model, folder / model.parent.name)


if __name__ == "__main__":
    main()
