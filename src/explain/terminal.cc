// Draws grids in plain ASCII, which survives pipes, logs and bug reports.

#include "core/fail.h"
#include "core/text_table.h"
#include "explain/grid.h"

namespace stridewise::explain {
namespace {

std::string right_aligned(const std::string& text, size_t width) {
  return std::string(width - text.size(), ' ') + text;
}

// The frame takes the place of the spaces between cells.
char separator_before(const Grid& grid, int64_t row, int64_t column) {
  if (!grid.frame || !grid.frame->rows.contains(row)) {
    return ' ';
  }
  const Interval& framed = grid.frame->columns;
  return column == framed.first ? '[' : column == framed.last + 1 ? ']' : ' ';
}

std::string draw_row(const Grid& grid, int64_t row, size_t width) {
  std::string line;
  int64_t column = 0;
  for (const Cell& cell : grid.cells[row]) {
    if (!grid.has_bars) {
      line += separator_before(grid, row, column++);
    }
    line += right_aligned(concatenate(cell.style->symbol, cell.label), width);
  }
  return line + separator_before(grid, row, column);
}

std::string draw(const Grid& grid) {
  const size_t width = cell_width(grid);

  TextRows rows;
  if (!grid.column_labels.empty()) {
    std::string ruler;
    for (const std::string& label : grid.column_labels) {
      ruler += right_aligned(label, width + 1);
    }
    rows.push_back({"", ruler + " "});
  }
  for (int64_t row = 0; row < std::ssize(grid.cells); ++row) {
    rows.push_back({grid.row_labels[row], draw_row(grid, row, width)});
  }
  return concatenate("\n", grid.title, "\n",
                     align(rows, {.text_columns = grid.has_bars ? 2U : 0U, .indent = "  "}));
}

}  // namespace

std::string to_terminal(const std::vector<Grid>& grids) {
  std::string text;
  bool has_frame = false;
  for (const Grid& grid : grids) {
    text += draw(grid);
    has_frame = has_frame || grid.frame;
  }

  TextRows legend;
  for (const Style* style : legend_of(grids)) {
    if (!style->symbol.empty()) {
      legend.push_back({std::string(style->symbol), std::string(style->meaning)});
    }
  }
  if (has_frame) {
    legend.push_back({"[ ]", "the window"});
  }
  return legend.empty() ? text : text + "\n" + align(legend, {.indent = "  "});
}

}  // namespace stridewise::explain
