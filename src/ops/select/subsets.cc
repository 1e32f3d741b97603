#include "ops/select/subsets.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/fail.h"
#include "ops/elementwise/plain.h"
#include "ops/elementwise/unary.h"
#include "ops/index/take.h"
#include "ops/select/nonzero.h"
#include "ops/shape/rules.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

// A tensor, and the axis along which its slabs lie.
struct Slabs {
  Slabs(const View& x, std::optional<int64_t> given)
      : data(given ? x : (x.is_contiguous() ? x : copy(x)).reshape(x.size())),
        axis(normalize_axis(given.value_or(0), data.rank())) {}

  int64_t count() const { return data.shape()[axis]; }

  Tensor at(const View& indices) const {
    Tensor out =
        Tensor::empty(gathered_shape(data.shape(), TensorSpec::of(indices), axis), data.dtype());
    gather_into(out, data, indices, axis);
    return out;
  }

  View data;
  int axis;
};

// Equal slabs, which lie together once they are sorted.
struct EqualSlabs {
  int64_t start;
  int64_t count;
};

template <class T>
std::vector<EqualSlabs> sort_slabs(const T* rows, int64_t width, std::vector<int64_t>& order) {
  const auto precedes = [&](int64_t first, int64_t second) {
    return std::lexicographical_compare(
        rows + first * width, rows + (first + 1) * width, rows + second * width,
        rows + (second + 1) * width,
        [](T x, T y) { return x < y || (plain::is_nan(y) && !plain::is_nan(x)); });
  };
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);

  std::vector<EqualSlabs> runs;
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    if (place == 0 || precedes(order[place - 1], order[place])) {
      runs.push_back({place, 0});
    }
    ++runs.back().count;
  }
  return runs;
}

}  // namespace

Tensor compress(const View& x, const View& condition, std::optional<int64_t> axis) {
  if (condition.dtype() != DType::boolean || condition.rank() != 1) {
    fail("the condition must be a list of bool, got shape ", condition.shape(), " of ",
         condition.dtype());
  }
  const Slabs slabs(x, axis);
  const Tensor chosen = find_nonzero(condition.slice(0, {0, slabs.count()}));
  return slabs.at(chosen.reshape(chosen.size()));
}

DistinctSlabs find_distinct(const View& x, std::optional<int64_t> axis, bool is_sorted) {
  const Slabs slabs(x, axis);
  Dims axes = all_axes(slabs.data.rank());
  std::rotate(axes.begin(), axes.begin() + slabs.axis, axes.begin() + slabs.axis + 1);
  const View turned = slabs.data.permute(axes);
  const Tensor rows = Tensor::empty(turned.shape(), compute_type(x.dtype()));
  plan_cast(TensorSpec::of(turned), TensorSpec::of(rows), {}).run({turned}, rows);

  const Tensor numbers = Tensor::empty(slabs.count(), DType::int64);
  std::vector<int64_t> order(slabs.count());
  std::vector<EqualSlabs> runs = with_compute_type(rows.dtype(), [&]<class T>(T) {
    const int64_t width = order.empty() ? 0 : rows.size() / slabs.count();
    return sort_slabs(static_cast<const T*>(rows.data()), width, order);
  });
  if (!is_sorted) {
    std::ranges::sort(runs, {}, [&](const EqualSlabs& run) { return order[run.start]; });
  }

  const Tensor firsts = Tensor::empty(runs.size(), DType::int64);
  const Tensor counts = Tensor::empty(runs.size(), DType::int64);
  const auto entries = [](const Tensor& list) { return static_cast<int64_t*>(list.data()); };
  for (int64_t number = 0; number < std::ssize(runs); ++number) {
    const auto [start, count] = runs[number];
    entries(firsts)[number] = order[start];
    entries(counts)[number] = count;
    for (const int64_t member : std::span(order).subspan(start, count)) {
      entries(numbers)[member] = number;
    }
  }
  return {slabs.at(firsts), firsts, numbers, counts};
}

}  // namespace stridewise
