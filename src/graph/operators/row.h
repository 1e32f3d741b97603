// The words in which rows are written. graph/ir/schema.h says what a row holds.

#pragma once

#include <type_traits>

#include "graph/ir/inference.h"
#include "graph/operators/planner.h"

namespace stridewise::graph {

constexpr InputPort optional(const char* name) {
  return InputPort(name).optional();
}

constexpr InputPort used_as(Use use, InputPort port) {
  port.use = use;
  return port;
}

constexpr InputPort shaping(InputPort port) {
  return used_as(Use::shaping, port);
}

inline constexpr InputPort measured = used_as(Use::measure, "x");

/// `Plan` takes a `NodePlanner` and, if there is a `Read`, what that makes of the attributes.
template <auto Plan, auto Read = nullptr>
constexpr Implementation planned() {
  if constexpr (std::is_null_pointer_v<decltype(Read)>) {
    return {.plan = Plan};
  } else {
    using Options = std::invoke_result_t<decltype(Read), AttributeReader&>;
    static_assert(std::is_class_v<Options>, "GCC would export the type_info of an enumeration");
    return {
        .read = [](AttributeReader& attributes) -> std::any { return Read(attributes); },
        .plan = [](NodePlanner& planner) { Plan(planner, planner.node().options_as<Options>()); }};
  }
}

/// The `Read` of an operator whose nodes get their options from the pass that makes them.
template <class Options>
Options from_a_pass(AttributeReader& /*attributes*/) {
  return {};
}

/// The options of an operator whose only attribute is an axis.
struct AxisOption {
  int64_t axis;
};

template <int64_t Default>
AxisOption read_axis(AttributeReader& attributes) {
  return {attributes.get<int64_t>("axis", Default)};
}

template <class Options>
int64_t* axis_in(std::any& options) {
  return &std::any_cast<Options&>(options).axis;
}

// Rules for types.

template <int Index>
DType type_of(const Inference& node, int /*output*/) {
  return node.input(Index).dtype;
}

template <DType Type>
DType always(const Inference& /*node*/, int /*output*/) {
  return Type;
}

template <TypeRule First, TypeRule Others>
DType first_and_others(const Inference& node, int output) {
  return (output == 0 ? First : Others)(node, output);
}

/// The type that the options state in `dtype`.
template <class Options, TypeRule Fallback>
DType stated_or(const Inference& node, int output) {
  const std::optional<DType> stated = node.options<Options>().dtype;
  return stated ? *stated : Fallback(node, output);
}

// Rules for shapes.

inline PartialShape any_shape(const Inference& /*node*/, int /*output*/) {
  return std::nullopt;
}

template <int Rank>
PartialShape of_rank(const Inference& /*node*/, int /*output*/) {
  return unknown_sizes(Rank);
}

template <int Index>
PartialShape shape_of(const Inference& node, int /*output*/) {
  return node.input(Index).shape;
}

/// For a rule that can say nothing unless the first input's rank is known.
template <PartialShape (*Rule)(const Inference& node, Dims x)>
PartialShape from_first(const Inference& node, int /*output*/) {
  const PartialShape x = node.input(0).shape;
  return x ? Rule(node, *x) : std::nullopt;
}

/// The first input's rank, and its first `Kept` sizes.
template <int Kept>
PartialShape keeping_sizes(const Inference& node, int /*output*/) {
  PartialShape shape = node.input(0).shape;
  for (int axis = Kept; shape && axis < shape->size(); ++axis) {
    (*shape)[axis] = unknown_size;
  }
  return shape;
}

/// The shape that an input lists. Its length alone tells the rank.
inline PartialShape listed_shape(const Inference& node, int index) {
  if (std::optional<Dims> sizes = node.integers(index)) {
    std::ranges::replace_if(
        *sizes, [](int64_t size) { return size < 0; }, unknown_size);
    return sizes;
  }
  const std::optional<int64_t> rank = node.length(index);
  return rank && *rank <= max_rank ? PartialShape(unknown_sizes(*rank)) : std::nullopt;
}

/// An unknown size that meets a 4 is 1 or 4, and either gives 4. One that meets a 1 stays unknown.
inline Dims broadcast_partial(Dims first, Dims second) {
  if (first.size() < second.size()) {
    std::swap(first, second);
  }
  for (int axis = 0; axis < second.size(); ++axis) {
    int64_t& size = first[first.size() - second.size() + axis];
    size = size == 1 || (size == unknown_size && second[axis] != 1) ? second[axis] : size;
  }
  return first;
}

inline PartialShape broadcast_inputs(const Inference& node, int /*output*/) {
  Dims shape;
  for (int index = 0; index < node.input_count(); ++index) {
    const PartialShape operand = node.input(index).shape;
    if (!operand) {
      return std::nullopt;
    }
    shape = broadcast_partial(shape, *operand);
  }
  return shape;
}

}  // namespace stridewise::graph
