"""PyTorch differentiates and traces `sw.pad`, `sw.conv` and `sw.conv_transpose`."""

import functools
import random

import numpy as np
import pytest

import stridewise as sw
from interpreter import run_alone

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:The .grad attribute"
)

MODES = ["constant", "reflect", "symmetric", "edge", "wrap"]
ACTIVATIONS = [
    *(None, "relu", "sigmoid", "tanh", "silu", "hard_swish", "gelu"),
    *(("clip", -0.5, 1), ("leaky_relu", 0.25), ("hard_sigmoid", 0.25, 0.5)),
]


def leaf(rng, shape):
    """Row-major, or channels-last."""
    torch.manual_seed(rng.randrange(1 << 30))
    tensor = torch.randn(shape, dtype=torch.float64)
    if len(shape) > 2 and rng.random() < 0.5:
        tensor = tensor.movedim(1, -1).contiguous().movedim(-1, 1)
    return tensor.requires_grad_()


def random_layer(seed):
    rng = random.Random(seed)
    rank, groups, is_transposed = seed % 3 + 1, rng.randint(1, 2), seed % 2 == 1
    each = lambda lowest, highest: [rng.randint(lowest, highest) for _ in range(rank)]  # noqa: E731
    kernel, channels, filters = each(1, 2 if rank == 3 else 3), rng.randint(1, 2), rng.randint(1, 2)
    options = {"strides": each(1, 2), "dilations": each(1, 4 - rank), "groups": groups}
    if is_transposed:
        options |= {"pads": list(zip(each(-1, 1), each(-1, 0), strict=True))}
        options |= {"output_padding": each(0, 2)}
        w = leaf(rng, [groups * channels, filters, *kernel])
    else:
        reach = [d * (k - 1) for d, k in zip(options["dilations"], kernel, strict=True)]
        options |= {"pads": list(zip(each(-1, 2), reach, strict=True))}
        options |= {"pad_mode": rng.choice(MODES), "pad_value": rng.choice([0, 0.5])}
        w = leaf(rng, [groups * filters, channels, *kernel])
    if rng.random() < 0.2:
        options["pads"] = rng.choice(["same", "same_lower"])

    function = functools.partial(sw.conv_transpose if is_transposed else sw.conv, **options)
    x = leaf(rng, [rng.randint(1, 2), groups * channels, *each(2, 5 - rank)])
    with torch.no_grad():
        residual = leaf(rng, function(x, w).shape)
    return function, (x, w, leaf(rng, [groups * filters]), residual)


def random_pad(seed):
    rng = random.Random(seed)
    shape = [rng.randint(2, 4) for _ in range(seed % 3 + 1)]
    pads = [(rng.randint(-1, 5), rng.randint(0, 2)) for _ in shape]
    return functools.partial(sw.pad, pads=pads, mode=MODES[seed % 5], value=3), leaf(rng, shape)


def recorded_calls(function):
    """The calls that reach our operators while `function` runs, with their gradients' own."""
    calls = []

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator.namespace == "stridewise":
                calls.append((operator, args))
            return operator(*args, **(kwargs or {}))

    with Recorder():
        y = function()
        y.backward(torch.ones_like(y))
    return calls


@pytest.mark.parametrize("seed", range(60))
def test_layers_pass_gradcheck(seed):
    layer, operands = random_layer(seed)
    activation = ACTIVATIONS[seed // 2 % len(ACTIVATIONS)]

    def function(x, w, bias, residual):
        return layer(x, w, bias, residual=residual, activation=activation)

    with torch.no_grad():
        fused = function(*operands)
    torch.testing.assert_close(function(*operands), fused)
    assert torch.autograd.gradcheck(function, operands)
    assert torch.autograd.gradgradcheck(function, operands, fast_mode=True)


@pytest.mark.parametrize("activation", ACTIVATIONS[1:])
def test_an_activation_has_the_same_derivatives_in_float32(activation):
    def derivatives(dtype):
        x = torch.linspace(-9, 9, 148).to(dtype).view(1, 1, -1).requires_grad_()
        y = sw.conv(x, torch.ones(1, 1, 1, dtype=dtype), activation=activation)
        [first] = torch.autograd.grad(y.sum(), x, create_graph=True)
        return [value.float() for value in (y, first, *torch.autograd.grad(first.sum(), x))]

    torch.testing.assert_close(
        derivatives(torch.float32), derivatives(torch.float64), atol=2e-6, rtol=1e-6
    )
    name, *parameters = [activation] if isinstance(activation, str) else activation
    x = torch.randn(2, 3, 4, requires_grad=True)
    torch.library.opcheck(
        torch.ops.stridewise.activate.default, (x, None, None, name, *[*parameters, None, None][:2])
    )


@pytest.mark.parametrize("seed", range(30))
def test_padding_passes_gradcheck(seed):
    function, x = random_pad(seed)
    assert torch.autograd.gradcheck(function, x)
    assert torch.autograd.gradgradcheck(lambda x: function(x).square(), x)


@pytest.mark.parametrize("seed", range(18))
def test_operators_pass_opcheck(seed):
    if seed < 12:
        layer, (x, w, bias, residual) = random_layer(seed)
        calls = recorded_calls(lambda: layer(x, w, bias, residual=residual))
    else:
        function, x = random_pad(seed)
        calls = recorded_calls(lambda: function(x))

    assert len(calls) == 2
    for operator, args in calls:
        leaves = [a.detach().requires_grad_() if isinstance(a, torch.Tensor) else a for a in args]
        torch.library.opcheck(operator, leaves)


def block(x, w):
    y = sw.conv(sw.pad(x, [(0, 0), (0, 0), (1, 2), (0, 1)], "wrap"), w, pads=1, activation="silu")
    return sw.conv_transpose(y, w, strides=2, pads="same", activation=("leaky_relu", 0.5))


@pytest.mark.parametrize("backend", ["aot_eager", "stridewise"])
def test_compile_traces_a_whole_graph_for_any_size(backend):
    torch.compiler.reset()
    compiled = torch.compile(block, backend=backend, fullgraph=True)
    w = torch.randn(4, 3, 3, 3, requires_grad=True)
    for size in (5, 6, 9):
        x = torch.randn(2, 3, size, 7, requires_grad=True)
        results = [function(x, w) for function in (block, compiled)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(
            *[torch.autograd.grad(y.square().sum(), (x, w)) for y in results]
        )
        with torch.no_grad():
            torch.testing.assert_close(compiled(x, w), results[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_the_operators(strict):
    class Block(torch.nn.Module):
        def forward(self, x, w):
            return block(x, w)

    x, w = torch.randn(2, 3, 5, 7), torch.randn(4, 3, 3, 3)
    shapes = {"x": {3: torch.export.Dim.DYNAMIC}, "w": None}
    program = torch.export.export(Block(), (x, w), dynamic_shapes=shapes, strict=strict)
    assert "stridewise.conv_transpose" in str(program.graph)
    wider = torch.randn(2, 3, 5, 12)
    torch.testing.assert_close(program.module()(wider, w), block(wider, w))


def test_a_program_need_not_import_the_torch_package_itself():
    run_alone("""
        import sys, torch, stridewise as sw
        x = torch.ones(1, 1, 3)
        sw.conv(x, x)
        assert "stridewise.torch" not in sys.modules
        doubled = torch.compile(lambda x: sw.conv(x, x) * 2, backend="eager", fullgraph=True)
        assert doubled(x).item() == 6
    """)


def test_an_array_may_stand_beside_a_tensor_that_needs_a_gradient():
    x = torch.ones(1, 1, 4, requires_grad=True)
    sw.conv(x, np.float32([[[1, 10]]]), strides=np.array([2])).sum().backward()
    assert x.grad.flatten().tolist() == [1, 10, 1, 10]


def test_no_gradient_is_dropped_in_silence():
    x = torch.ones(1, 1, 3, requires_grad=True)
    for call in (
        lambda: sw.pad(x, 0, out=torch.ones(1, 1, 3)),
        lambda: sw.Conv(x.detach())(x),
        lambda: sw.pad(torch.ones(2), 1, value=x.sum()),
    ):
        with pytest.raises(sw.Error, match="gradient"):
            call()

    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        with pytest.raises(sw.Error, match="forward-mode"):
            sw.pad(dual, 1)
        with pytest.raises(sw.Error, match="forward-mode"):
            sw.Conv(torch.ones(1, 1, 1))(dual[None, None])


@pytest.mark.parametrize("tracer", ["make_fx", "pre_dispatch", "jit"])
def test_a_trace_never_holds_a_result_as_a_constant(tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    def trace(function):
        if tracer != "jit":
            return make_fx(function, pre_dispatch=tracer == "pre_dispatch")(torch.ones(1, 1, 2))
        if not hasattr(torch.jit, "trace"):
            pytest.skip("this PyTorch has no torch.jit.trace")
        return torch.jit.trace(function, torch.ones(1, 1, 2))

    traced = trace(lambda x: sw.pad(x, [(0, 0), (0, 0), (1, 0)]))
    assert traced(torch.tensor([[[2.0, 3.0]]])).tolist() == [[[0, 2, 3]]]

    layer = sw.Conv(torch.ones(1, 1, 1))
    for function in (lambda x: layer(x), lambda x: sw.pad(x, 0, out=torch.empty_like(x))):
        with pytest.raises(sw.Error, match="PyTorch is tracing"):
            trace(function)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strides": 0}, "strides must be at least 1"),
        ({"pads": (1, 2, 3)}, "pads must have one entry"),
        ({"dilations": 5}, "kernel spans"),
        ({"activation": "mish"}, "activation.*mish"),
    ],
)
def test_bad_arguments_are_refused_with_gradients_too(options, message):
    x = torch.ones(1, 1, 3, requires_grad=True)
    with pytest.raises(sw.Error, match=message):
        sw.conv(x, x, **options)


def test_tensors_run_on_pytorchs_threads_but_not_in_a_forked_child():
    run_alone("""
        import os, pathlib, torch, stridewise as sw
        names = lambda: [p.read_text() for p in pathlib.Path("/proc/self/task").glob("*/comm")]
        torch.set_num_threads(2)
        sw.set_num_threads(2)
        x, w = torch.ones(4, 16, 64, 64), torch.ones(16, 16, 3, 3)
        assert sw.conv(x, w)[3, 15, 61, 61] == 144 and "stridewise\\n" not in names()
        if os.fork() == 0:
            os._exit(int(sw.conv(x, w).numpy().min() != 144))
        assert os.wait()[1] == 0
    """)
