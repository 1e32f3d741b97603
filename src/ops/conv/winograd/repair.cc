#include "ops/conv/winograd/repair.h"

#include <algorithm>
#include <array>
#include <optional>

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

// For a share whose sums the kernel can store itself.
class WinogradRepair::Output final : public ProductOutput {
 public:
  Output(const OutputTarget& origin, const int64_t* lines) : origin_(origin), lines_(lines) {}

  std::optional<Target> target(int64_t column, int64_t /*columns*/) const override {
    const OutputTarget place = origin_.moved_by(column);
    return Target{{place.floats(), lines_, 1}, place.epilogue};
  }

  void finish(int64_t /*column*/, int64_t /*columns*/, float* /*sums*/) const override {}

 private:
  OutputTarget origin_;
  const int64_t* lines_;
};

WinogradRepair::WinogradRepair(const ConvProblem& problem, const ConvWeights& weights,
                               const WinogradScheme& scheme, int threads)
    : problem_(problem),
      source_weights_(weights),
      scheme_(scheme),
      shape_(problem, scheme),
      extents_(of_tiles(scheme, &Interleaving::length)),
      spacing_(of_tiles(scheme, &Interleaving::spacing)),
      tiling_(problem, Lanes::filters),
      gather_(problem, tiling_.input, extents_, tiling_.chunk_channels, spacing_),
      offsets_(gather_.window_offsets(/*in_place=*/false, tiling_.format.step_words)),
      store_(problem, Lanes::filters, spacing_),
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
  workers_ = {threads, skipping_.scratch_bytes() + 3 * table_entries_ * int64_t{sizeof(int64_t)} +
                           batch_tiles_ * (tile_sum_floats_ + tile_input_floats_) * float_bytes +
                           store_.scratch_bytes(tile_sum_floats_)};
}

void WinogradRepair::run(const bool* refused, const ConvOperands& operands,
                         std::byte* scratch) const {
  const std::shared_ptr<const PackedWeights> weights =
      weights_.get(true, [&] { return source_weights_.packed<PackedWeights>(tiling_.format); });

  std::shared_ptr<const WindowOffsets> in_place;
  if (tiling_.reads_in_place(problem_, extents_) && is_float_aligned(operands.x)) {
    in_place = in_place_.get(true, [&] {
      return std::make_shared<const WindowOffsets>(
          gather_.window_offsets(/*in_place=*/true, tiling_.format.step_words));
    });
  }

  tasks_.run(threads_, [&](const ConvTask& task, int worker) {
    const int64_t group = task.block.start[0];
    const int64_t first = task.block.start[1];
    const int64_t end = first + task.block.count[1];
    const bool* const own = refused + group * shape_.tiles();
    if (std::find(own + first, own + end, true) == own + end) {
      return;
    }

    std::array<Tile, most_batch_tiles> tiles;
    size_t count = 0;
    for (int64_t tile = first; tile < end; ++tile) {
      if (own[tile]) {
        const Block outputs = outputs_of_tile(scheme_, tile);
        tiles[count++] = {outputs, in_place ? find_in_place(operands.x, outputs) : nullptr};
      }
    }
    const auto rest = std::partition(tiles.begin(), tiles.begin() + count,
                                     [](const Tile& tile) { return tile.in_place != nullptr; });

    const auto compute_some = [&](std::span<const Tile> some, const WindowOffsets* offsets) {
      if (!some.empty()) {
        compute({some, group, task.first_filter, task.filters, offsets}, *weights, operands,
                workers_.share(scratch, worker));
      }
    };
    compute_some({tiles.begin(), rest}, in_place.get());
    compute_some({rest, tiles.begin() + count}, nullptr);
  });
}

const std::byte* WinogradRepair::find_in_place(const std::byte* x, Block tile) const {
  for (int axis = 0; axis < spacing_.size(); ++axis) {
    tile.count[axis] = (tile.count[axis] - 1) * spacing_[axis] + 1;
  }
  return gather_.find_in_place(x, tile, 0);
}

void WinogradRepair::compute(const Share& share, const PackedWeights& weights,
                             const ConvOperands& operands, std::byte* scratch) const {
  auto* const tables = reinterpret_cast<int64_t*>(scratch + skipping_.scratch_bytes());
  auto* const sums = reinterpret_cast<float*>(tables + 3 * table_entries_);
  float* const inputs = sums + batch_tiles_ * tile_sum_floats_;
  Lines lines = {
      .inputs = tables, .sums = tables + table_entries_, .outputs = tables + 2 * table_entries_};
  list_lines(share, operands.x, lines);

  const int64_t first_filter = share.group * problem_.filters + share.first_filter;
  const Block origin = {Dims::repeated(extents_.size(), 0), extents_};
  const auto target = store_.target(operands, {origin, first_filter, share.filters});
  const Output output(target.value_or(OutputTarget{}), lines.outputs);

  const WindowOffsets& offsets = share.in_place != nullptr ? *share.in_place : offsets_;
  LeftOperand windows = {.data = inputs,
                         .line_offsets = lines.inputs,
                         .lines = lines.count,
                         .depth_offsets = offsets.depth.data(),
                         .is_depth_contiguous = offsets.is_depth_contiguous};
  const BlockProduct product = {.kernel = tiling_.kernel,
                                .columns = share.filters,
                                .panel_width = tiling_.format.width,
                                .depth = tiling_.depth,
                                .pass_depth = tiling_.pass_depth,
                                .run_words = tiling_.run_words,
                                .sums = {sums, lines.sums, 1, tiling_.format.width},
                                .sums_spacing = tiling_.format.width,
                                .output = target ? &output : nullptr,
                                .skipping = weights.ignore_zeros() ? skipping_ : FloatSkipping(),
                                .skipping_scratch = scratch};

  for (int64_t channel = 0; channel < problem_.channels; channel += tiling_.chunk_channels) {
    const int64_t channels = std::min(tiling_.chunk_channels, problem_.channels - channel);
    const int64_t first = share.group * problem_.channels + channel;
    if (share.in_place != nullptr) {
      windows.data = operands.x + first * problem_.channel_strides.input * float_bytes;
    } else {
      for (int64_t slot = 0; slot < std::ssize(share.tiles); ++slot) {
        gather_.gather(operands.x, share.tiles[slot].outputs, first, channels,
                       reinterpret_cast<std::byte*>(inputs + slot * tile_input_floats_));
      }
    }
    multiply_chunk(product, windows, PackedOperand(weights, share.group, share.first_filter),
                   tiling_.step_of(channel), tiling_.step_of(channel + channels));
  }

  for (int64_t slot = 0; !target && slot < std::ssize(share.tiles); ++slot) {
    store_.finish(sums + slot * tile_sum_floats_, sum_strides_, operands,
                  {share.tiles[slot].outputs, first_filter, share.filters},
                  inputs + batch_tiles_ * tile_input_floats_);
  }
}

void WinogradRepair::list_lines(const Share& share, const std::byte* x, Lines& lines) const {
  Dims input_strides = gather_.strides();
  Dims tensor_strides;
  for (int axis = 0; axis < spacing_.size(); ++axis) {
    const PixelAxis& source = problem_.axes[axis];
    tensor_strides.push_back(source.strides.output);
    if (share.in_place != nullptr && extents_[axis] > 1) {
      input_strides[axis] = spacing_[axis] * source.axis.stride * source.strides.input;
    }
  }

  for (int64_t slot = 0; slot < std::ssize(share.tiles); ++slot) {
    const auto& [tile, in_place] = share.tiles[slot];
    const int64_t first_input =
        in_place != nullptr ? (in_place - x) / float_bytes : slot * tile_input_floats_;
    const int64_t first_output = offset_of(tile.start, tensor_strides);
    for_each_index(tile.count, [&](const Dims& output) {
      lines.inputs[lines.count] = first_input + offset_of(output, input_strides);
      lines.sums[lines.count] = slot * tile_sum_floats_ + offset_of(output, sum_strides_);
      lines.outputs[lines.count] = first_output + offset_of(output, store_.strides());
      ++lines.count;
    });
  }
}

}  // namespace stridewise
