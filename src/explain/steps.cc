#include "explain/steps.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "graph/ir/fusion.h"
#include "runtime/memory.h"

namespace stridewise::explain {
namespace {

bool is_stored_as(graph::Storage::Kind kind, const graph::Plan& plan, graph::StorageId storage) {
  return storage != graph::no_storage && plan.storages[storage].kind == kind;
}

// A part may be a fusion itself.
void list_parts(const graph::Node& node, std::vector<std::string>& operators) {
  for (const graph::Node& part : parts_of(node)) {
    if (parts_of(part).empty()) {
      operators.emplace_back(label_of(part));
    }
    list_parts(part, operators);
  }
}

}  // namespace

std::string partial_type_and_shape(const OutputInfo& tensor) {
  std::string sizes;
  for (const int64_t size : tensor.shape) {
    sizes += concatenate(sizes.empty() ? "" : ", ", size == unknown_rank   ? "..."
                                                    : size == unknown_size ? "?"
                                                                           : concatenate(size));
  }
  return concatenate(tensor.dtype, "[", sizes, "]");
}

double bytes_moved(const graph::Plan& plan, const graph::PlannedStep& step) {
  double bytes = 0;
  for (const auto* operands : {&step.inputs, &step.outputs}) {
    for (const graph::Location& operand : *operands) {
      if (!is_stored_as(graph::Storage::Kind::known, plan, operand.storage)) {
        bytes += static_cast<double>(byte_count(operand.spec.shape, operand.spec.dtype));
      }
    }
  }
  return bytes;
}

// A chain of bands has no node, and its type joins those of its layers.
bool is_fused(const graph::PlannedStep& step) {
  return step.node != nullptr ? step.node->fusion != nullptr
                              : step.type.find('+') != std::string::npos;
}

std::vector<std::string> replaced_operators(const graph::PlannedStep& step) {
  std::vector<std::string> operators;
  if (step.node != nullptr) {
    list_parts(*step.node, operators);
  }
  return operators;
}

std::vector<Life> arena_lives(const graph::Plan& plan) {
  std::map<graph::StorageId, Interval> found;
  for (int64_t number = 0; number < std::ssize(plan.steps); ++number) {
    const auto use = [&](graph::StorageId storage) {
      if (is_stored_as(graph::Storage::Kind::arena, plan, storage) &&
          plan.storages[storage].bytes > 0) {
        found.try_emplace(storage, Interval{number}).first->second.last = number;
      }
    };
    const graph::PlannedStep& planned = plan.steps[number];
    std::ranges::for_each(planned.inputs, use, &graph::Location::storage);
    std::ranges::for_each(planned.outputs, use, &graph::Location::storage);
    use(planned.scratch);
  }

  std::vector<Life> lives;
  lives.reserve(found.size());
  for (const auto& [storage, steps] : found) {
    lives.push_back({storage, steps});
  }
  return lives;
}

}  // namespace stridewise::explain
