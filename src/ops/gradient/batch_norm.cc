// The public functions for batch normalisation in training.

#include <vector>

#include "core/device.h"
#include "core/fail.h"
#include "ops/gradient/normalizations.h"
#include "ops/normalize/batch.h"
#include "ops/output.h"
#include "ops/pad/backward.h"
#include "runtime/memory.h"
#include "stridewise/training.h"

namespace stridewise {
namespace {

// A plan for tensors that are at hand. All inputs come before the first output.
class SingleCall : public Composer {
 public:
  Placeholder input(const View& view, const Dims& shape, const char* name) {
    check_gradient_type(view, name);
    expect_shape(TensorSpec::of(view), shape, name);
    inputs_.push_back(view);
    named_.emplace_back(view, name);
    return add_input(TensorSpec::of(view));
  }

  Placeholder output(const MutableView& view, const Dims& shape, const char* name) {
    check_gradient_type(view, name);
    with_context(name, [&] {
      check_output(view, shape, view.dtype());
      for (const auto& [other, other_name] : named_) {
        check_apart(view, other, other_name);
      }
    });
    outputs_.push_back(view);
    named_.emplace_back(view, name);
    return add_output(TensorSpec::of(view));
  }

  void run() {
    const Computation plan = std::move(*this).finish();
    const Buffer scratch(plan.scratch_bytes);
    plan.run({inputs_, outputs_, scratch.data()});
  }

 private:
  std::vector<View> inputs_;
  std::vector<MutableView> outputs_;
  std::vector<std::pair<View, const char*>> named_;
};

}  // namespace

void batch_norm_into(const MutableView& out, const ChannelStatistics<MutableView>& batch,
                     const View& x, const View& scale, const View& bias,
                     const BatchNormOptions& options) {
  with_context("batch_norm", [&] {
    const int64_t count = elements_per_channel(x.shape());
    const Dims list = x.shape()[1];
    SingleCall call;
    const Placeholder input = call.input(x, x.shape(), "x");
    const Placeholder scales = call.input(scale, list, "scale");
    const Placeholder biases = call.input(bias, list, "bias");
    const NormalizedBatch result =
        normalize_batch(call, input, scales, biases, checked_epsilon(options.epsilon));
    call.assign(call.output(out, x.shape(), "out"), result.y);
    call.copy(call.output(batch.mean, list, "the mean"), result.mean);
    call.copy(call.output(batch.variance, list, "the variance"), result.variance);

    const auto track = [&](const MutableView& given, const Placeholder& latest, const char* name) {
      const Placeholder running = call.output(given, list, name);
      call.copy(running, moving_average(call, running, latest, options.momentum));
    };
    if (options.running) {
      track(options.running->mean, result.mean, "the running mean");
      track(options.running->variance, unbiased(call, result.variance, count),
            "the running variance");
    }
    call.run();
  });
}

void batch_norm_backward_into(const GradientViews& out, const View& dy, const View& x,
                              const View& scale, const ChannelStatistics<View>& batch,
                              double epsilon) {
  with_context("batch_norm_backward", [&] {
    elements_per_channel(x.shape());
    const AxisSet others = AxisSet::only(1, x.rank()).others();
    SingleCall call;
    const auto list = [&](const View& given, const char* name) {
      return call.input(given, x.shape()[1], name).reshape(others.collapse(x.shape()));
    };
    const Normalization forward = {
        call.input(x, x.shape(), "x"), list(batch.mean, "the mean"),
        inverse_deviations(call, list(batch.variance, "the variance"), checked_epsilon(epsilon)),
        list(scale, "scale"), others};
    const NormalizationGradients results =
        normalization_gradients(call, forward, call.input(dy, x.shape(), "dy"),
                                {out.dx.has_value(), out.dw.has_value(), out.db.has_value()});

    const auto set = [&](const std::optional<MutableView>& given, const OptionalPlaceholder& result,
                         const Dims& shape, const char* name) {
      if (given) {
        call.assign(call.output(*given, shape, name), call.reshape(*result, shape));
      }
    };
    set(out.dx, results.dx, x.shape(), "dx");
    set(out.dw, results.dw, x.shape()[1], "dw");
    set(out.db, results.db, x.shape()[1], "db");
    call.run();
  });
}

}  // namespace stridewise
