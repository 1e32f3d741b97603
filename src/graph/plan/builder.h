// A plan while it grows: where each value lies so far, and which values are known already.

#pragma once

#include <memory_resource>
#include <unordered_map>
#include <utility>

#include "graph/plan/concatenation.h"
#include "graph/plan/plan.h"
#include "graph/plan/step_queue.h"

namespace stridewise::graph {

class PlanBuilder {
 public:
  /// How far a plan had grown.
  struct Mark {
    size_t storages;
    size_t steps;
    size_t declined;
    size_t placements;
  };

  /// With a queue, steps are completed only by the time that they are evaluated or the plan ends.
  explicit PlanBuilder(const Graph& graph, StepQueue* queue = nullptr)
      : graph_(graph), queue_(queue) {}

  /// Makes room for the work of so many nodes.
  void reserve(size_t nodes);

  Mark mark() const;

  /// Forgets all that came after a mark. From there on, these values are written in their slots.
  void rewind(const Mark& mark, ConcatSlots slots);

  const Graph& graph() const { return graph_; }

  // New storages.
  Location add_input(int position, const TensorSpec& spec);
  Location add_known(const Tensor& data);
  Location add_temporary(const TensorSpec& spec);

  /// Room for a value that a step writes: its slot if it has one, with other strides than `spec`'s.
  Location add_result(ValueId value, const TensorSpec& spec);

  void place(ValueId value, const Location& location);
  bool is_placed(ValueId value) const { return placement_of_.contains(value); }

  /// Of a constant, or of a value that has been placed.
  Location location_of(ValueId value);

  bool is_known(const Location& location) const;

  /// The data at a known location. It shares the storage.
  Tensor data_at(const Location& location) const;

  /// The same without a share, whose count would be in no cache. It lasts while the plan grows.
  MutableView view_at(const Location& location) const;

  /// Completes the step if it needs that, or leaves it to the queue.
  void add_step(PlannedStep step);

  /// Adds a step that copies `source`, and returns where the copy lies. It is row-major, unless it
  /// is given other `strides` without gaps.
  Location add_copy(const Location& source, std::string_view name,
                    const std::optional<Dims>& strides = std::nullopt);

  /// The steps that have not been evaluated.
  const std::vector<PlannedStep>& steps() const { return plan_.steps; }

  const Plan& draft() const { return plan_; }

  /// Runs the steps from `first` on now instead of in every run. Their inputs must be known, and
  /// their outputs become so.
  void evaluate(size_t first);

  /// Notes a fusion that a node has declined.
  void add_declined(DeclinedAt declined);

  /// Makes a value that has been placed the next output. It keeps its layout if
  /// `may_be_channels_last`.
  void add_output(ValueId value, std::string_view name, bool may_be_channels_last);

  Plan finish() &&;

 private:
  struct Placement {
    ValueId value;
    Location location;
    std::optional<size_t> replaced;  // An earlier placement of the same value.
  };

  StorageId add_storage(Storage storage);
  Location add_constant(const Value& value);
  void submit(PlannedStep& planned);
  void collect_steps(size_t first);
  void drop_unused_steps();
  void find_early_outputs();

  const Graph& graph_;
  StepQueue* queue_;
  ConcatSlots slots_;
  Plan plan_;
  std::unordered_map<ValueId, StorageId> wholes_;  // Of the slots in use so far.
  std::vector<Placement> placements_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<ValueId, size_t> placement_of_{&memory_};
};

}  // namespace stridewise::graph
