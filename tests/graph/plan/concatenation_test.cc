#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

// Beside each value it keeps the data, which comes from running that node alone.
class Joins : public Network {
 public:
  struct Known {
    ValueId id;
    Tensor data;
  };

  explicit Joins(uint64_t seed = 1) : Network(seed) {}

  Known source(const Dims& shape, Layout layout = Layout::channels_last) {
    const Tensor data = copy(uniform(shape), layout);
    return {feed("x" + std::to_string(inputs.size()), data), data};
  }

  Known apply(const std::string& type, const std::vector<Known>& operands,
              const AttributeList& attributes = {}) {
    std::vector<ValueId> ids;
    std::vector<std::optional<View>> views;
    for (const Known& operand : operands) {
      ids.push_back(operand.id);
      views.emplace_back(operand.data);
    }
    return {node(type, ids, attributes), run_node(type, views, attributes)[0]};
  }

  Known result(int64_t channels, Layout layout = Layout::channels_last) {
    return apply("Neg", {source({2, channels, 3, 5}, layout)});
  }

  Known join(const std::vector<Known>& parts, int64_t axis = 1) {
    return apply("Concat", parts, {{"axis", axis}});
  }

  Known fixed(const Tensor& data) { return {constant(data), data}; }

  Known slice(const Known& x, int64_t axis, int64_t start, int64_t stop) {
    return apply("Slice", {x, fixed(Tensor::of({start})), fixed(Tensor::of({stop})),
                           fixed(Tensor::of({axis}))});
  }

  // Makes these the outputs, and expects their data.
  std::vector<std::string> steps_to(const std::vector<Known>& results) {
    for (const Known& wanted : results) {
      output(wanted.id);
    }
    const graph::Program program = compile();
    const std::vector<Tensor> actual = program.run(inputs);
    for (size_t index = 0; index < results.size(); ++index) {
      EXPECT_TRUE(is_close(actual[index], results[index].data, 1e-5, 0.1)) << "output " << index;
    }
    return step_types(program, inputs);
  }
};

using Known = Joins::Known;

TEST(Concatenation, HasItsPartsWrittenInPlace) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    Joins net;
    const Known whole = net.join({net.result(16, layout), net.result(19, layout)});
    EXPECT_THAT(net.steps_to({whole}), ElementsAre("Neg", "Neg"));
  }
}

TEST(Concatenation, NestsInAnother) {
  Joins net;
  const Known inner = net.join({net.result(16), net.result(17)});
  EXPECT_THAT(net.steps_to({net.join({net.result(33), inner}, 2), inner}), Not(Contains("Concat")));
}

TEST(Concatenation, GrowsAsInADenseBlock) {
  Joins net;
  std::vector<Known> features = {net.result(16)};
  for (int layer = 0; layer < 3; ++layer) {
    const Known w = net.fixed(net.uniform({16, 16 * std::ssize(features), 1, 1}));
    features.push_back(net.apply("Conv", {net.join(features), w}));
  }
  EXPECT_THAT(net.steps_to({net.join(features)}), ElementsAre("Neg", "Conv", "Conv", "Conv"));
}

TEST(Concatenation, IsCopiedWhereSizesAreOpenAndTheCopyIsNegligible) {
  const auto steps_beside = [](int64_t filters, bool has_open_sizes) {
    Joins net;
    const Known whole = net.join({net.result(16), net.result(16)});
    const Known y = net.apply(
        "Conv", {net.source({1, 64, 16, 16}), net.fixed(net.uniform({filters, 64, 1, 1}))});
    for (graph::Terminal& input : net.graph.inputs) {
      std::vector<Dimension> sizes;
      for (const int64_t size : net.inputs.at(input.port.name).shape()) {
        sizes.push_back({size, ""});
      }
      input.port.shape = has_open_sizes ? std::nullopt : std::optional(sizes);
    }
    return net.steps_to({whole, y});
  };
  EXPECT_THAT(steps_beside(512, /*has_open_sizes=*/true), Contains("Concat"));
  EXPECT_THAT(steps_beside(512, /*has_open_sizes=*/false), Not(Contains("Concat")));
  EXPECT_THAT(steps_beside(16, /*has_open_sizes=*/true), Not(Contains("Concat")));
}

TEST(Concatenation, TakesBackThePiecesOfATensor) {
  Joins net;
  const Known both = net.result(32);
  const Known second = net.slice(both, 1, 16, 32);
  const Known whole = net.join({net.slice(both, 1, 0, 16), second, net.apply("Abs", {second})});
  EXPECT_THAT(net.steps_to({whole}), ElementsAre("Neg", "Abs"));
}

TEST(Concatenation, CopiesWhatCannotLieInIt) {
  const auto copies = [](const auto& parts_of) {
    Joins net;
    const Known y = net.result(32);
    EXPECT_THAT(net.steps_to({net.join(parts_of(net, y)), y}), Contains("Concat"));
  };
  copies([](Joins& /*net*/, const Known& y) { return std::vector{y, y}; });
  copies([](Joins& net, const Known& y) { return std::vector{net.source({2, 16, 3, 5}), y}; });
  copies([](Joins& net, const Known& y) { return std::vector{y, net.result(3)}; });
  copies([](Joins& net, const Known& y) {
    return std::vector{y, net.result(16, Layout::row_major)};
  });
  copies([](Joins& net, const Known& y) {
    return std::vector{net.slice(y, 1, 16, 32), net.slice(y, 1, 0, 16)};
  });
}

TEST(Concatenation, LeavesTheOutputOfAFailedRunUntouched) {
  Joins net;
  const Known x = net.source(16);
  const Tensor indices = Tensor::full(16, 16, DType::int64);
  const ValueId first = net.node("Neg", {x.id});
  const ValueId second = net.node("Gather", {x.id, net.feed("indices", indices)});
  net.output(net.node("Concat", {first, second}, {{"axis", int64_t{0}}}));

  const Tensor out = Tensor::full(32, 7);
  EXPECT_REFUSED(net.compile().run_into({out}, net.inputs), "out of range");
  EXPECT_THAT(to_vector<float>(out), ::testing::Each(7));
}

// Each of these keeps every size but that of the channels.
Known grow(Joins& net, const std::vector<Known>& values) {
  const auto any = [&] { return values[net.random.between(0, std::ssize(values) - 1)]; };
  const Known x = net.random.one_in(2) ? any() : values.back();
  const int64_t channels = x.data.shape()[1];
  const AttributeList window = {{"kernel_shape", Integers{3, 3}}, {"auto_pad", "SAME_UPPER"}};

  switch (channels > 100 ? 0 : net.random.between(0, 9)) {
    case 0:
      return net.apply("Conv",
                       {x, net.fixed(net.uniform({net.random.pick({3, 16, 20}), channels, 3, 3}))},
                       window);
    case 1:
      return net.apply(net.random.pick({"MaxPool", "AveragePool"}), {x}, window);
    case 2:
      return net.apply(net.random.pick({"Neg", "Softmax", "Identity"}), {x});
    case 3:
      return net.apply("Add", {x, net.apply("Abs", {x})});
    case 4:
      return net.apply("Transpose", {x}, {{"perm", Integers{0, 1, 3, 2}}});
    case 5: {
      const int axis = net.random.pick({1, 1, 2});
      const int64_t cut = net.random.between(0, x.data.shape()[axis]);
      return net.join({net.slice(x, axis, 0, cut), net.slice(x, axis, cut, INT64_MAX)}, axis);
    }
    case 6:
      return net.slice(x, 1, channels / 2, channels);
    case 7:
      return net.join({any(), x, any()});
    default:
      return net.join({x, any()});
  }
}

TEST(Concatenation, AgreesWithItsNodesRunOneByOneInRandomGraphs) {
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Joins net(seed);
    const Layout layout = net.random.pick({Layout::row_major, Layout::channels_last});
    std::vector<Known> values = {net.source({net.random.between(1, 2), 16, 3, 3}, layout)};
    for (int64_t count = net.random.between(3, 12); count > 0; --count) {
      values.push_back(grow(net, values));
    }
    net.steps_to({values.back(), values[net.random.between(1, std::ssize(values) - 1)]});
  }
}

TEST(ChannelShuffle, KeepsTheChannelsLast) {
  for (const int64_t groups : {2, 3, 4}) {
    Network net;
    const ValueId x = net.conv(net.feed("x", net.uniform({2, 3, 5, 7})), {60, 3, 1, 1});
    ValueId y = net.node("Reshape", {x, net.list({2, groups, 60 / groups, 5, 7})});
    y = net.node("Transpose", {y}, {{"perm", Integers{0, 2, 1, 3, 4}}});
    y = net.node("Reshape", {y, net.list({2, 60, 5, 7})});
    net.output(net.node("MaxPool", {y}, {{"kernel_shape", Integers{1, 1}}}));
    net.output(net.node("MaxPool", {x}, {{"kernel_shape", Integers{1, 1}}}));

    const graph::Program program = net.compile();
    const auto is_pool = [](const graph::PlannedStep& step) { return step.type == "MaxPool"; };
    const auto plan = last_plan(program, net.inputs);
    EXPECT_EQ(std::ranges::find_if(plan->steps, is_pool)->inputs[0].spec.strides[1], 1);

    const std::vector<Tensor> results = program.run(net.inputs);
    for (int64_t channel = 0; channel < 60; ++channel) {
      const int64_t source = channel % groups * (60 / groups) + channel / groups;
      EXPECT_TRUE(is_close(results[0].slice(1, {channel, channel + 1}),
                           results[1].slice(1, {source, source + 1}), 0));
    }
  }
}

}  // namespace
}  // namespace stridewise::testing
