#include "support/pad_case.h"

#include <algorithm>

#include "core/dtype.h"
#include "ops/pad/reference.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

Padding any_padding(Random& random, int64_t size, PadMode mode, int64_t widest) {
  if (random.one_in(3) || (size == 0 && mode != PadMode::constant)) {
    return 0;
  }

  // Constant mode may crop more than the whole axis on one side; the others must keep an element.
  const int64_t deepest = mode == PadMode::constant ? size + 2 : (size - 1) / 2;
  const auto side = [&] { return random.between(random.one_in(4) ? -deepest : 0, widest); };
  const int64_t before = side();
  return {before, std::max(side(), -size - before)};
}

Pads any_pads(Random& random, const Dims& shape, PadMode mode, int64_t widest) {
  Pads pads;
  for (const int64_t size : shape) {
    pads.push_back(any_padding(random, size, mode, widest));
  }
  return pads;
}

}  // namespace

DType any_dtype(Random& random) {
  return static_cast<DType>(random.between(0, dtype_count - 1));
}

DType any_size_dtype(Random& random) {
  return random.pick(
      {DType::float4_e2m1, DType::uint8, DType::float16, DType::float32, DType::int64});
}

Dims small_shape(Random& random) {
  const int64_t rank = random.between(1, max_rank);
  Dims shape;
  while (shape.size() < rank) {
    shape.push_back(random.one_in(40) ? 0 : random.between(1, rank <= 3 ? 9 : rank <= 5 ? 4 : 2));
  }
  return shape;
}

int64_t widest_small_pad(const Dims& shape) {
  return shape.size() <= 2 ? 25 : shape.size() <= 4 ? 3 : 1;
}

PadCase::PadCase(Random& random, const Dims& shape, DType dtype, int64_t widest_pad)
    : options{.mode = random.pad_mode(), .value = random.element(dtype)},
      pads(any_pads(random, shape, options.mode, widest_pad)),
      x(random.input(shape, dtype)),
      expected(reference_pad(x, pads, options)),
      out(random.output(expected.shape(), dtype)),
      before(storage_of(out)) {}

::testing::AssertionResult PadCase::is_done() const {
  ::testing::AssertionResult result = wrote_exactly(out, expected, before);
  if (!result) {
    result << "\nfrom " << describe(x) << " " << to_string(options.mode);
    for (const Padding& padding : pads) {
      result << " (" << padding.before << ", " << padding.after << ")";
    }
  }
  return result;
}

}  // namespace stridewise::testing
