#include "core/overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "core/small_views.h"

namespace stridewise {
namespace {

// The half-bytes that a view's elements occupy, counted from `origin`.
std::set<int64_t> half_bytes(const View& view, const std::byte* origin) {
  const int width = element_bits(view.dtype()) / 4;
  std::set<int64_t> occupied;
  for (const int64_t offset : offsets(view)) {
    for (int half = 0; half < width; ++half) {
      occupied.insert((view.storage().data() - origin) * 2 + offset * width + half);
    }
  }
  return occupied;
}

// Overlap looks only at addresses, so a large view needs no memory behind it.
View unbacked(const Dims& shape) {
  static const float first = 0;
  return View::from_pointer(&first, DType::float32, shape);
}

TEST(OverlapsItself, AgreesWithListingTheElements) {
  const std::vector<std::byte> storage(SmallViews::storage_bytes);
  SmallViews random;
  int overlapping = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const View view = random.view(storage);
    const std::vector<int64_t> elements = offsets(view);
    const bool expected = std::set(elements.begin(), elements.end()).size() < elements.size();

    ASSERT_EQ(overlaps_itself(view), expected) << describe_layout(view);
    overlapping += expected ? 1 : 0;
  }
  EXPECT_GT(overlapping, 500);
}

TEST(OverlapsItself, TellsCollisionsFromInterleaving) {
  const std::array<float, 8> storage{};
  EXPECT_TRUE(overlaps_itself(View(storage, {2, 2}, Dims{0, 1})));
  EXPECT_TRUE(overlaps_itself(View(storage, {2, 2}, Dims{1, 1})));
  EXPECT_TRUE(overlaps_itself(View(storage, {int64_max}, Dims{0})));
  EXPECT_FALSE(overlaps_itself(View(storage, {3, 2}, Dims{2, 3})));
}

TEST(Overlap, AgreesWithListingTheBits) {
  constexpr std::array dtypes = {DType::float4_e2m1, DType::uint8, DType::float16, DType::float64};
  const std::vector<std::byte> storage(SmallViews::storage_bytes + 16);
  SmallViews random;
  const auto random_view = [&] {
    const auto unaligned = std::span(storage).subspan(random.between(0, 16));
    return random.view(unaligned, dtypes[random.between(0, 3)]);
  };

  int overlapping = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const View first = random_view();
    const View second = random_view();
    std::set<int64_t> all = half_bytes(first, storage.data());
    std::set<int64_t> shared = half_bytes(second, storage.data());
    all.merge(shared);

    ASSERT_EQ(overlap(first, second), !shared.empty())
        << describe_layout(first) << " and " << describe_layout(second);
    overlapping += shared.empty() ? 0 : 1;
  }
  EXPECT_GT(overlapping, 400);
}

TEST(FindOverlap, AgreesWithTryingEveryPair) {
  const std::vector<std::byte> storage(4 * SmallViews::storage_bytes);
  SmallViews random;

  int found = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    // Every other trial has the columns of a matrix, which interleave, and one view more.
    std::vector<View> views = {random.view(std::span(storage).subspan(random.between(0, 200)))};
    for (int64_t index = 0; index < 12; ++index) {
      views.push_back(trial % 2 == 0 ? View(storage, DType::uint8, 2, 40, 60 + index)
                                     : random.view(std::span(storage).subspan(index * 150)));
    }
    std::vector<const View*> pointers(views.size());
    std::ranges::transform(views, pointers.begin(), [](const View& view) { return &view; });

    const auto first_written = static_cast<size_t>(random.between(0, 12));
    bool any = false;
    for (size_t second = first_written; second < views.size(); ++second) {
      for (size_t first = 0; first < second; ++first) {
        any = any || overlap(views[first], views[second]);
      }
    }

    const auto pair = find_overlap(pointers, first_written);
    ASSERT_EQ(pair.has_value(), any);
    if (pair) {
      ASSERT_TRUE(pair->first < pair->second && pair->second >= first_written);
      ASSERT_TRUE(overlap(views[pair->first], views[pair->second]));
      ++found;
    }
  }
  EXPECT_GT(found, 100);
  EXPECT_LT(found, 1400);
}

TEST(Overlap, SeparatesThePartsOfALargeImage) {
  const View image = unbacked({50'000, 50'000, 4});
  EXPECT_FALSE(overlap(image.slice(2, {0, 1}), image.slice(2, {1, 4})));
  EXPECT_FALSE(overlap(image.slice(1, {0, 20'000}), image.slice(1, {.start = 20'000})));
  EXPECT_TRUE(overlap(image.slice(1, {0, 20'001}), image.slice(1, {.start = 20'000})));
}

TEST(Overlap, SeparatesLongViewsThatInterleaveAtDifferentSteps) {
  const View line = unbacked({int64_t{1} << 32});
  const View even = line.slice(0, {.step = 2});
  EXPECT_FALSE(overlap(even, line.slice(0, {.start = 1, .step = 4})));
  EXPECT_TRUE(overlap(even, line.slice(0, {.start = 1, .step = 3})));
}

}  // namespace
}  // namespace stridewise
