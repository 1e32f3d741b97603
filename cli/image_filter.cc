#include "image_filter.h"

#include "core/arithmetic.h"
#include "core/fail.h"
#include "formats/image.h"
#include "stridewise/copy.h"

namespace stridewise::cli {
namespace {

bool is_single_kernel(const View& w) {
  return w.size() > 0 &&
         (w.rank() == 2 || (w.rank() == 4 && w.shape()[0] == 1 && w.shape()[1] == 1));
}

// A tensor whose first axis is the image's channels: `values` for each colour, and zeros for alpha.
Tensor repeat_for_colours(const View& values, const Dims& shape) {
  Tensor repeated = Tensor::full(shape, 0, values.dtype());
  const Tensor colours = repeated.slice(0, {.stop = colour_channels(shape[0])});
  copy_into(colours, values.broadcast_to(colours.shape()));
  return repeated;
}

ConvOperands filter_each_colour(ConvOperands operands) {
  const int64_t channels = operands.x.shape()[1];
  const int64_t colours = colour_channels(channels);
  const int64_t height = operands.w.shape()[operands.w.rank() - 2];
  const int64_t width = operands.w.shape().back();

  operands.groups = channels;
  operands.w = repeat_for_colours(operands.w, {channels, 1, height, width});

  // An edge filter would turn an opaque picture transparent, so alpha gets only a centre tap.
  if (channels > colours) {
    operands.w.set({colours, 0, (height - 1) / 2, (width - 1) / 2}, 1);
  }

  if (operands.bias) {
    const View& bias = *operands.bias;
    if (bias.rank() > 1 || (bias.size() != 1 && bias.size() != colours)) {
      fail("conv: with a single kernel, bias must hold one value, or one for each of the image's ",
           colours, " colours; got shape ", bias.shape());
    }
    operands.bias = repeat_for_colours(bias, {channels});
  }
  return operands;
}

}  // namespace

ConvOperands fit_to_image(ConvOperands operands) {
  if (is_single_kernel(operands.w) && operands.groups == 1) {
    return filter_each_colour(std::move(operands));
  }

  const int64_t colours = colour_channels(operands.x.shape()[1]);
  if (operands.w.rank() == 4 && Wide{operands.w.shape()[1]} * operands.groups == colours) {
    operands.x = operands.x.slice(1, {.stop = colours});
  }
  return operands;
}

}  // namespace stridewise::cli
