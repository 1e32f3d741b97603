#include "ops/conv/integer_weights.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "ops/conv/arguments.h"
#include "ops/conv/zero_points.h"
#include "ops/gemm/operand_types.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

int32_t middle_of(DType dtype) {
  return dtype == DType::uint8 ? 128 : 0;
}

// What is taken off a filter's weights before they are stored as `dtype`.
int32_t stored_offset(const ConvWeights& source, DType dtype, int64_t filter) {
  return dtype == DType::int16 ? filter_zero_point(source.quantization(), filter)
                               : middle_of(source.w().dtype());
}

IntegerColumns filters_of(const ConvWeights& source, DType dtype) {
  IntegerColumns columns = {source.w().read(), {}};
  for (int64_t filter = 0; filter < source.w().shape()[0]; ++filter) {
    columns.zero_points.push_back(stored_offset(source, dtype, filter));
  }
  return columns;
}

struct PackedFilters : PackedWords {
  PackedFilters(const ConvWeights& source, const WordFormat& format)
      : PackedWords(filters_of(source, format.dtype), format) {}
};

// Found once, and kept with the weights' packed forms.
struct FilterRange : ValueRange {
  struct Format {
    bool operator==(const Format&) const = default;
  };

  FilterRange(const ConvWeights& source, Format /*format*/)
      : ValueRange(filters_of(source, DType::int8)) {}
};

std::vector<std::byte> panel_of_ones(const WordFormat& format) {
  std::vector<std::byte> panel(format.words * format.granule * integer_word_bytes);
  for (const int64_t place : format.places) {
    for (int64_t lane = 0; lane < format.granule; ++lane) {
      const int64_t word = place / integer_word_bytes * format.granule + lane;
      panel[word * integer_word_bytes + place % integer_word_bytes] = std::byte{1};
    }
  }
  return panel;
}

}  // namespace

bool is_symmetric(const ConvWeights& weights) {
  const std::vector<int32_t>& zero_points = weights.quantization().w_zero_points;
  const int32_t middle = middle_of(weights.w().dtype());
  return filter_zero_point(weights.quantization(), 0) == middle &&
         std::count(zero_points.begin(), zero_points.end(), middle) == std::ssize(zero_points);
}

bool are_small(const ConvWeights& weights) {
  return is_symmetric(weights) && weights.packed<FilterRange>({})->is_small();
}

int32_t unsigned_zero_point(const ConvProblem& problem) {
  return OperandConversion{problem.input_dtype, DType::uint8, problem.input_zero_point}
      .remaining_zero_point();
}

bool suit_short_sums(const ConvProblem& problem, const ConvWeights& weights) {
  return is_symmetric(weights) &&
         weights.packed<FilterRange>({})->suits_short_sums(unsigned_zero_point(problem));
}

const kernels::IntegerKernelSet* integer_kernels(const ConvProblem& problem, bool dot_products) {
  if (!is_quantized(problem.input_dtype) || (dot_products && !problem.machine.has_dot_products)) {
    return nullptr;
  }
  const auto& table = kernels::table<kernels::IntegerGemmKernels>(problem.machine.isa);
  return dot_products ? &table.dot : &table.plain;
}

WordFormat dense_format(const ConvProblem& problem) {
  const auto& table = kernels::table<kernels::IntegerGemmKernels>(problem.machine.isa);
  return {.groups = problem.groups,
          .width = even_piece_of_granules(problem.filters, table.lanes, table.max_filters),
          .granule = table.lanes};
}

double dense_cycles(const Rates& rates, const WordFormat& format, int64_t lines, int64_t filters,
                    int64_t steps) {
  // A tile that is one vector wide is bound by its broadcasts.
  const double per_step =
      format.width == format.granule ? rates.vector_operation : rates.multiply_add;
  const double fetching =
      static_cast<double>(format.granule * integer_word_bytes) * rates.cached_byte;

  // Tiles have six rows. A last one of under four waits as long for its weights as one of four.
  const int64_t rest = lines % 6;
  const auto pixels = static_cast<double>(round_up(lines, 2) + (rest == 1 || rest == 2 ? 2 : 0));
  const auto vectors = static_cast<double>(divide_up(filters, format.granule));
  const auto panels = static_cast<double>(divide_up(filters, format.width));
  return panels * (rates.kernel_call / 2 + pixels * 2 * rates.vector_store) +
         vectors * static_cast<double>(steps) * (pixels * per_step + fetching);
}

// An integer task gathers its whole depth at once. With less room than this, a deep layer's blocks
// are too small to repay fetching its weights, and overflowing the cache is the lesser evil.
CacheBudget integer_cache_budget(const Machine& machine) {
  constexpr int64_t least_resident_bytes = 512 << 10;
  return {std::max(machine.resident_bytes(), least_resident_bytes)};
}

double readying_cycles(const Rates& rates, const ConvWeights& source, int64_t values,
                       int64_t value_bytes) {
  const auto count = static_cast<double>(source.w().shape()[0] * values);
  if (source.use() == WeightUse::repeated) {
    return 0;
  }
  return count * (source.use() == WeightUse::single
                      ? PackedWords::cycles_per_value(rates)
                      : static_cast<double>(value_bytes) * rates.contended_memory_byte);
}

IntegerWeights::IntegerWeights(const ConvWeights& source, const WordFormat& format,
                               int32_t input_zero_point, const Epilogue& epilogue)
    : words_(source.packed<PackedFilters>(format)),
      bias_(words_->entries()),
      zero_points_(bias_.size()),
      scales_(source.quantization().y_scale ? bias_.size() : 0),
      offsets_(scales_.size()),
      zeros_(format.width) {
  const Quantization& rule = source.quantization();
  const int64_t filters = source.w().shape()[0];
  const auto depth = static_cast<uint32_t>(source.w().size() / filters);
  const Tensor bias = source.bias() ? copy(*source.bias()) : Tensor::full(filters, 0, DType::int32);

  for (int64_t filter = 0; filter < filters; ++filter) {
    const int64_t entry = words_->entry_of(filter);
    zero_points_[entry] =
        filter_zero_point(rule, filter) - stored_offset(source, format.dtype, filter);

    const uint32_t total = words_->totals()[entry] - depth * zero_points_[entry];
    int32_t addend = static_cast<const int32_t*>(bias.data())[filter];
    if (rule.y_scale) {
      scales_[entry] = epilogue.sum_scale(
          rule.x_scale, rule.w_scales.empty() ? 1 : entry_for(rule.w_scales, filter));
      if (std::abs(int64_t{addend}) + int64_t{255 * 255} * depth > INT32_MAX) {
        offsets_[entry] = static_cast<float>(std::exchange(addend, 0) * double{scales_[entry]});
      }
    }
    bias_[entry] = static_cast<int32_t>(addend - input_zero_point * total);
  }

  epilogue_ = epilogue.for_integer_kernel(
      rule.y_scale ? kernels::SumScales{scales_.data(), offsets_.data()} : kernels::SumScales{});
  epilogue_.needs_ceiling =
      epilogue_.highest - epilogue_.lowest < 255 ||
      !std::ranges::all_of(scales_, [](float scale) { return std::abs(scale) <= 0.5F; }) ||
      !std::ranges::all_of(offsets_, [](float offset) { return std::abs(offset) <= 0x1p29F; });
  if (format.dtype == DType::int8 && !is_symmetric(source)) {
    ones_ = panel_of_ones(format);
  }
}

WordPanel IntegerWeights::panel(int64_t group, int64_t filter) const {
  const int64_t entry = words_->panel_entry(group, filter);
  WordPanel panel = {words_->panel(entry), &bias_[entry], &zero_points_[entry], epilogue_,
                     words_->norms(entry)};
  panel.epilogue.scales = epilogue_.scales + entry;
  return panel;
}

}  // namespace stridewise
