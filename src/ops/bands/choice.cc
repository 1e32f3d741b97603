// Bands spare the traffic of the tensors inside a chain. They cost the rows that are computed
// twice, and whatever a layer loses on so few rows, such as the use of a larger Winograd tile.

#include <algorithm>

#include "core/dtype.h"
#include "ops/bands/chain.h"
#include "runtime/machine.h"

namespace stridewise {
namespace {

// What starting one layer on one band takes, counted in gathers.
constexpr double gathers_per_call = 5;

// Shares of a core's second-level cache: what a band may fill, and how much of a tensor tends to
// survive there from one whole layer to the next.
constexpr double band_share = 0.75;
constexpr double surviving_share = 0.25;

// Bands are coarser tasks than a layer's own, so cores wait longer for each other at the end.
constexpr int64_t tasks_per_core = 4;
constexpr double idle_share = 0.05;

// Keeps a plan small, whatever shape a model claims.
constexpr int64_t most_bands = 4096;

double bytes_of(const TensorSpec& tensor) {
  return static_cast<double>(element_count(tensor.shape)) * element_bytes(tensor.dtype);
}

double cached_bytes(Chain chain, const Band& band) {
  double tensors = 0;
  double weights = 0;
  for (size_t layer = 0; layer < chain.size(); ++layer) {
    const ConvSpecs& specs = band.parts[layer].specs;
    tensors = std::max(tensors, bytes_of(specs.x) + bytes_of(specs.out));
    weights += chain[layer].weight_bytes;
  }
  return tensors + weights;
}

// Of the whole chain, if all its bands were like this one. It stops counting past `budget`.
double added_cycles(const Rates& rates, Chain chain, const Band& band, double budget) {
  const double tasks = bytes_of(chain.back().specs.out) / bytes_of(band.parts.back().specs.out);
  double added = tasks * chain.size() * gathers_per_call * rates.gather_call;
  for (size_t index = 0; index < chain.size() && added < budget; ++index) {
    if (const RowLayer& layer = chain[index]; layer.cycles) {
      added += std::max(tasks * layer.cycles(band.parts[index]) - layer.whole_cycles, 0.0);
    }
  }
  return added;
}

}  // namespace

Banding choose_bands(Chain chain, const Machine& machine) {
  const int64_t cores = machine.cores;
  const auto cache_bytes = static_cast<double>(machine.caches.second);

  double spilled_bytes = 0;
  for (const RowLayer& layer : chain.subspan(1)) {
    spilled_bytes += std::max(bytes_of(layer.specs.x) - cores * cache_bytes * surviving_share, 0.0);
  }

  // A spilled byte is written out of the core, and read back.
  double saved =
      2 * spilled_bytes * std::max(machine.rates.fetched_byte, machine.rates.shared_cache_byte);
  for (const RowLayer& layer : chain) {
    saved -= idle_share * layer.whole_cycles;
  }

  const Dims& shape = chain.back().specs.out.shape;
  for (int64_t bands = 1; bands <= std::min(shape[2], most_bands) && saved > 0; bands *= 2) {
    if (shape[0] * bands < tasks_per_core * cores) {
      continue;
    }
    const Band middle(chain, bands / 2, bands);
    if (cached_bytes(chain, middle) <= cache_bytes * band_share) {
      return {bands, saved - added_cycles(machine.rates, chain, middle, saved)};
    }
  }
  return {};
}

}  // namespace stridewise
