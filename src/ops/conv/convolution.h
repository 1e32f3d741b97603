// What forward and transposed convolutions have in common, for the public API and the graph.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ops/conv/algorithm.h"
#include "runtime/function_ref.h"
#include "runtime/isa.h"
#include "runtime/recent_cache.h"
#include "stridewise/conv.h"

namespace stridewise {

/// Checked weights and options. Many threads may use one at once.
class Convolution {
 public:
  virtual ~Convolution() = default;

  /// These two check the input.
  virtual Dims output_shape(const Dims& input_shape) const = 0;
  virtual DType output_dtype(DType input) const = 0;

  /// Multiplications and additions.
  virtual double operations(const Dims& input_shape, const Dims& output_shape) const = 0;

  /// Whether a float32 layer with no residual would as soon write bfloat16.
  virtual bool may_round_output(const Dims& /*output_shape*/) const { return false; }

  /// For an input that passes the checks and an output that suits it. Checks the residual. The plan
  /// must not outlive this object.
  std::shared_ptr<const ConvPlan> plan(const ConvSpecs& specs) const;

  /// Plans one of the forward convolutions that a layer consists of. Their numbers do not depend on
  /// the weights.
  using PartPlanner = FunctionRef<std::unique_ptr<ConvPlan>(size_t part, const ConvProblem& problem,
                                                            const ConvWeights& weights)>;
  std::shared_ptr<const ConvPlan> plan(const ConvSpecs& specs, PartPlanner plan_part) const;

  /// Why that plan has its algorithm, in words.
  std::string reason(const ConvSpecs& specs) const;

  /// Plans, or finds the plan among the last few.
  std::shared_ptr<const ConvPlan> recent_plan(const ConvSpecs& specs) const;

  /// Runs that plan.
  void run(const MutableView& out, const View& x, const std::optional<View>& residual = {}) const;

 private:
  struct PlanKey {
    ConvSpecs specs;
    int threads;
    Isa isa;

    bool operator==(const PlanKey&) const = default;
  };

  virtual const Quantization& quantization() const = 0;
  virtual const ConvAlgorithm* forced() const { return nullptr; }

  /// For these two, the output is not empty.
  virtual std::unique_ptr<ConvPlan> make_plan(const ConvSpecs& specs,
                                              PartPlanner plan_part) const = 0;
  virtual std::string justify(const ConvSpecs& specs) const = 0;

  static constexpr size_t plans_kept = 16;
  mutable RecentCache<PlanKey, ConvPlan> plans_{plans_kept};
};

}  // namespace stridewise
