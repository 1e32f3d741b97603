#include "explain/report.h"

#include <utility>

#include "core/fail.h"
#include "stridewise/runtime.h"

namespace stridewise::explain {

void Report::add_section(std::string_view title, const TextRows& rows, size_t text_columns) {
  text_ += concatenate("\n", title, "\n", align(rows, {text_columns, "  "}));
}

void Report::add_facts(const Json::Members& facts) {
  facts_.insert(facts_.end(), facts.begin(), facts.end());
}

void Report::add_picture(Grid grid) {
  if (!grid.cells.empty() && !grid.cells[0].empty()) {
    grids_.push_back(std::move(grid));
  }
}

Explanation Report::finish(std::string svg) const {
  return {text_ + to_terminal(grids_), Json::object(facts_).text() + "\n", std::move(svg)};
}

std::string with_commas(double count) {
  std::string digits = Json(count).text();
  for (int64_t place = std::ssize(digits) - 3; place > 0; place -= 3) {
    digits.insert(place, ",");
  }
  return digits;
}

std::string counted(int64_t count, std::string_view noun) {
  return concatenate(count, " ", noun, count == 1 ? "" : "s");
}

std::string term(int64_t number) {
  return number < 0 ? concatenate("(", number, ")") : concatenate(number);
}

std::string type_and_shape(DType dtype, const Dims& shape) {
  return concatenate(dtype, shape);
}

std::string machine_text(int threads) {
  return concatenate(counted(threads, "thread"), " of ", instruction_set());
}

}  // namespace stridewise::explain
