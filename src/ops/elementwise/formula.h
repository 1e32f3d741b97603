// A few element-wise functions of float32 as one, which reads and writes its tensors only once.
//
// Each operation is a kernel's pass over a piece of a row that stays in the first-level cache. For
// `x * sigmoid(x) + y`, with its results in one slot:
//
//     slot 0 = sigmoid(input 0)
//     slot 0 = input 0 * slot 0
//     output = slot 0 + input 1

#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/map/map.h"
#include "stridewise/activation.h"

namespace stridewise {

class Formula final : public detail::RowFunction {
 public:
  static constexpr int max_inputs = kernels::max_map_inputs;
  static constexpr int max_operations = 16;

  struct Term {
    enum class Kind : uint8_t { input, result, number };

    bool operator==(const Term&) const = default;

    Kind kind;
    int index = 0;  ///< Of an input, or of an earlier operation.
    float number = 0;
  };

  struct Operation {
    kernels::MapKernel kernel;
    kernels::MapConstants constants;
    std::vector<Term> operands;
  };

  /// The last operation gives the result.
  explicit Formula(std::vector<Operation> operations);

  const std::vector<Operation>& operations() const { return operations_; }

  /// The rows' constants are not read.
  void evaluate(const kernels::MapRows& rows) const;

  /// For a formula of one input.
  void apply(const float* source, float* destination, int64_t count) const override {
    evaluate({.inputs = {source}, .output = destination, .count = count, .constants = {}});
  }

 private:
  // An operation whose terms are places in the list of rows: inputs, slots and then numbers.
  struct Instruction {
    kernels::MapKernel kernel;
    kernels::MapConstants constants;
    std::array<int, 3> operands;
    int result;
  };

  int place_of(const Term& term, std::span<const int> slots);

  std::vector<Operation> operations_;
  std::vector<Instruction> instructions_;
  int input_count_ = 0;
  int slot_count_ = 0;
  std::vector<float> numbers_;  // A piece of each.
};

}  // namespace stridewise
