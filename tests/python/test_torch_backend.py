"""`torch.compile(backend="stridewise")` gives what PyTorch does."""

import copy
import gc
import weakref

import pytest

import stridewise as sw
from test_torch_accelerate import operators_in

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture(autouse=True)
def fresh_inference(caplog):
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
    assert not [record for record in caplog.get_records("call") if record.name == "stridewise"]


class Between(nn.Module):
    """A function between two layers, so that it is in the midst of a part."""

    def __init__(self, function):
        super().__init__()
        self.first, self.function = nn.Conv2d(3, 8, 3, padding=1), function
        self.slopes, self.last = nn.Parameter(torch.randn(8)), nn.Linear(1, 2)

    def forward(self, x):
        return self.last(self.function(self.first(x), self.slopes).unsqueeze(-1))


def compiled(module, **options):
    return torch.compile(module, backend="stridewise", **options)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def residual_network():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8))

        def forward(self, x):
            y = self.body(x)
            y += x
            return y.relu_()

    stem = nn.Conv2d(3, 8, 3, 2), nn.ReLU6(inplace=True), nn.MaxPool2d(2)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(8, 5)
    return nn.Sequential(*stem, Block(), Block(), *head).eval()


TRANSLATED = [
    lambda x, s: F.gelu(F.silu(x), approximate="tanh") - F.hardswish(x) * F.hardsigmoid(x),
    lambda x, s: F.mish(F.elu(F.leaky_relu(x, 0.2), 2)) / (2 + x.tanh().abs()),
    lambda x, s: (1 - x.sigmoid()).sqrt().log().neg().exp().rsqrt() + x.erf() ** 2,
    lambda x, s: (
        F.prelu(x, s).clamp(min=-0.2).maximum(F.hardtanh(x, -0.5, 0.3)).minimum(F.relu6(x))
    ),
    lambda x, s: F.group_norm(x, 2, s, eps=1e-3) + F.instance_norm(x, bias=s),
    lambda x, s: (
        F.layer_norm(x.permute(0, 2, 3, -3), [8], s, s) * F.layer_norm(x[0, 0], [6, 10])[..., None]
    ),
    lambda x, s: F.max_pool2d(x, 3, 2, 1, ceil_mode=True) + F.avg_pool2d(x, 3, 2, 1, True),
    lambda x, s: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False) * F.adaptive_avg_pool2d(x, 1),
    lambda x, s: F.adaptive_avg_pool2d(x, (3, 2)).mean((1, -1), keepdim=True) + x.amax() * x.mean(),
    lambda x, s: F.max_pool1d(x.flatten(2), 2, dilation=2).softmax(1).sum(0).log_softmax(-1),
    lambda x, s: F.interpolate(x, scale_factor=2) + F.interpolate(x, (12, 20), mode="bilinear"),
    lambda x, s: F.interpolate(x, scale_factor=3, mode="bilinear", align_corners=True),
    lambda x, s: F.pad(
        F.pad(F.pad(x, (1, 2, 0, 1), "reflect"), (1, -1), value=2), (2,) * 4, "circular"
    ),
    lambda x, s: torch.cat([*x.chunk(3, 1)[::-1], x[:, 1::3], *x.split([1, 7], 1)], -3),
    lambda x, s: F.pixel_shuffle(x, 2).unbind(1)[1].transpose(0, 2).contiguous()[-1].t(),
    lambda x, s: F.scaled_dot_product_attention(x, x * 2, x, is_causal=True) @ x.transpose(2, 3),
    lambda x, s: F.scaled_dot_product_attention(x, x, x, x[0, 0, :, :6], scale=0.5),
    lambda x, s: sw.conv(
        x, x[:, :, :2, :2], pads=1, pad_mode="edge", activation=("hard_sigmoid", 0.1, 0.4)
    ),
    lambda x, s: F.conv_transpose2d(x, x[0, :, None, :3, :2], None, 2, 1, 1),
    lambda x, s: F.conv1d(x.flatten(2), s.view(2, 4, 1), padding="same", groups=2),
]

LEFT_TO_PYTORCH = [
    lambda x, s: x.cumsum(1).sort(2).values,
    lambda x, s: torch.add(x, x, alpha=3).div(2, rounding_mode="floor"),
    lambda x, s: F.interpolate(x, scale_factor=1.3) * x.double().mean().float(),
    lambda x, s: F.pad(x, (-1, 2, 0, 0), "reflect").unfold(2, 2, 2) * (x > 0).sum(),
    lambda x, s: F.adaptive_avg_pool2d(x, 4) + F.max_pool2d(x, 2, return_indices=True)[1].max(),
    lambda x, s: x.relu().unsqueeze_(0) * x.shape[2],
    lambda x, s: F.conv2d(x[0], x[:, :, :2, :2]),
]


@pytest.mark.parametrize("function", TRANSLATED)
def test_a_translated_operator_stays_in_the_engine(function):
    module, x = Between(function), torch.randn(2, 3, 6, 10)
    quick = compiled(module, fullgraph=True)
    assert_same(quick(x), module(x))
    used = {name for name in operators_in(lambda: quick(x)).split() if "::" in name}
    assert used <= {"aten::detach", "aten::permute", "aten::as_strided", "aten::resolve_neg"}


@pytest.mark.parametrize("function", TRANSLATED[::3] + LEFT_TO_PYTORCH)
def test_any_operator_gives_its_result_for_any_size(function):
    module = Between(function)
    quick = compiled(module, fullgraph=True)
    for shape in ((2, 3, 6, 10), (3, 3, 6, 14), (4, 3, 6, 12)):
        x = torch.randn(shape)
        assert_same(quick(x), module(x))


def test_a_network_of_varying_sizes_is_one_part():
    module = residual_network()
    quick = compiled(module, dynamic=True)
    for shape in ((2, 3, 20, 31), (5, 3, 44, 17)):
        x = torch.randn(shape)
        assert_same(quick(x), module(x))
    assert "aten::batch_norm" not in operators_in(lambda: quick(x))

    module[3].body[1].eps = 0.5
    assert_same(quick(x), module(x))


@pytest.mark.parametrize(
    "change",
    [
        lambda module: module[0].weight.mul_(2),
        lambda module: module[0].weight.data[7, 2, 1, 1].add_(3),
        lambda module: module[3].body[1].running_mean.numpy().fill(0.5),
        lambda module: setattr(module[0].bias, "data", torch.ones(8)),
        lambda module: setattr(module[-1], "weight", nn.Parameter(torch.ones(5, 8))),
        lambda module: module.load_state_dict(residual_network().state_dict()),
    ],
)
def test_changed_weights_are_seen(change):
    module, x = residual_network(), torch.randn(1, 3, 20, 20)
    quick = compiled(module)
    before = quick(x)
    change(module)
    assert not torch.allclose(module(x), before)
    for _ in range(2):
        assert_same(quick(x), module(x))
    assert "stridewise::" not in operators_in(lambda: quick(x))


@pytest.mark.parametrize("images", [1, 2])
def test_a_large_head_on_one_image_is_read_where_it_lies(images):
    head = nn.Conv2d(256, 300, 1), nn.BatchNorm2d(300), nn.ReLU(), nn.Flatten(), nn.Linear(300, 256)
    module = nn.Sequential(nn.Conv2d(3, 256, 3), nn.AdaptiveAvgPool2d(1), *head).eval()
    quick, x = compiled(module), torch.randn(images, 3, 5, 5)
    assert_same(quick(x), module(x))
    for layer in (module[2], module[-1]):
        layer.weight.data.mul_(-3)

        # A packed copy that no longer holds sends one call layer by layer.
        assert ("stridewise::" in operators_in(lambda: quick(x))) == (images > 1)
        assert_same(quick(x), module(x))


def test_frozen_weights_are_read_once():
    module, x = residual_network(), torch.randn(1, 3, 20, 20)
    quick, expected = compiled(module, options={"freeze": True}), module(x)
    quick(x)
    module[0].weight.zero_()
    assert_same(quick(x), expected)


def test_inductors_freezing_changes_nothing():
    module, x = residual_network(), torch.randn(1, 3, 20, 20)
    quick = compiled(module)
    for _ in range(2):
        module[0].weight.data.mul_(2)
        with pytest.importorskip("torch._inductor.config").patch(freezing=True):
            assert_same(quick(x), module(x))


def test_modules_that_share_a_graph_keep_their_own_weights_and_are_freed():
    modules, x = [residual_network(), residual_network()], torch.randn(1, 3, 20, 20)
    run = compiled(lambda module, x: module(x))
    for index in (0, 1, 0):
        assert_same(run(modules[index], x), modules[index](x))

    weights = modules.pop()[0].weight, modules[0][-1].weight
    storages = [weakref.ref(weight.untyped_storage()) for weight in weights]
    modules[0][-1].weight = nn.Parameter(torch.ones(5, 8))
    del weights
    gc.collect()
    assert [storage() for storage in storages] == [None, None]


def test_writes_in_place_and_views_behave_as_in_pytorch():
    class Mutating(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Conv1d(4, 4, 1), nn.Conv1d(4, 4, 1)
            self.norm = nn.BatchNorm1d(4)
            self.register_buffer("offset", torch.zeros(4, 1))

        def forward(self, x):
            y = self.first(x.mul_(2))
            half = y[:, :2]
            y.relu_()
            y[:, 3] = 7
            z = self.norm(self.second(y + self.offset.add_(1)))
            half += 1
            z = self.first(z)
            return y, half, z, z.view(-1), x[0]

    plain = Mutating()
    module = copy.deepcopy(plain)
    quick = compiled(module)
    for _ in range(3):
        x = torch.randn(2, 4, 5)
        given = x.clone()
        results = quick(given)
        assert_same((results, given), (plain(x), x))
    assert_same(module.state_dict(), plain.state_dict())
    assert results[2].data_ptr() == results[3].data_ptr()
    assert results[4].data_ptr() == given.data_ptr()


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: [y := m.first(x), y.data.mul_(2)],
        lambda m, x: [m.first.weight.data.clamp_(-0.01, 0.01), m.first(x.data)],
        lambda m, x: [torch._foreach_add_([m.slopes], 1), m.first(x) + m.slopes[0]][1],
        lambda m, x: torch.vmap(lambda image: m.first(image).relu())(x),
        lambda m, x: m.first(x)[:, :, ::2].relu_().as_strided([2, 9], [7, 11]),
    ],
)
def test_unusual_programs_give_pytorchs_results(function):
    module, x = Between(None), torch.randn(2, 3, 6, 6)
    plain = copy.deepcopy(module)
    quick = compiled(function)
    for _ in range(2):
        assert_same(quick(module, x), function(plain, x))


def test_a_result_lies_as_pytorchs_would():
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU())
    quick = compiled(module)
    for layout in (torch.contiguous_format, torch.channels_last):
        x = torch.randn(2, 3, 7, 7).contiguous(memory_format=layout)
        assert quick(x).stride() == module(x).stride()


def test_other_types_and_autocast_give_pytorchs_results():
    module, x = residual_network(), torch.randn(1, 3, 20, 20)
    with torch.autocast("cpu"):
        assert_same(compiled(module)(x), module(x))
    module, x = module.double(), x.double()
    assert_same(compiled(module)(x), module(x))


def test_training_runs_on_our_operators():
    plain, x = residual_network().train(), torch.randn(4, 3, 20, 20)
    module = copy.deepcopy(plain)
    quick = compiled(module)
    with torch.enable_grad():
        for network in (plain, quick):
            torch.manual_seed(1)
            network(x).square().sum().backward()
        assert_same([p.grad for p in module.parameters()], [p.grad for p in plain.parameters()])
        assert_same(module.state_dict(), plain.state_dict())
        used = operators_in(lambda: quick(x).sum().backward())
    assert "stridewise::conv_backward" in used
    assert "aten::conv" not in used

    with torch.enable_grad():
        padded = compiled(lambda x: F.pad(x, (1, 1, 2, 0), "reflect"))
        assert "stridewise::pad" in operators_in(lambda: padded(x.requires_grad_()))
