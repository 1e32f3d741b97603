#include "ops/conv/backward/guard.h"

#include <algorithm>
#include <cmath>

#include "kernels/winograd/magnitudes.h"
#include "ops/conv/backward/direct.h"

namespace stridewise {
namespace {

// The scale that an element needs, for each unit of the norms' product and of the amplification,
// and for each of the largest sum. Each is over twice the worst that was measured.
constexpr double scale_per_norms = 0.004;
constexpr double scale_per_sum = 0.1;

// Errors grow with the root of the pixels, so the sample need only do the same.
constexpr double sample_per_root = 4;

// Between these, neither squares nor products overflow, and none that matters is subnormal.
constexpr float lowest_gradient_peak = 0x1p-48F;
constexpr float highest_gradient_peak = 0x1p48F;

// With more channels to compute again, plain sums alone would have been as quick.
constexpr double most_refused_share = 0.1;

// Tallies the first input of each window.
void tally_windows(ConvProblem problem, const std::byte* tensor, ChannelTallies& tallies) {
  Dims pixels;
  for (PixelAxis& along : problem.axes) {
    along.axis = {.size = along.axis.size, .stride = along.axis.stride};
    pixels.push_back(std::min(along.outputs, along.axis.output_size()));
  }

  constexpr int64_t block_pixels = 64;
  const Dims extents = fitting_extents(pixels, block_pixels, row_granules(problem));
  const BlockGrid blocks(pixels, extents);
  const InputGather gather(problem, {.channel_granule = floats_per_cache_line}, extents,
                           problem.channels);
  const Buffer scratch(gather.scratch_bytes());
  for_each_index({blocks.size(), problem.groups}, [&](const Dims& index) {
    const Block block = blocks[index[0]];
    gather.gather(tensor, block, index[1] * problem.channels, problem.channels, scratch.data());
    tallies.add({scratch.as<float>(), element_count(block.count),
                 round_up(problem.channels, floats_per_cache_line)},
                0, index[1], 0);
  });
}

}  // namespace

ChannelTallies::ChannelTallies(int64_t splits, int64_t groups, int64_t channels, Isa isa)
    : isa_(isa),
      group_pitch_(round_up(channels, floats_per_cache_line)),
      split_pitch_(groups * group_pitch_),
      powers_(splits * split_pitch_),
      peaks_(splits * split_pitch_) {}

void ChannelTallies::add(const kernels::PixelRows& rows, int64_t split, int64_t group,
                         int64_t first_channel) {
  const int64_t first = split * split_pitch_ + group * group_pitch_ + first_channel;
  kernels::table<kernels::GradientKernels>(isa_).tally(rows, &powers_[first], &peaks_[first]);
}

float ChannelTallies::norm(int64_t group, int64_t channel) const {
  double power = 0;
  float peak = 0;
  for (int64_t index = group * group_pitch_ + channel; index < std::ssize(powers_);
       index += split_pitch_) {
    power += powers_[index];
    peak = std::max(peak, peaks_[index]);
  }
  const bool is_in_range =
      peak == 0 || (peak >= lowest_gradient_peak && peak <= highest_gradient_peak);
  return is_in_range && std::isfinite(power) ? static_cast<float>(std::sqrt(std::sqrt(power)))
                                             : HUGE_VALF;
}

GradientTallies::GradientTallies(const GradientProblem& problem, int64_t split_count,
                                 int64_t granule)
    : x(split_count, problem.windows.groups, round_up(problem.windows.channels, granule),
        problem.windows.machine.isa),
      dy(split_count, problem.windows.groups, problem.windows.filters, problem.windows.machine.isa),
      channels(problem.windows.channels),
      splits(split_count),
      filters(problem.windows.filters),
      sums(problem.windows.groups * channels * splits * filters) {}

// Each axis in turn takes longer steps, the one with the most outputs left first.
GradientProblem sample_of(const GradientProblem& problem) {
  const double wanted = sample_per_root * std::sqrt(static_cast<double>(problem.windows.pixels()));
  const Dims pixels = problem.pixels();
  Dims steps = Dims::repeated(pixels.size(), 1);
  Dims counts = pixels;
  while (static_cast<double>(element_count(counts)) > wanted) {
    const int axis = static_cast<int>(std::ranges::max_element(counts) - counts.begin());
    steps[axis] += divide_up(steps[axis], 8);
    counts[axis] = divide_up(pixels[axis], steps[axis]);
  }

  GradientProblem sample = problem;
  for (int axis = 0; axis < pixels.size(); ++axis) {
    PixelAxis& along = sample.windows.axes[axis];
    along.outputs = counts[axis];
    along.axis.stride *= steps[axis];
    along.strides.output *= steps[axis];
  }

  sample.dw.dtype = DType::float32;
  sample.dw.strides = dense_strides(problem.dw.shape);
  for (int64_t& stride : sample.dw.strides) {
    stride *= problem.dw.shape[0];
  }
  sample.dw.strides[0] = 1;
  return sample;
}

GradientGuard::GradientGuard(const GradientProblem& problem, const GradientOperands& operands,
                             double amplification, int threads)
    : sample_(sample_of(problem)),
      operands_(operands),
      amplification_(amplification),
      pixels_(static_cast<double>(problem.windows.pixels())),
      scales_(Tensor::empty(element_count(sample_.dw.shape))
                  .as_strided(sample_.dw.shape, sample_.dw.strides, 0)) {
  DirectGradient(sample_, threads, DirectGradient::Terms::magnitudes)
      .run({operands.x, operands.dy, scales_});
}

bool GradientGuard::expects_to_accept() const {
  GradientTallies tallies(sample_, 1, 1);
  tally_windows(sample_.windows, operands_.x, tallies.x);
  tally_windows(sample_.gradients(), operands_.dy, tallies.dy);

  // Each norm grows with the fourth root of the pixels. A sample mostly misses the outliers.
  constexpr double outliers = 1.5;
  const double growth = std::sqrt(pixels_ / static_cast<double>(sample_.windows.pixels()));
  const ChannelChoice expected = refused(tallies, outliers * growth);
  return static_cast<double>(std::ranges::count(expected, true)) <=
         most_refused_share * static_cast<double>(expected.size());
}

ChannelChoice GradientGuard::refused(const GradientTallies& tallies, double factor) const {
  const ConvProblem& windows = sample_.windows;
  const auto& magnitudes = kernels::table<kernels::MagnitudeKernels>(windows.machine.isa);
  const auto per_norms = static_cast<float>(scale_per_norms * amplification_ * factor);
  const auto per_sum =
      static_cast<float>(scale_per_sum * static_cast<double>(windows.pixels()) / pixels_);
  const int64_t filters = windows.filters;
  const int64_t taps = windows.taps();

  ChannelChoice verdicts(windows.groups * windows.channels);
  std::vector<float> norms(filters);
  std::vector<float> floors(filters);
  const float* sums = tallies.sums.data();
  for (int64_t group = 0; group < windows.groups; ++group) {
    for (int64_t filter = 0; filter < filters; ++filter) {
      norms[filter] = per_norms * tallies.dy.norm(group, filter);
    }
    const bool are_in_range = std::isfinite(std::ranges::max(norms));

    for (int64_t channel = 0; channel < windows.channels; ++channel) {
      const float norm = tallies.x.norm(group, channel);
      std::ranges::transform(norms, floors.begin(), [=](float other) { return norm * other; });
      for (int64_t split = 0; split < tallies.splits; ++split, sums += filters) {
        std::transform(floors.begin(), floors.end(), sums, floors.begin(),
                       [=](float floor, float sum) { return floor + per_sum * sum; });
      }

      bool is_refused = !are_in_range || !std::isfinite(norm);
      for (int64_t tap = 0; tap < taps && !is_refused; ++tap) {
        const float* const scales = static_cast<const float*>(scales_.data()) +
                                    ((channel * taps + tap) * windows.groups + group) * filters;
        is_refused = magnitudes.count_under(scales, filters, 1, floors.data()) > 0;
      }
      verdicts[group * windows.channels + channel] = is_refused;
    }
  }
  return std::ranges::count(verdicts, true) > 0 ? verdicts : ChannelChoice();
}

}  // namespace stridewise
