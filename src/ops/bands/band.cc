#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"
#include "ops/bands/chain.h"

namespace stridewise {
namespace {

// `rows` rows of one image, where they lie in the whole tensor.
TensorSpec part_of(const TensorSpec& whole, int64_t rows) {
  TensorSpec part = whole;
  part.shape[0] = 1;
  part.shape[2] = rows;
  return part;
}

// The same in scratch memory.
TensorSpec held_part_of(const TensorSpec& whole, int64_t rows) {
  return TensorSpec::dense(whole.dtype, part_of(whole, rows).shape,
                           layout_like(whole.shape, whole.strides));
}

}  // namespace

// Works backwards, since a layer must give the rows that the next one reads.
Band::Band(Chain chain, int64_t index, int64_t count) : chain_(chain) {
  STRIDEWISE_DCHECK(chain.size() <= longest_chain);
  const Wide all_rows = chain.back().specs.out.shape[2];
  const auto first = static_cast<int64_t>(all_rows * index / count);
  Rows rows = {first, static_cast<int64_t>(all_rows * (index + 1) / count) - first};

  for (size_t layer = chain.size(); layer-- > 0;) {
    const Axis& axis = chain[layer].rows;
    const int64_t start = axis.position(rows.first, 0) - axis.padding.before;
    const int64_t span = axis.position(rows.count - 1, axis.kernel - 1) + 1;
    const Padding padding = {std::max<int64_t>(-start, 0),
                             std::max<int64_t>(start - axis.size + span, 0)};
    layers_[layer] = {
        {start + padding.before, span - padding.before - padding.after}, rows, padding};
    rows = input(layer);
  }
}

LayerPart Band::part(size_t layer) const {
  const auto& [x, out, residual] = chain_[layer].specs;
  const int64_t rows = output(layer).count;
  return {{(layer == 0 ? part_of : held_part_of)(x, input(layer).count),
           (layer + 1 == chain_.size() ? part_of : held_part_of)(out, rows),
           residual ? std::optional(part_of(*residual, rows)) : std::nullopt},
          layers_[layer].padding};
}

}  // namespace stridewise
