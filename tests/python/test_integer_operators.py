"""Bitwise operators, and the 4-bit integers."""

import ml_dtypes
import numpy as np
import pytest

import stridewise as sw
from single_nodes import Node, below, normal


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64])
def test_bitwise_operators(dtype):
    x, y = (below(2**63, *shape).astype(dtype) for shape in [(5, 70), (70,)])
    Node("BitwiseAnd", x, y).gives(x & y)
    Node("BitwiseOr", x, y).gives(x | y)
    Node("BitwiseXor", x, y).gives(x ^ y)
    Node("BitwiseNot", x).gives(~x)

    counts = np.arange(-1, 69).astype(dtype)
    Node("BitShift", x, counts, direction="LEFT", opset=28).gives(x << counts)
    Node("BitShift", x, counts, direction="RIGHT", opset=28).gives(x >> counts)


def test_bits_can_be_read_as_another_type():
    x = normal(3, 4)
    Node("BitCast", x, to=6, opset=26).gives(x.view(np.int32), other_types=False)
    with pytest.raises(sw.Error, match="float32 and int64 must have the same number of bits"):
        Node("BitCast", x, to=7, opset=26).run()
    with pytest.raises(sw.Error, match="expected integer elements, got float32"):
        Node("BitwiseNot", x).run()


@pytest.mark.parametrize(("dtype", "lowest"), [(ml_dtypes.int4, -8), (ml_dtypes.uint4, 0)])
@pytest.mark.parametrize(("axis", "block"), [(0, 0), (1, 0), (1, 4), (0, 2)])
def test_four_bits_per_axis_and_in_blocks(dtype, lowest, axis, block):
    x = 12 * normal(5, 11)
    shape = (
        [-(-size // block) if n == axis else size for n, size in enumerate(x.shape)]
        if block
        else [x.shape[axis]]
    )
    scales, zeros = np.float32(below(9, *shape, low=1) / 4), below(lowest + 16, *shape, low=lowest)

    def spread(values):
        if block:
            return np.repeat(values, block, axis)[:5, :11]
        return np.expand_dims(values, 1 - axis)

    codes = np.clip(np.rint(x / spread(scales)) + spread(zeros), lowest, lowest + 15)
    parameters = scales, zeros.astype(dtype)
    options = {"axis": axis, "block_size": block}
    Node("QuantizeLinear", x, *parameters, **options).gives(codes.astype(dtype), other_types=False)
    reals = np.float32((codes - spread(zeros)) * spread(scales))
    Node("DequantizeLinear", codes.astype(dtype), *parameters, **options).gives(
        reals, other_types=False
    )
