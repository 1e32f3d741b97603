// Stages `dy` as the right operand of the matrix kernels: a panel at a time, as `[pixel][filter]`.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/conv/backward/problem.h"
#include "ops/conv/tiling/gather.h"
#include "ops/gemm/multiply.h"

namespace stridewise {

/// The matrix kernel that suits the type of the sums.
class GradientKernel {
 public:
  explicit GradientKernel(const GradientProblem& problem);

  /// The width of the panels that `filters` are cut into.
  int64_t panel_width(int64_t filters) const;

  /// Adds the product of `lines` and `depth` rows of a panel to the sums.
  void multiply(const LeftOperand& lines, int64_t depth, const std::byte* panel, int64_t filters,
                std::byte* sums, const int64_t* sum_offsets,
                const std::byte* upcoming = nullptr) const;

  DType dtype;
  Isa isa;
  int64_t lanes;
};

/// A gather has no arithmetic to hide its wait for memory. So the products before it prefetch what
/// it will read, where that lies in one piece.
class Lookahead {
 public:
  /// Adds a block's input, if `channels` are most of each pixel.
  void add(const ConvProblem& problem, const std::byte* tensor, const Block& block,
           int64_t channels);

  /// Where the next `bytes` start, or null once all have been taken.
  const std::byte* take(int64_t bytes);

 private:
  std::array<std::span<const std::byte>, 2> pieces_ = {};
};

class PanelGather {
 public:
  /// `gradients` comes from `GradientProblem`. The rest is as for `InputGather`.
  PanelGather(const ConvProblem& gradients, const GradientKernel& kernel, const Dims& extents,
              const Dims& spacing = {});

  int64_t width() const { return width_; }
  int64_t scratch_bytes() const { return whole_.scratch_bytes(); }

  /// A group's last panel may be narrower than the others, and then has a shorter pitch.
  void gather(const std::byte* dy, const Block& block, int64_t first_filter, int64_t filters,
              std::byte* scratch) const {
    (filters == width_ ? whole_ : last_).gather(dy, block, first_filter, filters, scratch);
  }

  /// Adds the rows of such a panel to a line of sums, which gives the gradient of the bias.
  void add_rows(const std::byte* panel, int64_t rows, int64_t filters, std::byte* sums) const;

 private:
  GradientKernel kernel_;
  int64_t width_;
  InputGather whole_;
  InputGather last_;
  std::vector<int64_t> zeros_;
};

}  // namespace stridewise
