// Adds two tensors of 8-bit codes, which broadcast to the output's shape.

#pragma once

#include "kernels/map/quantized_add.h"
#include "ops/computation.h"
#include "ops/elementwise/walk.h"
#include "ops/tensor_spec.h"

namespace stridewise {

class QuantizedAddPlan {
 public:
  QuantizedAddPlan(const kernels::QuantizedAdd& rule, const TensorSpec& first,
                   const TensorSpec& second, const TensorSpec& out);

  void run(const Operands& operands) const;

 private:
  void add_row(const std::byte* first, const std::byte* second, std::byte* out,
               int64_t count) const;

  kernels::QuantizedAdd rule_;
  const kernels::QuantizedAddKernels& kernels_ = kernels::table<kernels::QuantizedAddKernels>();
  TileWalk walk_;
};

}  // namespace stridewise
