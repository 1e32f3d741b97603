// The one interface between a plan and whatever runs it, which is the graph engine or aclnn.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "runtime/function_ref.h"
#include "stridewise/view.h"

namespace stridewise {

/// A plan whose weights the one before it can bring into the cache.
class WeightReader {
 public:
  /// Those that a worker will read first, or null.
  virtual const void* first_weights(int /*worker*/) const { return nullptr; }

 protected:
  ~WeightReader() = default;
};

/// Some channels of some consecutive pixels, which are counted through all the images.
struct PixelRun {
  int64_t first_pixel;
  int64_t pixels;
  int64_t first_channel;
  int64_t channels;
};

/// A layer's task may call this with what it has finished, while that is in its core's cache. If
/// one does, so do those that have the other channels of the same pixels.
using OutputListener = FunctionRef<void(const PixelRun&)>;

/// The later work that a layer of a network can help with. It is free to ignore them, and
/// a plan that runs others on parts of its output must not pass the listener on.
struct Neighbours {
  const WeightReader* upcoming = nullptr;
  const OutputListener* listener = nullptr;
};

/// The tensors that a plan was made for, in the same order and laid out as planned. An optional one
/// that was left out has no entry.
struct Operands {
  std::span<const View> inputs;
  std::span<const MutableView> outputs;
  std::byte* scratch;  ///< Starts a cache line.
  Neighbours neighbours = {};
};

template <class T>
concept Runnable = requires(const T& plan, const Operands& operands) {
  plan.run(operands);
};

/// Any plan. Many threads may run it at once, each with its own scratch.
struct Computation {
  Computation() = default;

  template <Runnable Plan>
  Computation(std::shared_ptr<const Plan> plan) : scratch_bytes(scratch_of(*plan)) {
    run = [plan = std::move(plan)](const Operands& operands) { plan->run(operands); };
  }

  template <Runnable Plan>
  requires(!std::is_same_v<Plan, Computation>) Computation(Plan plan)
      : Computation(std::make_shared<const Plan>(std::move(plan))) {}

  /// For work that needs no plan.
  template <std::invocable<const Operands&> Function>
  Computation(Function function, int64_t scratch = 0)
      : run(std::move(function)), scratch_bytes(scratch) {}

  std::function<void(const Operands&)> run;
  int64_t scratch_bytes = 0;

 private:
  template <class Plan>
  static int64_t scratch_of(const Plan& plan) {
    if constexpr (requires { plan.scratch_bytes(); }) {
      return plan.scratch_bytes();
    }
    return 0;
  }
};

}  // namespace stridewise
