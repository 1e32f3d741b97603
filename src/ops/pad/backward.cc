// Padding copies boxes from the input to the output. Its gradient takes the same boxes the other
// way: the middle is copied, and each border is added in a fixed order.

#include "ops/pad/backward.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/gradient/gradient.h"
#include "ops/elementwise/unary.h"
#include "ops/floats.h"
#include "ops/output.h"
#include "ops/pad/geometry.h"
#include "ops/pad/pad.h"
#include "ops/pad/window.h"
#include "runtime/parallel.h"
#include "stridewise/backward.h"

namespace stridewise {
namespace {

// Beyond this many copies of an element, float32 sums would lose more than a few bits.
constexpr double most_float32_copies = 64;

double most_copies(const Dims& shape, const Pads& pads, PadMode mode) {
  double copies = 1;
  for (int number = 0; number < shape.size(); ++number) {
    Axis axis = {shape[number], pads[number], mode};
    axis.crop();
    const int64_t added = axis.padding.before + axis.padding.after;
    const int64_t period = mode == PadMode::edge ? 1 : std::max<int64_t>(axis.size - 1, 1);
    copies *= static_cast<double>(1 + divide_up(added, period));
  }
  return copies;
}

void cast_into(const MutableView& out, const View& x) {
  plan_cast(TensorSpec::of(x), TensorSpec::of(out), {}).run({x}, out);
}

void copy_middle(const MutableView& dx, const View& dy, Pads pads) {
  for (Padding& padding : pads) {
    padding = {-padding.before, -padding.after};
  }
  pad_unchecked(dx, dy, pads, {});
}

// Each choice of the part before the data, the data or the part after it on every axis is a window.
void add_borders(const MutableView& dx, const View& dy, const Pads& pads, PadMode mode) {
  const auto& table = kernels::table<kernels::GradientKernels>();
  const auto add = dx.dtype() == DType::float32 ? table.add_floats : table.add_doubles;
  const int64_t bytes = element_bytes(dx.dtype());
  const TensorSpec from = TensorSpec::of(dy);
  const TensorSpec to = TensorSpec::of(dx);

  PerAxis<Axis> axes;
  Dims parts;
  for (int number = 0; number < dx.rank(); ++number) {
    axes.push_back({dx.shape()[number], pads[number], mode});
    parts.push_back(axes.back().is_padded() ? 3 : 1);
  }

  for_each_index(parts, [&](const Dims& choice) {
    std::array<Strip, max_rank> strips;
    const auto* first = static_cast<const std::byte*>(dy.data());
    for (int number = 0; number < dx.rank(); ++number) {
      const int64_t before = std::max<int64_t>(pads[number].before, 0);
      const int64_t after = std::max<int64_t>(pads[number].after, 0);
      const int64_t end = dy.shape()[number] - after;
      const auto [start, count] = std::array<std::pair<int64_t, int64_t>, 3>{
          {{before, end - before}, {0, before}, {end, after}}}[choice[number]];
      if (count == 0) {
        return;
      }
      strips[number] = {&axes[number],
                        start,
                        count,
                        1,
                        to.used_stride(number) * bytes,
                        from.used_stride(number) * bytes};
      first += start * strips[number].destination_stride;
    }
    if (std::ranges::max(choice) == 0) {
      return;
    }

    const auto add_back = [&](kernels::Box box, int64_t element, int64_t position) {
      for (kernels::Loop& loop : std::span(box.loops, box.rank)) {
        std::swap(loop.source_stride, loop.destination_stride);
      }
      add(box, first + position, static_cast<std::byte*>(dx.data()) + element);
    };
    for_each_box(std::span(strips).first(dx.rank()), bytes, add_back,
                 [](const kernels::Box& /*box*/, int64_t /*position*/) {});
  });
}

// Slices of an axis without padding share nothing, and a slice's borders find its middle in cache.
void fold_slices(const MutableView& dx, const View& dy, const Pads& pads, PadMode mode) {
  constexpr int64_t slice_elements = 32 << 10;
  Dims extents = dx.shape();
  Dims slices = Dims::repeated(dx.rank(), 1);
  for (int axis = 0; axis < dx.rank(); ++axis) {
    if (pads[axis] == Padding{} && std::abs(dx.strides()[axis]) >= floats_per_cache_line) {
      const int64_t each = element_count(extents) / extents[axis];
      extents[axis] = even_piece(extents[axis], divide_up(slice_elements, each));
      slices[axis] = divide_up(dx.shape()[axis], extents[axis]);
    }
  }

  const int64_t count = element_count(slices);
  parallel_for(count, threads_for(0.25 * static_cast<double>(dy.size())),
               [&](int64_t task, int /*worker*/) {
                 const ThreadLimit alone(count > 1 ? 1 : 0);
                 MutableView sums = dx;
                 View terms = dy;
                 for (int axis = dx.rank() - 1; axis >= 0; task /= slices[axis--]) {
                   if (slices[axis] > 1) {
                     const int64_t first = task % slices[axis] * extents[axis];
                     sums = sums.slice(axis, {first, first + extents[axis]});
                     terms = terms.slice(axis, {first, first + extents[axis]});
                   }
                 }
                 copy_middle(sums, terms, pads);
                 add_borders(sums, terms, pads, mode);
               });
}

}  // namespace

void check_gradient_type(const View& view, std::string_view name) {
  require_cpu(view, name);
  if (!is_floating_point(view.dtype()) || element_bits(view.dtype()) < 16) {
    fail(name, " must have type float16, bfloat16, float32 or float64; got ", view.dtype());
  }
}

void check_gradient_shape(const View& dy, const Dims& result_shape) {
  if (dy.shape() != result_shape) {
    fail("dy must have the shape of the forward result, ", result_shape, "; got ", dy.shape());
  }
}

void fold_padding(const MutableView& dx, const View& dy, const Pads& pads, PadMode mode) {
  if (dx.dtype() == dy.dtype() && (mode == PadMode::constant || dy.size() == 0)) {
    copy_middle(dx, dy, pads);
    return;
  }

  const bool needs_float64 =
      dy.dtype() == DType::float64 || most_copies(dx.shape(), pads, mode) > most_float32_copies;
  const DType dtype = needs_float64 ? DType::float64 : DType::float32;
  if (dy.dtype() != dtype) {
    const Tensor widened = new_output(dy.shape(), dtype, dy);
    cast_into(widened, dy);
    fold_padding(dx, widened, pads, mode);
  } else if (dx.dtype() != dtype) {
    const Tensor sums = new_output(dx.shape(), dtype, dx);
    fold_slices(sums, dy, pads, mode);
    cast_into(dx, sums);
  } else {
    fold_slices(dx, dy, pads, mode);
  }
}

Tensor pad_backward(const View& dy, const Dims& x_shape, const Pads& pads, PadMode mode) {
  return with_context("pad_backward", [&] {
    check_gradient_type(dy, "dy");
    with_context("x_shape", [&] { element_count(x_shape); });
    check_gradient_shape(dy, padded_shape(x_shape, pads, mode));
    Tensor dx = new_output(x_shape, dy.dtype(), dy);
    if (dx.size() > 0) {
      fold_padding(dx, dy, pads, mode);
    }
    return dx;
  });
}

}  // namespace stridewise
