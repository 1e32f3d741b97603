#include "ops/conv/tiling/driver.h"

#include "core/check.h"
#include "core/shape.h"
#include "runtime/parallel.h"

namespace stridewise {

TiledPlan::TiledPlan(std::string_view name, const ConvProblem& problem, const Layout& layout,
                     int threads)
    : name_(name),
      problem_(problem),
      tasks_(layout.tasks),
      input_(problem, layout.input, tasks_.size().extents, layout.gathered_channels),
      output_(problem, layout.lanes),
      threads_(tasks_.workers(threads)) {}

void TiledPlan::reserve_scratch(int64_t workspace_bytes, int64_t patch_sums, int64_t patches,
                                int64_t overread_bytes) {
  const int64_t sum_bytes = byte_count({patches, patch_sums}, OutputStore::staged_dtype(problem_));
  sums_start_ = round_up(workspace_bytes, cache_line_bytes);
  store_start_ = sums_start_ + round_up(sum_bytes, cache_line_bytes);
  input_start_ = store_start_ + output_.scratch_bytes(patch_sums);
  workers_ = {threads_, input_start_ + input_.scratch_bytes() + overread_bytes};
}

void TiledPlan::run(const ConvOperands& operands, std::byte* scratch) const {
  STRIDEWISE_DCHECK(workers_.bytes() > 0);
  STRIDEWISE_DCHECK(reinterpret_cast<uintptr_t>(scratch) % cache_line_bytes == 0);
  STRIDEWISE_DCHECK(!problem_.has_residual() || operands.residual != nullptr);
  const WeightReader* const upcoming = operands.neighbours.upcoming;
  tasks_.run(threads_, [&](const ConvTask& task, int worker) {
    std::byte* const own = workers_.share(scratch, worker);
    const bool is_last = task.index + 1 == tasks_.count() ||
                         task.index + 1 == first_task_of(worker + 1, tasks_.count(), threads_);
    const void* const next = !is_last              ? weights_of(tasks_.task(task.index + 1))
                             : upcoming != nullptr ? upcoming->first_weights(worker)
                                                   : nullptr;
    compute(task, operands, {own, own + sums_start_, own + store_start_, own + input_start_, next});
    output_.map_bytes(operands, patch_of(task));
    announce(patch_of(task), problem_, operands);
  });
}

const void* TiledPlan::first_weights(int worker) const {
  return worker < threads_
             ? weights_of(tasks_.task(first_task_of(worker, tasks_.count(), threads_)))
             : nullptr;
}

void TiledPlan::deliver(const OutputPatch& patch, const Dims& sum_strides,
                        const ConvOperands& operands, const TaskScratch& scratch,
                        FunctionRef<void(const OutputTarget&, const Dims& strides)> write) const {
  if (const std::optional<OutputTarget> target = output_.target(operands, patch)) {
    write(*target, output_.strides());
    return;
  }
  write({scratch.sums}, sum_strides);
  output_.finish(scratch.sums, sum_strides, operands, patch, scratch.store);
}

}  // namespace stridewise
