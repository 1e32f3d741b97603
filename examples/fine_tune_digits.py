"""Fine-tunes a pretrained ResNet-18 on scikit-learn's digits, with and without `accelerate`.

Needs torch, timm and scikit-learn. The first run downloads the weights from Hugging Face.
"""

import copy
import time

import timm
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from stridewise.torch import accelerate

SIZE = 128
BATCH = 32
STEPS = 40


def digits() -> tuple[Tensor, Tensor]:
    """The 8x8 scans of the UCI optical digits, shuffled, as pictures that the network can take."""
    data = load_digits()
    order = torch.randperm(len(data.target))
    scans = torch.from_numpy(data.images).float()[order, None] / 8 - 1
    pictures = nn.functional.interpolate(scans, SIZE, mode="bilinear").expand(-1, 3, -1, -1)
    labels = torch.from_numpy(data.target)[order]
    return pictures.contiguous(memory_format=torch.channels_last), labels


def fine_tune(network: nn.Module, pictures: Tensor, labels: Tensor) -> tuple[list[float], float]:
    """Returns the loss of each step, and the seconds that they all took."""
    # As is usual with little data, the normalisations keep their statistics, and the pretrained
    # layers learn slowly. At high rates any two runs that round differently soon drift apart.
    body = [value for name, value in network.eval().named_parameters() if "fc." not in name]
    groups = [{"params": body, "lr": 1e-5}, {"params": network.fc.parameters(), "lr": 0.1}]
    optimiser = torch.optim.SGD(groups, momentum=0.9)
    losses = []
    start = time.perf_counter()
    for first in range(0, STEPS * BATCH, BATCH):
        batch = slice(first, first + BATCH)
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(network(pictures[batch]), labels[batch])
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses, time.perf_counter() - start


def accuracy(network: nn.Module, pictures: Tensor, labels: Tensor) -> float:
    """On the digits that training did not see."""
    unseen = slice(STEPS * BATCH, None)
    with torch.no_grad():
        return float((network(pictures[unseen]).argmax(1) == labels[unseen]).float().mean())


def main() -> None:
    torch.manual_seed(0)
    data = digits()
    plain = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10)
    networks = [plain.to(memory_format=torch.channels_last), accelerate(copy.deepcopy(plain))]
    (their_losses, their_time), (our_losses, our_time) = (fine_tune(n, *data) for n in networks)

    print(f"{'':14}{'PyTorch':>10}{'accelerated':>13}")
    for step in [*range(0, STEPS, 5), STEPS - 1]:
        print(f"loss, step {step + 1:<3}{their_losses[step]:10.4f}{our_losses[step]:13.4f}")
    print(
        f"{'accuracy':14}{accuracy(networks[0], *data):10.1%}{accuracy(networks[1], *data):13.1%}"
    )
    print(f"{'seconds':14}{their_time:10.1f}{our_time:13.1f}")


if __name__ == "__main__":
    main()
