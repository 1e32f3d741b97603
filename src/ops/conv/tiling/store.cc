#include "ops/conv/tiling/store.h"

#include <algorithm>

#include "core/dtype.h"
#include "kernels/copy/copy.h"
#include "kernels/map/activation.h"
#include "kernels/map/convert.h"

namespace stridewise {

OutputStore::OutputStore(const ConvProblem& problem, Lanes lanes, const Dims& spacing)
    : isa_(problem.isa),
      dtype_(problem.output_dtype),
      element_bytes_(element_bytes(dtype_)),
      activation_(problem.epilogue.activation),
      has_residual_(problem.has_residual),
      is_direct_(is_direct(problem, lanes)),
      fold_(problem.fold) {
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

  return lanes_adjacent && problem.fold.count == 1 &&
         element_bytes(problem.output_dtype) == sizeof(float) &&
         residual_matches(problem.channel_strides) &&
         std::all_of(problem.axes.begin(), problem.axes.end(),
                     [&](const PixelAxis& axis) { return residual_matches(axis.strides); });
}

int64_t OutputStore::start_of(const OutputPatch& patch, const Addressing& tensor) const {
  return patch.first_filter / fold_.count * tensor.in_tensor.back() +
         offset_of(patch.block.start, tensor.in_tensor);
}

std::optional<OutputTarget> OutputStore::target(const ConvOperands& operands,
                                                const OutputPatch& patch) const {
  if (!is_direct_ || !is_float_aligned(operands.out) || !is_float_aligned(operands.residual)) {
    return std::nullopt;
  }

  const int64_t offset = start_of(patch, output_);
  const auto* residual = reinterpret_cast<const float*>(operands.residual);
  return OutputTarget{reinterpret_cast<float*>(operands.out) + offset,
                      {has_residual_ ? residual + offset : nullptr, activation_}};
}

void OutputStore::finish(float* sums, const Dims& sum_strides, const ConvOperands& operands,
                         const OutputPatch& patch, float* scratch) const {
  const auto& convert = kernels::table<kernels::ConvertKernels>(isa_);
  const auto& mover = kernels::table<kernels::CopyKernels>(isa_);
  auto* bytes = reinterpret_cast<std::byte*>(sums);

  // Converting the gaps too is quicker than stepping over them.
  int64_t count = 1 + (patch.filters - 1) * sum_strides.back();
  for (int axis = 0; axis < patch.block.count.size(); ++axis) {
    count += (patch.block.count[axis] - 1) * sum_strides[axis];
  }

  if (has_residual_) {
    auto* gathered = reinterpret_cast<std::byte*>(scratch);
    kernels::Box box = box_for(patch, sum_strides, residual_, fold_.strides.residual);
    for (int loop = 0; loop < box.rank; ++loop) {
      std::swap(box.loops[loop].source_stride, box.loops[loop].destination_stride);
    }
    mover.copy(box, operands.residual + start_of(patch, residual_) * element_bytes_, gathered);
    convert.accumulate(dtype_, gathered, sums, count);
  }

  if (activation_.kind != Activation::Kind::none) {
    kernels::table<kernels::ActivationKernels>(isa_).apply(activation_, sums, sums, count);
  }
  if (element_bytes_ == 2) {
    convert.narrow(dtype_, sums, bytes, count);
  }

  mover.copy(box_for(patch, sum_strides, output_, fold_.strides.output), bytes,
             operands.out + start_of(patch, output_) * element_bytes_);
}

kernels::Box OutputStore::box_for(const OutputPatch& patch, const Dims& sum_strides,
                                  const Addressing& tensor, int64_t fold_stride) const {
  kernels::Box box;
  box.cell = element_bytes_;
  box.rank = 0;
  const auto add_loop = [&](int64_t count, int64_t in_sums, int64_t in_tensor) {
    box.loops[box.rank++] = {count, in_sums * element_bytes_, in_tensor * element_bytes_};
  };

  for (int axis = 0; axis < patch.block.count.size(); ++axis) {
    add_loop(patch.block.count[axis], sum_strides[axis], tensor.in_patch[axis]);
  }
  add_loop(patch.filters / fold_.count, sum_strides.back() * fold_.count, tensor.in_patch.back());
  add_loop(fold_.count, sum_strides.back(), fold_stride);
  return box;
}

}  // namespace stridewise
