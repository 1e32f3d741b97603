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

double spilled_bytes(const TensorSpec& tensor, const Machine& machine) {
  const auto all_caches = static_cast<double>(machine.cores * machine.caches.second);
  return std::max(bytes_of(tensor) - all_caches * surviving_share, 0.0);
}

double bytes_of(const TensorSpec& tensor, Band::Rows rows) {
  return bytes_of(tensor) * static_cast<double>(rows.count) /
         static_cast<double>(tensor.shape[0] * tensor.shape[2]);
}

// The most that one layer reads and writes.
double tensor_bytes(Chain chain, const Band& band) {
  double most = 0;
  for (size_t layer = 0; layer < chain.size(); ++layer) {
    const ConvSpecs& specs = chain[layer].specs;
    most = std::max(most,
                    bytes_of(specs.x, band.input(layer)) + bytes_of(specs.out, band.output(layer)));
  }
  return most;
}

// Of the whole chain, if all its bands were like this one. It stops counting past `budget`.
double added_cycles(const Rates& rates, Chain chain, const Band& band, double budget) {
  const double tasks = bytes_of(chain.back().specs.out) /
                       bytes_of(chain.back().specs.out, band.output(chain.size() - 1));
  double added = tasks * chain.size() * gathers_per_call * rates.gather_call;
  for (size_t index = 0; index < chain.size() && added < budget; ++index) {
    if (const RowLayer& layer = chain[index]; layer.cycles) {
      added += std::max(tasks * layer.cycles(band.part(index)) - layer.whole_cycles, 0.0);
    }
  }
  return added;
}

}  // namespace

bool spills(const ConvSpecs& specs, const Machine& machine) {
  return spilled_bytes(specs.x, machine) + spilled_bytes(specs.out, machine) > 0;
}

Banding choose_bands(Chain chain, const Machine& machine, double to_beat) {
  double spilled = 0;
  for (const RowLayer& layer : chain.subspan(1)) {
    spilled += spilled_bytes(layer.specs.x, machine);
  }

  // A spilled byte is written out of the core, and read back.
  double saved =
      2 * spilled * std::max(machine.rates.fetched_byte, machine.rates.shared_cache_byte);
  double room = static_cast<double>(machine.caches.second) * band_share;
  double whole_bytes = 0;
  for (const RowLayer& layer : chain) {
    whole_bytes = std::max(whole_bytes, bytes_of(layer.specs.x) + bytes_of(layer.specs.out));
    saved -= idle_share * layer.whole_cycles;
    room -= layer.weight_bytes;
  }

  const Dims& shape = chain.back().specs.out.shape;
  for (int64_t bands = 1; bands <= std::min(shape[2], most_bands) && saved > to_beat; bands *= 2) {
    const int64_t tasks = shape[0] * bands;
    if (tasks < tasks_per_core * machine.cores || whole_bytes > room * tasks) {
      continue;
    }
    const Band middle(chain, bands / 2, bands);
    if (tensor_bytes(chain, middle) <= room) {
      return {bands, saved - added_cycles(machine.rates, chain, middle, saved - to_beat)};
    }
  }
  return {};
}

}  // namespace stridewise
