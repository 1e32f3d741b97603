// The public functions for a clip whose gradient comes from a mask.

#include <cmath>
#include <limits>

#include "core/device.h"
#include "core/fail.h"
#include "kernels/gradient/training.h"
#include "ops/compose/loops.h"
#include "ops/floats.h"
#include "ops/output.h"
#include "stridewise/training.h"

namespace stridewise {
namespace {

void check_flat(const View& view, DType dtype, std::string_view name) {
  require_cpu(view, name);
  if (view.dtype() != dtype || !view.is_contiguous() ||
      !is_float_aligned(static_cast<const std::byte*>(view.data()))) {
    fail(name, " must be contiguous, aligned ", dtype, ", got ", view.dtype(), view.shape(),
         " with strides ", view.strides());
  }
}

void check_masked(const View& out, const View& mask, const View& in, std::string_view name) {
  check_flat(in, DType::float32, name);
  check_flat(out, DType::float32, "the output");
  check_flat(mask, DType::uint32, "mask");
  check_output(out, in.shape(), DType::float32);
  if (mask.size() != clip_mask_size(in.size())) {
    fail("mask must have ", clip_mask_size(in.size()), " elements, got ", mask.size());
  }
  check_apart(out, mask, "mask");
  if (out.data() != in.data()) {
    check_apart(out, in, name);
    check_apart(mask, in, name);
  }
}

// `body` takes the first element of a piece, the first word of its mask, and its length.
template <class Body>
void for_each_masked_piece(int64_t count, const Body& body) {
  constexpr int64_t blocks = 32;
  constexpr int64_t length = blocks * kernels::mask_block_elements;
  for_each_item(divide_up(count, length), threads_for(0.2 * static_cast<double>(count)),
                [&](int64_t piece, int /*worker*/) {
                  body(piece * length, piece * blocks * kernels::mask_block_words,
                       std::min(length, count - piece * length));
                });
}

}  // namespace

int64_t clip_mask_size(int64_t elements) {
  return divide_up(elements, kernels::mask_block_elements) * kernels::mask_block_words;
}

void clip_into(const MutableView& out, const MutableView& mask, const View& x, float low,
               float high) {
  with_context("clip", [&] {
    check_masked(out, mask, x, "x");
    if (!(low <= high) || (low == high && std::isinf(low))) {
      fail("expected bounds with numbers between them, got ", Scalar(low), " and ", Scalar(high));
    }
  });
  const auto bound = [](float given) {
    return std::isinf(given) ? std::numeric_limits<float>::quiet_NaN() : given;
  };
  for_each_masked_piece(x.size(), [&](int64_t first, int64_t word, int64_t count) {
    kernels::table<kernels::TrainingKernels>().clip(
        static_cast<const float*>(x.data()) + first, bound(low), bound(high),
        static_cast<float*>(out.data()) + first, static_cast<uint32_t*>(mask.data()) + word, count);
  });
}

void clip_backward_into(const MutableView& dx, const View& dy, const View& mask) {
  with_context("clip_backward", [&] { check_masked(dx, mask, dy, "dy"); });
  for_each_masked_piece(dy.size(), [&](int64_t first, int64_t word, int64_t count) {
    kernels::table<kernels::TrainingKernels>().drop_marked(
        static_cast<const float*>(dy.data()) + first,
        static_cast<const uint32_t*>(mask.data()) + word, static_cast<float*>(dx.data()) + first,
        count);
  });
}

}  // namespace stridewise
