#include "ops/conv/backward/depthwise.h"

#include <algorithm>
#include <vector>

#include "core/dtype.h"
#include "kernels/gemm/float.h"
#include "kernels/gradient/gradient.h"
#include "ops/conv/backward/staging.h"
#include "ops/conv/backward/tiles.h"
#include "ops/conv/tiling/gather.h"
#include "ops/gemm/blocks.h"

namespace stridewise {
namespace {

// One channel and one filter of every group are a depthwise layer.
GradientProblem one_of_each_group(GradientProblem problem) {
  ConvProblem& windows = problem.windows;
  windows.channel_strides.input *= windows.channels;
  windows.channel_strides.output *= windows.filters;
  problem.dw.strides[0] = problem.dw.used_stride(0) * windows.filters;
  problem.dw.shape[0] = windows.groups;
  problem.dw.shape[1] = windows.channels = windows.filters = 1;
  return problem;
}

// To the tiles, the groups are the filters of a single channel.
struct DepthwiseTiling {
  explicit DepthwiseTiling(const GradientProblem& problem) {
    const ConvProblem& windows = problem.windows;
    const int64_t lanes = kernels::table<kernels::GemmKernels>(windows.machine.isa).lanes;
    format = {.channel_granule = lanes, .loads_many_pixels = true};

    // Long runs are read fastest: of channels if those are interleaved, and otherwise of pixels.
    const int64_t most_channels = windows.has_interleaved_input() ? 512 : floats_per_cache_line;
    const int64_t channels = even_piece_of_granules(windows.groups, lanes, most_channels);
    const int64_t room = windows.machine.caches.second / 8 / float_bytes / channels;
    constexpr int64_t most_pixels = 1024;
    extents = fitting_extents(problem.pixels(), std::min(room, most_pixels), row_granules(windows));
    cut = {1, 1, windows.groups, 1, channels, BlockGrid(problem.pixels(), extents).size()};
  }

  InputFormat format;
  Dims extents;
  GradientCut cut;
};

class DepthwiseGradient final : public GradientPlan {
 public:
  DepthwiseGradient(const GradientProblem& problem, int threads)
      : whole_(problem.windows),
        part_(one_of_each_group(problem)),
        dy_(part_.gradients()),
        tiling_(part_),
        tiles_(part_, tiling_.cut, threads),
        blocks_(problem.pixels(), tiling_.extents),
        windows_(part_.windows, tiling_.format, tiling_.extents, tiling_.cut.tile_filters),
        gradients_(dy_, tiling_.format, tiling_.extents, tiling_.cut.tile_filters),
        pixels_(offset_table(tiling_.extents, windows_.strides(), tiling_.extents.size())),
        taps_(windows_.tap_offsets()) {}

  void run(const GradientOperands& operands) const override {
    const int64_t bytes = element_bytes(whole_.input_dtype);
    for_each_index({whole_.filters, whole_.channels}, [&](const Dims& pair) {
      const Slice filters = {.start = pair[0], .step = whole_.filters};
      GradientOperands part = {operands.x + pair[1] * whole_.channel_strides.input * bytes,
                               operands.dy + pair[0] * whole_.channel_strides.output * bytes,
                               operands.dw.slice(0, filters).slice(1, {pair[1], pair[1] + 1})};
      if (operands.db && pair[1] == 0) {
        part.db = operands.db->slice(0, filters);
      }
      tiles_.run(part, windows_.scratch_bytes() + gradients_.scratch_bytes(),
                 [&](const GradientTask& task) { add(task, part); });
    });
  }

 private:
  void add(const GradientTask& task, const GradientOperands& operands) const {
    std::byte* const x = task.scratch;
    std::byte* const dy = x + windows_.scratch_bytes();
    for (int64_t index = task.first_block; index < task.end_block; ++index) {
      const Block block = blocks_[index];
      windows_.gather(operands.x, block, task.first_filter, task.filters, x);
      gradients_.gather(operands.dy, block, task.first_filter, task.filters, dy);

      Lookahead ahead;
      if (index + 1 < task.end_block) {
        ahead.add(dy_, operands.dy, blocks_[index + 1], task.filters);
        ahead.add(part_.windows, operands.x, blocks_[index + 1], task.filters);
      }
      const auto upcoming = [&] {
        const std::byte* const first = ahead.take(INT64_MAX);
        return first != nullptr ? first : dy;
      };
      kernels::table<kernels::GradientKernels>(whole_.machine.isa)
          .multiply_channels({.x = reinterpret_cast<const float*>(x),
                              .pixel_offsets = pixels_.data(),
                              .pixels = element_count(block.count),
                              .tap_offsets = taps_.data(),
                              .taps = std::ssize(taps_),
                              .dy = reinterpret_cast<const float*>(dy),
                              .dy_pitch = gradients_.strides()[block.count.size() - 1],
                              .channels = task.filters,
                              .sums = reinterpret_cast<float*>(task.sums),
                              .sum_pitch = tiles_.line_offset(0, 1),
                              .upcoming = {upcoming(), upcoming()}});
    }
  }

  ConvProblem whole_;
  GradientProblem part_;
  ConvProblem dy_;
  DepthwiseTiling tiling_;
  GradientTiles tiles_;
  BlockGrid blocks_;
  InputGather windows_;
  InputGather gradients_;
  OffsetTable pixels_;
  std::vector<int64_t> taps_;
};

std::optional<double> depthwise_gradient_cost(const GradientProblem& whole) {
  constexpr int64_t most_pairs = 8;
  const int64_t pairs = whole.windows.channels * whole.windows.filters;
  if (!whole.windows.sums_in_float32() || pairs > most_pairs) {
    return std::nullopt;
  }

  const GradientProblem problem = one_of_each_group(whole);
  const DepthwiseTiling tiling(problem);
  const auto gather = [&](const ConvProblem& source, int64_t run) {
    // Interleaved groups of several channels are taken apart an element at a time.
    const double elements = InputGather::input_pixels(source, tiling.extents) *
                            static_cast<double>(tiling.cut.tile_filters);
    return InputGather::cost(source, tiling.format, tiling.extents, tiling.cut.tile_filters)
               .cycles +
           (run > 1 && source.has_interleaved_input() ? source.machine.rates.scattered_element
                                                      : 0) *
               elements;
  };
  const int64_t vectors = tiling.cut.tile_filters / tiling.format.channel_granule;
  const double products =
      static_cast<double>(element_count(tiling.extents) * problem.windows.taps() * vectors) *
      problem.windows.machine.rates.narrow_multiply_add;
  const int64_t tiles = divide_up(tiling.cut.filters, tiling.cut.tile_filters);
  return static_cast<double>(pairs * tiles * tiling.cut.blocks) *
         (products + gather(problem.windows, whole.windows.channels) +
          gather(problem.gradients(), whole.windows.filters));
}

}  // namespace

const GradientAlgorithm depthwise_gradient = {
    "depthwise", depthwise_gradient_cost,
    [](const GradientProblem& problem, int threads) -> std::unique_ptr<GradientPlan> {
      return std::make_unique<DepthwiseGradient>(problem, threads);
    }};

}  // namespace stridewise
