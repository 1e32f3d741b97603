#include "layer_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text_table.h"

namespace stridewise::cli {
namespace {

std::string or_dash(const std::string& text) {
  return text.empty() ? "-" : text;
}

std::vector<std::string> row_of(const LayerProfile& layer, double total_seconds) {
  const bool has_speed = layer.operations > 0 && layer.seconds > 0;
  return {or_dash(shortened_name(layer.name)),
          or_dash(layer.type),
          or_dash(fmt::format("{}", fmt::join(layer.output_shape, "x"))),
          or_dash(layer.algorithm),
          fmt::format("{:.3f}", 1e3 * layer.seconds),
          fmt::format("{:.1f}%", total_seconds > 0 ? 100 * layer.seconds / total_seconds : 0),
          has_speed ? fmt::format("{:.1f}", 1e-9 * layer.operations / layer.seconds) : "-"};
}

}  // namespace

std::string layer_table(const std::vector<LayerProfile>& layers) {
  LayerProfile total;
  total.name = "total";
  for (const LayerProfile& layer : layers) {
    total.operations += layer.operations;
    total.seconds += layer.seconds;
  }

  TextRows rows = {{"layer", "type", "output", "algorithm", "ms", "share", "GFLOP/s"}};
  for (const LayerProfile& layer : layers) {
    rows.push_back(row_of(layer, total.seconds));
  }
  rows.push_back(row_of(total, total.seconds));
  return align(rows, {.text_columns = 4});
}

}  // namespace stridewise::cli
