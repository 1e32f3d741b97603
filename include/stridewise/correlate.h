// Filters an image with one kernel, as `scipy.ndimage.correlate` does.

#pragma once

#include <optional>
#include <string_view>

#include "stridewise/export.h"
#include "stridewise/padding.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

struct CorrelateOptions {
  /// What lies beyond the image's edges. The default is the mode that SciPy calls "reflect".
  PadMode mode = PadMode::symmetric;

  /// The fill of constant mode. The image's type need not hold it.
  double cval = 0;

  /// Tap `taps / 2 + origin` lies over the output. One entry for each filtered axis, or one for
  /// all.
  Dims origin = 0;

  /// The axes to filter, if not all. The kernel's axes stand for them in rising order.
  std::optional<Dims> axes = std::nullopt;

  /// The type of a new output, if not the image's.
  std::optional<DType> output = std::nullopt;
};

/// The kernel's weighted sum around each element, as a row-major tensor of the image's shape.
///
/// The image and the output hold bool, integers of 8 to 64 bits, float32 or float64. Sums are taken
/// in float64, without the weights that are NaN or at most 2^-52 in magnitude. An integer output
/// drops the fraction, and wraps round if it does not fit.
STRIDEWISE_API Tensor correlate(const View& image, const View& kernel,
                                const CorrelateOptions& options = {});

/// The same into `out`, which has the image's shape and may overlap it.
STRIDEWISE_API void correlate_into(const MutableView& out, const View& image, const View& kernel,
                                   const CorrelateOptions& options = {});

/// Reads one of `scipy.ndimage`'s names. Throws for an unknown one, listing them all.
STRIDEWISE_API PadMode parse_ndimage_mode(std::string_view name);

}  // namespace stridewise
