#include "ops/conv/winograd/cases.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/conv/winograd/float.h"
#include "ops/conv/winograd/scheme.h"
#include "ops/output.h"
#include "runtime/memory.h"
#include "stridewise/copy.h"

namespace stridewise::testing {

EveryScheme::EveryScheme(const View& x, const View& w, const std::optional<View>& bias,
                         const ConvOptions& options)
    : x_(x),
      layer_(w, bias, options),
      out_(new_output(layer_.output_shape(x.shape()), x.dtype(), x)),
      problem_(layer_.problem({TensorSpec::of(x), TensorSpec::of(out_)})) {
  if (!winograd.suits(problem_, layer_.weights())) {
    fail(winograd.objection(problem_, layer_.weights()));
  }
}

std::vector<WinogradScheme> EveryScheme::schemes() const {
  std::vector<WinogradScheme> all;
  for_each_winograd_scheme(problem_, [&](const WinogradScheme& scheme) { all.push_back(scheme); });
  return all;
}

const Tensor& EveryScheme::run(const WinogradScheme& scheme, int threads) {
  const auto plan = plan_winograd(problem_, layer_.weights(), scheme, threads);
  const Buffer scratch(plan->scratch_bytes());
  copy_into(out_, Tensor::full({}, 1e4, out_.dtype()).broadcast_to(out_.shape()));

  // As floats these bytes are large and finite, so a stale one would spoil its tile.
  std::fill_n(scratch.data(), plan->scratch_bytes(), std::byte{0x50});
  plan->run(ConvOperands::of(x_, out_), scratch.data());

  // The verdicts are at the start of the scratch.
  const int64_t tiles = problem_.groups * WinogradShape(problem_, scheme).tiles();
  const auto refused = std::count(scratch.data(), scratch.data() + tiles, std::byte{1});
  refused_share_ = static_cast<double>(refused) / static_cast<double>(tiles);
  name_ = plan->name();
  return out_;
}

}  // namespace stridewise::testing
