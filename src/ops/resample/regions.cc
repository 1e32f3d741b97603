// A bin's samples form a grid, so the weight of a pixel is that of its row times that of its
// column. Each pixel is then read once, however many samples touch it.

#include "ops/resample/regions.h"

#include <cmath>

#include "ops/elementwise/plain.h"
#include "ops/index/indices.h"
#include "ops/resample/points.h"

namespace stridewise {
namespace {

using RegionKind = RegionOptions::Kind;

// What one bin takes from one axis.
template <class T>
class BinAxis {
 public:
  // A pixel's samples give it these weights.
  struct Share {
    T total;
    T least;
    T most;
  };

  BinAxis(const RegionOptions& options, int64_t size, int64_t bins, T from, T to, Share* room)
      : options_(options), size_(size), shares_(room) {
    const auto scale = static_cast<T>(options.scale);
    if (options.kind == RegionKind::largest_pixel) {
      start_ = std::round(from * scale);
      width_ = std::max<T>(std::round(to * scale) - start_ + 1, 1) / bins;
      return;
    }
    const T shift = options.is_aligned ? 0.5 : 0;
    start_ = from * scale - shift;
    const T extent = to * scale - shift - start_;
    width_ = (options.is_aligned ? extent : std::max<T>(extent, 1)) / bins;
    samples_ = options.samples > 0 ? options.samples : std::ceil(width_);
  }

  void select(int64_t bin) {
    if (options_.kind == RegionKind::largest_pixel) {
      first = pixel_at(std::floor(bin * width_) + start_, size_);
      last = pixel_at(std::ceil((bin + 1) * width_) + start_, size_);
      return;
    }

    const T edge = start_ + bin * width_;
    first = pixel_at(std::min(edge, edge + width_) - 1, size_ - 1);
    last = pixel_at(std::max(edge, edge + width_) + 3, size_);
    std::fill(shares_ + first, shares_ + std::max(first, last), Share{0, 1, -1});

    // Of a huge bin's samples, which lie over half a pixel apart, only the near ones are visited.
    const T spacing = width_ / samples_;
    const T skipped = options_.samples > 0 ? 0 : std::max<T>(std::floor((-2 - edge) / spacing), 0);
    const int64_t most = options_.samples > 0 ? options_.samples : 2 * size_ + 16;
    int64_t inside = 0;
    for (int64_t sample = 0; sample < most && skipped + sample < samples_; ++sample) {
      inside += add_sample(edge + (skipped + sample + T{0.5}) * width_ / samples_) ? 1 : 0;
    }
    is_whole = inside > 0 && inside == samples_;
  }

  // A few samples leave out most of a large bin.
  bool reads(int64_t pixel) const {
    return options_.kind == RegionKind::largest_pixel || shares_[pixel].most >= 0;
  }

  const Share& operator[](int64_t pixel) const { return shares_[pixel]; }
  T samples() const { return samples_; }

  int64_t first = 0;
  int64_t last = 0;
  bool is_whole = false;  // Whether there are samples, and none lies outside.

 private:
  static int64_t pixel_at(T position, int64_t most) {
    return position > 0 ? static_cast<int64_t>(std::min<T>(position, most)) : 0;
  }

  // The image reaches one pixel further than its pixels' centres.
  bool add_sample(T position) {
    const T confined = std::clamp<T>(position, 0, size_ - 1);
    const int64_t low = pixel_at(confined, size_ - 1);
    const int64_t high = std::min(low + 1, size_ - 1);
    if (!(position >= -1 && position <= size_) || low < first || high >= last) {
      return false;
    }
    for (const auto& [pixel, weight] :
         {std::pair(low, 1 - (confined - low)), {high, confined - low}}) {
      Share& share = shares_[pixel];
      share = {share.total + weight, std::min(share.least, weight), std::max(share.most, weight)};
    }
    return true;
  }

  const RegionOptions& options_;
  int64_t size_;
  Share* shares_;
  T start_ = 0;
  T width_ = 0;
  T samples_ = 0;
};

template <class T>
class RegionPooling {
 public:
  RegionPooling(const TensorSpec& x, const TensorSpec& out, const RegionOptions& options)
      : x_(x),
        options_(options),
        threads_(threads_for(2.0 * element_count(out.shape))),
        rooms_(threads_, (Wide{x.shape[2]} + x.shape[3]) * sizeof(typename BinAxis<T>::Share)) {}

  int64_t scratch_bytes() const { return rooms_.bytes(); }

  void run(const Operands& operands) const {
    const int64_t channels = x_.shape[1];
    for_each_item(
        operands.inputs[2].size() * options_.rows, threads_, [&](int64_t row, int worker) {
          const int64_t region = row / options_.rows;
          const T* corners = input_as<T>(operands, 1) + 4 * region;
          const T* image =
              input_as<T>(operands, 0) +
              from_start(input_as<int64_t>(operands, 2)[region], x_.shape[0]) * x_.strides[0];
          auto* room = rooms_.share<typename BinAxis<T>::Share>(operands.scratch, worker);
          BinAxis<T> down(options_, x_.shape[2], options_.rows, corners[1], corners[3], room);
          BinAxis<T> across(options_, x_.shape[3], options_.columns, corners[0], corners[2],
                            room + x_.shape[2]);

          down.select(row % options_.rows);
          for (int64_t column = 0; column < options_.columns; ++column) {
            across.select(column);
            const std::span bin(
                output_as<T>(operands) + (row * options_.columns + column) * channels, channels);
            options_.kind == RegionKind::mean_of_samples ? average(image, down, across, bin)
                                                         : maximize(image, down, across, bin);
          }
        });
  }

 private:
  template <class Visit>
  void for_each_pixel(const T* image, const BinAxis<T>& down, const BinAxis<T>& across,
                      const Visit& visit) const {
    for (int64_t y = down.first; y < down.last; ++y) {
      for (int64_t x = across.first; x < across.last && down.reads(y); ++x) {
        if (across.reads(x)) {
          visit(image + y * x_.strides[2] + x * x_.strides[3], down[y], across[x]);
        }
      }
    }
  }

  void average(const T* image, const BinAxis<T>& down, const BinAxis<T>& across,
               std::span<T> bin) const {
    const auto add_rows = kernels::table<kernels::SampleKernels>().of(T{}).add_rows;
    const T share = 1 / (down.samples() * across.samples());
    kernels::WeightedRow<T> rows[kernels::max_sample_taps];
    int64_t count = 0;
    std::ranges::fill(bin, 0);
    for_each_pixel(image, down, across, [&](const T* pixel, const auto& y, const auto& x) {
      rows[count] = {pixel, y.total * x.total * share};
      count += y.total != 0 && x.total != 0 ? 1 : 0;
      if (count == std::ssize(rows)) {
        add_rows(rows, std::exchange(count, 0), bin.size(), bin.data());
      }
    });
    add_rows(rows, count, bin.size(), bin.data());
  }

  // A sample outside the image counts as 0, and so does a bin with no pixels.
  void maximize(const T* image, const BinAxis<T>& down, const BinAxis<T>& across,
                std::span<T> bin) const {
    const bool weighs = options_.kind == RegionKind::largest_term;
    const bool has_zero = weighs ? !down.is_whole || !across.is_whole
                                 : down.first >= down.last || across.first >= across.last;
    std::ranges::fill(bin, has_zero ? 0 : -std::numeric_limits<T>::infinity());
    for_each_pixel(image, down, across, [&](const T* pixel, const auto& y, const auto& x) {
      const T least = weighs ? y.least * x.least : 1;
      const T most = weighs ? y.most * x.most : 1;
      std::transform(bin.begin(), bin.end(), pixel, bin.begin(), [=](T best, T value) {
        return plain::maximum(best, std::max(value * least, value * most));
      });
    });
  }

  TensorSpec x_;
  RegionOptions options_;
  int threads_;
  WorkerScratch rooms_;
};

}  // namespace

Placeholder pool_regions(Composer& composer, const Placeholder& x, const Placeholder& regions,
                         const Placeholder& images, const RegionOptions& options) {
  if (x.rank() != 4 || images.rank() != 1) {
    fail("x must have shape [N, C, H, W] and batch_indices one axis, got shapes ", x.shape, " and ",
         images.shape);
  }
  if (std::min(options.rows, options.columns) < 1) {
    fail("there must be at least one bin, got ", options.rows, " by ", options.columns);
  }
  if (options.samples < 0 || options.samples > RegionOptions::max_samples) {
    fail("sampling_ratio must be from 0 to ", RegionOptions::max_samples, ", got ",
         options.samples);
  }
  expect_shape(regions, {images.size(), 4}, "rois");
  expect_type_of(x, regions, "rois");

  const Placeholder pixels = sampled_image(composer, x, Layout::channels_last);
  const Placeholder numbers = checked_indices(composer, images, 0, {x.shape[0]});
  const Dims shape = {images.size(), x.shape[1], options.rows, options.columns};
  if (x.size() == 0) {
    return composer.zeros(x.dtype, shape);
  }
  const Placeholder out = composer.temporary(pixels.dtype, shape, Layout::channels_last);
  with_real_type(out.dtype, [&]<class T>(T) {
    composer.add_step(RegionPooling<T>(pixels, out, options),
                      {pixels, composer.dense(regions, out.dtype), numbers}, {out});
  });
  return out;
}

}  // namespace stridewise
