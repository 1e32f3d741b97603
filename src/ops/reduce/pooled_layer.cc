#include "ops/reduce/pooled_layer.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/arithmetic.h"
#include "kernels/reduce/reduce.h"
#include "ops/floats.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

using kernels::SumPatch;

// Shorter rows would leave most of the work to their sums.
constexpr int64_t shortest_pooled_row = 3;

constexpr double pooled_nanoseconds = 0.08;

void add_up(const SumPatch& patch) {
  kernels::table<kernels::ReduceKernels>().sum_floats_across(patch);
}

}  // namespace

bool PooledLayer::suits(const TensorSpec& map, const TensorSpec& means) {
  return map.dtype == DType::float32 && means.dtype == DType::float32 && map.strides[1] == 1 &&
         means.strides[1] == 1 && map.shape[2] > 0 && map.shape[3] >= shortest_pooled_row &&
         std::max(map.shape[2], map.shape[3]) <= SumPatch::most_terms;
}

PooledLayer::PooledLayer(Computation layer, const TensorSpec& map, const TensorSpec& means)
    : layer_(std::move(layer)),
      map_(map),
      image_stride_(means.used_stride(0)),
      pitch_(round_up(map.shape[1], floats_per_cache_line)),
      threads_(threads_for(pooled_nanoseconds * static_cast<double>(element_count(map.shape)))) {}

// The rows' sums, a flag for each row, and the layer's own.
int64_t PooledLayer::scratch_bytes() const {
  return byte_count({rows(), pitch_}, DType::float32) + round_up(rows(), cache_line_bytes) +
         layer_.scratch_bytes;
}

const float* PooledLayer::row_of(const float* map, int64_t row) const {
  const int64_t height = map_.shape[2];
  return map + row / height * map_.used_stride(0) + row % height * map_.used_stride(2);
}

void PooledLayer::sum_row(const float* map, int64_t row, int64_t first_channel, int64_t channels,
                          float* row_sums) const {
  add_up({row_of(map, row) + first_channel, channels, map_.shape[3], map_.strides[3],
          row_sums + row * pitch_ + first_channel});
}

void PooledLayer::average_image(const float* map, int64_t image, const float* row_sums,
                                float* means) const {
  const int64_t channels = map_.shape[1];
  const int64_t height = map_.shape[2];
  const auto pixels = static_cast<float>(height * map_.shape[3]);
  add_up({row_sums + image * height * pitch_, channels, height, pitch_, means});
  std::transform(means, means + channels, means, [=](float sum) { return sum / pixels; });

  // A sum may have overflowed where the mean does not.
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (!std::isfinite(means[channel])) {
      double sum = 0;
      for (int64_t row = image * height; row < (image + 1) * height; ++row) {
        const float* const first = row_of(map, row) + channel;
        for (int64_t column = 0; column < map_.shape[3]; ++column) {
          sum += first[column * map_.strides[3]];
        }
      }
      means[channel] = static_cast<float>(sum / pixels);
    }
  }
}

void PooledLayer::run(const Operands& operands) const {
  const auto* const map = static_cast<const float*>(operands.outputs[0].data());
  auto* const row_sums = reinterpret_cast<float*>(operands.scratch);
  const std::span is_summed(reinterpret_cast<bool*>(row_sums + rows() * pitch_), rows());
  const int64_t channels = map_.shape[1];
  const int64_t width = map_.shape[3];

  const auto sum_run = [&](const PixelRun& run) {
    const int64_t end = (run.first_pixel + run.pixels) / width;
    for (int64_t row = divide_up(run.first_pixel, width); row < end; ++row) {
      sum_row(map, row, run.first_channel, run.channels, row_sums);
      if (run.first_channel == 0) {
        is_summed[row] = true;
      }
    }
  };
  const OutputListener listener = sum_run;
  std::ranges::fill(is_summed, false);
  layer_.run({operands.inputs,
              operands.outputs.first(1),
              operands.scratch + (scratch_bytes() - layer_.scratch_bytes),
              {operands.neighbours.upcoming, &listener}});

  if (const int64_t left = std::ranges::count(is_summed, false); left > 0) {
    parallel_for(rows(), static_cast<int>(divide_up(threads_ * left, rows())),
                 [&](int64_t row, int /*worker*/) {
                   if (!is_summed[row]) {
                     sum_row(map, row, 0, channels, row_sums);
                   }
                 });
  }

  auto* const means = static_cast<float*>(operands.outputs[1].data());
  parallel_for(map_.shape[0], static_cast<int>(divide_up(threads_, width)),
               [&](int64_t image, int /*worker*/) {
                 average_image(map, image, row_sums, means + image * image_stride_);
               });
}

}  // namespace stridewise
