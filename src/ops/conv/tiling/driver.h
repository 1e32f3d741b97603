// The plan that tiled algorithms share, whatever their element type.
//
// It runs the tasks of a grid on the threads, and gives each the two staging steps and its room in
// scratch. An algorithm adds what lies between the steps: its kernels.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ops/conv/plan.h"
#include "ops/conv/tiling/gather.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/conv/tiling/store.h"
#include "runtime/function_ref.h"
#include "runtime/worker_scratch.h"

namespace stridewise {

/// One worker's. Each part starts a cache line.
struct TaskScratch {
  std::byte* workspace;  ///< The algorithm's own.
  std::byte* sums;
  std::byte* store;
  std::byte* input;

  /// Those that the worker will need after this task, or null.
  const void* next_weights;
};

class TiledPlan : public ConvPlan {
 public:
  std::string_view name() const final { return name_; }
  int64_t scratch_bytes() const final { return workers_.bytes(); }
  void run(const ConvOperands& operands, std::byte* scratch) const final;
  const void* first_weights(int worker) const final;

 protected:
  struct Layout {
    TaskGrid tasks;
    Lanes lanes;
    InputFormat input;
    int64_t gathered_channels;  ///< At a time.
  };

  /// `name` outlives the plan.
  TiledPlan(std::string_view name, const ConvProblem& problem, const Layout& layout, int threads);

  /// Each constructor calls this once. A task stages up to `patches` of `patch_sums` at a time,
  /// and may read `overread_bytes` past its gathered input.
  void reserve_scratch(int64_t workspace_bytes, int64_t patch_sums, int64_t patches = 1,
                       int64_t overread_bytes = 0);

  const ConvProblem& problem() const { return problem_; }
  const TaskSize& task_size() const { return tasks_.size(); }
  const InputGather& input() const { return input_; }
  const OutputStore& output() const { return output_; }

  /// All of a task's outputs.
  OutputPatch patch_of(const ConvTask& task) const {
    return {task.block, task.first_group * problem_.filters + task.first_filter,
            task.groups * task.filters};
  }

  /// Has `write` put a patch's sums, with the strides that it is given, in the output if it can. If
  /// not, they are staged with `sum_strides`.
  void deliver(const OutputPatch& patch, const Dims& sum_strides, const ConvOperands& operands,
               const TaskScratch& scratch,
               FunctionRef<void(const OutputTarget&, const Dims& strides)> write) const;

 private:
  virtual const void* weights_of(const ConvTask& /*task*/) const { return nullptr; }

  virtual void compute(const ConvTask& task, const ConvOperands& operands,
                       const TaskScratch& scratch) const = 0;

  std::string_view name_;
  ConvProblem problem_;
  TaskGrid tasks_;
  InputGather input_;
  OutputStore output_;
  int threads_;

  int64_t sums_start_ = 0;
  int64_t store_start_ = 0;
  int64_t input_start_ = 0;
  WorkerScratch workers_;
};

}  // namespace stridewise
