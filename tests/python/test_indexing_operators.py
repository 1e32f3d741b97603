"""Operators that gather, scatter, select and accumulate."""

import numpy as np
import pytest

import stridewise as sw
from single_nodes import RNG, Node, below, normal

REDUCTIONS = ["add", "mul", "min", "max"]


@pytest.mark.parametrize(
    ("shape", "picked", "axis"),
    [((300, 4), (900, 4), 0), ((3, 50, 70), (2, 50, 600), -1), ((5, 6, 7), (4, 9, 7), 1)],
)
def test_elements_are_gathered_and_scattered(shape, picked, axis):
    x, indices = normal(*shape), below(shape[axis], *picked, low=-shape[axis])
    Node("GatherElements", x, indices, axis=axis).gives(tolerance=0)
    Node("GatherElements", x > 0, indices.astype(np.int32), axis=axis).gives()

    updates = 1 + normal(*picked) / 8
    Node("ScatterElements", x, indices, updates, axis=axis).gives(tolerance=0)
    Node("Scatter", x, indices, updates, axis=axis, opset=10).gives(tolerance=0)
    for reduction in REDUCTIONS:
        Node("ScatterElements", x, indices, updates, axis=axis, reduction=reduction).gives()


@pytest.mark.parametrize(
    ("shape", "rows", "batch"),
    [
        ((9, 8, 700), (40, 30, 2), 0),
        ((9, 8), (500, 2), 0),
        ((4, 8, 3), (4, 5, 1), 1),
        ((8,), (0, 1), 0),
    ],
)
def test_slabs_are_gathered(shape, rows, batch):
    Node("GatherND", normal(*shape), below(8, *rows, low=-8), batch_dims=batch).gives(tolerance=0)


@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
@pytest.mark.parametrize("slab", [(), (3,), (2, 3000)])
def test_slabs_that_meet_are_scattered_in_order(reduction, slab):
    x, indices = normal(4, 5, *slab), below(4, 30, 2, low=-4)
    updates = 1 + normal(30, *slab) / 8
    for node in (
        Node("ScatterND", x, indices, updates, reduction=reduction),
        Node("ScatterND", np.int32(x * 9), indices, np.int32(updates * 2), reduction=reduction),
    ):
        expected = node.inputs["x0"].copy()
        combine = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
        for index, update in zip(map(tuple, indices), node.inputs["x2"], strict=True):
            expected[index] = combine.get(reduction, lambda _, new: new)(expected[index], update)
        node.gives(expected)


@pytest.mark.parametrize("index", [5, -6, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("operator", ["GatherElements", "GatherND", "ScatterElements", "ScatterND"])
def test_a_bad_index_writes_nothing_and_leaves_the_model_usable(operator, index):
    indices = np.int64([0, 1] if "Elements" in operator else [[0], [1]])
    updates = [normal(2)] if "Scatter" in operator else []
    node = Node(operator, normal(5), indices, *updates)
    model = node.load()
    [right] = model.run(node.inputs)

    out = np.full_like(right, 7)
    with pytest.raises(sw.Error, match=f"index {index} is out of range for axis 0 of size 5"):
        model.run(node.inputs | {"x1": np.where(indices == 1, index, 0)}, out=[out])
    assert (out == 7).all()
    np.testing.assert_array_equal(model.run(node.inputs)[0], right)


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(
    ("shape", "axis", "k"),
    [((50_000,), 0, 300), ((70, 91), 0, 70), ((40, 1000), 1, 1), ((3, 4), 1, 0)],
)
def test_the_top_elements_come_in_order_and_ties_go_to_the_first(shape, axis, k, largest):
    for x in (
        normal(*shape),
        np.round(normal(*shape) * 3),
        np.sort(normal(*shape), axis),
        below(50, *shape),
    ):
        order = np.argsort(-x if largest else x, axis, kind="stable").take(np.arange(k), axis)
        node = Node("TopK", x, [k], outputs=2, axis=axis, largest=largest)
        node.gives(np.take_along_axis(x, order, axis), order, tolerance=0)


def test_nan_is_the_largest_as_in_pytorch():
    x = np.r_[np.arange(40), np.nan, np.inf, -1].astype(np.float32)
    assert Node("TopK", x, [3], outputs=2).run()[1].tolist() == [40, 41, 39]
    assert Node("TopK", x[::-1], [2], outputs=2, largest=0).run()[1].tolist() == [0, 42]
    assert Node("TopK", x, outputs=2, k=1, opset=9).run()[1].tolist() == [40]


@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_running_totals(axis, reverse, exclusive):
    options = {"exclusive": exclusive, "reverse": reverse}
    Node("CumSum", normal(5, 40, 300), axis, **options).gives()
    Node("CumSum", below(2**40, 3, 4, 5), np.int32(axis), **options).gives()
    product = Node("CumProd", 1 + normal(5, 6, 7) / 4, axis, opset=26, **options)
    product.gives(*product.by_reference())


def test_running_totals_of_exponentials():
    x = normal(4, 30) * 200
    x[0, :2], x[1, 3], x[2, 5] = -np.inf, np.inf, np.nan
    with np.errstate(invalid="ignore"):
        Node("LogCumSumExp", x, axis=1, opset=29).gives(np.logaddexp.accumulate(x, 1))


@pytest.mark.parametrize("upper", [0, 1])
@pytest.mark.parametrize("k", [-(2**63), -7, -1, 0, 2, 99, 2**63 - 1])
def test_triangles_and_diagonals(k, upper):
    x = normal(3, 6, 9)
    near = max(min(k, 99), -99)
    Node("Trilu", x, k, upper=upper).gives((np.triu if upper else np.tril)(x, near), tolerance=0)
    Node("EyeLike", x[0], k=k).gives(np.eye(6, 9, near, np.float32), tolerance=0)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_marks(axis):
    Node("OneHot", below(9, 4, 5, low=-9), 7, np.float32([-1, 3]), axis=axis).gives(tolerance=0)
    Node("Hardmax", np.round(normal(4, 5, 6)), axis=axis).gives(tolerance=0)
    Node("Hardmax", np.round(normal(4, 5, 6)), axis=axis, opset=11).gives(tolerance=0)


@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -1}])
def test_subsets(axis):
    x = np.float32(below(2, 30, 2, 3))
    Node("Compress", x, np.array([True, False, True]), **axis).gives(tolerance=0)
    Node("Compress", x, np.zeros(2, bool), **axis).gives(tolerance=0)
    for is_sorted in 0, 1:
        Node("Unique", x, outputs=4, sorted=is_sorted, **axis).gives(tolerance=0)


def test_sequences_are_reversed_and_caches_updated():
    x, lengths = normal(4, 6, 3), np.int64([6, 1, 3, 2])
    Node("ReverseSequence", x, lengths, batch_axis=0, time_axis=1).gives(tolerance=0)
    Node("ReverseSequence", x.swapaxes(0, 1), lengths).gives(tolerance=0)

    cache, update = normal(3, 2, 6, 4), normal(3, 2, 2, 4)
    Node("TensorScatter", cache, update, [0, 4, 1]).gives(tolerance=0)
    Node("TensorScatter", cache, update, [5, 11, 0], mode="circular").gives(tolerance=0)


def test_unpooling_counts_in_the_shape_that_it_gives_as_pytorch_does():
    x = normal(2, 3, 7, 9)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled, indices = Node("MaxPool", x, outputs=2, **window).run()
    expected = np.where(np.isin(np.arange(x.size), indices).reshape(x.shape), x, 0)
    Node("MaxUnpool", pooled, indices, x.shape, **window).gives(expected, tolerance=0)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_ngrams(mode):
    pool = {"pool_int64s": [0, 1, 2, 0, 1, 2, 2, 1, 1, 0, 2], "ngram_counts": [0, 2, 8]}
    limits = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
    columns = {"ngram_indexes": list(range(6)), "weights": RNG.random(6).tolist()}
    Node("TfIdfVectorizer", below(3, 4, 20), mode=mode, **pool, **limits, **columns).gives(
        other_types=False
    )


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (Node("TopK", normal(4), [-1], outputs=2), "k must be from 0 to the size of axis 0"),
        (Node("TopK", normal(4), [5], outputs=2), "which is 4; got 5"),
        (Node("OneHot", [1], -3, normal(2)), "depth must not be negative"),
        (Node("OneHot", [1], 2**50, normal(2)), "too large"),
        (Node("GatherElements", normal(2, 2), below(2, 3, 3)), "no larger but on axis 0"),
        (Node("GatherND", normal(2), below(2, 1, 2)), "rows of 2 indices are too long"),
        (
            Node("ScatterND", normal(2, 3), below(2, 1, 1), normal(3)),
            r"updates must have shape \[1, 3\]",
        ),
        (Node("ReverseSequence", normal(2, 1), [3]), "sequence_lens must be from 0 to 2, got 3"),
        (Node("TensorScatter", normal(1, 4, 1), normal(1, 2, 1), [3]), "from 0 to 2, got 3"),
    ],
)
def test_bad_input_is_refused(node, message):
    with pytest.raises(sw.Error, match=message):
        node.run()


@pytest.mark.parametrize("threshold", [None, np.float32([0.5])])
def test_suppression_among_classes_that_were_moved_apart(threshold):
    starts = RNG.uniform(0, 100, (1, 3000, 2)) + 140 * below(20, 1, 3000, 1)
    boxes = np.float32(np.concatenate([starts, starts + RNG.uniform(5, 42, starts.shape)], 2))
    node = Node(
        "NonMaxSuppression", boxes, normal(1, 2, 3000), [2**62], np.float32([0.3]), threshold
    )
    node.gives(other_types=False)
