// Which element of the source each element of a padded tensor reads. This is `Axis::index` once
// more, in a form without division or calls, and the tests hold the two together.

#pragma once

#include "cuda/pad_job.h"
#include "cuda/portable.h"

namespace stridewise::cuda {

template <class Index>
struct Place {
  Index offset;  ///< It means nothing in a fill.
  bool is_fill;
};

/// The index that a position outside the data reads, in a mode that copies the data.
template <class Index>
STRIDEWISE_HOST_DEVICE Index border_index(const PadJob<Index>& job, const PadAxis<Index>& axis,
                                          Index position) {
  const bool is_before = position < axis.before;
  const Index distance =
      is_before ? axis.before - 1 - position : position - axis.before - axis.size;

  // Going outwards, a border walks into the data, and in a mirror then back again.
  const Index phase = axis.period.divide(distance + job.skipped_at_mirror).remainder;
  const Index depth =
      phase < axis.size ? phase : axis.period.value() - 1 + job.skipped_at_mirror - phase;
  return is_before != job.wraps ? depth : axis.size - 1 - depth;
}

/// Walks the padded tensor in the order of the job's axes. It divides only when it is made, and
/// when it enters a plane, which is all of the first two axes.
template <bool Fills, class Index>
class PadCursor {
 public:
  STRIDEWISE_HOST_DEVICE PadCursor(const PadJob<Index>& job, Index element) : job_(job) {
    const auto rows = job.axes[0].padded_size.divide(element);
    const auto planes = job.axes[1].padded_size.divide(rows.quotient);
    column_ = rows.remainder;
    row_ = planes.remainder;
    plane_ = planes.quotient;

    plane_start_ = locate_plane();
    row_start_ = move_along(job.axes[1], plane_start_, row_);
  }

  STRIDEWISE_HOST_DEVICE Index column() const { return column_; }

  /// Where the data of the current row starts.
  STRIDEWISE_HOST_DEVICE Place<Index> row_start() const { return row_start_; }

  STRIDEWISE_HOST_DEVICE Place<Index> place() const {
    return move_along(job_.axes[0], row_start_, column_);
  }

  STRIDEWISE_HOST_DEVICE void advance() {
    if (++column_ < job_.axes[0].padded_size.value()) {
      return;
    }

    column_ = 0;
    if (++row_ == job_.axes[1].padded_size.value()) {
      row_ = 0;
      ++plane_;
      plane_start_ = locate_plane();
    }
    row_start_ = move_along(job_.axes[1], plane_start_, row_);
  }

 private:
  STRIDEWISE_HOST_DEVICE Place<Index> move_along(const PadAxis<Index>& axis, Place<Index> start,
                                                 Index position) const {
    Index index = position - axis.before;
    const bool is_outside = index >= axis.size;
    if (!Fills && is_outside) {
      index = border_index(job_, axis, position);
    }
    return {start.offset + index * axis.source_stride, Fills && (start.is_fill || is_outside)};
  }

  STRIDEWISE_HOST_DEVICE Place<Index> locate_plane() const {
    Place<Index> start = {job_.source_origin, false};
    Index rest = plane_;
    STRIDEWISE_DO_NOT_UNROLL
    for (int axis = 2; axis < job_.rank; ++axis) {
      const auto [outer, position] = job_.axes[axis].padded_size.divide(rest);
      start = move_along(job_.axes[axis], start, position);
      rest = outer;
    }
    return start;
  }

  const PadJob<Index>& job_;
  Index column_;
  Index row_;
  Index plane_;
  Place<Index> plane_start_;
  Place<Index> row_start_;
};

}  // namespace stridewise::cuda
