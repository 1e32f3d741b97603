// Plain loops that say what graph mode's results should be, in any layout.

#pragma once

#include "ascend/ge/client.h"

namespace stridewise::graph_mode {

inline const Sizes nchw = {0, 1, 2, 3};
inline const Sizes nhwc = {0, 2, 3, 1};
inline const Sizes hwcn = {2, 3, 1, 0};

inline constexpr double rounding = 1e-3;

Sizes index_at(int64_t position, const Sizes& shape);
Sizes picked(const Sizes& list, const Sizes& order);
ge::Tensor permuted(const ge::Tensor& x, const Sizes& order);

/// A convolution by its definition. Everything has the channels first.
struct Definition {
  Sizes strides;
  Sizes dilations;
  Sizes pads;
  int64_t groups = 1;
  double fill = 0;

  ge::Tensor apply(const ge::Tensor& x, const ge::Tensor& w, const Numbers& bias,
                   const Sizes& shape, bool is_transposed = false) const;

  Call call(const char* type, const Sizes& order) const;
};

}  // namespace stridewise::graph_mode
