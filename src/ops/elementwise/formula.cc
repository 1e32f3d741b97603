#include "ops/elementwise/formula.h"

#include <algorithm>

#include "core/check.h"
#include "ops/elementwise/unary.h"

namespace stridewise {
namespace {

// Long enough to repay a call, and short enough that the prefetcher stays ahead of the inputs.
constexpr int64_t formula_piece = 512;

constexpr int output_place = Formula::max_inputs;
constexpr int first_slot = output_place + 1;
constexpr int first_number = first_slot + Formula::max_operations;
constexpr int place_count = first_number + 2 * Formula::max_operations;

// PaddlePaddle's backbones follow each activation with a learned scale and shift.
std::optional<Formula::ScaledRamp> as_ramp(std::span<const Formula::Operation> operations) {
  using Term = Formula::Term;
  const auto starts_with = [&](Unary::Kind kind) {
    return operations[0].kernel == Unary{kind}.function(DType::float32).kernel &&
           operations[0].operands[0] == Term{Term::Kind::input};
  };
  const bool is_hard_swish = starts_with(Unary::Kind::hard_swish);
  if (operations.size() != 2 || (!is_hard_swish && !starts_with(Unary::Kind::relu)) ||
      operations[1].kernel != kernels::table<kernels::MapKernels>().affine ||
      operations[1].operands[0] != Term{Term::Kind::result}) {
    return std::nullopt;
  }
  const kernels::MapConstants& constants = operations[1].constants;
  return Formula::ScaledRamp{is_hard_swish, static_cast<float>(constants.alpha),
                             static_cast<float>(constants.beta)};
}

}  // namespace

Formula::Formula(std::vector<Operation> operations) : operations_(std::move(operations)) {
  const int count = static_cast<int>(operations_.size());
  STRIDEWISE_DCHECK(count > 0 && count <= max_operations);

  std::vector<int> last_readers(count);
  for (int index = 0; index < count; ++index) {
    for (const Term& term : operations_[index].operands) {
      if (term.kind == Term::Kind::result) {
        last_readers[term.index] = index;
      }
    }
  }

  // A slot is free for the last operation that reads it, since kernels may work in place.
  std::vector<int> slots;
  std::array<int, max_operations> busy_until{};
  for (int index = 0; index < count; ++index) {
    const auto is_free = [&](int until) { return until <= index; };
    const int slot = static_cast<int>(std::ranges::find_if(busy_until, is_free) - &busy_until[0]);
    busy_until[slot] = last_readers[index];
    slot_count_ = std::max(slot_count_, slot + 1);
    slots.push_back(slot);

    const auto& [kernel, constants, operands] = operations_[index];
    Instruction instruction = {
        kernel, constants, {}, index + 1 < count ? first_slot + slot : output_place};
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      instruction.operands.at(operand) = place_of(operands[operand], slots);
    }
    instructions_.push_back(instruction);
  }
  ramp = as_ramp(operations_);
}

int Formula::place_of(const Term& term, std::span<const int> slots) {
  switch (term.kind) {
    case Term::Kind::input:
      input_count_ = std::max(input_count_, term.index + 1);
      return term.index;
    case Term::Kind::result:
      return first_slot + slots[term.index];
    case Term::Kind::number:
      break;
  }
  const int place = first_number + static_cast<int>(numbers_.size() / formula_piece);
  STRIDEWISE_DCHECK(place < place_count);
  numbers_.insert(numbers_.end(), formula_piece, term.number);
  return place;
}

void Formula::evaluate(const kernels::MapRows& rows) const {
  alignas(64) float slots[max_operations][formula_piece];
  float* places[place_count];
  for (int slot = 0; slot < slot_count_; ++slot) {
    places[first_slot + slot] = slots[slot];
  }
  for (size_t number = 0; number * formula_piece < numbers_.size(); ++number) {
    places[first_number + number] = const_cast<float*>(&numbers_[number * formula_piece]);
  }

  for (int64_t start = 0; start < rows.count; start += formula_piece) {
    for (int input = 0; input < input_count_; ++input) {
      places[input] = static_cast<float*>(const_cast<void*>(rows.inputs[input])) + start;
    }
    places[output_place] = static_cast<float*>(rows.output) + start;

    const int64_t count = std::min(formula_piece, rows.count - start);
    for (const auto& [kernel, constants, operands, result] : instructions_) {
      kernel({{places[operands[0]], places[operands[1]], places[operands[2]]},
              places[result],
              count,
              constants});
    }
  }
}

}  // namespace stridewise
