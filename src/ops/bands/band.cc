#include <algorithm>

#include "core/arithmetic.h"
#include "ops/bands/chain.h"

namespace stridewise {
namespace {

// `rows` rows of one image, where they lie in the whole tensor.
TensorSpec part_of(TensorSpec whole, int64_t rows) {
  whole.shape[0] = 1;
  whole.shape[2] = rows;
  return whole;
}

// The same in scratch memory.
TensorSpec held_part_of(const TensorSpec& whole, int64_t rows) {
  return TensorSpec::dense(whole.dtype, part_of(whole, rows).shape,
                           layout_like(whole.shape, whole.strides));
}

}  // namespace

// Works backwards, since a layer must give the rows that the next one reads.
Band::Band(Chain chain, int64_t index, int64_t count) : parts(chain.size()) {
  const Wide all_rows = chain.back().specs.out.shape[2];
  first_input_row = first_output_row = static_cast<int64_t>(all_rows * index / count);
  int64_t rows = static_cast<int64_t>(all_rows * (index + 1) / count) - first_output_row;

  for (size_t layer = chain.size(); layer-- > 0;) {
    const Axis& axis = chain[layer].rows;
    const int64_t start = axis.position(first_input_row, 0) - axis.padding.before;
    const int64_t span = axis.position(rows - 1, axis.kernel - 1) + 1;
    const Padding padding = {std::max<int64_t>(-start, 0),
                             std::max<int64_t>(start - axis.size + span, 0)};
    const int64_t input_rows = span - padding.before - padding.after;

    const auto& [x, out, residual] = chain[layer].specs;
    parts[layer] = {{layer == 0 ? part_of(x, input_rows) : held_part_of(x, input_rows),
                     layer + 1 == chain.size() ? part_of(out, rows) : held_part_of(out, rows),
                     residual ? std::optional(part_of(*residual, rows)) : std::nullopt},
                    padding};
    first_input_row = start + padding.before;
    rows = input_rows;
  }
}

}  // namespace stridewise
