// Turns the checks on, whatever the build.
#undef NDEBUG

#include "core/check.h"

#include <gtest/gtest.h>

namespace stridewise {
namespace {

TEST(CheckDeathTest, AbortsAndNamesTheConditionOnlyIfItIsFalse) {
  int evaluations = 0;
  STRIDEWISE_DCHECK(++evaluations == 1);
  EXPECT_EQ(evaluations, 1);
  EXPECT_DEATH(STRIDEWISE_DCHECK(evaluations > 1), "check_test.cc:.*: evaluations > 1");
}

}  // namespace
}  // namespace stridewise
