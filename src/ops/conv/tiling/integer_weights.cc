#include "ops/conv/tiling/integer_weights.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "kernels/map/convert.h"
#include "ops/conv/arguments.h"
#include "ops/conv/zero_points.h"
#include "runtime/dot_products.h"
#include "runtime/parallel.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr double cycles_per_value = 2;
constexpr double nanoseconds_per_value = cycles_per_value / 3;

// Enough that threads seldom write to the same cache line of a panel.
constexpr int64_t filters_per_task = 64;

int32_t middle_of(DType dtype) {
  return dtype == DType::uint8 ? 128 : 0;
}

float scale_of(const Quantization& quantization, int64_t filter) {
  const float w_scale =
      quantization.w_scales.empty() ? 1 : entry_for(quantization.w_scales, filter);
  return requantization_scale(quantization.x_scale, w_scale, *quantization.y_scale);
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

// Found once, and kept with the weights' packed forms.
struct Smallness {
  struct Format {
    bool operator==(const Format&) const = default;
  };

  Smallness(const ConvWeights& weights, Format /*format*/) {
    const View& w = weights.w();
    const std::optional<Tensor> dense = w.is_contiguous() ? std::nullopt : std::optional(copy(w));
    const auto* codes = static_cast<const uint8_t*>(dense ? dense->data() : w.data());

    // Modulo 256, this moves the small codes of either type to the bottom.
    constexpr int largest = kernels::IntegerConvKernels::largest_small_weight;
    const int shift = largest - middle_of(w.dtype());
    uint8_t highest = 0;
    for (const uint8_t code : std::span(codes, w.size())) {
      highest = std::max(highest, static_cast<uint8_t>(code + shift));
    }
    holds = highest <= 2 * largest;
  }

  bool holds;
};

}  // namespace

bool is_symmetric(const ConvWeights& weights) {
  const std::vector<int32_t>& zero_points = weights.quantization().w_zero_points;
  const int32_t middle = middle_of(weights.w().dtype());
  return filter_zero_point(weights.quantization(), 0) == middle &&
         std::count(zero_points.begin(), zero_points.end(), middle) == std::ssize(zero_points);
}

bool are_small(const ConvWeights& weights) {
  return is_symmetric(weights) && weights.packed<Smallness>({})->holds;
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
  return {.groups = problem.groups,
          .width = even_panel_width(problem.filters, table.lanes, table.max_filters),
          .granule = table.lanes};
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
      group_filters_(source.w().shape()[0] / format.groups),
      padded_filters_(round_up(group_filters_, format.granule)),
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
  return source.use() == WeightUse::single
             ? cycles_per_value * static_cast<double>(source.w().shape()[0] * values)
             : 0;
}

// One worker's room for a filter on its way.
template <class Element>
struct IntegerWeights::Stages {
  std::vector<int16_t> centered;
  std::vector<int16_t> transformed;
  std::vector<Element> elements;
};

template <class Element>
void IntegerWeights::pack(const ConvWeights& source, const IntegerFormat& format) {
  const std::optional<Tensor> dense =
      source.w().is_contiguous() ? std::nullopt : std::optional(copy(source.w()));
  const auto* codes = static_cast<const std::byte*>(dense ? dense->data() : source.w().data());
  const int64_t filters = source.w().shape()[0];
  const int64_t depth = source.w().size() / filters;

  if (source.bias()) {
    const Tensor bias = copy(*source.bias());
    for (int64_t number = 0; number < filters; ++number) {
      bias_[entry_of(number, format)] = static_cast<const int32_t*>(bias.data())[number];
    }
  }

  const int threads =
      threads_for(nanoseconds_per_value * static_cast<double>(filters * std::ssize(format.places)));
  std::vector<Stages<Element>> stages(
      threads, {std::vector<int16_t>(depth),
                std::vector<int16_t>(format.transform != nullptr ? format.places.size() : 0),
                std::vector<Element>(words_ * integer_word_bytes / sizeof(Element))});
  parallel_for(divide_up(filters, filters_per_task), threads, [&](int64_t task, int worker) {
    const int64_t end = std::min((task + 1) * filters_per_task, filters);
    for (int64_t number = task * filters_per_task; number < end; ++number) {
      pack_filter(source, format, number, codes + number * depth, stages[worker]);
    }
  });
}

template <class Element>
void IntegerWeights::pack_filter(const ConvWeights& source, const IntegerFormat& format,
                                 int64_t number, const std::byte* codes, Stages<Element>& stages) {
  const DType dtype = source.w().dtype();
  const int32_t zero_point = filter_zero_point(source.quantization(), number);
  kernels::table<kernels::ConvertKernels>().center_to_int16(
      dtype, codes, zero_point, stages.centered.data(), std::ssize(stages.centered));
  if (format.transform != nullptr) {
    format.transform(stages.centered, stages.transformed);
  }

  // Pointers of their own, since a store of bytes might change the vectors.
  const int32_t kept = sizeof(Element) == 1 ? zero_point - middle_of(dtype) : 0;
  const int16_t* value =
      (format.transform != nullptr ? stages.transformed : stages.centered).data();
  Element* const elements = stages.elements.data();
  for (const int64_t place : format.places) {
    elements[place] = static_cast<Element>(*value++ + kept);
  }

  const int64_t entry = entry_of(number, format);
  const int64_t lane = entry % padded_filters_ % format.width;
  const int64_t first = entry % padded_filters_ - lane;
  write_lane(elements, words_, weights_.data() + (entry - lane) * words_ * integer_word_bytes,
             std::min(format.width, padded_filters_ - first), lane);

  // The bias may wrap, and the kernel's sums then wrap back.
  const uint32_t total =
      std::accumulate(stages.centered.begin(), stages.centered.end(), uint32_t{0});
  bias_[entry] = static_cast<int32_t>(bias_[entry] - format.input_zero_point * total);
  zero_points_[entry] = kept;
  if (!scales_.empty()) {
    scales_[entry] = scale_of(source.quantization(), number);
  }
}

int64_t IntegerWeights::entry_of(int64_t number, const IntegerFormat& format) const {
  const int64_t filter = number % group_filters_;
  const int64_t in_panel = filter % format.width;
  return index(number / group_filters_, filter - in_panel + lane_of(in_panel, format));
}

}  // namespace stridewise
