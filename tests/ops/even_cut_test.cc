#include "ops/even_cut.h"

#include <vector>

#include "support/checks.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

std::vector<int64_t> lengths_of(const EvenCut& cut) {
  std::vector<int64_t> lengths;
  for (int64_t piece = 0; piece < cut.pieces(); ++piece) {
    EXPECT_EQ(cut.start(piece), piece == 0 ? 0 : cut.end(piece - 1));
    lengths.push_back(cut.end(piece) - cut.start(piece));
  }
  return lengths;
}

TEST(EvenCut, SpreadsOutTheLongPieces) {
  EXPECT_THAT(lengths_of({14, 1, 4}), ElementsAre(3, 4, 3, 4));
  EXPECT_THAT(lengths_of({20, 1, 6}), ElementsAre(3, 3, 4, 3, 3, 4));
}

TEST(EvenCut, SplitsNoGranuleButTheLast) {
  EXPECT_THAT(lengths_of({50, 6, 4}), ElementsAre(12, 12, 12, 14));
  EXPECT_THAT(lengths_of({7, 6, 4}), ElementsAre(6, 1));
  EXPECT_THAT(lengths_of({0, 6, 4}), ElementsAre());
}

TEST(EvenCut, AddsOnlyThePiecesThatThreadsNeed) {
  const EvenCut cut(28, 1, 7);
  EXPECT_EQ(cut.shared_among(1).pieces(), 7);
  EXPECT_EQ(cut.shared_among(2).pieces(), 8);
  EXPECT_EQ(cut.shared_among(2, 4).pieces(), 7);
  EXPECT_EQ(cut.shared_among(6, 2).pieces(), 9);
  EXPECT_EQ(cut.shared_among(64).pieces(), 28);
}

}  // namespace
}  // namespace stridewise::testing
