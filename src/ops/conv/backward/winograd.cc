#include "ops/conv/backward/winograd.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/winograd/magnitudes.h"
#include "ops/conv/backward/direct.h"
#include "ops/conv/backward/guard.h"
#include "ops/gemm/blocks.h"

namespace stridewise {
namespace {

// A *round* is the tiles that are multiplied together, as the depth of one product at each point.
struct RoundSizes {
  // A round of both tensors and the sums at the points share the second-level cache.
  RoundSizes(const GradientProblem& problem, const GradientScheme& scheme) : kernel(problem) {
    const ConvProblem& windows = problem.windows;
    constexpr int64_t least_tiles = 24;
    constexpr int64_t most_tiles = 96;
    constexpr int64_t most_filters = 64;
    const int64_t room = windows.machine.caches.second / float_bytes / element_count(scheme.points);

    const int64_t filters = even_piece_of_granules(
        windows.filters, kernel.panel_width(windows.filters),
        std::min(most_filters, room / (least_tiles + floats_per_cache_line)));
    const int64_t channels =
        even_piece_of_granules(windows.channels, floats_per_cache_line,
                               (room - least_tiles * filters) / (least_tiles + filters));
    tiles = std::clamp((room - channels * filters) / (channels + filters), least_tiles, most_tiles);
    cut = {windows.groups, windows.channels, windows.filters, channels, filters, scheme.patches()};
  }

  GradientKernel kernel;
  int64_t tiles;
  GradientCut cut;
};

class WinogradGradient final : public GradientPlan {
 public:
  WinogradGradient(const GradientProblem& problem, const GradientScheme& scheme, int threads);
  void run(const GradientOperands& operands) const override;

 private:
  // One task's scratch. The last three are `[point][...]`, and for `dy` and the sums so is each
  // panel.
  struct Rooms {
    float* patch;
    float* spare;
    float* x;
    float* dy;
    float* sums;
  };

  void add(const GradientTask& task, const GradientOperands& operands,
           GradientTallies& tallies) const;
  void stage(const GradientTask& task, const GradientScheme::Patch& patch, int64_t first_tile,
             const GradientOperands& operands, const Rooms& rooms, GradientTallies& tallies) const;
  void multiply(const GradientTask& task, int64_t tiles, const Rooms& rooms) const;
  void tally_sums(const GradientTask& task, const Rooms& rooms, GradientTallies& tallies) const;
  void finish(const GradientTask& task, const Rooms& rooms) const;

  GradientProblem problem_;
  GradientScheme scheme_;
  int threads_;
  RoundSizes sizes_;
  GradientTiles tiles_;
  InputGather windows_;
  PanelGather panels_;
  PatchTransform x_transform_;
  PatchTransform dy_transform_;

  int64_t points_;
  int64_t width_;
  int64_t pitch_;  // Of the channels.
  OffsetTable channel_offsets_;
  OffsetTable tile_offsets_;
  OffsetTable sum_offsets_;

  // In floats.
  int64_t patch_room_;
  int64_t x_stride_;
  int64_t dy_stride_;
  int64_t sum_stride_;
};

WinogradGradient::WinogradGradient(const GradientProblem& problem, const GradientScheme& scheme,
                                   int threads)
    : problem_(problem),
      scheme_(scheme),
      threads_(threads),
      sizes_(problem, scheme),
      tiles_(problem, sizes_.cut, threads),
      windows_(scheme.padded(problem.windows), {.channel_granule = sizes_.cut.tile_channels},
               scheme.patch_outputs(), sizes_.cut.tile_channels, scheme.spacing),
      panels_(scheme.padded(problem.gradients()), sizes_.kernel, scheme.patch_outputs(),
              scheme.spacing),
      x_transform_(scheme, PatchTransform::Tensor::x, sizes_.kernel.isa),
      dy_transform_(scheme, PatchTransform::Tensor::dy, sizes_.kernel.isa),
      points_(element_count(scheme.points)),
      width_(panels_.width()),
      pitch_(sizes_.cut.tile_channels),
      channel_offsets_(even_offsets(pitch_, 1)),
      tile_offsets_(even_offsets(sizes_.tiles, pitch_)),
      sum_offsets_(even_offsets(pitch_, width_)),
      patch_room_(
          odd_cache_lines(std::max({x_transform_.staged_pixels() * std::max(pitch_, width_),
                                    windows_.scratch_bytes() / float_bytes,
                                    panels_.scratch_bytes() / float_bytes, pitch_ * width_}))),
      x_stride_(odd_cache_lines(sizes_.tiles * pitch_)),
      dy_stride_(odd_cache_lines(sizes_.tiles * width_)),
      sum_stride_(odd_cache_lines(pitch_ * width_)) {}

void WinogradGradient::run(const GradientOperands& operands) const {
  const GradientGuard guard(problem_, operands, scheme_.amplification(), threads_);
  if (!guard.expects_to_accept()) {
    DirectGradient(problem_, threads_).run(operands);
    return;
  }

  const GradientCut& cut = sizes_.cut;
  GradientTallies tallies(problem_, tiles_.splits(), pitch_);
  const int64_t floats = 2 * patch_room_ + points_ * (x_stride_ + cut.tile_filters / width_ *
                                                                      (dy_stride_ + sum_stride_));
  tiles_.run(operands, floats * float_bytes,
             [&](const GradientTask& task) { add(task, operands, tallies); });

  const ChannelChoice refused = guard.refused(tallies);
  if (!refused.empty()) {
    DirectGradient(problem_, threads_).run({operands.x, operands.dy, operands.dw}, refused);
  }
}

void WinogradGradient::add(const GradientTask& task, const GradientOperands& operands,
                           GradientTallies& tallies) const {
  const int64_t panels = sizes_.cut.tile_filters / width_;
  Rooms rooms = {};
  rooms.patch = reinterpret_cast<float*>(task.scratch);
  rooms.spare = rooms.patch + patch_room_;
  rooms.x = rooms.spare + patch_room_;
  rooms.dy = rooms.x + points_ * x_stride_;
  rooms.sums = rooms.dy + panels * points_ * dy_stride_;
  std::fill_n(rooms.sums, panels * points_ * sum_stride_, 0.0F);

  int64_t tiles = 0;
  for (int64_t index = task.first_block; index < task.end_block; ++index) {
    const GradientScheme::Patch patch = scheme_.patch(index);
    if (tiles + element_count(patch.tiles) > sizes_.tiles) {
      multiply(task, std::exchange(tiles, 0), rooms);
    }
    stage(task, patch, tiles, operands, rooms, tallies);
    tiles += element_count(patch.tiles);
  }
  multiply(task, tiles, rooms);
  tally_sums(task, rooms, tallies);
  finish(task, rooms);
}

// Each channel and filter is tallied by the first tile that has it.
void WinogradGradient::stage(const GradientTask& task, const GradientScheme::Patch& patch,
                             int64_t first_tile, const GradientOperands& operands,
                             const Rooms& rooms, GradientTallies& tallies) const {
  const GradientCut& cut = sizes_.cut;
  auto* const gathered = reinterpret_cast<std::byte*>(rooms.patch);
  windows_.gather(operands.x, patch.outputs, task.group * cut.channels + task.first_channel,
                  task.channels, gathered);
  const kernels::PixelRows x = {rooms.patch, x_transform_.gathered_pixels(), pitch_};
  if (task.first_filter == 0) {
    tallies.x.add(x, task.split, task.group, task.first_channel);
  }
  x_transform_.run(x, rooms.spare, patch.tiles, rooms.x + first_tile * pitch_, x_stride_);

  float* panel = rooms.dy;
  for (int64_t filter = 0; filter < task.filters; filter += width_, panel += points_ * dy_stride_) {
    const int64_t filters = std::min(width_, task.filters - filter);
    const int64_t first_filter = task.first_filter + filter;
    panels_.gather(operands.dy, patch.outputs, task.group * cut.filters + first_filter, filters,
                   gathered);
    const kernels::PixelRows dy = {rooms.patch, dy_transform_.gathered_pixels(),
                                   round_up(filters, sizes_.kernel.lanes)};
    if (task.first_channel == 0) {
      tallies.dy.add(dy, task.split, task.group, first_filter);
    }
    if (task.sums_bias) {
      panels_.add_rows(gathered, dy.pixels, filters,
                       task.sums + (tiles_.bias_offset() + filter) * float_bytes);
    }
    dy_transform_.run(dy, rooms.spare, patch.tiles, panel + first_tile * dy.pitch, dy_stride_);
  }
}

void WinogradGradient::multiply(const GradientTask& task, int64_t tiles, const Rooms& rooms) const {
  const auto bytes_of = [](float* floats) { return reinterpret_cast<std::byte*>(floats); };
  for (int64_t point = 0; point < points_; ++point) {
    const LeftOperand lines = {rooms.x + point * x_stride_,
                               channel_offsets_.data(),
                               task.channels,
                               1,
                               tile_offsets_.data(),
                               false};
    for (int64_t filter = 0; filter < task.filters; filter += width_) {
      const int64_t index = filter / width_ * points_ + point;
      sizes_.kernel.multiply(lines, tiles, bytes_of(rooms.dy + index * dy_stride_),
                             std::min(width_, task.filters - filter),
                             bytes_of(rooms.sums + index * sum_stride_), sum_offsets_.data());
    }
  }
}

void WinogradGradient::tally_sums(const GradientTask& task, const Rooms& rooms,
                                  GradientTallies& tallies) const {
  const auto& magnitudes = kernels::table<kernels::MagnitudeKernels>(sizes_.kernel.isa);
  float* const peaks = rooms.patch;
  float* const totals = rooms.spare;
  const float* sums = rooms.sums;
  for (int64_t filter = 0; filter < task.filters; filter += width_) {
    std::fill_n(peaks, sum_stride_, 0.0F);
    std::fill_n(totals, sum_stride_, 0.0F);
    for_each_index(scheme_.points, [&](const Dims& point) {
      magnitudes.accumulate(sums, task.channels * width_,
                            static_cast<float>(scheme_.leverage(point)), totals, peaks);
      sums += sum_stride_;
    });
    for (int64_t channel = 0; channel < task.channels; ++channel) {
      std::copy_n(peaks + channel * width_, std::min(width_, task.filters - filter),
                  tallies.largest_sums(task.split, task.group, task.first_channel + channel) +
                      task.first_filter + filter);
    }
  }
}

void WinogradGradient::finish(const GradientTask& task, const Rooms& rooms) const {
  const Dims point_strides = dense_strides(scheme_.points);
  float* sums = rooms.sums;
  for (int64_t filter = 0; filter < task.filters; filter += width_, sums += points_ * sum_stride_) {
    transform_to_taps(scheme_, sums, sum_stride_, task.channels * width_, sizes_.kernel.isa);

    int64_t tap = 0;
    for_each_index(scheme_.taps, [&](const Dims& index) {
      const float* const lines = sums + offset_of(index, point_strides) * sum_stride_;
      for (int64_t channel = 0; channel < task.channels; ++channel) {
        std::memcpy(task.sums + (tiles_.line_offset(channel, tap) + filter) * float_bytes,
                    lines + channel * width_, width_ * float_bytes);
      }
      ++tap;
    });
  }
}

double scheme_cycles(const GradientProblem& problem, const GradientScheme& scheme) {
  const RoundSizes sizes(problem, scheme);
  const GradientCut& cut = sizes.cut;
  const Rates& rates = problem.windows.machine.rates;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const int64_t lanes = sizes.kernel.lanes;
  const int64_t width = sizes.kernel.panel_width(cut.filters);
  const double points = real(element_count(scheme.points));
  const double tiles = real(element_count(scheme.sequences) * element_count(scheme.tiles));

  // For one tile of the weights. A round loads and stores every sum.
  const double sums = points * real(cut.tile_channels * cut.tile_filters / lanes);
  const double products = sums * tiles *
                          ((width == lanes ? rates.narrow_multiply_add : rates.multiply_add) +
                           2 * rates.vector_store / real(sizes.tiles));
  const double axes =
      real(std::ranges::count_if(scheme.taps, [](int64_t taps) { return taps > 1; }));
  const double transforms = points * tiles * real((cut.tile_channels + cut.tile_filters) / lanes) *
                            (rates.vector_store + 3 * axes * rates.vector_operation);
  const Dims extents = scheme.patch_outputs();
  const double gathers =
      real(cut.blocks) *
      (InputGather::cost(problem.windows, {}, extents, cut.tile_channels).cycles +
       InputGather::cost(problem.gradients(), {}, extents, cut.tile_filters).cycles);
  const double finishes =
      sums * 3 * rates.vector_store * real(GradientTiles(problem, cut, 1).splits());

  return real(cut.groups * divide_up(cut.channels, cut.tile_channels) *
              divide_up(cut.filters, cut.tile_filters)) *
             (products + transforms + gathers + finishes) +
         GradientTiles::cycles(problem, cut);
}

struct SchemeChoice {
  GradientScheme scheme;
  double cycles;
};

std::optional<SchemeChoice> choose_gradient_scheme(const GradientProblem& problem) {
  std::optional<SchemeChoice> best;
  const ConvProblem& windows = problem.windows;
  if (windows.sums_in_float32() && !windows.is_strict && windows.channels > 1) {
    for_each_gradient_scheme(problem, [&](const GradientScheme& scheme) {
      const double cycles = scheme_cycles(problem, scheme);
      if (!best || cycles < best->cycles) {
        best = {scheme, cycles};
      }
    });
  }
  return best;
}

// The guard's sample is paid for, and so is the chance that it refuses some channels.
std::optional<double> winograd_gradient_cost(const GradientProblem& problem) {
  constexpr double caution = 1.15;
  const std::optional<SchemeChoice> best = choose_gradient_scheme(problem);
  return best ? std::optional(caution * (best->cycles + *direct_gradient.cost(sample_of(problem))))
              : std::nullopt;
}

}  // namespace

std::unique_ptr<GradientPlan> plan_winograd_gradient(const GradientProblem& problem,
                                                     const GradientScheme& scheme, int threads) {
  return std::make_unique<WinogradGradient>(problem, scheme, threads);
}

const GradientAlgorithm winograd_gradient = {
    "winograd", winograd_gradient_cost, [](const GradientProblem& problem, int threads) {
      return plan_winograd_gradient(problem, choose_gradient_scheme(problem)->scheme, threads);
    }};

}  // namespace stridewise
