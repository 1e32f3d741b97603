#include "explain/stages.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/ir/fusion.h"
#include "graph/ir/structure.h"
#include "stridewise/runtime.h"

namespace stridewise::explain {
namespace {

using graph::Stage;
using graph::StagePreview;

std::string role_of_stage(const StagePreview& preview) {
  const Stage& stage = *preview.stage;
  if (stage.kind == Stage::Kind::shaped_by_shapes) {
    return stage.nodes.empty()    ? "hands over the outputs"
           : stage.decides_shapes ? "works out what decides a later shape"
           : preview.plan         ? "planned from its inputs' shapes"
                                  : "planned in the run, once its inputs' shapes are known";
  }

  const graph::Node& node = *stage.nodes[0];
  const std::string subject =
      concatenate(label_of(node), " '", shortened_name(name_of(*preview.graph, node)), "'");
  return subject + (stage.kind == Stage::Kind::dynamic ? ", whose shapes show only when it runs"
                                                       : ", planned for the values that shape it");
}

}  // namespace

graph::Plan joined_plans(std::span<const StagePreview> stages) {
  graph::Plan whole = {
      .storages = {}, .steps = {}, .outputs = {}, .declined = {}, .threads = num_threads()};
  for (const StagePreview& stage : stages) {
    if (!stage.plan) {
      for (const graph::Node* node : stage.stage->nodes) {
        for (const graph::Declined& why : node->declined) {
          whole.declined.push_back({name_of(*stage.graph, *node), why});
        }
      }
      continue;
    }

    const graph::Plan& plan = *stage.plan;
    const auto first_storage = static_cast<graph::StorageId>(whole.storages.size());
    for (graph::PlannedStep step : plan.steps) {
      for (auto* operands : {&step.inputs, &step.outputs}) {
        for (graph::Location& operand : *operands) {
          operand.storage += first_storage;
        }
      }
      step.scratch += step.scratch != graph::no_storage ? first_storage : 0;
      whole.steps.push_back(std::move(step));
    }
    whole.storages.insert(whole.storages.end(), plan.storages.begin(), plan.storages.end());
    whole.declined.insert(whole.declined.end(), plan.declined.begin(), plan.declined.end());
    whole.arena_bytes = std::max(whole.arena_bytes, plan.arena_bytes);
    whole.threads = plan.threads;
  }
  return whole;
}

void describe_stages(std::span<const StagePreview> stages, Report& report) {
  TextRows rows = {{"stage", "in", "nodes", "steps", "what it is"}};
  Json::List facts;
  int64_t first_step = 0;
  for (const StagePreview& stage : stages) {
    const int64_t steps = stage.plan ? std::ssize(stage.plan->steps) : 0;
    const std::string role = role_of_stage(stage);
    rows.push_back(
        {concatenate(facts.size()),
         stage.depth == 0 ? "" : concatenate(std::string(stage.depth - 1, '>'), stage.body),
         concatenate(stage.stage->nodes.size()),
         steps == 0   ? ""
         : steps == 1 ? concatenate(first_step)
                      : concatenate(first_step, " to ", first_step + steps - 1),
         role});

    Json::List operators;
    for (const graph::Node* node : stage.stage->nodes) {
      operators.push_back(std::string(label_of(*node)));
    }
    facts.push_back(Json::object({{"depth", int64_t{stage.depth}},
                                  {"body", std::string(stage.body)},
                                  {"operators", Json::list(operators)},
                                  {"is_planned", stage.plan != nullptr},
                                  {"first_step", first_step},
                                  {"step_count", steps},
                                  {"description", role}}));
    first_step += steps;
  }

  if (stages.size() > 1) {
    report.add_section("Stages", rows);
  }
  report.add_facts({{"stages", Json::list(facts)}});
}

}  // namespace stridewise::explain
