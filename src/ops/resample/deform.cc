// The samples are laid out as the rows of a matrix for each group, `[pixel][tap][channel]`, which
// the group's filters then multiply.

#include "ops/resample/deform.h"

#include <numeric>

#include "ops/resample/points.h"
#include "ops/shape/windows.h"

namespace stridewise {
namespace {

template <class T>
class DeformedSampling {
 public:
  DeformedSampling(const TensorSpec& x, const Windows& windows, const DeformOptions& options)
      : x_(x),
        windows_(windows),
        offset_groups_(options.offset_groups),
        group_channels_(x.shape[1] / options.groups),
        threads_(
            threads_for((0.3 * x.shape[1] + 5) * x.shape[0] * windows.count() * windows.taps())),
        blocks_(threads_, sizeof(PointBlock<T>)) {}

  int64_t scratch_bytes() const { return blocks_.bytes(); }

  void run(const Operands& operands) const {
    const int64_t blocks = divide_up(windows_.count(), kernels::sample_block);
    for_each_item(x_.shape[0] * blocks, threads_, [&](int64_t task, int worker) {
      auto& block = *blocks_.share<PointBlock<T>>(operands.scratch, worker);
      for (int64_t group = 0; group < offset_groups_; ++group) {
        int64_t tap = 0;
        for_each_index(windows_.kernel(), [&](const Dims& place) {
          const Site site = {task / blocks, task % blocks * kernels::sample_block, group, tap++};
          find_taps(operands, site, place, block);
          sample(operands, site, block.taps);
        });
      }
    });
  }

 private:
  struct Site {
    int64_t image;
    int64_t first_pixel;
    int64_t offset_group;
    int64_t tap;
  };

  static const kernels::Sampler<T>& sampler() {
    return kernels::table<kernels::SampleKernels>().of(T{});
  }

  void find_taps(const Operands& operands, const Site& site, const Dims& place,
                 PointBlock<T>& block) const {
    const int64_t pixels = windows_.count();
    const int64_t count = std::min(kernels::sample_block, pixels - site.first_pixel);
    const int64_t row =
        (site.image * offset_groups_ + site.offset_group) * windows_.taps() + site.tap;
    const bool has_mask = operands.inputs.size() > 2;
    block.start(count,
                has_mask ? input_as<T>(operands, 2) + row * pixels + site.first_pixel : nullptr);

    int64_t inner = pixels;
    for (int number = 0; number < place.size(); ++number) {
      const Axis& axis = windows_.axes()[number];
      const int64_t outputs = windows_.shape()[number];
      const T* offsets =
          input_as<T>(operands, 1) + (row * place.size() + number) * pixels + site.first_pixel;
      inner /= outputs;
      int64_t output = site.first_pixel / inner % outputs;
      for (int64_t point = 0, phase = site.first_pixel % inner; point < count; ++point) {
        block.coordinates[point] =
            static_cast<T>(axis.position(output, place[number]) - axis.padding.before) +
            offsets[point];
        if (++phase == inner) {
          phase = 0;
          output = output + 1 < outputs ? output + 1 : 0;
        }
      }
      sampler().add_axis({axis.size, x_.strides[number + 2]}, block.coordinates, block.taps);
    }
  }

  // An offset group's channels may belong to several groups of filters.
  void sample(const Operands& operands, const Site& site,
              const kernels::SampleTaps<T>& taps) const {
    const int64_t channels = x_.shape[1] / offset_groups_;
    const int64_t run = std::gcd(channels, group_channels_);
    const int64_t depth = windows_.taps() * group_channels_;
    for (int64_t first = site.offset_group * channels, end = first + channels; first < end;
         first += run) {
      const int64_t matrix = first / group_channels_ * x_.shape[0] + site.image;
      T* out = output_as<T>(operands) + (matrix * windows_.count() + site.first_pixel) * depth +
               site.tap * group_channels_ + first % group_channels_;
      sampler().sample_pixels(taps, input_as<T>(operands, 0) + site.image * x_.strides[0] + first,
                              run, out, depth);
    }
  }

  TensorSpec x_;
  Windows windows_;
  int64_t offset_groups_;
  int64_t group_channels_;
  int threads_;
  WorkerScratch blocks_;
};

Dims image_shape(int64_t images, Wide channels, const Dims& pixels) {
  Dims shape = {images, narrow(channels).value_or(-1)};
  std::ranges::copy(pixels, std::back_inserter(shape));
  return shape;
}

void check_deformation(const DeformTensors& given, const DeformOptions& options,
                       const Windows& windows) {
  const auto& [x, w, offsets, bias, mask] = given;
  if (std::min(options.groups, options.offset_groups) < 1 ||
      x.shape[1] % options.offset_groups != 0 || w.shape[0] % options.groups != 0 ||
      Wide{w.shape[1]} * options.groups != x.shape[1]) {
    fail("x of shape ", x.shape, " and w of shape ", w.shape, " cannot be cut into ",
         options.groups, " groups and ", options.offset_groups, " offset groups");
  }

  const Wide points = Wide{options.offset_groups} * windows.taps();
  expect_type_of(x, w, "w");
  expect_type_of(x, offsets, "offset");
  expect_shape(offsets, image_shape(x.shape[0], points * (x.rank() - 2), windows.shape()),
               "offset");
  if (mask) {
    expect_type_of(x, *mask, "mask");
    expect_shape(*mask, image_shape(x.shape[0], points, windows.shape()), "mask");
  }
  if (bias) {
    expect_type_of(x, *bias, "bias");
    expect_shape(*bias, {w.shape[0]}, "bias");
  }
}

}  // namespace

Placeholder deform_convolve(Composer& composer, const DeformTensors& given,
                            const DeformOptions& options) {
  const Placeholder x = sampled_image(composer, given.x, Layout::channels_last);
  const Dims& w_shape = given.w.shape;
  if (w_shape.size() != x.rank()) {
    fail("w must have the rank of x, got shapes ", w_shape, " and ", x.shape);
  }
  const Windows windows(
      {x.shape.begin() + 2, x.shape.end()},
      {{w_shape.begin() + 2, w_shape.end()}, options.strides, options.dilations, options.pads});
  check_deformation(given, options, windows);

  const auto real = [&](const OptionalPlaceholder& tensor) {
    return tensor ? OptionalPlaceholder(composer.dense(*tensor, x.dtype)) : std::nullopt;
  };
  const int64_t filters = w_shape[0] / options.groups;
  const int64_t depth = windows.taps() * w_shape[1];
  const Dims shape = image_shape(x.shape[0], w_shape[0], windows.shape());
  const Dims matrices = {options.groups, element_count({x.shape[0], windows.count()}), depth};
  const Placeholder samples =
      x.size() > 0 ? composer.temporary(x.dtype, matrices) : composer.zeros(x.dtype, matrices);
  if (x.size() > 0) {
    with_real_type(x.dtype, [&]<class T>(T) {
      composer.add_step(DeformedSampling<T>(x, windows, options),
                        {x, real(given.offsets), real(given.mask)}, {samples});
    });
  }

  const Placeholder w = real(given.w.permute(channels_last_order(x.rank())))
                            ->reshape({options.groups, filters, depth});
  const OptionalPlaceholder bias =
      given.bias ? OptionalPlaceholder(real(given.bias)->reshape({options.groups, 1, filters}))
                 : std::nullopt;
  const Dims order = channels_last_order(x.rank());
  const Placeholder sums = composer.multiply(samples, w, bias, {.transpose_b = true});
  return composer.reshape(sums.permute({1, 0, 2}), permuted(shape, order))
      .permute(inverse_order(order));
}

}  // namespace stridewise
