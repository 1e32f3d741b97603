"""These run only where PyTorch is installed: it is too large a download to require."""

import numpy as np
import pytest

import stridewise as sw
from oracles import assert_values

torch = pytest.importorskip("torch")

TYPE_NAMES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "float8_e5m2",
    "float8_e4m3fn",
    "float8_e8m0fnu",
]


@pytest.mark.parametrize("name", TYPE_NAMES)
def test_a_tensor_gives_a_tensor_of_its_type(name):
    dtype = getattr(torch, name)
    x = torch.tensor([[8.0, 8.0], [2.0, 4.0]]).to(dtype)[1:].T
    y = sw.pad(x, [(1, 0), (0, 0)], value=1)

    assert type(y) is torch.Tensor
    assert y.dtype == dtype
    assert torch.equal(y.float(), torch.tensor([[1.0], [2.0], [4.0]]).to(dtype).float())


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_agrees_with_a_module_and_keeps_the_layout(layout):
    torch.manual_seed(0)
    module = torch.nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2, padding_mode="reflect")
    x = torch.randn(2, 4, 9, 8).to(memory_format=layout)

    with torch.no_grad():
        layer = sw.Conv(module.weight, module.bias, strides=2, pads=1, groups=2, pad_mode="reflect")
        torch.testing.assert_close(layer(x), module(x))
    assert layer(x).is_contiguous(memory_format=layout)


def test_x_alone_decides_the_kind_of_result():
    array, tensor = np.ones((1, 1, 1), np.float32), torch.ones(1, 1, 1)
    assert type(sw.conv(array, tensor)) is np.ndarray
    assert type(sw.conv(tensor, array)) is torch.Tensor


def test_empty_tensors_and_tensors_as_numbers():
    assert sw.pad(torch.ones(0, 2), torch.tensor([[0, 0], [1, 1]])).shape == (0, 4)
    assert_values(sw.pad(torch.ones(0), torch.tensor(1), value=torch.tensor(3)), [3, 3])


def test_a_backward_pass_notices_that_out_was_overwritten():
    out = torch.ones(3)
    loss = (torch.ones(3, requires_grad=True) * out).sum()

    assert sw.pad(torch.tensor([5.0]), 1, out=out) is out
    assert_values(out, [0, 5, 0])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode():
    with torch.inference_mode():
        assert_values(sw.pad(torch.ones(1), 1, out=torch.ones(3)), [0, 1, 0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(2, requires_grad=True), r"gradient.*detach\(\)"),
        (lambda: torch.ones(2, device="meta"), "on the CPU, got one on meta"),
        (lambda: torch.ones(2).to_sparse(), "dense"),
        (lambda: torch.ones(2, dtype=torch.complex64), "not supported"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
    ],
)
def test_refusals_name_the_cause(make, message):
    with pytest.raises(sw.Error, match=f"pad: x: .*{message}"):
        sw.pad(make(), 1)
