// The weight gradient as plain sums, on the matrix kernels. It takes any problem.

#pragma once

#include "ops/conv/backward/problem.h"
#include "ops/conv/backward/staging.h"
#include "ops/conv/backward/tiles.h"

namespace stridewise {

extern const GradientAlgorithm direct_gradient;

class DirectGradient final : public GradientPlan {
 public:
  /// Magnitudes give sums of `|dy| * |x|`, in float32.
  enum class Terms : uint8_t { products, magnitudes };

  DirectGradient(const GradientProblem& problem, int threads, Terms terms = Terms::products);

  void run(const GradientOperands& operands) const override { run(operands, {}); }

  /// Leaves the gradients of the other channels as they are.
  void run(const GradientOperands& operands, const ChannelChoice& chosen) const;

  /// What follows from the problem alone.
  struct Tiling {
    Tiling(const GradientProblem& problem, Terms terms);

    GradientKernel kernel;
    InputFormat format;
    Dims extents;
    GradientCut cut;
  };

 private:
  struct Lines {
    int64_t* inputs;
    int64_t* sums;
    int64_t count;
  };

  Lines list_lines(const GradientTask& task, const ChannelChoice& chosen) const;
  void add_block(const GradientTask& task, const Block& block, const Lines& lines,
                 const GradientOperands& operands, Lookahead ahead) const;

  ConvProblem x_;
  ConvProblem dy_;
  Terms terms_;
  Tiling tiling_;
  GradientTiles tiles_;
  BlockGrid blocks_;
  InputGather windows_;
  PanelGather panels_;
  OffsetTable pixels_;
  std::vector<int64_t> taps_;
  bool are_pixels_adjacent_;
  int64_t pass_pixels_;

  // A task's scratch holds its two tables of lines, then a panel, and then its input.
  int64_t panel_start_;
  int64_t input_start_;
};

}  // namespace stridewise
