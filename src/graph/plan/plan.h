// A stage made ready for one set of input specs: a list of steps, and where their tensors lie.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/operators/planner.h"

namespace stridewise::graph {

/// An index into `Plan::storages`.
using StorageId = int;
inline constexpr StorageId no_storage = -1;

/// The memory of one tensor, which its views share.
struct Storage {
  enum class Kind : uint8_t {
    known,   ///< The plan holds the data.
    input,   ///< The caller's input number `position`.
    output,  ///< The caller's output number `position`.
    arena,   ///< It starts `position` bytes into the arena.
  };

  Kind kind = Kind::arena;
  int64_t position = 0;
  int64_t bytes = 0;
  std::shared_ptr<const Tensor> data{};
  ValueId value = no_value;  ///< If a node writes it.

  /// Stands for `data` until a step turns out to read it, which most do only in packed form.
  const WeightTensor* weights = nullptr;
};

/// A view that lacks only its storage's address.
struct Location {
  StorageId storage = no_storage;
  TensorSpec spec{.shape = 0, .strides = 1};
  int64_t offset = 0;  ///< In elements, from the first element of the storage's own tensor.

  /// The view, given that tensor. Operators get writable views only of what they may write.
  MutableView in(const View& whole) const;

  bool operator==(const Location&) const = default;
};

struct QueuedStep;

struct PlannedStep {
  std::string_view name;  ///< That of a node or an output, which outlive the plan.
  std::string type;
  Step step;
  std::vector<Location> inputs;
  std::vector<Location> outputs;
  std::string why_float{};     ///< As in `LayerProfile`.
  const Node* node = nullptr;  ///< If it is the work of one, for an explanation.
  StorageId scratch = no_storage;
  const WeightReader* upcoming = nullptr;  ///< The next step that has weights to prefetch.
  QueuedStep* queued = nullptr;            ///< What will complete `step`, while the plan grows.
};

struct PlannedOutput {
  TensorSpec spec;
  Layout layout = Layout::row_major;
  std::optional<Tensor> data{};   ///< If planning worked it out.
  bool is_written_early = false;  ///< Whether any step but the last writes it.
};

struct DeclinedAt {
  std::string node;
  Declined why;

  bool operator==(const DeclinedAt&) const = default;
};

struct Stage;

struct Plan {
  const Stage* stage = nullptr;
  std::vector<Storage> storages;
  std::vector<PlannedStep> steps;
  std::vector<PlannedOutput> outputs;
  std::vector<DeclinedAt> declined;
  int64_t arena_bytes = 0;
  int threads = 1;  ///< The most that a step was allowed.
};

}  // namespace stridewise::graph
