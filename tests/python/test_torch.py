"""These run where PyTorch is installed, as in CI. It is too large a download to require."""

import io
import os

import numpy as np
import pytest

import stridewise as sw
from interpreter import run_alone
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
        (lambda: torch.ones(2, device="meta"), "on the CPU, got one on meta"),
        (lambda: torch.ones(2).to_sparse(), "dense"),
        (lambda: torch.ones(2, dtype=torch.complex64), "not supported"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
    ],
)
def test_refusals_name_the_cause(make, message):
    with pytest.raises(sw.Error, match=f"pad: x: .*{message}"):
        sw.pad(make(), 1)


class Wrapper(torch.Tensor):
    """Like DTensor, it keeps its elements in another tensor."""

    def __new__(cls, inner):
        wrapper = torch.Tensor._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), inner.storage_offset(), dtype=inner.dtype
        )
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        return cls(function(arguments[0].inner, *arguments[1:], **keywords or {}))


def fake(tensor):
    return torch._subclasses.FakeTensorMode().from_tensor(tensor)


def freed(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.filterwarnings("ignore:.*data pointer of FakeTensor")
@pytest.mark.parametrize("hollow", [Wrapper, fake, freed])
@pytest.mark.parametrize("start", [0, 1, 5000])
def test_a_tensor_with_no_memory_of_its_own_is_refused(hollow, start):
    tensor = hollow(torch.ones(6000, 2)[start:])
    with pytest.raises(sw.Error, match="pad: x: "):
        sw.pad(tensor, 1)
    with pytest.raises(sw.Error, match="pad: out: "):
        sw.pad(torch.ones(tensor.shape), 0, out=tensor)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one processor")
@pytest.mark.parametrize("imports", ["torch, stridewise", "stridewise, torch"])
def test_workers_are_not_confined_with_the_main_thread(monkeypatch, imports):
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    script = f"""
        import os, pathlib
        allowed = os.sched_getaffinity(0)
        import {imports}
        bound = os.sched_getaffinity(0)
        default = stridewise.get_num_threads()

        stridewise.set_num_threads(2)
        stridewise.conv(torch.rand(1, 64, 64, 64).numpy(), torch.rand(64, 64, 3, 3))
        tasks = pathlib.Path("/proc/self/task").iterdir()
        workers = [task for task in tasks if (task / "comm").read_text() == "stridewise\\n"]
        print(len(bound), os.sched_getaffinity(0) == bound, default)
        print(*[os.sched_getaffinity(int(task.name)) == allowed for task in workers])
    """
    assert run_alone(script, prelude="") == ["1", "True", str(sw.get_num_threads()), "True"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("scale", [0.1, 0.2, 1 / 3, 0.4, 0.6, 0.7, 0.9, 1.1, 1.3, 1.7, 3.3])
def test_an_exported_nearest_resize_takes_the_same_pixels(scale):
    module = torch.nn.Upsample(scale_factor=scale)
    # No size times a scale is whole, where PyTorch's float64 and the file's float32 round apart.
    x = torch.arange(2.0 * 91 * 142).reshape(1, 2, 91, 142)
    file = io.BytesIO()
    torch.onnx.export(module, (x,), file, dynamo=False, input_names=["x"])
    assert torch.equal(sw.Model(file.getvalue()).run({"x": x})[0], module(x))
