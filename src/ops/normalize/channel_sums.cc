#include "ops/normalize/channel_sums.h"

#include <algorithm>

#include "kernels/gradient/training.h"
#include "ops/compose/loops.h"

namespace stridewise {
namespace {

// Takes x, the centres and perhaps g. The scratch has a line of centres, and then for each part a
// line of sums and one of products.
class ChannelSumsPlan {
 public:
  ChannelSumsPlan(const Dims& shape, Layout layout)
      : channels_(shape[1]),
        plane_(layout == Layout::row_major ? size_of_axes(shape, 2, shape.size()) : 1),
        elements_(element_count(shape)) {
    // Interleaved pixels are joined into rows of many whole vectors. Three channels make rows of
    // 88 pixels, so that there are 88 totals for each channel until the end.
    constexpr int64_t shortest_row = 256;
    const bool joins = plane_ == 1 && channels_ < shortest_row;
    columns_ = channels_ * (joins ? round_up(divide_up(shortest_row, channels_), 8) : 1);
    rows_ = elements_ / (columns_ * plane_);

    constexpr int64_t most_parts = 16;
    constexpr int64_t fewest_terms = 64;
    parts_ = std::clamp<int64_t>(std::min(rows_, rows_ * plane_ / fewest_terms), 1, most_parts);
  }

  int64_t scratch_bytes() const { return byte_count({1 + 2 * parts_, columns_}, DType::float64); }

  void run(const Operands& operands) const {
    auto* const lines = reinterpret_cast<double*>(operands.scratch);
    for (int64_t first = 0; first < columns_; first += channels_) {
      std::copy_n(input_as<double>(operands, 1), channels_, lines + first);
    }
    std::fill_n(lines + columns_, 2 * parts_ * columns_, 0);
    add_parts(operands, lines);

    for (const int result : {0, 1}) {
      auto* const totals = output_as<double>(operands, result);
      std::fill_n(totals, channels_, 0);
      for (int64_t part = 0; part < parts_; ++part) {
        const double* const line = lines + (1 + 2 * part + result) * columns_;
        for (int64_t first = 0; first < columns_; first += channels_) {
          std::transform(totals, totals + channels_, line + first, totals, std::plus());
        }
      }
    }
  }

 private:
  void add_parts(const Operands& operands, double* lines) const {
    const int64_t stride = columns_ * plane_;
    const auto piece = [&](int64_t part, int64_t column, int64_t row, int64_t rows,
                           int64_t length) -> kernels::CentredRows {
      const int64_t offset = row * stride + column * plane_;
      double* const sums = lines + (1 + 2 * part) * columns_ + column;
      return {.x = input_as<float>(operands, 0) + offset,
              .g = operands.inputs.size() > 2 ? input_as<float>(operands, 2) + offset : nullptr,
              .rows = rows,
              .length = length,
              .stride = stride,
              .centres = lines + column,
              .sums = sums,
              .products = sums + columns_};
    };
    const auto share = [&](int64_t part, int64_t column, int64_t length) {
      const int64_t first = rows_ * part / parts_;
      return piece(part, column, first, rows_ * (part + 1) / parts_ - first, length);
    };

    const auto& table = kernels::table<kernels::TrainingKernels>();
    const int threads = threads_for(0.2 * static_cast<double>(elements_));
    if (plane_ > 1) {
      for_each_item(parts_ * channels_, threads, [&](int64_t item, int /*worker*/) {
        table.sum_all(share(item / channels_, item % channels_, plane_));
      });
      return;
    }
    parallel_for(parts_, threads, [&](int64_t part, int /*worker*/) {
      table.sum_columns(share(part, 0, columns_));
    });
    table.sum_columns(piece(0, 0, rows_, 1, elements_ % columns_));
  }

  int64_t channels_;
  int64_t plane_;  // How many elements of one channel lie together.
  int64_t elements_;
  int64_t columns_;
  int64_t rows_;
  int64_t parts_;
};

}  // namespace

bool suits_channel_sums(const TensorSpec& x) {
  return x.rank() >= 2 && compute_type(x.dtype) == DType::float32 && element_count(x.shape) > 0;
}

ChannelSums sum_channels(Composer& composer, const Placeholder& x, const Placeholder& centres,
                         const OptionalPlaceholder& g) {
  const Layout layout = layout_like(x.shape, x.strides);
  const ChannelSums results = {composer.temporary(DType::float64, x.shape[1]),
                               composer.temporary(DType::float64, x.shape[1])};
  composer.add_step(ChannelSumsPlan(x.shape, layout),
                    {composer.dense(x, DType::float32, layout),
                     composer.dense(composer.reshape(centres, x.shape[1]), DType::float64),
                     g ? std::optional(composer.dense(*g, DType::float32, layout)) : std::nullopt},
                    {results.sums, results.products});
  return results;
}

}  // namespace stridewise
