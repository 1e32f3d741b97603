#include <algorithm>
#include <thread>

#include "core/arithmetic.h"
#include "ops/bands/chain.h"
#include "runtime/caches.h"

namespace stridewise {
namespace {

// Costs for one core, measured roughly.
constexpr double nanoseconds_per_operation = 0.005;
constexpr double nanoseconds_per_stored_byte = 0.005;
constexpr double nanoseconds_per_call = 1000;

// Writing a byte out of the core and reading it back.
constexpr double nanoseconds_per_spilled_byte = 0.04;

// Shares of a core's second-level cache: what a band may fill, and how much of a tensor tends to
// survive there from one whole layer to the next.
constexpr double band_share = 0.75;
constexpr double surviving_share = 0.25;

constexpr int64_t tasks_per_core = 4;

double bytes_of(const TensorSpec& tensor) {
  return static_cast<double>(byte_count(tensor.shape, tensor.dtype));
}

struct Estimate {
  double cached_bytes = 0;
  double added_nanoseconds = 0;
};

Estimate estimate(Chain chain, int64_t bands) {
  const auto images = static_cast<double>(chain.back().specs.out.shape[0]);
  double weight_bytes = 0;
  Estimate total;

  // Going backwards, each window widens the band.
  auto rows = static_cast<double>(chain.back().specs.out.shape[2]) / bands;
  for (auto layer = chain.rbegin(); layer != chain.rend(); ++layer) {
    const auto& [x, out, residual] = layer->specs;
    const double output_share = rows / out.shape[2];
    rows = std::min<double>((rows - 1) * layer->rows.stride + layer->rows.span(), x.shape[2]);

    const double band_bytes = bytes_of(out) * output_share + bytes_of(x) * rows / x.shape[2];
    total.cached_bytes = std::max(total.cached_bytes, band_bytes / images);
    weight_bytes += layer->weight_bytes;

    const double nanoseconds =
        layer->operations * nanoseconds_per_operation + bytes_of(out) * nanoseconds_per_stored_byte;
    total.added_nanoseconds += std::max(output_share * bands - 1, 0.0) * nanoseconds +
                               images * bands * nanoseconds_per_call;
  }
  total.cached_bytes += weight_bytes;
  return total;
}

}  // namespace

Banding choose_bands(Chain chain) {
  // The machine's own count, which unlike the thread count may have a say in the results.
  static const int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  const auto cache_bytes = static_cast<double>(cache_sizes().second);

  double spilled_bytes = 0;
  for (const RowLayer& layer : chain.subspan(1)) {
    spilled_bytes += std::max(bytes_of(layer.specs.x) - cores * cache_bytes * surviving_share, 0.0);
  }

  const Dims& shape = chain.back().specs.out.shape;
  for (int64_t bands = 1; bands <= shape[2] && spilled_bytes > 0; bands *= 2) {
    const Estimate cost = estimate(chain, bands);
    if (cost.cached_bytes <= cache_bytes * band_share &&
        shape[0] * bands >= tasks_per_core * cores) {
      return {bands, spilled_bytes * nanoseconds_per_spilled_byte - cost.added_nanoseconds};
    }
  }
  return {};
}

}  // namespace stridewise
