"""Small networks of the kinds that people run agree with ONNX Runtime.

scripts/compare_networks.py does the same for full-size ones from PyTorch's exporters.
"""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import stridewise as sw
from graphs import Graph


class Network(Graph):
    def conv(self, x, inputs, outputs, size=3, stride=1, groups=1, pad=None):
        taps = inputs // groups * size * size
        w = self.normal(outputs, inputs // groups, size, size, scale=(2 / taps) ** 0.5)
        pads = [size // 2 if pad is None else pad] * 4
        bias = self.normal(outputs, scale=0.1)
        return self.Conv(x, w, bias, strides=[stride] * 2, pads=pads, group=groups)

    def affine(self, channels):
        return 1 + self.normal(channels, scale=0.1), self.normal(channels, scale=0.1)

    def conv_norm(self, x, inputs, outputs, **options):
        variance, mean = self.affine(outputs)
        y = self.conv(x, inputs, outputs, **options)
        return self.BatchNormalization(y, *self.affine(outputs), mean, variance)

    def classify(self, x, channels):
        features = self.Flatten(self.GlobalAveragePool(x))
        return self.Gemm(features, self.normal(10, channels), self.normal(10), transB=1)


def resnet(net, x):
    x = net.Relu(net.conv(x, 3, 16, size=7, stride=2))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for inputs, outputs, stride in [(16, 16, 1), (16, 24, 2), (24, 24, 1)]:
        y = net.conv(net.Relu(net.conv(x, inputs, outputs, stride=stride)), outputs, outputs)
        shortcut = x if stride == 1 else net.conv(x, inputs, outputs, size=1, stride=stride)
        x = net.Relu(net.Add(y, shortcut))
    return net.classify(x, 24)


def mobilenet(net, x):
    def relu6(x):
        return net.Clip(x, np.float32(0), np.float32(6))

    x = relu6(net.conv_norm(x, 3, 8, stride=2))
    for stride in (2, 1):
        y = relu6(net.conv_norm(x, 8, 40, size=1))
        y = net.HardSwish(net.conv_norm(y, 40, 40, stride=stride, groups=40))
        y = net.conv_norm(y, 40, 8, size=1)
        x = net.Add(x, y) if stride == 1 else y
    return net.classify(x, 8)


def efficientnet(net, x):
    def silu(x):
        return net.Mul(x, net.Sigmoid(x))

    x = silu(net.conv(x, 3, 20, stride=2))
    y = silu(net.conv(x, 20, 20, size=5, groups=20))
    gate = net.conv(silu(net.conv(net.GlobalAveragePool(y), 20, 4, size=1)), 4, 20, size=1)
    y = net.conv(net.Mul(net.Sigmoid(gate), y), 20, 20, size=1)
    return net.classify(net.Add(y, x), 20)


def squeezenet(net, x):
    x = net.Relu(net.conv(x, 3, 12, stride=2, pad=0))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    x = net.Relu(net.conv(x, 12, 4, size=1))
    x = net.Concat(*[net.Relu(net.conv(x, 4, 9, size=size)) for size in (1, 3)], axis=1)
    return net.Softmax(net.classify(x, 18))


def convnext(net, x):
    x = net.conv(x, 3, 12, size=4, stride=4, pad=0)
    y = net.Transpose(net.conv(x, 12, 12, size=7, groups=12), perm=[0, 2, 3, 1])
    y = net.LayerNormalization(y, *net.affine(12))
    y = net.Add(net.normal(48), net.MatMul(y, net.normal(12, 48, scale=0.3)))
    y = net.Mul(y, net.Add(net.Erf(net.Div(y, np.float32(2**0.5))), np.float32(1)))
    y = net.MatMul(net.Mul(y, np.float32(0.5)), net.normal(48, 12, scale=0.1))
    y = net.Mul(net.normal(12, 1, 1), net.Transpose(y, perm=[0, 3, 1, 2]))
    return net.classify(net.Add(y, x), 12)


def unet(net, x):
    def level(x, inputs, width, depth):
        skip = net.Relu(net.conv_norm(x, inputs, width))
        if depth == 0:
            return skip
        y = net.MaxPool(skip, kernel_shape=[2, 2], strides=[2, 2])
        y = level(y, width, 2 * width, depth - 1)
        w = net.normal(2 * width, width, 2, 2, scale=0.3)
        y = net.ConvTranspose(y, w, net.normal(width), strides=[2, 2])
        return net.Relu(net.conv(net.Concat(skip, y, axis=1), 2 * width, width))

    return net.Sigmoid(net.conv(level(x, 3, 6, depth=2), 6, 2, size=1))


def style_transfer(net, x):
    def stage(x, inputs, outputs, size=3, stride=1):
        padded = net.Pad(x, [0, 0, size // 2, size // 2] * 2, mode="reflect")
        y = net.conv(padded, inputs, outputs, size, stride, pad=0)
        return net.InstanceNormalization(y, *net.affine(outputs))

    x = net.Relu(stage(net.Relu(stage(x, 3, 8, size=9)), 8, 16, stride=2))
    x = net.Add(x, stage(net.Relu(stage(x, 16, 16)), 16, 16))
    return net.Tanh(stage(net.Resize(x, "", np.float32([1, 1, 2, 2])), 16, 3))


def feature_pyramid(net, x):
    """Its sizes come from Shape, as they do in an export with dynamic axes."""
    fine = net.LeakyRelu(net.conv(x, 3, 8))
    coarse = net.conv(net.AveragePool(fine, kernel_shape=[3, 3], strides=[3, 3]), 8, 8)
    y = net.Add(fine, net.Resize(coarse, "", "", net.Shape(fine), mode="linear"))
    batch = net.Unsqueeze(net.Gather(net.Shape(y), 0), [0])
    return net.Reshape(net.Transpose(y, perm=[0, 2, 3, 1]), net.Concat(batch, [-1, 4], axis=0))


SHAPES = [(1, 3, 32, 32), (2, 3, 44, 28)]


def build(architecture):
    net = Network()
    return net.model(architecture(net, net.input("x", ["batch", 3, "height", "width"])))


def images(shapes):
    random = np.random.default_rng(1)
    return [{"x": random.random(shape, np.float32)} for shape in shapes]


def run_as_written(data, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(data, options).run(None, inputs)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    "architecture",
    [resnet, mobilenet, efficientnet, squeezenet, convnext, unet, style_transfer, feature_pyramid],
)
def test_float_networks(architecture, optimize):
    data = build(architecture).SerializeToString()
    model = sw.Model(data, optimize=optimize)

    for inputs in images(SHAPES):
        [actual], [expected] = model.run(inputs), run_as_written(data, inputs)
        tolerance = 1e-4 * abs(expected).max()
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter(images(SHAPES))

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("codes", [quantization.QuantType.QInt8, quantization.QuantType.QUInt8])
def test_a_quantised_resnet(tmp_path, codes, per_channel):
    path = tmp_path / "model.onnx"
    onnx.save(build(resnet), path)
    quantization.quantize_static(
        path, path, Calibration(), per_channel=per_channel, activation_type=codes
    )

    graph = onnx.load(path).graph
    [last] = [node for node in graph.node if node.output[0] == graph.output[0].name]
    [step] = [onnx.numpy_helper.to_array(t) for t in graph.initializer if t.name == last.input[1]]

    # Sums in float32 and in integers can fall on either side of a rounding boundary.
    model = sw.Model(path)
    for inputs in images(SHAPES):
        [actual], [expected] = model.run(inputs), run_as_written(path, inputs)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1.01 * step, strict=True)
