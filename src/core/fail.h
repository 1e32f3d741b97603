// Builds error messages from their parts: fail("pad: axis ", axis, " of x has shape ", shape).

#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "stridewise/error.h"

namespace stridewise {

/// Joins text, integers and anything that has a `to_string`.
template <class... Parts>
std::string concatenate(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_convertible_v<const Part&, std::string_view>) {
      text += part;
    } else if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += to_string(part);
    }
  };
  (append(parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(concatenate(parts...));
}

/// Runs `body`, and puts `context` in front of any error. Shared code can then report a fault
/// without knowing which operation or argument it serves.
template <class Body>
decltype(auto) with_context(std::string_view context, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(context, ": ", error.what());
  }
}

}  // namespace stridewise
