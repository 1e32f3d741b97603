// What the options of GEInitialize, a session and AddGraph decide. Each overrides the one before.

#pragma once

#include <map>
#include <string_view>

#include "ascend/ge/include/graph/ascend_string.h"
#include "ascend/runtime/product.h"

namespace stridewise::graph_mode {

/// Graph programs often give the bare names of the first two chips, which have the fewest types.
ascend::Product product_named(std::string_view name);

struct Settings {
  using Options = std::map<ge::AscendString, ge::AscendString>;

  /// For GEInitialize, whose product is by default that of the environment.
  static Settings initial(const Options& options);

  Settings with(const Options& options) const;

  ascend::Product product;
  bool is_strict = false;  ///< As `ModelOptions::strict`.
};

}  // namespace stridewise::graph_mode
