// Every picture is a grid of cells, which terminal.cc and svg.cc each draw in their own way.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/function_ref.h"

namespace stridewise::explain {

/// What a kind of cell looks like. One with no meaning stays out of the legend.
struct Style {
  std::string_view symbol;
  std::string_view colour;
  std::string_view meaning;
};

// Okabe and Ito's colours and tints of them, which stay apart for colour-blind readers.
inline constexpr std::string_view pale_blue = "#cfe6f6";
inline constexpr std::string_view blue = "#56b4e9";
inline constexpr std::string_view pale_orange = "#fcebc8";
inline constexpr std::string_view orange = "#e69f00";
inline constexpr std::string_view red = "#ec8b5e";
inline constexpr std::string_view grey = "#e6e6e6";

inline constexpr Style blank = {"", "", ""};
inline constexpr Style left_out = {":", "", "left out of the picture"};

struct Cell {
  const Style* style = &blank;
  std::string label = {};
};

/// Both ends are included.
struct Interval {
  bool contains(int64_t value) const { return value >= first && value <= last; }

  int64_t first = 0;
  int64_t last = 0;
};

struct Grid {
  /// An outline around some rows and columns of `cells`.
  struct Frame {
    Interval rows;
    Interval columns;
  };

  std::string title;
  std::vector<std::string> row_labels = {};
  std::vector<std::string> column_labels = {};
  std::vector<std::vector<Cell>> cells = {};
  std::optional<Frame> frame = std::nullopt;

  /// Whether a row is a bar, whose cells are thin and have no labels.
  bool has_bars = false;
};

/// The rows or the columns of a plane that may be far too large to draw whole.
struct Side {
  Interval positions = {};

  /// What to show the surroundings of, besides the ends.
  std::vector<int64_t> landmarks = {};

  std::optional<Interval> framed = std::nullopt;

  /// A position is labelled `(position - origin) * scale`.
  int64_t origin = 0;
  int64_t scale = 1;
};

/// Positions stay within this magnitude, so that sums of a few cannot overflow.
inline constexpr int64_t farthest_position = int64_t{1} << 60;

Grid draw_plane(std::string title, const Side& rows, const Side& columns,
                FunctionRef<Cell(int64_t row, int64_t column)> cell_at);

/// The styles to explain, in order of appearance.
std::vector<const Style*> legend_of(const std::vector<Grid>& grids);

/// The characters that the widest label or cell takes.
size_t cell_width(const Grid& grid);

std::string to_terminal(const std::vector<Grid>& grids);

/// The first caption is the heading.
std::string to_svg(const std::vector<std::string>& captions, const std::vector<Grid>& grids);

}  // namespace stridewise::explain
