#include "ascend/runtime/product.h"

#include <array>
#include <cctype>
#include <optional>

#include "core/fail.h"
#include "core/names.h"
#include "runtime/environment.h"

namespace stridewise::ascend {

namespace {

struct Line {
  std::string_view name;
  std::string_view chip;

  /// How the names of its chips begin.
  std::array<std::string_view, 5> families;

  bool has_bfloat16 = false;
  bool has_narrow_floats = false;
};

constexpr std::array<Line, 6> lines = {{
    {"Ascend 950PR and 950DT",
     "Ascend950",
     {"Ascend950PR", "Ascend950DT", "Ascend950"},
     true,
     true},
    {"Atlas A3", "Ascend910_9391", {"Ascend910_93"}, true},
    {"Atlas A2", "Ascend910B1", {"Ascend910B"}, true},
    {"Atlas 200I/500 A2 inference", "Ascend310B1", {"Ascend310B"}},
    {"Atlas inference", "Ascend310P3", {"Ascend310P"}},
    {"Atlas training",
     "Ascend910A",
     {"Ascend910A", "Ascend910ProA", "Ascend910ProB", "Ascend910PremiumA"}},
}};

// In capitals and without spaces.
std::string normalized(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    if (letter != ' ') {
      result += static_cast<char>(std::toupper(letter));
    }
  }
  return result;
}

// The usual spelling of `name`, if it is the family's name with or without a model number.
std::optional<std::string> as_member(std::string_view family, std::string_view name) {
  if (family.empty() || !equal_ignoring_case(name.substr(0, family.size()), family)) {
    return std::nullopt;
  }

  const std::string_view model = name.substr(family.size());
  if (!model.empty() && model.find_first_of("_0123456789") != 0) {
    return std::nullopt;
  }
  return concatenate(family, model);
}

std::optional<std::string> chip_of(const Line& line, std::string_view name) {
  if (name == normalized(line.name)) {
    return std::string(line.chip);
  }
  for (const std::string_view family : line.families) {
    if (auto chip = as_member(family, name)) {
      return chip;
    }
  }
  return std::nullopt;
}

}  // namespace

bool Product::supports(DType dtype) const {
  switch (dtype) {
    case DType::bfloat16:
      return has_bfloat16;
    case DType::hifloat8:
    case DType::float8_e5m2:
    case DType::float8_e4m3fn:
    case DType::float8_e8m0:
    case DType::float4_e2m1:
    case DType::float4_e1m2:
      return has_narrow_floats;
    default:
      return true;
  }
}

Product find_product(std::string_view name, std::string_view setting) {
  std::string known;
  for (const Line& line : lines) {
    if (const auto chip = chip_of(line, normalized(name))) {
      return {*chip, line.name, line.has_bfloat16, line.has_narrow_floats};
    }
    known += concatenate(known.empty() ? "" : ", ", line.chip, " (", line.name, ")");
  }
  fail(setting, " must be one of ", known, "; got '", name, "'");
}

const Product& selected_product() {
  constexpr const char* variable = "STRIDEWISE_SOC";
  static const auto* const product =
      new Product(find_product(environment_variable(variable).value_or(lines[0].chip), variable));
  return *product;
}

}  // namespace stridewise::ascend
