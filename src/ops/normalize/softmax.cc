#include "ops/normalize/softmax.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise/plain.h"

namespace stridewise {
namespace {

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
      rows_(logarithm_ ? std::nullopt : ContiguousRows::find({x, out}, axes_)),
      peaks_(Reducer::maximum, x, axes_, DType::float64),
      sums_(Reducer::sum_of_exponentials, x, axes_, DType::float64),
      finish_(MapFunction::choose(finishing_forms(logarithm_), x.dtype),
              {x, peaks_.totals(), sums_.totals()}, out) {}

int64_t SoftmaxPlan::scratch_bytes() const {
  return rows_ ? 0 : add_scratch(peaks_.scratch_bytes(), sums_.scratch_bytes());
}

void SoftmaxPlan::run(Place x, Place out, std::byte* scratch) const {
  if (rows_) {
    const auto softmax = kernels::table<kernels::ReduceKernels>().softmax;
    rows_->for_each([&](const TileWalk::Tile& row) {
      softmax((x + row.offsets[0]).floats(), (out + row.offsets[1]).floats(), rows_->length());
    });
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
