#include "ascend/operators/program.h"

#include <algorithm>

#include "core/overlap.h"
#include "ops/reduce/totals.h"
#include "runtime/memory.h"

namespace stridewise::ascend::operators {
namespace {

std::byte* next_cache_line(std::byte* address) {
  return address + (-reinterpret_cast<uintptr_t>(address) % cache_line_bytes);
}

bool is_same_view(const View& first, const View& second) {
  return first.storage().data() == second.storage().data() && first.offset() == second.offset() &&
         TensorSpec::of(first) == TensorSpec::of(second);
}

MutableView view_of(const Program::Argument& argument, std::byte* first_byte) {
  const auto& [dtype, shape, strides] = argument.spec;
  return {std::span(first_byte, argument.bytes), dtype, shape, strides, argument.offset};
}

}  // namespace

int64_t Program::workspace_bytes() const {
  return add_scratch(plan.scratch_bytes, cache_line_bytes);
}

void Program::run(std::span<std::byte* const> data, std::byte* workspace) const {
  std::vector<Buffer> buffers;
  if (workspace == nullptr && plan.scratch_bytes > 0) {
    workspace = buffers.emplace_back(workspace_bytes()).data();
  }

  std::vector<MutableView> given;
  given.reserve(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    given.push_back(view_of(arguments[index], data[index] + arguments[index].start));
  }

  // Addresses may change with every launch, so only now is it known which tensors overlap.
  const auto would_be_overwritten = [&](const View& read) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (arguments[index].access != Access::read &&
          !(works_in_place && is_same_view(read, given[index])) && overlap(read, given[index])) {
        return true;
      }
    }
    return false;
  };

  std::vector<View> inputs;
  std::vector<MutableView> outputs;
  for (size_t index = 0; index < arguments.size(); ++index) {
    MutableView view = given[index];
    if (arguments[index].access == Access::read && would_be_overwritten(view)) {
      std::byte* const aside = buffers.emplace_back(view.storage().size()).data();
      std::ranges::copy(view.storage(), aside);
      view = view_of(arguments[index], aside);
    }
    arguments[index].is_output ? outputs.push_back(view) : inputs.push_back(view);
  }
  plan.run({inputs, outputs, next_cache_line(workspace)});
}

}  // namespace stridewise::ascend::operators
