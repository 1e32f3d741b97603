"""Loads the rival engines, and hands them models and arrays."""

import importlib
import importlib.metadata
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnxruntime
import scipy
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench.timing import Call

Array = NDArray[Any]

# From inputs to the first output.
Engine = Callable[[dict[str, Array]], Array]

# Intel's OpenMP, where PyTorch uses it, would otherwise spin for 200 ms after each turn.
os.environ.setdefault("KMP_BLOCKTIME", "5")
torch = importlib.import_module("torch")
mkldnn = importlib.import_module("torch.utils.mkldnn")

# Importing OpenVINO's model converter sends telemetry, and the runtime does without it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
openvino = importlib.import_module("openvino")
ncnn = importlib.import_module("ncnn")

ONNX_RUNTIME = "ONNX Runtime"


def versions() -> dict[str, str]:
    modules = {
        ONNX_RUNTIME: onnxruntime,
        "OpenVINO": openvino,
        "ncnn": ncnn,
        "PyTorch": torch,
        "NumPy": np,
        "SciPy": scipy,
    }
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


def as_written(model: Path, inputs: dict[str, Array]) -> Array:
    """ONNX Runtime's first output with no fusion, which would bring in kernels that saturate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return np.asarray(onnxruntime.InferenceSession(model, options).run(None, inputs)[0])


def _onnx_runtime(model: bytes | Path, threads: int, may_saturate: bool = True) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # A refusal is raised as well as logged.
    if not may_saturate:
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def unsaturated_engine(model: Path, threads: int) -> dict[str, Engine]:
    """Without VNNI, both engines' default int8 kernels let sums of two products saturate."""
    return {f"{ONNX_RUNTIME}, unsaturated": _onnx_runtime(model, threads, may_saturate=False)}


def _openvino(model: bytes | Path, threads: int, precision: str) -> Engine:
    # Left alone, it would compute float32 models in bfloat16 where the processor has that.
    hint = {"float32": "f32", "bfloat16": "bf16"}[precision]
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": hint}
    core = openvino.Core()
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def _ncnn(model: Path, image: Array, threads: int, precision: str) -> Engine:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_bf16_storage = precision == "bfloat16"
    for option in ("vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic"):
        setattr(net.opt, f"use_{option}", False)

    # Its converter writes many files beside the model.
    converter = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.onnx").symlink_to(model.resolve())
        settings = [f"inputshape=[{','.join(map(str, image.shape))}]", "fp16=0"]
        subprocess.run([str(converter), "net.onnx", *settings], cwd=folder, capture_output=True)
        if net.load_param(f"{folder}/net.ncnn.param") or net.load_model(f"{folder}/net.ncnn.bin"):
            raise RuntimeError("it cannot load what its converter made")

    def run(inputs: dict[str, Array]) -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(next(iter(inputs.values()))[0]))
            return np.array(extractor.extract("out0")[1])

    return run


def _those_that_run(
    makers: dict[str, Callable[[], Engine]], inputs: dict[str, Array]
) -> dict[str, Engine]:
    engines = {}
    for name, make in makers.items():
        try:
            engine = make()
            engine(inputs)
        except Exception as error:  # Their errors have no base class of their own.
            print(f"{name} sits out the next row: {' '.join(str(error).split()):.120}", flush=True)
        else:
            engines[name] = engine
    return engines


def _onnx_makers(
    model: bytes | Path, threads: int, precision: str
) -> dict[str, Callable[[], Engine]]:
    return {
        ONNX_RUNTIME: partial(_onnx_runtime, model, threads),
        "OpenVINO": partial(_openvino, model, threads, precision),
    }


def onnx_runtime_call(model: bytes, inputs: dict[str, Array], threads: int) -> Call:
    return partial(_onnx_runtime(model, threads), inputs)


def onnx_calls(model: bytes, inputs: dict[str, Array], threads: int) -> dict[str, Call]:
    """A call for each engine that can run the model."""
    engines = _those_that_run(_onnx_makers(model, threads, "float32"), inputs)
    return {name: partial(engine, inputs) for name, engine in engines.items()}


def network_engines(
    model: Path, inputs: dict[str, Array], threads: int, precision: str, suits_ncnn: bool
) -> dict[str, Engine]:
    """ncnn joins where the inputs are one image."""
    makers = _onnx_makers(model, threads, precision)
    image, *others = inputs.values()
    if suits_ncnn and not others and image.ndim == 4 and len(image) == 1:
        makers["ncnn"] = partial(_ncnn, model, image, threads, precision)
    return _those_that_run(makers, inputs)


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
