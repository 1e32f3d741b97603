#include "ops/normalize/softmax.h"

#include <algorithm>
#include <cmath>

#include "core/shape.h"
#include "ops/elementwise/plain.h"
#include "runtime/memory.h"

namespace stridewise {
namespace {

using kernels::SoftmaxColumns;
using kernels::SoftmaxKernels;

constexpr int64_t columns_per_tile = 1024;

// Columns that are not adjacent are transposed, so many elements at a time. That pays once they
// fill a vector.
constexpr int64_t staged_elements = 4096;
constexpr int64_t fewest_staged_columns = 16;

MapForms finishing_forms(bool logarithm) {
  if (logarithm) {
    const auto log_share = [](auto x, auto peak, auto log_sum) { return x - peak - log_sum; };
    return {plain::kernel<float, 3>(log_share), plain::kernel<double, 3>(log_share)};
  }
  const auto share = [](double x, double peak, double sum) { return std::exp(x - peak) / sum; };
  return {kernels::table<kernels::MapKernels>().exp_share, plain::kernel<double, 3>(share)};
}

}  // namespace

SoftmaxPlan::SoftmaxPlan(const TensorSpec& x, const SoftmaxOptions& options, const TensorSpec& out)
    : axes_(AxisSet::only(options.axis, checked_real(x, "x").rank())),
      logarithm_(options.logarithm),
      columns_(logarithm_ ? std::nullopt : Columns::find(x, options.axis, out)),
      rows_(columns_ ? std::nullopt : ContiguousRows::find({x, out}, axes_)),
      peaks_(Reducer::maximum, x, axes_, DType::float64),
      sums_(Reducer::sum_of_exponentials, x, axes_, DType::float64),
      finish_(MapFunction::choose(finishing_forms(logarithm_), x.dtype),
              {x, peaks_.totals(), sums_.totals()}, out) {
  if (rows_) {
    rows_->set_batch(kernels::SoftmaxRows::most_rows);
  }
}

std::optional<SoftmaxPlan::Columns> SoftmaxPlan::Columns::find(const TensorSpec& x, int64_t axis,
                                                               const TensorSpec& out) {
  const int along = normalize_axis(axis, x.rank());
  if (x.dtype != DType::float32 || out.dtype != DType::float32 || element_count(x.shape) == 0 ||
      x.shape[along] > SoftmaxColumns::most_rows) {
    return std::nullopt;
  }

  Columns columns = {
      {AxisSet::only(along, x.rank()).collapse(x.shape), std::array{x.strides, out.strides}},
      x.shape[along],
      x.used_stride(along),
      out.used_stride(along)};
  if (columns.are_adjacent()) {
    columns.starts.set_tile_size(1, columns_per_tile);
    return columns;
  }
  if (columns.starts.columns().size < fewest_staged_columns) {
    return std::nullopt;
  }
  const int64_t fitting = staged_elements / columns.length;
  columns.starts.set_tile_size(1, fitting - fitting % fewest_staged_columns);
  return columns;
}

bool SoftmaxPlan::Columns::are_adjacent() const {
  return starts.columns().strides[0] == 1 && starts.columns().strides[1] == 1;
}

void SoftmaxPlan::Columns::run(Place x, Place out, int64_t count) const {
  const auto softmax = kernels::table<SoftmaxKernels>().softmax_across;
  if (are_adjacent()) {
    return softmax({{x.floats(), x_stride}, {out.floats(), out_stride}, length, count});
  }

  alignas(cache_line_bytes) float staged[staged_elements];
  const TileWalk::Offsets& spacing = starts.columns().strides;
  mover.load(x, {length, x_stride}, {count, spacing[0]}, staged);
  softmax({{staged, count}, {staged, count}, length, count});
  mover.store(staged, out, {length, out_stride}, {count, spacing[1]});
}

int64_t SoftmaxPlan::scratch_bytes() const {
  return rows_ || columns_ ? 0 : add_scratch(peaks_.scratch_bytes(), sums_.scratch_bytes());
}

void SoftmaxPlan::run(Place x, Place out, std::byte* scratch) const {
  if (rows_) {
    const auto& table = kernels::table<SoftmaxKernels>();
    const auto softmax = logarithm_ ? table.log_softmax : table.softmax;
    rows_->for_each([&](const TileWalk::Tile& batch) {
      softmax({{(x + batch.offsets[0]).floats(), rows_->spacing(0)},
               {(out + batch.offsets[1]).floats(), rows_->spacing(1)},
               batch.columns,
               rows_->length()});
    });
    return;
  }

  if (columns_) {
    const TileWalk& starts = columns_->starts;
    const auto compute = [&](const TileWalk::Tile& tile) {
      columns_->run(x + tile.offsets[0], out + tile.offsets[1], tile.columns);
    };
    const auto elements = static_cast<double>(starts.size() * columns_->length);
    starts.share(threads_for(ContiguousRows::nanoseconds_per_element * elements),
                 [&](int64_t first, int64_t last) { starts.visit(first, last, compute); });
    return;
  }

  std::byte* const sums = scratch + peaks_.scratch_bytes();
  peaks_.run(x, scratch);
  sums_.run(x, sums, reinterpret_cast<const double*>(scratch));
  if (logarithm_) {
    std::for_each_n(reinterpret_cast<double*>(sums), sums_.total_count(),
                    [](double& sum) { sum = std::log(sum); });
  }
  finish_.run({x, scratch, sums}, out);
}

}  // namespace stridewise
