#include "ops/reduce/totals.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/elementwise/plain.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// A task keeps this many totals on its stack.
constexpr int64_t max_outputs = kernels::BytePatch::most_outputs;

// The terms that a kernel takes at once. Across outputs each term is a stream of its own, and the
// prefetcher follows only so many, unless they are short and all fit in the first-level cache.
constexpr int64_t terms_along = 1024;
constexpr int64_t terms_across = 16;
constexpr int64_t cached_totals = 2048;
constexpr int64_t across_elements = std::max(cached_totals, max_outputs* terms_across);

// Bytes have a kernel of their own. The last few outputs do without it, and must fit its room.
constexpr int64_t byte_terms_across = cached_totals / kernels::BytePatch::fewest_outputs;
static_assert(byte_terms_across <= kernels::BytePatch::most_terms);

// So few are quicker to transpose, and add across the outputs, than to add across a vector's lanes.
constexpr int64_t few_terms = 24;

constexpr int64_t plain_lanes = 8;

constexpr int64_t task_elements = 1 << 14;
constexpr int64_t part_elements = 6 << 10;
constexpr int64_t enough_tasks = 16;

constexpr double vector_term_nanoseconds = 0.2;
constexpr double plain_term_nanoseconds = 2;

// Without gaps, and in the order in which `x` lies.
TensorSpec totals_like(const TensorSpec& x, AxisSet axes, DType dtype) {
  TensorSpec totals = TensorSpec::dense(dtype, axes.collapse(x.shape));
  if (element_count(x.shape) > 0) {
    int64_t stride = 1;
    for (const int axis : axes_by_stride(totals.shape, x.strides)) {
      totals.strides[axis] = stride;
      stride *= totals.shape[axis];
    }
  }
  return totals;
}

// An empty tensor may have any strides, even some that overflow.
Dims usable_strides(const TensorSpec& x) {
  return element_count(x.shape) > 0 ? x.strides : Dims::repeated(x.rank(), 0);
}

// A tile is one row of outputs. If that has too few terms to repay its start, as with three heads
// of 32 features, a longer axis takes its place.
TileWalk walk_over_totals(const TensorSpec& x, const TensorSpec& totals) {
  constexpr int64_t fewest_tile_elements = 512;
  constexpr int64_t fewest_tile_outputs = 16;
  TileWalk walk(totals.shape, std::array{usable_strides(x), totals.strides});
  if (walk.size() > 0 && walk.columns().size < fewest_tile_outputs &&
      walk.rows().size > 2 * walk.columns().size &&
      element_count(x.shape) / walk.size() * walk.columns().size < fewest_tile_elements) {
    walk.transpose();
  }
  return walk;
}

// The total of no terms of type `dtype`.
template <class T>
T neutral(Reducer reducer, DType dtype) {
  if (reducer != Reducer::maximum && reducer != Reducer::minimum) {
    return reducer == Reducer::product ? 1 : 0;
  }
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_integral_v<T>) {
    return (reducer == Reducer::maximum ? Limits::min() : Limits::max()) >>
           (64 - element_bits(dtype));
  } else {
    return reducer == Reducer::maximum ? -Limits::infinity() : Limits::infinity();
  }
}

// Calls `body` with the function that brings a term into a total, so that its loop has no switch.
template <class T, class Body>
void with_step(Reducer reducer, const Body& body) {
  switch (reducer) {
    case Reducer::sum:
      return body([](T total, T term, T /*centre*/) { return plain::add(total, term); });
    case Reducer::sum_of_magnitudes:
      return body(
          [](T total, T term, T /*centre*/) { return plain::add(total, plain::magnitude(term)); });
    case Reducer::sum_of_squares:
      return body([](T total, T term, T centre) {
        const T distance = plain::subtract(term, centre);
        return plain::add(total, plain::multiply(distance, distance));
      });
    case Reducer::sum_of_exponentials:
      return body([](T total, T term, T centre) {
        return total + static_cast<T>(std::exp(term - centre));
      });
    case Reducer::product:
      return body([](T total, T term, T /*centre*/) { return plain::multiply(total, term); });
    case Reducer::maximum:
      return body([](T total, T term, T /*centre*/) { return plain::maximum(total, term); });
    case Reducer::minimum:
      return body([](T total, T term, T /*centre*/) { return plain::minimum(total, term); });
  }
}

// Brings further rows of totals, each as long as `totals`, into that.
template <class T>
void merge_totals(Reducer reducer, std::span<T> totals, const T* others, int64_t rows) {
  with_step<T>(reducer < Reducer::product ? Reducer::sum : reducer, [&](auto step) {
    for (int64_t row = 0; row < rows; ++row) {
      std::transform(totals.begin(), totals.end(), others + row * std::ssize(totals),
                     totals.begin(), [&](T total, T other) { return step(total, other, 0); });
    }
  });
}

// A few outputs would leave most lanes idle. If their terms lie without gaps, several rows of those
// count as one long row, with a total for each of its elements. Returns how many terms that took.
int64_t reduce_joined_rows(Reducer reducer, const kernels::ReduceKernel& kernel,
                           const kernels::ReducePatch& patch) {
  constexpr int64_t joined = 16;
  const int64_t width = joined * patch.outputs;
  if (patch.stride != patch.outputs || patch.outputs >= joined || patch.terms < 4 * joined) {
    return 0;
  }

  float centres[joined * joined];
  double totals[joined * joined];
  std::copy_n(patch.centres, patch.outputs, centres);
  for (int64_t index = patch.outputs; index < width; ++index) {
    centres[index] = centres[index - patch.outputs];
  }
  std::fill_n(totals, width, neutral<double>(reducer, DType::float32));
  kernel.across({patch.data, width, patch.terms / joined, width, centres, totals});
  merge_totals(reducer, std::span(patch.totals, patch.outputs), totals, joined);
  return patch.terms - patch.terms % joined;
}

double* divided(std::byte* scratch, const TotalsPlan& sums) {
  auto* const totals = reinterpret_cast<double*>(scratch);
  const auto terms = static_cast<double>(sums.terms_per_total());
  std::for_each_n(totals, sums.total_count(), [&](double& total) { total /= terms; });
  return totals;
}

}  // namespace

// Those of one task's outputs.
struct TotalsPlan::Centres {
  double doubles[max_outputs];
  float floats[max_outputs];
};

int64_t add_scratch(int64_t first, int64_t second) {
  const auto sum = narrow(Wide{first} + second + cache_line_bytes - 1);
  if (!sum) {
    fail("the working memory would not fit in 64 bits");
  }
  return *sum / cache_line_bytes * cache_line_bytes;
}

DType total_type(DType dtype) {
  return is_floating_point(dtype) ? DType::float64 : compute_type(dtype);
}

TotalsPlan::TotalsPlan(Reducer reducer, const TensorSpec& x, AxisSet axes, DType total)
    : reducer_(reducer),
      dtype_(x.dtype),
      totals_(totals_like(x, axes, total)),
      outputs_(walk_over_totals(x, totals_)),
      terms_(axes.others().collapse(x.shape), std::array{usable_strides(x)}),
      runs_across_(
          outputs_.columns().strides[0] == 1 &&
          (terms_.columns().strides[0] != 1 || terms_.columns().size < outputs_.columns().size)),
      uses_kernel_(compute_type(x.dtype) == DType::float32 ||
                   (is_quantized(x.dtype) && total == DType::float64)),
      converter_(x.dtype, uses_kernel_ ? DType::float32 : total),
      kernel_(kernels::table<kernels::ReduceKernels>().reducers[static_cast<int>(reducer)]) {
  const bool has_few_terms = terms_.size() <= few_terms && outputs_.columns().size > few_terms;
  runs_across_ =
      has_few_terms || (runs_across_ && (uses_kernel_ || outputs_.columns().size > few_terms));
  const int64_t terms = std::max<int64_t>(terms_.size(), 1);
  outputs_.set_tile_size(1,
                         runs_across_ ? max_outputs : std::min(max_outputs, task_elements / terms));
  sums_bytes_ = runs_across_ && uses_kernel_ && reducer == Reducer::sum && is_quantized(x.dtype) &&
                outputs_.columns().strides[0] == 1 &&
                outputs_.columns().size >= kernels::BytePatch::fewest_outputs;
  terms_.set_tile_size(1, sums_bytes_ ? byte_terms_across
                          : runs_across_
                              ? std::max(terms_across, cached_totals / outputs_.columns().step)
                              : terms_along);

  if (outputs_.size() > 0) {
    // Halves and quarters are what threads have just computed.
    const int64_t worthwhile = terms / (part_elements / outputs_.columns().step);
    const int64_t parts =
        std::min({enough_tasks / outputs_.tile_count(), worthwhile, terms_.tile_count()});
    parts_ = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(parts, 1)));
  }
  scratch_bytes_ = add_scratch(byte_count({parts_, outputs_.size()}, total), 0);
}

void TotalsPlan::run(Place x, std::byte* scratch, const double* centres) const {
  with_compute_type(totals_.dtype, [&]<class T>(T) {
    if constexpr (!std::is_same_v<T, float>) {
      run_as(x, reinterpret_cast<T*>(scratch), centres);
    }
  });
}

template <class T>
void TotalsPlan::run_as(Place x, T* totals, const double* centres) const {
  const int64_t total_stride = outputs_.columns().strides[1];
  const auto start_of = [&](int64_t part) {
    return static_cast<int64_t>(Wide{terms_.tile_count()} * part / parts_);
  };

  // Totals of any type have eight bytes, as the centres do.
  const RowConverter mover(DType::float64, DType::float64);
  const auto reduce_part = [&](const TileWalk::Tile& group, int64_t part) {
    // Kernels work on whole vectors, past the last output.
    const int64_t padded = round_up(group.columns, 16);
    T running[max_outputs];
    std::fill_n(running, padded, neutral<T>(reducer_, dtype_));

    static constexpr Centres zeros = {};
    Centres own;
    if (centres != nullptr) {
      mover.load(centres + group.offsets[1], total_stride, own.doubles, group.columns);
      std::fill(own.doubles + group.columns, own.doubles + padded, 0);
      std::copy_n(own.doubles, padded, own.floats);
    }
    const Centres& used = centres != nullptr ? own : zeros;

    if (const int64_t first = start_of(part), last = start_of(part + 1); first < last) {
      terms_.visit(first, last, [&](const TileWalk::Tile& terms) {
        reduce_tile(x + group.offsets[0] + terms.offsets[0], group.columns, terms.columns, used,
                    running);
      });
    }

    mover.store(running, totals + part * total_count() + group.offsets[1], total_stride,
                group.columns);
  };

  const double each = uses_kernel_ ? vector_term_nanoseconds : plain_term_nanoseconds;
  // A thread takes neighbouring tasks, and so whole parts: the pixels that it has just computed.
  const int64_t groups = outputs_.tile_count();
  parallel_for(groups * parts_, threads_for(each * total_count() * terms_.size()),
               [&](int64_t task, int /*worker*/) {
                 outputs_.visit(task % groups, task % groups + 1, [&](const TileWalk::Tile& group) {
                   reduce_part(group, task / groups);
                 });
               });

  merge_totals(reducer_, std::span(totals, total_count()), totals + total_count(), parts_ - 1);
}

void TotalsPlan::reduce_with_kernel(Place x, int64_t outputs, int64_t terms, const float* centres,
                                    double* totals) const {
  const int64_t output_stride = outputs_.columns().strides[0];
  const int64_t term_stride = terms_.columns().strides[0];
  if (runs_across_ && dtype_ == DType::float32 && output_stride == 1) {
    const int64_t done = reduce_joined_rows(
        reducer_, kernel_, {x.floats(), outputs, terms, term_stride, centres, totals});
    kernel_.across(
        {x.floats() + done * term_stride, outputs, terms - done, term_stride, centres, totals});
  } else if (sums_bytes_ && outputs >= kernels::BytePatch::fewest_outputs) {
    kernels::table<kernels::ReduceKernels>().sum_bytes_across(
        {x.address(1), dtype_ == DType::int8, outputs, terms, term_stride, totals});
  } else if (runs_across_) {
    float rows[across_elements];
    converter_.load(x, {terms, term_stride}, {outputs, output_stride}, rows);
    kernel_.across({rows, outputs, terms, outputs, centres, totals});
  } else if (dtype_ == DType::float32 && term_stride == 1) {
    kernel_.along({x.floats(), outputs, terms, output_stride, centres, totals});
  } else {
    float row[terms_along];
    for (int64_t output = 0; output < outputs; ++output) {
      converter_.load(x + output * output_stride, term_stride, row, terms);
      kernel_.along({row, 1, terms, 0, centres + output, totals + output});
    }
  }
}

void TotalsPlan::reduce_doubles(Place x, int64_t outputs, int64_t terms, double* totals) const {
  const int64_t term_stride = terms_.columns().strides[0];
  double row[terms_along];
  for (int64_t output = 0; output < outputs; ++output) {
    const Place first = x + output * outputs_.columns().strides[0];
    const bool is_in_place = term_stride == 1 && converter_.is_needless(first);
    if (!is_in_place) {
      converter_.load(first, term_stride, row, terms);
    }
    totals[output] = kernel_.along_doubles(
        is_in_place ? reinterpret_cast<const double*>(first.address(sizeof(double))) : row, terms,
        totals[output]);
  }
}

template <class T>
void TotalsPlan::reduce_tile(Place x, int64_t outputs, int64_t terms, const Centres& centres,
                             T* totals) const {
  if constexpr (std::is_same_v<T, double>) {
    if (uses_kernel_) {
      return reduce_with_kernel(x, outputs, terms, centres.floats, totals);
    }
    if (!runs_across_ && kernel_.along_doubles != nullptr) {
      return reduce_doubles(x, outputs, terms, totals);
    }
  }

  const int64_t output_stride = outputs_.columns().strides[0];
  const int64_t term_stride = terms_.columns().strides[0];
  with_step<T>(reducer_, [&](auto step) {
    if (runs_across_) {
      T row[max_outputs];
      for (int64_t term = 0; term < terms; ++term) {
        converter_.load(x + term * term_stride, output_stride, row, outputs);
        for (int64_t output = 0; output < outputs; ++output) {
          totals[output] =
              step(totals[output], row[output], static_cast<T>(centres.doubles[output]));
        }
      }
      return;
    }

    T row[terms_along];
    for (int64_t output = 0; output < outputs; ++output) {
      converter_.load(x + output * output_stride, term_stride, row, terms);
      const auto centre = static_cast<T>(centres.doubles[output]);
      const auto include = [&](T total, T term) { return step(total, term, centre); };

      // Several totals side by side do not wait for each other.
      const int64_t whole = terms < 8 * plain_lanes ? 0 : terms - terms % plain_lanes;
      if (whole > 0) {
        T lanes[plain_lanes];
        std::ranges::fill(lanes, neutral<T>(reducer_, dtype_));
        for (int64_t start = 0; start < whole; start += plain_lanes) {
          std::transform(lanes, lanes + plain_lanes, row + start, lanes, include);
        }
        merge_totals(reducer_, std::span(totals + output, 1), lanes, plain_lanes);
      }
      totals[output] = std::accumulate(row + whole, row + terms, totals[output], include);
    }
  });
}

MomentsPlan::MomentsPlan(const TensorSpec& x, AxisSet axes)
    : sums_(Reducer::sum, x, axes, DType::float64),
      squares_(Reducer::sum_of_squares, x, axes, DType::float64) {}

MomentsPlan::Results MomentsPlan::run(Place x, std::byte* scratch) const {
  sums_.run(x, scratch);
  double* const means = divided(scratch, sums_);

  std::byte* const rest = scratch + sums_.scratch_bytes();
  squares_.run(x, rest, means);
  return {means, divided(rest, squares_)};
}

}  // namespace stridewise
