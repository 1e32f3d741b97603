"""Operators that sample, fold and normalise images."""

import numpy as np
import pytest

import stridewise as sw
from single_nodes import RNG, Node, below, normal


@pytest.mark.parametrize("corners", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(mode, padding, corners):
    options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    for channels in 1, 19:
        Node("GridSample", normal(2, channels, 9, 13), normal(2, 20, 15, 2), **options).gives()

    # ONNX Runtime has no cubic volumes, and ONNX's reference is PyTorch's only inside the image.
    volume = Node("GridSample", normal(1, 2, 4, 5, 6), np.tanh(normal(1, 2, 3, 4, 3)), **options)
    volume.gives(*(volume.by_reference() if mode == "cubic" else ()))


def test_a_sample_reads_nothing_outside_its_window():
    x = np.float32([[[[np.inf, 1, 2, np.nan]]]])
    grid = np.float32([[[[0, 0], [9, 0], [np.inf, 0], [0, -1e30]]]])
    assert Node("GridSample", x, grid).run()[0].ravel().tolist() == [1.5, 0, 0, 0]


@pytest.mark.parametrize("corners", [0, 1])
def test_affine_grid(corners):
    Node("AffineGrid", normal(2, 2, 3), [2, 3, 7, 40], align_corners=corners).gives()
    Node("AffineGrid", normal(2, 3, 4), [2, 1, 3, 4, 5], align_corners=corners).gives()


def regions(count):
    starts = RNG.uniform(-6, 40, (count, 2))
    return np.float32(np.hstack([starts, starts + RNG.uniform(0.2, 45, (count, 2))]))


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("origin", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(mode, origin, samples):
    options = {"mode": mode, "coordinate_transformation_mode": origin, "sampling_ratio": samples}
    bins = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5, "opset": 16}
    Node("RoiAlign", normal(2, 21, 20, 25), regions(40), below(2, 40), **options, **bins).gives()


def test_roi_align_before_opset_16_counts_from_centres():
    Node("RoiAlign", normal(1, 3, 50, 50), regions(4), below(1, 4), opset=11).gives()


def test_a_huge_region_takes_no_longer_than_the_image():
    boxes = np.float32([[-1e4, -1e4, 1e4, 1e4], [-1e30, 0, 1e30, 1], [np.nan, 0, np.inf, 1]])
    [y] = Node("RoiAlign", np.ones((1, 1, 4, 4), np.float32), boxes, [0, 0, 0]).run()
    np.testing.assert_allclose(y.ravel(), [36 / 4e8, 0, 0], atol=1e-12)


def test_max_roi_pool():
    rows = np.hstack([np.float32(below(2, 30, 1)), regions(30)])
    node = Node(
        "MaxRoiPool", normal(2, 5, 20, 25), rows, pooled_shape=[3, 4], spatial_scale=0.5, opset=21
    )
    node.gives(tolerance=0)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (6, 1)])
def test_deform_conv(groups, offset_groups):
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 0]}
    x, w = normal(2, 18, 21, 19), normal(12, 18 // groups, 3, 2)
    offsets, mask = 2 * normal(2, offset_groups * 12, 11, 17), normal(2, offset_groups * 6, 11, 17)
    options = {"group": groups, "offset_group": offset_groups, **window}
    Node("DeformConv", x, w, offsets, normal(12), mask, **options).gives()
    Node("DeformConv", x, w, 0 * offsets, **options).gives(
        *Node("Conv", x, w, group=groups, **window).by_onnxruntime()
    )


def test_col2im():
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    Node("Col2Im", normal(2, 18, 7 * 8), [12, 9], [3, 2], **window).gives()
    Node("Col2Im", normal(1, 16, 2 * 3 * 4), [3, 4, 5], [2, 2, 2]).gives()
    Node("Col2Im", normal(1, 64, 13), [256], [64], strides=[16]).gives()


@pytest.mark.parametrize("p", [1, 2, 3])
def test_norms(p):
    x = normal(2, 5, 9, 11)
    Node("LpPool", x, p=p, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1], opset=18).gives()
    Node("GlobalLpPool", x, p=p, opset=21).gives()

    x[0, :, 0, 0] = 0
    norms = np.linalg.norm(x, p, 1, keepdims=True)
    Node("LpNormalization", x, p=p, axis=1).gives(x / np.maximum(norms, np.float32(1e-30)))


def test_normalizations():
    x = normal(3, 4, 5, 70) + 2
    Node("RMSNormalization", x, normal(70)).gives()
    Node("RMSNormalization", x, normal(5, 70), axis=-2, epsilon=0.5).gives()
    Node("MeanVarianceNormalization", x, opset=13).gives()
    Node("MeanVarianceNormalization", np.ones_like(x), axes=[1]).gives(0 * x)


def test_centring():
    node = Node("CenterCropPad", normal(7, 4, 6), [4, 9], axes=[0, -1])
    node.gives(*node.by_reference(), tolerance=0)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (
            Node("GridSample", normal(1, 1, 2, 2), normal(1, 2, 2, 3)),
            r"grid must have shape \[1, ..., 2\]",
        ),
        (Node("AffineGrid", normal(1, 2, 3), [1, 1, -2, 2]), "negative"),
        (Node("AffineGrid", normal(1, 2, 3), [1, 1, 2**25, 2**25]), "too large"),
        (Node("RoiAlign", normal(2, 1, 2, 2), normal(1, 4), [2]), "index 2 is out of range"),
        (
            Node("DeformConv", normal(1, 1, 3, 3), normal(1, 1, 2, 2), normal(1, 4, 2, 2)),
            r"\[1, 8, 2, 2\]",
        ),
        (Node("Col2Im", normal(1, 4, 5), [3, 3], [2, 2]), r"\[N, C \* 4, 4\]"),
        (Node("LpPool", normal(1, 1, 2), kernel_shape=[1], p=0), "p must be positive"),
    ],
)
def test_bad_input_is_refused(node, message):
    with pytest.raises(sw.Error, match=message):
        node.run()
