#include "ops/conv/backward/staging.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/gemm/float64.h"
#include "ops/gemm/blocks.h"

namespace stridewise {

GradientKernel::GradientKernel(const GradientProblem& problem)
    : dtype(problem.sum_dtype()),
      isa(problem.windows.machine.isa),
      lanes(dtype == DType::float32 ? kernels::table<kernels::GemmKernels>(isa).lanes
                                    : kernels::table<kernels::DoubleKernels>(isa).lanes) {}

int64_t GradientKernel::panel_width(int64_t filters) const {
  return even_piece_of_granules(
      filters, lanes,
      dtype == DType::float32 ? kernels::table<kernels::GemmKernels>(isa).across_filters.max_filters
                              : kernels::table<kernels::DoubleKernels>(isa).max_columns);
}

void GradientKernel::multiply(const LeftOperand& lines, int64_t depth, const std::byte* panel,
                              int64_t filters, std::byte* sums, const int64_t* sum_offsets,
                              const std::byte* upcoming) const {
  if (dtype == DType::float64) {
    kernels::table<kernels::DoubleKernels>(isa).across_columns(
        {static_cast<const double*>(lines.data), lines.line_offsets, lines.lines,
         lines.depth_offsets, depth, reinterpret_cast<const double*>(panel),
         round_up(filters, lanes), round_up(filters, lanes), nullptr,
         reinterpret_cast<double*>(sums), sum_offsets});
    return;
  }
  const kernels::Sums place = {reinterpret_cast<float*>(sums), sum_offsets, 1};
  kernels::table<kernels::GemmKernels>(isa).across_filters.run(
      {.input = lines.data,
       .line_offsets = lines.line_offsets,
       .lines = lines.lines,
       .line_pixels = 1,
       .depth_offsets = lines.depth_offsets,
       .depth = depth,
       .is_depth_contiguous = lines.is_depth_contiguous,
       .weights = panel,
       .filters = round_up(filters, lanes),
       .next_weights = upcoming != nullptr ? upcoming : panel,
       .previous = place,
       .result = place});
}

void Lookahead::add(const ConvProblem& problem, const std::byte* tensor, const Block& block,
                    int64_t channels) {
  const PixelAxis& row = problem.axes.back();
  if (problem.channel_strides.input != 1 || row.strides.input >= 2 * channels ||
      row.axis.stride > row.axis.kernel) {
    return;
  }

  int64_t begin = 0;
  int64_t end = channels;
  for (int number = 0; number < problem.axes.size(); ++number) {
    const Axis& axis = problem.axes[number].axis;
    const auto offset_at = [&](int64_t output, int64_t tap) {
      const Wide index = Wide{axis.position(output, tap)} - axis.padding.before;
      return static_cast<int64_t>(std::max<Wide>(std::min<Wide>(index, axis.size - 1), 0)) *
             problem.axes[number].strides.input;
    };
    begin += offset_at(block.start[number], 0);
    end += offset_at(block.start[number] + block.count[number] - 1, axis.kernel - 1);
  }
  if (begin < end) {
    const int64_t bytes = element_bytes(problem.input_dtype);
    pieces_[pieces_[0].empty() ? 0 : 1] = {tensor + begin * bytes, tensor + end * bytes};
  }
}

const std::byte* Lookahead::take(int64_t bytes) {
  std::span<const std::byte>& piece = pieces_[pieces_[0].empty() ? 1 : 0];
  const std::byte* const first = piece.empty() ? nullptr : piece.data();
  piece = piece.subspan(std::min(bytes, std::ssize(piece)));
  return first;
}

PanelGather::PanelGather(const ConvProblem& gradients, const GradientKernel& kernel,
                         const Dims& extents, const Dims& spacing)
    : kernel_(kernel),
      width_(kernel.panel_width(gradients.channels)),
      whole_(gradients, {.dtype = kernel.dtype, .channel_granule = kernel.lanes}, extents, width_,
             spacing),
      last_(gradients, {.dtype = kernel.dtype, .channel_granule = kernel.lanes}, extents,
            (gradients.channels - 1) % width_ + 1, spacing),
      zeros_(element_count(extents)) {}

// A product with a line of ones.
void PanelGather::add_rows(const std::byte* panel, int64_t rows, int64_t filters,
                           std::byte* sums) const {
  static constexpr float float_one = 1;
  static constexpr double double_one = 1;
  const LeftOperand ones = {
      .data = kernel_.dtype == DType::float32 ? static_cast<const void*>(&float_one) : &double_one,
      .line_offsets = zeros_.data(),
      .lines = 1,
      .depth_offsets = zeros_.data(),
      .is_depth_contiguous = false};
  kernel_.multiply(ones, rows, panel, filters, sums, zeros_.data());
}

}  // namespace stridewise
