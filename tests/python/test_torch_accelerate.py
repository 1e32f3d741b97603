"""`accelerate` changes a module's speed and nothing else."""

import copy
import pickle

import pytest

torch = pytest.importorskip("torch")
nn = torch.nn
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
accelerate = pytest.importorskip("stridewise.torch").accelerate
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

LAYERS = [
    (lambda: nn.Conv1d(4, 6, 3, 2, 2, 2, padding_mode="circular"), (2, 4, 11)),
    (lambda: nn.Conv2d(4, 6, (3, 2), padding="same", padding_mode="reflect"), (2, 4, 7, 8)),
    (lambda: nn.Conv2d(4, 4, 3, padding=(1, 2), groups=4, padding_mode="replicate"), (4, 7, 8)),
    (lambda: nn.Conv3d(4, 2, 2, padding="valid", bias=False), (2, 4, 3, 4, 5)),
    (lambda: nn.ConvTranspose1d(4, 2, 4, 2, 1), (2, 4, 9)),
    (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2, dilation=2), (2, 4, 5, 6)),
    (lambda: nn.ConvTranspose3d(4, 2, 2, 2), (2, 4, 2, 3, 4)),
    (lambda: nn.ZeroPad2d((1, -2, 0, 3)), (2, 4, 5, 6)),
    (lambda: nn.ConstantPad1d((2, 1), 1.5), (2, 4, 5)),
    (lambda: nn.ReflectionPad2d((1, 2, 3, 0)), (2, 4, 5, 6)),
    (lambda: nn.ReplicationPad3d(2), (2, 4, 2, 3, 4)),
    (lambda: nn.CircularPad2d(2), (2, 4, 5, 6)),
]


def operators_in(function):
    with torch.profiler.profile(acc_events=True) as profile:
        function()
    return " ".join(event.key for event in profile.key_averages())


def twins(make):
    torch.manual_seed(0)
    plain = make()
    return plain, accelerate(copy.deepcopy(plain))


def small_network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(inplace=True), nn.ConvTranspose2d(4, 2, 2, 2))


@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize(("make", "shape"), LAYERS)
def test_results_layouts_and_gradients_are_pytorchs(make, shape, is_channels_last):
    plain, quick = twins(make)
    x = torch.randn(shape)
    if is_channels_last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    x.requires_grad_()

    expected, actual = plain(x), quick(x)
    torch.testing.assert_close(actual, expected)
    assert actual.is_contiguous() or not expected.is_contiguous()
    dy = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, [x, *quick.parameters()], dy),
        torch.autograd.grad(expected, [x, *plain.parameters()], dy),
    )
    with torch.inference_mode():
        torch.testing.assert_close(quick(x), expected)

    used = operators_in(lambda: quick(x).sum().backward())
    assert "stridewise::" in used
    assert "aten::conv" not in used


@pytest.mark.parametrize(("channels", "kernel"), [(3, 1), (1, 3), (1, 1), (3, 3)])
@pytest.mark.parametrize("is_channels_last", [False, True])
def test_the_weights_layout_decides_as_in_pytorch(channels, kernel, is_channels_last):
    layout = torch.channels_last if is_channels_last else torch.contiguous_format
    plain, quick = twins(lambda: nn.Conv2d(channels, 8, kernel).to(memory_format=layout))
    for x in (torch.randn(2, channels, 6, 6), torch.randn(2, 6, 6, channels).movedim(3, 1)):
        assert quick(x).stride() == plain(x).stride()


def test_a_patched_layer_keeps_its_patch():
    layer = accelerate(nn.Conv1d(1, 1, 1))
    layer._conv_forward = lambda x, w, bias: -x
    assert layer(torch.ones(1, 1, 1)).item() == -1


def test_parameters_hooks_and_optimisers_carry_on():
    plain, quick = twins(small_network)
    quick = copy.deepcopy(plain)
    optimisers = [torch.optim.Adam(module.parameters(), 0.01) for module in (plain, quick)]
    parameters, seen = list(quick.parameters()), []
    quick[0].register_forward_hook(lambda *_: seen.append("forward"))

    assert accelerate(quick) is quick
    assert all(a is b for a, b in zip(accelerate(quick).parameters(), parameters, strict=True))
    assert isinstance(quick[0], nn.Conv2d)
    assert repr(quick) == repr(plain)

    x = torch.randn(2, 3, 8, 8)
    for module, optimiser in zip((plain, quick), optimisers, strict=True):
        for _ in range(3):
            optimiser.zero_grad()
            module(x).square().mean().backward()
            optimiser.step()
    assert seen == ["forward"] * 3
    torch.testing.assert_close(quick.state_dict(), plain.state_dict())


def test_a_pickle_is_still_accelerated():
    plain, quick = twins(small_network)
    x = torch.randn(1, 3, 8, 8)
    with torch.no_grad():
        quick(x)
    loaded = pickle.loads(pickle.dumps(quick))
    torch.testing.assert_close(loaded(x), plain(x))
    assert "aten::conv" not in operators_in(lambda: loaded(x))


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.weight.data.neg_(),
        lambda layer: layer.weight.data[3, 2, 1, 0].add_(1),
        lambda layer: layer.weight.data.copy_(layer.weight.flip(0)),
        lambda layer: layer.bias.detach().numpy().fill(2),
        lambda layer: setattr(layer.weight, "data", layer.weight.data.transpose(2, 3)),
        lambda layer: setattr(layer, "weight", nn.Parameter(torch.ones(4, 3, 1, 1))),
        lambda layer: setattr(layer, "bias", None),
        lambda layer: setattr(layer, "stride", (2, 2)),
    ],
)
def test_any_change_is_seen_without_gradients(change):
    layers = twins(lambda: nn.Conv2d(3, 4, 3))
    x = torch.randn(1, 3, 8, 8)
    with torch.no_grad():
        for layer in layers:
            layer(x)
            change(layer)
        torch.testing.assert_close(*[layer(x) for layer in layers])


def test_a_parametrised_layer_is_moved_and_a_subclass_is_not():
    class Doubled(nn.Conv1d):
        def forward(self, x):
            return 2 * super().forward(x)

    weighted = nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 2, 3))
    x = torch.randn(1, 2, 9)
    expected = weighted(x)
    accelerate(copy.deepcopy(weighted))
    assert "aten::conv" in operators_in(lambda: weighted(x))
    assert type(accelerate(nn.Sequential(weighted, Doubled(2, 2, 1)))[1]) is Doubled
    assert "aten::conv" not in operators_in(lambda: weighted(x))
    torch.testing.assert_close(weighted(x), expected)

    nn.utils.parametrize.remove_parametrizations(weighted, "weight")
    torch.testing.assert_close(weighted(x), expected)


def test_an_output_size_is_honoured():
    plain, quick = twins(lambda: nn.ConvTranspose2d(2, 2, 3, 2, 1))
    x = torch.randn(1, 2, 4, 4)
    torch.testing.assert_close(quick(x, output_size=(8, 7)), plain(x, output_size=(8, 7)))
    with pytest.raises(ValueError, match="requested an output size"):
        quick(x, output_size=(9, 9))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_what_we_cannot_run_goes_to_pytorch():
    plain, quick = twins(small_network)
    x = torch.randn(2, 3, 6, 6)
    for call in (
        lambda module: copy.deepcopy(module).to("meta")(x.to("meta")).shape,
        lambda module: module(x[:0]),
        lambda module: torch.autocast("cpu")(module)(x),
        lambda module: torch.func.vmap(module)(x[:, None]),
        lambda module: torch.func.grad(lambda x: module(x).sum())(x),
        lambda module: torch.func.jvp(module, (x,), (x,))[1],
        lambda module: torch.autograd.functional.jacobian(module, x[:1], vectorize=True),
        lambda module: torch.no_grad()(make_fx(module))(x)(x + 1),
        lambda module: torch.export.export(module, (x,)).module()(x),
    ):
        torch.testing.assert_close(call(quick), call(plain))

    with pytest.raises(RuntimeError, match="to have 3 channels"):
        quick(torch.randn(2, 5, 6, 6))
    with pytest.raises(RuntimeError, match="Padding size should be less"):
        accelerate(nn.ReflectionPad1d(3))(torch.ones(1, 3))


def test_a_gradient_penalty_has_pytorchs_gradients():
    x = torch.randn(2, 3, 6, 6, requires_grad=True)
    found = []
    for module in twins(small_network):
        [dx] = torch.autograd.grad(module(x).tanh().sum(), x, create_graph=True)
        found.append(torch.autograd.grad(dx.square().sum(), list(module.parameters())))
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("backend", ["aot_eager", "stridewise"])
def test_an_accelerated_module_compiles_whole(backend):
    torch.compiler.reset()
    plain, quick = twins(small_network)
    compiled = torch.compile(quick, backend=backend, fullgraph=True)
    for size in (6, 9):
        x = torch.randn(2, 3, size, size)
        torch.testing.assert_close(compiled(x), plain(x))
        with torch.no_grad():
            torch.testing.assert_close(compiled(x), plain(x))
