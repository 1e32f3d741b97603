#include "ops/matmul/plan.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "core/dtype.h"
#include "core/fail.h"
#include "ops/elementwise/plain.h"
#include "ops/elementwise/quantize.h"
#include "ops/precision.h"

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
MatrixLayout layout_of(const TensorSpec& matrices, int batch_rank) {
  const auto stride = [&](int from_end) {
    const int axis = matrices.rank() - from_end;
    return axis < 0 ? 0 : matrices.used_stride(axis);
  };

  MatrixLayout layout = {.dtype = matrices.dtype, .row = stride(2), .column = stride(1)};
  for (int axis = 0; axis < batch_rank; ++axis) {
    layout.batch.push_back(stride(batch_rank - axis + 2));
  }
  return layout;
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

GemmProblem problem_of(const MatMulSpecs& specs, const TensorSpec& out,
                       const MatMulOptions& options) {
  const TensorSpec a = left_matrices(specs.a, options);
  const TensorSpec result = with_matrix_axes(out, specs);
  const int batch_rank = result.rank() - 2;
  const TensorSpec* a_zero_point = specs.quantization.a_zero_point;

  GemmProblem problem = {
      .batch = batch_of(result),
      .rows = rows_of(result),
      .depth = a.shape.back(),
      .columns = result.shape.back(),
      .a = layout_of(a, batch_rank),
      .b = layout_of(right_matrices(specs.b, options), batch_rank),
      .out = layout_of(result, batch_rank),
      .activation = options.activation,
      .has_row_zero_points = a_zero_point != nullptr && element_count(a_zero_point->shape) > 1,
      .may_round = allows_rounding(options.precision, specs.b.dtype)};
  if (specs.residual) {
    problem.residual = layout_of(with_matrix_axes(*specs.residual, specs), batch_rank);
  }
  if (const auto& groups = specs.groups) {
    problem.groups = {
        groups->size, layout_of(groups->scales, 0),
        groups->offsets ? std::optional(layout_of(*groups->offsets, 0)) : std::nullopt};
  }
  problem.merge_batch();
  return problem;
}

std::optional<View> as_bias(const std::optional<View>& c, int64_t columns,
                            const MatMulOptions& options) {
  const bool is_row = c && c->rank() > 0 && c->shape().back() == columns && c->size() == columns;
  if (!is_row || options.alpha != 1 || options.beta != 1) {
    return std::nullopt;
  }
  return c->reshape(columns);
}

// One number, or `count` of them in a list or along the axis that is `from_end` places from the
// end.
void check_list(const TensorSpec* list, std::string_view name, int64_t count = 1,
                int from_end = 1) {
  const int64_t size = list != nullptr ? element_count(list->shape) : 1;
  if (size != 1 && (size != count || list->shape[std::max(list->rank() - from_end, 0)] != count)) {
    fail(name, " must be one number",
         count == 1
             ? ""
             : concatenate(" or one for each of ", count, from_end == 1 ? " columns" : " rows"),
         ", got shape ", list->shape);
  }
}

void check_quantization(const MatMulSpecs& specs, int64_t rows, int64_t columns) {
  const auto optional = [](const TensorSpec* spec) {
    return spec != nullptr ? std::optional(*spec) : std::nullopt;
  };
  const GemmQuantization<TensorSpec>& given = specs.quantization;
  check_byte_operand(specs.a, optional(given.a_zero_point), "a");
  check_byte_operand(specs.b, optional(given.b_zero_point), "b");
  check_list(given.a_zero_point, "a_zero_point", rows, 2);
  check_list(given.b_zero_point, "b_zero_point", columns);
  check_list(given.sum_scale, "the scale", columns);
  check_list(given.sum_bias, "the bias", columns);
  if (given.y_scale == nullptr) {
    return;
  }

  check_byte_operand(*given.y_zero_point, std::nullopt, "y");
  check_list(given.y_zero_point, "y_zero_point");
  check_list(given.a_scale, "a_scale");
  check_list(given.b_scale, "b_scale", columns);
  check_list(given.y_scale, "y_scale");
  for (const TensorSpec* scale : {given.a_scale, given.b_scale, given.y_scale}) {
    if (compute_type(scale->dtype) != DType::float32) {
      fail("scales must be float32 or a narrower float, got ", scale->dtype);
    }
  }
}

void check_types(const MatMulSpecs& specs, const MatMulOptions& options) {
  const DType dtype = specs.a.dtype;
  if (element_bits(dtype) < (is_floating_point(dtype) ? 16 : 32)) {
    fail("a must be a float of at least 16 bits or an integer of at least 32, got ", dtype);
  }
  const bool is_widened =
      options.widens_b && dtype == DType::float32 && (specs.groups || is_half(specs.b.dtype));
  for (const DType other : {is_widened ? dtype : specs.b.dtype, specs.c ? specs.c->dtype : dtype}) {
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

bool adds_c_afterwards(const MatMulSpecs& specs, const MatMulOptions& options,
                       const GemmWeights* weights) {
  return specs.c && options.beta != 0 && (weights == nullptr || !weights->bias);
}

// `GemmQuantization`'s members, in order.
template <class Quantization>
auto members_of(Quantization& given) {
  return std::array{&given.a_zero_point, &given.b_zero_point, &given.a_scale,   &given.b_scale,
                    &given.y_scale,      &given.y_zero_point, &given.sum_scale, &given.sum_bias};
}

}  // namespace

Dims matmul_shape(const MatMulSpecs& specs, const MatMulOptions& options) {
  if (specs.a.rank() == 0 || specs.b.rank() == 0) {
    fail("a and b must each have an axis, got shapes ", specs.a.shape, " and ", specs.b.shape);
  }

  const TensorSpec a = left_matrices(specs.a, options);
  const TensorSpec b = right_matrices(specs.b, options);
  if (a.shape.back() != rows_of(b)) {
    fail("a of shape ", specs.a.shape, " has ", a.shape.back(), " columns, but b of shape ",
         specs.b.shape, " has ", rows_of(b), " rows");
  }

  if (is_quantized(specs.a.dtype) && !specs.c && options.alpha == 1) {
    check_quantization(specs, rows_of(a), b.shape.back());
  } else {
    check_types(specs, options);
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
  if (specs.residual &&
      (specs.residual->shape != shape || specs.residual->dtype != matmul_dtype(specs))) {
    fail("the residual must have the result's shape ", shape, " and type ", matmul_dtype(specs),
         "; got ", specs.residual->shape, " and ", specs.residual->dtype);
  }
  with_context("output", [&] { element_count(shape); });
  return shape;
}

DType matmul_dtype(const MatMulSpecs& specs) {
  if (!is_quantized(specs.a.dtype)) {
    return specs.a.dtype;
  }
  const GemmQuantization<TensorSpec>& given = specs.quantization;
  return given.y_scale != nullptr     ? given.y_zero_point->dtype
         : given.sum_scale != nullptr ? DType::float32
                                      : DType::int32;
}

bool suits_packing(const TensorSpec& b) {
  return (is_floating_point(b.dtype) || is_quantized(b.dtype)) &&
         (b.rank() == 1 || element_count(batch_of(b)) == 1);
}

std::shared_ptr<const GemmWeights> matmul_weights(const WeightTensor& b,
                                                  const std::optional<View>& c,
                                                  const std::optional<View>& zero_point,
                                                  const MatMulOptions& options) {
  const View& given = b.layout();
  const TensorSpec matrices = right_matrices(TensorSpec::of(given), options);
  const MatrixLayout layout = layout_of(matrices, 0);
  const int64_t columns = matrices.shape.back();
  return std::make_shared<const GemmWeights>(
      b.viewed_as(given.as_strided({rows_of(matrices), columns}, {layout.row, layout.column},
                                   given.offset())),
      b.rank() > 1 ? as_bias(c, columns, options) : std::nullopt, zero_point);
}

bool takes_epilogue(const MatMulSpecs& specs, const MatMulOptions& options,
                    const GemmWeights* weights) {
  return options.alpha == 1 && !adds_c_afterwards(specs, options, weights);
}

// One row would gain nothing, and an odd number of columns could not be read where they lie.
bool may_round_product(const MatMulSpecs& specs, const MatMulOptions& options,
                       const GemmWeights* weights) {
  const TensorSpec a = left_matrices(specs.a, options);
  return allows_rounding(options.precision, specs.b.dtype) &&
         active_machine().rounds_activations() && weights != nullptr && !specs.residual &&
         takes_epilogue(specs, options, weights) && a.shape.back() > 1 && a.strides.back() == 1 &&
         element_count(a.shape) > a.shape.back() && weights->b.shape()[1] > 0 &&
         weights->b.shape()[1] % 2 == 0;
}

MatMulPlan::MatMulPlan(const MatMulSpecs& specs, const TensorSpec& out,
                       const MatMulOptions& options, std::shared_ptr<const GemmWeights> weights)
    : problem_(problem_of(specs, out, options)),
      weights_(std::move(weights)),
      product_(plan_gemm(problem_, weights_.get())),
      adds_c_(adds_c_afterwards(specs, options, weights_.get())),
      has_c_(specs.c.has_value()) {
  std::ranges::transform(members_of(specs.quantization), has_quantization_.begin(),
                         [](auto member) { return *member != nullptr; });
  if (adds_c_) {
    finish_ = plan_scaled_sum(out, *specs.c, options);
  } else if (options.alpha != 1) {
    finish_ = plan_scaling(out, options);
  }
  if (problem_.has_epilogue() && finish_) {
    fail("a residual or an activation allows a constant bias at most");
  }
}

void MatMulPlan::run(const Operands& operands) const {
  const auto first_of = [](const View* view) {
    return static_cast<const std::byte*>(view != nullptr ? view->data() : nullptr);
  };
  const View* next = operands.inputs.data();
  const auto take_if = [&](bool is_given) { return is_given ? next++ : nullptr; };

  const MutableView& out = operands.outputs[0];
  GemmOperands product = {first_of(next++), first_of(next++), static_cast<std::byte*>(out.data())};
  const View* c = take_if(has_c_);
  product.residual = first_of(take_if(problem_.residual.has_value()));
  for (size_t member = 0; member < has_quantization_.size(); ++member) {
    *members_of(product.quantization)[member] = take_if(has_quantization_[member]);
  }
  if (problem_.groups) {
    product.group_scales = first_of(next++);
    product.group_offsets = first_of(take_if(problem_.groups->offsets.has_value()));
    product.starts_in_high_half =
        is_packed(problem_.b.dtype) && operands.inputs[1].offset() % 2 != 0;
  }
  product_.plan->run(product, operands.scratch);

  if (adds_c_) {
    finish_->run({out, *c}, out);
  } else if (finish_) {
    finish_->run({out}, out);
  }
}

}  // namespace stridewise
