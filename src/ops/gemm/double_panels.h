// Packed float64 weights, and how convolutions and products cut them into panels and passes.

#pragma once

#include <cstdint>
#include <optional>

#include "kernels/gemm/float64.h"
#include "runtime/machine.h"
#include "stridewise/tensor.h"

namespace stridewise {

inline constexpr int64_t double_bytes = sizeof(double);

/// `[group][panel][depth][width]`. Zeros fill up each group's last panel.
class DoublePanels {
 public:
  struct Format {
    bool operator==(const Format&) const = default;

    int64_t groups;
    int64_t width;
  };

  /// `by_column` is `[groups * columns, depth...]`.
  DoublePanels(const View& by_column, const std::optional<View>& bias, const Format& format);

  // Of the panel that starts with one of a group's columns.
  const double* weights(int64_t group, int64_t column) const;
  const double* bias(int64_t group, int64_t column) const;

 private:
  Tensor weights_;
  Tensor bias_;
};

/// The width of panels for the kernel whose lanes are columns.
int64_t double_panel_width(int64_t columns, Isa isa);

/// How much of the depth one call of that kernel takes, so that its part of a panel stays in the
/// first-level cache.
int64_t double_pass_depth(int64_t depth, int64_t width, const Machine& machine);

/// What that kernel takes for one line and one step of the depth.
double double_step_cycles(int64_t columns, const Machine& machine);

}  // namespace stridewise
