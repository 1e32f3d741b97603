#include "graph/plan/builder.h"

#include <algorithm>
#include <iterator>

#include "core/arithmetic.h"
#include "graph/plan/arena.h"
#include "graph/plan/chains.h"
#include "ops/pad/pad.h"
#include "runtime/memory.h"

namespace stridewise::graph {

StorageId PlanBuilder::add_storage(Storage storage) {
  plan_.storages.push_back(std::move(storage));
  return static_cast<StorageId>(plan_.storages.size()) - 1;
}

Location PlanBuilder::add_input(int position, const TensorSpec& spec) {
  return {add_storage({.kind = Storage::Kind::input, .position = position}), spec};
}

Location PlanBuilder::add_known(const Tensor& data) {
  return {add_storage({.kind = Storage::Kind::known, .data = data}), TensorSpec::of(data)};
}

Location PlanBuilder::add_temporary(const TensorSpec& spec) {
  return {add_storage({.bytes = byte_count(spec.shape, spec.dtype)}), spec};
}

Location PlanBuilder::add_result(ValueId value, const TensorSpec& spec) {
  const auto add_storage_for = [&](ValueId owner, const TensorSpec& dense) {
    return add_storage({.bytes = byte_count(dense.shape, dense.dtype), .value = owner});
  };
  if (!homes_.contains(value)) {
    return {add_storage_for(value, spec), spec};
  }

  const Home& home = homes_.at(value);
  if (!wholes_.contains(home.whole)) {
    wholes_.emplace(home.whole, add_storage_for(home.whole, home.whole_spec));
  }
  return {wholes_.at(home.whole), {spec.dtype, spec.shape, home.whole_spec.strides}, home.offset};
}

const Location& PlanBuilder::location_of(ValueId value) {
  if (!is_placed(value)) {
    place(value, add_known(graph_.values[value].constant.value()));
  }
  return locations_.at(value);
}

bool PlanBuilder::is_known(const Location& location) const {
  return location.storage != no_storage && plan_.storages[location.storage].data;
}

Tensor PlanBuilder::data_at(const Location& location) const {
  const Tensor& whole = plan_.storages[location.storage].data.value();
  return whole.as_strided(location.spec.shape, location.spec.strides, location.in(whole).offset());
}

void PlanBuilder::add_step(PlannedStep step) {
  const auto is_empty = [](const Location& output) {
    return element_count(output.spec.shape) == 0;
  };

  // With nothing to compute, the outputs are as good as known.
  if (std::all_of(step.outputs.begin(), step.outputs.end(), is_empty)) {
    for (const Location& output : step.outputs) {
      if (output.storage != no_storage) {
        plan_.storages[output.storage] = {.kind = Storage::Kind::known,
                                          .data = Tensor::empty(0, output.spec.dtype)};
      }
    }
    return;
  }

  if (!is_joined_already(step)) {
    plan_.steps.push_back(std::move(step));
  }
}

Location PlanBuilder::add_copy(const Location& source, const std::string& name) {
  const Location copy = add_temporary(TensorSpec::dense(source.spec.dtype, source.spec.shape));
  const auto run = [](const Operands& operands) {
    copy_unchecked(operands.outputs[0], operands.inputs[0]);
  };
  Step step{run};
  add_step({name, "Copy", std::move(step), {source}, {copy}});
  return copy;
}

void PlanBuilder::evaluate(size_t first) {
  const MutableView left_out(std::span<std::byte>(), DType::float32, 0);
  const auto view_at = [&](const Location& location) -> MutableView {
    return is_known(location) ? data_at(location) : left_out;
  };

  for (const PlannedStep& planned : std::span(plan_.steps).subspan(first)) {
    std::vector<View> inputs;
    inputs.reserve(planned.inputs.size());
    for (const Location& input : planned.inputs) {
      inputs.push_back(view_at(input));
    }

    std::vector<MutableView> outputs;
    for (const Location& output : planned.outputs) {
      if (output.storage != no_storage) {
        plan_.storages[output.storage] = {
            .kind = Storage::Kind::known,
            .data = Tensor::empty(output.spec.shape, output.spec.dtype)};
      }
      outputs.push_back(view_at(output));
    }

    const Buffer scratch(planned.step.scratch_bytes);
    planned.step.run({inputs, outputs, scratch.data()});
  }
  plan_.steps.resize(first);
}

// A temporary that is exactly the output is written straight into the caller's memory.
void PlanBuilder::add_output(int position) {
  const Terminal& output = graph_.outputs[position];
  Location location = location_of(output.value);
  const TensorSpec spec = location.spec;
  plan_.outputs.push_back({spec.dtype, spec.shape});
  if (element_count(spec.shape) == 0) {
    return;
  }

  // Half a byte of a packed temporary may hold an element that is not the output's.
  const Storage& storage = plan_.storages[location.storage];
  const bool is_whole =
      storage.kind == Storage::Kind::arena && location.offset == 0 &&
      Wide{element_count(spec.shape)} * element_bits(spec.dtype) == Wide{storage.bytes} * 8 &&
      stand_in(spec).is_contiguous();
  if (!is_whole) {
    location = add_copy(location, output.port.name);
  }
  plan_.storages[location.storage] = {.kind = Storage::Kind::output, .position = position};
}

// Some steps served only for their shapes, and some data only for planning.
void PlanBuilder::drop_unused_steps() {
  std::vector<bool> used(plan_.storages.size());
  for (size_t storage = 0; storage < used.size(); ++storage) {
    used[storage] = plan_.storages[storage].kind == Storage::Kind::output;
  }

  const auto is_used = [&](const Location& output) {
    return output.storage != no_storage && used[output.storage];
  };

  std::vector<PlannedStep> kept;
  for (; !plan_.steps.empty(); plan_.steps.pop_back()) {
    PlannedStep& step = plan_.steps.back();
    if (std::none_of(step.outputs.begin(), step.outputs.end(), is_used)) {
      continue;
    }
    for (const Location& input : step.inputs) {
      if (input.storage != no_storage) {
        used[input.storage] = true;
      }
    }
    kept.push_back(std::move(step));
  }
  std::move(kept.rbegin(), kept.rend(), std::back_inserter(plan_.steps));

  for (size_t storage = 0; storage < used.size(); ++storage) {
    if (!used[storage]) {
      plan_.storages[storage].data.reset();
    }
  }
}

void PlanBuilder::find_early_outputs() {
  plan_.is_written_early.resize(plan_.outputs.size());
  for (size_t step = 0; step + 1 < plan_.steps.size(); ++step) {
    for (const Location& output : plan_.steps[step].outputs) {
      if (output.storage != no_storage &&
          plan_.storages[output.storage].kind == Storage::Kind::output) {
        plan_.is_written_early[plan_.storages[output.storage].position] = true;
      }
    }
  }
}

Plan PlanBuilder::finish() && {
  for (int position = 0; position < std::ssize(graph_.outputs); ++position) {
    add_output(position);
  }
  drop_unused_steps();
  if (graph_.is_optimized) {
    join_chains(plan_);
  }

  for (PlannedStep& planned : plan_.steps) {
    if (planned.step.scratch_bytes > 0) {
      planned.scratch = add_storage({.bytes = planned.step.scratch_bytes});
    }
  }
  find_early_outputs();
  lay_out_arena(plan_);
  return std::move(plan_);
}

}  // namespace stridewise::graph
