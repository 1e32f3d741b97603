#include "graph/operators/elementwise_fusion.h"

#include <algorithm>
#include <cmath>

#include "core/dtype.h"

namespace stridewise::graph {
namespace {

bool is_narrow_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16;
}

// Whether the result and the inputs from `first` on have one type, which float32 holds.
bool computes_in_float32(const Graph& graph, const Node& node, int first = 0) {
  const DType dtype = graph.type(node.outputs[0]).dtype;
  return is_narrow_float(dtype) &&
         std::all_of(node.inputs.begin() + first, node.inputs.end(), [&](ValueId input) {
           return input == no_value || graph.type(input).dtype == dtype;
         });
}

bool reads_only(const Graph& graph, const Node& node, DType dtype) {
  return std::ranges::all_of(node.inputs,
                             [&](ValueId input) { return graph.type(input).dtype == dtype; });
}

// True and false are 1 and 0. Narrower floats are left out, since a formula does not round them.
std::optional<RowOperation> truth_operation(Binary function, const Graph& graph, const Node& node) {
  const auto& simd = kernels::table<kernels::MapKernels>();
  const auto of = [&](DType dtype, kernels::MapKernel kernel, int first = 0) {
    return reads_only(graph, node, dtype)
               ? std::optional(RowOperation{kernel, {node.inputs[first], node.inputs[1 - first]}})
               : std::nullopt;
  };
  switch (function) {
    case Binary::equal:
      return of(DType::float32, simd.equal);
    case Binary::less:
      return of(DType::float32, simd.less);
    case Binary::less_or_equal:
      return of(DType::float32, simd.less_or_equal);
    case Binary::greater:
      return of(DType::float32, simd.less, 1);
    case Binary::greater_or_equal:
      return of(DType::float32, simd.less_or_equal, 1);
    case Binary::logical_and:
      return of(DType::boolean, simd.multiply);
    case Binary::logical_or:
      return of(DType::boolean, simd.maximum);
    case Binary::logical_xor:
      return of(DType::boolean, simd.differ);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Activation> fused_relu(const Graph& /*graph*/, const Node& /*node*/) {
  return Activation::relu();
}

std::optional<Activation> fused_swish(const Graph& /*graph*/, const Node& node) {
  const bool is_silu = node.options_as<Unary>().alpha == 1;
  return is_silu ? std::optional(Activation{Activation::Kind::silu}) : std::nullopt;
}

std::optional<Activation> fused_gelu(const Graph& /*graph*/, const Node& node) {
  const bool is_exact = node.options_as<Unary>().kind == Unary::Kind::gelu;
  return is_exact ? std::optional(Activation{Activation::Kind::gelu}) : std::nullopt;
}

std::optional<Activation> fused_clip(const Graph& graph, const Node& node) {
  const auto bound = [&](int index, float fallback) {
    const Tensor* given = graph.constant(node.input(index));
    const bool is_number =
        given != nullptr && given->size() == 1 && is_floating_point(given->dtype());
    return node.input(index) == no_value ? fallback
           : is_number                   ? given->reshape({}).at({}).as<float>()
                                         : NAN;
  };
  const float lowest = bound(1, -INFINITY);
  const float highest = bound(2, INFINITY);
  return lowest <= highest ? std::optional(Activation::clip(lowest, highest)) : std::nullopt;
}

std::optional<RowOperation> unary_operation(const Graph& graph, const Node& node) {
  const auto& unary = node.options_as<Unary>();
  if (unary.kind == Unary::Kind::logical_not && reads_only(graph, node, DType::boolean)) {
    return RowOperation{kernels::table<kernels::MapKernels>().affine, node.inputs, {-1, 1}};
  }
  if (!computes_in_float32(graph, node) || unary.kind >= Unary::Kind::is_nan) {
    return std::nullopt;
  }
  const MapFunction function = unary.function(DType::float32);
  return function.compute == DType::float32
             ? std::optional(RowOperation{function.kernel, node.inputs, function.constants})
             : std::nullopt;
}

// A number becomes the kernel's constant where that changes no result.
std::optional<RowOperation> binary_operation(Binary function, const Graph& graph,
                                             const Node& node) {
  if (graph.type(node.outputs[0]).dtype == DType::boolean && node.inputs.size() == 2) {
    return truth_operation(function, graph, node);
  }
  if (node.inputs.size() != 2 || !computes_in_float32(graph, node) ||
      float_kernel(function) == nullptr) {
    return std::nullopt;
  }

  const auto& simd = kernels::table<kernels::MapKernels>();
  for (const int side : {1, 0}) {
    const std::optional<float> number = number_in(graph, node, node.inputs[side]);
    const std::vector<ValueId> x = {node.inputs[1 - side]};
    if (number && function == Binary::add) {
      return RowOperation{simd.affine, x, {1, *number}};
    }
    if (number && function == Binary::multiply) {
      return RowOperation{simd.affine, x, {*number, -0.0}};
    }
    if (number && function == Binary::subtract) {
      return RowOperation{simd.affine, x,
                          side == 1 ? MapConstants{1, -*number} : MapConstants{-1, *number}};
    }
    if (number && function == Binary::divide && side == 1) {
      return RowOperation{simd.over, x, {*number}};
    }
  }
  return RowOperation{float_kernel(function), node.inputs};
}

std::optional<RowOperation> prelu_operation(const Graph& graph, const Node& node) {
  // A formula would let the slope make the result larger.
  return number_in(graph, node, node.inputs[1]) ? binary_operation(Binary::prelu, graph, node)
                                                : std::nullopt;
}

std::optional<RowOperation> clip_operation(const Graph& graph, const Node& node) {
  const std::optional<Activation> clip = fused_clip(graph, node);
  if (!clip || !computes_in_float32(graph, node)) {
    return std::nullopt;
  }
  return RowOperation{
      kernels::table<kernels::MapKernels>().between, {node.inputs[0]}, {clip->alpha, clip->beta}};
}

std::optional<RowOperation> choice_operation(const Graph& graph, const Node& node) {
  if (graph.type(node.inputs[0]).dtype != DType::boolean || !computes_in_float32(graph, node, 1)) {
    return std::nullopt;
  }
  return RowOperation{kernels::table<kernels::MapKernels>().where, node.inputs};
}

// Loading the input does the work.
std::optional<RowOperation> cast_operation(const Graph& graph, const Node& node) {
  const DType source = graph.type(node.inputs[0]).dtype;
  if (graph.type(node.outputs[0]).dtype != DType::float32 ||
      !(is_narrow_float(source) || is_quantized(source) || source == DType::int32 ||
        source == DType::boolean)) {
    return std::nullopt;
  }
  return RowOperation{kernels::table<kernels::MapKernels>().affine, node.inputs, {1, -0.0}};
}

}  // namespace stridewise::graph
