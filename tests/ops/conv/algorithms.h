// Forces each convolution algorithm on a case.

#pragma once

#include <functional>
#include <optional>

#include "ops/conv/cases.h"
#include "ops/conv/layer.h"
#include "support/checks.h"

namespace stridewise::testing {

using Judge = std::function<::testing::AssertionResult(const View& out, bool is_transformed)>;

/// Each algorithm must satisfy `judge`, give the same bits on more threads, and leave the output's
/// gaps alone.
void check_algorithms(Random& random, const ConvCase& tested, const std::optional<View>& residual,
                      const Judge& judge, const LayerExtras& extras = {});

/// The same, judged by the reference.
void check_algorithms(Random& random, const ConvCase& tested,
                      const std::optional<View>& residual = std::nullopt);

}  // namespace stridewise::testing
