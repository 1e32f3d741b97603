#include "core/axis.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "core/fail.h"
#include "core/refuses.h"

namespace stridewise {
namespace {

using Indices = std::vector<std::optional<int64_t>>;

constexpr int64_t largest = std::numeric_limits<int64_t>::max();
constexpr std::array all_modes = {PadMode::constant, PadMode::reflect, PadMode::symmetric,
                                  PadMode::edge, PadMode::wrap};

// Leaves the range `first` to `last` by one end, and takes `steps` steps of one element.
int64_t walk(PadMode mode, int64_t first, int64_t last, int64_t direction, int64_t steps) {
  int64_t index = direction > 0 ? last : first;
  for (; steps > 0 && first != last; --steps) {
    if (index != (direction > 0 ? last : first)) {
      index += direction;
    } else if (mode == PadMode::wrap) {
      index = direction > 0 ? first : last;
    } else if (mode != PadMode::edge) {
      direction = -direction;
      index += mode == PadMode::reflect ? direction : 0;
    }
  }
  return index;
}

// What each position reads, or nothing if the padding is impossible.
std::optional<Indices> model(const Axis& axis) {
  const auto [before, after] = axis.padding;
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t last = axis.size - 1 - std::max<int64_t>(-after, 0);
  if (axis.size + after < -before) {
    return std::nullopt;
  }

  Indices indices;
  for (int64_t index = -before; index < axis.size + after; ++index) {
    if (index >= first && index <= last) {
      indices.emplace_back(index);
    } else if (axis.mode == PadMode::constant) {
      indices.emplace_back();
    } else if (first > last) {
      return std::nullopt;
    } else {
      indices.emplace_back(index < first ? walk(axis.mode, first, last, -1, first - index)
                                         : walk(axis.mode, first, last, 1, index - last));
    }
  }
  return indices;
}

Indices read_by_index(const Axis& axis) {
  Indices indices;
  for (int64_t position = 0; position < axis.padded_size(); ++position) {
    indices.push_back(axis.index(position));
  }
  return indices;
}

Indices read_by_runs(const Axis& axis, int64_t start, int64_t count, int64_t spacing) {
  Indices indices;
  while (std::ssize(indices) < count) {
    const int64_t done = std::ssize(indices);
    const Run run = axis.run(start + done * spacing, count - done, spacing);
    if (run.count < 1) {
      break;
    }
    for (int64_t turn = 0; turn < run.count; ++turn) {
      indices.push_back(run.is_fill ? std::nullopt : std::optional(run.index + turn * run.step));
    }
  }
  return indices;
}

void expect_to_match_model(const Axis& axis) {
  SCOPED_TRACE(concatenate(axis.mode, " size ", axis.size, " pads ", axis.padding.before, ", ",
                           axis.padding.after));
  const std::optional<Indices> expected = model(axis);
  if (!expected) {
    ASSERT_TRUE(refuses([&] { axis.validate(3); }, "on axis 3"));
    return;
  }

  axis.validate(3);
  ASSERT_EQ(read_by_index(axis), *expected);
  for (const int64_t spacing : {1, 2, 3, 7}) {
    for (int64_t start = 0; start < spacing; ++start) {
      Indices spaced;
      for (int64_t position = start; position < std::ssize(*expected); position += spacing) {
        spaced.push_back((*expected)[position]);
      }
      ASSERT_EQ(read_by_runs(axis, start, std::ssize(spaced), spacing), spaced) << spacing;
    }
  }
}

TEST(Axis, PadsThreeElementsAsDocumented) {
  const auto padded = [](PadMode mode) { return read_by_index({3, 2, mode}); };
  EXPECT_EQ(padded(PadMode::constant), (Indices{{}, {}, 0, 1, 2, {}, {}}));
  EXPECT_EQ(padded(PadMode::reflect), (Indices{2, 1, 0, 1, 2, 1, 0}));
  EXPECT_EQ(padded(PadMode::symmetric), (Indices{1, 0, 0, 1, 2, 2, 1}));
  EXPECT_EQ(padded(PadMode::edge), (Indices{0, 0, 0, 1, 2, 2, 2}));
  EXPECT_EQ(padded(PadMode::wrap), (Indices{1, 2, 0, 1, 2, 0, 1}));
}

TEST(Axis, AgreesWithWalkingOneElementAtATime) {
  for (const PadMode mode : all_modes) {
    for (int64_t size = 0; size <= 5; ++size) {
      for (int64_t before = -6; before <= 11; ++before) {
        for (int64_t after = -6; after <= 11 && !HasFailure(); ++after) {
          expect_to_match_model({size, {before, after}, mode});
        }
      }
    }
  }
}

TEST(Axis, CoversEachBorderAndTheDataWithOneRunEach) {
  for (const PadMode mode : all_modes) {
    const Axis axis = {100, 10, mode};
    EXPECT_EQ(axis.run(0, 120).count, 10);
    EXPECT_EQ(axis.run(10, 110).count, 100);
    EXPECT_EQ(axis.run(110, 10).count, 10);
    EXPECT_EQ(axis.run(10, 37, 3).count, 34);
  }
}

TEST(Axis, PlacesAStridedWindow) {
  Axis axis = {.size = 5, .padding = 1, .kernel = 3, .stride = 2};
  EXPECT_EQ(axis.output_size(), 3);
  EXPECT_EQ(axis.index(axis.position(1, 2)), 3);

  axis.dilation = 2;
  EXPECT_EQ(axis.output_size(), 2);
  EXPECT_EQ(axis.position(1, 2) - axis.padding.before, 5);
  EXPECT_EQ(axis.index(axis.position(1, 2)), std::nullopt);
}

TEST(Axis, HasNoOutputsWhenTheWindowDoesNotFit) {
  EXPECT_EQ((Axis{.size = 4, .kernel = 3, .stride = 2, .dilation = 2}.output_size()), 0);
  EXPECT_EQ((Axis{.size = 5, .kernel = 3, .stride = 2, .dilation = 2}.output_size()), 1);
}

TEST(Axis, SamePaddingIsTheLeastThatKeepsEveryStride) {
  for (int64_t size = 1; size <= 12; ++size) {
    for (int window = 0; window < 5 * 5 * 3; ++window) {
      const Axis axis = {.size = size,
                         .kernel = 1 + window % 5,
                         .stride = 1 + window / 5 % 5,
                         .dilation = 1 + window / 25};
      Axis grown = axis;
      while (grown.output_size() * axis.stride < size) {
        ++(grown.padding.after > grown.padding.before ? grown.padding.before : grown.padding.after);
      }

      ASSERT_EQ(axis.automatic_padding(AutoPad::same_upper), grown.padding);
      ASSERT_EQ(axis.automatic_padding(AutoPad::same_lower),
                Padding(grown.padding.after, grown.padding.before));
      ASSERT_EQ(axis.automatic_padding(AutoPad::valid), Padding(0));
    }
  }
}

TEST(Axis, RefusesSizesThatOverflow) {
  EXPECT_TRUE(refuses([] { Axis{3, largest}.validate(0); }, "too large"));
  EXPECT_TRUE(refuses([] { Axis{3, -largest - 1}.validate(0); }, "negative size"));

  Axis axis = {.size = 3, .kernel = largest, .dilation = largest};
  axis.padding = axis.automatic_padding(AutoPad::same_upper);
  EXPECT_TRUE(refuses([&] { axis.validate(0); }, "span too large"));
}

TEST(Axis, AddressesHugePadding) {
  constexpr int64_t huge = int64_t{1} << 61;
  EXPECT_EQ(read_by_runs({3, huge}, 0, 3, huge), (Indices{{}, 0, {}}));
  EXPECT_EQ(read_by_runs({3, huge, PadMode::wrap}, 0, 3, huge), (Indices{1, 0, 2}));
  EXPECT_EQ(read_by_runs({3, huge, PadMode::reflect}, 1, 3, huge), (Indices{1, 1, 1}));
  EXPECT_EQ(read_by_index({3, {-largest - 1, largest}}), Indices(2));
  EXPECT_EQ(read_by_index({3, {largest, -largest - 1}}), Indices(2));
}

TEST(Padding, ReadsNames) {
  for (const PadMode mode : all_modes) {
    EXPECT_EQ(parse_pad_mode(to_string(mode)), mode);
  }
  EXPECT_EQ(parse_pad_mode("symmetric"), PadMode::symmetric);
  EXPECT_EQ(parse_auto_pad("SAME"), AutoPad::same_upper);
  EXPECT_EQ(parse_auto_pad("SAME_LOWER"), AutoPad::same_lower);
  EXPECT_TRUE(refuses([] { parse_pad_mode("mirror"); }, "edge, wrap; got 'mirror'"));
}

}  // namespace
}  // namespace stridewise
