#pragma once

#include <optional>
#include <string_view>

#include "stridewise/view.h"

namespace stridewise {

[[noreturn]] void refuse_device(Device device, std::string_view name);

/// Throws if the argument called `name` is on a GPU.
inline void require_cpu(const View& view, std::string_view name) {
  if (!view.device().is_cpu()) {
    refuse_device(view.device(), name);
  }
}

inline void require_cpu(const std::optional<View>& view, std::string_view name) {
  if (view) {
    require_cpu(*view, name);
  }
}

}  // namespace stridewise
