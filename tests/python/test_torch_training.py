"""After `accelerate`, batch normalisations and clips train as PyTorch's do."""

import copy
import pickle

import pytest

from test_torch_accelerate import accelerate, make_fx, nn, operators_in, torch, twins

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

# Smaller tensors stay with PyTorch.
SHAPE = (4, 19, 30, 31)

LAYERS = [
    (lambda: nn.BatchNorm1d(70), (1000, 70)),
    (lambda: nn.BatchNorm1d(7, momentum=None), (10, 7, 999)),
    (lambda: nn.BatchNorm2d(19, eps=0.1, momentum=0.3), SHAPE),
    (lambda: nn.BatchNorm2d(19, affine=False), SHAPE),
    (lambda: nn.BatchNorm3d(5, track_running_stats=False), (3, 5, 17, 17, 17)),
    (nn.ReLU, SHAPE),
    (nn.ReLU6, SHAPE),
    (lambda: nn.ReLU6(inplace=True), SHAPE),
]


def block():
    return nn.Sequential(nn.BatchNorm2d(19), nn.ReLU6(inplace=True), nn.Tanh(), nn.ReLU())


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("is_dy_last", [False, True])
@pytest.mark.parametrize("is_x_last", [False, True])
@pytest.mark.parametrize(("make", "shape"), LAYERS)
def test_results_statistics_and_gradients_are_pytorchs(make, shape, is_x_last, is_dy_last):
    def random(is_last):
        tensor = 4 * torch.randn(shape)
        is_last = is_last and len(shape) > 3
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if is_last else tensor

    plain, quick = twins(make)
    exact = plain.double()
    for _ in range(2):
        x, dy = (random(is_x_last) + 1).requires_grad_(), random(is_dy_last)
        expected, actual = exact(x.double()), quick(x * 1)
        torch.testing.assert_close(actual, expected.float())
        assert actual.stride() == expected.stride()
        torch.testing.assert_close(
            torch.autograd.grad(actual, [x, *quick.parameters()], dy),
            torch.autograd.grad(expected, [x, *exact.parameters()], dy.double()),
            check_dtype=False,
        )
        torch.testing.assert_close(quick.state_dict(), exact.state_dict(), check_dtype=False)

    used = operators_in(lambda: quick(x * 1).sum().backward())
    assert not any(name in used for name in ("batch_norm", "relu", "hardtanh", "threshold"))
    torch.testing.assert_close(
        quick.eval()(x * 1), copy.deepcopy(quick).double()(x.double()).float()
    )


def test_a_clip_in_place_changes_its_input_unless_pytorch_forbids_it():
    layer = accelerate(nn.ReLU(inplace=True))
    leaf = torch.full(SHAPE, -1.0, requires_grad=True)
    for forbidden in (leaf, leaf.flatten()):
        with pytest.raises(RuntimeError, match="leaf"):
            layer(forbidden)
    assert (leaf == -1).all()

    whole = torch.cat([leaf, leaf])
    half = whole[:4]
    assert layer(half) is half
    assert whole.sum() == -leaf.numel()
    assert (torch.autograd.grad(whole.sum(), leaf)[0] == 1).all()


def test_a_clips_result_may_be_overwritten():
    x = (4 * torch.randn(SHAPE)).requires_grad_()
    layers = twins(lambda: nn.ReLU6(inplace=True))
    torch.testing.assert_close(*[torch.autograd.grad(f(x * 1).sub_(3).sum(), x) for f in layers])


def test_higher_and_batched_derivatives_and_checkpoints():
    x = torch.randn(SHAPE, requires_grad=True)
    directions = torch.randn(2, *SHAPE)

    def penalty(module):
        [dx] = torch.autograd.grad(module(x), x, directions[0], create_graph=True)
        return torch.autograd.grad(dx.square().mean() * 1000, [x, *module.parameters()])

    def checkpointed(module):
        y = torch.utils.checkpoint.checkpoint(module, x, use_reentrant=False)
        return torch.autograd.grad(y, x, directions[0])

    for call in (
        penalty,
        checkpointed,
        lambda module: torch.autograd.grad(module(x), x, directions, is_grads_batched=True),
    ):
        close(*map(call, twins(block)))


def test_tracers_compilers_and_pickles_keep_the_layers_meaning():
    x = torch.randn(SHAPE, requires_grad=True)
    for convert in (
        torch.fx.symbolic_trace,
        lambda module: make_fx(module)(x + 1),
        lambda module: torch.compile(module, backend="aot_eager", fullgraph=True),
        lambda module: pickle.loads(pickle.dumps(module)),
    ):
        plain, quick = map(convert, twins(block))
        close(quick(x), plain(x))
        close(quick.eval()(x), plain.eval()(x))


def test_pytorch_refuses_a_misfit():
    layer = accelerate(nn.BatchNorm2d(3))
    with pytest.raises(RuntimeError, match="should contain 19 elements"):
        layer(torch.randn(SHAPE))
    with pytest.raises(ValueError, match="expected 4D input"):
        layer(torch.randn(2, 3, 40_000))


def test_a_gradient_that_is_known_to_be_zero():
    x = torch.randn(SHAPE, requires_grad=True)
    for module in block(), nn.BatchNorm2d(19):
        assert not torch.autograd.grad(accelerate(module)(x).sgn().sum(), x)[0].any()


def test_a_transform_of_what_follows_the_layer():
    x = torch.randn(SHAPE, requires_grad=True)
    layers = twins(lambda: nn.Sequential(nn.BatchNorm2d(19, track_running_stats=False), nn.ReLU()))
    close(*[torch.vmap(lambda scale, f=f: f(x) * scale)(torch.ones(2)) for f in layers])
    close(*[torch.func.grad(lambda s, f=f: (f(x) * s).mean())(torch.ones(())) for f in layers])


def test_a_mode_sees_a_write_in_place():
    x = torch.randn(SHAPE, requires_grad=True)
    with torch.autograd.graph.allow_mutation_on_saved_tensors():
        saved = x * 1
        (saved.sin() + accelerate(nn.ReLU(inplace=True))(saved)).sum().backward()
    torch.testing.assert_close(x.grad, x.cos() + (x > 0))


def test_a_symbolic_trace_runs_a_hook_once():
    module, x = accelerate(block()[:1]), torch.randn(SHAPE)
    module[0].register_forward_hook(lambda layer, inputs, y: 2 * y)
    torch.testing.assert_close(torch.fx.symbolic_trace(module)(x), module(x))
