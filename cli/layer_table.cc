#include "layer_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace stridewise::cli {
namespace {

constexpr size_t text_columns = 4;  // They are aligned left, and the numbers after them right.
using Row = std::array<std::string, text_columns + 3>;

// Exporters name a layer by its whole path, of which the end says the most.
std::string shortened(const std::string& name) {
  constexpr size_t longest = 40;
  return name.size() <= longest ? name : "..." + name.substr(name.size() - longest + 3);
}

std::string or_dash(const std::string& text) {
  return text.empty() ? "-" : text;
}

Row row_of(const LayerProfile& layer, double total_seconds) {
  const bool has_speed = layer.operations > 0 && layer.seconds > 0;
  return {or_dash(shortened(layer.name)),
          or_dash(layer.type),
          or_dash(fmt::format("{}", fmt::join(layer.output_shape, "x"))),
          or_dash(layer.algorithm),
          fmt::format("{:.3f}", 1e3 * layer.seconds),
          fmt::format("{:.1f}%", total_seconds > 0 ? 100 * layer.seconds / total_seconds : 0),
          has_speed ? fmt::format("{:.1f}", 1e-9 * layer.operations / layer.seconds) : "-"};
}

std::string align(const std::vector<Row>& rows) {
  std::array<size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }

  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string gap(widths[column] - row[column].size(), ' ');
      text += column < text_columns ? row[column] + gap : gap + row[column];
      text += column + 1 < row.size() ? "  " : "\n";
    }
  }
  return text;
}

}  // namespace

std::string layer_table(const std::vector<LayerProfile>& layers) {
  LayerProfile total;
  total.name = "total";
  for (const LayerProfile& layer : layers) {
    total.operations += layer.operations;
    total.seconds += layer.seconds;
  }

  std::vector<Row> rows = {{"layer", "type", "output", "algorithm", "ms", "share", "GFLOP/s"}};
  for (const LayerProfile& layer : layers) {
    rows.push_back(row_of(layer, total.seconds));
  }
  rows.push_back(row_of(total, total.seconds));
  return align(rows);
}

}  // namespace stridewise::cli
