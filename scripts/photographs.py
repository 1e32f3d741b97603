"""Pictures for classifiers, cut from the photographs that come with scikit-image."""

import numpy as np
import skimage.data
from numpy.typing import NDArray
from PIL import Image

SIDE = 224

# What classifiers that were trained on ImageNet expect.
MEANS, DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def crops(count: int) -> NDArray[np.float32]:
    """Seeded squares of at least half a photograph's side, as [count, 3, SIDE, SIDE]."""
    data = skimage.data
    photographs = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    random = np.random.default_rng(0)

    pictures = []
    for index in range(count):
        photograph = photographs[index % len(photographs)]
        height, width, _ = photograph.shape
        side = random.integers(min(height, width) // 2, min(height, width))
        top, left = random.integers(0, [height - side, width - side])
        square = Image.fromarray(photograph[top : top + side, left : left + side])
        pictures.append(np.asarray(square.resize((SIDE, SIDE))) / 255)

    standardised = (np.stack(pictures) - MEANS) / DEVIATIONS
    return np.ascontiguousarray(standardised.transpose(0, 3, 1, 2), np.float32)
