#include "stridewise/view.h"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <vector>

#include "core/refuses.h"
#include "core/shape.h"
#include "core/small_views.h"

namespace stridewise {
namespace {

constexpr std::array<float, 6> six = {1, 2, 3, 4, 5, 6};

TEST(View, IsRowMajorByDefault) {
  std::vector<int> numbers(18);
  std::iota(numbers.begin(), numbers.end(), 0);
  const View view(numbers, {1, 2, 3, 3});

  EXPECT_EQ(view.dtype(), DType::int32);
  EXPECT_EQ(view.strides(), (Dims{18, 9, 3, 1}));
  EXPECT_EQ(view.offset_of({0, 1, 2, 1}), 16);
  EXPECT_EQ(view.at({0, 1, 2, 1}).as<int>(), 16);
}

TEST(View, StridesCanTranspose) {
  const std::array numbers = {0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_EQ(to_string(View(numbers, {2, 4})), "[[0, 1, 2, 3], [4, 5, 6, 7]]");
  EXPECT_EQ(to_string(View(numbers, {4, 2}, Dims{1, 4})), "[[0, 4], [1, 5], [2, 6], [3, 7]]");
}

TEST(View, RefusesToLeaveItsStorage) {
  EXPECT_TRUE(refuses([] { View(six, {2, 3}, Dims{4, 1}); }, "leaves its storage of 6"));
  EXPECT_TRUE(refuses([] { View(six, {5}, Dims{int64_t{1} << 62}); }, "overflow"));
  EXPECT_TRUE(refuses([] { View(six, {2}, Dims{1}, int64_max); }, "leaves its storage"));
  EXPECT_TRUE(refuses([] { View(six, {2}, Dims{-1}, 0); }, "leaves its storage"));
  EXPECT_TRUE(refuses([] { View(six, {2}, Dims{int64_min}, int64_min); }, "leaves its storage"));
  EXPECT_TRUE(refuses([] { View(six, {0}, Dims{1}, 7); }, "offset 7"));
}

TEST(View, RefusesMalformedShapes) {
  EXPECT_TRUE(refuses([] { View(six, {2, -3}); }, "negative size"));
  EXPECT_TRUE(refuses([] { View(six, {2, 3}, Dims{1}); }, "needs 2 strides"));
  EXPECT_TRUE(refuses([] { View(six, {1, 1, 1, 1, 1, 1, 1, 1, 1}); }, "at most 8 axes, got 9"));
  EXPECT_TRUE(refuses([] { View(six, {int64_max, 2}, Dims{0, 0}); }, "too large"));
  EXPECT_TRUE(refuses([] { View(six, {0, int64_max, 2}); }, "too large"));
}

TEST(View, ExistsExactlyWhenEveryElementIsInside) {
  const std::array<std::byte, 30> storage{};
  SmallViews random;
  for (int trial = 0; trial < 3000; ++trial) {
    const auto [dtype, capacity] =
        std::array{std::pair{DType::float4_e2m1, 60}, std::pair{DType::uint8, 30},
                   std::pair{DType::float32, 7}}[trial % 3];
    const Dims shape = random.shape();
    const Dims strides = random.strides(shape);
    const int64_t offset = random.between(-1, capacity + 1);

    bool inside = offset >= 0 && offset <= capacity;
    for (const int64_t element : offsets(shape, strides, offset)) {
      inside = inside && element >= 0 && element < capacity;
    }

    if (inside) {
      ASSERT_NO_THROW(View(storage, dtype, shape, strides, offset)) << trial;
    } else {
      ASSERT_THROW(View(storage, dtype, shape, strides, offset), Error) << trial;
    }
  }
}

TEST(View, AddressesItsElementsAndKnowsIfTheyAreContiguous) {
  const std::vector<std::byte> storage(SmallViews::storage_bytes);
  SmallViews random;
  for (int trial = 0; trial < 1000; ++trial) {
    const View view = random.view(storage);
    SCOPED_TRACE(describe_layout(view));

    std::vector<int64_t> visited;
    for_each_index(view.shape(),
                   [&](const Dims& index) { visited.push_back(view.offset_of(index)); });
    ASSERT_EQ(visited, offsets(view));

    std::vector<int64_t> consecutive(view.size());
    std::iota(consecutive.begin(), consecutive.end(), view.offset());
    ASSERT_EQ(view.is_contiguous(), visited == consecutive);
  }
}

TEST(View, FromPointerSpansWhatTheStridesReach) {
  const View view = View::from_pointer(&six[4], DType::float32, {3}, Dims{-2});
  EXPECT_EQ(to_string(view), "[5, 3, 1]");
  EXPECT_EQ(view.data(), &six[4]);
  EXPECT_EQ(view.storage().size(), 5 * sizeof(float));

  const std::array<uint8_t, 2> packed = {0x21, 0x07};
  EXPECT_EQ(to_string(View::from_pointer(&packed[1], DType::float4_e2m1, {2}, Dims{-1})), "[6, 1]");
  EXPECT_EQ(View::from_pointer(nullptr, DType::float32, {0, 3}).size(), 0);
}

TEST(View, FromPointerRefusesImpossibleMemory) {
  EXPECT_TRUE(refuses([] { View::from_pointer(nullptr, DType::float32, {1}); }, "null"));
  for (const int64_t stride : {int64_max, int64_min, -(int64_t{1} << 54)}) {
    EXPECT_TRUE(refuses([&] { View::from_pointer(&six, DType::float32, {2}, Dims{stride}); },
                        "leaves the address space"));
  }
}

TEST(View, RefusesAnIndexOutsideItsShape) {
  for (const Dims& index : {Dims{2, 0}, Dims{0, -1}, Dims{0}, Dims{0, 0, 0}}) {
    EXPECT_TRUE(refuses([&] { View(six, {2, 3}).at(index); }, "outside shape [2, 3]"));
  }
}

TEST(View, PrintsScalarsEmptyViewsAndTheEndsOfLargeOnes) {
  std::vector<int> numbers(1001);
  std::iota(numbers.begin(), numbers.end(), 0);
  EXPECT_EQ(to_string(View(numbers, {1, 1001})), "[[0, 1, 2, ..., 998, 999, 1000]]");
  EXPECT_EQ(to_string(View(six, {int64_max}, Dims{0})), "[1, 1, 1, ..., 1, 1, 1]");
  EXPECT_EQ(to_string(View(six, Dims{})), "1");
  EXPECT_EQ(to_string(View(six, {int64_max, 0})), "[]");
}

TEST(MutableView, PacksFourBitElementsLowHalfFirst) {
  std::array<uint8_t, 2> bytes = {0xFF, 0xFF};
  const MutableView view(std::as_writable_bytes(std::span(bytes)), DType::float4_e2m1, {3});
  view.set({0}, 0.5);
  view.set({1}, 1);
  view.set({2}, 6);

  EXPECT_EQ(bytes, (std::array<uint8_t, 2>{0x21, 0xF7}));
  EXPECT_EQ(to_string(view), "[0.5, 1, 6]");
}

TEST(MutableView, WritesUnalignedStorageAndNothingOnFailure) {
  alignas(8) std::array<std::byte, 10> bytes{};
  const MutableView view({&bytes[1], 9}, DType::int64, {1});
  view.set({0}, -2);

  EXPECT_TRUE(refuses([&] { view.set({0}, 0.5); }, "int64 cannot hold 0.5"));
  EXPECT_EQ(view.at({0}).as<int>(), -2);
  EXPECT_EQ(bytes.front(), std::byte{0});
  EXPECT_EQ(bytes.back(), std::byte{0});
}

TEST(Shape, CountsBytes) {
  EXPECT_EQ(byte_count({3, 3}, DType::float4_e1m2), 5);
  EXPECT_EQ(byte_count({int64_max}, DType::uint8), int64_max);
  EXPECT_TRUE(refuses([] { byte_count({int64_t{1} << 61}, DType::float32); }, "overflows"));
}

TEST(Shape, RecognisesChannelsLast) {
  EXPECT_EQ(dense_strides({2, 3, 4, 5}, Layout::channels_last), (Dims{60, 1, 15, 3}));
  EXPECT_EQ(layout_like({2, 3, 4, 5}, {60, 1, 15, 3}), Layout::channels_last);
  EXPECT_EQ(layout_like({1, 3, 4, 5}, {int64_min, -1, 40, 8}), Layout::channels_last);

  EXPECT_EQ(layout_like({2, 3, 4, 5}, {60, 20, 5, 1}), Layout::row_major);
  EXPECT_EQ(layout_like({2, 3, 4, 5}, {20, 0, 5, 1}), Layout::row_major);
  EXPECT_EQ(layout_like({2, 1, 4, 5}, {20, 1, 5, 1}), Layout::row_major);
  EXPECT_EQ(layout_like({1, 3, 1, 1}, {50, 1, 3, 7}), Layout::row_major);
}

}  // namespace
}  // namespace stridewise
