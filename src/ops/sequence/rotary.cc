#include "ops/sequence/rotary.h"

#include "ops/compose/loops.h"
#include "ops/index/gather.h"

namespace stridewise {
namespace {

// As dense `[batch or 1, tokens, pairs]`.
Placeholder table_for_tokens(Composer& composer, Placeholder table,
                             const OptionalPlaceholder& positions, const Dims& wanted,
                             std::string_view name) {
  if (positions && table.rank() == 2) {
    table = gather_slabs(composer, table,
                         composer.reshape(*positions, unsqueezed_shape(positions->shape, {-1})), 0);
  }
  if (table.rank() != 3 || table.shape[2] < wanted[2] || table.shape[1] != wanted[1] ||
      (table.shape[0] != wanted[0] && table.shape[0] != 1)) {
    fail(name, " must give shape ", wanted, " for these tokens, got ", table.shape);
  }
  return composer.dense(table.slice(2, {0, wanted[2]}), compute_type(table.dtype))
      .broadcast_to(wanted);
}

template <class T, bool IsInterleaved>
void turn_pairs(const T* x, const T* cosines, const T* sines, int64_t pairs, T* __restrict out) {
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const int64_t first = IsInterleaved ? 2 * pair : pair;
    const int64_t second = IsInterleaved ? first + 1 : first + pairs;
    out[first] = x[first] * cosines[pair] - x[second] * sines[pair];
    out[second] = x[first] * sines[pair] + x[second] * cosines[pair];
  }
}

// `x` and the output are dense, with either the heads or the tokens next to the features.
template <class T, bool IsInterleaved>
void turn_heads(const Operands& operands) {
  const Dims& shape = operands.inputs[0].shape();
  const Dims& strides = operands.inputs[0].strides();
  const int64_t pairs = operands.inputs[1].shape()[2];
  const int threads = threads_for(0.3 * operands.inputs[0].size());
  const int inner = shape[1] > 1 && strides[1] == shape[3] ? 1 : 2;
  const int outer = 3 - inner;
  for_each_item(shape[0] * shape[outer], threads, [&](int64_t number, int /*worker*/) {
    const int64_t entry = number / shape[outer];
    const T* cosines = input_as<T>(operands, 1) + entry * operands.inputs[1].strides()[0];
    const T* sines = input_as<T>(operands, 2) + entry * operands.inputs[2].strides()[0];
    const int64_t start = entry * strides[0] + number % shape[outer] * strides[outer];
    const T* x = input_as<T>(operands, 0) + start;
    T* out = output_as<T>(operands) + start;
    for (int64_t row = 0; row < shape[inner]; ++row, x += shape[3], out += shape[3]) {
      const int64_t angles = (inner == 2 ? row : number % shape[outer]) * pairs;
      turn_pairs<T, IsInterleaved>(x, cosines + angles, sines + angles, pairs, out);
      std::copy(x + 2 * pairs, x + shape[3], out + 2 * pairs);
    }
  });
}

}  // namespace

Placeholder rotate_features(Composer& composer, const Placeholder& x, const Placeholder& cosines,
                            const Placeholder& sines, const OptionalPlaceholder& positions,
                            const RotaryOptions& options) {
  const DType dtype = real_type(x, "x");
  if (x.rank() != 4) {
    fail("x must have three or four axes, got shape ", x.shape);
  }
  const int64_t features = options.features == 0 ? x.shape[3] : options.features;
  if (features < 0 || features > x.shape[3] || features % 2 != 0) {
    fail("an even number of a head's ", x.shape[3], " features must turn, got ", features);
  }
  expect_type_of(x, cosines, "cos_cache");
  expect_type_of(x, sines, "sin_cache");

  const Dims wanted = {x.shape[0], x.shape[2], features / 2};
  const Dims order = x.strides[1] < x.strides[2] ? Dims{0, 2, 1, 3} : all_axes(4);
  const std::vector<OptionalPlaceholder> inputs = {
      composer.dense(x.permute(order), dtype).permute(order),
      table_for_tokens(composer, cosines, positions, wanted, "cos_cache"),
      table_for_tokens(composer, sines, positions, wanted, "sin_cache")};
  const Placeholder out = composer.temporary(dtype, permuted(x.shape, order)).permute(order);
  with_real_type(dtype, [&]<class T>(T) {
    composer.add_step(options.is_interleaved ? turn_heads<T, true> : turn_heads<T, false>, inputs,
                      {out});
  });
  return out;
}

}  // namespace stridewise
