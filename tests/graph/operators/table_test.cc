// Writes the manual's page of operators from their rows. `make operator-table` stores it.

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using graph::Operator;

constexpr const char* preamble = R"(# Operators

<!-- `make operator-table` writes this page from the rows in src/graph/operators. -->

These are the ONNX operators that a [model](models.md) may use, beside `Constant`, `Scatter` and
`Upsample`. Inputs and attributes are those of the newest opset. Older forms, and
[ONNX Runtime's own operators](onnx.md#operators-from-onnx-runtime), are restated as they are read.
An input in brackets is optional, and one in bold decides a shape or a branch. A *dynamic*
operator, or a bold input that depends on data, starts a [stage](graph-engine.md#stages). A *fusable*
one can be a layer's activation.

| Operator | Inputs | Attributes | Kind |
|---|---|---|---|
)";

void append_entry(std::string& list, std::string_view entry) {
  list += concatenate(list.empty() ? "" : ", ", entry);
}

std::string inputs_cell(const Operator& row) {
  std::string cell;
  for (const graph::InputPort& port : row.inputs) {
    const char* bold = port.use == graph::Use::shaping ? "**" : "";
    const std::string name = concatenate(bold, port.name, bold, port.is_variadic ? "..." : "");
    if (!port.is_extension) {
      append_entry(cell, port.is_optional ? concatenate("[", name, "]") : name);
    }
  }
  return cell;
}

std::string attributes_cell(const Operator& row) {
  std::set<std::string_view> names;
  if (row.control_flow != nullptr) {
    names.insert(row.control_flow->bodies.begin(), row.control_flow->bodies.end());
  }
  for (const auto& [name, is_extension] : row.attributes()) {
    if (!is_extension) {
      names.insert(name);
    }
  }

  std::string cell;
  for (const std::string_view name : names) {
    append_entry(cell, name);
  }
  return cell;
}

std::string operator_page() {
  std::string page = preamble;
  for (const Operator* row : graph::all_operators()) {
    const char* kind = row->is_dynamic() ? "dynamic" : row->activation != nullptr ? "fusable" : "";
    if (!row->has(graph::not_in_onnx)) {
      page += concatenate("| ", row->name, " | ", inputs_cell(*row), " | ", attributes_cell(*row),
                          " | ", kind, " |\n");
    }
  }
  return page;
}

TEST(OperatorTable, HasOneRowForEachOperatorInAlphabeticalOrder) {
  const std::span<const Operator* const> rows = graph::all_operators();
  for (size_t index = 0; index < rows.size(); ++index) {
    EXPECT_EQ(static_cast<size_t>(rows[index]->op), index) << rows[index]->name;
    EXPECT_TRUE(index == 0 || rows[index - 1]->name < rows[index]->name) << rows[index]->name;
  }
  EXPECT_EQ(rows.back()->op, graph::Op::Xor);
}

TEST(OperatorTable, IsWhatTheManualShows) {
  if (std::getenv("STRIDEWISE_REWRITE_PAGE") != nullptr) {
    std::ofstream(OPERATOR_PAGE) << operator_page();
  }
  std::ostringstream stored;
  stored << std::ifstream(OPERATOR_PAGE).rdbuf();
  EXPECT_EQ(stored.str(), operator_page()) << "run `make operator-table`";
}

}  // namespace
}  // namespace stridewise::testing
