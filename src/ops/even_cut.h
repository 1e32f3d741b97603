#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "core/arithmetic.h"

namespace stridewise {

/// A range in pieces of whole granules, which differ by one granule at most. The long ones are
/// spread out, so that threads which take equally many neighbours have equal work: 14 rows in four
/// pieces are 3, 4, 3 and 4, where pieces of 4 would leave one thread 8 rows and the other 6.
class EvenCut {
 public:
  EvenCut() = default;

  /// There are fewer pieces if there are fewer granules.
  constexpr EvenCut(int64_t size, int64_t granule, int64_t pieces)
      : size_(size),
        granule_(granule),
        pieces_(std::min(pieces, divide_up(size, granule))),
        shortest_(divide_up(size, granule) / std::max<int64_t>(pieces_, 1)),
        long_pieces_(divide_up(size, granule) - shortest_ * pieces_) {}

  constexpr int64_t pieces() const { return pieces_; }

  constexpr int64_t start(int64_t piece) const {
    return (piece * shortest_ + piece * long_pieces_ / pieces_) * granule_;
  }

  constexpr int64_t end(int64_t piece) const { return std::min(start(piece + 1), size_); }

  /// The same in a few more pieces, if `copies` of it then give each thread equally many.
  constexpr EvenCut shared_among(int threads, int64_t copies = 1) const {
    return {size_, granule_, round_up(pieces_, threads / std::gcd<int64_t>(threads, copies))};
  }

 private:
  int64_t size_ = 1;
  int64_t granule_ = 1;
  int64_t pieces_ = 1;
  int64_t shortest_ = 1;  // In granules.
  int64_t long_pieces_ = 0;
};

}  // namespace stridewise
