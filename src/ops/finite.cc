#include "ops/finite.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <limits>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/shape/rules.h"
#include "runtime/parallel.h"
#include "stridewise/copy.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

// Less its sign, the code of a finite number is below that of infinity.
template <class Code>
bool all_below(const View& dense, Code infinity) {
  constexpr int64_t piece = 64 << 10;
  const auto* bytes = static_cast<const std::byte*>(dense.data());
  const int64_t count = dense.size();

  std::atomic<bool> holds = true;
  parallel_for(divide_up(count, piece), num_threads(), [&](int64_t task, int /*worker*/) {
    Code differences = -1;
    for (int64_t index = task * piece, end = std::min(index + piece, count); index < end; ++index) {
      Code code = 0;
      std::memcpy(&code, bytes + index * sizeof(Code), sizeof(Code));
      differences &= (code & std::numeric_limits<Code>::max()) - infinity;
    }
    if (differences >= 0) {
      holds = false;
    }
  });
  return holds;
}

// The order of the elements does not matter, so a transposed or mirrored view needs no copy.
View in_any_dense_order(View view) {
  Dims order = all_axes(view.rank());
  for (int axis = 0; axis < view.rank(); ++axis) {
    view = view.strides()[axis] < 0 ? view.slice(axis, {.step = -1}) : view;
  }
  std::ranges::sort(order, std::greater(), [&](int64_t axis) { return view.strides()[axis]; });
  view = view.permute(order);
  return view.is_contiguous() ? view : copy(view);
}

}  // namespace

bool all_finite(const View& floats) {
  const View dense = in_any_dense_order(floats);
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
