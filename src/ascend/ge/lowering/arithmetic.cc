// Element-wise operators, quantisation, normalisation, means and matrix products.

#include <algorithm>

#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/lowering/tensors.h"
#include "ascend/ge/values.h"
#include "ascend/rules/rounding.h"
#include "ops/shape/rules.h"

namespace stridewise::graph_mode {
namespace {

// The engine's attributes have no bool.
int64_t flag_of(const Operation& operation, std::string_view name) {
  return operation.flag(name) ? 1 : 0;
}

ge::DataType type_named(const Operation& operation, std::string_view attribute) {
  const int64_t number = operation.integer(attribute);
  return with_context(attribute, [&] { return numbered_type(number); });
}

int channel_axis(Axes axes, int rank) {
  return axes == Axes::channels_last || rank < 2 ? std::max(rank - 1, 0) : 1;
}

// Of two operands that broadcast, the one whose format the result has.
const Operand& leading(const Operand& first, const Operand& second) {
  if (first.rank() != second.rank()) {
    return first.rank() > second.rank() ? first : second;
  }
  return axes_of(first.format) != Axes::unnamed ? first : second;
}

void add(Operation& operation) {
  const Operand x1 = operation.input("x1");
  const Operand x2 = operation.input("x2").expect_type(x1.dtype);
  operation.set_output(operation.builder.node(Op::Add, {x1.id, x2.id}), leading(x1, x2));
}

void multiply(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x1 = operation.input("x1");
  const Operand x2 = operation.input("x2");
  const DType dtype = ascend::common_type(x1.dtype, x2.dtype);
  const std::vector<ValueId> factors = {builder.cast(x1.id, dtype), builder.cast(x2.id, dtype)};
  operation.set_output(builder.node(Op::Mul, factors), leading(x1, x2));
}

void bias_add(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input("x").expect_rank(1, max_rank);
  const int axis = channel_axis(operation.data_format(), x.rank());
  const Operand bias = operation.input("bias").expect_type(x.dtype).expect_shape(x.shape[axis]);

  const ValueId column = builder.aligned(bias.id, x.rank(), axis);
  operation.set_output(builder.node(Op::Add, {x.id, column}), x);
}

void clip_by_value(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input("x");
  const Operand low = operation.input("clip_value_min").expect_type(x.dtype);
  const Operand high = operation.input("clip_value_max").expect_type(x.dtype);

  // Only Clip fuses into a layer, and it takes only scalars.
  if (element_count(low.shape) == 1 && element_count(high.shape) == 1) {
    const std::vector<ValueId> operands = {x.id, builder.node(Op::Squeeze, {low.id}),
                                           builder.node(Op::Squeeze, {high.id})};
    operation.set_output(builder.node(Op::Clip, operands), x);
  } else {
    const ValueId raised = builder.node(Op::Max, {x.id, low.id});
    operation.set_output(builder.node(Op::Min, {raised, high.id}), x);
  }
}

void cast(Operation& operation) {
  const Operand x = operation.input_or_int4("x");
  const ge::DataType type = type_named(operation, "dst_type");
  if (type == ge::DT_INT4) {
    fail("dst_type must not be DT_INT4, which only AscendQuant makes");
  }
  operation.set_output(operation.builder.cast(x.id, engine_type(type)), {.format = x.format});
}

void relu(Operation& operation) {
  const Operand x = operation.input("x");
  operation.set_output(operation.builder.node(Op::Relu, {x.id}), x);
}

void relu6(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input("x");
  const std::vector<ValueId> operands = {x.id, builder.scalar(0, x.dtype),
                                         builder.scalar(6, x.dtype)};
  operation.set_output(builder.node(Op::Clip, operands), x);
}

void sigmoid(Operation& operation) {
  const Operand x = operation.input("x");
  operation.set_output(operation.builder.node(Op::Sigmoid, {x.id}), x);
}

void quantize(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input("x");
  const ge::DataType type = type_named(operation, "dst_type");
  if (type != ge::DT_INT8 && type != ge::DT_INT4) {
    fail("dst_type must be DT_INT8 or DT_INT4, got ", name_of(type));
  }

  const Rounding rounding = ascend::parse_round_mode(operation.text("round_mode"));
  const std::vector<ValueId> operands = {
      x.id, builder.scalar(operation.number("scale"), DType::float32),
      builder.scalar(operation.number("offset"), DType::float32)};
  const ValueId codes = builder.node(Op::AffineQuantize, operands,
                                     {{"rounding", static_cast<int64_t>(rounding)},
                                      {"squares_scale", flag_of(operation, "sqrt_mode")},
                                      {"four_bits", int64_t{type == ge::DT_INT4}}});
  operation.set_output(codes, {.format = x.format, .is_int4 = type == ge::DT_INT4});
}

// As a list of float32.
ValueId scales_in(Builder& builder, const Operand& scale) {
  const ValueId list = builder.node(Op::Reshape, {scale.id, builder.list({-1})});
  if (scale.dtype == DType::float16) {
    return builder.cast(list, DType::float32);
  }
  if (scale.dtype != DType::uint64) {
    fail(scale.name, " must have type uint64 or float16, got ", scale.dtype);
  }

  // The low half is a float32. Clients set bit 46 as a mark, and what the others do is not known.
  constexpr uint64_t known_bits = 0xFFFF'FFFF | uint64_t{1} << 46;
  const Tensor words = builder.data(list);
  for (const uint64_t word : std::span(static_cast<const uint64_t*>(words.data()), words.size())) {
    if ((word & ~known_bits) != 0) {
      fail(scale.name, " must have a float32 in its low 32 bits and no high bit but bit 46, got ",
           word);
    }
  }
  return builder.constant(View(words.storage(), DType::float32, words.shape(), Dims{2}));
}

void dequantize(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input("x").expect_type(DType::int32);
  const ge::DataType type = type_named(operation, "dtype");
  if (type != ge::DT_FLOAT && type != ge::DT_FLOAT16) {
    fail("dtype must be DT_FLOAT or DT_FLOAT16, got ", name_of(type));
  }

  ValueId scales = scales_in(builder, operation.input("deq_scale"));
  if (operation.flag("sqrt_mode")) {
    scales = builder.node(Op::Mul, {scales, scales});
  }

  const int64_t axis = channel_axis(axes_of(x.format), x.rank());
  const ValueId y = builder.node(Op::DequantizeLinear, {x.id, scales},
                                 {{"axis", axis}, {"output_dtype", engine_type(type)}});
  operation.set_output(operation.flag("relu_flag") ? builder.node(Op::Relu, {y}) : y, x);
}

struct Statistics {
  ValueId mean;
  ValueId variance;
};

// The population's variance, as float32, of a tensor whose channels are first.
Statistics statistics_of(Builder& builder, ValueId x) {
  Integers others = as_list(all_axes(builder.shape(x).size()));
  others.erase(others.begin() + 1);
  const ValueId axes = builder.list(others);

  const ValueId wide = builder.cast(x, DType::float32);
  const ValueId variance = builder.node(Op::ReduceVariance, {wide}, {{"axes", others}});
  return {builder.node(Op::ReduceMean, {wide, axes}, {{"keepdims", int64_t{0}}}),
          builder.node(Op::Squeeze, {variance, axes})};
}

Statistics normalize(Operation& operation, const Operand& x, Axes axes, bool measures_batch) {
  Builder& builder = operation.builder;
  const Dims order = channels_first_order(axes, x.expect_rank(2, max_rank).rank());
  const ValueId images = builder.transposed(x.id, order);
  const auto list = [&](std::string_view name) {
    return operation.input(name).expect_shape(x.shape[order[1]]).id;
  };

  const Statistics given =
      measures_batch ? statistics_of(builder, images) : Statistics{list("mean"), list("variance")};
  const ValueId y = builder.node(
      Op::BatchNormalization, {images, list("scale"), list("offset"), given.mean, given.variance},
      {{"epsilon", operation.number("epsilon")}});
  operation.set_output(builder.transposed(y, inverse_order(order)), x);
  return given;
}

void normalize_by_format(Operation& operation) {
  const Operand x = operation.input("x");
  normalize(operation, x, axes_of(x.format), /*measures_batch=*/false);
}

void batch_norm(Operation& operation) {
  const bool is_training = operation.flag("is_training");
  if (is_training && (operation.has_input("mean") || operation.has_input("variance"))) {
    fail("mean and variance are for inference, so is_training must be false");
  }
  if (is_training && operation.number("exponential_avg_factor") != 1) {
    fail("running statistics are not supported, so exponential_avg_factor must be 1");
  }

  const Statistics used =
      normalize(operation, operation.input("x"), operation.data_format(), is_training);
  operation.set_output(used.mean, {}, "batch_mean");
  operation.set_output(used.variance, {}, "batch_variance");
  operation.set_output(used.mean, {}, "reserve_space_1");
  operation.set_output(used.variance, {}, "reserve_space_2");
  operation.set_output(operation.builder.constant(ascend::zeros({0}, DType::float32)), {},
                       "reserve_space_3");
}

void add_mean(Operation& operation, ValueId axes) {
  const Operand x = operation.input("x");
  const Attributes settings = {
      {"keepdims", flag_of(operation, "keep_dims")},
      {"noop_with_empty_axes", flag_of(operation, "noop_with_empty_axes")}};
  operation.set_output(operation.builder.node(Op::ReduceMean, {x.id, axes}, settings),
                       operation.flag("keep_dims") ? x : Operand());
}

void mean(Operation& operation) {
  add_mean(operation, operation.indices("axes").id);
}

void mean_by_attribute(Operation& operation) {
  add_mean(operation, operation.builder.list(operation.list("axes")));
}

// The engine normalises along one axis, so several are moved to the end and merged.
ValueId joint_softmax(Builder& builder, ValueId x, const Dims& axes) {
  Dims order = all_axes(builder.shape(x).size());
  std::stable_partition(order.begin(), order.end(), [&](int64_t axis) {
    return std::find(axes.begin(), axes.end(), axis) == axes.end();
  });

  const ValueId moved = builder.transposed(x, order);
  const int64_t row_axes = order.size() - axes.size();
  const ValueId rows = builder.node(Op::Flatten, {moved}, {{"axis", row_axes}});
  const ValueId y = builder.node(
      Op::Reshape, {builder.node(Op::Softmax, {rows}), builder.node(Op::Shape, {moved})},
      {{"allowzero", int64_t{1}}});
  return builder.transposed(y, inverse_order(order));
}

void softmax(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input("x");
  const Integers& given = operation.list("axes");
  const Dims axes = with_context("axes", [&] { return distinct_axes(given, x.rank()); });
  if (axes.empty()) {
    fail("axes must not be empty");
  }

  const bool widens = operation.flag("half_to_float") && x.dtype == DType::float16;
  const ValueId logits = widens ? builder.cast(x.id, DType::float32) : x.id;
  operation.set_output(axes.size() == 1 ? builder.node(Op::Softmax, {logits}, {{"axis", axes[0]}})
                                        : joint_softmax(builder, logits, axes),
                       x);
}

void matrix_product(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x1 = operation.input_or_int4("x1").expect_rank(2, 2);
  const Operand x2 = operation.input_or_int4("x2").expect_rank(2, 2).expect_type(x1.dtype);
  checked_offset_x(operation, x1.dtype);

  const int64_t flips_x1 = flag_of(operation, "transpose_x1");
  const int64_t flips_x2 = flag_of(operation, "transpose_x2");
  if (x1.shape[1 - flips_x1] != x2.shape[flips_x2]) {
    fail("cannot multiply ", x1.shape, flips_x1 != 0 ? " transposed" : "", " by ", x2.shape,
         flips_x2 != 0 ? " transposed" : "");
  }

  const bool has_codes = x1.dtype == DType::int8;
  ValueId bias = no_value;
  if (operation.has_input("bias")) {
    const Operand given = operation.input("bias").expect_shape(x2.shape[1 - flips_x2]);
    bias = given.expect_type(has_codes ? DType::int32 : x1.dtype).id;
  }

  if (has_codes) {
    const ValueId a = builder.transposed(x1.id, {flips_x1, 1 - flips_x1});
    const ValueId b = builder.transposed(x2.id, {flips_x2, 1 - flips_x2});
    const ValueId sums = builder.node(Op::MatMulInteger, {a, b});
    operation.set_output(bias == no_value ? sums : builder.node(Op::Add, {sums, bias}));
  } else {
    operation.set_output(
        builder.node(Op::Gemm, {x1.id, x2.id, bias}, {{"transA", flips_x1}, {"transB", flips_x2}}));
  }
}

}  // namespace

std::span<const Lowering> arithmetic_lowerings() {
  static constexpr Lowering rows[] = {
      {"Add", add, Op::Add},
      {"AscendDequant", dequantize, Op::Cast, {}, "dtype"},
      {"AscendQuant", quantize, Op::Cast, {}, "dst_type"},
      {"BNInfer", normalize_by_format},
      {"BatchNorm", batch_norm},
      {"BiasAdd", bias_add},
      {"Cast", cast, Op::Cast, {}, "dst_type"},
      {"ClipByValue", clip_by_value, Op::Max},
      {"MatMul", matrix_product, Op::Gemm, Op::MatMulInteger},
      {"MatMulV2", matrix_product, Op::Gemm, Op::MatMulInteger},
      {"Mul", multiply, Op::Mul},
      {"ReduceMean", mean, Op::ReduceMean},
      {"ReduceMeanD", mean_by_attribute, Op::ReduceMean},
      {"Relu", relu},
      {"Relu6", relu6},
      {"Sigmoid", sigmoid},
      {"SoftmaxV2", softmax},
  };
  return rows;
}

}  // namespace stridewise::graph_mode
