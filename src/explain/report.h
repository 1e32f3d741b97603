// Collects the parts of an explanation, and the wording that its subjects share.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/text_table.h"
#include "explain/grid.h"
#include "explain/json.h"
#include "stridewise/explain.h"

namespace stridewise::explain {

class Report {
 public:
  explicit Report(const std::string& headline) : text_(headline + "\n"), captions_{headline} {}

  /// For the text.
  void add_section(std::string_view title, const TextRows& rows,
                   size_t text_columns = TableStyle().text_columns);

  /// For the JSON.
  void add_facts(const Json::Members& facts);

  /// For the SVG, which has no sections.
  void add_caption(std::string caption) { captions_.push_back(std::move(caption)); }

  /// For the text and the SVG. A grid with no cells is dropped.
  void add_picture(Grid grid);

  const std::vector<std::string>& captions() const { return captions_; }

  Explanation finish() const { return finish(to_svg(captions_, grids_)); }

  /// For a subject whose SVG is not its grids.
  Explanation finish(std::string svg) const;

 private:
  std::string text_;
  Json::Members facts_;
  std::vector<std::string> captions_;
  std::vector<Grid> grids_;
};

/// As in "1,048,576".
std::string with_commas(double count);

/// As in "1 group" and "2 groups".
std::string counted(int64_t count, std::string_view noun);

/// A number within a formula, where a negative one needs brackets.
std::string term(int64_t number);

/// As in "float32[1, 3]".
std::string type_and_shape(DType dtype, const Dims& shape);

/// As in "2 threads of avx2", which scratch sizes and choices depend on.
std::string machine_text(int threads);

}  // namespace stridewise::explain
