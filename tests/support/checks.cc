#include "support/checks.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/shape.h"

namespace stridewise::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

std::string describe(const View& view) {
  return concatenate(view.dtype(), " ", view.shape(), " strides ", view.strides(), " offset ",
                     view.offset());
}

std::vector<std::byte> storage_of(const View& view) {
  return {view.storage().begin(), view.storage().end()};
}

AssertionResult wrote_exactly(const View& out, const View& expected,
                              std::vector<std::byte> before) {
  if (out.shape() != expected.shape() || out.dtype() != expected.dtype()) {
    return AssertionFailure() << describe(out) << " should be " << describe(expected);
  }

  const MutableView wanted(before, out.dtype(), out.shape(), out.strides(), out.offset());
  for_each_index(out.shape(), [&](const Dims& index) { wanted.set(index, expected.at(index)); });

  const auto [first, unused] = std::mismatch(before.begin(), before.end(), out.storage().begin());
  if (first != before.end()) {
    return AssertionFailure() << "byte " << first - before.begin() << " differs in "
                              << describe(out);
  }
  return AssertionSuccess();
}

AssertionResult is_close(const View& actual, const View& expected, double tolerance, double scale) {
  if (actual.shape() != expected.shape()) {
    return AssertionFailure() << describe(actual) << " should be " << describe(expected);
  }

  double error = 0;
  double norm = 0;
  int64_t misplaced = 0;
  for_each_index(actual.shape(), [&](const Dims& index) {
    const auto value = actual.at(index).as<double>();
    const auto wanted = expected.at(index).as<double>();
    if (std::isfinite(wanted)) {
      error += (value - wanted) * (value - wanted);
      norm += std::max(wanted * wanted, scale * scale);
    } else if (value != wanted && !(std::isnan(value) && std::isnan(wanted))) {
      ++misplaced;
    }
  });

  if (misplaced > 0 || !(error <= tolerance * tolerance * norm)) {
    return AssertionFailure() << "relative error " << std::sqrt(error / norm) << ", and "
                              << misplaced << " non-finite values missing, in " << describe(actual);
  }
  return AssertionSuccess();
}

}  // namespace stridewise::testing
