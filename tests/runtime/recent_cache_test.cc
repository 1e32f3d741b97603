#include "runtime/recent_cache.h"

#include <gtest/gtest.h>

namespace stridewise::testing {
namespace {

TEST(RecentCache, DropsTheOldestBeforeItMakesAnother) {
  RecentCache<int, int> cache(2);
  const auto get = [&](int key) {
    return std::weak_ptr(cache.get(key, [&] { return std::make_shared<const int>(key); }));
  };
  const auto first = get(1);
  const auto second = get(2);
  EXPECT_EQ(get(1).lock(), first.lock());

  cache.get(3, [&] {
    EXPECT_TRUE(second.expired());
    return std::make_shared<const int>(3);
  });
  EXPECT_FALSE(first.expired());
  EXPECT_EQ(cache.size(), 2);
}

}  // namespace
}  // namespace stridewise::testing
