// Padding's rules, worked by hand, and the inputs on which it tends to go wrong.

#include <array>
#include <cstdint>
#include <cstring>
#include <limits>

#include "support/checks.h"
#include "support/guarded.h"

namespace stridewise::testing {
namespace {

constexpr int64_t largest = std::numeric_limits<int64_t>::max();

std::string padded(const View& x, const Pads& pads, const PadOptions& options = {}) {
  return to_string(pad(x, pads, options));
}

TEST(Pad, FillsWithZeroByDefault) {
  const Tensor x = Tensor::of<int>({0, 1, 2}).reshape({1, 3});
  EXPECT_EQ(padded(x, {{0, 0}, {2, 2}}), "[[0, 0, 0, 1, 2, 0, 0]]");
}

TEST(Pad, BordersRepeatBeyondTheAxis) {
  const Tensor x = Tensor::of<int>({1, 2, 3});
  EXPECT_EQ(padded(x, {{5, 4}}, {.mode = PadMode::reflect}),
            "[2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3]");
  EXPECT_EQ(padded(x, {{5, 4}}, {.mode = PadMode::symmetric}),
            "[2, 3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1]");
  EXPECT_EQ(padded(x, {{5, 4}}, {.mode = PadMode::edge}), "[1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3]");
  EXPECT_EQ(padded(x, {{5, 4}}, {.mode = PadMode::wrap}), "[2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]");
  EXPECT_EQ(padded(Tensor::of<int>({7}), {{2, 1}}, {.mode = PadMode::reflect}), "[7, 7, 7, 7]");
}

TEST(Pad, NegativePadsCrop) {
  const Tensor x = Tensor::of<int>({1, 2, 3, 4});
  EXPECT_EQ(padded(x, {{-1, 2}}, {.value = 9}), "[2, 3, 4, 9, 9]");
  EXPECT_EQ(padded(x, {{-6, 4}}, {.value = 9}), "[9, 9]");
  EXPECT_EQ(padded(x, {{-largest, largest}}, {.value = 9}), "[9, 9, 9, 9]");
  EXPECT_EQ(padded(x, {{-2, 3}}, {.mode = PadMode::wrap}), "[3, 4, 3, 4, 3]");
  EXPECT_EQ(pad(x, {{-1, -3}}).shape(), Dims{0});
}

TEST(Pad, ConvertsTheFillOnceAndExactly) {
  EXPECT_EQ(padded(Tensor::of<int64_t>({5}), {{0, 1}}, {.value = (int64_t{1} << 60) + 3}),
            "[5, 1152921504606846979]");
  EXPECT_EQ(pad(Tensor::full(1, 1, DType::float8_e8m0), {{1, 0}}).at(0).code(), 0);

  const Tensor bytes = Tensor::of<uint8_t>({1});
  EXPECT_REFUSED(pad(bytes, {{1, 1}}, {.value = 256}), "pad: fill value: uint8 cannot hold 256");
  EXPECT_REFUSED(pad(bytes, {{1, 1}}, {.value = 0.5}), "cannot hold 0.5");
  EXPECT_EQ(padded(bytes, {{1, 1}}, {.mode = PadMode::edge, .value = 256}), "[1, 1, 1]");
}

TEST(Pad, PacksFourBitElementsLowHalfFirst) {
  const std::array<std::byte, 2> codes = {std::byte{0x21}, std::byte{0x07}};
  const Tensor out = pad(View(codes, DType::float4_e2m1, 3), {{1, 1}}, {.value = -6});
  EXPECT_THAT(storage_of(out),
              ::testing::ElementsAre(std::byte{0x1F}, std::byte{0x72}, std::byte{0x0F}));
}

TEST(Pad, KeepsAChannelsLastLayout) {
  const Tensor x = Tensor::full({2, 3, 4, 5}, 1, DType::float32, Layout::channels_last);
  EXPECT_EQ(pad(x, {0, 0, 1, 1}).strides(), (Dims{126, 1, 21, 3}));
  EXPECT_EQ(pad(copy(x), {0, 0, 1, 1}).strides(), (Dims{126, 42, 7, 1}));
}

TEST(Pad, ReadsATransposedSource) {
  const std::array<float, 6> storage = {1, 2, 3, 4, 5, 6};
  EXPECT_EQ(padded(View(storage, {3, 2}, Dims{1, 3}), {{0, 0}, {1, 0}}, {.mode = PadMode::edge}),
            "[[1, 1, 4], [2, 2, 5], [3, 3, 6]]");
}

TEST(Pad, ReadsANegativeStride) {
  const std::array<float, 6> storage = {1, 2, 3, 4, 5, 6};
  EXPECT_EQ(padded(View(storage, 3, Dims{-2}, 4), {{1, 1}}, {.mode = PadMode::reflect}),
            "[3, 5, 3, 1, 3]");
}

TEST(Pad, LeavesTheGapsOfAnOutputAlone) {
  std::vector<float> storage(6, -1);
  pad_into(MutableView(storage, 3, Dims{2}), Tensor::of<float>({7, 8}), {{1, 0}});
  EXPECT_EQ(storage, (std::vector<float>{0, -1, 7, -1, 8, -1}));
}

TEST(Pad, ReadsOffsetsPast32Bits) {
  constexpr int64_t step = int64_t{1} << 31;
  const GuardedBytes storage(2 * step + 1, true);
  const MutableView x(storage.bytes(), DType::uint8, 3, Dims{step});
  copy_into(x, Tensor::of<uint8_t>({1, 2, 3}));

  EXPECT_EQ(storage.bytes()[2 * step], std::byte{3});
  EXPECT_EQ(padded(x, {{1, 1}}, {.mode = PadMode::wrap}), "[3, 1, 2, 3, 1]");
}

TEST(Pad, WritesMoreThan31BitsOfElements) {
  constexpr int64_t before = int64_t{1} << 31;
  const Tensor out = pad(Tensor::of<uint8_t>({1, 2, 3}), {{before, 1}}, {.value = 9});

  ASSERT_EQ(out.shape(), Dims{before + 4});
  EXPECT_EQ(to_string(out.slice(0, {.start = -5})), "[9, 1, 2, 3, 9]");

  // Equal to itself shifted by one, so all of it is the 9 just seen.
  const std::byte* bytes = out.storage().data();
  EXPECT_EQ(std::memcmp(bytes, bytes + 1, before - 1), 0);
}

TEST(Pad, RefusesImpossiblePads) {
  const Tensor x = Tensor::of<float>({1, 2, 3});
  EXPECT_REFUSED(pad(x, {{0, 0}, {1, 1}}), "each of the 1 axes of x, whose shape is [3]; got 2");
  EXPECT_REFUSED(pad(Tensor::full({}, 1), {}), "x must have rank 1 to 8, got rank 0");
  EXPECT_REFUSED(pad(x, {{-2, -2}}), "pads (-2, -2) on axis 0 of size 3 give a negative size");
  EXPECT_REFUSED(pad(x, {{-3, 1}}, {.mode = PadMode::edge}), "leave the axis empty");
  EXPECT_REFUSED(pad(Tensor::empty({2, 0}), {0, 1}, {.mode = PadMode::reflect}),
                 "axis 1 of size 0");
}

TEST(Pad, RefusesSizesThatOverflowOrExceedMemory) {
  const Tensor x = Tensor::of<float>({1, 2, 3});
  EXPECT_REFUSED(pad(x, {{largest, largest}}), "too large");
  EXPECT_REFUSED(pad(x, {{largest / 2, 0}}), "too large");
  EXPECT_REFUSED(pad(x.reshape({1, 3}), {int64_t{1} << 40, int64_t{1} << 40}), "too large");
  EXPECT_REFUSED(pad(x, {{int64_t{1} << 46, 0}}), "cannot allocate 281474976710668 bytes");
}

TEST(Pad, RefusesAnUnsuitableOutputAndLeavesItUntouched) {
  std::vector<float> storage = {1, 2, 3, 4, 5, 6};
  const MutableView whole(storage, 6);
  const Tensor x = Tensor::full({2, 2}, 9);

  EXPECT_REFUSED(pad_into(whole, x.reshape(4), {{1, 0}}), "out must have shape [5], got [6]");
  EXPECT_REFUSED(pad_into(whole, Tensor::of<int>({1}), {{5, 0}}), "out must have type int32");
  EXPECT_REFUSED(pad_into(MutableView(storage, {2, 2}, Dims{0, 1}), x, {0, 0}), "overlaps itself");
  EXPECT_REFUSED(pad_into(MutableView(storage, {2, 2}, Dims{1, 1}), x, {0, 0}), "overlaps itself");
  EXPECT_REFUSED(pad_into(whole, whole.slice(0, {.stop = 4}), {{1, 1}}, {.mode = PadMode::edge}),
                 "overlaps x");

  const MutableView square(storage, {2, 2});
  EXPECT_REFUSED(copy_into(square, square.permute({1, 0})), "overlaps x");
  EXPECT_EQ(storage, (std::vector<float>{1, 2, 3, 4, 5, 6}));
}

TEST(Copy, MovesBetweenViewsThatInterleave) {
  std::vector<int> storage = {1, 0, 2, 0, 3, 0};
  copy_into(MutableView(storage, 3, Dims{2}, 1), View(storage, 3, Dims{2}));
  EXPECT_EQ(storage, (std::vector<int>{1, 1, 2, 2, 3, 3}));
}

TEST(Copy, TakesRankZeroAndEmptyViews) {
  EXPECT_EQ(to_string(copy(Tensor::full({}, 2.5))), "2.5");
  EXPECT_EQ(copy(Tensor::empty({3, 0})).shape(), (Dims{3, 0}));
  EXPECT_EQ(to_vector<int>(Tensor::of<int>({1, 2}).broadcast_to({2, 2})),
            (std::vector{1, 2, 1, 2}));
}

}  // namespace
}  // namespace stridewise::testing
