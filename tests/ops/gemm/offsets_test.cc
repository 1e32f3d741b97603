#include "ops/gemm/offsets.h"

#include <gmock/gmock.h>

#include "core/shape.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;

TEST(Offsets, ShorterTablesShareALongerOne) {
  const OffsetTable longer = even_offsets(100, -7);
  const OffsetTable shorter = even_offsets(3, -7);
  EXPECT_EQ(shorter.data(), longer.data());
  EXPECT_THAT(shorter, ElementsAre(0, -7, -14));
  EXPECT_EQ(even_offsets(1000, -7)[999], -6993);
  EXPECT_EQ(longer[99], -693);
}

TEST(Offsets, StridesKeepTheirOwnTables) {
  std::vector<OffsetTable> tables(3000);
  for (int64_t stride = 0; stride < std::ssize(tables); ++stride) {
    tables[stride] = even_offsets(3, stride);
  }
  for (int64_t stride = 0; stride < std::ssize(tables); ++stride) {
    ASSERT_THAT(tables[stride], ElementsAre(0, stride, 2 * stride));
  }
}

TEST(Offsets, FollowTheStridesWhetherOrNotAxesJoin) {
  for_each_index({3, 3, 3, 7, 7, 4}, [](const Dims& choice) {
    const Dims extents = {choice[0] + 1, choice[1] + 1, choice[2] + 1};
    const Dims strides = {choice[3], choice[4], choice[5] - 1};
    std::vector<int64_t> expected;
    bool counts_up = true;
    for_each_index(extents, [&](const Dims& at) {
      expected.push_back(at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2]);
      counts_up = counts_up && expected.back() == std::ssize(expected) - 1;
    });

    const OffsetTable table = offset_table(extents, strides, 3);
    ASSERT_THAT(table, ElementsAreArray(expected));
    ASSERT_EQ(table.is_contiguous(), counts_up);
  });
}

}  // namespace
}  // namespace stridewise::testing
