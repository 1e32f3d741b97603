#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "runtime/function_ref.h"
#include "stridewise/error.h"

namespace stridewise {

/// Whether `call` throws an `Error` whose message contains `cause`.
inline testing::AssertionResult refuses(FunctionRef<void()> call, std::string_view cause) {
  try {
    call();
  } catch (const Error& error) {
    const bool names_cause = std::string_view(error.what()).find(cause) != std::string_view::npos;
    return testing::AssertionResult(names_cause) << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace stridewise
