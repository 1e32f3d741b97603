// Recurrent layers, with ONNX's order of gates. The inputs of all steps are multiplied at once, so
// only the state's product is left in the loop. Two directions run side by side.

#pragma once

#include <vector>

#include "ops/compose/composer.h"

namespace stridewise {

enum class Cell : uint8_t {
  plain,
  gru,   ///< Its gates are update, reset and hidden.
  lstm,  ///< Its gates are input, output, forget and cell.
};

constexpr int activations_of(Cell cell) {
  return cell == Cell::lstm ? 3 : cell == Cell::gru ? 2 : 1;
}

struct RecurrentOptions {
  enum class Direction : uint8_t { forward, reverse, both };

  int directions() const { return direction == Direction::both ? 2 : 1; }

  Cell cell = Cell::plain;
  Direction direction = Direction::forward;

  /// For each direction in turn: that of the gates, of the candidate, and of an LSTM's output.
  std::vector<Unary> activations{};

  std::optional<double> clip{};  ///< Bounds what goes into the gates and the candidate.
  bool is_batch_first = false;
  bool couples_forget_gate = false;   ///< An LSTM's forget gate is 1 less its input gate.
  bool resets_after_product = false;  ///< As in PyTorch's GRU.
};

struct RecurrentTensors {
  Placeholder x;               ///< `[steps, batch, inputs]`
  Placeholder w;               ///< `[directions, gates * hidden, inputs]`
  Placeholder r;               ///< `[directions, gates * hidden, hidden]`
  OptionalPlaceholder bias{};  ///< `[directions, 2 * gates * hidden]`, of `w` and then of `r`.
  OptionalPlaceholder
      lengths{};  ///< `[batch]`. After its end a sequence gives 0 and keeps its state.
  OptionalPlaceholder hidden{};     ///< `[directions, batch, hidden]`
  OptionalPlaceholder memory{};     ///< The same, for an LSTM.
  OptionalPlaceholder peepholes{};  ///< `[directions, 3 * hidden]`
};

struct RecurrentResults {
  Placeholder y;  ///< `[steps, directions, batch, hidden]`
  Placeholder hidden;
  Placeholder memory;
};

/// If `is_batch_first`, the batch's axis comes first in each tensor that has one.
RecurrentResults run_recurrence(Composer& composer, const RecurrentTensors& given,
                                const RecurrentOptions& options);

}  // namespace stridewise
