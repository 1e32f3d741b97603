#include "ops/conv/winograd/weights.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/winograd/float.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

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

  std::vector<kernels::DepthRun> runs(bool skips_short_segments) const {
    std::vector<kernels::DepthRun> runs;
    int32_t point_number = 0;
    for_each_index(points_, [&](const Dims& point) {
      int32_t first = 0;
      for_each_index(segments_, [&](const Dims& segment) {
        const auto end = static_cast<int32_t>(first + channels_);
        if (!skips_short_segments || has_weights(point, segment)) {
          extend(runs, point_number, first, end);
        }
        first = end;
      });
      ++point_number;
    });
    return runs;
  }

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
  bool has_weights(const Dims& point, const Dims& segment) const {
    for (int axis = 0; axis < point.size(); ++axis) {
      if (point[axis] == points_[axis] - 1 &&
          segment[axis] >= windows_[axis].segments.whole_pieces()) {
        return false;
      }
    }
    return true;
  }

  static void extend(std::vector<kernels::DepthRun>& runs, int32_t point, int32_t first,
                     int32_t end) {
    constexpr int32_t longest = WinogradKernels::longest_sum;
    while (first < end) {
      if (first == 0 || runs.back().first + runs.back().count < first ||
          runs.back().count == longest) {
        runs.push_back({point, first, 0});
      }
      const int32_t added = std::min(end - first, longest - runs.back().count);
      runs.back().count += added;
      first += added;
    }
  }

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

WinogradWeights::Format::Format(const ConvProblem& problem, const WinogradScheme& scheme,
                                const WinogradShape& shape)
    : groups(problem.groups),
      isa(problem.machine.isa),
      skips_short_segments(shape.skips_short_segments) {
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
  runs_ = transform.runs(format.skips_short_segments);
  per_filter_ = 0;
  for (const kernels::DepthRun& run : runs_) {
    per_filter_ += run.count;
  }
  const int64_t bytes = byte_count({format.groups, padded_filters_, per_filter_}, DType::float32);
  weights_ = Buffer(bytes);
  bias_.resize(format.groups * padded_filters_);

  constexpr double nanoseconds_per_byte = 0.05;
  const int threads = threads_for(static_cast<double>(bytes) * nanoseconds_per_byte);
  const int64_t panels = divide_up(padded_filters_, width);

  // The transforms work in place, and need room for the segments that are skipped too.
  const int64_t whole = transform.points() * transform.depth();
  const WorkerScratch staging(static_cast<int>(std::min<int64_t>(threads, format.groups * panels)),
                              per_filter_ < whole ? whole * width * float_bytes : 0);
  const Buffer scratch(staging.bytes());

  parallel_for(format.groups * panels, threads, [&](int64_t task, int worker) {
    const int64_t group = task / panels;
    const int64_t filter = task % panels * width;
    const int64_t filters = std::min(width, padded_filters_ - filter);
    const int64_t first = group * padded_filters_ + filter;
    float* packed = weights_.as<float>() + first * per_filter_;
    if (per_filter_ == whole) {
      transform.run(plain.weights(group, filter, 0), packed, filters);
    } else {
      auto* const staged = staging.share<float>(scratch.data(), worker);
      transform.run(plain.weights(group, filter, 0), staged, filters);
      for (const auto [point, start, count] : runs_) {
        packed = std::copy_n(staged + (point * transform.depth() + start) * filters,
                             count * filters, packed);
      }
    }
    std::memcpy(&bias_[first], plain.bias(group, filter), filters * sizeof(float));
  });
}

}  // namespace stridewise
