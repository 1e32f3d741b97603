#include "ops/conv/winograd/repair.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// Each part of the filters gathers the input again, but lets threads share a lone tile.
constexpr int64_t most_part_filters = 128;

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
      gather_(problem, extents_, tiling_.chunk_channels, Lanes::filters, tiling_.lane_count,
              of_tiles(scheme, &Interleaving::spacing)),
      store_(problem, Lanes::filters, of_tiles(scheme, &Interleaving::spacing)),
      threads_(threads),
      batch_tiles_(divide_up(batch_pixels, element_count(extents_))),
      part_filters_(tiling_.format.width *
                    even_piece(tiling_.panels, most_part_filters / tiling_.format.width)),
      sum_strides_(scratch_strides(extents_, part_filters_, Lanes::filters)),
      tile_sum_floats_(element_count(extents_) * part_filters_),
      tile_input_floats_(odd_cache_lines(gather_.scratch_floats())),
      table_entries_(round_up(batch_tiles_ * element_count(extents_), cache_line_bytes)) {
  const int64_t floats = batch_tiles_ * (tile_sum_floats_ + tile_input_floats_) +
                         store_.scratch_floats(tile_sum_floats_);
  workers_ = {threads, 2 * table_entries_ * int64_t{sizeof(int64_t)} + floats * float_bytes};
}

void WinogradRepair::run(const bool* refused, const ConvOperands& operands,
                         std::byte* scratch) const {
  const std::shared_ptr<const PackedWeights> weights =
      weights_.get(true, [&] { return source_weights_.packed<PackedWeights>(tiling_.format); });

  const int64_t batches = divide_up(shape_.tiles(), batch_tiles_);
  const int64_t parts = divide_up(problem_.filters, part_filters_);
  parallel_for(problem_.groups * batches * parts, threads_, [&](int64_t task, int worker) {
    const int64_t group = task / parts / batches;
    const int64_t first = task / parts % batches * batch_tiles_;
    const int64_t end = std::min(first + batch_tiles_, shape_.tiles());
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
    const int64_t filter = task % parts * part_filters_;
    compute(
        {{tiles.data(), count}, group, filter, std::min(part_filters_, problem_.filters - filter)},
        *weights, operands, workers_.share(scratch, worker));
  });
}

void WinogradRepair::compute(const Share& share, const PackedWeights& weights,
                             const ConvOperands& operands, std::byte* scratch) const {
  auto* const tables = reinterpret_cast<int64_t*>(scratch);
  auto* const sums = reinterpret_cast<float*>(tables + 2 * table_entries_);
  float* const inputs = sums + batch_tiles_ * tile_sum_floats_;
  Lines lines = {.inputs = tables, .sums = tables + table_entries_};
  list_lines(share.tiles, lines);

  for (int64_t channel = 0; channel < problem_.channels; channel += tiling_.chunk_channels) {
    const int64_t channels = std::min(tiling_.chunk_channels, problem_.channels - channel);
    for (int64_t slot = 0; slot < std::ssize(share.tiles); ++slot) {
      gather_.gather(operands.x, share.tiles[slot], share.group * problem_.channels + channel,
                     channels, inputs + slot * tile_input_floats_);
    }
    add_chunk(share, weights, lines, channel * tiling_.taps, (channel + channels) * tiling_.taps,
              sums);
  }

  for (int64_t slot = 0; slot < std::ssize(share.tiles); ++slot) {
    store_.finish(
        sums + slot * tile_sum_floats_, sum_strides_, operands,
        {share.tiles[slot], share.group * problem_.filters + share.first_filter, share.filters},
        inputs + batch_tiles_ * tile_input_floats_);
  }
}

void WinogradRepair::list_lines(std::span<const Block> tiles, Lines& lines) const {
  Dims input_strides;
  for (int axis = 0; axis < extents_.size(); ++axis) {
    input_strides.push_back(gather_.offset(axis, 1, 0) - gather_.offset(axis, 0, 0));
  }

  for (int64_t slot = 0; slot < std::ssize(tiles); ++slot) {
    for_each_index(tiles[slot].count, [&](const Dims& output) {
      lines.inputs[lines.count] = slot * tile_input_floats_ + offset_of(output, input_strides);
      lines.sums[lines.count] = slot * tile_sum_floats_ + offset_of(output, sum_strides_);
      ++lines.count;
    });
  }
}

// Adds the products of a range of depth steps to each of the share's panels.
void WinogradRepair::add_chunk(const Share& share, const PackedWeights& weights, const Lines& lines,
                               int64_t first_step, int64_t end_step, float* sums) const {
  const BlockInput input = gather_.gathered(sums + batch_tiles_ * tile_sum_floats_);
  const int64_t width = tiling_.format.width;

  for (int64_t done = 0; done < share.filters; done += width) {
    const int64_t filter = share.first_filter + done;
    const int64_t next = done + width < share.filters ? filter + width : share.first_filter;
    for (int64_t step = first_step; step < end_step; step += tiling_.pass_depth) {
      tiling_.kernel.run({.input = input.data,
                          .line_offsets = lines.inputs,
                          .lines = lines.count,
                          .line_pixels = 1,
                          .depth_offsets = input.depth_offsets + (step - first_step),
                          .depth = std::min(tiling_.pass_depth, end_step - step),
                          .is_depth_contiguous = input.is_depth_contiguous,
                          .weights = weights.weights(share.group, filter, step),
                          .filters = std::min(width, share.filters - done),
                          .next_weights = weights.weights(
                              share.group, next, next > filter ? step : end_step % tiling_.depth),
                          .bias = weights.bias(share.group, filter),
                          .previous = {step == 0 ? nullptr : sums + done, lines.sums, 1},
                          .result = {sums + done, lines.sums, 1}});
    }
  }
}

}  // namespace stridewise
