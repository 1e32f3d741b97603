#include "ops/conv/transposed/spread.h"

#include <algorithm>
#include <cstring>

#include "kernels/depthwise/spread.h"
#include "kernels/map/activation.h"
#include "ops/conv/tiling/zero_padding.h"
#include "ops/floats.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

const kernels::SpreadKernels& spread_kernels() {
  return kernels::table<kernels::SpreadKernels>();
}

bool has_whole_pixels(const ConvSpecs& specs) {
  return specs.x.used_stride(1) == 1 && specs.out.used_stride(1) == 1 &&
         specs.x.shape[1] >= spread_kernels().lanes;
}

// `[channel][tap]`, or `[tap][channel]` for whole pixels.
struct SpreadWeights {
  struct Format {
    bool has_taps_first;

    bool operator==(const Format&) const = default;
  };

  SpreadWeights(const ConvWeights& whole, Format format) {
    const int64_t channels = whole.w().shape()[0];
    const View by_channel = copy(whole.w().read()).reshape({channels, -1});
    taps = copy(format.has_taps_first ? by_channel.permute({1, 0}) : by_channel);
    bias = whole.bias() ? convert(*whole.bias(), DType::float32) : Tensor::full(channels, 0);
  }

  const float* first_tap() const { return static_cast<const float*>(taps->data()); }
  const float* first_bias() const { return static_cast<const float*>(bias->data()); }

  std::optional<Tensor> taps;
  std::optional<Tensor> bias;
};

// A task is a band of output rows: of one image if pixels are whole, and otherwise of one plane. A
// signal is a picture of one row.
class SpreadPlan final : public ConvPlan {
 public:
  SpreadPlan(const TransposedGeometry& geometry, const ConvSpecs& specs, const ConvWeights& weights,
             const Activation& activation);

  std::string_view name() const override { return "spread"; }
  int64_t scratch_bytes() const override { return workers_.bytes(); }
  void run(const ConvOperands& operands, std::byte* scratch) const override;

 private:
  struct Strides {
    explicit Strides(const TensorSpec& tensor)
        : image(tensor.used_stride(0)),
          channel(tensor.used_stride(1)),
          row(tensor.rank() > 3 ? tensor.used_stride(2) : 0),
          column(tensor.used_stride(tensor.rank() - 1)) {}

    int64_t image, channel, row, column;
  };

  // The input rows that reach an output row. There may be none.
  int64_t oldest_source(int64_t output) const {
    return divide_up(std::max<int64_t>(output + rows_.before - rows_.kernel + 1, 0), rows_.stride);
  }
  int64_t newest_source(int64_t output) const {
    return std::min((output + rows_.before) / rows_.stride, rows_.size - 1);
  }

  void run_band(int64_t task, const ConvOperands& operands, float* padded) const;
  void activate(float* row) const;

  TransposedAxis rows_;
  TransposedAxis columns_;
  Strides x_;
  Strides out_;
  Activation activation_;
  bool is_planar_;
  std::shared_ptr<const SpreadWeights> weights_;

  int64_t images_;
  int64_t channels_;
  int64_t band_rows_;
  int64_t padded_pitch_ = 0;
  int threads_;
  WorkerScratch workers_;
};

SpreadPlan::SpreadPlan(const TransposedGeometry& geometry, const ConvSpecs& specs,
                       const ConvWeights& weights, const Activation& activation)
    : rows_(geometry.axes.size() > 1 ? geometry.axes[0] : TransposedAxis{.size = 1, .outputs = 1}),
      columns_(geometry.axes.back()),
      x_(specs.x),
      out_(specs.out),
      activation_(activation),
      is_planar_(!has_whole_pixels(specs)),
      weights_(weights.packed<SpreadWeights>({!is_planar_})),
      images_(specs.x.shape[0]),
      channels_(specs.x.shape[1]),
      threads_(threads_for(0.3 * static_cast<double>(element_count(specs.out.shape)))) {
  constexpr int64_t band_outputs = 16 << 10;
  const int64_t row_outputs = columns_.outputs * (is_planar_ ? 1 : channels_);
  band_rows_ = even_piece(rows_.outputs, divide_up(band_outputs, row_outputs));
  if (is_planar_) {
    const int64_t reach = (columns_.outputs + columns_.before) / 2 + 1 + spread_kernels().lanes;
    padded_pitch_ = columns_.kernel / 2 + std::max(reach, columns_.size);
  }
  const int64_t sources = (band_rows_ + rows_.kernel) / rows_.stride + 1;
  workers_ = {threads_, round_up(sources * padded_pitch_ * float_bytes, cache_line_bytes)};
}

void SpreadPlan::run(const ConvOperands& operands, std::byte* scratch) const {
  const int64_t tasks =
      images_ * (is_planar_ ? channels_ : 1) * divide_up(rows_.outputs, band_rows_);
  parallel_for(tasks, threads_, [&](int64_t task, int worker) {
    run_band(task, operands, reinterpret_cast<float*>(workers_.share(scratch, worker)));
  });
}

void SpreadPlan::run_band(int64_t task, const ConvOperands& operands, float* padded) const {
  const int64_t bands = divide_up(rows_.outputs, band_rows_);
  const int64_t planes = is_planar_ ? channels_ : 1;
  const int64_t image = task / bands / planes;
  const int64_t channel = task / bands % planes;
  const int64_t first = task % bands * band_rows_;
  const int64_t end = std::min(first + band_rows_, rows_.outputs);

  const float* x =
      reinterpret_cast<const float*>(operands.x) + image * x_.image + channel * x_.channel;
  int64_t x_pitch = x_.row;
  int64_t first_source = 0;
  if (is_planar_) {
    first_source = oldest_source(first);
    const int64_t sources = std::max<int64_t>(newest_source(end - 1) - first_source + 1, 0);
    std::fill_n(padded, sources * padded_pitch_, 0);
    padded += columns_.kernel / 2;
    for (int64_t source = 0; source < sources; ++source) {
      std::memcpy(padded + source * padded_pitch_, x + (first_source + source) * x_.row,
                  columns_.size * float_bytes);
    }
    x = padded;
    x_pitch = padded_pitch_;
  }

  const int64_t weight_pitch = columns_.kernel * (is_planar_ ? 1 : channels_);
  const float* const weights = weights_->first_tap() + channel * rows_.kernel * weight_pitch;
  float* const out =
      reinterpret_cast<float*>(operands.out) + image * out_.image + channel * out_.channel;
  const kernels::SpreadKernels& table = spread_kernels();
  kernels::SpreadRow row = {};
  row.x_step = -x_pitch;
  row.weight_step = rows_.stride * weight_pitch;
  row.inputs = columns_.size;
  row.outputs = columns_.outputs;
  row.taps = columns_.kernel;
  row.stride = columns_.stride;
  row.before = columns_.before;
  row.bias = weights_->first_bias() + channel;

  for (int64_t output = first; output < end; ++output) {
    const int64_t newest = newest_source(output);
    row.sources = std::max<int64_t>(newest - oldest_source(output) + 1, 0);
    if (row.sources > 0) {
      row.x = x + (newest - first_source) * x_pitch;
      row.weights = weights + (output + rows_.before - newest * rows_.stride) * weight_pitch;
    }
    row.out = out + output * out_.row;
    is_planar_ ? table.across_pixels(row)
               : table.across_channels(row, {channels_, x_.column, out_.column});
    if (activation_.kind != Activation::Kind::none) {
      activate(row.out);
    }
  }
}

void SpreadPlan::activate(float* row) const {
  const auto apply = kernels::table<kernels::ActivationKernels>().apply;
  const int64_t depth = is_planar_ ? 1 : channels_;
  const int64_t together = out_.column == depth ? columns_.outputs : 1;
  for (int64_t column = 0; column < columns_.outputs; column += together) {
    apply(activation_, row + column * out_.column, row + column * out_.column, together * depth);
  }
}

}  // namespace

bool suits_spreading(const TransposedGeometry& geometry, const ConvSpecs& specs,
                     const ConvWeights& weights, const ConvTransposeOptions& options) {
  // With more taps for each output the products set the speed, and phases share their loads.
  constexpr int64_t most_taps = 4;
  const auto is_simple = [](const TransposedAxis& axis) {
    return axis.dilation == 1 && axis.before >= 0 && axis.before < axis.kernel && axis.size > 0 &&
           axis.stride <= 2 * axis.kernel && divide_up(axis.kernel, axis.stride) <= most_taps;
  };
  if (specs.x.dtype != DType::float32 || specs.out.dtype != DType::float32 || specs.residual ||
      weights.w().dtype() != DType::float32 || specs.x.shape[1] != options.groups ||
      specs.out.shape[1] != options.groups || geometry.axes.size() > 2 ||
      geometry.axes.back().stride == 1 || !std::ranges::all_of(geometry.axes, is_simple)) {
    return false;
  }

  // Planes are padded with zeros, which an infinite weight would turn into NaN.
  return has_whole_pixels(specs) ||
         (geometry.axes.back().stride == 2 && specs.x.strides.back() == 1 &&
          specs.out.strides.back() == 1 && are_finite(weights));
}

std::unique_ptr<ConvPlan> plan_spreading(const TransposedGeometry& geometry, const ConvSpecs& specs,
                                         const ConvWeights& weights,
                                         const ConvTransposeOptions& options) {
  return std::make_unique<SpreadPlan>(geometry, specs, weights, options.activation);
}

}  // namespace stridewise
