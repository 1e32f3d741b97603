#include <atomic>
#include <thread>

#include "core/overlap.h"
#include "graph/network.h"
#include "graph/plan/plan.h"
#include "runtime/parallel.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// x -> Relu -> output, to be damaged.
Network one_relu() {
  Network net;
  net.output(net.node("Relu", {net.input("x")}));
  return net;
}

TEST(Compile, RefusesBadWiring) {
  Network net = one_relu();
  net.graph.nodes.push_back(net.graph.nodes[0]);
  EXPECT_REFUSED(net.compile(), "'v1' has more than one source");

  net = one_relu();
  net.graph.nodes[0].inputs = {net.graph.add_value("ghost")};
  EXPECT_REFUSED(net.compile(), "reads 'ghost', which nothing produces");

  net = one_relu();
  net.graph.nodes[0].inputs = {99};
  EXPECT_REFUSED(net.compile(), "a value that does not exist");

  net = one_relu();
  net.graph.nodes[0].outputs = {no_value};
  EXPECT_REFUSED(net.compile(), "has no output");

  net = one_relu();
  net.output(net.graph.add_value("ghost"));
  EXPECT_REFUSED(net.compile(), "nothing produces the output 'ghost'");

  net = one_relu();
  net.input("x");
  EXPECT_REFUSED(net.compile(), "two inputs called 'x'");

  net = one_relu();
  net.graph.nodes[0].inputs = {0, 0};
  EXPECT_REFUSED(net.compile().prepare_shapes({{"x", 1}}), "Relu has no such input");

  EXPECT_REFUSED(Network().compile(), "no outputs");
  EXPECT_REFUSED(one_relu().compile({.threads = -1}), "threads must be");
}

TEST(Compile, NamesANodeOnTheCycle) {
  Network net;
  const ValueId x = net.input("x");
  const ValueId looped = net.node("Add", {x, x});
  net.output(net.node("Sum", {looped, looped, looped}));
  net.graph.nodes[0].inputs[1] = looped;
  EXPECT_REFUSED(net.compile(), "cycle through node 'n0' (Add)");
}

TEST(Compile, SortsALongChainGivenBackwards) {
  constexpr int length = 100000;
  Network net;
  const ValueId one = net.number(1);
  ValueId value = net.feed("x", Tensor::of<float>({0}));
  for (int link = 0; link < length; ++link) {
    value = link % 100 == 0 ? net.node("Add", {value, one}) : net.node("Identity", {value});
  }
  net.output(value);
  std::reverse(net.graph.nodes.begin(), net.graph.nodes.end());
  EXPECT_THAT(to_vector<float>(net.compile().run(net.inputs)[0]), ElementsAre(length / 100));
}

TEST(Compile, FindsTheFaultsOfAStaticModel) {
  Network net;
  const ValueId x = net.input("x", DType::float32, {{{1, ""}, {2, ""}, {5, ""}}});
  net.output(net.node("Relu", {net.conv(x, {4, 3, 1})}));
  EXPECT_REFUSED(net.compile(), "node 'n0' (Conv): x of shape [1, 2, 5] has 2 channels");
}

TEST(Compile, FoldsConstantsAndDropsDeadNodes) {
  Network net;
  const ValueId x = net.feed("x", Tensor::full(5000, 1));
  net.node("Relu", {x});
  const ValueId three = net.node("Add", {net.constant(Tensor::full(5000, 1)), net.number(2)});
  net.output(net.node("Mul", {x, three}));
  EXPECT_THAT(net.checked_steps(), ElementsAre("Mul"));
  EXPECT_EQ(net.compile().run(net.inputs)[0].at(4999).as<float>(), 3);
}

TEST(Compile, LeavesHugeBroadcastsUnwritten) {
  Network net;
  const ValueId huge = net.list({1 << 20, 1 << 20});
  const ValueId ones = net.node("Expand", {net.number(1), huge});
  net.output(net.node("Slice", {ones, net.list({0, 0}), net.list({1, 2})}));
  net.output(net.node("Shape", {net.node("ConstantOfShape", {huge})}));

  const std::vector<Tensor> outputs = net.compile().run({});
  EXPECT_EQ(to_string(outputs[0]), "[[1, 1]]");
  EXPECT_THAT(to_vector<int64_t>(outputs[1]), ElementsAre(1 << 20, 1 << 20));
}

TEST(Program, SaysWhatItExpects) {
  Network net;
  net.output(net.node("Relu", {net.input("x", DType::float32, {{{{}, "batch"}, {3, ""}}})}));
  const graph::Program program = net.compile();
  const Tensor x = net.uniform({2, 3});

  EXPECT_REFUSED(program.run({{"y", x}}), "no input called 'y'; it expects x: float32[batch, 3]");
  EXPECT_REFUSED(program.run({}), "'x' is missing; the model expects x: float32[batch, 3]");
  EXPECT_REFUSED(program.run({{"x", x.reshape({3, 2})}}),
                 "has shape [3, 2], but the model expects x: float32[batch, 3]");
  EXPECT_REFUSED(program.run({{"x", x.reshape({2, 3, 1})}}), "has shape [2, 3, 1]");
  EXPECT_REFUSED(program.run({{"x", Tensor::empty({2, 3}, DType::int8)}}), "has type int8, but");
  EXPECT_REFUSED(program.prepare_shapes(), "a shape must be given");
  EXPECT_EQ(program.prepare_shapes({{"x", {7, 3}}})[0].shape, (Dims{7, 3}));
}

TEST(Program, KeysPlansOnTheValuesThatDecideShapes) {
  Network net;
  const ValueId pads = net.node("Neg", {net.input("crops", DType::int64)});
  net.output(net.node("Pad", {net.input("x"), pads}));
  const graph::Program program = net.compile();

  const Tensor x = Tensor::of<float>({1, 2, 3});
  const Tensor crops = Tensor::of<int64_t>({-1, 0});
  const Model::Inputs inputs = {{"x", x}, {"crops", crops}};
  const auto first = last_plan(program, inputs);
  EXPECT_THAT(to_vector<float>(program.run(inputs)[0]), ElementsAre(0, 1, 2, 3));

  // The same memory, and the same output shape.
  crops.set(0, 0);
  crops.set(1, -1);
  EXPECT_THAT(to_vector<float>(program.run(inputs)[0]), ElementsAre(1, 2, 3, 0));

  const Tensor other = Tensor::of<float>({4, 5, 6});
  EXPECT_EQ(last_plan(program, {{"x", other}, {"crops", Tensor::of<int64_t>({-1, 0})}}), first);
  EXPECT_EQ(program.prepare_shapes({{"x", 3}, {"crops", 2}})[0].shape, Dims{unknown_size});
}

TEST(Program, DoesShapeArithmeticOncePerPlan) {
  Network net;
  const ValueId x = net.feed("x", net.uniform({2, 3, 4}));
  const ValueId batch = net.node("Shape", {net.node("Relu", {x})}, {{"end", int64_t{1}}});
  const ValueId shape = net.node("Concat", {batch, net.list({-1})}, {{"axis", int64_t{0}}});
  net.output(net.node("Reshape", {net.node("Neg", {x}), shape}));

  EXPECT_THAT(net.checked_steps(), ElementsAre("Neg"));
  EXPECT_EQ(net.compile().prepare_shapes({{"x", {5, 1, 7}}})[0].shape, (Dims{5, 7}));
}

TEST(Program, ForgetsOldPlans) {
  const graph::Program program = one_relu().compile();
  const std::weak_ptr<const graph::Plan> first = last_plan(program, {{"x", Tensor::empty(1)}});
  EXPECT_FALSE(first.expired());
  for (int64_t size = 2; size < 100; ++size) {
    program.prepare_shapes({{"x", size}});
  }
  EXPECT_TRUE(first.expired());
}

TEST(Program, PlansForItsOwnThreadCount) {
  const Tensor x = Tensor::empty(1);
  const graph::Program following = one_relu().compile();
  const graph::Program fixed = one_relu().compile({.threads = 3});

  set_num_threads(1);
  const auto followed = last_plan(following, {{"x", x}});
  const auto kept = last_plan(fixed, {{"x", x}});
  EXPECT_EQ(num_threads(), 1);

  set_num_threads(2);
  EXPECT_NE(last_plan(following, {{"x", x}}), followed);
  EXPECT_EQ(last_plan(fixed, {{"x", x}}), kept);
  {
    const ThreadLimit limit(5);
    EXPECT_EQ(num_threads(), 5);
    std::thread([] { EXPECT_EQ(num_threads(), 2); }).join();
  }
  set_num_threads(0);
}

TEST(Program, GivesEachOutputMemoryOfItsOwn) {
  Network net;
  const ValueId x = net.feed("x", Tensor::of<float>({1, -2, 3, -4}).reshape({2, 2}));
  const ValueId negated = net.node("Neg", {x});
  for (const ValueId output : {x, net.number(7), negated, negated, net.node("Transpose", {negated}),
                               net.node("Identity", {x})}) {
    net.output(output);
  }
  const graph::Program program = net.compile();

  for (int repeat = 0; repeat < 2; ++repeat) {
    const std::vector<Tensor> outputs = program.run(net.inputs);
    std::vector<std::string> texts;
    for (const Tensor& output : outputs) {
      EXPECT_TRUE(output.is_contiguous());
      EXPECT_FALSE(overlap(output, net.inputs.at("x")));
      texts.push_back(to_string(output));
      copy_into(output, Tensor::full(output.shape(), 0));
    }
    EXPECT_THAT(texts,
                ElementsAre("[[1, -2], [3, -4]]", "7", "[[-1, 2], [-3, 4]]", "[[-1, 2], [-3, 4]]",
                            "[[-1, -3], [2, 4]]", "[[1, -2], [3, -4]]"));
  }
}

TEST(Program, RunsOnEmptyTensors) {
  Network net;
  net.output(net.node("Relu", {net.conv(net.feed("x", Tensor::empty({0, 2, 5})), {4, 2, 3})}));
  EXPECT_THAT(net.checked_steps(), IsEmpty());
  EXPECT_EQ(net.compile().run(net.inputs)[0].shape(), (Dims{0, 4, 3}));
}

TEST(Program, RunsIntoAnyViews) {
  Network net;
  const ValueId x = net.input("x");
  net.output(net.node("Neg", {x}));
  net.output(net.node("Relu", {x}));
  const graph::Program program = net.compile();

  for (int trial = 0; trial < 50; ++trial) {
    const GuardedView input = net.random.input({2, 3, 4}, DType::float32);
    const GuardedView first = net.random.output({2, 3, 4}, DType::float32);
    const GuardedView second = net.random.output({2, 3, 4}, DType::float32);
    const auto first_before = storage_of(first);
    const auto second_before = storage_of(second);

    program.run_into({first, second}, {{"x", input}});
    const std::vector<Tensor> expected = program.run({{"x", copy(input)}});
    EXPECT_TRUE(wrote_exactly(first, expected[0], first_before));
    EXPECT_TRUE(wrote_exactly(second, expected[1], second_before));
  }

  const Tensor data = Tensor::full(4, 1);
  const Tensor out = Tensor::empty(4);
  const Model::Inputs inputs = {{"x", data}};
  EXPECT_REFUSED(program.run_into({out}, inputs), "got 1 outputs, but the run gives 2");
  EXPECT_REFUSED(program.run_into({out, Tensor::empty(5)}, inputs),
                 "'v2': out must have shape [4]");
  EXPECT_REFUSED(program.run_into({out, data}, inputs), "overlaps x");
  EXPECT_REFUSED(program.run_into({out, out}, inputs), "overlaps v1");
}

TEST(Program, LeavesOutputsUntouchedIfALateStepFails) {
  Network net;
  const ValueId x = net.feed("x", Tensor::of<float>({1, 2}));
  net.output(net.node("Neg", {x}));
  net.output(net.node("Gather", {x, net.feed("indices", Tensor::of<int64_t>({0, 2}))}));

  const Tensor outputs = Tensor::full(4, 9);
  const std::vector<MutableView> halves = {outputs.slice(0, {0, 2}), outputs.slice(0, {2, 4})};
  EXPECT_REFUSED(net.compile().run_into(halves, net.inputs), "node 'n1' (Gather)");
  EXPECT_THAT(to_vector<float>(outputs), ElementsAre(9, 9, 9, 9));
}

TEST(Program, ServesManyThreadsAtOnce) {
  Network net;
  const ValueId hidden = net.node("Relu", {net.conv(net.input("x"), {8, 3, 3, 3})});
  net.output(net.node("Add", {net.conv(hidden, {8, 8, 1, 1}), hidden}));

  // More shapes than plans are kept for.
  std::vector<Tensor> images;
  std::vector<std::vector<float>> expected;
  for (int64_t size = 3; size < 25; ++size) {
    images.push_back(net.uniform({1, 3, size, 9}));
    expected.push_back(to_vector<float>(net.compile().run({{"x", images.back()}})[0]));
  }

  const graph::Program program = net.compile();
  std::atomic<int> wrong = 0;
  const auto work = [&](uint64_t seed) {
    Random random(seed);
    for (int repeat = 0; repeat < 200; ++repeat) {
      const int64_t pick = random.between(0, std::ssize(images) - 1);
      wrong += to_vector<float>(program.run({{"x", images[pick]}})[0]) != expected[pick] ? 1 : 0;
    }
  };
  {
    const std::jthread threads[] = {std::jthread(work, 1), std::jthread(work, 2),
                                    std::jthread(work, 3), std::jthread(work, 4)};
  }
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace stridewise::testing
