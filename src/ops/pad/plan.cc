#include "ops/pad/plan.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/even_cut.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

using kernels::Box;
using kernels::RowShuffle;

// Fits any second-level cache beside its source. Tiles that fit the first level lost up to a third
// on a Skylake Xeon, because cutting a tile into boxes costs as much as copying a few kilobytes.
constexpr int64_t tile_bytes = 64 << 10;

// With no borders to come back for, a tile is only a unit of work.
constexpr int64_t borderless_tile_bytes = 256 << 10;

// A transposing tile takes at least this much of each row, so that it uses whole cache lines.
constexpr int64_t transposed_run_bytes = 256;

// A core copies about this fast within its own cache.
constexpr double bytes_per_nanosecond = 16;

constexpr int64_t pad_tasks_per_thread = 8;

}  // namespace

PadPlan::PadPlan(const TensorSpec& x, const TensorSpec& out, const Pads& pads, PadMode mode,
                 const Scalar& fill)
    : pad_(x, out, pads, mode),
      is_packed_(is_packed(x.dtype)),
      unit_(is_packed_ ? 1 : element_bytes(x.dtype)),
      cell_(unit_),
      fill_(fill_pattern(fill)),
      bytes_(byte_count(out.shape, out.dtype)) {
  plan_short_rows();
  plan_tiles(shuffle_ ? 1 : pair_transposed_axes());
}

// Rows of a few bytes, as in RGB to RGBX, would cost several stores each as boxes. One shuffle
// makes several whole rows, so the last axis becomes part of the cell.
void PadPlan::plan_short_rows() {
  const int rank = pad_.axes.size();
  if (rank < 2 || is_packed_) {
    return;
  }

  const StridedAxis& row = pad_.axes[rank - 1];
  const StridedAxis& rows = pad_.axes[rank - 2];
  const int64_t row_bytes = row.axis.padded_size() * unit_;
  const int64_t source_span = ((row.axis.size - 1) * row.source_stride + 1) * unit_;
  const int64_t source_stride = rows.source_stride * unit_;

  const bool fits = row_bytes <= RowShuffle::width && source_span <= RowShuffle::width;
  const bool is_dense = row.destination_stride == 1 && rows.destination_stride * unit_ == row_bytes;
  const bool runs_forwards = row.source_stride >= 0 && source_stride > 0;
  const bool is_plain_copy = !row.axis.is_padded() && source_stride == source_span;
  if (!fits || !is_dense || !runs_forwards || is_plain_copy || row.axis.size == 0 ||
      rows.axis.size < 2 * RowShuffle::width) {
    return;
  }

  RowShuffle& shuffle = shuffle_.emplace();
  shuffle.source_span = source_span;
  shuffle.source_stride = source_stride;
  shuffle.rows = std::min(RowShuffle::width / row_bytes,
                          (RowShuffle::width - source_span) / source_stride + 1);

  for (int64_t byte = 0; byte < shuffle.rows * row_bytes; ++byte) {
    if (const auto index = row.axis.index(byte % row_bytes / unit_)) {
      shuffle.sources[byte] = static_cast<uint8_t>(
          byte / row_bytes * source_stride + *index * row.source_stride * unit_ + byte % unit_);
    } else {
      shuffle.sources[byte] = RowShuffle::takes_fill;
      shuffle.fill[byte] = static_cast<uint8_t>(fill_ >> (byte % unit_ * 8));
    }
  }

  cell_ = row_bytes;
  pad_.axes.pop_back();
}

// If the source runs along another axis than the destination, a tile needs a good stretch of both.
// Moves the two to the end, the shorter last, and returns the least that a tile takes of the
// longer.
int64_t PadPlan::pair_transposed_axes() {
  const auto distance = [](const StridedAxis& strided) {
    return strided.source_stride == 0 ? INT64_MAX : std::abs(strided.source_stride);
  };

  StridedAxis* last = &pad_.axes.back();
  StridedAxis* fastest = std::min_element(
      pad_.axes.begin(), pad_.axes.end(),
      [&](const auto& left, const auto& right) { return distance(left) < distance(right); });
  if (is_packed_ || last->source_stride == 0 || distance(*fastest) == distance(*last)) {
    return 1;
  }

  std::rotate(fastest, fastest + 1, last);
  if (last[-1].axis.size < last->axis.size) {
    std::swap(last[-1], last[0]);
  }
  return transposed_run_bytes / unit_;
}

void PadPlan::plan_tiles(int64_t least_extent) {
  const int last = pad_.axes.size() - 1;
  transposes_ = least_extent > 1;

  // Take in whole axes from the last for as long as they fit.
  int64_t slab = cell_;
  int64_t budget = transposes_ ? tile_bytes : borderless_tile_bytes;
  for (split_axis_ = last; split_axis_ > 0; --split_axis_) {
    const Axis& axis = pad_.axes[split_axis_].axis;
    const int64_t budget_with_axis = axis.is_padded() ? tile_bytes : budget;
    if (slab * axis.padded_size() > budget_with_axis && !(transposes_ && split_axis_ == last)) {
      break;
    }
    slab *= axis.padded_size();
    budget = budget_with_axis;
  }

  // An even extent lets packed tiles end on whole bytes.
  const int64_t size = pad_.axes[split_axis_].axis.padded_size();
  const int64_t granule = transposes_ && split_axis_ == last - 1 ? least_extent
                          : is_packed_                           ? 2
                                                                 : 1;
  tile_extent_ = round_up(even_piece(size, std::max<int64_t>(budget / slab, 1)), granule);

  tile_count_ = divide_up(size, tile_extent_);
  for (int number = 0; number < split_axis_; ++number) {
    tile_count_ *= pad_.axes[number].axis.padded_size();
  }
}

// Two threads must not write the halves of one byte. They cannot if each tile starts a byte and
// lies wholly before the next.
bool PadPlan::tiles_share_bytes(int64_t destination_offset) const {
  bool shared = destination_offset % 2 != 0;
  int64_t reach = 0;
  for (int number = pad_.axes.size() - 1; number >= 0; --number) {
    const StridedAxis& strided = pad_.axes[number];
    shared = shared || strided.destination_stride <= reach ||
             (number < split_axis_ && strided.destination_stride % 2 != 0);
    reach += (strided.axis.padded_size() - 1) * strided.destination_stride;
  }
  return shared;
}

void PadPlan::run(const View& x, const MutableView& out) const {
  const Operands operands = {x.storage().data(), (x.offset() + pad_.source_offset) * unit_,
                             out.storage().data(),
                             (out.offset() + pad_.destination_offset) * unit_};

  int threads = threads_for(static_cast<double>(bytes_) / bytes_per_nanosecond);
  if (is_packed_ && tiles_share_bytes(operands.destination_offset)) {
    threads = 1;
  }

  const EvenCut tasks(tile_count_, 1, threads == 1 ? 1 : threads * pad_tasks_per_thread);
  parallel_for(tasks.pieces(), threads, [&](int64_t task, int /*worker*/) {
    write_tiles(tasks.start(task), tasks.end(task), operands);
  });
}

void PadPlan::write_tiles(int64_t first, int64_t last, const Operands& operands) const {
  const int rank = pad_.axes.size();
  const auto extent = [&](int number) { return number == split_axis_ ? tile_extent_ : 1; };

  std::array<Strip, max_rank> strips;
  int64_t remaining = first;
  for (int number = rank - 1; number >= 0; --number) {
    const StridedAxis& strided = pad_.axes[number];
    Strip& strip = strips[number];
    strip = {.axis = &strided.axis,
             .start = 0,
             .count = strided.axis.padded_size(),
             .spacing = 1,
             .source_stride = strided.source_stride * unit_,
             .destination_stride = strided.destination_stride * unit_};
    if (number <= split_axis_ && remaining > 0) {
      const int64_t tiles = divide_up(strip.count, extent(number));
      strip.start = remaining % tiles * extent(number);
      remaining /= tiles;
    }
  }

  for (int64_t tile = first; tile < last; ++tile) {
    Operands window = operands;
    bool carry = tile > first;
    for (int number = split_axis_; number >= 0; --number) {
      Strip& strip = strips[number];
      const int64_t size = strip.axis->padded_size();
      if (carry) {
        carry = strip.start + extent(number) >= size;
        strip.start = carry ? 0 : strip.start + extent(number);
      }
      strip.count = std::min(extent(number), size - strip.start);
      window.destination_offset += strip.start * strip.destination_stride;
    }
    write_window(std::span(strips).first(rank), window);
  }
}

void PadPlan::write_window(std::span<const Strip> strips, const Operands& operands) const {
  if (is_packed_) {
    const auto& table = kernels::table<kernels::PackedCopyKernels>();
    for_each_box(
        strips, cell_,
        [&](const Box& box, int64_t from, int64_t to) {
          table.copy(box, operands.source, operands.source_offset + from, operands.destination,
                     operands.destination_offset + to);
        },
        [&](const Box& box, int64_t to) {
          table.fill(box, fill_, operands.destination, operands.destination_offset + to);
        });
    return;
  }

  const auto& table = kernels::table<kernels::CopyKernels>();
  std::byte* destination = operands.destination + operands.destination_offset;
  for_each_box(
      strips, cell_,
      [&](const Box& box, int64_t from, int64_t to) {
        const std::byte* source = operands.source + (operands.source_offset + from);
        if (shuffle_) {
          table.shuffle_rows(box, *shuffle_, source, destination + to);
        } else {
          table.copy(box, source, destination + to);
        }
      },
      [&](const Box& box, int64_t to) { table.fill(box, fill_, destination + to); });
}

}  // namespace stridewise
