#include "ops/conv/store.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/activation.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "ops/conv/arguments.h"

namespace stridewise {

using kernels::Word;

OutputStore::OutputStore(const ConvProblem& problem, const Dims& extents, int64_t width,
                         Lanes lanes)
    : isa_(problem.isa),
      dtype_(problem.output_dtype),
      element_bytes_(element_bytes(dtype_)),
      epilogue_(problem.epilogue),
      has_residual_(problem.has_residual),
      is_direct_(is_direct(problem, lanes)),
      width_(width),
      panel_words_(element_count(extents) * width),
      sums_strides_(dense_strides(extents)) {
  // In scratch, whatever the lanes run along is contiguous.
  for (int axis = 0; axis < extents.size(); ++axis) {
    sums_strides_[axis] *= lanes == Lanes::pixels ? 1 : width;
    output_strides_.push_back(problem.axes[axis].strides.output);
    residual_strides_.push_back(problem.axes[axis].strides.residual);
  }
  sums_strides_.push_back(lanes == Lanes::pixels ? element_count(extents) : 1);
  output_strides_.push_back(problem.channel_strides.output);
  residual_strides_.push_back(problem.channel_strides.residual);

  sums_lines_ = offset_table(extents, sums_strides_, line_rank(extents, lanes));
  if (is_direct_) {
    output_lines_ = offset_table(extents, output_strides_, line_rank(extents, lanes));
  }
}

bool OutputStore::is_direct(const ConvProblem& problem, Lanes lanes) {
  const auto residual_matches = [&](const OperandStrides& strides) {
    return !problem.has_residual || strides.residual == strides.output;
  };
  const PixelAxis& last = problem.axes.back();
  const bool lanes_adjacent = lanes == Lanes::pixels
                                  ? last.strides.output == 1 || last.outputs == 1
                                  : problem.channel_strides.output == 1 ||
                                        (lanes == Lanes::filters && problem.filters == 1);

  return lanes_adjacent && element_bytes(problem.output_dtype) == sizeof(Word) &&
         problem.epilogue.activation.kind <= Activation::Kind::clip &&
         residual_matches(problem.channel_strides) &&
         std::all_of(problem.axes.begin(), problem.axes.end(),
                     [&](const PixelAxis& axis) { return residual_matches(axis.strides); });
}

int64_t OutputStore::offset_of(const PanelOutput& part, const Dims& strides) {
  int64_t offset = part.first_filter * strides.back();
  for (int axis = 0; axis < part.block.start.size(); ++axis) {
    offset += part.block.start[axis] * strides[axis];
  }
  return offset;
}

bool OutputStore::aim_at_output(kernels::ConvPanel& panel, const ConvOperands& operands,
                                const PanelOutput& part) const {
  if (!is_direct_ || !is_word_aligned(operands.out) || !is_word_aligned(operands.residual)) {
    return false;
  }

  const int64_t offset = offset_of(part, output_strides_);
  panel.result = {reinterpret_cast<Word*>(operands.out) + offset, output_lines_.data(),
                  output_strides_.back()};
  panel.residual =
      has_residual_ ? reinterpret_cast<const Word*>(operands.residual) + offset : nullptr;
  panel.clips = epilogue_.activation.kind == Activation::Kind::clip;
  panel.lowest = epilogue_.activation.alpha;
  panel.highest = epilogue_.activation.beta;
  return true;
}

void OutputStore::finish(Word* sums, const ConvOperands& operands, const PanelOutput& part,
                         Word* scratch) const {
  const auto& convert = kernels::table<kernels::ConvertKernels>(isa_);
  auto* values = reinterpret_cast<float*>(sums);
  auto* bytes = reinterpret_cast<std::byte*>(sums);

  // A partial block or panel leaves gaps. Converting them too is quicker than stepping over them.
  const int64_t pixels = element_count(part.block.count);
  const int64_t count =
      sums_strides_.back() == 1 ? pixels * width_ : part.filters * sums_strides_.back();

  if (has_residual_) {
    auto* gathered = reinterpret_cast<std::byte*>(scratch);
    copy(part, operands.residual + offset_of(part, residual_strides_) * element_bytes_,
         residual_strides_, gathered, sums_strides_);
    convert.accumulate(dtype_, gathered, values, count);
  }

  if (is_quantized(dtype_)) {
    requantize(sums, part.scales, pixels);
  } else if (epilogue_.activation.kind != Activation::Kind::none) {
    kernels::table<kernels::ActivationKernels>(isa_).apply(epilogue_.activation, values, values,
                                                           count);
  }
  if (element_bytes_ == 2) {
    convert.narrow(dtype_, values, bytes, count);
  }

  copy(part, bytes, sums_strides_, operands.out + offset_of(part, output_strides_) * element_bytes_,
       output_strides_);
}

void OutputStore::requantize(Word* sums, const float* scales, int64_t rows) const {
  const kernels::Requantization rule = {.scales = scales,
                                        .columns = width_,
                                        .zero_point = epilogue_.zero_point,
                                        .lowest = epilogue_.lowest_code,
                                        .highest = epilogue_.highest_code};
  kernels::table<kernels::ConvertKernels>(isa_).requantize(
      rule, reinterpret_cast<const int32_t*>(sums), reinterpret_cast<std::byte*>(sums), rows);
}

void OutputStore::copy(const PanelOutput& part, const std::byte* source, const Dims& source_strides,
                       std::byte* destination, const Dims& destination_strides) const {
  kernels::Box box;
  box.cell = element_bytes_;
  box.rank = sums_strides_.size();
  for (int axis = 0; axis < box.rank; ++axis) {
    box.loops[axis] = {axis < box.rank - 1 ? part.block.count[axis] : part.filters,
                       source_strides[axis] * element_bytes_,
                       destination_strides[axis] * element_bytes_};
  }
  kernels::table<kernels::CopyKernels>(isa_).copy(box, source, destination);
}

}  // namespace stridewise
