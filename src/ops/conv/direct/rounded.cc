#include "ops/conv/direct/rounded.h"

#include "ops/conv/direct/float.h"
#include "ops/conv/direct/tiling.h"

namespace stridewise {
namespace {

// Spare channels hold the border's value, and meet weights of zero. A processor that has tiles is
// no quicker with vectors of bfloat16 than of float32.
template <FloatProducts Products>
std::optional<double> rounded_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  const Machine& machine = problem.machine;
  const bool is_native = Products == FloatProducts::tile_pairs
                             ? machine.has_tile_products
                             : machine.has_bfloat16_products && !machine.has_tile_products;
  if (!problem.may_round || !is_native || problem.channels == 1 || problem.fill.code() != 0) {
    return std::nullopt;
  }
  const DirectTiling tiling(problem, Lanes::filters, Products);
  if (problem.is_gated && !tiling.rounds_in_place(problem)) {
    return std::nullopt;
  }
  return tiling.schedule(problem, 1).cycles;
}

template <const ConvAlgorithm& Self, FloatProducts Products>
constexpr ConvAlgorithm rounding(std::string_view name) {
  return {name, rounded_cost<Products>,
          [](const ConvProblem& problem, const ConvWeights& weights, int threads) {
            return plan_direct(Self.name, problem, weights, {problem, Lanes::filters, Products},
                               threads);
          }};
}

}  // namespace

PanelFormat rounded_panels(const ConvProblem& problem) {
  return DirectTiling(problem, Lanes::filters, FloatProducts::dot_pairs).format;
}

const ConvAlgorithm rounded_dot = rounding<rounded_dot, FloatProducts::dot_pairs>("bfloat16/dot");
const ConvAlgorithm rounded_tiles =
    rounding<rounded_tiles, FloatProducts::tile_pairs>("bfloat16/amx");

}  // namespace stridewise
