"""Pools, reductions and resizing."""

from torch import Tensor, fx

from stridewise.torch._scope import Argument, Scope, traced
from stridewise.torch._translations.registry import (
    number,
    numbers,
    numbers_per_axis,
    require,
    translates,
)


def _pool_window(
    y: Tensor, rank: int, kernel: Argument, stride: Argument, padding: Argument
) -> dict[str, Argument]:
    require(y.dim() == rank + 2)
    return {
        "kernel_shape": numbers_per_axis(kernel, rank),
        "strides": numbers_per_axis(stride or kernel, rank),
        "pads": numbers_per_axis(padding, rank) * 2,
    }


for _rank in (1, 2, 3):

    @translates(f"max_pool{_rank}d")
    def _max_pool(
        g: Scope,
        y: Tensor,
        x: fx.Node,
        kernel: Argument,
        stride: Argument = (),
        padding: Argument = 0,
        dilation: Argument = 1,
        ceil: bool = False,
        *,
        rank: int = _rank,
    ) -> str:
        window = _pool_window(y, rank, kernel, stride, padding)
        return g.apply(
            "MaxPool", x, dilations=numbers_per_axis(dilation, rank), ceil_mode=int(ceil), **window
        )

    @translates(f"avg_pool{_rank}d")
    def _average_pool(
        g: Scope,
        y: Tensor,
        x: fx.Node,
        kernel: Argument,
        stride: Argument = (),
        padding: Argument = 0,
        ceil: bool = False,
        counts_padding: bool = True,
        divisor: int | None = None,
        *,
        rank: int = _rank,
    ) -> str:
        require(divisor is None)
        flags = {"ceil_mode": int(ceil), "count_include_pad": int(counts_padding)}
        return g.apply("AveragePool", x, **flags, **_pool_window(y, rank, kernel, stride, padding))

    @translates(f"adaptive_avg_pool{_rank}d")
    def _adaptive_pool(
        g: Scope, y: Tensor, x: fx.Node, size: Argument, *, rank: int = _rank
    ) -> str:
        outputs = numbers(y.shape[-rank:])
        require(y.dim() == rank + 2)
        if max(outputs) == 1:
            return g.apply("GlobalAveragePool", x)
        inputs = numbers(traced(x).shape[2:])
        require(all(n % count == 0 for n, count in zip(inputs, outputs, strict=True)))
        kernel = [n // count for n, count in zip(inputs, outputs, strict=True)]
        if max(kernel) == 1:
            return g.apply("Identity", x)
        return g.apply("AveragePool", x, **_pool_window(y, rank, kernel, kernel, 0))


for _name, _operator in {"amax": "ReduceMax", "mean": "ReduceMean", "sum": "ReduceSum"}.items():

    @translates(_name)
    def _reduce(
        g: Scope,
        y: Tensor,
        x: fx.Node,
        axes: Argument = None,
        keeps: bool = False,
        *,
        operator: str = _operator,
    ) -> str:
        require(traced(x).dim() > 0)
        listed = g.integers(numbers(axes)) if axes else ""
        return g.apply(operator, x, listed, keepdims=int(keeps))


for _name, _operator in {"log_softmax": "LogSoftmax", "softmax": "Softmax"}.items():

    @translates(_name)
    def _softmax(g: Scope, y: Tensor, x: fx.Node, axis: int, *, operator: str = _operator) -> str:
        require(y.dim() > 0)
        return g.apply(operator, x, axis=number(axis))


def _resize(g: Scope, y: Tensor, x: fx.Node, scales: Argument, **method: Argument) -> str:
    """PyTorch rounds coordinates in a way of its own, which whole factors do not show."""
    if scales is not None:
        require(all(scale == int(scale) for scale in numbers(scales)))
        return g.apply("Resize", x, "", g.floats([1, 1, *scales]), **method)
    sizes = numbers(y.shape[2:])
    if method["mode"] == "nearest":
        inputs = numbers(traced(x).shape[2:])
        require(all(size % n == 0 for size, n in zip(sizes, inputs, strict=True)))
    return g.apply("Resize", x, "", "", g.integers(sizes), axes=list(range(2, y.dim())), **method)


@translates("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d")
def _nearest(g: Scope, y: Tensor, x: fx.Node, sizes: Argument, scales: Argument) -> str:
    rules = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return _resize(g, y, x, scales, mode="nearest", **rules)


@translates("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")
def _linear_resize(
    g: Scope, y: Tensor, x: fx.Node, sizes: Argument, aligns: bool, scales: Argument
) -> str:
    rule = "align_corners" if aligns else "half_pixel"
    return _resize(g, y, x, scales, mode="linear", coordinate_transformation_mode=rule)
