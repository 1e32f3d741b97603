#pragma once

#include <cstdint>

#include "stridewise/view.h"

namespace stridewise {

/// The numbers `start + i * delta` up to, and not including, `limit`.
class NumberRange {
 public:
  /// All three have one type, a signed integer or a floating-point one.
  NumberRange(const Scalar& start, const Scalar& limit, const Scalar& delta);

  int64_t size() const { return size_; }

  /// `out` has one axis. If that is longer, the numbers go on past the limit.
  void write(const MutableView& out) const;

 private:
  Scalar start_;
  Scalar delta_;
  int64_t size_ = 0;
};

}  // namespace stridewise
