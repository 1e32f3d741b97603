// Makes one plan of several, for an operator that is a few others over temporary tensors:
//
//   const Placeholder norms = composer.reduce(Reduction::l2, x, axes);
//   return composer.binary(Binary::divide, x, norms);
//
// It also spares a new loop the many types and strides that tensors may have. `dense` costs nothing
// if the operand is as the loop wants it already, and neither does `add_output`.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ops/compose/composite.h"
#include "ops/compose/constant_forms.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/matmul/plan.h"
#include "ops/reduce/reduce.h"

namespace stridewise {

using OptionalPlaceholder = std::optional<Placeholder>;

class Composer {
 public:
  /// Gives the forms that all plans for the same constants share. It is called only if some are
  /// needed.
  using SharedForms = std::function<std::shared_ptr<const ConstantForms>()>;

  explicit Composer(SharedForms forms = {}) : forms_(std::move(forms)) {}

  /// The plan's next input. `data` is given if it never changes, and must outlive the forms.
  Placeholder add_input(const TensorSpec& spec, std::optional<View> data = std::nullopt);

  /// The plan's next output, for steps to write and perhaps to read.
  Placeholder add_output(const TensorSpec& spec);

  /// The same, with `result` assigned to it.
  void add_output(const Placeholder& result, const TensorSpec& spec) {
    assign(add_output(spec), result);
  }

  /// Like `copy`, but a temporary that lies as `output` does is made there in the first place. So
  /// no other step may use `output`.
  void assign(const Placeholder& output, const Placeholder& result);

  Computation finish() &&;

  /// The multiplications and additions of the products so far.
  double operations() const { return operations_; }
  void count_operations(double count) { operations_ += count; }

  /// Dense, and aligned like every operand of a step.
  Placeholder temporary(DType dtype, const Dims& shape, Layout layout = Layout::row_major);
  Placeholder scalar(const Scalar& value, DType dtype);

  /// Of the shape that the inputs broadcast to. It lies like the first, if that is as large.
  Placeholder temporary_for(DType dtype, std::initializer_list<Placeholder> inputs);

  /// An operand that is absent is passed over, and so is a step whose outputs are all empty. A step
  /// that may throw must come before any that writes a result.
  void add_step(Computation work, const std::vector<OptionalPlaceholder>& inputs,
                const std::vector<Placeholder>& outputs);

  /// Broadcasts and converts.
  void copy(const Placeholder& to, const Placeholder& from);

  // Each of these three gives `x` itself if it can, so the result is not to be written.
  Placeholder as_type(const Placeholder& x, DType dtype);
  Placeholder dense(const Placeholder& x, DType dtype, Layout layout = Layout::row_major);
  Placeholder reshape(const Placeholder& x, const Dims& shape);

  // The rest give new tensors.
  Placeholder copy_as(const Placeholder& x, DType dtype, Layout layout = Layout::row_major);
  Placeholder zeros(DType dtype, const Dims& shape);
  Placeholder unary(const Unary& function, const Placeholder& x);
  Placeholder binary(Binary function, const Placeholder& x, const Placeholder& y);

  /// The inputs broadcast together. The result has the function's compute type.
  Placeholder map(const MapFunction& function, std::initializer_list<Placeholder> inputs);

  Placeholder where(const Placeholder& condition, const Placeholder& x, const Placeholder& y);

  /// The axes stay, with size 1.
  Placeholder reduce(Reduction reduction, const Placeholder& x, AxisSet axes);

  Placeholder multiply(const Placeholder& a, const Placeholder& b,
                       const OptionalPlaceholder& c = std::nullopt,
                       const MatMulOptions& options = {});

  /// For a step that multiplies many times. `out` is not empty, and a constant `b` is packed.
  MatMulPlan plan_product(const TensorSpec& a, const Placeholder& b, const OptionalPlaceholder& c,
                          const TensorSpec& out, const MatMulOptions& options);

 private:
  Placeholder add_slot(Composite::Slot slot, const TensorSpec& spec);
  Placeholder add_constant(const View& data);
  std::optional<View> constant(const OptionalPlaceholder& x) const;

  SharedForms forms_;
  Composite plan_;
  int input_count_ = 0;
  int output_count_ = 0;
  double operations_ = 0;
};

/// The type that floats of 16 bits or more are computed in. Throws for any other.
DType real_type(const TensorSpec& spec, std::string_view name);

/// Throws unless the tensor has this shape.
void expect_shape(const TensorSpec& spec, const Dims& shape, std::string_view name);

/// Throws unless the tensor has the type of `model`.
void expect_type_of(const TensorSpec& model, const TensorSpec& spec, std::string_view name);

}  // namespace stridewise
