"""Explanations are checked against NumPy, or against what the operator then does."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import stridewise as sw
from graphs import Graph

MODES = ["constant", "reflect", "symmetric", "edge", "wrap"]


def facts(explanation):
    ElementTree.fromstring(explanation.svg)
    return json.loads(explanation.json)


def picture(explanation, title):
    """The rows of a grid in the terminal, without their labels and the window's frame."""
    lines = explanation.text.split(title)[1].split("\n\n")[0].splitlines()[2:]
    rows = [line.translate(str.maketrans("[]|", "   ")).split() for line in lines]
    return [" ".join(row[1:]) for row in rows if len(row) > 1]


def test_the_formula_has_the_numbers_filled_in():
    explanation = sw.explain_conv((1, 2, 5, 5), (4, 2, 3, 3), strides=2, pads=1, dilations=2)
    assert "2 * (3 - 1) + 1" in explanation.text
    assert "floor((7 - 5) / 2) + 1" in explanation.text

    found = facts(explanation)
    assert found["output_shape"] == [1, 4, 2, 2]
    assert found["operations"] == 2 * 16 * 18
    assert found["bytes"] == 4 * (50 + 72 + 16)
    assert [axis["span"] for axis in found["axes"]] == [5, 5]


def test_a_kernel_that_does_not_fit_has_zero_output_positions():
    explanation = sw.explain_conv((2, 1, 4, 9), (3, 1, 3, 3), dilations=2)
    assert facts(explanation)["output_shape"] == [2, 3, 0, 5]
    assert "zero output positions" in explanation.text


@pytest.mark.parametrize("seed", range(40))
def test_the_listed_taps_add_up_to_the_real_output(seed):
    random = np.random.default_rng(seed)
    axes, groups = int(random.integers(1, 4)), int(random.integers(1, 4))
    options = {
        "strides": random.integers(1, 3, axes),
        "dilations": random.integers(1, 3, axes),
        "pads": random.integers(-1, 4, (axes, 2)).tolist(),
        "groups": groups,
        "pad_mode": MODES[seed % 5],
        "pad_value": 7 if seed % 5 == 0 else 0,
    }
    storage = random.integers(-9, 9, (2, *[8] * axes, 2 * groups)).astype(np.float64)
    x = np.moveaxis(storage, -1, 1)
    w = random.integers(-9, 9, (3 * groups, 2, *random.integers(1, 4, axes))).astype(np.float64)
    y = sw.conv(x, w, **options)
    at = tuple(random.integers(y.shape))

    found = facts(sw.explain_conv(x, w, at=at, **options))
    assert tuple(found["output_shape"]) == y.shape
    assert found["at"]["first_channel"] == at[1] // 3 * 2

    total = 0
    for tap in found["at"]["taps"]:
        value = float(tap["fill"]) if tap["address"] is None else storage.flat[tap["address"]]
        total += value * w[tuple(tap["weight"])]
    assert total == y[at]


def test_padding_reads_the_zero_point():
    explanation = sw.explain_conv(
        (1, 1, 4), (1, 1, 3), dtype="uint8", pads=1, x_zero_point=128, at=0
    )
    taps = facts(explanation)["at"]["taps"]
    assert [(tap["fill"], tap["address"]) for tap in taps] == [(128, None), (None, 0), (None, 1)]
    assert "padding, code 128" in explanation.text


def test_the_picture_marks_padding_and_taps():
    explanation = sw.explain_conv((1, 1, 2, 4), (1, 1, 2, 2), pads=1, dilations=2, at=(0, 1))
    assert picture(explanation, "with the window") == [
        ". + . + . .",
        ". o o o o .",
        ". # o # o .",
        ". . . . . .",
    ]


def test_the_algorithm_is_the_one_that_a_network_takes():
    graph = Graph()
    y = graph.Conv(graph.input("x", (1, 64, 28, 28)), graph.normal(64, 64, 3, 3), pads=[1] * 4)
    for strict in (False, True):
        model = sw.Model(graph.bytes(y), strict=strict)
        [layer] = model.profile({"x": np.ones((1, 64, 28, 28), np.float32)})
        found = facts(sw.explain_conv((1, 64, 28, 28), (64, 64, 3, 3), pads=1, strict=strict))
        assert found["algorithm"] == layer.algorithm
        assert found["algorithm"].startswith("winograd") != strict
        assert found["candidates"][1]["algorithm"] in found["reason"]


@pytest.mark.parametrize("mode", MODES)
def test_pad_traces_each_output_to_numpys_source(mode):
    pads = [(1, 0), (4, 2)]
    options = {"constant_values": -1} if mode == "constant" else {}
    expected = np.pad(np.arange(6).reshape(2, 3), pads, mode, **options)
    for at in np.ndindex(expected.shape):
        found = facts(sw.explain_pad((2, 3), pads, mode, at=at))
        assert tuple(found["output_shape"]) == expected.shape
        assert found["at"]["address"] == (None if expected[at] < 0 else expected[at])


def test_a_view_is_shown_within_the_array_that_it_was_cut_from():
    whole = np.arange(24.0).reshape(4, 6).copy()
    view = whole[3:0:-2, 2:5].T
    explanation = sw.explain_view(view, at=(2, 1))
    found = facts(explanation)
    assert found["storage_shape"] == [4, 6]
    assert found["at"]["address"] == view[2, 1]
    assert (found["lowest_address"], found["highest_address"]) == (view.min(), view.max())
    assert picture(explanation, "Storage") == [
        ". . . . . .",
        ". . # # * .",
        ". . . . . .",
        ". . # # # .",
    ]


def test_storage_is_drawn_in_the_order_of_its_memory():
    whole = np.arange(24.0).reshape(2, 3, 4).transpose(1, 2, 0).copy(order="K")
    found = facts(sw.explain_view(whole[1:], at=(0, 2, 1)))
    assert (found["storage_shape"], found["at"]["address"]) == ([2, 3, 4], whole[1, 2, 1])


def test_addresses_in_a_slice_count_from_the_start_of_its_storage():
    x = np.arange(24.0).reshape(1, 1, 4, 6)[..., :1:-1, 2:]
    assert facts(sw.explain_pad(x, 1, at=(1, 1, 2, 3)))["at"]["address"] == x[0, 0, 1, 2]

    [tap] = facts(sw.explain_conv(x, (1, 1, 1, 1), at=(1, 2)))["at"]["taps"]
    assert tap["address"] == x[0, 0, 1, 2]


@pytest.mark.parametrize(
    ("w", "zero_point", "dtype"),
    [
        (np.ones((1, 1, 3)), 0, "float64"),
        (np.ones((1, 1, 3), np.int8), 0, "uint8"),
        ((1, 1, 3), 128, "uint8"),
        ((1, 1, 3), -3, "int8"),
    ],
)
def test_a_shape_takes_the_type_that_the_other_arguments_imply(w, zero_point, dtype):
    found = facts(sw.explain_conv((1, 1, 4), w, x_zero_point=zero_point))
    assert found["input"]["dtype"] == dtype


def test_a_fill_may_be_a_code_as_it_is_for_pad():
    codes = np.uint8([0])
    found = facts(sw.explain_pad(codes, 1, value=np.uint8(0x3C), dtype="float8_e5m2", at=0))
    assert float(found["at"]["fill"]) == 1
    found = facts(sw.explain_pad(codes, 1, value=0x40, dtype="float8_e5m2", at=0))
    assert float(found["at"]["fill"]) == 64


def test_a_torch_layers_weights_need_no_detaching():
    torch = pytest.importorskip("torch")
    layer, x = torch.nn.Conv2d(3, 4, 3, stride=2), torch.zeros(1, 3, 8, 9)
    assert facts(sw.explain_conv(x, layer.weight, strides=2))["output_shape"] == [*layer(x).shape]
    assert facts(sw.explain_view(layer.weight[1:]))["input"]["offset"] == 27

    with pytest.raises(sw.Error, match="dense"):
        sw.explain_view(x.to_sparse())


def test_a_torch_view_knows_its_storage():
    torch = pytest.importorskip("torch")
    found = facts(sw.explain_view(torch.zeros(4, 6)[1:, 2::2]))
    assert (found["storage_shape"], found["input"]["offset"]) == ([4, 6], 8)


def test_a_view_that_overlaps_or_leaves_its_storage_says_so():
    found = facts(sw.explain_view((3, 3), strides=(2, 1), offset=1, storage=7))
    assert (found["fits"], found["overlaps_itself"], found["highest_address"]) == (False, True, 7)


def test_storage_is_drawn_only_where_its_cells_are_certain():
    strides = np.random.default_rng(0).integers(10**13, 2 * 10**13, 8)
    explanation = sw.explain_view((30,) * 8, strides=strides, at=(15,) * 8)
    assert facts(explanation)["at"]["address"] == 15 * strides.sum()
    assert "too many ways to draw" in explanation.text

    windows = np.lib.stride_tricks.sliding_window_view(np.zeros((1000, 1000)), (500, 500))
    assert set("".join(picture(sw.explain_view(windows), "Storage"))) == set("# :")


def test_huge_tensors_give_short_explanations():
    size = 10**7
    for explanation in (
        sw.explain_conv((1, 1, size, size), (1, 1, 3, 3), dilations=1000, at=(500, 500)),
        sw.explain_pad((size, size), 1000, "wrap"),
        sw.explain_view((size, size), strides=(1, size)),
    ):
        assert facts(explanation)["output_shape"][-1] >= size - 2000
        assert len(explanation.text) < 20_000


@pytest.mark.parametrize(
    ("x", "w", "groups"),
    [
        ((1, 1, 10**8), (1, 1, 6 * 10**7), 1),
        ((1, 6 * 10**7, 1), (6 * 10**7, 1, 1), 6 * 10**7),
        ((1, 0, 10**12), (1, 0, 10**12), 1),
        ((1, 0, 1), (10**12, 0, 1), 1),
    ],
)
def test_weights_that_would_take_gigabytes_are_not_packed(x, w, groups):
    found = facts(sw.explain_conv(x, w, groups=groups))
    assert found["output_shape"] == [1, w[0], x[2] - w[2] + 1]
    assert (found["algorithm"], found["scratch_bytes"]) == (None, None)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sw.explain_conv((1, 3, 5), (4, 2, 3)), "channels"),
        (lambda: sw.explain_conv((1, 2, 5), (4, 2, 3), at=3), r"shape is \[1, 4, 3\]"),
        (lambda: sw.explain_conv((1, 2, 5), (4, 2, 3), dtype="int32"), "int32"),
        (lambda: sw.explain_pad((2, 3), [(0, 0), (-4, 0)]), "axis 1"),
        (lambda: sw.explain_view((2, 3), strides=(1,)), "strides"),
        (lambda: sw.explain_view((2, -3)), "negative"),
        (lambda: sw.explain_view(np.ones(2, np.float32), dtype="int8"), "view: dtype int8 needs"),
        (lambda: sw.explain_pad((2, 3), (1, 2)), "^explain pad: pads"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(sw.Error, match=cause):
        call()


def small_network(name="first"):
    graph = Graph()
    x = graph.Pad(graph.input("x", ("batch", 3, 8, 8)), np.int64([0, 0, 1, 1, 0, 0, 1, 1]))
    x = graph.Relu(graph.Conv(x, graph.normal(4, 3, 3, 3), output=name))
    x = graph.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    return sw.Model(graph.bytes(graph.Conv(x, graph.normal(5, 4, 1, 1))))


def test_a_network_shows_its_fusions_and_its_arena():
    model = small_network()
    explanation = model.explain({"x": (2, 3, 8, 8)})
    assert explanation.json == model.explain({"x": np.ones((2, 3, 8, 8), np.float32)}).json

    found = facts(explanation)
    assert found["output_shape"] == [2, 5, 4, 4]
    assert [step["type"] for step in found["steps"]] == ["Pad+Conv+Relu", "MaxPool", "Conv"]
    assert found["fusions"] == [{"type": "Pad+Conv+Relu", "count": 1}]
    assert found["steps"][0]["operations"] == 2 * (2 * 4 * 8 * 8) * 27
    assert found["steps"][0]["reason"]

    tensors = [block for block in found["arena"] if not block["is_scratch"]]
    assert [(block["first_step"], block["last_step"]) for block in tensors] == [(0, 1), (1, 2)]
    assert tensors[0]["bytes"] >= 2 * 4 * 8 * 8 * 4
    assert all(block["offset"] + block["bytes"] <= found["arena_bytes"] for block in tensors)


def drawn(explanation):
    """The texts of a network's picture, and its width and height."""
    root = ElementTree.fromstring(explanation.svg)
    texts = [element.text for element in root.iterfind("{*}text")]
    return texts, (int(root.get("width")), int(root.get("height")))


def shares(texts):
    return [float(text[:-1]) for text in texts if re.fullmatch(r"[\d.]+%", text)]


def test_the_picture_has_each_steps_operators_shape_and_share():
    texts, _ = drawn(small_network().explain({"x": (2, 3, 8, 8)}))
    first, last = 2 * 4 * 8 * 8 * 27, 2 * 5 * 4 * 4 * 4
    assert texts[3:-6] == [
        *("input x", "float32[2, 3, 8, 8]"),
        *("0 Pad+Conv+Relu", "float32[2, 4, 8, 8]", f"{first / (first + last):.1%}"),
        *("1 MaxPool", "float32[2, 4, 4, 4]"),
        *("2 Conv", "float32[2, 5, 4, 4]", f"{last / (first + last):.1%}"),
    ]


def test_steps_know_their_sources_through_views_and_concatenations():
    graph = Graph()
    x = graph.input("x", (1, 16, 8, 8))
    left, right = (graph.Conv(x, graph.normal(16, 16, 1, 1)) for _ in range(2))
    both = graph.Concat(left, right, axis=1)
    half = graph.Slice(both, np.int64([16]), np.int64([32]), np.int64([1]))
    y = graph.Add(*(graph.Conv(z, graph.normal(1, c, 1, 1)) for z, c in [(half, 16), (both, 32)]))

    steps = facts(sw.Model(graph.bytes(y), optimize=False).explain())["steps"]
    assert [step["sources"] for step in steps] == [[], [], [1], [0, 1], [2, 3]]


def test_the_picture_follows_the_data_through_a_stage_that_has_no_plan():
    graph = Graph()
    y = graph.Neg(graph.NonZero(graph.Softmax(graph.input("x", (2, 3)))))
    texts, _ = drawn(sw.Model(graph.bytes(y)).explain())
    assert [text for text in texts if re.search("(Softmax|NonZero|Neg)$", text)] == [
        *("0 Softmax", "NonZero", "Neg")
    ]
    assert "int64[2, ?]" in texts


@pytest.mark.parametrize("repeats", [True, False])
def test_a_long_network_fits_a_page_and_keeps_all_its_work(repeats):
    graph = Graph()
    x, width = graph.input("x", (1, 8)), 8
    for layer in range(200):
        columns = 8 if repeats else 9 + layer
        x, width = graph.Softmax(graph.MatMul(x, graph.normal(width, columns))), columns

    texts, size = drawn(sw.Model(graph.bytes(x)).explain())
    assert max(size) < 1500
    assert sum(shares(texts)) == pytest.approx(100, abs=1)
    assert ("\N{MULTIPLICATION SIGN}200" in texts) == repeats


def test_a_quantised_layer_counts_as_a_fusion():
    graph = Graph()
    scale, zero = np.float32(0.5), np.uint8(0)
    x = graph.DequantizeLinear(graph.input("x", (1, 3, 8, 8), np.uint8), scale, zero)
    w = graph.DequantizeLinear(np.ones((4, 3, 3, 3), np.int8), scale, np.int8(0))
    explanation = sw.Model(
        graph.bytes(graph.QuantizeLinear(graph.Conv(x, w), scale, zero))
    ).explain()

    assert facts(explanation)["fusions"] == [{"type": "QLinearConv", "count": 1}]
    assert "from 2 DequantizeLinear, Conv, QuantizeLinear" in explanation.text


def test_an_arena_is_compared_with_blocks_that_are_aligned_too():
    graph = Graph()
    y = graph.Softmax(graph.Softmax(graph.input("x", (1, 3))))
    text = sw.Model(graph.bytes(graph.Softmax(y))).explain().text
    assert "128 bytes hold 2 blocks, which would take 128 side by side" in text


def test_names_from_a_model_stay_plain_text():
    explanation = small_network('<a>"&\x1b[2J\u202e\n').explain({"x": (1, 3, 8, 8)})
    shown = r'<a>"&\x1b[2J\xe2\x80\xae\x0a'
    assert shown in explanation.text
    assert facts(explanation)["steps"][0]["name"] == shown

    drawing = ElementTree.fromstring(explanation._repr_svg_())
    assert {element.tag.split("}")[1] for element in drawing.iter()} == {
        "svg",
        "title",
        "rect",
        "text",
    }
    assert shown in "".join(drawing.itertext())
