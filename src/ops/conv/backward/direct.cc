#include "ops/conv/backward/direct.h"

#include <algorithm>

#include "core/dtype.h"
#include "kernels/gradient/gradient.h"
#include "ops/gemm/blocks.h"

namespace stridewise {
namespace {

std::optional<double> direct_gradient_cost(const GradientProblem& problem) {
  const DirectGradient::Tiling tiling(problem, DirectGradient::Terms::products);
  const GradientCut& cut = tiling.cut;
  const Rates& rates = problem.windows.machine.rates;
  const int64_t width = tiling.kernel.panel_width(cut.filters);

  const double products =
      static_cast<double>(problem.windows.pixels()) *
      static_cast<double>(cut.channels * problem.windows.taps()) *
      static_cast<double>(divide_up(cut.filters, tiling.kernel.lanes)) *
      (width == tiling.kernel.lanes ? rates.narrow_multiply_add : rates.multiply_add);
  const double window_cycles =
      InputGather::cost(problem.windows, tiling.format, tiling.extents, cut.tile_channels).cycles;
  const double panel_cycles =
      InputGather::cost(problem.gradients(), {tiling.kernel.dtype}, tiling.extents, width).cycles;
  const double gathers =
      static_cast<double>(cut.blocks * divide_up(cut.channels, cut.tile_channels)) *
      (window_cycles * static_cast<double>(divide_up(cut.filters, cut.tile_filters)) +
       panel_cycles * static_cast<double>(divide_up(cut.filters, width)));
  return static_cast<double>(cut.groups) * (products + gathers) +
         GradientTiles::cycles(problem, cut);
}

}  // namespace

// A tile's sums and a block's input each take a quarter of the second-level cache. Every tile
// gathers its own share of both tensors, so a square one gathers least.
DirectGradient::Tiling::Tiling(const GradientProblem& problem, Terms terms) : kernel(problem) {
  const ConvProblem& windows = problem.windows;
  const int64_t room = windows.machine.caches.second / 4 / element_bytes(kernel.dtype);
  const bool is_planar = !windows.has_interleaved_input() && terms == Terms::products;
  format = {.dtype = kernel.dtype,
            .is_planar = is_planar,
            .channel_granule = terms == Terms::magnitudes ? kernel.lanes : 1,
            .loads_many_pixels = !is_planar};

  constexpr int64_t most_filters = 256;
  const int64_t granule = std::min(is_planar ? 1 : floats_per_cache_line, windows.channels);
  const int64_t filters =
      even_piece_of_granules(windows.filters, kernel.panel_width(windows.filters),
                             std::min(most_filters, room / (granule * windows.taps())));
  const int64_t channels =
      std::min(windows.channels,
               even_piece_of_granules(windows.channels, granule, room / filters / windows.taps()));

  // Planes are read fastest in long runs. Interleaved pixels are prefetched a whole block ahead.
  constexpr int64_t least_pixels = 64;
  const int64_t most_pixels = is_planar ? 512 : 256;
  const Dims granules = row_granules(windows);
  for (int64_t pixels = most_pixels; pixels >= least_pixels; pixels = pixels * 3 / 4) {
    extents = fitting_extents(problem.pixels(), pixels, granules);
    if (InputGather::input_pixels(windows, extents) * static_cast<double>(channels) <=
        static_cast<double>(room)) {
      break;
    }
  }
  cut = {windows.groups, windows.channels, windows.filters,
         channels,       filters,          BlockGrid(problem.pixels(), extents).size()};
}

DirectGradient::DirectGradient(const GradientProblem& problem, int threads, Terms terms)
    : x_(problem.windows),
      dy_(problem.gradients()),
      terms_(terms),
      tiling_(problem, terms),
      tiles_(problem, tiling_.cut, threads),
      blocks_(problem.pixels(), tiling_.extents),
      windows_(problem.windows, tiling_.format, tiling_.extents, tiling_.cut.tile_channels),
      panels_(dy_, tiling_.kernel, tiling_.extents),
      pixels_(offset_table(tiling_.extents, windows_.strides(), tiling_.extents.size())),
      taps_(windows_.tap_offsets()),
      are_pixels_adjacent_(pixels_.is_contiguous()) {
  // A pass's part of the panel stays in the first-level cache, beside a line of each pixel's input.
  const int64_t pixel_bytes = byte_count(panels_.width(), tiling_.kernel.dtype) + cache_line_bytes;
  pass_pixels_ =
      even_piece(std::ssize(pixels_), problem.windows.machine.caches.first / pixel_bytes);

  const int64_t lines = tiling_.cut.tile_channels * std::ssize(taps_);
  panel_start_ = round_up(byte_count({2, lines}, DType::int64), cache_line_bytes);
  input_start_ = panel_start_ + panels_.scratch_bytes();
}

void DirectGradient::run(const GradientOperands& operands, const ChannelChoice& chosen) const {
  const auto add = [&](const GradientTask& task) {
    const Lines lines = list_lines(task, chosen);
    for (int64_t block = task.first_block; lines.count > 0 && block < task.end_block; ++block) {
      Lookahead ahead;
      if (block + 1 < task.end_block) {
        const Block next = blocks_[block + 1];
        ahead.add(dy_, operands.dy, next, task.filters);
        ahead.add(x_, operands.x, next, task.channels);
      }
      add_block(task, blocks_[block], lines, operands, ahead);
    }
  };
  tiles_.run(operands, input_start_ + windows_.scratch_bytes(), add, chosen);
}

// Lines that share cache lines come together, and so into one register tile.
DirectGradient::Lines DirectGradient::list_lines(const GradientTask& task,
                                                 const ChannelChoice& chosen) const {
  const int64_t taps = std::ssize(taps_);
  auto* const tables = reinterpret_cast<int64_t*>(task.scratch);
  Lines lines = {tables, tables + task.channels * taps, 0};
  const int64_t first = task.group * tiling_.cut.channels + task.first_channel;
  const int64_t channel_stride = windows_.strides().back();
  const int64_t together = tiling_.format.is_planar ? 1 : floats_per_cache_line;
  for (int64_t start = 0; start < task.channels; start += together) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = start; channel < std::min(start + together, task.channels);
           ++channel) {
        if (chosen.empty() || chosen[first + channel]) {
          lines.inputs[lines.count] = channel * channel_stride + taps_[tap];
          lines.sums[lines.count++] = tiles_.line_offset(channel, tap);
        }
      }
    }
  }
  return lines;
}

void DirectGradient::add_block(const GradientTask& task, const Block& block, const Lines& lines,
                               const GradientOperands& operands, Lookahead ahead) const {
  const GradientKernel& kernel = tiling_.kernel;
  const auto take_magnitudes = [&](std::byte* staged, int64_t bytes) {
    if (terms_ == Terms::magnitudes) {
      kernels::table<kernels::GradientKernels>(kernel.isa)
          .make_absolute({reinterpret_cast<float*>(staged), 1, bytes / float_bytes});
    }
  };

  std::byte* const panel = task.scratch + panel_start_;
  std::byte* const input = task.scratch + input_start_;
  windows_.gather(operands.x, block, task.group * tiling_.cut.channels + task.first_channel,
                  task.channels, input);
  take_magnitudes(input, windows_.scratch_bytes());

  const int64_t bytes = element_bytes(kernel.dtype);
  const int64_t pixels = element_count(block.count);
  const int64_t first_filter = task.group * tiling_.cut.filters + task.first_filter;
  for (int64_t filter = 0; filter < task.filters; filter += panels_.width()) {
    const int64_t filters = std::min(panels_.width(), task.filters - filter);
    const int64_t row_bytes = round_up(filters, kernel.lanes) * bytes;
    panels_.gather(operands.dy, block, first_filter + filter, filters, panel);
    take_magnitudes(panel, pixels * row_bytes);

    std::byte* const sums = task.sums + filter * bytes;
    for (int64_t pixel = 0; pixel < pixels; pixel += pass_pixels_) {
      const int64_t depth = std::min(pass_pixels_, pixels - pixel);
      const std::byte* const rows = panel + pixel * row_bytes;
      kernel.multiply(
          {input, lines.inputs, lines.count, 1, pixels_.data() + pixel, are_pixels_adjacent_},
          depth, rows, filters, sums, lines.sums, ahead.take(depth * row_bytes));
      if (task.sums_bias) {
        panels_.add_rows(rows, depth, filters, sums + tiles_.bias_offset() * bytes);
      }
    }
  }
}

const GradientAlgorithm direct_gradient = {
    "direct", direct_gradient_cost,
    [](const GradientProblem& problem, int threads) -> std::unique_ptr<GradientPlan> {
      return std::make_unique<DirectGradient>(problem, threads);
    }};

}  // namespace stridewise
