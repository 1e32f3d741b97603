#include "ops/matmul/plan.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "ops/elementwise/plain.h"
#include "ops/matmul/vector_product.h"

namespace stridewise {
namespace {

// Gives a vector a second axis of size 1, before or after its own, and applies a transposition.
TensorSpec as_matrices(const TensorSpec& tensor, bool vector_is_row, bool transpose) {
  if (tensor.rank() == 1) {
    const TensorSpec row = {tensor.dtype, {1, tensor.shape[0]}, {0, tensor.strides[0]}};
    return as_matrices(row, true, !vector_is_row);
  }

  TensorSpec matrices = tensor;
  if (transpose) {
    std::reverse(matrices.shape.end() - 2, matrices.shape.end());
    std::reverse(matrices.strides.end() - 2, matrices.strides.end());
  }
  return matrices;
}

TensorSpec left_matrices(const TensorSpec& a, const MatMulOptions& options) {
  return as_matrices(a, true, options.transpose_a);
}

TensorSpec right_matrices(const TensorSpec& b, const MatMulOptions& options) {
  return as_matrices(b, false, options.transpose_b);
}

int64_t rows_of(const TensorSpec& matrices) {
  return matrices.shape[matrices.rank() - 2];
}

Dims batch_of(const TensorSpec& matrices) {
  return {matrices.shape.begin(), matrices.shape.end() - 2};
}

// Axes of size 1, and missing ones, get a stride of 0, which broadcasts them.
MatrixStrides strides_of(const TensorSpec& matrices, int batch_rank) {
  const auto stride = [&](int from_end) {
    const int axis = matrices.rank() - from_end;
    return axis < 0 || matrices.shape[axis] == 1 ? 0 : matrices.strides[axis];
  };

  MatrixStrides strides = {.batch = {}, .row = stride(2), .column = stride(1)};
  for (int axis = 0; axis < batch_rank; ++axis) {
    strides.batch.push_back(stride(batch_rank - axis + 2));
  }
  return strides;
}

// Gives a result back the axes that vector operands took from it.
TensorSpec with_matrix_axes(const TensorSpec& out, const MatMulSpecs& specs) {
  TensorSpec matrices = out;
  for (const TensorSpec* operand : {&specs.b, &specs.a}) {
    if (operand->rank() == 1) {
      matrices.shape.push_back(1);
      matrices.strides.push_back(0);
    }
  }
  return as_matrices(matrices, true, specs.a.rank() == 1);
}

int64_t offset_of_matrix(const View& view, const MatrixStrides& strides, const Dims& index) {
  int64_t offset = view.offset();
  for (int axis = 0; axis < index.size() && view.size() > 0; ++axis) {
    offset += index[axis] * strides.batch[axis];
  }
  return offset;
}

// One matrix of `b`, as the weights of a pointwise convolution.
View as_filters(const View& b, const MatMulOptions& options, const Dims& index) {
  const TensorSpec matrices = right_matrices(TensorSpec::of(b), options);
  const MatrixStrides strides = strides_of(matrices, index.size());
  return {b.storage(),
          b.dtype(),
          {matrices.shape.back(), rows_of(matrices), 1},
          Dims{strides.column, strides.row, 0},
          offset_of_matrix(b, strides, index)};
}

std::optional<Tensor> as_bias(const std::optional<Tensor>& c, int64_t columns,
                              const MatMulOptions& options) {
  const bool is_row = c && c->rank() > 0 && c->shape().back() == columns && c->size() == columns;
  if (!is_row || options.alpha != 1 || options.beta != 1) {
    return std::nullopt;
  }
  return c->reshape(columns);
}

void check_types(const MatMulSpecs& specs, const MatMulOptions& options) {
  const DType dtype = specs.a.dtype;
  if (element_bits(dtype) < (is_floating_point(dtype) ? 16 : 32)) {
    fail("a must be a float of at least 16 bits or an integer of at least 32, got ", dtype);
  }
  for (const DType other : {specs.b.dtype, specs.c ? specs.c->dtype : dtype}) {
    if (other != dtype) {
      fail("the inputs must have one type, got ", dtype, " and ", other);
    }
  }
  if (!is_floating_point(dtype)) {
    with_context("alpha", [&] { Scalar(options.alpha).as<int64_t>(); });
    with_context("beta", [&] { Scalar(options.beta).as<int64_t>(); });
  }
}

// A negative factor wraps round in an unsigned type, as the products do.
template <class T>
T scaled(T value, double factor) {
  using Factor = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
  return plain::multiply(value, static_cast<T>(static_cast<Factor>(factor)));
}

template <int Arity, class Function>
MapFunction for_type(DType dtype, const MatMulOptions& options, Function function) {
  const MapForms forms = {
      plain::kernel<float, Arity>(function), plain::kernel<double, Arity>(function),
      plain::kernel<int64_t, Arity>(function), plain::kernel<uint64_t, Arity>(function)};
  return MapFunction::choose(forms, dtype, {options.alpha, options.beta});
}

MapPlan plan_scaling(const TensorSpec& out, const MatMulOptions& options) {
  const auto scale = [](auto product, const MapConstants& factors) {
    return scaled(product, factors.alpha);
  };
  return {for_type<1>(out.dtype, options, scale), {out}, out};
}

MapPlan plan_scaled_sum(const TensorSpec& out, const TensorSpec& c, const MatMulOptions& options) {
  const auto sum = [](auto product, auto addend, const MapConstants& factors) {
    return plain::add(scaled(product, factors.alpha), scaled(addend, factors.beta));
  };
  return {for_type<2>(out.dtype, options, sum), {out, c}, out};
}

}  // namespace

Dims matmul_shape(const MatMulSpecs& specs, const MatMulOptions& options) {
  check_types(specs, options);
  if (specs.a.rank() == 0 || specs.b.rank() == 0) {
    fail("a and b must each have an axis, got shapes ", specs.a.shape, " and ", specs.b.shape);
  }

  const TensorSpec a = left_matrices(specs.a, options);
  const TensorSpec b = right_matrices(specs.b, options);
  if (a.shape.back() != rows_of(b)) {
    fail("a of shape ", specs.a.shape, " has ", a.shape.back(), " columns, but b of shape ",
         specs.b.shape, " has ", rows_of(b), " rows");
  }

  Dims shape = broadcast_shape(batch_of(a), batch_of(b));
  if (specs.a.rank() > 1) {
    shape.push_back(rows_of(a));
  }
  if (specs.b.rank() > 1) {
    shape.push_back(b.shape.back());
  }
  if (specs.c && broadcast_shape(specs.c->shape, shape) != shape) {
    fail("c of shape ", specs.c->shape, " does not broadcast to the result's shape ", shape);
  }
  if (specs.residual && (specs.residual->shape != shape || specs.residual->dtype != a.dtype)) {
    fail("the residual must have the result's shape ", shape, " and type ", a.dtype, "; got ",
         specs.residual->shape, " and ", specs.residual->dtype);
  }
  with_context("output", [&] { element_count(shape); });
  return shape;
}

bool MatMulWeights::suits(const TensorSpec& b) {
  return is_floating_point(b.dtype) && (b.rank() == 1 || element_count(batch_of(b)) == 1);
}

MatMulWeights::MatMulWeights(Tensor b, const std::optional<Tensor>& c, const MatMulOptions& options)
    : b_(std::move(b)),
      bias_(b_.rank() > 1 ? as_bias(c, as_filters(b_, options, {}).shape()[0], options)
                          : std::nullopt),
      layer_(as_filters(b_, options, {}), bias_, {.activation = options.activation}) {}

MatMulPlan::MatMulPlan(const MatMulSpecs& specs, const TensorSpec& out,
                       const MatMulOptions& options, std::shared_ptr<const MatMulWeights> weights)
    : options_(options), weights_(std::move(weights)) {
  const TensorSpec a = left_matrices(specs.a, options);
  const TensorSpec result = with_matrix_axes(out, specs);
  batch_ = batch_of(result);
  rows_ = rows_of(result);
  depth_ = a.shape.back();
  columns_ = result.shape.back();
  a_ = strides_of(a, batch_.size());
  b_ = strides_of(right_matrices(specs.b, options), batch_.size());
  out_ = strides_of(result, batch_.size());
  if (specs.residual) {
    residual_ = strides_of(with_matrix_axes(*specs.residual, specs), batch_.size());
  }

  adds_c_ = specs.c && options.beta != 0 && !(weights_ && weights_->includes_c());
  if (adds_c_) {
    finish_ = plan_scaled_sum(out, *specs.c, options);
  } else if (options.alpha != 1) {
    finish_ = plan_scaling(out, options);
  }
  if ((residual_ || options.activation != Activation()) && (finish_ || !weights_)) {
    fail("a residual or an activation needs constant weights, and a bias at most");
  }

  fold_batch_into_rows();
  plan_convolution(out.dtype);
}

// Matrices of `a` that meet one `b` and follow each other evenly are one tall matrix. A folded axis
// stays, with size 1, so that a batch index still suits the operands as they were given.
void MatMulPlan::fold_batch_into_rows() {
  for (int axis = batch_.size() - 1; axis >= 0; --axis) {
    const auto continues = [&](const MatrixStrides& strides) {
      return rows_ == 1 || Wide{strides.row} * rows_ == strides.batch[axis];
    };
    if (batch_[axis] == 1 || b_.batch[axis] != 0 || !continues(a_) || !continues(out_) ||
        (residual_ && !continues(*residual_))) {
      continue;
    }

    if (rows_ == 1) {
      a_.row = a_.batch[axis];
      out_.row = out_.batch[axis];
      if (residual_) {
        residual_->row = residual_->batch[axis];
      }
    }
    rows_ *= std::exchange(batch_[axis], 1);
  }
}

void MatMulPlan::plan_convolution(DType dtype) {
  const auto as_pixels = [&](int64_t channels, const MatrixStrides& strides) {
    return TensorSpec{dtype, {1, channels, rows_}, {0, strides.column, strides.row}};
  };
  as_convolution_ = {as_pixels(depth_, a_), as_pixels(columns_, out_)};
  if (residual_) {
    as_convolution_.residual = as_pixels(columns_, *residual_);
  }

  if (weights_ && rows_ == 1) {
    convolution_ =
        plan_vector_product(weights_->layer().weights(), options_.activation, as_convolution_);
    is_vector_product_ = convolution_ != nullptr;
  }
  if (weights_ && !convolution_) {
    convolution_ = weights_->layer().plan(as_convolution_);
  }
}

std::string_view MatMulPlan::name() const {
  if (convolution_) {
    return convolution_->name();
  }
  return is_floating_point(as_convolution_.out.dtype) ? "packed in each run" : "plain/integers";
}

std::string MatMulPlan::reason() const {
  if (convolution_) {
    return is_vector_product_ ? "a single row reads each weight once"
                              : weights_->layer().reason(as_convolution_);
  }
  return is_floating_point(as_convolution_.out.dtype) ? "B is not one constant matrix"
                                                      : "no other applies";
}

double MatMulPlan::operations() const {
  return 2.0 * static_cast<double>(element_count(batch_) * rows_ * columns_) * depth_;
}

void MatMulPlan::multiply_floats(const MatMulInputs& inputs, const MutableView& out,
                                 std::byte* scratch) const {
  for_each_index(batch_, [&](const Dims& index) {
    const auto matrix_in = [&](const View& view, const TensorSpec& spec,
                               const MatrixStrides& strides) {
      return View(view.storage(), spec.dtype, spec.shape, spec.strides,
                  offset_of_matrix(view, strides, index));
    };
    const View pixels = matrix_in(inputs.a, as_convolution_.x, a_);
    const MutableView sums(out.storage(), out.dtype(), as_convolution_.out.shape,
                           as_convolution_.out.strides, offset_of_matrix(out, out_, index));

    if (residual_) {
      const View residual = matrix_in(*inputs.residual, *as_convolution_.residual, *residual_);
      convolution_->run(ConvOperands::of(pixels, sums, &residual), scratch);
    } else if (convolution_) {
      convolution_->run(ConvOperands::of(pixels, sums), scratch);
    } else {
      ConvLayer(as_filters(inputs.b, options_, index), std::nullopt, {}, WeightUse::single)
          .run(sums, pixels);
    }
  });
}

// Sums wrap round, so unsigned arithmetic gives the answer for either sign.
void MatMulPlan::multiply_integers(const View& a, const View& b, const MutableView& out) const {
  const RowConverter converter(out.dtype(), DType::uint64);
  const auto load = [&](const View& view, int64_t offset) {
    uint64_t value = 0;
    converter.load({view.storage().data(), offset}, 1, &value, 1);
    return value;
  };

  for_each_index(batch_, [&](const Dims& index) {
    const int64_t left = offset_of_matrix(a, a_, index);
    const int64_t right = offset_of_matrix(b, b_, index);
    const Place result(out.storage().data(), offset_of_matrix(out, out_, index));
    for_each_index({rows_, columns_}, [&](const Dims& at) {
      uint64_t sum = 0;
      for (int64_t step = 0; step < depth_; ++step) {
        sum += load(a, left + at[0] * a_.row + step * a_.column) *
               load(b, right + step * b_.row + at[1] * b_.column);
      }
      converter.store(&sum, result + at[0] * out_.row + at[1] * out_.column, 1, 1);
    });
  });
}

void MatMulPlan::run(const MatMulInputs& inputs, const MutableView& out, std::byte* scratch) const {
  if (is_floating_point(out.dtype())) {
    multiply_floats(inputs, out, scratch);
  } else {
    multiply_integers(inputs.a, inputs.b, out);
  }

  if (adds_c_) {
    finish_->run({out, *inputs.c}, out);
  } else if (finish_) {
    finish_->run({out}, out);
  }
}

}  // namespace stridewise
