#include "ops/conv/integer_weights.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/convert.h"
#include "ops/conv/arguments.h"
#include "runtime/dot_products.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

int32_t middle_of(DType dtype) {
  return dtype == DType::uint8 ? 128 : 0;
}

int32_t zero_point_of(const ConvWeights& source, int64_t filter) {
  const std::vector<int32_t>& zero_points = source.quantization().w_zero_points;
  return zero_points.empty() ? 0 : entry_for(zero_points, filter);
}

// An infinite scale would turn a zero sum into NaN; the largest finite one saturates as well.
float scale_of(const Quantization& quantization, int64_t filter) {
  const float w_scale =
      quantization.w_scales.empty() ? 1 : entry_for(quantization.w_scales, filter);
  return std::min(quantization.x_scale * w_scale / *quantization.y_scale,
                  std::numeric_limits<float>::max());
}

int64_t lane_of(int64_t filter, const IntegerFormat& format) {
  return format.shuffles_blocks ? filter / 4 % 4 * (format.width / 4) + filter / 16 * 4 + filter % 4
                                : filter;
}

// Writes a filter's words down one lane of a panel.
void write_lane(const void* words, int64_t count, std::byte* panel, int64_t width, int64_t lane) {
  for (int64_t word = 0; word < count; ++word) {
    std::memcpy(panel + (word * width + lane) * integer_word_bytes,
                static_cast<const std::byte*>(words) + word * integer_word_bytes,
                integer_word_bytes);
  }
}

Buffer zeroed_words(int64_t filters, int64_t words) {
  const int64_t bytes = byte_count({filters, words}, DType::int32);
  Buffer buffer(bytes);
  std::memset(buffer.data(), 0, bytes);
  return buffer;
}

Buffer panel_of_ones(const IntegerFormat& format) {
  std::vector<int8_t> elements(format.words * integer_word_bytes);
  for (const int64_t place : format.places) {
    elements[place] = 1;
  }

  Buffer panel = zeroed_words(format.granule, format.words);
  for (int64_t lane = 0; lane < format.granule; ++lane) {
    write_lane(elements.data(), format.words, panel.data(), format.granule, lane);
  }
  return panel;
}

}  // namespace

bool is_symmetric(const ConvWeights& weights) {
  const std::vector<int32_t>& zero_points = weights.quantization().w_zero_points;
  const int32_t middle = middle_of(weights.w().dtype());
  return zero_point_of(weights, 0) == middle &&
         std::count(zero_points.begin(), zero_points.end(), middle) == std::ssize(zero_points);
}

const kernels::IntegerKernelSet* integer_kernels(const ConvProblem& problem, bool dot_products) {
  if (!is_quantized(problem.input_dtype) || (dot_products && !has_dot_products(problem.isa))) {
    return nullptr;
  }
  const auto& table = kernels::table<kernels::IntegerConvKernels>(problem.isa);
  return dot_products ? &table.dot : &table.plain;
}

IntegerFormat dense_format(const ConvProblem& problem) {
  const auto& table = kernels::table<kernels::IntegerConvKernels>(problem.isa);
  const int64_t vectors =
      even_piece(divide_up(problem.filters, table.lanes), table.max_filters / table.lanes);
  return {.groups = problem.groups, .width = vectors * table.lanes, .granule = table.lanes};
}

double dense_cycles(const IntegerFormat& format, int64_t lines, int64_t filters, int64_t steps) {
  constexpr double per_call = 60;
  constexpr double per_line = 4;
  constexpr double per_fetched_word = 0.15;

  // A tile that is one vector wide is bound by its loads.
  const double per_step = format.width == format.granule ? 0.7 : 0.51;
  const auto pixels = static_cast<double>(round_up(lines, 2));
  const auto vectors = static_cast<double>(divide_up(filters, format.granule));
  const auto panels = static_cast<double>(divide_up(filters, format.width));
  return panels * (per_call + pixels * per_line) +
         vectors * static_cast<double>(steps) *
             (pixels * per_step + static_cast<double>(format.granule) * per_fetched_word);
}

IntegerWeights::IntegerWeights(const ConvWeights& source, const IntegerFormat& format)
    : words_(format.words),
      padded_filters_(round_up(source.w().shape()[0] / format.groups, format.granule)),
      weights_(zeroed_words(format.groups * padded_filters_, words_)),
      bias_(format.groups * padded_filters_),
      zero_points_(bias_.size()),
      scales_(source.quantization().y_scale ? bias_.size() : 0),
      zeros_(format.width) {
  if (format.dtype == DType::int16) {
    pack<int16_t>(source, format);
    return;
  }
  pack<int8_t>(source, format);
  if (!is_symmetric(source)) {
    ones_ = panel_of_ones(format);
  }
}

double IntegerWeights::cycles_per_call(const ConvWeights& source, int64_t values) {
  constexpr double cycles_per_value = 2.5;
  return source.use() == WeightUse::single
             ? cycles_per_value * static_cast<double>(source.w().shape()[0] * values)
             : 0;
}

template <class Element>
void IntegerWeights::pack(const ConvWeights& source, const IntegerFormat& format) {
  const Tensor codes = copy(source.w());
  const std::optional<Tensor> bias =
      source.bias() ? std::optional(copy(*source.bias())) : std::nullopt;
  const int64_t filters = codes.shape()[0] / format.groups;
  const int64_t depth = codes.size() / codes.shape()[0];

  std::vector<int16_t> centered(depth);
  std::vector<int16_t> transformed(format.transform != nullptr ? format.places.size() : 0);
  std::vector<Element> elements(words_ * integer_word_bytes / sizeof(Element));

  for (int64_t number = 0; number < codes.shape()[0]; ++number) {
    const int32_t zero_point = zero_point_of(source, number);
    kernels::table<kernels::ConvertKernels>().center_to_int16(
        codes.dtype(), codes.storage().data() + number * depth, zero_point, centered.data(), depth);
    if (format.transform != nullptr) {
      format.transform(centered, transformed);
    }

    // Pointers of their own, since a store of bytes might change the vectors.
    const int32_t kept = sizeof(Element) == 1 ? zero_point - middle_of(codes.dtype()) : 0;
    const int16_t* value = format.transform != nullptr ? transformed.data() : centered.data();
    Element* const words = elements.data();
    for (const int64_t place : format.places) {
      words[place] = static_cast<Element>(*value++ + kept);
    }

    const int64_t group = number / filters;
    const int64_t first = number % filters / format.width * format.width;
    const int64_t lane = lane_of(number % filters - first, format);
    write_lane(words, words_, weights_.data() + index(group, first) * words_ * integer_word_bytes,
               std::min(format.width, padded_filters_ - first), lane);

    // The bias may wrap, and the kernel's sums then wrap back.
    const int64_t total = std::accumulate(centered.begin(), centered.end(), int64_t{0});
    const int32_t given = bias ? static_cast<const int32_t*>(bias->data())[number] : 0;
    const int64_t entry = index(group, first + lane);
    bias_[entry] = static_cast<int32_t>(given - format.input_zero_point * total);
    zero_points_[entry] = kept;
    if (!scales_.empty()) {
      scales_[entry] = scale_of(source.quantization(), number);
    }
  }
}

}  // namespace stridewise
