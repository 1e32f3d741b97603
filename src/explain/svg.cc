// Draws grids as one SVG picture: captions, the grids side by side, and a legend.
//
// It has no style sheet, since that of an inline picture would apply to the whole notebook.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/text_table.h"
#include "explain/grid.h"

namespace stridewise::explain {
namespace {

// In pixels. The type is monospaced, so that a text's width is known without its font.
constexpr int64_t font_size = 13;
constexpr int64_t character_width = 8;
constexpr int64_t line_height = 20;
constexpr int64_t cell_height = 24;
constexpr int64_t bar_height = 15;
constexpr int64_t bar_cell_width = 9;
constexpr int64_t margin = 16;

// A grid that would end past this goes below the others.
constexpr int64_t page_width = 960;

constexpr std::string_view bold = R"( font-weight="bold")";
constexpr std::string_view centred = R"( text-anchor="middle")";
constexpr std::string_view column_label = R"( text-anchor="middle" fill="#666")";
constexpr std::string_view row_label = R"( text-anchor="end" fill="#666")";
constexpr std::string_view outline = R"( fill="none" stroke="#000" stroke-width="2")";

struct Box {
  int64_t x;
  int64_t y;
  int64_t width;
  int64_t height;
};

int64_t width_of(std::string_view text) {
  return static_cast<int64_t>(character_count(text)) * character_width;
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    result += is_markup ? concatenate("&#", int{letter}, ";") : std::string(1, letter);
  }
  return result;
}

class Canvas {
 public:
  /// `y` is the middle of the line.
  void write(int64_t x, int64_t y, std::string_view text, std::string_view attributes = "") {
    if (!text.empty()) {
      body_ += concatenate("<text x=\"", x, "\" y=\"", y + font_size / 3, "\"", attributes, ">",
                           escaped(text), "</text>\n");
    }
  }

  void write_line(int64_t x, int64_t top, std::string_view text, std::string_view attributes = "") {
    write(x, top + line_height / 2, text, attributes);
    cover({x, top, width_of(text), line_height});
  }

  void draw(const Box& box, std::string_view attributes) {
    body_ += concatenate("<rect x=\"", box.x, "\" y=\"", box.y, "\" width=\"", box.width,
                         "\" height=\"", box.height, "\"", attributes, "/>\n");
    cover(box);
  }

  void fill(const Box& box, const Style& style) {
    if (!style.colour.empty()) {
      draw(box, concatenate(" fill=\"", style.colour, "\""));
    } else if (&style == &left_out) {
      write(box.x + box.width / 2, box.y + box.height / 2, "·", column_label);
    }
  }

  void cover(const Box& box) {
    right_ = std::max(right_, box.x + box.width);
    bottom_ = std::max(bottom_, box.y + box.height);
  }

  int64_t bottom() const { return bottom_; }

  std::string finish(std::string_view title) const {
    const int64_t width = right_ + margin;
    const int64_t height = bottom_ + margin;
    return concatenate(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width=")", width, R"(" height=")", height,
        R"(" viewBox="0 0 )", width, " ", height, R"(" font-family="monospace" font-size=")",
        font_size, R"(" xml:space="preserve" role="img">)", "\n<title>", escaped(title),
        "</title>\n", R"(<rect width="100%" height="100%" fill="#fff"/>)", "\n", body_, "</svg>\n");
  }

 private:
  std::string body_;
  int64_t right_ = 0;
  int64_t bottom_ = margin;
};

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
  constexpr int64_t swatch = 14;

  int64_t top = canvas.bottom() + margin - line_height;
  const auto add_entry = [&](std::string_view meaning) {
    top += line_height;
    canvas.write_line(margin + swatch + character_width, top, meaning);
    return Box{margin, top + (line_height - swatch) / 2, swatch, swatch};
  };

  for (const Style* style : legend_of(grids)) {
    canvas.fill(add_entry(style->meaning), *style);
  }
  if (std::ranges::any_of(grids, [](const Grid& grid) { return grid.frame.has_value(); })) {
    canvas.draw(add_entry("the window"), outline);
  }
}

}  // namespace

std::string to_svg(const std::vector<std::string>& captions, const std::vector<Grid>& grids) {
  Canvas canvas;
  for (const std::string& caption : captions) {
    canvas.write_line(margin, canvas.bottom(), caption, &caption == captions.data() ? bold : "");
  }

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
  return canvas.finish(captions.front());
}

}  // namespace stridewise::explain
