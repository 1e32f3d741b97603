#include "explain/grid.h"

#include <algorithm>
#include <set>
#include <utility>

namespace stridewise::explain {
namespace {

// Rows or columns that a screen holds.
constexpr int64_t most_shown = 20;

// An entry with no position stands for a stretch that is left out.
using Shown = std::vector<std::optional<int64_t>>;

Shown surroundings(const Side& side, int64_t radius) {
  std::vector<int64_t> landmarks = side.landmarks;
  for (const Interval& interval : {side.positions, side.framed.value_or(side.positions)}) {
    landmarks.insert(landmarks.end(), {interval.first, interval.last});
  }

  std::set<int64_t> positions;
  for (const int64_t landmark : landmarks) {
    for (int64_t position = landmark - radius; position <= landmark + radius; ++position) {
      if (side.positions.contains(position)) {
        positions.insert(position);
      }
    }
  }

  Shown shown;
  int64_t next = side.positions.first;
  for (const int64_t position : positions) {
    if (position > next) {
      shown.push_back(position == next + 1 ? std::optional(next) : std::nullopt);
    }
    shown.emplace_back(position);
    next = position + 1;
  }
  return shown;
}

Shown choose_shown(const Side& side) {
  // A long side gains nothing from more of the same.
  constexpr int64_t widest_radius = 3;
  const bool fits = side.positions.last - side.positions.first < most_shown;

  for (int64_t radius = fits ? most_shown : widest_radius;; --radius) {
    Shown shown = surroundings(side, radius);
    if (std::ssize(shown) <= most_shown || radius == 0) {
      return shown;
    }
  }
}

std::vector<std::string> labels_of(const Side& side, const Shown& shown) {
  std::vector<std::string> labels;
  for (const std::optional<int64_t>& position : shown) {
    labels.push_back(position ? std::to_string((*position - side.origin) * side.scale) : "");
  }
  return labels;
}

Interval framed_part(const Side& side, const Shown& shown) {
  const auto place_of = [&](int64_t position) {
    return std::find(shown.begin(), shown.end(), position) - shown.begin();
  };
  const Interval framed = side.framed.value_or(side.positions);
  return {place_of(framed.first), place_of(framed.last)};
}

}  // namespace

Grid draw_plane(std::string title, const Side& rows, const Side& columns,
                FunctionRef<Cell(int64_t row, int64_t column)> cell_at) {
  const Shown shown_rows = choose_shown(rows);
  const Shown shown_columns = choose_shown(columns);

  Grid grid = {std::move(title), labels_of(rows, shown_rows), labels_of(columns, shown_columns)};
  for (const std::optional<int64_t>& row : shown_rows) {
    std::vector<Cell>& cells = grid.cells.emplace_back();
    for (const std::optional<int64_t>& column : shown_columns) {
      cells.push_back(row && column ? cell_at(*row, *column) : Cell{&left_out});
    }
  }
  if (columns.framed) {
    grid.frame = {framed_part(rows, shown_rows), framed_part(columns, shown_columns)};
  }
  return grid;
}

std::vector<const Style*> legend_of(const std::vector<Grid>& grids) {
  std::vector<const Style*> styles;
  for (const Grid& grid : grids) {
    for (const std::vector<Cell>& row : grid.cells) {
      for (const Cell& cell : row) {
        if (!cell.style->meaning.empty() && std::ranges::count(styles, cell.style) == 0) {
          styles.push_back(cell.style);
        }
      }
    }
  }
  return styles;
}

size_t cell_width(const Grid& grid) {
  size_t width = 1;
  for (const std::string& label : grid.column_labels) {
    width = std::max(width, label.size());
  }
  for (const std::vector<Cell>& row : grid.cells) {
    for (const Cell& cell : row) {
      width = std::max(width, cell.style->symbol.size() + cell.label.size());
    }
  }
  return width;
}

}  // namespace stridewise::explain
