#include "ops/conv/transposed/patches.h"

#include <algorithm>

#include "kernels/copy/copy.h"
#include "kernels/map/activation.h"
#include "ops/conv/algorithm.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/conv/transposed/tap_weights.h"
#include "ops/floats.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

// With more, a phase's own tiles are full, and it can write straight to the output.
constexpr int64_t most_patch_channels = 48;

constexpr int64_t band_bytes = 128 << 10;

// A task is a *band*: some indices along the first spatial axis of one image. Each fetches all the
// weights, so it should be the larger of the two.
TaskGrid bands_of(const ConvSpecs& specs, const ConvWeights& weights) {
  const int64_t images = specs.x.shape[0];
  const int64_t height = specs.x.shape[2];
  const int64_t row_bytes = byte_count(specs.out.shape, DType::float32) / (images * height);
  const int64_t bytes = std::max(band_bytes, 2 * byte_count(weights.w().shape(), DType::float32));
  const int64_t rows = even_piece(height, std::max<int64_t>(bytes / row_bytes, 1));
  return {{.pixels = {images, height}}, {{1, rows}, 1, 1}};
}

class PatchesPlan final : public ConvPlan {
 public:
  PatchesPlan(const TransposedGeometry& geometry, const ConvSpecs& specs,
              const ConvWeights& weights, const ConvTransposeOptions& options);

  std::string_view name() const override { return "patches"; }
  int64_t scratch_bytes() const override { return workers_.bytes(); }
  void run(const ConvOperands& operands, std::byte* scratch) const override;

 private:
  struct Band {
    std::unique_ptr<ConvPlan> products;
    int64_t count = 0;
    kernels::Box to_output;
  };

  Band plan_band(const TransposedGeometry& geometry, int64_t rows) const;

  ConvSpecs specs_;
  Activation activation_;
  DType precision_;
  bool has_taps_first_;
  std::shared_ptr<const TapWeights> weights_;
  TaskGrid bands_;
  int64_t output_row_stride_;  // For each row of input.
  int threads_;
  Band whole_;
  Band last_;
  int64_t sums_bytes_;
  WorkerScratch workers_;
};

PatchesPlan::PatchesPlan(const TransposedGeometry& geometry, const ConvSpecs& specs,
                         const ConvWeights& weights, const ConvTransposeOptions& options)
    : specs_(specs),
      activation_(options.activation),
      precision_(options.precision),
      has_taps_first_(layout_like(specs.out.shape, specs.out.strides) == Layout::channels_last),
      weights_(weights.packed<TapWeights>({has_taps_first_, /*has_bias=*/true})),
      bands_(bands_of(specs, weights)),
      output_row_stride_(geometry.axes[0].stride * specs.out.used_stride(2)) {
  const bool shares_bands = shares_tasks(bands_.count());
  threads_ =
      shares_bands ? threads_for(0.5 * static_cast<double>(element_count(specs.out.shape))) : 1;
  const ThreadLimit limit(shares_bands ? 1 : num_threads());
  whole_ = plan_band(geometry, bands_.size().extents[1]);
  last_ = plan_band(geometry, bands_.task(bands_.count() - 1).block.count[1]);
  sums_bytes_ = round_up(whole_.count * float_bytes, cache_line_bytes);
  workers_ = {threads_, sums_bytes_ + std::max(whole_.products->scratch_bytes(),
                                               last_.products->scratch_bytes())};
}

PatchesPlan::Band PatchesPlan::plan_band(const TransposedGeometry& geometry, int64_t rows) const {
  TensorSpec x = specs_.x;
  x.shape[0] = 1;
  x.shape[2] = rows;
  const Dims& w = weights_->pointwise.w().shape();
  Dims shape = x.shape;
  shape[1] = w[0];

  // Planes of input suit vectors of pixels, unless there are filters enough to fill vectors.
  const bool is_planar = layout_like(x.shape, x.strides) == Layout::row_major && w[0] < 16;
  const TensorSpec sums = TensorSpec::dense(DType::float32, shape,
                                            is_planar ? Layout::row_major : Layout::channels_last);

  const int64_t channels = specs_.out.shape[1];
  kernels::Box box;
  box.cell = float_bytes;
  box.rank = 0;
  const auto add_loop = [&](int64_t count, int64_t in_sums, int64_t in_output) {
    box.loops[box.rank++] = kernels::Loop::of_floats(count, in_sums, in_output);
  };
  int64_t tap_stride = sums.strides[1] * (has_taps_first_ ? channels : 1);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const int64_t taps = geometry.axes[axis - 2].kernel;
    add_loop(taps, tap_stride, specs_.out.used_stride(axis));
    add_loop(shape[axis], sums.strides[axis], taps * specs_.out.used_stride(axis));
    tap_stride *= taps;
  }
  add_loop(channels, has_taps_first_ ? sums.strides[1] : tap_stride, specs_.out.used_stride(1));

  const ConvProblem problem(ConvGeometry(x.shape, w, {}), {x, sums}, DType::float32,
                            {.precision = precision_});
  return {plan_conv(problem, weights_->pointwise), element_count(shape), box};
}

// Vectors of the dense sums are full, so the activation waits for those.
void PatchesPlan::run(const ConvOperands& operands, std::byte* scratch) const {
  bands_.run(threads_, [&](const ConvTask& task, int worker) {
    const Block& block = task.block;
    const Band& band = block.count[1] == bands_.size().extents[1] ? whole_ : last_;
    std::byte* const sums = workers_.share(scratch, worker);

    const int64_t input =
        offset_of(block.start, {specs_.x.used_stride(0), specs_.x.used_stride(2)});
    const int64_t output = offset_of(block.start, {specs_.out.used_stride(0), output_row_stride_});
    band.products->run({operands.x + input * float_bytes, sums, nullptr}, sums + sums_bytes_);
    if (activation_ != Activation()) {
      auto* const values = reinterpret_cast<float*>(sums);
      kernels::table<kernels::ActivationKernels>().apply(activation_, values, values, band.count);
    }
    kernels::table<kernels::CopyKernels>().copy(band.to_output, sums,
                                                operands.out + output * float_bytes);
  });
}

}  // namespace

bool suits_patches(const TransposedGeometry& geometry, const ConvSpecs& specs,
                   const ConvWeights& /*weights*/, const ConvTransposeOptions& options) {
  const auto tiles_output = [](const TransposedAxis& axis) {
    return axis.kernel == axis.stride && axis.dilation == 1 && axis.before == 0 &&
           axis.outputs == Wide{axis.size} * axis.stride;
  };
  return specs.x.dtype == DType::float32 && specs.out.dtype == DType::float32 && !specs.residual &&
         options.groups == 1 && specs.x.shape[1] > 0 && specs.out.shape[1] <= most_patch_channels &&
         geometry.axes.size() <= 3 && std::ranges::all_of(geometry.axes, tiles_output);
}

std::unique_ptr<ConvPlan> plan_patches(const TransposedGeometry& geometry, const ConvSpecs& specs,
                                       const ConvWeights& weights,
                                       const ConvTransposeOptions& options) {
  return std::make_unique<PatchesPlan>(geometry, specs, weights, options);
}

}  // namespace stridewise
