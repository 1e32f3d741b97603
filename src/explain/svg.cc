// Draws grids as one SVG picture: captions, the grids side by side, and a legend.

#include <algorithm>

#include "explain/canvas.h"
#include "explain/grid.h"

namespace stridewise::explain {
namespace {

constexpr int64_t cell_height = 24;
constexpr int64_t bar_height = 15;
constexpr int64_t bar_cell_width = 9;

// A grid that would end past this goes below the others.
constexpr int64_t page_width = 960;

constexpr std::string_view centred = R"( text-anchor="middle")";
constexpr std::string_view column_label = R"( text-anchor="middle" fill="#666")";
constexpr std::string_view row_label = R"( text-anchor="end" fill="#666")";
constexpr std::string_view outline = R"( fill="none" stroke="#000" stroke-width="2")";

class Panel {
 public:
  explicit Panel(const Grid& grid)
      : grid_(grid),
        cell_width_(grid.has_bars ? bar_cell_width
                                  : std::max(cell_height, static_cast<int64_t>(cell_width(grid)) *
                                                                  character_width +
                                                              character_width)),
        cell_height_(grid.has_bars ? bar_height : cell_height) {
    for (const std::string& label : grid.row_labels) {
      labels_width_ = std::max(labels_width_, width_of(label) + character_width);
    }
  }

  int64_t width() const {
    const int64_t columns = grid_.cells.empty() ? 0 : std::ssize(grid_.cells[0]);
    return std::max(width_of(grid_.title), labels_width_ + columns * cell_width_);
  }

  void draw(Canvas& canvas, int64_t x, int64_t y) {
    canvas.write_line(x, y, grid_.title, bold);
    left_ = x + labels_width_;
    top_ = y + line_height + (grid_.column_labels.empty() ? margin / 2 : line_height);

    for (int64_t column = 0; column < std::ssize(grid_.column_labels); ++column) {
      canvas.write(left_ + column * cell_width_ + cell_width_ / 2, top_ - line_height / 2,
                   grid_.column_labels[column], column_label);
    }
    for (int64_t row = 0; row < std::ssize(grid_.cells); ++row) {
      draw_row(canvas, row);
    }
    if (grid_.frame) {
      canvas.draw(box_of(grid_.frame->rows, grid_.frame->columns), outline);
    }
  }

 private:
  // A pixel stays free between neighbours.
  Box box_of(Interval rows, Interval columns) const {
    return {left_ + columns.first * cell_width_, top_ + rows.first * cell_height_,
            (columns.last - columns.first + 1) * cell_width_ - 1,
            (rows.last - rows.first + 1) * cell_height_ - 1};
  }

  void draw_row(Canvas& canvas, int64_t row) const {
    const std::vector<Cell>& cells = grid_.cells[row];
    const int64_t middle = top_ + row * cell_height_ + cell_height_ / 2;
    canvas.write(left_ - character_width, middle, grid_.row_labels[row], row_label);

    for (int64_t first = 0, last = 0; first < std::ssize(cells); first = ++last) {
      const Cell& cell = cells[first];
      while (grid_.has_bars && last + 1 < std::ssize(cells) &&
             cells[last + 1].style == cell.style) {
        ++last;
      }
      const Box box = box_of({row, row}, {first, last});
      canvas.cover(box);
      canvas.fill(box, *cell.style);
      canvas.write(box.x + box.width / 2, middle, cell.label, centred);
    }
  }

  const Grid& grid_;
  int64_t cell_width_;
  int64_t cell_height_;
  int64_t labels_width_ = 0;
  int64_t left_ = 0;
  int64_t top_ = 0;
};

void draw_legend(Canvas& canvas, const std::vector<Grid>& grids) {
  canvas.start_legend();
  for (const Style* style : legend_of(grids)) {
    canvas.fill(canvas.add_to_legend(style->meaning), *style);
  }
  if (std::ranges::any_of(grids, [](const Grid& grid) { return grid.frame.has_value(); })) {
    canvas.draw(canvas.add_to_legend("the window"), outline);
  }
}

}  // namespace

std::string to_svg(const std::vector<std::string>& captions, const std::vector<Grid>& grids) {
  Canvas canvas(captions);
  int64_t x = page_width;
  int64_t y = 0;
  for (const Grid& grid : grids) {
    Panel panel(grid);
    if (x + panel.width() > page_width) {
      x = margin;
      y = canvas.bottom() + margin;
    }
    panel.draw(canvas, x, y);
    x += panel.width() + 2 * margin;
  }

  draw_legend(canvas, grids);
  return canvas.finish();
}

}  // namespace stridewise::explain
