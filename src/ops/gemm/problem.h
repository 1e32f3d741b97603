// A batch of matrix products, `out = activation(a @ b + bias + residual)`, as the algorithms see
// it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/machine.h"
#include "stridewise/activation.h"
#include "stridewise/view.h"

namespace stridewise {

/// Where a batch of matrices' elements lie. An axis that is broadcast has a stride of 0.
struct MatrixLayout {
  int64_t offset(int64_t row_index, int64_t column_index) const {
    return row_index * row + column_index * column;
  }

  DType dtype = DType::float32;
  Dims batch{};
  int64_t row = 0;
  int64_t column = 0;
};

/// What 8-bit operands stand for. Each is one number or a list, and null means 0 for a zero point.
/// Without scales the output is the int32 sums.
template <class Tensor>
struct GemmQuantization {
  const Tensor* a_zero_point = nullptr;  ///< Perhaps one for each row.
  const Tensor* b_zero_point = nullptr;  ///< Perhaps one for each column.
  const Tensor* a_scale = nullptr;
  const Tensor* b_scale = nullptr;  ///< Perhaps one for each column.
  const Tensor* y_scale = nullptr;
  const Tensor* y_zero_point = nullptr;

  /// In place of the four above: the output is float32, `sum * sum_scale + sum_bias`, and may have
  /// a residual and an activation. Perhaps one for each column.
  const Tensor* sum_scale = nullptr;
  const Tensor* sum_bias = nullptr;
};

/// Makes `b` codes of int8 or int4, which stand for `(code + offset) * scale`. A row of the scales
/// and of the offsets serves `size` steps of the depth. There is no batch.
struct GemmGroups {
  int64_t size;
  MatrixLayout scales;
  std::optional<MatrixLayout> offsets;
};

/// The address of each operand's first element.
struct GemmOperands {
  const std::byte* a;
  const std::byte* b;
  std::byte* out;
  const std::byte* residual = nullptr;
  GemmQuantization<View> quantization = {};

  // For `GemmGroups`.
  const std::byte* group_scales = nullptr;
  const std::byte* group_offsets = nullptr;
  bool starts_in_high_half = false;  ///< Of the byte at `b`.
};

/// No size is 0, but for the depth.
struct GemmProblem {
  /// Joins the axes of the batch that can be walked as one, to each other or to the rows.
  void merge_batch();

  int64_t matrices() const;

  /// The operands of one product, counted in row-major order.
  GemmOperands operands_of(int64_t matrix, const GemmOperands& first) const;

  bool is_float32() const { return a.dtype == DType::float32; }

  /// Whether a narrower `b` meets float32, and so is widened a block at a time. It is not constant.
  bool widens_b() const { return is_float32() && b.dtype != DType::float32; }

  /// Whether float32 weights meet an `a` that is rounded already, or have their `out` rounded.
  bool has_rounded_tensor() const {
    return may_round && (a.dtype == DType::bfloat16 || out.dtype == DType::bfloat16);
  }

  /// Whether `out` is bfloat16 that the kernels themselves may round to.
  bool rounds_output() const {
    return may_round && out.dtype == DType::bfloat16 && machine.rounds_activations();
  }

  bool has_epilogue() const { return residual || activation != Activation(); }

  /// Multiplications, each with its addition.
  double products() const;

  Dims batch;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;

  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout out;
  std::optional<MatrixLayout> residual{};
  std::optional<GemmGroups> groups{};
  Activation activation{};
  bool has_row_zero_points = false;
  bool may_round = false;  ///< Whether float32 operands may be rounded to bfloat16.
  Machine machine = active_machine();
};

}  // namespace stridewise
