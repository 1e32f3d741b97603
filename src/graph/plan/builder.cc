#include "graph/plan/builder.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "graph/plan/arena.h"
#include "graph/plan/chains.h"
#include "graph/plan/pools.h"
#include "ops/pad/pad.h"
#include "ops/stand_in.h"
#include "runtime/memory.h"
#include "stridewise/runtime.h"

namespace stridewise::graph {
namespace {

Storage holding(Tensor data) {
  return {.kind = Storage::Kind::known, .data = std::make_shared<const Tensor>(std::move(data))};
}

}  // namespace

// A typical node has a result, two constants and some scratch.
void PlanBuilder::reserve(size_t nodes) {
  plan_.steps.reserve(nodes);
  plan_.storages.reserve(4 * nodes);
  placements_.reserve(nodes + nodes / 4);
  placement_of_.reserve(nodes + nodes / 4);
}

PlanBuilder::Mark PlanBuilder::mark() const {
  return {plan_.storages.size(), plan_.steps.size(), plan_.declined.size(), placements_.size()};
}

void PlanBuilder::rewind(const Mark& mark, ConcatSlots slots) {
  for (const PlannedStep& planned : std::span(plan_.steps).subspan(mark.steps)) {
    if (planned.queued != nullptr) {
      planned.queued->cancel();
    }
  }
  plan_.storages.resize(mark.storages);
  plan_.steps.resize(mark.steps);
  plan_.declined.resize(mark.declined);
  for (; placements_.size() > mark.placements; placements_.pop_back()) {
    if (const Placement& last = placements_.back(); last.replaced) {
      placement_of_[last.value] = *last.replaced;
    } else {
      placement_of_.erase(last.value);
    }
  }
  slots_ = std::move(slots);
}

StorageId PlanBuilder::add_storage(Storage storage) {
  plan_.storages.push_back(std::move(storage));
  return static_cast<StorageId>(plan_.storages.size()) - 1;
}

Location PlanBuilder::add_input(int position, const TensorSpec& spec) {
  return {add_storage({.kind = Storage::Kind::input, .position = position}), spec};
}

Location PlanBuilder::add_known(const Tensor& data) {
  return {add_storage(holding(data)), TensorSpec::of(data)};
}

// The graph outlives the plan, which therefore only points into it.
Location PlanBuilder::add_constant(const Value& value) {
  Storage storage = {.kind = Storage::Kind::known};
  if (!value.constant) {
    storage.weights = &value.weights.value();
    return {add_storage(storage), TensorSpec::of(storage.weights->layout())};
  }
  storage.data = {std::shared_ptr<void>(), &*value.constant};
  return {add_storage(storage), TensorSpec::of(*value.constant)};
}

Location PlanBuilder::add_temporary(const TensorSpec& spec) {
  return {add_storage({.bytes = byte_count(spec.shape, spec.dtype)}), spec};
}

Location PlanBuilder::add_result(ValueId value, const TensorSpec& spec) {
  const auto add_storage_for = [&](ValueId owner, const TensorSpec& dense) {
    return add_storage({.bytes = byte_count(dense.shape, dense.dtype), .value = owner});
  };
  if (!slots_.contains(value)) {
    return {add_storage_for(value, spec), spec};
  }

  const ConcatSlot& slot = slots_.at(value);
  if (!wholes_.contains(slot.whole)) {
    wholes_.emplace(slot.whole, add_storage_for(slot.whole, slot.whole_spec));
  }
  return {wholes_.at(slot.whole), {spec.dtype, spec.shape, slot.whole_spec.strides}, slot.offset};
}

void PlanBuilder::place(ValueId value, const Location& location) {
  const auto [entry, is_new] = placement_of_.try_emplace(value);
  placements_.push_back({value, location, is_new ? std::nullopt : std::optional(entry->second)});
  entry->second = placements_.size() - 1;
}

Location PlanBuilder::location_of(ValueId value) {
  const auto placed = placement_of_.find(value);
  return placed != placement_of_.end() ? placements_[placed->second].location
                                       : add_constant(graph_.values[value]);
}

bool PlanBuilder::is_known(const Location& location) const {
  return plan_.storages[location.storage].kind == Storage::Kind::known;
}

Tensor PlanBuilder::data_at(const Location& location) const {
  const Storage& storage = plan_.storages[location.storage];
  const Tensor whole = storage.weights != nullptr ? storage.weights->keep() : *storage.data;
  return whole.as_strided(location.spec.shape, location.spec.strides, location.in(whole).offset());
}

MutableView PlanBuilder::view_at(const Location& location) const {
  const Storage& storage = plan_.storages[location.storage];
  return storage.weights != nullptr ? location.in(storage.weights->keep())
                                    : location.in(*storage.data);
}

void PlanBuilder::submit(PlannedStep& planned) {
  Step& step = planned.step;
  if (step.complete && queue_ != nullptr) {
    Step outline = {.operations = step.operations,
                    .is_random = step.is_random,
                    .joined_axis = step.joined_axis};
    planned.queued = queue_->push(std::exchange(step, std::move(outline)));
  } else {
    step.make_complete();
  }
}

// Backwards, to meet the thread that works through the queue.
void PlanBuilder::collect_steps(size_t first) {
  for (size_t index = plan_.steps.size(); index-- > first;) {
    if (QueuedStep* const queued = std::exchange(plan_.steps[index].queued, nullptr)) {
      plan_.steps[index].step = queued->take();
    }
  }
}

void PlanBuilder::add_step(PlannedStep step) {
  const auto is_empty = [](const Location& output) {
    return element_count(output.spec.shape) == 0;
  };

  // With nothing to compute, the outputs are as good as known.
  if (std::all_of(step.outputs.begin(), step.outputs.end(), is_empty)) {
    step.step.make_complete();  // It may still find a fault.
    for (const Location& output : step.outputs) {
      plan_.storages[output.storage] = holding(Tensor::empty(0, output.spec.dtype));
    }
    return;
  }

  if (!is_joined_already(step)) {
    submit(step);
    plan_.steps.push_back(std::move(step));
  }
}

Location PlanBuilder::add_copy(const Location& source, std::string_view name,
                               const std::optional<Dims>& strides) {
  Location copy = add_temporary(TensorSpec::dense(source.spec.dtype, source.spec.shape));
  copy.spec.strides = strides.value_or(copy.spec.strides);
  const auto run = [](const Operands& operands) {
    copy_unchecked(operands.outputs[0], operands.inputs[0]);
  };
  add_step({name, "Copy", {run}, {source}, {copy}});
  return copy;
}

void PlanBuilder::add_declined(DeclinedAt declined) {
  // The parts of a node that has declined are fused nodes too, and may say the same.
  if (plan_.declined.empty() || plan_.declined.back() != declined) {
    plan_.declined.push_back(std::move(declined));
  }
}

void PlanBuilder::evaluate(size_t first) {
  collect_steps(first);
  for (const PlannedStep& planned : std::span(plan_.steps).subspan(first)) {
    std::vector<View> inputs;
    inputs.reserve(planned.inputs.size());
    for (const Location& input : planned.inputs) {
      inputs.push_back(view_at(input));
    }

    std::vector<MutableView> outputs;
    for (const Location& output : planned.outputs) {
      plan_.storages[output.storage] = holding(Tensor::empty(output.spec.shape, output.spec.dtype));
      outputs.push_back(view_at(output));
    }

    const Buffer scratch(planned.step.work.scratch_bytes);
    planned.step.work.run({inputs, outputs, scratch.data()});
  }
  plan_.steps.resize(first);
}

// A temporary that is exactly the output is written straight into the caller's memory.
void PlanBuilder::add_output(ValueId value, std::string_view name, bool may_be_channels_last) {
  Location location = location_of(value);
  const TensorSpec spec = location.spec;
  const auto position = std::ssize(plan_.outputs);
  PlannedOutput& output =
      plan_.outputs.emplace_back(PlannedOutput{TensorSpec::dense(spec.dtype, spec.shape)});
  if (is_known(location)) {
    output.data = data_at(location);
  }
  if (element_count(spec.shape) == 0) {
    return;
  }

  // Half a byte of a packed temporary may hold an element that is not the output's.
  const Storage& storage = plan_.storages[location.storage];
  const bool is_whole =
      storage.kind == Storage::Kind::arena && location.offset == 0 &&
      Wide{element_count(spec.shape)} * element_bits(spec.dtype) == Wide{storage.bytes} * 8;
  const bool is_row_major = stand_in(spec).is_contiguous();
  if (is_whole && !is_row_major && may_be_channels_last &&
      spec.strides == dense_strides(spec.shape, Layout::channels_last)) {
    output.spec = spec;
    output.layout = Layout::channels_last;
  } else if (!is_whole || !is_row_major) {
    location = add_copy(location, name);
  }
  plan_.storages[location.storage] = {.kind = Storage::Kind::output, .position = position};
}

// Some steps served only for their shapes, and some data only for planning.
void PlanBuilder::drop_unused_steps() {
  std::vector<bool> used(plan_.storages.size());
  for (size_t storage = 0; storage < used.size(); ++storage) {
    used[storage] = plan_.storages[storage].kind == Storage::Kind::output;
  }

  const auto is_used = [&](const Location& output) -> bool { return used[output.storage]; };
  for (auto index = std::ssize(plan_.steps) - 1; index >= 0; --index) {
    PlannedStep& step = plan_.steps[index];
    if (std::none_of(step.outputs.begin(), step.outputs.end(), is_used)) {
      step.outputs.clear();
      continue;
    }
    for (const Location& input : step.inputs) {
      used[input.storage] = true;
    }
  }
  std::erase_if(plan_.steps, [](const PlannedStep& step) { return step.outputs.empty(); });

  for (size_t storage = 0; storage < used.size(); ++storage) {
    if (!used[storage]) {
      plan_.storages[storage].data.reset();
    } else if (const WeightTensor* weights = plan_.storages[storage].weights) {
      plan_.storages[storage] = holding(weights->keep());
    }
  }
}

void PlanBuilder::find_early_outputs() {
  for (size_t step = 0; step + 1 < plan_.steps.size(); ++step) {
    for (const Location& output : plan_.steps[step].outputs) {
      if (const Storage& storage = plan_.storages[output.storage];
          storage.kind == Storage::Kind::output) {
        plan_.outputs[storage.position].is_written_early = true;
      }
    }
  }
}

Plan PlanBuilder::finish() && {
  collect_steps(0);
  drop_unused_steps();
  if (graph_.options.optimize) {
    join_chains(plan_);
    for (PlannedStep& planned : plan_.steps) {
      submit(planned);
    }
    collect_steps(0);
    if (!graph_.options.strict) {
      join_pools(plan_);
    }
  }

  for (PlannedStep& planned : plan_.steps) {
    planned.step.rows = nullptr;
    if (planned.step.work.scratch_bytes > 0) {
      planned.scratch = add_storage({.bytes = planned.step.work.scratch_bytes});
    }
  }
  const WeightReader* upcoming = nullptr;
  for (auto index = std::ssize(plan_.steps) - 1; index >= 0; --index) {
    PlannedStep& planned = plan_.steps[index];
    planned.upcoming = upcoming;
    upcoming = planned.step.weights != nullptr ? planned.step.weights : upcoming;
  }

  find_early_outputs();
  plan_.threads = num_threads();
  lay_out_arena(plan_);
  return std::move(plan_);
}

}  // namespace stridewise::graph
