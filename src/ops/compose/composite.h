// The plan that a `Composer` makes: steps over its operands, and over temporaries in its scratch.

#pragma once

#include <optional>
#include <vector>

#include "ops/compose/placeholder.h"
#include "ops/computation.h"

namespace stridewise {

struct Composite {
  static constexpr int max_step_operands = 24;

  /// The memory of one tensor, which its views share.
  struct Slot {
    enum class Kind : uint8_t { input, output, temporary, constant };

    Kind kind;
    int64_t position = 0;  ///< Among the inputs or outputs, or in bytes of the scratch.
    int64_t bytes = 0;
    std::optional<View> data{};  ///< Of a constant, and while composing of an input that is one.
  };

  struct Step {
    Computation work;
    std::vector<Placeholder> inputs;
    std::vector<Placeholder> outputs;
  };

  int64_t scratch_bytes() const { return temporary_bytes + step_scratch_bytes; }

  /// It allocates only for an operand that is not aligned.
  void run(const Operands& operands) const;

  std::vector<Slot> slots;
  std::vector<Step> steps;
  int64_t temporary_bytes = 0;
  int64_t step_scratch_bytes = 0;
};

/// `part`, given the tensor of its slot. It may read the bytes as another type.
MutableView view_in(const View& whole, const Placeholder& part);

}  // namespace stridewise
