// Each chunk of the elements is read twice: to count, which tells where its indices go, and to
// write them.

#include "ops/select/nonzero.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "kernels/select/select.h"
#include "ops/elementwise/unary.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t nonzero_chunk = 1 << 15;

// A contiguous byte for each element, which is zero only if that is.
View as_flags(const View& x) {
  const DType dtype = x.dtype();
  if (x.is_contiguous() && (dtype == DType::boolean || is_quantized(dtype))) {
    return x;
  }
  Tensor flags = Tensor::empty(x.shape(), DType::boolean);
  plan_cast(TensorSpec::of(x), TensorSpec::of(flags), {}).run({x}, flags);
  return flags;
}

// The last row of `indices` holds row-major numbers, in order. Only one that starts a new row of
// the tensor needs dividing.
void unravel(const Dims& shape, int64_t* indices, int64_t row_length, int64_t count) {
  const int last = shape.size() - 1;
  int64_t* numbers = indices + last * row_length;
  Dims index = shape;
  int64_t row_start = -shape[last];
  for (int64_t entry = 0; entry < count; ++entry) {
    if (numbers[entry] - row_start >= shape[last]) {
      int64_t rows = numbers[entry] / shape[last];
      row_start = rows * shape[last];
      for (int axis = last - 1; axis >= 0; --axis) {
        index[axis] = rows % shape[axis];
        rows /= shape[axis];
      }
    }
    numbers[entry] -= row_start;
    for (int axis = 0; axis < last; ++axis) {
      indices[axis * row_length + entry] = index[axis];
    }
  }
}

}  // namespace

Tensor find_nonzero(const View& x) {
  const int64_t size = x.size();
  if (size == 0) {
    return Tensor::empty({x.rank(), 0}, DType::int64);
  }

  const View flags = as_flags(x);
  const auto* bytes = static_cast<const uint8_t*>(flags.data());
  const auto& select = kernels::table<kernels::SelectKernels>();
  const int64_t chunks = divide_up(size, nonzero_chunk);
  const auto length_of = [&](int64_t chunk) {
    return std::min(nonzero_chunk, size - chunk * nonzero_chunk);
  };

  std::vector<int64_t> starts(chunks + 1);
  parallel_for(chunks, threads_for(0.05 * size), [&](int64_t chunk, int /*worker*/) {
    starts[chunk + 1] = select.count_nonzero(bytes + chunk * nonzero_chunk, length_of(chunk));
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const int64_t count = starts.back();
  Tensor indices = Tensor::empty({x.rank(), count}, DType::int64);
  if (indices.size() == 0) {
    return indices;
  }
  parallel_for(chunks, threads_for(0.05 * size + indices.size()), [&](int64_t chunk, int) {
    int64_t* first = static_cast<int64_t*>(indices.data()) + starts[chunk];
    select.list_nonzero(bytes, chunk * nonzero_chunk, length_of(chunk),
                        first + (x.rank() - 1) * count);
    if (x.rank() > 1) {
      unravel(x.shape(), first, count, starts[chunk + 1] - starts[chunk]);
    }
  });
  return indices;
}

}  // namespace stridewise
