#include "graph/run/executor.h"

#include <mutex>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/pad/pad.h"

namespace stridewise::graph {
namespace {

int64_t staging_bytes(const View& output) {
  return round_up(byte_count(output.shape(), output.dtype()), cache_line_bytes);
}

}  // namespace

void Executor::begin_run(const RunOptions* options, Profile* profile) {
  options_ = options;
  profile_ = profile;
}

void Executor::before_step() const {
  if (options_ != nullptr && options_->before_step) {
    options_->before_step();
  }
}

std::vector<Tensor> Executor::run(const Plan& plan) {
  reserve(plan.arena_bytes);

  std::vector<Tensor> outputs;
  outputs.reserve(plan.outputs.size());
  for (const PlannedOutput& output : plan.outputs) {
    outputs.push_back(Tensor::empty(output.spec.shape, output.spec.dtype, output.layout));
  }

  outputs_.assign(outputs.begin(), outputs.end());
  run_steps(plan);
  return outputs;
}

void Executor::run_into(const Plan& plan, Frame& frame, std::span<const int> slots) {
  reserve(plan.arena_bytes);
  outputs_.clear();
  for (size_t position = 0; position < slots.size(); ++position) {
    outputs_.push_back(frame.add(slots[position], plan.outputs[position].spec));
  }
  run_steps(plan);
}

void Executor::run_into(const Plan& plan, std::span<const MutableView> outputs) {
  // Only the last step may write to the caller's memory, since a later one could still fail. The
  // other outputs wait at the end of the arena.
  const auto is_staged = [&](int64_t position) {
    const MutableView& output = outputs[position];
    return plan.outputs[position].is_written_early || !output.is_contiguous() ||
           is_packed(output.dtype());
  };

  int64_t bytes = plan.arena_bytes;
  for (int64_t position = 0; position < std::ssize(outputs); ++position) {
    bytes += is_staged(position) ? staging_bytes(outputs[position]) : 0;
  }
  reserve(bytes);

  outputs_.assign(outputs.begin(), outputs.end());
  std::byte* next = arena_.data() + plan.arena_bytes;
  for (int64_t position = 0; position < std::ssize(outputs); ++position) {
    if (is_staged(position)) {
      const MutableView& output = outputs[position];
      outputs_[position] = MutableView::from_pointer(next, output.dtype(), output.shape());
      next += staging_bytes(output);
    }
  }

  run_steps(plan);
  for (int64_t position = 0; position < std::ssize(outputs); ++position) {
    if (is_staged(position)) {
      copy_unchecked(outputs[position], outputs_[position]);
    }
  }
}

void Executor::forget_run() {
  begin_run(nullptr, nullptr);
  inputs_.clear();
  outputs_.clear();
  for (Frame& frame : frames_) {
    frame.reset(0);
  }
}

void Executor::reserve(int64_t bytes) {
  if (bytes > arena_bytes_) {
    // The old arena goes first, so that the two never add up.
    arena_.discard();
    arena_bytes_ = 0;
    arena_ = with_context("intermediate tensors", [&] { return Buffer(bytes); });
    arena_bytes_ = bytes;
  }
}

void Executor::run_steps(const Plan& plan) {
  for (size_t number = 0; number < plan.steps.size(); ++number) {
    const PlannedStep& planned = plan.steps[number];
    before_step();
    const auto start = profile_ != nullptr ? Profile::Clock::now() : Profile::Clock::time_point();
    run_step(plan, planned);
    if (profile_ != nullptr) {
      profile_->add(plan.stage, number, start,
                    {std::string(planned.name), planned.type, planned.step.algorithm,
                     planned.outputs[0].spec.shape, planned.step.operations, 0, planned.why_float});
    }
  }
}

void Executor::run_step(const Plan& plan, const PlannedStep& planned) {
  step_inputs_.clear();
  for (const Location& input : planned.inputs) {
    step_inputs_.push_back(view_at(plan, input));
  }
  step_outputs_.clear();
  for (const Location& output : planned.outputs) {
    step_outputs_.push_back(view_at(plan, output));
  }
  std::byte* scratch = planned.scratch == no_storage
                           ? nullptr
                           : arena_.data() + plan.storages[planned.scratch].position;

  try {
    planned.step.work.run({step_inputs_, step_outputs_, scratch, {planned.upcoming}});
  } catch (const Error& error) {
    fail("node '", planned.name, "' (", planned.type, "): ", error.what());
  }
}

MutableView Executor::view_at(const Plan& plan, const Location& location) const {
  const Storage& storage = plan.storages[location.storage];
  switch (storage.kind) {
    case Storage::Kind::known:
      return location.in(*storage.data);
    case Storage::Kind::input:
      return location.in(inputs_[storage.position]);
    case Storage::Kind::output:
      return location.in(outputs_[storage.position]);
    case Storage::Kind::arena:
      break;
  }
  const std::span bytes(arena_.data() + storage.position, storage.bytes);
  return location.in(View(bytes, location.spec.dtype, 0));
}

ExecutorPool::Loan ExecutorPool::borrow() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    // With room for all of them, giving one back cannot fail.
    idle_.reserve(all_.size() + 1);
    idle_.push_back(all_.emplace_back(std::make_unique<Executor>()).get());
  }

  Loan loan(idle_.back(), {this});
  idle_.pop_back();
  return loan;
}

void ExecutorPool::GiveBack::operator()(Executor* executor) const {
  executor->forget_run();
  const std::lock_guard lock(pool->mutex_);
  pool->idle_.push_back(executor);
}

}  // namespace stridewise::graph
