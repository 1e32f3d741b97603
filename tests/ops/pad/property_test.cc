// The pad engine against its reference, from random views into random views.

#include "support/checks.h"
#include "support/pad_case.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class PadProperty : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(PadProperty);

void check_pad(Random& random, const Dims& shape, DType dtype, int64_t widest_pad) {
  const PadCase task(random, shape, dtype, widest_pad);
  set_num_threads(static_cast<int>(random.between(1, 3)));
  pad_into(task.out, task.x, task.pads, task.options);
  ASSERT_TRUE(task.is_done());
}

TEST_P(PadProperty, SmallTensorsOfEveryRankAndType) {
  Random random(1);
  for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) {
    const Dims shape = small_shape(random);
    check_pad(random, shape, any_dtype(random), widest_small_pad(shape));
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
