// The pad engine against its reference, from random views into random views.

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "ops/pad/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class PadProperty : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(PadProperty);

DType any_dtype(Random& random) {
  return static_cast<DType>(random.between(0, dtype_count - 1));
}

// One type of each size, which is all that the engine sees.
DType any_size_dtype(Random& random) {
  return random.pick(
      {DType::float4_e2m1, DType::uint8, DType::float16, DType::float32, DType::int64});
}

Padding any_padding(Random& random, int64_t size, PadMode mode, int64_t widest) {
  if (random.one_in(3) || (size == 0 && mode != PadMode::constant)) {
    return 0;
  }

  // Constant mode may crop more than the whole axis on one side; the others must keep an element.
  const int64_t deepest = mode == PadMode::constant ? size + 2 : (size - 1) / 2;
  const auto side = [&] { return random.between(random.one_in(4) ? -deepest : 0, widest); };
  const int64_t before = side();
  return {before, std::max(side(), -size - before)};
}

void check_pad(Random& random, const Dims& shape, DType dtype, int64_t widest_pad) {
  const PadOptions options = {.mode = random.pad_mode(), .value = random.element(dtype)};
  Pads pads;
  std::string trace;
  for (const int64_t size : shape) {
    pads.push_back(any_padding(random, size, options.mode, widest_pad));
    trace += concatenate(" (", pads.back().before, ", ", pads.back().after, ")");
  }

  const GuardedView x = random.input(shape, dtype);
  const Tensor expected = reference_pad(x, pads, options);
  const GuardedView out = random.output(expected.shape(), dtype);
  const std::vector<std::byte> before = storage_of(out);

  set_num_threads(static_cast<int>(random.between(1, 3)));
  pad_into(out, x, pads, options);
  ASSERT_TRUE(wrote_exactly(out, expected, before))
      << describe(x) << " " << to_string(options.mode) << trace;
}

TEST_P(PadProperty, SmallTensorsOfEveryRankAndType) {
  Random random(1);
  for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) {
    const int64_t rank = random.between(1, max_rank);
    Dims shape;
    while (shape.size() < rank) {
      shape.push_back(random.one_in(40) ? 0 : random.between(1, rank <= 3 ? 9 : rank <= 5 ? 4 : 2));
    }
    check_pad(random, shape, any_dtype(random), rank <= 2 ? 25 : rank <= 4 ? 3 : 1);
  }
}

TEST_P(PadProperty, RowsOfEveryLength) {
  Random random(2);
  for (int trial = 0; trial < 1200 && !HasFailure(); ++trial) {
    check_pad(random, {random.between(1, 4), trial % 300 + 1}, any_size_dtype(random), 70);
  }
}

TEST_P(PadProperty, ManyShortRows) {
  Random random(3);
  for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) {
    const Dims shape = {random.between(1, 2), random.between(30, 90), random.between(1, 7)};
    check_pad(random, shape, any_size_dtype(random), 2);
  }
}

TEST_P(PadProperty, TensorsOfManyTiles) {
  Random random(4);
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const Dims shape = random.pick<Dims>({{random.between(100'000, 200'000)},
                                          {random.between(200, 500), random.between(200, 500)},
                                          {3, random.between(20'000, 40'000)},
                                          {random.between(20'000, 40'000), 3},
                                          {2, random.between(30, 70), 33, random.between(20, 40)}});
    check_pad(random, shape, any_size_dtype(random), 3);
  }
}

TEST_P(PadProperty, CopiesBetweenLayouts) {
  Random random(5);
  for (int trial = 0; trial < 600 && !HasFailure(); ++trial) {
    const Dims shape = {random.between(1, 2), random.one_in(3) ? 3 : random.between(1, 70),
                        random.between(1, 70)};
    const GuardedView x = random.input(shape, any_size_dtype(random));
    const GuardedView out = random.output(shape, x.dtype());
    const std::vector<std::byte> before = storage_of(out);

    copy_into(out, x);
    ASSERT_TRUE(wrote_exactly(out, x, before)) << describe(x);
  }
}

}  // namespace
}  // namespace stridewise::testing
