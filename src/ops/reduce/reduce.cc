#include "ops/reduce/reduce.h"

#include <algorithm>
#include <cmath>

#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/select/compare.h"
#include "ops/elementwise/plain.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t search_piece = 256;
constexpr double search_nanoseconds = 2;

// What a kernel takes at once.
constexpr int64_t searched_lines = 1024;
constexpr double vector_search_nanoseconds = 0.2;

// Lines this short are quicker to transpose, and search side by side.
constexpr int64_t short_line = 31;
constexpr int64_t transposed_elements = 4096;

TotalsPlan plan_totals(Reduction reduction, const TensorSpec& x, AxisSet axes, DType out) {
  using enum Reduction;
  if (x.dtype == DType::boolean && reduction != maximum && reduction != minimum) {
    fail("expected numeric elements, got bool");
  }

  const DType exact = total_type(is_floating_point(out) ? out : x.dtype);

  // Floats hold any byte, and have the kernels. Of no terms they give infinity, which saturates.
  const DType extreme = is_quantized(x.dtype) && out == x.dtype ? DType::float64 : exact;
  switch (reduction) {
    case sum:
    case mean:
      break;
    case maximum:
      return {Reducer::maximum, x, axes, extreme};
    case minimum:
      return {Reducer::minimum, x, axes, extreme};
    case product:
      return {Reducer::product, x, axes, exact};
    case l1:
      return {Reducer::sum_of_magnitudes, x, axes, exact};
    case sum_of_squares:
      return {Reducer::sum_of_squares, x, axes, exact};
    case l2:
      return {Reducer::sum_of_squares, x, axes, DType::float64};
    case log_sum:
      return {Reducer::sum, x, axes, DType::float64};
    case log_sum_exp:
      return {Reducer::sum_of_exponentials, x, axes, DType::float64};
  }
  return {Reducer::sum, x, axes, exact};
}

// From the totals, and the peaks if there are any, to the results.
MapKernel finishing_kernel(Reduction reduction, DType total) {
  switch (reduction) {
    case Reduction::l2:
      return plain::kernel<double, 1>([](double sum) { return std::sqrt(sum); });
    case Reduction::log_sum:
      return plain::kernel<double, 1>([](double sum) { return std::log(sum); });
    case Reduction::log_sum_exp:
      return plain::kernel<double, 2>([](double sum, double peak) { return std::log(sum) + peak; });
    default:
      return with_compute_type(total, [&]<class T>(T) {
        const auto average = [](T sum, const MapConstants& given) {
          return plain::divide(sum, static_cast<T>(given.alpha));
        };
        return reduction == Reduction::mean ? plain::kernel<T, 1>(average)
                                            : plain::kernel<T, 1>(plain::identity);
      });
  }
}

MapPlan plan_finish(Reduction reduction, const TotalsPlan& plan, const TensorSpec& out) {
  const TensorSpec& totals = plan.totals();
  const MapFunction function = {totals.dtype,
                                finishing_kernel(reduction, totals.dtype),
                                {static_cast<double>(plan.terms_per_total())}};
  return reduction == Reduction::log_sum_exp ? MapPlan(function, {totals, totals}, out)
                                             : MapPlan(function, {totals}, out);
}

template <class T>
bool displaces(T later, T best, const ArgReduceOptions& options) {
  const auto beats = [&](T first, T second) {
    return (options.finds_minimum ? first < second : first > second) ||
           (plain::is_nan(first) && !plain::is_nan(second));
  };
  return options.prefers_last ? !beats(best, later) : beats(later, best);
}

TileWalk walk_over_lines(const TensorSpec& x, AxisSet axis, const TensorSpec& out) {
  return {axis.collapse(x.shape), std::array{x.strides, axis.restore(out, x.rank()).strides}};
}

}  // namespace

ReducePlan::ReducePlan(Reduction reduction, const TensorSpec& x, AxisSet axes,
                       const TensorSpec& out)
    : totals_(plan_totals(reduction, x, axes, out.dtype)),
      finish_(plan_finish(reduction, totals_, axes.restore(out, x.rank()))) {
  if (reduction == Reduction::log_sum_exp) {
    peaks_.emplace(Reducer::maximum, x, axes, DType::float64);
  }
}

int64_t ReducePlan::scratch_bytes() const {
  return add_scratch(totals_.scratch_bytes(), peaks_ ? peaks_->scratch_bytes() : 0);
}

void ReducePlan::run(Place x, Place out, std::byte* scratch) const {
  if (!peaks_) {
    totals_.run(x, scratch);
    finish_.run({scratch}, out);
    return;
  }

  std::byte* const rest = scratch + totals_.scratch_bytes();
  peaks_->run(x, rest);

  // Subtracting an infinite peak would make NaN of what should be infinite.
  auto* const peaks = reinterpret_cast<double*>(rest);
  std::replace_if(
      peaks, peaks + peaks_->total_count(), [](double peak) { return std::isinf(peak); }, 0);
  totals_.run(x, scratch, peaks);
  finish_.run({scratch, peaks}, out);
}

ArgReducePlan::ArgReducePlan(const TensorSpec& x, const ArgReduceOptions& options,
                             const TensorSpec& out)
    : options_(options),
      compute_(compute_type(x.dtype)),
      converter_(x.dtype, compute_),
      length_(x.shape[normalize_axis(options.axis, x.rank())]),
      stride_(x.strides[normalize_axis(options.axis, x.rank())]),
      lines_(walk_over_lines(x, AxisSet::only(options.axis, x.rank()), out)),
      uses_kernel_(x.dtype == DType::float32 && length_ <= INT32_MAX &&
                   (stride_ == 1 || lines_.columns().strides[0] == 1)),
      writer_(DType::int64, uses_kernel_ ? DType::int32 : DType::int64) {
  if (length_ == 0) {
    fail("axis ", options.axis, " of shape ", x.shape, " is empty, so it has no extreme");
  }
  if (!uses_kernel_) {
    lines_.set_tile_size(1, is_side_by_side() ? search_piece : search_piece / length_);
    return;
  }
  const int64_t tile_elements = length_ > short_line ? 16 * searched_lines : transposed_elements;
  lines_.set_tile_size(
      1, stride_ == 1 ? std::min(searched_lines, tile_elements / length_) : searched_lines);
}

bool ArgReducePlan::is_side_by_side() const {
  return lines_.columns().size > short_line &&
         (length_ <= short_line || lines_.columns().strides[0] == 1);
}

void ArgReducePlan::search_vectors(Place x, Place out) const {
  const auto& table = kernels::table<kernels::CompareKernels>();
  const TileWalk::Offsets& strides = lines_.columns().strides;
  const auto search_tile = [&](const TileWalk::Tile& tile) {
    int32_t found[searched_lines];
    const auto search_with = [&](const auto& kernel, const float* first, int64_t stride) {
      kernel({first, tile.columns, length_, stride, options_.finds_minimum, options_.prefers_last,
              found});
    };
    const Place first = x + tile.offsets[0];
    if (stride_ != 1) {
      search_with(table.search_across, first.floats(), stride_);
    } else if (length_ > short_line || length_ > 4 * tile.columns) {
      search_with(table.search_along, first.floats(), strides[0]);
    } else {
      float rows[transposed_elements];
      converter_.load(first, {length_, 1}, {tile.columns, strides[0]}, rows);
      search_with(table.search_across, rows, tile.columns);
    }
    writer_.store(found, out + tile.offsets[1], strides[1], tile.columns);
  };
  lines_.share(threads_for(vector_search_nanoseconds * lines_.size() * length_),
               [&](int64_t first, int64_t last) { lines_.visit(first, last, search_tile); });
}

void ArgReducePlan::run(Place x, Place out) const {
  if (uses_kernel_) {
    return search_vectors(x, out);
  }
  const auto search_tile = [&](const TileWalk::Tile& tile) {
    const TileWalk::Offsets& strides = lines_.columns().strides;
    const Place first = x + tile.offsets[0];
    int64_t found[search_piece];
    with_compute_type(compute_, [&]<class T>(T) {
      if (is_side_by_side()) {
        return search_side_by_side<T>(first, std::span(found, tile.columns));
      }
      for (int64_t column = 0; column < tile.columns; ++column) {
        found[column] = search<T>(first + column * strides[0]);
      }
    });
    writer_.store(found, out + tile.offsets[1], strides[1], tile.columns);
  };
  lines_.share(threads_for(search_nanoseconds * lines_.size() * length_),
               [&](int64_t first, int64_t last) { lines_.visit(first, last, search_tile); });
}

template <class T>
void ArgReducePlan::search_side_by_side(Place first, std::span<int64_t> found) const {
  const ArgReduceOptions options = options_;
  const Spacing lines = {std::ssize(found), lines_.columns().strides[0]};
  T best[search_piece];
  T row[search_piece];
  converter_.load(first, lines.stride, best, lines.count);
  std::ranges::fill(found, 0);
  for (int64_t index = 1; index < length_; ++index) {
    converter_.load(first + index * stride_, lines.stride, row, lines.count);
    for (int64_t line = 0; line < lines.count; ++line) {
      const bool wins = displaces(row[line], best[line], options);
      found[line] = std::max(found[line], index * wins);
      best[line] = (wins ? row : best)[line];
    }
  }
}

template <class T>
int64_t ArgReducePlan::search(Place line) const {
  T row[search_piece];
  T best = 0;
  int64_t best_index = 0;
  for (int64_t start = 0; start < length_; start += search_piece) {
    const int64_t count = std::min(search_piece, length_ - start);
    converter_.load(line + start * stride_, stride_, row, count);
    best = start == 0 ? row[0] : best;

    // Nearly every element loses a plain comparison.
    const auto next_contender = [&](T* from) {
      return options_.finds_minimum
                 ? std::find_if_not(from, row + count, [=](T value) { return value > best; })
                 : std::find_if_not(from, row + count, [=](T value) { return value < best; });
    };
    for (T* at = next_contender(row); at != row + count; at = next_contender(at + 1)) {
      if (displaces(*at, best, options_)) {
        best = *at;
        best_index = start + (at - row);
      }
    }
  }
  return best_index;
}

}  // namespace stridewise
