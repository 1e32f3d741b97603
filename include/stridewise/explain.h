// The working behind a view, a pad or a convolution. `Model::explain` does the same for a network.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stridewise/conv.h"
#include "stridewise/dims.h"
#include "stridewise/dtype.h"
#include "stridewise/export.h"
#include "stridewise/pad.h"
#include "stridewise/view.h"

namespace stridewise {

/// One explanation in three forms. Only the keys of the JSON are meant for programs to rely on.
struct Explanation {
  std::string text;  ///< With its pictures, for a terminal.
  std::string json;
  std::string svg;
};

/// A view without its data.
struct TensorInfo {
  static TensorInfo of(const View& view) {
    return {view.shape(), view.dtype(), view.strides(), view.offset()};
  }

  Dims shape;
  DType dtype = DType::float32;
  std::optional<Dims> strides = std::nullopt;  ///< Row-major without them.
  int64_t offset = 0;
};

/// Output sizes, costs and the algorithm that `Conv` would take. A kernel that does not fit is
/// explained rather than refused. `at` is an output coordinate, or just its spatial part, whose
/// taps to list.
STRIDEWISE_API Explanation explain_conv(const TensorInfo& x, const TensorInfo& w,
                                        const ConvOptions& options = {},
                                        const std::optional<Dims>& at = std::nullopt);

/// Where each output comes from, and in full for the one `at` a coordinate.
STRIDEWISE_API Explanation explain_pad(const TensorInfo& x, const Pads& pads,
                                       const PadOptions& options = {},
                                       const std::optional<Dims>& at = std::nullopt);

/// Which cells a view covers in storage of this shape, which by default just holds it. A view that
/// leaves its storage is explained rather than refused.
STRIDEWISE_API Explanation explain_view(const TensorInfo& x,
                                        const std::optional<Dims>& storage = std::nullopt,
                                        const std::optional<Dims>& at = std::nullopt);

}  // namespace stridewise
