#include "ops/conv/winograd/weights.h"

#include <cstring>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/winograd/float.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

using kernels::WinogradKernels;

// So many channels' weights stay in cache from one axis to the next.
constexpr int64_t chunk_channels = 32;

// Transforms one panel at a time, from `[channel][tap][filter]`.
class PanelTransform {
 public:
  PanelTransform(const WinogradWeights::Format& format, int64_t channels)
      : windows_(format.windows),
        kernels_(kernels::table<WinogradKernels>(format.isa)),
        channels_(channels) {
    for (const auto& window : windows_) {
      taps_.push_back(window.segments.count);
      segments_.push_back(window.segments.pieces());
      points_.push_back(window.points);
    }
  }

  int64_t depth() const { return element_count(segments_) * channels_; }
  int64_t points() const { return element_count(points_); }

  void run(const float* source, float* destination, int64_t width) const {
    for_each_index(segments_, [&](const Dims& segment) {
      for (int64_t channel = 0; channel < channels_; channel += chunk_channels) {
        const int64_t channels = std::min(chunk_channels, channels_ - channel);
        transform(source + channel * element_count(taps_) * width, destination, width, segment,
                  channels);
        destination += channels * width;
      }
    });
  }

 private:
  // The last axis goes first, and brings the weights to their destination. The others follow there.
  void transform(const float* source, float* destination, int64_t width, const Dims& segment,
                 int64_t channels) const {
    const int last = taps_.size() - 1;
    Dims taps = taps_;
    Dims from = dense_strides(taps_);
    Dims to = dense_strides(points_);
    for (int axis = 0; axis <= last; ++axis) {
      const Interleaving& segments = windows_[axis].segments;
      const int64_t first = segments.first_of(segment[axis]);
      taps[axis] = segments.members_from(first);
      source += first * from[axis] * width;
      from[axis] *= segments.spacing * width;
      to[axis] *= depth() * width;
    }

    const int64_t lanes = kernels_.lanes;
    for (int axis = last; axis >= 0; --axis) {
      kernels::LineSweep sweep = {source, from[axis], destination, to[axis]};
      if (axis == last) {
        sweep.over(width / lanes, lanes, lanes).over(channels, element_count(taps_) * width, width);
      } else {
        sweep.over(channels * width / lanes, lanes, lanes)
            .over(to[axis] / to[last], to[last], to[last]);
      }
      for (int outer = 0; outer < axis; ++outer) {
        sweep.over(taps[outer], from[outer], to[outer]);
      }

      if (!windows_[axis].keeps_taps) {
        kernels_.transform_weights(windows_[axis].points, static_cast<int>(taps[axis]),
                                   static_cast<int>(windows_[axis].segments.length), sweep);
      } else if (axis == last) {
        // Kept taps need only reach their destination.
        kernels_.transform_weights(1, 1, 1, sweep.over(taps[axis], from[axis], to[axis]));
      }
      source = destination;
      from = to;
    }
  }

  const std::vector<WinogradWeights::Format::Window>& windows_;
  const WinogradKernels& kernels_;
  int64_t channels_;
  Dims taps_;
  Dims segments_;
  Dims points_;
};

}  // namespace

WinogradWeights::Format::Format(const ConvProblem& problem, const WinogradScheme& scheme)
    : groups(problem.groups), isa(problem.machine.isa) {
  for (const WinogradAxis& axis : scheme) {
    if (axis.segments.count > 1) {
      windows.push_back({axis.segments, axis.packed_points(), axis.keeps_taps});
    }
  }
}

WinogradWeights::WinogradWeights(const ConvWeights& source, const Format& format) {
  const int64_t lanes = kernels::table<WinogradKernels>(format.isa).lanes;
  const int64_t width = WinogradKernels::filter_vectors * lanes;
  const PackedWeights plain(source, {format.groups, width, lanes});
  const PanelTransform transform(format, source.w().shape()[1]);

  padded_filters_ = round_up(source.w().shape()[0] / format.groups, lanes);
  per_filter_ = transform.points() * transform.depth();
  const int64_t bytes = byte_count({format.groups, padded_filters_, per_filter_}, DType::float32);
  weights_ = Buffer(bytes);
  bias_.resize(format.groups * padded_filters_);

  constexpr double nanoseconds_per_byte = 0.05;
  const int threads = threads_for(static_cast<double>(bytes) * nanoseconds_per_byte);
  const int64_t panels = divide_up(padded_filters_, width);
  parallel_for(format.groups * panels, threads, [&](int64_t task, int /*worker*/) {
    const int64_t group = task / panels;
    const int64_t filter = task % panels * width;
    const int64_t filters = std::min(width, padded_filters_ - filter);
    const int64_t first = group * padded_filters_ + filter;
    transform.run(plain.weights(group, filter, 0), weights_.as<float>() + first * per_filter_,
                  filters);
    std::memcpy(&bias_[first], plain.bias(group, filter), filters * sizeof(float));
  });
}

}  // namespace stridewise
