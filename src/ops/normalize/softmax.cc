#include "ops/normalize/softmax.h"

#include <algorithm>
#include <cmath>

#include "core/shape.h"
#include "ops/elementwise/plain.h"

namespace stridewise {
namespace {

constexpr int64_t columns_per_tile = 1024;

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
      rows_(ContiguousRows::find({x, out}, axes_)),
      columns_(logarithm_ || rows_ ? std::nullopt : find_columns(x, options.axis, out)),
      peaks_(Reducer::maximum, x, axes_, DType::float64),
      sums_(Reducer::sum_of_exponentials, x, axes_, DType::float64),
      finish_(MapFunction::choose(finishing_forms(logarithm_), x.dtype),
              {x, peaks_.totals(), sums_.totals()}, out) {
  if (rows_) {
    rows_->set_batch(kernels::SoftmaxRows::most_rows);
  }
}

std::optional<SoftmaxPlan::Columns> SoftmaxPlan::find_columns(const TensorSpec& x, int64_t axis,
                                                              const TensorSpec& out) {
  const int along = normalize_axis(axis, x.rank());
  if (x.dtype != DType::float32 || out.dtype != DType::float32 || element_count(x.shape) == 0 ||
      x.shape[along] > kernels::SoftmaxColumns::most_rows) {
    return std::nullopt;
  }
  TileWalk starts(AxisSet::only(along, x.rank()).collapse(x.shape),
                  std::array{x.strides, out.strides});
  if (starts.columns().strides[0] != 1 || starts.columns().strides[1] != 1) {
    return std::nullopt;
  }
  starts.set_tile_size(1, columns_per_tile);
  return Columns{starts,
                 {{nullptr, x.strides[along]}, {nullptr, out.strides[along]}, x.shape[along], 0}};
}

int64_t SoftmaxPlan::scratch_bytes() const {
  return rows_ || columns_ ? 0 : add_scratch(peaks_.scratch_bytes(), sums_.scratch_bytes());
}

void SoftmaxPlan::run(Place x, Place out, std::byte* scratch) const {
  const auto& table = kernels::table<kernels::ReduceKernels>();
  if (rows_) {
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
      kernels::SoftmaxColumns columns = columns_->layout;
      columns.x.first = (x + tile.offsets[0]).floats();
      columns.out.first = (out + tile.offsets[1]).floats();
      columns.columns = tile.columns;
      table.softmax_across(columns);
    };
    const auto elements = static_cast<double>(starts.size() * columns_->layout.rows);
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
