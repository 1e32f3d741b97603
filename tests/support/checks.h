// Assertions and fixtures that the operators' tests share.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "runtime/isa.h"
#include "stridewise/stridewise.h"

/// Expects an `Error` whose message holds the text.
#define EXPECT_REFUSED(statement, text) \
  EXPECT_THAT([&] { statement; },       \
              ::testing::ThrowsMessage<::stridewise::Error>(::testing::HasSubstr(text)))

namespace stridewise::testing {

/// Runs each test once per instruction set that this processor has, and then restores the settings.
class OnEveryIsa : public ::testing::TestWithParam<Isa> {
 protected:
  void SetUp() override { set_active_isa(GetParam()); }

  void TearDown() override {
    set_active_isa(usual_);
    set_num_threads(0);
  }

 private:
  Isa usual_ = active_isa();
};

#define INSTANTIATE_ON_EVERY_ISA(Suite)                                                  \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(::stridewise::supported_isas()), \
                           [](const auto& entry) { return std::string(to_string(entry.param)); })

/// A view's shape, strides and type, for a failure's message.
std::string describe(const View& view);

std::vector<std::byte> storage_of(const View& view);

/// Whether `out` holds the bits of `expected`, and the rest of its storage what it held `before`.
::testing::AssertionResult wrote_exactly(const View& out, const View& expected,
                                         std::vector<std::byte> before);

/// Whether the shapes match, NaN and infinity appear just where they should, and the rest is within
/// `tolerance` in relative L2 norm. `scale` stands in for a smaller norm of each expected element.
::testing::AssertionResult is_close(const View& actual, const View& expected, double tolerance,
                                    double scale = 0);

}  // namespace stridewise::testing
