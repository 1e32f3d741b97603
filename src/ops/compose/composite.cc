#include "ops/compose/composite.h"

#include <algorithm>
#include <memory_resource>

#include "core/dtype.h"
#include "ops/pad/pad.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

bool is_misaligned(const View& view) {
  return view.size() > 0 && !is_packed(view.dtype()) &&
         reinterpret_cast<uintptr_t>(view.data()) % element_bytes(view.dtype()) != 0;
}

// A copy with the same strides, since the steps were planned for those.
Tensor aligned_twin(const View& view) {
  const auto [lowest, highest] = reach_of(view.shape(), view.strides());
  const Tensor room = Tensor::empty(highest - lowest + 1, view.dtype());
  std::copy_n(static_cast<const std::byte*>(view.data()) + lowest * element_bytes(view.dtype()),
              room.storage().size(), room.storage().data());
  return room.as_strided(view.shape(), view.strides(), -lowest);
}

void run_on_aligned_twins(const Composite& plan, const Operands& given) {
  std::vector<View> inputs(given.inputs.begin(), given.inputs.end());
  for (View& input : inputs) {
    input = is_misaligned(input) ? aligned_twin(input) : input;
  }

  std::vector<MutableView> outputs(given.outputs.begin(), given.outputs.end());
  for (MutableView& output : outputs) {
    output = is_misaligned(output) ? aligned_twin(output) : output;
  }
  plan.run({inputs, outputs, given.scratch});
  for (size_t position = 0; position < outputs.size(); ++position) {
    if (is_misaligned(given.outputs[position])) {
      copy_unchecked(given.outputs[position], outputs[position]);
    }
  }
}

MutableView view_of(const Composite::Slot& slot, const Placeholder& part, const Operands& given) {
  using enum Composite::Slot::Kind;
  if (slot.kind == temporary) {
    return view_in({std::span(given.scratch + slot.position, slot.bytes), part.dtype, 0}, part);
  }
  return view_in(slot.kind == input    ? given.inputs[slot.position]
                 : slot.kind == output ? given.outputs[slot.position]
                                       : *slot.data,
                 part);
}

}  // namespace

MutableView view_in(const View& whole, const Placeholder& part) {
  const std::span bytes(const_cast<std::byte*>(whole.storage().data()), whole.storage().size());
  const int64_t start = part.dtype == whole.dtype() ? whole.offset()
                                                    : whole.offset() * element_bits(whole.dtype()) /
                                                          element_bits(part.dtype);
  return {bytes, part.dtype, part.shape, part.strides, part.size() == 0 ? 0 : start + part.offset};
}

void Composite::run(const Operands& operands) const {
  if (std::ranges::any_of(operands.inputs, is_misaligned) ||
      std::ranges::any_of(operands.outputs, is_misaligned)) {
    return run_on_aligned_twins(*this, operands);
  }

  for (const Step& step : steps) {
    alignas(View) std::byte room[max_step_operands * sizeof(View)];
    std::pmr::monotonic_buffer_resource stack(room, sizeof(room));
    const auto fill = [&](auto& views, const std::vector<Placeholder>& parts) {
      views.reserve(parts.size());
      for (const Placeholder& part : parts) {
        views.push_back(view_of(slots[part.slot], part, operands));
      }
    };

    std::pmr::vector<View> inputs(&stack);
    std::pmr::vector<MutableView> outputs(&stack);
    fill(inputs, step.inputs);
    fill(outputs, step.outputs);
    step.work.run({inputs, outputs, operands.scratch + temporary_bytes});
  }
}

}  // namespace stridewise
