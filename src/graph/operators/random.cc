// Operators that draw random numbers. Each node has a stream of its own, which its plans share.

#include "ops/signal/random.h"

#include <bit>

#include "graph/operators/composed.h"

namespace stridewise::graph {
namespace {

struct RandomAttributes {
  SharedStream stream;
  std::optional<DType> dtype{};
  Distribution distribution{};
  Dims shape{};  // Or for Multinomial, how many classes to draw.
};

RandomAttributes read_random(AttributeReader& attributes) {
  const std::optional<float> seed = attributes.find<float>("seed");
  return {std::make_shared<RandomStream>(
              seed ? std::optional<uint64_t>(std::bit_cast<uint32_t>(*seed)) : std::nullopt),
          attributes.find<DType>("dtype")};
}

RandomAttributes read_normal(AttributeReader& attributes) {
  RandomAttributes given = read_random(attributes);
  given.distribution = {true, attributes.get<float>("scale", 1), attributes.get<float>("mean", 0)};
  return given;
}

RandomAttributes read_uniform(AttributeReader& attributes) {
  RandomAttributes given = read_random(attributes);
  const double low = attributes.get<float>("low", 0);
  given.distribution = {false, attributes.get<float>("high", 1) - low, low};
  return given;
}

template <auto Read>
RandomAttributes with_shape(AttributeReader& attributes) {
  RandomAttributes given = Read(attributes);
  given.shape = attributes.require<Integers>("shape");
  return given;
}

RandomAttributes read_multinomial(AttributeReader& attributes) {
  RandomAttributes given = read_random(attributes);
  given.shape = {attributes.get<int64_t>("sample_size", 1)};
  return given;
}

Placeholder compose_draw(NodeComposer& node, const RandomAttributes& given) {
  const NodePlanner& planner = node.planner;
  real_type({planner.output_type(0), {}, {}}, "the output");
  return draw(node, given.stream, planner.has_input(0) ? planner.input(0).shape : given.shape,
              given.distribution);
}

Placeholder compose_bernoulli(NodeComposer& node, const RandomAttributes& given) {
  return draw_flags(node, given.stream, node.input(0));
}

Placeholder compose_multinomial(NodeComposer& node, const RandomAttributes& given) {
  return draw_classes(node, given.stream, node.input(0), given.shape[0]);
}

PartialShape stated_shape(const Inference& node, int /*output*/) {
  const Dims& shape = node.options<RandomAttributes>().shape;
  element_count(shape);
  return shape;
}

RandomAttributes read_dropout(AttributeReader& attributes) {
  return {std::make_shared<RandomStream>(attributes.find<int64_t>("seed"))};
}

// Outside training it is no more random than an Identity.
void plan_dropout(NodePlanner& planner, const RandomAttributes& given) {
  const auto setting = [&](int index, double fallback) {
    return planner.has_input(index) ? planner.scalar(index).as<double>() : fallback;
  };
  NodeComposer node(planner);
  const Placeholder x = node.input(0);
  const bool trains = setting(2, 0) != 0 && setting(1, 0.5) != 0;
  const auto [kept, mask] =
      trains ? drop_out(node, given.stream, x, setting(1, 0.5))
             : DroppedOut{x, node.scalar(true, DType::boolean).broadcast_to(x.shape)};
  node.set_output(0, kept);
  node.set_output(1, mask);
  std::move(node).finish(trains);
}

template <TypeRule Fallback>
constexpr TypeRule random_type = stated_or<RandomAttributes, Fallback>;

template <auto Read>
constexpr Operator drawn(Op op, std::string_view name) {
  return {op,           name,
          {},           composed<compose_draw, with_shape<Read>>(),
          stated_shape, random_type<always<DType::float32>>,
          is_random};
}

template <auto Read>
constexpr Operator drawn_like(Op op, std::string_view name) {
  return {op,
          name,
          {measured},
          composed<compose_draw, Read>(),
          shape_of_first,
          random_type<type_of_first>,
          is_random};
}

constexpr Operator random_rows[] = {
    drawn<read_normal>(Op::RandomNormal, "RandomNormal"),
    drawn<read_uniform>(Op::RandomUniform, "RandomUniform"),
    drawn_like<read_normal>(Op::RandomNormalLike, "RandomNormalLike"),
    drawn_like<read_uniform>(Op::RandomUniformLike, "RandomUniformLike"),
    {Op::Bernoulli,
     "Bernoulli",
     {"x"},
     composed<compose_bernoulli, read_random>(),
     shape_of_first,
     random_type<type_of_first>,
     is_random},
    {.op = Op::Dropout,
     .name = "Dropout",
     .inputs = {"x", shaping("ratio").optional(), shaping("training_mode").optional()},
     .implementation = planned<plan_dropout, read_dropout>(),
     .type = first_and_others<type_of_first, always<DType::boolean>>,
     .traits = keeps_order,
     .most_outputs = 2},
    {Op::Multinomial,
     "Multinomial",
     {"x"},
     composed<compose_multinomial, read_multinomial>(),
     keeping_sizes<1>,
     random_type<always<DType::int32>>,
     is_random},
};

}  // namespace

std::span<const Operator> random_operators() {
  return random_rows;
}

}  // namespace stridewise::graph
