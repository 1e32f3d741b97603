#include "ops/elementwise/compare.h"

#include "core/dtype.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t compared_tile = 16384;
constexpr double comparison_nanoseconds = 0.15;

}  // namespace

std::optional<ComparisonPlan> ComparisonPlan::find(Binary function, const TensorSpec& x,
                                                   const TensorSpec& y, const TensorSpec& out) {
  using enum Binary;
  if (function < equal || function > greater_or_equal || x.dtype != y.dtype) {
    return std::nullopt;
  }
  const kernels::Relation relation = function == equal ? kernels::Relation::equal
                                     : function == less || function == greater
                                         ? kernels::Relation::less
                                         : kernels::Relation::less_or_equal;
  const auto kernel = kernels::table<kernels::CompareKernels>().comparison(relation, x.dtype);

  TileWalk walk(out.shape, std::array{out.strides, broadcast_strides(x, out.shape),
                                      broadcast_strides(y, out.shape)});
  const TileWalk::Offsets& steps = walk.columns().strides;
  if (kernel == nullptr || steps[0] != 1 || (steps[1] | steps[2] | 1) != 1) {
    return std::nullopt;
  }
  walk.set_tile_size(compared_tile / walk.columns().size, compared_tile);
  return ComparisonPlan(kernel, walk, function >= greater);
}

void ComparisonPlan::run(const Operands& operands) const {
  const int64_t bytes = element_bytes(operands.inputs[0].dtype());
  const auto compare = [&](const TileWalk::Tile& tile) {
    const auto operand = [&](int index) {
      return kernels::ComparedRows::Operand{
          static_cast<const std::byte*>(operands.inputs[index].data()) +
              tile.offsets[1 + index] * bytes,
          walk_.rows().strides[1 + index] * bytes, walk_.columns().strides[1 + index] == 0};
    };
    kernel_({operand(swaps_ ? 1 : 0), operand(swaps_ ? 0 : 1),
             static_cast<std::byte*>(operands.outputs[0].data()) + tile.offsets[0],
             walk_.rows().strides[0], tile.rows, tile.columns});
  };
  walk_.share(threads_for(comparison_nanoseconds * static_cast<double>(walk_.size())),
              [&](int64_t first, int64_t last) { walk_.visit(first, last, compare); });
}

}  // namespace stridewise
