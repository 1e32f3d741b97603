#include "ops/conv/store.h"

#include <algorithm>

#include "core/dtype.h"
#include "kernels/activation.h"
#include "kernels/convert.h"
#include "kernels/copy.h"

namespace stridewise {

OutputStore::OutputStore(const ConvProblem& problem, Lanes lanes, const Dims& spacing)
    : isa_(problem.isa),
      dtype_(problem.output_dtype),
      element_bytes_(element_bytes(dtype_)),
      activation_(problem.epilogue.activation),
      has_residual_(problem.has_residual),
      is_direct_(is_direct(problem, lanes)) {
  const auto add_axis = [&](const OperandStrides& strides, int64_t step) {
    output_.in_tensor.push_back(strides.output);
    output_.in_patch.push_back(strides.output * step);
    residual_.in_tensor.push_back(strides.residual);
    residual_.in_patch.push_back(strides.residual * step);
  };
  for (int axis = 0; axis < problem.axes.size(); ++axis) {
    add_axis(problem.axes[axis].strides, axis < spacing.size() ? spacing[axis] : 1);
  }
  add_axis(problem.channel_strides, 1);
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

  return lanes_adjacent && element_bytes(problem.output_dtype) == sizeof(float) &&
         residual_matches(problem.channel_strides) &&
         std::all_of(problem.axes.begin(), problem.axes.end(),
                     [&](const PixelAxis& axis) { return residual_matches(axis.strides); });
}

int64_t OutputStore::Addressing::offset_of(const OutputPatch& patch) const {
  return patch.first_filter * in_tensor.back() +
         stridewise::offset_of(patch.block.start, in_tensor);
}

std::optional<OutputTarget> OutputStore::target(const ConvOperands& operands,
                                                const OutputPatch& patch) const {
  if (!is_direct_ || !is_float_aligned(operands.out) || !is_float_aligned(operands.residual)) {
    return std::nullopt;
  }

  const int64_t offset = output_.offset_of(patch);
  const auto* residual = reinterpret_cast<const float*>(operands.residual);
  return OutputTarget{reinterpret_cast<float*>(operands.out) + offset,
                      {has_residual_ ? residual + offset : nullptr, activation_}};
}

void OutputStore::finish(float* sums, const Dims& sum_strides, const ConvOperands& operands,
                         const OutputPatch& patch, float* scratch) const {
  const auto& convert = kernels::table<kernels::ConvertKernels>(isa_);
  auto* bytes = reinterpret_cast<std::byte*>(sums);

  // Converting the gaps too is quicker than stepping over them.
  int64_t count = 1 + (patch.filters - 1) * sum_strides.back();
  for (int axis = 0; axis < patch.block.count.size(); ++axis) {
    count += (patch.block.count[axis] - 1) * sum_strides[axis];
  }

  if (has_residual_) {
    auto* gathered = reinterpret_cast<std::byte*>(scratch);
    copy(patch, operands.residual + residual_.offset_of(patch) * element_bytes_, residual_.in_patch,
         gathered, sum_strides);
    convert.accumulate(dtype_, gathered, sums, count);
  }

  if (activation_.kind != Activation::Kind::none) {
    kernels::table<kernels::ActivationKernels>(isa_).apply(activation_, sums, sums, count);
  }
  if (element_bytes_ == 2) {
    convert.narrow(dtype_, sums, bytes, count);
  }

  copy(patch, bytes, sum_strides, operands.out + output_.offset_of(patch) * element_bytes_,
       output_.in_patch);
}

void OutputStore::copy(const OutputPatch& patch, const std::byte* source,
                       const Dims& source_strides, std::byte* destination,
                       const Dims& destination_strides) const {
  kernels::Box box;
  box.cell = element_bytes_;
  box.rank = source_strides.size();
  for (int axis = 0; axis < box.rank; ++axis) {
    box.loops[axis] = {axis < box.rank - 1 ? patch.block.count[axis] : patch.filters,
                       source_strides[axis] * element_bytes_,
                       destination_strides[axis] * element_bytes_};
  }
  kernels::table<kernels::CopyKernels>(isa_).copy(box, source, destination);
}

}  // namespace stridewise
