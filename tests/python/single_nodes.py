"""Runs one node in each way that it may be met, and compares it with an oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import stridewise as sw
from onnx_models import declare

RNG = np.random.default_rng(0)


def normal(*shape):
    return np.random.default_rng([*shape, RNG.integers(1 << 30)]).standard_normal(shape, np.float32)


def below(limit, *shape, low=0):
    return RNG.integers(low, limit, shape)


class Node:
    """An input is an array, or None if it is left out."""

    def __init__(self, operator, *inputs, outputs=1, opset=24, domain="", **attributes):
        self.inputs = {f"x{n}": np.asarray(x) for n, x in enumerate(inputs) if x is not None}
        names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
        results = [f"y{n}" for n in range(outputs)]
        self.node = helper.make_node(operator, names, results, domain=domain, **attributes)
        self.imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]

    def model(self, feeds, constants=None):
        graph = helper.make_graph(
            [self.node],
            "test",
            [declare(name, x.dtype, x.shape) for name, x in feeds.items()],
            [onnx.ValueInfoProto(name=name) for name in self.node.output],
            [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()],
        )
        return helper.make_model(graph, opset_imports=self.imports, ir_version=10)

    def load(self, **options):
        return sw.Model(self.model(self.inputs).SerializeToString(), **options)

    def run(self, feeds=None, constants=None, **options):
        feeds = self.inputs if feeds is None else feeds
        return sw.Model(self.model(feeds, constants).SerializeToString(), **options).run(feeds)

    def first_and_others(self):
        items = list(self.inputs.items())
        return dict(items[:1]), dict(items[1:])

    def by_onnxruntime(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        feeds, constants = self.first_and_others()
        file = self.model(feeds, constants).SerializeToString()
        return onnxruntime.InferenceSession(file, options).run(None, feeds)

    def by_reference(self):
        return ReferenceEvaluator(self.model(self.inputs)).run(None, self.inputs)

    def gives(self, *expected, tolerance=2e-5, other_types=True):
        """By default it expects what ONNX Runtime gives. The tolerance is of the largest value."""
        expected = expected or self.by_onnxruntime()
        results = self.run(threads=1)
        assert_close(results, expected, tolerance)
        assert_close(self.run(threads=3), results, 0)
        assert_close(self.run({k: awkward(x) for k, x in self.inputs.items()}), expected, tolerance)
        assert_close(self.run(*self.first_and_others()), expected, tolerance)
        if not other_types:
            return

        def converted(arrays, source, dtype):
            return [x.astype(dtype) if x.dtype == source else x for x in arrays]

        def run_on(arrays):
            return self.run(dict(zip(self.inputs, arrays, strict=True)))

        wide = run_on(converted(self.inputs.values(), np.float32, np.float64))
        assert_close(wide, converted(expected, np.float32, np.float64), max(tolerance, 1e-6))

        halves = converted(self.inputs.values(), np.float32, np.float16)
        rounded = run_on(converted(halves, np.float16, np.float32))
        assert_close(run_on(halves), converted(rounded, np.float32, np.float16), 2e-3)


def awkward(x):
    """The same elements, transposed in memory, with gaps, and backwards on the last axis."""
    if x.ndim == 0:
        return x
    room = np.zeros([2 * size for size in reversed(x.shape)], x.dtype).T
    view = room[(slice(None, None, 2),) * x.ndim][..., ::-1]
    view[...] = x
    return view


def assert_close(actual, expected, tolerance):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if tolerance == 0 or ours.dtype.kind != "f":
            np.testing.assert_array_equal(ours, theirs)
        else:
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * float(scale))
