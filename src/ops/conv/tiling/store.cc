#include "ops/conv/tiling/store.h"

#include <algorithm>

#include "core/check.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/copy/copy.h"
#include "ops/conv/tiling/moves.h"
#include "ops/elementwise/byte_map.h"

namespace stridewise {

void announce(const OutputPatch& patch, const ConvProblem& problem, const ConvOperands& operands) {
  if (operands.neighbours.listener == nullptr) {
    return;
  }
  PixelRun run = {0, 1, patch.first_filter, patch.filters};
  for (int axis = 0; axis < problem.axes.size(); ++axis) {
    const int64_t outputs = problem.axes[axis].outputs;
    if (run.pixels > 1 && patch.block.count[axis] < outputs) {
      return;
    }
    run.first_pixel = run.first_pixel * outputs + patch.block.start[axis];
    run.pixels *= patch.block.count[axis];
  }
  (*operands.neighbours.listener)(run);
}

OutputStore::OutputStore(const ConvProblem& problem, Lanes lanes, const Dims& spacing)
    : isa_(problem.machine.isa),
      epilogue_(problem.epilogue),
      element_bytes_(element_bytes(problem.output_dtype())),
      staged_dtype_(staged_dtype(problem)),
      is_direct_(is_direct(problem, lanes)),
      shuffle_(problem.shuffle) {
  STRIDEWISE_DCHECK(shuffle_.factor == 1 || lanes != Lanes::pixels);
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
  const PixelAxis& last = problem.axes.back();
  const bool lanes_adjacent = lanes == Lanes::pixels
                                  ? last.strides.output == 1 || last.outputs == 1
                                  : problem.channel_strides.output == 1 ||
                                        (lanes == Lanes::filters && problem.filters == 1);
  const bool has_kernels_type = staged_dtype(problem) == problem.output_dtype() ||
                                (problem.rounds_output() && lanes != Lanes::pixels);
  if (!lanes_adjacent || problem.shuffle.factor > 1 || !has_kernels_type) {
    return false;
  }

  // The integer kernel for pixels writes whole vectors, on through the ends of rows.
  if (is_quantized(problem.input_dtype)) {
    return lanes != Lanes::pixels;
  }

  // The float64 kernels have no epilogue.
  if (problem.input_dtype == DType::float64) {
    return !problem.has_residual() && problem.epilogue.activation == Activation();
  }

  const auto residual_matches = [&](const OperandStrides& strides) {
    return !problem.has_residual() || strides.residual == strides.output;
  };
  return residual_matches(problem.channel_strides) &&
         std::all_of(problem.axes.begin(), problem.axes.end(),
                     [&](const PixelAxis& axis) { return residual_matches(axis.strides); });
}

DType OutputStore::staged_dtype(const ConvProblem& problem) {
  const bool keeps_type = is_quantized(problem.input_dtype)
                              ? problem.epilogue.suits_integer_kernel()
                              : problem.input_dtype == DType::float64;
  return keeps_type ? problem.output_dtype() : DType::float32;
}

double OutputStore::cycles_per_output(const ConvProblem& problem, Lanes lanes, const Dims& extents,
                                      int64_t filters) {
  if (is_direct(problem, lanes)) {
    return 0;
  }

  const Rates& rates = problem.machine.rates;
  const int64_t bytes = element_bytes(problem.output_dtype());
  const int64_t row = extents.back();
  if (problem.axes.back().strides.output == problem.shuffle.factor) {
    // Stores to many planes wait for their lines, unless the elements are single bytes.
    return lanes == Lanes::pixels
               ? copy_cycles(rates, bytes, row)
               : transposition_cycles(rates, bytes, element_count(extents), filters) +
                     (bytes > 1 ? rates.fetched_byte * static_cast<double>(bytes) : 0);
  }
  if (problem.channel_strides.output != 1) {
    return rates.scattered_element;
  }
  if (lanes != Lanes::pixels) {
    return copy_cycles(rates, bytes, filters);
  }
  return filters > 1 ? transposition_cycles(rates, bytes, row, filters) : rates.scattered_element;
}

TaskCost OutputStore::cost(const ConvProblem& problem, Lanes lanes, const TaskSize& size) {
  if (is_direct(problem, lanes)) {
    return {};
  }
  const int64_t filters = size.groups * size.filters;
  const auto outputs = static_cast<double>(element_count(size.extents) * filters);
  return {outputs * cycles_per_output(problem, lanes, size.extents, filters),
          outputs * element_bytes(staged_dtype(problem))};
}

int64_t OutputStore::start_of(const OutputPatch& patch, const Addressing& tensor) const {
  return patch.first_filter / shuffle_.factor * tensor.in_tensor.back() +
         offset_of(patch.block.start, tensor.in_tensor);
}

std::optional<OutputTarget> OutputStore::target(const ConvOperands& operands,
                                                const OutputPatch& patch) const {
  const bool is_aligned = is_float_aligned(operands.out) && is_float_aligned(operands.residual);
  if (!is_direct_ || (staged_dtype_ == DType::float32 && !is_aligned)) {
    return std::nullopt;
  }

  const int64_t offset = start_of(patch, output_);
  const auto* residual = reinterpret_cast<const float*>(operands.residual);
  return OutputTarget{operands.out + offset * element_bytes_,
                      {epilogue_.residual ? residual + offset : nullptr, epilogue_.activation,
                       epilogue_.activates_first, epilogue_.output.dtype == DType::bfloat16}};
}

int64_t OutputStore::scratch_bytes(int64_t sums) const {
  return epilogue_.residual ? round_up(sums * element_bytes_, cache_line_bytes) : 0;
}

void OutputStore::finish(void* sums, const Dims& sum_strides, const ConvOperands& operands,
                         const OutputPatch& patch, void* scratch) const {
  STRIDEWISE_DCHECK(patch.first_filter % shuffle_.factor == 0 &&
                    patch.filters % shuffle_.factor == 0);
  const auto& mover = kernels::table<kernels::CopyKernels>(isa_);
  auto* const addends = static_cast<std::byte*>(scratch);

  if (epilogue_.residual) {
    kernels::Box box = box_for(patch, sum_strides, residual_, shuffle_.strides.residual);
    for (int loop = 0; loop < box.rank; ++loop) {
      std::swap(box.loops[loop].source_stride, box.loops[loop].destination_stride);
    }
    mover.copy(box, operands.residual + start_of(patch, residual_) * element_bytes_, addends);
  }

  // Converting the gaps too is quicker than stepping over them.
  int64_t count = 1 + (patch.filters - 1) * sum_strides.back();
  for (int axis = 0; axis < patch.block.count.size(); ++axis) {
    count += (patch.block.count[axis] - 1) * sum_strides[axis];
  }
  if (staged_dtype_ == DType::float32) {
    epilogue_.apply(static_cast<float*>(sums), addends, count, isa_);
  } else if (staged_dtype_ == DType::float64) {
    epilogue_.apply(static_cast<double*>(sums), addends, count, isa_);
  }

  mover.copy(box_for(patch, sum_strides, output_, shuffle_.strides.output),
             static_cast<const std::byte*>(sums),
             operands.out + start_of(patch, output_) * element_bytes_);
}

void OutputStore::map_bytes(const ConvOperands& operands, const OutputPatch& patch) const {
  if (const ByteMap* map = epilogue_.byte_map) {
    Dims shape = patch.block.count;
    shape.push_back(patch.filters);
    std::byte* const out = operands.out + start_of(patch, output_);
    ByteMapPlan(*map, shape, {output_.in_patch, output_.in_patch, residual_.in_patch}, isa_)
        .run_here(out, out,
                  map->arithmetic ? operands.residual + start_of(patch, residual_) : nullptr);
  }
}

kernels::Box OutputStore::box_for(const OutputPatch& patch, const Dims& sum_strides,
                                  const Addressing& tensor, int64_t shuffle_stride) const {
  kernels::Box box;
  box.cell = element_bytes_;
  box.rank = 0;
  const auto add_loop = [&](int64_t count, int64_t in_sums, int64_t in_tensor) {
    box.loops[box.rank++] = {count, in_sums * element_bytes_, in_tensor * element_bytes_};
  };

  for (int axis = 0; axis < patch.block.count.size(); ++axis) {
    add_loop(patch.block.count[axis], sum_strides[axis], tensor.in_patch[axis]);
  }
  add_loop(patch.filters / shuffle_.factor, sum_strides.back() * shuffle_.factor,
           tensor.in_patch.back());
  add_loop(shuffle_.factor, sum_strides.back(), shuffle_stride);
  return box;
}

}  // namespace stridewise
