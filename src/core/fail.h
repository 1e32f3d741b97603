// Builds error messages from their parts: fail("pad: axis ", axis, " of x has shape ", shape).

#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "stridewise/error.h"

namespace stridewise {

/// Refers to text, an integer or anything that has a `to_string`. It hides the type, so that the
/// hundreds of messages share the code that joins them.
class TextPart {
 public:
  template <class Part>
  explicit TextPart(const Part& part) : part_(&part), append_(append<Part>) {}

  template <size_t Size>
  explicit TextPart(const char (&text)[Size]) : part_(text), append_(append_characters) {}

  [[gnu::noinline]] static std::string join(std::initializer_list<TextPart> parts) {
    std::string text;
    for (const TextPart& part : parts) {
      part.append_(text, part.part_);
    }
    return text;
  }

  [[noreturn, gnu::noinline]] static void raise(std::initializer_list<TextPart> parts) {
    throw Error(join(parts));
  }

 private:
  template <class Part>
  static void append(std::string& text, const void* erased) {
    const Part& part = *static_cast<const Part*>(erased);
    if constexpr (std::is_convertible_v<const Part&, std::string_view>) {
      text += part;
    } else if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += to_string(part);
    }
  }

  static void append_characters(std::string& text, const void* characters) {
    text += static_cast<const char*>(characters);
  }

  const void* part_;
  void (*append_)(std::string& text, const void* part);
};

template <class... Parts>
std::string concatenate(const Parts&... parts) {
  return TextPart::join({TextPart(parts)...});
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  TextPart::raise({TextPart(parts)...});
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
