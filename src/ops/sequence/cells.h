// What one step of a recurrent layer does with its products, for one sequence.

#pragma once

#include <algorithm>
#include <functional>

#include "ops/compose/loops.h"
#include "ops/sequence/recurrent.h"

namespace stridewise {

template <class T>
class CellMath {
 public:
  /// Rows of the layer's tensors.
  struct Rows {
    const T* inputs;  ///< The input's part of each gate.
    T* gates;         ///< The state's part, which is overwritten.
    T* hidden;
    T* memory;
    const T* peepholes;
  };

  CellMath(const RecurrentOptions& options, int direction, int64_t size)
      : size_(size), clip_(options.clip), couples_(options.couples_forget_gate) {
    const int count = activations_of(options.cell);
    for (int index = 0; index < count; ++index) {
      functions_[index] = options.activations[direction * count + index].function(dtype_of<T>());
    }
  }

  void plain(const Rows& rows) const {
    add(rows.gates, rows.inputs, size_, rows.hidden);
    activate(0, rows.hidden, size_);
  }

  void lstm(const Rows& rows) const {
    T* const input = rows.gates;
    T* const output = input + size_;
    T* const forget = output + size_;
    T* const candidate = forget + size_;
    add(rows.gates, rows.inputs, 4 * size_, rows.gates);
    if (rows.peepholes == nullptr) {
      activate(0, input, 3 * size_);
    } else {
      peep(input, rows.peepholes, rows.memory);
      peep(forget, rows.peepholes + 2 * size_, rows.memory);
    }
    activate(1, candidate, size_);
    if (couples_) {
      std::transform(input, input + size_, forget, [](T gate) { return 1 - gate; });
    }

    for (int64_t unit = 0, end = size_; unit < end; ++unit) {
      candidate[unit] = forget[unit] * rows.memory[unit] + input[unit] * candidate[unit];
    }
    std::copy_n(candidate, size_, rows.memory);
    if (rows.peepholes != nullptr) {
      peep(output, rows.peepholes + size_, rows.memory);
    }
    apply_to_row(functions_[2], candidate, size_);
    std::transform(candidate, candidate + size_, output, rows.hidden, std::multiplies());
  }

  /// A GRU's first half, which leaves the reset gate's product with `operand` in `reset`.
  void open_gru_gates(const Rows& rows, const T* operand, T* reset) const {
    add(rows.gates, rows.inputs, 2 * size_, rows.gates);
    activate(0, rows.gates, 2 * size_);
    std::transform(operand, operand + size_, rows.gates + size_, reset, std::multiplies());
  }

  /// Its second, once the third gate holds the state's part of the candidate.
  void update_gru(const Rows& rows) const {
    T* const candidate = rows.gates + 2 * size_;
    add(candidate, rows.inputs + 2 * size_, size_, candidate);
    activate(1, candidate, size_);
    for (int64_t unit = 0, end = size_; unit < end; ++unit) {
      const T update = rows.gates[unit];
      rows.hidden[unit] = (1 - update) * candidate[unit] + update * rows.hidden[unit];
    }
  }

 private:
  static void add(const T* first, const T* second, int64_t count, T* sums) {
    std::transform(first, first + count, second, sums, std::plus());
  }

  void activate(int function, T* row, int64_t count) const {
    if (clip_) {
      const auto bound = static_cast<T>(*clip_);
      std::transform(row, row + count, row, [=](T x) { return std::clamp(x, -bound, bound); });
    }
    apply_to_row(functions_[function], row, count);
  }

  void peep(T* gate, const T* weights, const T* memory) const {
    for (int64_t unit = 0, end = size_; unit < end; ++unit) {
      gate[unit] += weights[unit] * memory[unit];
    }
    activate(0, gate, size_);
  }

  int64_t size_;
  std::optional<double> clip_;
  bool couples_;
  MapFunction functions_[3] = {};
};

}  // namespace stridewise
