#include "explain/canvas.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text_table.h"

namespace stridewise::explain {
namespace {

constexpr int64_t font_size = 13;

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    result += is_markup ? concatenate("&#", int{letter}, ";") : std::string(1, letter);
  }
  return result;
}

}  // namespace

int64_t width_of(std::string_view text) {
  return static_cast<int64_t>(character_count(text)) * character_width;
}

Canvas::Canvas(const std::vector<std::string>& captions) : title_(captions.front()) {
  for (const std::string& caption : captions) {
    write_line(margin, bottom_, caption, &caption == captions.data() ? bold : "");
  }
}

void Canvas::write(int64_t x, int64_t y, std::string_view text, std::string_view attributes) {
  if (!text.empty()) {
    body_ += concatenate("<text x=\"", x, "\" y=\"", y + font_size / 3, "\"", attributes, ">",
                         escaped(text), "</text>\n");
  }
}

void Canvas::write_line(int64_t x, int64_t top, std::string_view text,
                        std::string_view attributes) {
  write(x, top + line_height / 2, text, attributes);
  cover({x, top, width_of(text), line_height});
}

void Canvas::draw(const Box& box, std::string_view attributes, std::string_view tooltip) {
  body_ += concatenate("<rect x=\"", box.x, "\" y=\"", box.y, "\" width=\"", box.width,
                       "\" height=\"", box.height, "\"", attributes);
  body_ +=
      tooltip.empty() ? "/>\n" : concatenate("><title>", escaped(tooltip), "</title></rect>\n");
  cover(box);
}

void Canvas::fill(const Box& box, const Style& style) {
  if (!style.colour.empty()) {
    draw(box, concatenate(" fill=\"", style.colour, "\""));
  } else if (&style == &left_out) {
    write(box.x + box.width / 2, box.y + box.height / 2, "·",
          R"( text-anchor="middle" fill="#666")");
  }
}

void Canvas::cover(const Box& box) {
  right_ = std::max(right_, box.x + box.width);
  bottom_ = std::max(bottom_, box.y + box.height);
}

Box Canvas::add_to_legend(std::string_view meaning) {
  constexpr int64_t swatch = 14;
  const int64_t top = bottom_;
  write_line(margin + swatch + character_width, top, meaning);
  return {margin, top + (line_height - swatch) / 2, swatch, swatch};
}

std::string Canvas::finish() const {
  const int64_t width = right_ + margin;
  const int64_t height = bottom_ + margin;
  return concatenate(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width=")", width, R"(" height=")", height,
      R"(" viewBox="0 0 )", width, " ", height, R"(" font-family="monospace" font-size=")",
      font_size, R"(" xml:space="preserve" role="img">)", "\n<title>", escaped(title_),
      "</title>\n", R"(<rect width="100%" height="100%" fill="#fff"/>)", "\n", body_, "</svg>\n");
}

}  // namespace stridewise::explain
