#include "ops/signal/random.h"

#include <numbers>
#include <random>

#include "kernels/signal/random.h"
#include "ops/compose/loops.h"
#include "ops/normalize/softmax.h"
#include "ops/reduce/cumulative.h"

namespace stridewise {
namespace {

using RandomBlock = std::array<float, kernels::random_block>;

uint64_t seed_from_system() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

// Box and Muller's way: each pair of uniform numbers is a radius and an angle.
void make_normal(RandomBlock& block) {
  constexpr int64_t half = kernels::random_block / 2;
  const auto apply = [](float* row, const Unary& function) {
    apply_to_row(function.function(DType::float32), row, half);
  };

  using enum Unary::Kind;
  float* const radii = block.data();
  float* const sines = radii + half;
  for (const Unary& step : {Unary{affine, -1, 1}, {log}, {affine, -2}, {sqrt}}) {
    apply(radii, step);
  }
  apply(sines, {affine, 2 * std::numbers::pi});
  float cosines[half];
  std::copy_n(sines, half, cosines);
  apply(sines, {sin});
  apply(cosines, {cos});
  for (int64_t pair = 0; pair < half; ++pair) {
    sines[pair] *= radii[pair];
    radii[pair] *= cosines[pair];
  }
}

}  // namespace

RandomStream::RandomStream(std::optional<uint64_t> seed)
    : state_(seed ? *seed : seed_from_system()) {}

// The generator needs only that keys differ. This odd step keeps the streams of near seeds apart.
uint64_t RandomStream::next_key() {
  return state_.fetch_add(0x9E3779B97F4A7C15, std::memory_order_relaxed);
}

Placeholder draw(Composer& composer, const SharedStream& stream, const Dims& shape,
                 const Distribution& distribution) {
  const Placeholder out = composer.temporary(DType::float32, shape);
  const MapFunction rescale =
      Unary{Unary::Kind::affine, distribution.scale, distribution.shift}.function(out.dtype);
  const auto write = [=, size = out.size()](const Operands& operands) {
    const uint64_t key = stream->next_key();
    for_each_item(divide_up(size, kernels::random_block), threads_for(size),
                  [&](int64_t number, int) {
                    RandomBlock block;
                    kernels::table<kernels::RandomKernels>().uniform(key, number, block.data());
                    if (distribution.is_normal) {
                      make_normal(block);
                    }
                    const int64_t first = number * kernels::random_block;
                    rescale.kernel({{block.data()},
                                    output_as<float>(operands) + first,
                                    std::min(kernels::random_block, size - first),
                                    rescale.constants});
                  });
  };
  composer.add_step(write, {}, {out});
  return out;
}

Placeholder draw_flags(Composer& composer, const SharedStream& stream, const Placeholder& chances) {
  real_type(chances, "x");
  return composer.binary(Binary::less, draw(composer, stream, chances.shape),
                         composer.as_type(chances, DType::float32));
}

Placeholder draw_classes(Composer& composer, const SharedStream& stream, const Placeholder& logits,
                         int64_t count) {
  if (logits.rank() != 2 || logits.shape[1] == 0 || count < 0) {
    fail("x must have shape [N, classes], and sample_size must not be negative; got ", logits.shape,
         " and ", count);
  }
  const int64_t classes = logits.shape[1];
  const Placeholder reals = composer.as_type(logits, real_type(logits, "x"));
  const Placeholder chances = composer.temporary(reals.dtype, logits.shape);
  composer.add_step(SoftmaxPlan(reals, {}, chances), {reals}, {chances});
  const Placeholder totals =
      accumulate(composer, composer.as_type(chances, DType::float64), {.axis = 1});

  const Placeholder out = composer.temporary(DType::int64, {logits.shape[0], count});
  const auto search = [=, size = out.size()](const Operands& operands) {
    for_each_item(size, threads_for(30.0 * size), [&](int64_t sample, int /*worker*/) {
      const double* row = input_as<double>(operands, 0) + sample / count * classes;
      const double target = input_as<float>(operands, 1)[sample] * row[classes - 1];
      output_as<int64_t>(operands)[sample] = std::upper_bound(row, row + classes - 1, target) - row;
    });
  };
  composer.add_step(search, {totals, draw(composer, stream, out.shape)}, {out});
  return out;
}

DroppedOut drop_out(Composer& composer, const SharedStream& stream, const Placeholder& x,
                    double ratio) {
  if (!(ratio >= 0 && ratio < 1)) {
    fail("ratio must be at least 0 and less than 1, got ", Scalar(ratio));
  }
  const DType dtype = real_type(x, "x");
  const Placeholder mask = draw_flags(
      composer, stream, composer.scalar(1 - ratio, DType::float32).broadcast_to(x.shape));
  const Placeholder factors =
      composer.unary({Unary::Kind::affine, 1 / (1 - ratio)}, composer.as_type(mask, dtype));
  return {composer.binary(Binary::multiply, composer.as_type(x, dtype), factors), mask};
}

}  // namespace stridewise
