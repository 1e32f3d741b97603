// Einstein's summation, as matrix products.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "ops/compose/composer.h"

namespace stridewise {

/// As in "bij,bjk->bik". In each term, one '.' stands for an ellipsis.
struct Equation {
  /// Without an arrow, the result has any ellipsis and then the letters that occur once, in order.
  static Equation parse(std::string_view text);

  std::vector<std::string> operands;
  std::string result;
};

/// Axes of size 1 broadcast. The result may be a view of an operand.
Placeholder einsum(Composer& composer, const Equation& equation,
                   std::span<const Placeholder> operands);

}  // namespace stridewise
