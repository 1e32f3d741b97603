#include "ops/conv/backward/tiles.h"

#include <algorithm>
#include <numeric>

#include "core/dtype.h"
#include "kernels/gradient/gradient.h"
#include "kernels/map/convert.h"
#include "ops/pad/pad.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// Rounding errors grow with the blocks that a task adds one after another.
constexpr int64_t most_split_pixels = 64 << 10;

// With fewer, adding a split to the others would take a good part of its time.
constexpr int64_t least_split_pixels = 512;

int64_t count_tiles(const GradientCut& cut) {
  return cut.groups * divide_up(cut.channels, cut.tile_channels) *
         divide_up(cut.filters, cut.tile_filters);
}

// Enough to give each core the same few tasks.
int64_t count_splits(const GradientProblem& problem, const GradientCut& cut) {
  const int64_t tasks = 4 * std::max<int64_t>(problem.windows.machine.cores, 2);
  const int64_t tiles = count_tiles(cut);
  const int64_t pixels = problem.windows.pixels();
  const int64_t for_cores = tiles < 2 * tasks ? tasks / std::gcd(tasks, tiles) : 1;
  int64_t splits = round_up(divide_up(pixels, most_split_pixels), for_cores);
  while (splits > 1 && (splits > cut.blocks || pixels / splits < least_split_pixels)) {
    splits /= 2;
  }
  return splits;
}

}  // namespace

GradientTiles::GradientTiles(const GradientProblem& problem, const GradientCut& cut, int threads)
    : cut_(cut),
      dtype_(problem.sum_dtype()),
      isa_(problem.windows.machine.isa),
      threads_(threads),
      splits_(count_splits(problem, cut)),
      taps_(problem.windows.taps()),
      pitch_(odd_cache_lines(cut.tile_filters)) {
  const bool has_taps_last = layout_like(problem.dw.shape, problem.dw.strides) == Layout::row_major;
  channel_lines_ = has_taps_last ? taps_ : 1;
  tap_lines_ = has_taps_last ? 1 : cut.tile_channels;
}

double GradientTiles::cycles(const GradientProblem& problem, const GradientCut& cut) {
  const Rates& rates = problem.windows.machine.rates;
  const auto bytes = static_cast<double>(byte_count(problem.dw.shape, problem.sum_dtype()));
  return 2 * bytes * static_cast<double>(count_splits(problem, cut)) * rates.fetched_byte;
}

TaskGrid GradientTiles::grid(int64_t splits) const {
  return {{{splits, cut_.channels}, cut_.groups, cut_.filters},
          {{1, cut_.tile_channels}, 1, cut_.tile_filters}};
}

GradientTask GradientTiles::task_of(const ConvTask& task, const GradientOperands& operands) const {
  const int64_t split = task.block.start[0];
  const auto first_block_of = [&](int64_t index) {
    return static_cast<int64_t>(Wide{index} * cut_.blocks / splits_);
  };
  return {.split = split,
          .first_block = first_block_of(split),
          .end_block = first_block_of(split + 1),
          .group = task.first_group,
          .first_channel = task.block.start[1],
          .channels = task.block.count[1],
          .first_filter = task.first_filter,
          .filters = task.filters,
          .sums_bias = operands.db && task.block.start[1] == 0,
          .sums = nullptr,
          .scratch = nullptr};
}

void GradientTiles::run(const GradientOperands& operands, int64_t scratch_bytes,
                        FunctionRef<void(const GradientTask&)> add,
                        const ChannelChoice& chosen) const {
  const TaskGrid tasks = grid(splits_);
  const int threads = tasks.workers(threads_);
  const int64_t sum_bytes = byte_count(bias_offset() + pitch_, dtype_);

  // Without splits a tile is finished while it is in the cache, and the next can use its room.
  const WorkerScratch workers(threads, Wide{scratch_bytes} + (splits_ > 1 ? 0 : sum_bytes));
  const Buffer scratch(workers.bytes());
  const Buffer kept(splits_ > 1 ? byte_count({tasks.count(), sum_bytes}, DType::uint8) : 0);

  tasks.run(threads, [&](const ConvTask& given, int worker) {
    GradientTask task = task_of(given, operands);
    std::byte* const own = workers.share(scratch.data(), worker);
    task.sums = splits_ > 1 ? kept.data() + given.index * sum_bytes : own;
    task.scratch = splits_ > 1 ? own : own + sum_bytes;
    std::fill_n(task.sums, sum_bytes, std::byte{0});
    add(task);
    if (splits_ == 1) {
      deliver(task, operands, chosen);
    }
  });
  if (splits_ == 1) {
    return;
  }

  const auto& table = kernels::table<kernels::GradientKernels>(isa_);
  const TaskGrid tiles = grid(1);
  const int64_t spacing = tiles.count() * sum_bytes;
  tiles.run(threads, [&](const ConvTask& given, int /*worker*/) {
    GradientTask tile = task_of(given, operands);
    tile.sums = kept.data() + given.index * sum_bytes;
    (dtype_ == DType::float32 ? table.add_floats : table.add_doubles)(
        {sum_bytes, 1, {{splits_ - 1, spacing, 0}}}, tile.sums + spacing, tile.sums);
    deliver(tile, operands, chosen);
  });
}

void GradientTiles::deliver(const GradientTask& tile, const GradientOperands& operands,
                            const ChannelChoice& chosen) const {
  const MutableView& dw = operands.dw;
  const int64_t count = bias_offset() + pitch_;
  if (dw.dtype() != dtype_) {
    kernels::table<kernels::ConvertKernels>(isa_).narrow(
        dw.dtype(), reinterpret_cast<const float*>(tile.sums), tile.sums, count);
  }

  Dims shape = dw.shape();
  Dims strides = dense_strides(shape);
  for (int64_t& stride : strides) {
    stride *= line_offset(0, 1);
  }
  shape[0] = tile.filters;
  strides[0] = 1;
  shape[1] = tile.channels;
  strides[1] = line_offset(1, 0);
  const View sums(std::span(tile.sums, byte_count(count, dw.dtype())), dw.dtype(), shape, strides);

  const ThreadLimit alone(1);
  const int64_t first_filter = tile.group * cut_.filters + tile.first_filter;
  const Slice filters = {first_filter, first_filter + tile.filters};
  const auto is_chosen = [&](int64_t channel) {
    return chosen.empty() || chosen[tile.group * cut_.channels + tile.first_channel + channel];
  };
  for (int64_t first = 0, end = 0; first < tile.channels; first = ++end) {
    while (end < tile.channels && is_chosen(end)) {
      ++end;
    }
    if (end > first) {
      const Slice channels = {tile.first_channel + first, tile.first_channel + end};
      copy_unchecked(dw.slice(0, filters).slice(1, channels), sums.slice(1, {first, end}));
    }
  }
  if (tile.sums_bias) {
    copy_unchecked(operands.db->slice(0, filters), sums.as_strided(tile.filters, 1, bias_offset()));
  }
}

}  // namespace stridewise
