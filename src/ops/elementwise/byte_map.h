// Element-wise operators of quantised networks, from 8 bits to 8 bits.

#pragma once

#include <optional>

#include "kernels/map/quantized.h"
#include "ops/computation.h"
#include "ops/elementwise/walk.h"
#include "ops/tensor_spec.h"

namespace stridewise {

/// Either or both of these, in this order. A table covers any function of one tensor.
struct ByteMap {
  std::optional<kernels::ByteTable> table{};
  std::optional<kernels::QuantizedArithmetic> arithmetic{};
};

class ByteMapPlan {
 public:
  /// The strides are those of the output, the first operand and any second. `map` outlives the
  /// plan.
  ByteMapPlan(const ByteMap& map, const Dims& shape, const std::array<Dims, 3>& strides,
              Isa isa = active_isa());

  /// The output overlaps no input, unless the two are the very same view.
  void run(const Operands& operands) const;

  /// The same on the calling thread alone.
  void run_here(std::byte* out, const std::byte* first, const std::byte* second) const;

 private:
  void map_tile(const TileWalk::Tile& tile, std::byte* out, const std::byte* first,
                const std::byte* second) const;
  void map_rows(kernels::ByteRows rows) const;

  const ByteMap& map_;
  const kernels::QuantizedKernels& kernels_;
  bool permutes_;
  TileWalk walk_;
};

}  // namespace stridewise
