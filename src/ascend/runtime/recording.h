// Work that is captured from streams, to be run later and as often as the client likes.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "acl/acl_mdl.h"
#include "ascend/runtime/operand.h"

namespace stridewise::ascend {

/// Further streams join a capture by waiting for one of its events. The order of the calls is one
/// that all their events allow, so a list holds it all.
struct Recording {
  static constexpr std::string_view noun = "recording";

  struct Step {
    std::string call;
    std::vector<Operand> operands;
    std::function<void()> work;
  };

  std::vector<Step> steps;

  aclmdlRI handle = nullptr;

  /// The stream on which the capture began. Null once it has ended.
  const Stream* origin = nullptr;

  /// Why the capture is invalid, or else empty.
  std::string refusal;
};

}  // namespace stridewise::ascend
