// A prepared convolution over its life: new inputs, other threads, other processes.

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "ops/conv/cases.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

using ::testing::ExitedWithCode;

class ConvReuse : public ::testing::Test {
 protected:
  void TearDown() override { set_num_threads(0); }
};

bool is_all(const View& view, float value) {
  return to_vector<float>(view) == std::vector<float>(view.size(), value);
}

bool ones_give_144() {
  return is_all(
      conv(Tensor::full({2, 16, 64, 64}, 1), Tensor::full({16, 16, 3, 3}, 1), {}, {.strict = true}),
      144);
}

TEST_F(ConvReuse, KeepsNothingFromEarlierInputs) {
  const Conv layer(row({1, 1}), {}, {.pads = 1});
  const Tensor first = row({1, 2, 3});
  EXPECT_EQ(to_string(layer(first)), "[[[1, 3, 5, 3]]]");
  EXPECT_EQ(to_string(layer(row({4, 5, 6}))), "[[[4, 9, 11, 6]]]");
  EXPECT_EQ(to_string(layer(row({1, 2, 3, 4, 5}))), "[[[1, 3, 5, 7, 9, 5]]]");
}

TEST_F(ConvReuse, OnlyAOneOffCallSeesOverwrittenWeights) {
  const Tensor x = row({1, 2});
  const Tensor w = row({2});
  const Conv layer(w);
  EXPECT_EQ(to_string(conv(x, w)), "[[[2, 4]]]");

  w.set({0, 0, 0}, 3);
  EXPECT_EQ(to_string(conv(x, w)), "[[[3, 6]]]");
  EXPECT_EQ(to_string(layer(x)), "[[[2, 4]]]");
}

TEST_F(ConvReuse, MemoryStopsGrowingOverEndlessShapes) {
  const Conv layer(row({1, 1}));
  const Tensor ones = Tensor::full({1, 1, 20'000}, 1);
  const auto bytes_in_use_after = [&](int64_t first, int64_t last) {
    for (int64_t length = first; length <= last; ++length) {
      const Tensor out = layer(ones.slice(2, {.stop = length}));
      const auto* values = static_cast<const float*>(out.data());

      // Equal to itself shifted by one, so all of it is the first value.
      EXPECT_TRUE(values[0] == 2 && std::memcmp(values, values + 1, (length - 2) * 4) == 0)
          << length;
    }
    release_cached_memory();
    return static_cast<int64_t>(mallinfo2().uordblks);
  };

  const int64_t halfway = bytes_in_use_after(2, 10'000);
  EXPECT_LT(bytes_in_use_after(10'001, 20'000) - halfway, 1 << 20);
}

TEST_F(ConvReuse, GivesTheSameBitsOnAnyThreadCount) {
  Random random(1);
  const Tensor x = Tensor::empty({4, 32, 9, 9});
  const Tensor w = Tensor::empty({8, 32, 3, 3});
  random.fill_uniform(x);
  random.fill_uniform(w);

  const std::vector<std::byte> first = storage_of(conv(x, w));
  for (const int threads : {1, 1, 2, 2, 3, 3}) {
    set_num_threads(threads);
    EXPECT_TRUE(storage_of(conv(x, w)) == first) << threads;
  }
}

TEST_F(ConvReuse, ServesManyThreadsAtOnce) {
  const Conv layer(Tensor::full({16, 16, 3, 3}, 1), {}, {.strict = true});
  std::vector<std::jthread> callers;
  for (int caller = 1; caller <= 4; ++caller) {
    callers.emplace_back([&layer, caller] {
      for (int64_t size = 3; size < 40; ++size) {
        const Layout layout = size % 2 == 0 ? Layout::row_major : Layout::channels_last;
        const Tensor x = Tensor::full({1, 16, size, size}, caller, DType::float32, layout);
        EXPECT_TRUE(is_all(layer(x), 144.0F * static_cast<float>(caller)));
      }
    });
  }
}

TEST_F(ConvReuse, RunsInAChildForkedAfterThreadsRan) {
  set_num_threads(2);
  EXPECT_TRUE(ones_give_144());
  EXPECT_EXIT(_exit(ones_give_144() ? 0 : 1), ExitedWithCode(0), "");
  EXPECT_TRUE(ones_give_144());
}

TEST_F(ConvReuse, RunsConfinedToOneProcessor) {
  const auto run_confined = [] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    set_num_threads(0);

    const bool is_right = ones_give_144();
    cpu_set_t after;
    sched_getaffinity(0, sizeof(after), &after);
    return is_right && CPU_EQUAL(&one, &after);
  };
  EXPECT_EXIT(_exit(run_confined() ? 0 : 1), ExitedWithCode(0), "");
}

}  // namespace
}  // namespace stridewise::testing
