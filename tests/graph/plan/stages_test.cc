#include <set>

#include "graph/network.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;
using Kind = graph::Stage::Kind;

std::vector<Kind> kinds_of(const graph::Preview& preview) {
  std::vector<Kind> kinds;
  for (const graph::StagePreview& stage : preview.stages) {
    kinds.push_back(stage.stage->kind);
  }
  return kinds;
}

// Picks a convolution's outputs that are above a threshold, and counts them.
struct Picker : Network {
  Picker() {
    const ValueId y =
        node("Reshape", {conv(feed("x", uniform({1, 3, 9, 9})), {4, 3, 3, 3}), list({-1})});
    const ValueId found = node("NonZero", {node("Greater", {y, feed("threshold", threshold)})});
    const ValueId picked = node("Gather", {y, found});
    output(node("Reshape", {picked, node("Shape", {picked}, {{"start", int64_t{1}}})}));
    output(y);
  }

  Tensor threshold = Tensor::full({}, 0);
};

TEST(Stages, PlanWhatComesBeforeADynamicOperatorOnce) {
  const Picker net;
  const graph::Program program = net.compile();
  const graph::Preview preview = program.preview(net.inputs);
  EXPECT_THAT(kinds_of(preview),
              ElementsAre(Kind::shaped_by_shapes, Kind::dynamic, Kind::shaped_by_shapes));

  // Far more counts than a stage keeps plans for.
  std::set<int64_t> counts;
  for (int step = 0; step < 100; ++step) {
    const float threshold = 0.1F * step - 5;
    net.threshold.set({}, threshold);
    const std::vector<Tensor> outputs = program.run(net.inputs);
    std::vector<float> expected = to_vector<float>(outputs[1]);
    std::erase_if(expected, [&](float value) { return value <= threshold; });
    ASSERT_EQ(to_vector<float>(outputs[0]), expected);
    counts.insert(outputs[0].size());
  }
  EXPECT_GT(counts.size(), 32);
  EXPECT_EQ(program.preview(net.inputs).stages[0].plan, preview.stages[0].plan);
}

TEST(Stages, KeepNoDataButTheValuesThatShapeANode) {
  Network net;
  const ValueId x = net.feed("x", Tensor::of<float>({1, 2, 3, 0, 0}));
  const ValueId length = net.node("Cast", {net.node("ReduceMax", {x})}, {{"to", DType::int64}});
  net.output(net.node("Neg", {net.node("Slice", {x, net.list({0}), length})}));
  const graph::Program program = net.compile();

  const graph::Preview first = program.preview(net.inputs);
  EXPECT_THAT(kinds_of(first),
              ElementsAre(Kind::shaped_by_shapes, Kind::shaped_by_data, Kind::shaped_by_shapes));
  EXPECT_EQ(first.outputs[0].shape, Dims{3});

  const Tensor other = Tensor::of<float>({3, 1, 0, 2, 2});
  const graph::Preview second = program.preview({{"x", other}});
  for (size_t stage = 0; stage < first.stages.size(); ++stage) {
    EXPECT_EQ(second.stages[stage].plan, first.stages[stage].plan);
  }
  EXPECT_THAT(to_vector<float>(program.run({{"x", other}})[0]), ElementsAre(-3, -1, 0));
  EXPECT_EQ(program.prepare_shapes({{"x", 5}})[0].shape, Dims{unknown_size});
}

TEST(Stages, PrepareRunsOnlyWhatDecidesAShape) {
  Network net;
  const ValueId picked = net.node("Gather", {net.feed("x", Tensor::of<float>({1, 2})),
                                             net.feed("indices", Tensor::of<int64_t>({7}))});
  net.output(net.node(
      "Pad", {picked, net.node("Neg", {net.feed("crops", Tensor::of<int64_t>({-1, -2}))})}));
  EXPECT_EQ(net.compile().prepare(net.inputs)[0].shape, Dims{4});
  EXPECT_REFUSED(net.compile().run(net.inputs), "(Gather)");
}

TEST(Stages, AShapeThatFollowsFromShapesMakesNoCut) {
  Network net;
  const ValueId x = net.feed("x", net.uniform({2, 3}));
  net.output(net.node("Expand", {net.node("ReduceSum", {x}), net.node("Shape", {x})}));
  EXPECT_EQ(net.compile().preview(net.inputs).stages.size(), 1);
}

TEST(Stages, PassATensorOnInItsOwnLayout) {
  Network net;
  const ValueId y = net.conv(net.feed("x", net.uniform({4, 3, 5, 5})), {8, 3, 1, 1});
  const ValueId images = net.node("NonZero", {net.feed("wanted", Tensor::of<float>({1, 0, 1, 0}))});
  net.output(net.node("GlobalMaxPool", {net.node("Gather", {y, net.node("Squeeze", {images})})}));

  std::vector<std::string> types;
  for (const LayerProfile& step : net.compile().profile(net.inputs)) {
    types.push_back(step.type);
  }
  EXPECT_THAT(types, ElementsAre("Conv", "NonZero", "Gather", "GlobalMaxPool"));
}

TEST(Stages, LeaveOutputsUntouchedIfOneTurnsOutToHaveAnotherSize) {
  const Picker net;
  const graph::Program program = net.compile();
  const std::vector<Tensor> expected = program.run(net.inputs);
  const Tensor picked = Tensor::full(expected[0].shape(), 9);
  const Tensor all = Tensor::full(expected[1].shape(), 9);

  net.threshold.set({}, 1);
  EXPECT_REFUSED(program.run_into({picked, all}, net.inputs), "out must have shape");
  EXPECT_EQ(to_vector<float>(all), std::vector<float>(all.size(), 9));

  net.threshold.set({}, 0);
  program.run_into({picked, all}, net.inputs);
  EXPECT_EQ(to_vector<float>(picked), to_vector<float>(expected[0]));
  EXPECT_EQ(to_vector<float>(all), to_vector<float>(expected[1]));
}

TEST(Stages, LetTheCallerEndARunBeforeAnyStep) {
  const Picker net;
  const graph::Program program = net.compile();
  const std::vector<Tensor> expected = program.run(net.inputs);
  int calls = 0;
  program.run(net.inputs, {[&] { ++calls; }});
  EXPECT_EQ(calls, program.profile(net.inputs).size());

  for (int allowed = 0; allowed < calls; ++allowed) {
    const Tensor picked = Tensor::full(expected[0].shape(), 9);
    const Tensor all = Tensor::full(expected[1].shape(), 9);
    const auto stop = [left = allowed]() mutable {
      if (left-- == 0) {
        throw std::out_of_range("stop");
      }
    };
    EXPECT_THROW(program.run_into({picked, all}, net.inputs, {stop}), std::out_of_range);
    EXPECT_EQ(picked.at(0).as<float>(), 9);
    EXPECT_EQ(all.at(0).as<float>(), 9);
  }
  EXPECT_EQ(to_vector<float>(program.run(net.inputs)[0]), to_vector<float>(expected[0]));
}

}  // namespace
}  // namespace stridewise::testing
