#include "graph/plan/key.h"

#include <algorithm>

#include "stridewise/copy.h"
#include "stridewise/runtime.h"

namespace stridewise::graph {
namespace {

bool have_same_bits(const View& left, const View& right) {
  bool same = true;
  for_each_index(left.shape(), [&](const Dims& index) {
    same = same && left.at(index).code() == right.at(index).code();
  });
  return same;
}

}  // namespace

PlanQuery::PlanQuery(const Stage& its_stage, std::span<const View> its_inputs)
    : stage(its_stage), inputs(its_inputs), threads(num_threads()), isa(active_isa()) {
  for (const View& input : inputs) {
    for (const int64_t size : input.shape()) {
      hash_of_shapes = hash_of_shapes * 1'000'003 + size;
    }
  }
}

PlanKey::PlanKey(const PlanQuery& query)
    : threads_(query.threads), isa_(query.isa), hash_of_shapes_(query.hash_of_shapes) {
  inputs_.reserve(query.inputs.size());
  for (size_t position = 0; position < query.inputs.size(); ++position) {
    const View& input = query.inputs[position];
    inputs_.push_back({planned_spec(input), std::nullopt});
    if (query.stage.inputs[position].is_read) {
      inputs_.back().data = copy(input);
    }
  }
}

bool PlanKey::operator==(const PlanQuery& query) const {
  const auto matches = [](const Input& planned, const View& given) {
    return planned.spec == planned_spec(given) &&
           (!planned.data || have_same_bits(*planned.data, given));
  };
  return hash_of_shapes_ == query.hash_of_shapes && threads_ == query.threads &&
         isa_ == query.isa &&
         std::equal(inputs_.begin(), inputs_.end(), query.inputs.begin(), matches);
}

}  // namespace stridewise::graph
