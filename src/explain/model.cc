#include "explain/model.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "explain/network_picture.h"
#include "explain/report.h"
#include "explain/stages.h"
#include "explain/steps.h"
#include "runtime/memory.h"

namespace stridewise::explain {
namespace {

using graph::Location;
using graph::PlannedStep;
using graph::Storage;
using graph::StorageId;

constexpr Style unused = {".", "#f4f4f4", "free"};
constexpr Style waiting = {"-", pale_blue, "kept for a later step"};
constexpr Style scratch = {"s", pale_orange, "scratch"};
constexpr Style being_read = {"r", blue, "read"};
constexpr Style being_written = {"W", orange, "written"};

bool lies_in(const std::vector<Location>& operands, StorageId storage) {
  return std::ranges::count(operands, storage, &Location::storage) > 0;
}

// As in "2 DequantizeLinear, Conv, QuantizeLinear".
std::string tally(const std::vector<std::string>& names) {
  std::string text;
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (std::find(names.begin(), name, *name) == name) {
      const int64_t count = std::ranges::count(names, *name);
      text +=
          concatenate(text.empty() ? "" : ", ", count > 1 ? concatenate(count, " ") : "", *name);
    }
  }
  return text;
}

// What is unknown is null.
Json partial_shape(const Dims& shape) {
  Json::List sizes;
  for (const int64_t size : shape) {
    sizes.push_back(size < 0 ? Json() : Json(size));
  }
  return shape == Dims{unknown_rank} ? Json() : Json::list(sizes);
}

// For each step, the numbers of those whose results it reads.
std::vector<Json> sources_of_steps(const Dataflow& flow) {
  std::vector<Json> lists;
  for (const Vertex& vertex : flow.vertices) {
    Json::List numbers;
    for (const int64_t source : vertex.sources) {
      if (const std::optional<Interval>& steps = flow.vertices[source].steps) {
        numbers.emplace_back(steps->first);
      }
    }
    if (vertex.steps) {
      lists.push_back(Json::list(numbers));
    }
  }
  return lists;
}

class ModelReport {
 public:
  ModelReport(const graph::Plan& plan, const std::string& headline)
      : plan_(plan), report_(headline) {}

  Explanation write(const graph::Preview& preview, std::span<const Port> inputs,
                    std::span<const Port> outputs) {
    describe_ports(preview, inputs, outputs);
    describe_stages(preview.stages, report_);
    const Dataflow flow = trace_dataflow(preview, inputs, outputs);
    describe_steps(flow);
    describe_fusions();
    describe_declined();

    const std::vector<Life> lives = arena_lives(plan_);
    describe_arena(lives);
    if (plan_.arena_bytes > 0) {
      draw_arena(lives);
    }
    return report_.finish(network_picture(report_.captions(), flow, plan_));
  }

 private:
  void describe_ports(const graph::Preview& preview, std::span<const Port> inputs,
                      std::span<const Port> outputs) {
    TextRows rows;
    const auto describe = [&](const char* role, std::span<const Port> ports,
                              const std::vector<OutputInfo>& tensors) {
      Json::List facts;
      for (const OutputInfo& tensor : tensors) {
        const std::string& name = ports[facts.size()].name;
        rows.push_back({role, name, partial_type_and_shape(tensor)});
        facts.push_back(Json::object({{"name", name},
                                      {"dtype", to_string(tensor.dtype)},
                                      {"shape", partial_shape(tensor.shape)}}));
      }
      return Json::list(facts);
    };

    const Json given = describe("input", inputs, preview.inputs);
    const Json results = describe("output", outputs, preview.outputs);
    report_.add_section("Tensors", rows);
    report_.add_facts({{"operation", "model"},
                       {"inputs", given},
                       {"outputs", results},
                       {"output_shape", partial_shape(preview.outputs[0].shape)}});
  }

  void describe_steps(const Dataflow& flow) {
    const std::vector<Json> sources = sources_of_steps(flow);
    TextRows costs = {{"step", "name", "operators", "output", "operations", "bytes", "scratch"}};
    TextRows choices = {{"step", "algorithm", "why"}};
    Json::List facts;
    double all_operations = 0;
    double all_bytes = 0;
    int64_t most_scratch = 0;

    for (const PlannedStep& planned : plan_.steps) {
      const graph::Step& step = planned.step;
      const std::string number = concatenate(facts.size());
      const Dims& shape = planned.outputs[0].spec.shape;
      const double bytes = bytes_moved(plan_, planned);
      const std::string reason = step.reason ? step.reason() : "";

      costs.push_back({number, shortened_name(planned.name), planned.type, to_string(shape),
                       with_commas(step.operations), with_commas(bytes),
                       with_commas(static_cast<double>(step.work.scratch_bytes))});
      if (!step.algorithm.empty()) {
        choices.push_back({number, step.algorithm, reason});
      }
      facts.push_back(Json::object({{"name", std::string(planned.name)},
                                    {"type", planned.type},
                                    {"output_shape", shape},
                                    {"operations", step.operations},
                                    {"bytes", bytes},
                                    {"scratch_bytes", step.work.scratch_bytes},
                                    {"algorithm", step.algorithm},
                                    {"reason", reason},
                                    {"sources", sources[facts.size()]}}));
      all_operations += step.operations;
      all_bytes += bytes;
      most_scratch = std::max(most_scratch, step.work.scratch_bytes);
    }

    costs.push_back({"all", "", "", "", with_commas(all_operations), with_commas(all_bytes),
                     with_commas(static_cast<double>(most_scratch))});
    report_.add_section("Steps", costs, 4);
    report_.add_caption(with_commas(all_operations) + " multiplications and additions");
    if (choices.size() > 1) {
      report_.add_section("Algorithms, on " + machine_text(plan_.threads), choices);
    }
    report_.add_facts({{"operations", all_operations},
                       {"bytes", all_bytes},
                       {"scratch_bytes", most_scratch},
                       {"steps", Json::list(facts)}});
  }

  void describe_fusions() {
    std::map<std::string, std::vector<const PlannedStep*>> by_type;
    for (const PlannedStep& planned : plan_.steps) {
      if (is_fused(planned)) {
        by_type[planned.type].push_back(&planned);
      }
    }

    TextRows rows;
    Json::List facts;
    for (const auto& [type, steps] : by_type) {
      rows.push_back({type, counted(std::ssize(steps), "step")});
      facts.push_back(Json::object({{"type", type}, {"count", steps.size()}}));

      // Only where the type does not spell them out.
      const std::vector<std::string> replaced = replaced_operators(*steps.front());
      if (std::ssize(replaced) > std::ranges::count(type, '+') + 1) {
        rows.back().push_back("from " + tally(replaced));
      }
    }
    report_.add_section("Fusions", rows.empty() ? TextRows{{"none"}} : rows);
    report_.add_facts({{"fusions", Json::list(facts)}});
  }

  void describe_declined() {
    TextRows rows = {{"node", "fusion", "why not"}};
    Json::List facts;
    for (const auto& [node, why] : plan_.declined) {
      rows.push_back({shortened_name(node), std::string(why.fusion), why.reason});
      facts.push_back(Json::object(
          {{"node", node}, {"fusion", std::string(why.fusion)}, {"reason", why.reason}}));
    }
    if (!facts.empty()) {
      report_.add_section("Fusions that were declined", rows);
    }
    report_.add_facts({{"declined", Json::list(facts)}});
  }

  void describe_arena(const std::vector<Life>& lives) {
    double unshared = 0;
    Json::List blocks;
    for (const auto& [id, steps] : lives) {
      const Storage& storage = plan_.storages[id];
      // Blocks start on cache lines, whether or not they share.
      unshared += static_cast<double>(round_up(storage.bytes, cache_line_bytes));
      blocks.push_back(Json::object({{"offset", storage.position},
                                     {"bytes", storage.bytes},
                                     {"first_step", steps.first},
                                     {"last_step", steps.last},
                                     {"is_scratch", is_scratch(plan_, {id, steps})}}));
    }

    const std::string summary =
        lives.empty() ? "none"
                      : concatenate(with_commas(static_cast<double>(plan_.arena_bytes)),
                                    " bytes hold ", counted(std::ssize(lives), "block"),
                                    ", which would take ", with_commas(unshared), " side by side");
    report_.add_section("Arena", {{summary}});
    report_.add_caption("arena: " + summary);
    report_.add_facts({{"arena_bytes", plan_.arena_bytes}, {"arena", Json::list(blocks)}});
  }

  const Style& role_of(const Life& life, int64_t number) const {
    const PlannedStep& planned = plan_.steps[number];
    return lies_in(planned.outputs, life.storage)  ? being_written
           : lies_in(planned.inputs, life.storage) ? being_read
           : planned.scratch == life.storage       ? scratch
                                                   : waiting;
  }

  void draw_arena(const std::vector<Life>& lives) {
    constexpr int64_t columns = 56;
    const auto column_of = [&](int64_t byte) {
      return static_cast<int64_t>(Wide{byte} * columns / plan_.arena_bytes);
    };

    Grid grid = {.title = "The arena at each step, from its first byte to its last",
                 .has_bars = true};
    for (const PlannedStep& planned : plan_.steps) {
      grid.row_labels.push_back(concatenate(grid.cells.size(), " ", shortened_name(planned.name)));
      grid.cells.emplace_back(columns, Cell{&unused});
    }

    // Where blocks share a column, the busier one shows.
    for (const Style* style : {&waiting, &scratch, &being_read, &being_written}) {
      for (const Life& life : lives) {
        const Storage& storage = plan_.storages[life.storage];
        for (int64_t number = life.steps.first; number <= life.steps.last; ++number) {
          if (&role_of(life, number) == style) {
            const auto row = grid.cells[number].begin();
            std::fill(row + column_of(storage.position),
                      row + column_of(storage.position + storage.bytes - 1) + 1, Cell{style});
          }
        }
      }
    }
    report_.add_picture(std::move(grid));
  }

  const graph::Plan& plan_;
  Report report_;
};

}  // namespace

Explanation explain_preview(const graph::Preview& preview, std::span<const Port> inputs,
                            std::span<const Port> outputs) {
  const graph::Plan plan = joined_plans(preview.stages);
  const std::string headline = concatenate("model with ", counted(std::ssize(inputs), "input"),
                                           ", ", counted(std::ssize(outputs), "output"), " and ",
                                           counted(std::ssize(plan.steps), "step"));
  return ModelReport(plan, headline).write(preview, inputs, outputs);
}

}  // namespace stridewise::explain
