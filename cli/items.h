// What `run` has to work through: one set of inputs, or a series of files for one of them.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model_inputs.h"

namespace stridewise::cli {

struct Items {
  bool is_series() const { return varying.has_value(); }

  /// The files of all inputs but `varying`.
  Bindings shared;

  /// The input that takes each of `files` in turn.
  std::optional<Port> varying{};
  std::vector<std::string> files{};
};

/// Binds as `bind_to_inputs` does, but to every input. A series is a folder, or several bare
/// arguments for the only input that no other argument names.
Items find_items(const std::vector<std::string>& arguments, const std::vector<Port>& inputs);

bool is_folder(const std::string& path);

}  // namespace stridewise::cli
