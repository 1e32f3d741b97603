"""Loads the rival engines, and hands them models and arrays."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench.timing import Call

Array = NDArray[Any]

# Intel's OpenMP, where PyTorch uses it, would otherwise spin for 200 ms after each turn.
os.environ.setdefault("KMP_BLOCKTIME", "5")
torch = importlib.import_module("torch")
mkldnn = importlib.import_module("torch.utils.mkldnn")

# Importing OpenVINO's model converter sends telemetry, and the runtime does without it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
openvino = importlib.import_module("openvino")

ONNX_RUNTIME = "ONNX Runtime"


def versions() -> dict[str, str]:
    modules = {ONNX_RUNTIME: onnxruntime, "OpenVINO": openvino, "PyTorch": torch, "NumPy": np}
    return {name: module.__version__.split("-")[0] for name, module in modules.items()}


def one_node_model(
    operator: str, x: Array, constants: dict[str, Any], attributes: dict[str, Any]
) -> bytes:
    """Its input is "x", and its output has the same type."""
    code = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes=[helper.make_node(operator, ["x", *constants], ["y"], **attributes)],
        name=operator,
        inputs=[helper.make_tensor_value_info("x", code, x.shape)],
        outputs=[helper.make_tensor_value_info("y", code, None)],
        initializer=[
            numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
        ],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 19)])
    return bytes(model.SerializeToString())


def onnx_runtime_call(model: bytes | Path, inputs: dict[str, Array], threads: int) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # A refusal is raised as well as logged.
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)[0]


def openvino_call(model: bytes | Path, inputs: dict[str, Array], threads: int) -> Call:
    # Left alone, it would compute float32 models in bfloat16 where the processor has that.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    core = openvino.Core()
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def onnx_calls(model: bytes | Path, inputs: dict[str, Array], threads: int) -> dict[str, Call]:
    """A call for each engine that can run the model."""
    calls = {}
    for name, prepare in {ONNX_RUNTIME: onnx_runtime_call, "OpenVINO": openvino_call}.items():
        try:
            call = prepare(model, inputs, threads)
            call()
        except Exception as error:  # Their errors have no base class of their own.
            print(f"{name} sits out the next row: {' '.join(str(error).split()):.120}", flush=True)
        else:
            calls[name] = call
    return calls


def to_torch(array: Array) -> object:
    """Shares the array's memory."""
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.uint16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(result: object) -> NDArray[np.float64]:
    """Any engine's result."""
    if isinstance(result, torch.Tensor):
        result = result.to_dense().double().numpy()
    return np.asarray(result, np.float64)
