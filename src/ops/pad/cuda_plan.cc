#include "ops/pad/cuda_plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <limits>
#include <span>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/pad/geometry.h"
#include "ops/pad/window.h"

namespace stridewise {
namespace {

using cuda::chunk_bytes;
using cuda::threads_per_block;

static_assert(cuda::max_axes == max_rank + 1);

// The least that the GPU's caches fetch.
constexpr int64_t sector_bytes = 32;

// A warp then writes 64 bytes of each of 8 runs, and reads a whole sector of 32-bit elements.
constexpr int64_t tallest_tile = 64;

// In a shorter run, the partial chunks at the ends cost more than a tile saves.
constexpr int64_t fewest_tiled_chunks = 8;

// More would leave the GPU half idle for longer at the end.
constexpr int64_t most_steps = 4;

// In a shorter row, so few chunks are plain that a pass for those alone is wasted.
constexpr int64_t fewest_stepped_chunks = 4;

uintptr_t address_of(const View& view) {
  return reinterpret_cast<uintptr_t>(view.storage().data());
}

int64_t border_period(const Axis& axis) {
  switch (axis.mode) {
    case PadMode::reflect:
      return std::max<int64_t>(2 * axis.size - 2, 1);
    case PadMode::symmetric:
      return 2 * axis.size;
    case PadMode::wrap:
      return axis.size;
    default:
      return 1;
  }
}

// The elements that a job touches in one tensor, counted from the chunk that holds the lowest.
struct Footprint {
  uintptr_t chunk_address = 0;
  int64_t origin = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

class CudaPlan {
 public:
  CudaPlan(const View& x, const View& out, const Pads& pads, PadMode mode, int64_t resident_threads)
      : bits_(element_bits(x.dtype())) {
    // A GPU cannot reach an element that is not aligned, so such elements become rows of bytes.
    int64_t scale = 1;
    if (bits_ > 8 && (address_of(x) | address_of(out)) % (bits_ / 8) != 0) {
      scale = bits_ / 8;
      bits_ = 8;
      axes_[rank_++] = {Axis{.size = scale}, 1, 1};
    }

    const MergedPad pad(TensorSpec::of(x), TensorSpec::of(out), pads, mode);
    Reach read;
    Reach written;
    for (int number = pad.axes.size() - 1; number >= 0; --number) {
      const StridedAxis& merged = pad.axes[number];
      const StridedAxis& added = axes_[rank_++] = {merged.axis, merged.source_stride * scale,
                                                   merged.destination_stride * scale};
      (added.source_stride < 0 ? read.lowest : read.highest) +=
          std::max<int64_t>(added.axis.size - 1, 0) * added.source_stride;
      written.highest += (added.axis.padded_size() - 1) * added.destination_stride;
    }
    read.highest += scale - 1;
    written.highest += scale - 1;

    source_ = footprint(x, (x.offset() + pad.source_offset) * scale, read);
    destination_ = footprint(out, (out.offset() + pad.destination_offset) * scale, written);
    rank_ = std::max(rank_, 2);

    find_runs();
    tile_if_transposed();
    count_blocks(resident_threads);
  }

  int64_t largest_count() const {
    return std::max({source_.end, destination_.end, block_count_ * steps_ * threads_per_block});
  }

  template <class Index>
  cuda::PadJob<Index> job(PadMode mode, uint64_t fill) const {
    cuda::PadJob<Index> job;
    job.source = reinterpret_cast<const std::byte*>(source_.chunk_address);
    job.destination = reinterpret_cast<std::byte*>(destination_.chunk_address);
    job.element_bits = bits_;
    job.source_origin = source_.origin;
    job.destination_origin = destination_.origin;
    job.source_begin = source_.begin;
    job.source_end = source_.end;

    job.fills = mode == PadMode::constant;
    job.fill = fill;
    job.wraps = mode == PadMode::wrap;
    job.skipped_at_mirror = mode == PadMode::reflect ? 1 : 0;

    for (int number = 0; number < rank_; ++number) {
      const auto& [axis, source_stride, destination_stride] = axes_[number];
      job.axes[number] = {.padded_size = cuda::Divisor<Index>(axis.padded_size()),
                          .size = static_cast<Index>(axis.size),
                          .before = static_cast<Index>(axis.padding.before),
                          .source_stride = static_cast<Index>(source_stride),
                          .destination_stride = static_cast<Index>(destination_stride),
                          .period = cuda::Divisor<Index>(border_period(axis))};
    }
    job.rank = rank_;
    job.run_rank = run_rank_;
    job.run_length = positions(0, run_rank_);
    job.run_count = positions(run_rank_, rank_);

    job.log_tile_width = std::countr_zero<uint64_t>(tile_width_);
    job.log_tile_height = std::countr_zero<uint64_t>(tile_height_);
    job.tiles_across = cuda::Divisor<Index>(tiles_across_);
    job.steps = steps_;
    job.block_count = block_count_;
    return job;
  }

 private:
  int64_t lanes() const { return chunk_bytes * 8 / bits_; }

  int64_t positions(int first_axis, int last_axis) const {
    int64_t count = 1;
    for (int number = first_axis; number < last_axis; ++number) {
      count *= axes_[number].axis.padded_size();
    }
    return count;
  }

  Footprint footprint(const View& view, int64_t origin, const Reach& reach) const {
    const auto misalignment = static_cast<int64_t>(address_of(view) % chunk_bytes);
    origin += misalignment * 8 / bits_;

    const int64_t skipped_chunks = (origin + reach.lowest) / lanes();
    origin -= skipped_chunks * lanes();
    return {.chunk_address = address_of(view) - misalignment + skipped_chunks * chunk_bytes,
            .origin = origin,
            .begin = origin + reach.lowest,
            .end = origin + reach.highest + 1};
  }

  void find_runs() {
    while (run_rank_ < rank_ && (axes_[run_rank_].axis.padded_size() == 1 ||
                                 axes_[run_rank_].destination_stride == positions(0, run_rank_))) {
      ++run_rank_;
    }
  }

  // If an outer axis is the one that moves slowly through the source, threads that follow the
  // destination would each use a sliver of a sector. So runs end at that axis, and neighbouring
  // threads take neighbouring positions on it.
  void tile_if_transposed() {
    const auto step = [&](int number) { return std::abs(axes_[number].source_stride); };

    int closest = 0;
    int64_t longest_step = step(0);
    for (int number = 1; number < rank_; ++number) {
      const int64_t to_beat = closest == 0 ? sector_bytes * 8 / bits_ : step(closest);
      if (step(number) > 0 && step(number) < std::min(to_beat, longest_step)) {
        closest = number;
      }
      longest_step = std::max(longest_step, step(number));
    }

    const int run_rank = std::min(run_rank_, closest);
    const int64_t chunks = positions(0, run_rank) / lanes();
    if (chunks < fewest_tiled_chunks) {
      return;
    }

    run_rank_ = run_rank;
    std::rotate(&axes_[run_rank], &axes_[closest], &axes_[closest] + 1);
    const auto ceiling = [](int64_t count) -> int64_t { return std::bit_ceil<uint64_t>(count); };
    tile_height_ = std::min(ceiling(axes_[run_rank].axis.padded_size()), tallest_tile);
    tile_width_ = std::min(ceiling(chunks), threads_per_block / tile_height_);
  }

  void count_blocks(int64_t resident_threads) {
    const auto outer_axes = std::span(axes_).subspan(run_rank_, rank_ - run_rank_);
    const bool runs_start_alike = std::ranges::all_of(outer_axes, [&](const StridedAxis& outer) {
      return outer.destination_stride % lanes() == 0;
    });
    const int64_t latest_start = runs_start_alike ? destination_.origin % lanes() : lanes() - 1;
    const int64_t chunks = divide_up(latest_start + positions(0, run_rank_), lanes());

    tiles_across_ = divide_up(chunks, tile_width_);
    const int64_t lines = round_up(positions(run_rank_, rank_), tile_height_);
    const int64_t slots = lines * tiles_across_ * tile_width_;
    if (run_rank_ > 0 && axes_[0].axis.padded_size() >= fewest_stepped_chunks * lanes()) {
      steps_ = std::min(divide_up(slots, resident_threads), most_steps);
    }

    block_count_ = divide_up(slots, steps_ * threads_per_block);
    if (block_count_ > std::numeric_limits<int32_t>::max()) {
      fail("an output of ", positions(0, rank_), " elements is too large for a GPU");
    }
  }

  int bits_;
  std::array<StridedAxis, cuda::max_axes> axes_;  // Innermost first.
  int rank_ = 0;
  int run_rank_ = 0;
  Footprint source_;
  Footprint destination_;

  int64_t tile_width_ = 1;
  int64_t tile_height_ = 1;
  int64_t tiles_across_ = 1;
  int64_t steps_ = 1;
  int64_t block_count_ = 0;
};

}  // namespace

cuda::AnyPadJob plan_cuda_pad(const View& x, const MutableView& out, const Pads& pads, PadMode mode,
                              const Scalar& fill, const CudaThresholds& thresholds) {
  const CudaPlan plan(x, out, pads, mode, thresholds.resident_threads);

  // The pattern starts where an element does, which need not be on a multiple of its size.
  const uint64_t pattern = std::rotl(fill_pattern(fill), static_cast<int>(address_of(out) % 8 * 8));
  if (plan.largest_count() <= thresholds.narrow_index) {
    return plan.job<uint32_t>(mode, pattern);
  }
  return plan.job<uint64_t>(mode, pattern);
}

}  // namespace stridewise
