"""Recurrent layers, attention and Einsum."""

import numpy as np
import pytest

import onnx_models
import stridewise as sw
from single_nodes import Node, below, normal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(
    operator,
    direction="forward",
    *,
    steps=7,
    batch=3,
    size=20,
    lengths=None,
    bare=False,
    **attributes,
):
    count, width = 1 + (direction == "bidirectional"), GATES[operator] * size
    inputs = [
        normal(steps, batch, 11),
        normal(count, width, 11) / 3,
        normal(count, width, size) / size**0.5,
    ]
    if not bare:
        inputs += [normal(count, 2 * width), lengths, normal(count, batch, size)]
        inputs += [normal(count, batch, size), normal(count, 3 * size)] * (operator == "LSTM")
    outputs = 2 + (operator == "LSTM")
    return Node(
        operator, *inputs, outputs=outputs, hidden_size=size, direction=direction, **attributes
    )


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("operator", GATES)
def test_recurrent_layers(operator, direction):
    layer(operator, direction).gives()
    layer(operator, direction, bare=True, batch=1, size=130, steps=30).gives()
    layer(operator, direction, batch=70, size=64).gives()
    layer(operator, direction, lengths=np.int32([7, 1, 4]), clip=0.8).gives()
    layer(operator, direction, steps=1, batch=1, size=1).gives()


def test_the_forms_of_cells():
    layer("GRU", "bidirectional", linear_before_reset=1).gives()
    layer("LSTM", input_forget=1).gives()
    names = ["HardSigmoid", "LeakyRelu", "ScaledTanh", "Sigmoid", "Softsign", "Affine"]
    numbers = {"activation_alpha": [0.3, 0.1, 1.5, 0.7], "activation_beta": [0.4, 0.6, 0.2]}
    layer("LSTM", "bidirectional", activations=names, **numbers).gives()
    layer("RNN", activations=["Relu"]).gives()


@pytest.mark.parametrize("operator", GATES)
def test_the_batch_may_come_first(operator):
    node = layer(operator, "bidirectional")
    y, *states = node.by_onnxruntime()
    inputs = [node.inputs.get(name) for name in node.node.input]
    turned = [x.swapaxes(0, 1) if n in (0, 5, 6) else x for n, x in enumerate(inputs)]
    first = Node(operator, *turned, outputs=1 + len(states), direction="bidirectional", layout=1)
    first.gives(y.transpose(2, 0, 1, 3), *[state.swapaxes(0, 1) for state in states])


def test_an_empty_sequence_keeps_its_state_as_in_tensorflow():
    for node in layer("LSTM", lengths=np.int32([0, 0, 0])), layer("LSTM", steps=0):
        y, hidden, memory = node.run()
        assert not y.any()
        np.testing.assert_array_equal([hidden, memory], [node.inputs["x5"], node.inputs["x6"]])


def plain_attention(q, k, v, bias=0.0, cap=None):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = np.float64(q) @ k.swapaxes(2, 3) / q.shape[3] ** 0.5
    weights = np.exp((cap * np.tanh(scores / cap) if cap else scores) + bias)
    return np.float32(weights / np.maximum(weights.sum(3, keepdims=True), 1e-300) @ v)


@pytest.mark.parametrize(("queries", "keys"), [(1, 33), (5, 5), (401, 700)])
def test_attention(queries, keys):
    q, k, v = normal(2, 4, queries, 16), normal(2, 2, keys, 16), normal(2, 2, keys, 24)
    Node("Attention", q, k, v).gives(plain_attention(q, k, v))

    bias = normal(2, 1, queries, keys)
    Node("Attention", q, k, v, bias).gives(plain_attention(q, k, v, bias))

    # The cap comes before the mask, as in the networks that have one. Some queries see no key.
    seen = normal(queries, keys) > 1
    expected = plain_attention(q, k, v, np.where(seen, 0, -np.inf), 0.5)
    Node("Attention", q, k, v, seen, softcap=0.5).gives(expected)

    def merged(x):
        return x.swapaxes(1, 2).reshape(2, x.shape[2], -1)

    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    Node("Attention", *map(merged, (q, k, v)), **heads).gives(merged(plain_attention(q, k, v)))


def test_which_keys_a_query_sees():
    q, k, v = normal(2, 2, 4, 8), normal(2, 2, 9, 8), normal(2, 2, 9, 8)
    ahead = np.arange(9) - np.arange(4)[:, None]

    def seeing(keys):
        return plain_attention(q, k, v, np.where(keys, 0, -np.inf))

    Node("Attention", q, k, v, is_causal=1).gives(seeing(ahead <= 0))
    window = {"left_window_size": 1, "right_window_size": 2, "opset": 25}
    Node("Attention", q, k, v, **window).gives(seeing((ahead >= -1) & (ahead <= 2)))
    Node("Attention", q, k, v, np.ones((4, 6), bool)).gives(seeing(np.arange(9) < 6))

    cached = [q, k[:, :, 5:], v[:, :, 5:], None, k[:, :, :5], v[:, :, :5]]
    Node("Attention", *cached, outputs=3, is_causal=1).gives(seeing(ahead <= 5), k, v)

    lengths = np.int64([7, 2])
    node = Node("Attention", q, k, v, None, None, None, lengths, is_causal=1)
    node.gives(seeing(ahead <= lengths.reshape(2, 1, 1, 1) - 4))


@pytest.mark.parametrize("mode", range(4))
def test_attention_shows_its_scores(mode):
    inputs = [normal(2, 2, 3, 8)] * 3 + [normal(3, 7)] + [normal(2, 2, 4, 8)] * 2
    Node("Attention", *inputs, outputs=4, softcap=2.0, qk_matmul_output_mode=mode).gives()


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    tables = normal(50, 6), normal(50, 6), below(50, 2, 9)
    Node("RotaryEmbedding", normal(2, 3, 9, 12), *tables, interleaved=interleaved).gives()
    partly = {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 12}
    Node("RotaryEmbedding", normal(2, 9, 40), normal(2, 9, 6), normal(2, 9, 6), **partly).gives()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 40, 16), (2, 3, 50, 16)]),
        ("bqc,bchw->bqhw", [(2, 10, 32), (2, 32, 9, 11)]),
        ("bmchw,bnmc->bmhwn", [(1, 2, 8, 5, 6), (1, 7, 2, 8)]),
        ("ij,jk", [(30, 40), (40, 50)]),
        ("i,j->ji", [(4,), (5,)]),
        ("ij,ij->", [(4, 5), (4, 5)]),
        ("ab,cd,bc->ad", [(3, 4), (5, 6), (4, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 6)]),
        ("i...i->...i", [(3, 2, 3)]),
        ("iij,jk->k", [(3, 3, 4), (4, 2)]),
        ("ij,jk->ik", [(3, 1), (4, 2)]),
        ("ij,jk->ik", [(3, 0), (0, 2)]),
        ("ba", [(3, 4)]),
        ("aB", [(3, 4)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [normal(*shape) for shape in shapes]
    Node("Einsum", *operands, equation=equation).gives(np.einsum(equation, *operands))
    for dtype in np.int64, np.uint8:
        whole = [below(9, *shape).astype(dtype) for shape in shapes]
        Node("Einsum", *whole, equation=equation).gives(np.einsum(equation, *whole))


def test_an_equation_that_only_moves_axes_takes_no_step():
    node = Node("Einsum", normal(2, 3, 4), equation="...ij->...ji")
    assert [step.type for step in node.load().profile(node.inputs)] == ["Copy"]


@pytest.mark.parametrize("shape", [(1, 1), (5, 2, 3, 3), (12, 12), (2, 0, 0)])
def test_determinants(shape):
    x = normal(*shape) / 2  # So that the largest determinant fits float16.
    Node("Det", x).gives(np.float32(np.linalg.det(np.float64(x))))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (layer("LSTM", lengths=np.int32([1, 8, 1])), "sequence_lens must be from 0 to 7, got 8"),
        (layer("GRU", activations=["Tanh"]), "activations must have 2 entries"),
        (layer("RNN", activations=["Sine"]), "an activation must be one of Sigmoid"),
        (
            Node("RNN", normal(1, 1, 2), normal(1, 3, 4), normal(1, 3, 3)),
            r"w must have shape \[1, 3, 2\]",
        ),
        (Node("Attention", *[normal(1, 2, 6)] * 3), "cannot be cut into 0 heads"),
        (
            Node("Attention", normal(1, 3, 2, 4), *[normal(1, 2, 2, 4)] * 2),
            "do not belong together",
        ),
        (
            Node("RotaryEmbedding", normal(1, 1, 1, 2), *[normal(3, 1)] * 2, [[3]]),
            "index 3 is out of range",
        ),
        (Node("Einsum", normal(2, 3), normal(4, 5), equation="ij,jk"), "label, which is 3"),
        (Node("Einsum", normal(2, 3), equation="i->i"), "does not fit shape"),
        (Node("Einsum", normal(2), equation="i->j"), "must come from an operand"),
        (Node("Einsum", normal(2), equation="i.->i"), "only letters and one ellipsis"),
    ],
)
def test_bad_input_is_refused(node, message):
    with pytest.raises(sw.Error, match=message):
        node.run()


@pytest.mark.parametrize("keys", [2**59, 2**60, 2**61 - 1])
def test_attention_over_more_keys_than_memory_holds(keys):
    nodes = [onnx_models.node("Expand", "x shape", "k"), onnx_models.node("Attention", "x k k")]
    constants = {"shape": np.int64([1, 1, keys, 1])}
    with pytest.raises(sw.Error, match=r"memory|too large|allocate"):
        onnx_models.run(nodes, {"x": normal(1, 1, 1, 1)}, None, constants, opset=23)
