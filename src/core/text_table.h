// Lines up UTF-8 text in columns.

#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace stridewise {

using TextRows = std::vector<std::vector<std::string>>;

inline bool starts_character(char byte) {
  return (byte & 0xc0) != 0x80;
}

inline size_t character_count(std::string_view text) {
  return std::count_if(text.begin(), text.end(), starts_character);
}

/// Exporters name a layer by its whole path, of which the end says the most.
inline std::string shortened_name(std::string_view name) {
  constexpr size_t longest = 40;
  if (character_count(name) <= longest) {
    return std::string(name);
  }

  size_t start = name.size();
  for (size_t kept = 0; kept < longest - 3; kept += starts_character(name[start]) ? 1 : 0) {
    --start;
  }
  return "..." + std::string(name.substr(start));
}

struct TableStyle {
  /// So many columns are aligned left, and the numbers after them right.
  size_t text_columns = std::numeric_limits<size_t>::max();
  std::string_view indent = {};
};

/// A row of one cell is a sentence, which runs across the columns.
inline std::string align(const TextRows& rows, const TableStyle& style = {}) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; row.size() > 1 && column < row.size(); ++column) {
      widths[column] = std::max(widths[column], character_count(row[column]));
    }
  }

  std::string text;
  for (const auto& row : rows) {
    std::string line(style.indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string gap(row.size() > 1 ? widths[column] - character_count(row[column]) : 0,
                            ' ');
      line += (column < style.text_columns ? row[column] + gap : gap + row[column]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace stridewise
