// What the integer algorithms' plans share. Each task gathers its input, computes, and delivers.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "ops/conv/plan.h"
#include "ops/conv/tiling/integer_input.h"
#include "ops/conv/tiling/integer_output.h"
#include "ops/conv/tiling/integer_schedule.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"

namespace stridewise {

class IntegerPlan : public ConvPlan {
 public:
  int64_t scratch_bytes() const final { return workers().bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const final {
    parallel_for(schedule_.tasks(), threads_, [&](int64_t task, int worker) {
      std::byte* gathered = workers().share(scratch, worker);
      std::byte* results = gathered + input_.scratch_bytes();
      const IntegerShare share = schedule_[task];

      input_.gather(operands.x, share, gathered);
      compute(share, gathered, output_.target(operands.out, share, results),
              results + output_.scratch_bytes());
      output_.finish(operands.out, share, results);
    });
  }

 protected:
  IntegerPlan(const ConvProblem& problem, const IntegerSchedule& schedule, Lanes lanes,
              DType input_dtype, int threads)
      : schedule_(schedule),
        input_(problem, schedule.cut(), lanes, input_dtype),
        output_(problem, schedule.cut(), lanes, input_),
        threads_(static_cast<int>(std::min<int64_t>(threads, schedule.tasks()))) {}

  const IntegerCut& cut() const { return schedule_.cut(); }
  const IntegerInput& input() const { return input_; }
  const IntegerOutput& output() const { return output_; }

 private:
  /// The room that `compute` needs, in whole cache lines.
  virtual int64_t workspace_bytes() const = 0;

  virtual void compute(const IntegerShare& share, const std::byte* gathered, std::byte* target,
                       std::byte* workspace) const = 0;

  WorkerScratch workers() const {
    return {threads_, input_.scratch_bytes() + output_.scratch_bytes() + workspace_bytes()};
  }

  IntegerSchedule schedule_;
  IntegerInput input_;
  IntegerOutput output_;
  int threads_;
};

}  // namespace stridewise
