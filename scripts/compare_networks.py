"""Checks that Stridewise agrees with ONNX Runtime on networks that take float32 images.

export_networks.py makes such networks. Needs stridewise, onnx and onnxruntime.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

import stridewise as sw

# On the L2 norm of the difference, relative to that of ONNX Runtime's result. In a quantised
# network, a sum that falls on the other side of a rounding boundary moves a value by a whole step.
FLOAT_TOLERANCE = 1e-4
QUANTISED_TOLERANCE = 2e-2

# What dynamic axes are set to, in turn.
SHAPES = [(1, 3, 224, 224), (2, 3, 96, 160)]


def inputs_for(port: sw.Port) -> Iterator[dict[str, Any]]:
    declared = port.shape or (None,) * 4
    shapes = {
        tuple(
            size if isinstance(size, int) else chosen
            for size, chosen in zip(declared, shape, strict=True)
        )
        for shape in SHAPES
    }
    for shape in sorted(shapes):
        yield {port.name: np.random.default_rng(0).random(shape, np.float32)}


def largest_errors(path: Path) -> list[float]:
    """The error with Stridewise's optimisations, and without them."""
    # ONNX Runtime's own fusions would bring in int8 kernels that saturate on some processors.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)

    largest = []
    for optimize in (True, False):
        model = sw.Model(path, optimize=optimize)
        errors = [
            relative_error(actual, expected)
            for inputs in inputs_for(model.inputs[0])
            for actual, expected in zip(model.run(inputs), session.run(None, inputs), strict=True)
        ]
        largest.append(float(np.max(errors)))
    return largest


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    exact = expected.astype(np.float64)
    return float(np.linalg.norm(actual - exact) / np.linalg.norm(exact))


def check(path: Path) -> bool:
    try:
        errors = largest_errors(path)
    except sw.Error as error:
        print(f"{path.stem:32} REFUSED: {error}", flush=True)
        return False

    nodes = onnx.load(path, load_external_data=False).graph.node
    is_quantised = any(node.op_type == "QuantizeLinear" for node in nodes)
    tolerance = QUANTISED_TOLERANCE if is_quantised else FLOAT_TOLERANCE

    agrees = all(error <= tolerance for error in errors)
    verdict = "ok" if agrees else "DIFFERS"
    print(f"{path.stem:32} {errors[0]:10.1e} {errors[1]:12.1e}  {verdict}", flush=True)
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    paths = parser.parse_args().models

    print(f"{'relative error':32} {'optimised':>10} {'as written':>12}")
    failures = [path for path in paths if not check(path)]
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
