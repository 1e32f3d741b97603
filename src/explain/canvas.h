// Rectangles and text on a page of SVG, which grows to hold them.
//
// It has no style sheet, since that of an inline picture would apply to the whole notebook.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "explain/grid.h"

namespace stridewise::explain {

// In pixels. The type is monospaced, so that a text's width is known without its font.
inline constexpr int64_t character_width = 8;
inline constexpr int64_t line_height = 20;
inline constexpr int64_t margin = 16;

inline constexpr std::string_view bold = R"( font-weight="bold")";

struct Box {
  int64_t x;
  int64_t y;
  int64_t width;
  int64_t height;
};

int64_t width_of(std::string_view text);

/// Every text is escaped, and `attributes` are not.
class Canvas {
 public:
  /// The first caption is the heading.
  explicit Canvas(const std::vector<std::string>& captions);

  /// `y` is the middle of the line. The page does not grow for it.
  void write(int64_t x, int64_t y, std::string_view text, std::string_view attributes = "");

  void write_line(int64_t x, int64_t top, std::string_view text, std::string_view attributes = "");

  /// A browser shows `tooltip` under the pointer.
  void draw(const Box& box, std::string_view attributes, std::string_view tooltip = "");

  void fill(const Box& box, const Style& style);

  /// Makes the page hold this.
  void cover(const Box& box);

  void start_legend() { bottom_ += margin; }

  /// Adds a line at the bottom, and returns where its swatch goes.
  Box add_to_legend(std::string_view meaning);

  int64_t right() const { return right_; }
  int64_t bottom() const { return bottom_; }

  std::string finish() const;

 private:
  std::string title_;
  std::string body_;
  int64_t right_ = 0;
  int64_t bottom_ = margin;
};

}  // namespace stridewise::explain
