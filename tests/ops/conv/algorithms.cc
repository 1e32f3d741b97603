#include "ops/conv/algorithms.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "ops/conv/arguments.h"
#include "ops/conv/reference.h"
#include "ops/conv/trimmed.h"
#include "ops/conv/winograd/float.h"

namespace stridewise::testing {

void check_algorithms(Random& random, const ConvCase& tested, const std::optional<View>& residual,
                      const Judge& judge, const LayerExtras& extras) {
  // A stream of its own, so that listing another algorithm does not change the cases that follow.
  Random choices(random.between(0, INT32_MAX));

  int applicable = 0;
  for (const ConvAlgorithm* algorithm : conv_algorithms()) {
    const ConvLayer layer(tested.w, tested.given_bias(), tested.options, WeightUse::repeated,
                          algorithm, extras);
    const GuardedView out =
        choices.output(layer.output_shape(tested.x.shape()), layer.output_dtype(tested.x.dtype()));
    const ConvSpecs specs = {TensorSpec::of(tested.x), TensorSpec::of(out),
                             residual ? std::optional(TensorSpec::of(*residual)) : std::nullopt};
    const ConvProblem problem = layer.problem(specs);
    if (!algorithm->cost(problem, layer.weights()) || !algorithm->suits(problem, layer.weights())) {
      continue;
    }
    ++applicable;
    SCOPED_TRACE(concatenate(algorithm->name, ": ", tested.describe()));
    const std::vector<std::byte> before = storage_of(out);

    set_num_threads(1);
    layer.run(out, tested.x, residual);
    ASSERT_TRUE(judge(out, algorithm == &winograd || algorithm == &trimmed));

    const Tensor first = copy(out);
    std::copy(before.begin(), before.end(), out.storage().begin());
    set_num_threads(static_cast<int>(choices.between(2, 5)));
    layer.run(out, tested.x, residual);
    ASSERT_TRUE(wrote_exactly(out, first, before));
  }
  EXPECT_GT(applicable, 0);
}

void check_algorithms(Random& random, const ConvCase& tested, const std::optional<View>& residual) {
  const Tensor expected =
      reference_conv(tested.x, tested.w, tested.given_bias(), tested.options, residual);
  const DType dtype = tested.x.dtype();
  check_algorithms(random, tested, residual, [&](const View& out, bool is_transformed) {
    return is_close(out, expected, is_quantized(dtype) ? 0 : tolerance_for(dtype, is_transformed),
                    0.25);
  });
}

}  // namespace stridewise::testing
