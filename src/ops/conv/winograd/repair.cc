#include "ops/conv/winograd/repair.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/shape.h"

namespace stridewise {
namespace {

// Each part of the filters gathers the input again, but lets threads share a lone tile.
constexpr int64_t most_repaired_filters = 128;

Dims of_tiles(const WinogradScheme& scheme, int64_t Interleaving::*member) {
  Dims list;
  for (const WinogradAxis& axis : scheme) {
    list.push_back(axis.tiles.*member);
  }
  return list;
}

}  // namespace

WinogradRepair::WinogradRepair(const ConvProblem& problem, const ConvWeights& weights,
                               const WinogradScheme& scheme, int threads)
    : problem_(problem),
      source_weights_(weights),
      scheme_(scheme),
      shape_(problem, scheme),
      extents_(of_tiles(scheme, &Interleaving::length)),
      tiling_(problem, Lanes::filters),
      gather_(problem, tiling_.input, extents_, tiling_.chunk_channels,
              of_tiles(scheme, &Interleaving::spacing)),
      offsets_(gather_.window_offsets(/*in_place=*/false, tiling_.format.step_words)),
      store_(problem, Lanes::filters, of_tiles(scheme, &Interleaving::spacing)),
      threads_(threads),
      batch_tiles_(divide_up(batch_pixels, element_count(extents_))),
      part_filters_(tiling_.format.width *
                    even_piece(divide_up(problem.filters, tiling_.format.width),
                               most_repaired_filters / tiling_.format.width)),
      tasks_({.pixels = {problem.groups, shape_.tiles()}, .filters = problem.filters},
             {{1, batch_tiles_}, 1, part_filters_}),
      sum_strides_(scratch_strides(extents_, part_filters_, Lanes::filters)),
      tile_sum_floats_(element_count(extents_) * part_filters_),
      tile_input_floats_(odd_cache_lines(gather_.scratch_bytes() / float_bytes)),
      table_entries_(round_up(batch_tiles_ * element_count(extents_), cache_line_bytes)) {
  const int64_t lines = batch_tiles_ * element_count(extents_);
  if (tiling_.may_skip(problem, lines, part_filters_)) {
    skipping_ = {kernels::table<kernels::GemmKernels>(problem.machine.isa).skipping,
                 tiling_.skipped_block(lines, part_filters_), tiling_.format.width,
                 tiling_.format.width * tiling_.depth, problem.machine.caches};
  }
  workers_ = {threads, skipping_.scratch_bytes() + 2 * table_entries_ * int64_t{sizeof(int64_t)} +
                           batch_tiles_ * (tile_sum_floats_ + tile_input_floats_) * float_bytes +
                           store_.scratch_bytes(tile_sum_floats_)};
}

void WinogradRepair::run(const bool* refused, const ConvOperands& operands,
                         std::byte* scratch) const {
  const std::shared_ptr<const PackedWeights> weights =
      weights_.get(true, [&] { return source_weights_.packed<PackedWeights>(tiling_.format); });

  tasks_.run(threads_, [&](const ConvTask& task, int worker) {
    const int64_t group = task.block.start[0];
    const int64_t first = task.block.start[1];
    const int64_t end = first + task.block.count[1];
    const bool* const own = refused + group * shape_.tiles();
    if (std::find(own + first, own + end, true) == own + end) {
      return;
    }

    std::array<Block, most_batch_tiles> tiles;
    size_t count = 0;
    for (int64_t tile = first; tile < end; ++tile) {
      if (own[tile]) {
        tiles[count++] = outputs_of_tile(scheme_, tile);
      }
    }
    compute({{tiles.data(), count}, group, task.first_filter, task.filters}, *weights, operands,
            workers_.share(scratch, worker));
  });
}

void WinogradRepair::compute(const Share& share, const PackedWeights& weights,
                             const ConvOperands& operands, std::byte* scratch) const {
  auto* const tables = reinterpret_cast<int64_t*>(scratch + skipping_.scratch_bytes());
  auto* const sums = reinterpret_cast<float*>(tables + 2 * table_entries_);
  float* const inputs = sums + batch_tiles_ * tile_sum_floats_;
  Lines lines = {.inputs = tables, .sums = tables + table_entries_};
  list_lines(share.tiles, lines);

  const LeftOperand windows = {.data = inputs,
                               .line_offsets = lines.inputs,
                               .lines = lines.count,
                               .depth_offsets = offsets_.depth.data(),
                               .is_depth_contiguous = offsets_.is_depth_contiguous};
  const BlockProduct product = {.kernel = tiling_.kernel,
                                .columns = share.filters,
                                .panel_width = tiling_.format.width,
                                .depth = tiling_.depth,
                                .pass_depth = tiling_.pass_depth,
                                .run_words = tiling_.run_words,
                                .sums = {sums, lines.sums, 1, tiling_.format.width},
                                .sums_spacing = tiling_.format.width,
                                .output = nullptr,
                                .skipping = weights.ignore_zeros() ? skipping_ : FloatSkipping(),
                                .skipping_scratch = scratch};

  for (int64_t channel = 0; channel < problem_.channels; channel += tiling_.chunk_channels) {
    const int64_t channels = std::min(tiling_.chunk_channels, problem_.channels - channel);
    for (int64_t slot = 0; slot < std::ssize(share.tiles); ++slot) {
      gather_.gather(operands.x, share.tiles[slot], share.group * problem_.channels + channel,
                     channels, reinterpret_cast<std::byte*>(inputs + slot * tile_input_floats_));
    }
    multiply_chunk(product, windows, PackedOperand(weights, share.group, share.first_filter),
                   tiling_.step_of(channel), tiling_.step_of(channel + channels));
  }

  for (int64_t slot = 0; slot < std::ssize(share.tiles); ++slot) {
    store_.finish(
        sums + slot * tile_sum_floats_, sum_strides_, operands,
        {share.tiles[slot], share.group * problem_.filters + share.first_filter, share.filters},
        inputs + batch_tiles_ * tile_input_floats_);
  }
}

void WinogradRepair::list_lines(std::span<const Block> tiles, Lines& lines) const {
  const Dims input_strides = gather_.strides();
  for (int64_t slot = 0; slot < std::ssize(tiles); ++slot) {
    for_each_index(tiles[slot].count, [&](const Dims& output) {
      lines.inputs[lines.count] = slot * tile_input_floats_ + offset_of(output, input_strides);
      lines.sums[lines.count] = slot * tile_sum_floats_ + offset_of(output, sum_strides_);
      ++lines.count;
    });
  }
}

}  // namespace stridewise
