// Gathers the rows of this folder's files.

#include <algorithm>

#include "core/check.h"
#include "graph/ir/schema.h"

namespace stridewise::graph {

std::span<const Operator> attention_operators();
std::span<const Operator> control_flow_operators();
std::span<const Operator> conv_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> matmul_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> pad_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> fused_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resample_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> view_operators();

std::span<const Operator* const> all_operators() {
  static const std::vector<const Operator*> rows = [] {
    std::vector<const Operator*> all;
    for (const std::span<const Operator> family :
         {attention_operators(), control_flow_operators(), conv_operators(),
          elementwise_operators(), indexing_operators(), matmul_operators(),
          normalization_operators(), pad_operators(), quantization_operators(), fused_operators(),
          random_operators(), recurrent_operators(), reduction_operators(), resample_operators(),
          sampling_operators(), selection_operators(), shape_operators(), signal_operators(),
          view_operators()}) {
      for (const Operator& row : family) {
        all.push_back(&row);
      }
    }
    std::ranges::sort(all, {}, &Operator::op);
    STRIDEWISE_DCHECK(static_cast<size_t>(all.back()->op) == all.size() - 1);
    return all;
  }();
  return rows;
}

}  // namespace stridewise::graph
