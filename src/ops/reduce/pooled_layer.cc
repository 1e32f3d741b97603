#include "ops/reduce/pooled_layer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/arithmetic.h"
#include "kernels/reduce/reduce.h"
#include "ops/floats.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

using kernels::MeanPatch;

// Shorter rows would leave most of the work to their means.
constexpr int64_t shortest_pooled_row = 3;

constexpr double averaged_nanoseconds = 0.08;

void average(const MeanPatch& patch) {
  kernels::table<kernels::ReduceKernels>().average_across(patch);
}

}  // namespace

bool PooledLayer::suits(const TensorSpec& map, const TensorSpec& means) {
  return map.dtype == DType::float32 && means.dtype == DType::float32 && map.strides[1] == 1 &&
         means.strides[1] == 1 && map.shape[2] > 0 && map.shape[3] >= shortest_pooled_row &&
         std::max(map.shape[2], map.shape[3]) <= MeanPatch::most_terms;
}

PooledLayer::PooledLayer(Computation layer, const TensorSpec& map, const TensorSpec& means)
    : layer_(std::move(layer)),
      map_(map),
      image_stride_(means.used_stride(0)),
      pitch_(round_up(map.shape[1], floats_per_cache_line)),
      threads_(threads_for(averaged_nanoseconds * static_cast<double>(element_count(map.shape)))) {}

// The rows' means, a flag for each row, and the layer's own.
int64_t PooledLayer::scratch_bytes() const {
  return byte_count({rows(), pitch_}, DType::float32) + round_up(rows(), cache_line_bytes) +
         layer_.scratch_bytes;
}

void PooledLayer::average_row(const float* map, int64_t row, int64_t first_channel,
                              int64_t channels, float* row_means) const {
  const int64_t height = map_.shape[2];
  const int64_t start = row / height * map_.used_stride(0) + row % height * map_.used_stride(2);
  average({map + start + first_channel, channels, map_.shape[3], map_.strides[3],
           row_means + row * pitch_ + first_channel});
}

void PooledLayer::run(const Operands& operands) const {
  const auto* const map = static_cast<const float*>(operands.outputs[0].data());
  auto* const row_means = reinterpret_cast<float*>(operands.scratch);
  const std::span is_averaged(reinterpret_cast<bool*>(row_means + rows() * pitch_), rows());
  const int64_t channels = map_.shape[1];
  const int64_t height = map_.shape[2];
  const int64_t width = map_.shape[3];

  const auto average_run = [&](const PixelRun& run) {
    const int64_t end = (run.first_pixel + run.pixels) / width;
    for (int64_t row = divide_up(run.first_pixel, width); row < end; ++row) {
      average_row(map, row, run.first_channel, run.channels, row_means);
      if (run.first_channel == 0) {
        is_averaged[row] = true;
      }
    }
  };
  const OutputListener listener = average_run;
  std::ranges::fill(is_averaged, false);
  layer_.run({operands.inputs,
              operands.outputs.first(1),
              operands.scratch + (scratch_bytes() - layer_.scratch_bytes),
              {operands.neighbours.upcoming, &listener}});

  if (const int64_t left = std::ranges::count(is_averaged, false); left > 0) {
    parallel_for(rows(), static_cast<int>(divide_up(threads_ * left, rows())),
                 [&](int64_t row, int /*worker*/) {
                   if (!is_averaged[row]) {
                     average_row(map, row, 0, channels, row_means);
                   }
                 });
  }

  auto* const means = static_cast<float*>(operands.outputs[1].data());
  parallel_for(map_.shape[0], static_cast<int>(divide_up(threads_, width)),
               [&](int64_t image, int /*worker*/) {
                 average({row_means + image * height * pitch_, channels, height, pitch_,
                          means + image * image_stride_});
               });
}

}  // namespace stridewise
