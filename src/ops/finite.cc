#include "ops/finite.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/dtype.h"

namespace stridewise {
namespace {

// Less its sign, the code of a finite number is below that of infinity.
template <class Code>
bool all_below(const View& dense, Code infinity) {
  const auto* bytes = static_cast<const std::byte*>(dense.data());
  const int64_t count = dense.size();

  Code largest = 0;
  for (int64_t index = 0; index < count; ++index) {
    Code code = 0;
    std::memcpy(&code, bytes + index * sizeof(Code), sizeof(Code));
    largest = std::max<Code>(largest, code & std::numeric_limits<Code>::max());
  }
  return largest < infinity;
}

}  // namespace

bool all_finite(const View& dense) {
  const uint64_t infinity = Scalar(__builtin_inf()).to(dense.dtype()).code();
  switch (element_bytes(dense.dtype())) {
    case 2:
      return all_below(dense, static_cast<int16_t>(infinity));
    case 4:
      return all_below(dense, static_cast<int32_t>(infinity));
    default:
      return all_below(dense, static_cast<int64_t>(infinity));
  }
}

}  // namespace stridewise
