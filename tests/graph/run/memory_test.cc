// This file replaces the global allocator with one that counts, so it has an executable to itself.

#include <atomic>
#include <cstdlib>

#include "graph/network.h"
#include "graph/plan/plan.h"
#include "runtime/memory.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

// Every tensor and vector passes through here, if only for its shared owner.
void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}

void operator delete(void* block) noexcept {
  std::free(block);
}

void operator delete(void* block, size_t /*bytes*/) noexcept {
  std::free(block);
}

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

template <class Body>
int64_t allocations_in(const Body& body) {
  const int64_t before = allocations;
  body();
  return allocations - before;
}

Network small_classifier() {
  Network net;
  const ValueId x = net.feed("x", net.uniform({2, 3, 20, 20}));
  const ValueId pads = net.feed("pads", Tensor::of<int64_t>({0, 0, 1, 1, 0, 0, 1, 1}));
  ValueId y = net.conv(net.node("Pad", {x, pads}, {{"mode", "reflect"}}), {16, 3, 3, 3});
  y = net.node("Relu", {net.batch_normalization(y, 16)});
  y = net.node("MaxPool", {y}, {{"kernel_shape", Integers{2, 2}}});
  y = net.node("Add", {y, net.conv(y, {16, 1, 1, 1}, {{"group", int64_t{16}}})});
  y = net.node("Concat", {y, net.node("Sigmoid", {y})}, {{"axis", int64_t{1}}});
  y = net.node("Flatten", {net.node("GlobalAveragePool", {y})});
  net.output(net.node("Softmax", {net.node("Gemm", {y, net.constant(net.uniform({32, 10}))})}));
  return net;
}

TEST(Memory, AWarmRunAllocatesOnlyItsOutputs) {
  const Network net = small_classifier();
  const graph::Program program = net.compile();
  const Tensor out = program.run(net.inputs)[0];

  const int64_t for_outputs = allocations_in([&] { std::vector{Tensor::empty(out.shape())}; });
  EXPECT_GT(for_outputs, 0);
  EXPECT_EQ(allocations_in([&] { program.run(net.inputs); }), for_outputs);

  const Tensor transposed = Tensor::empty({10, 2}).permute({1, 0});
  for (const std::vector<MutableView>& outputs : {std::vector<MutableView>{out}, {transposed}}) {
    program.run_into(outputs, net.inputs);
    EXPECT_EQ(allocations_in([&] { program.run_into(outputs, net.inputs); }), 0);
  }
}

TEST(Memory, AProductOfTwoInputsAllocatesNothing) {
  for (const auto& [type, dtype] : {std::pair("MatMul", DType::float32),
                                    {"MatMul", DType::float16},
                                    {"MatMulInteger", DType::uint8}}) {
    Network net;
    const ValueId a = net.feed("a", Tensor::full({3, 50, 40}, 1, dtype));
    const DType result = dtype == DType::uint8 ? DType::int32 : dtype;
    net.output(net.node(type, {a, net.feed("b", Tensor::full({3, 40, 60}, 2, dtype))}));
    net.graph.outputs[0].port.dtype = result;

    const graph::Program program = net.compile();
    const std::vector<MutableView> out = {Tensor::empty({3, 50, 60}, result)};
    program.run_into(out, net.inputs);
    EXPECT_EQ(allocations_in([&] { program.run_into(out, net.inputs); }), 0);
    EXPECT_EQ(out[0].at({2, 49, 59}).as<int>(), 80);
  }
}

TEST(Memory, ComposedOperatorsAllocateNothing) {
  Network net;
  ValueId y = net.node(
      "LSTM", {net.feed("x", net.uniform({5, 2, 3})), net.constant(net.uniform({1, 32, 3})),
               net.constant(net.uniform({1, 32, 8}))});
  y = net.node("Attention", {y, y, y});
  y = net.node("GridSample", {y, net.node("RandomUniform", {}, {{"shape", Integers{5, 3, 2, 2}}})});
  y = net.node("DFT",
               {net.node("Einsum", {y, y}, {{"equation", "abcd,abce->ade"}}), net.list({7})});
  net.output(net.node("TopK", {y, net.list({1})}));
  const graph::Program program = net.compile();

  const std::vector<MutableView> out = {program.run(net.inputs)[0]};
  program.run_into(out, net.inputs);
  EXPECT_EQ(allocations_in([&] { program.run_into(out, net.inputs); }), 0);
}

TEST(Memory, AModelKeepsNeitherItsInputsNorItsOutputs) {
  constexpr int64_t count = 1 << 20;
  Network net;
  net.output(net.node("Neg", {net.input("x")}));
  const graph::Program program = net.compile();

  release_cached_memory();
  program.run({{"x", Tensor::full(count, 1)}});
  EXPECT_GE(cached_bytes(), 2 * count * int64_t{sizeof(float)});
}

TEST(Memory, RepairingTilesAllocatesOnlyTheFirstTime) {
  Network net;
  const Tensor x = net.uniform({1, 64, 28, 28});
  x.set({0, 9, 9, 9}, 1e9);
  net.output(net.conv(net.feed("x", x), {64, 64, 3, 3}));

  const graph::Program program = net.compile();
  ASSERT_THAT(program.profile(net.inputs)[0].algorithm, ::testing::StartsWith("winograd"));
  const std::vector<MutableView> out = {Tensor::empty({1, 64, 26, 26})};
  program.run_into(out, net.inputs);
  EXPECT_EQ(allocations_in([&] { program.run_into(out, net.inputs); }), 0);
}

TEST(Memory, AChainTakesTurnsInTwoTensors) {
  Network net;
  ValueId value = net.feed("x", net.uniform(1024));
  for (int link = 0; link < 20; ++link) {
    value = net.node("Softmax", {value});
  }
  net.output(value);
  EXPECT_EQ(last_plan(net.compile(), net.inputs)->arena_bytes, 2 * 4096);
}

TEST(Memory, OnTwoThreadsEachKeepsItsHalfOfWhatTensorsShare) {
  Network net;
  ValueId value = net.feed("x", net.uniform({64, 16}));
  int64_t depth = 16;
  for (const int64_t columns : {96, 16, 32, 128, 64, 16, 48, 8}) {
    value = net.node("MatMul", {value, net.constant(net.uniform({depth, columns}))});
    depth = columns;
  }
  net.output(value);

  const auto plan = last_plan(net.compile({.threads = 2}), net.inputs);
  std::vector<graph::Storage> tensors;
  for (const graph::PlannedStep& step : std::span(plan->steps).first(7)) {
    tensors.push_back(plan->storages[step.outputs[0].storage]);
  }
  int sharing = 0;
  for (const graph::Storage& a : tensors) {
    for (const graph::Storage& b : tensors) {
      if (a.bytes < b.bytes && a.position < b.position + b.bytes &&
          b.position < a.position + a.bytes) {
        EXPECT_EQ(a.position + a.bytes / 2, b.position + b.bytes / 2);
        ++sharing;
      }
    }
  }
  EXPECT_GT(sharing, 2);
}

TEST(Memory, SmallTensorsThatLiveLongDoNotEachKeepALargeOnesRoom) {
  constexpr int64_t large = 1 << 18;
  Network net;
  const ValueId x = net.feed("x", net.uniform(large));
  std::vector<ValueId> peaks(20);
  for (ValueId& peak : peaks) {
    peak = net.node("ReduceMax", {net.node("Softmax", {net.node("Softmax", {x})})});
  }
  net.output(net.node("Concat", peaks, {{"axis", int64_t{0}}}));
  EXPECT_LT(last_plan(net.compile({.threads = 2}), net.inputs)->arena_bytes, 5 * large * 4);
}

TEST(Memory, ElementwiseStepsOverwriteWhatNothingElseReads) {
  Network net;
  ValueId value = net.feed("x", Tensor::full(1024, 3));
  for (int link = 0; link < 20; ++link) {
    value = net.node("Neg", {value});
  }
  net.output(net.node("Neg", {net.node("Mul", {value, value})}));
  EXPECT_EQ(last_plan(net.compile(), net.inputs)->arena_bytes, 4096);
  EXPECT_THAT(to_vector<float>(net.compile().run(net.inputs)[0]), ::testing::Each(-9));
}

TEST(Memory, AnInputThatIsAlsoReadThroughAnotherViewIsNotOverwritten) {
  Network net;
  const Tensor x = net.uniform({70, 70});
  const ValueId y = net.node("Neg", {net.feed("x", x)});
  net.output(net.node("Neg", {net.node("Add", {y, net.node("Transpose", {y})})}));
  EXPECT_TRUE(
      is_close(net.compile().run(net.inputs)[0], run_node("Add", {x, x.permute({1, 0})})[0], 0));
}

TEST(Memory, AViewKeepsItsSourceAlive) {
  Network net;
  const ValueId x = net.feed("x", Tensor::of<float>({1, 2, 3, 4}));
  const ValueId tail = net.node("Slice", {net.node("Neg", {x}), net.list({3}), net.list({4})});
  ValueId power = x;
  for (int link = 0; link < 3; ++link) {
    power = net.node("Mul", {power, x});
  }
  net.output(net.node("Add", {power, tail}));
  EXPECT_THAT(to_vector<float>(net.compile().run(net.inputs)[0]), ElementsAre(-3, 12, 77, 252));
}

TEST(Memory, FoldingFreesWhatItReplaces) {
  constexpr int64_t count = 1 << 20;
  Network net;
  net.output(net.node("ReduceSum", {net.constant(Tensor::full(count, 1))}));

  release_cached_memory();
  const graph::Program program(std::move(net.graph));
  EXPECT_GE(cached_bytes(), count * 4);
  EXPECT_THAT(to_vector<float>(program.run({})[0]), ElementsAre(count));
}

TEST(Memory, LargeComputedWeightsBecomeConstants) {
  Network net;
  const ValueId zeros = net.node("ConstantOfShape", {net.list({2048 * 4096})});
  const ValueId w = net.node("Reshape", {zeros, net.list({2048, 4096, 1})});
  net.output(net.node("Conv", {net.feed("x", net.uniform({1, 4096, 1})), w}));
  EXPECT_THAT(Network::step_types(net.compile(), net.inputs), ElementsAre("Conv"));
}

TEST(Memory, PlansShareTheirPackedWeights) {
  Network net;
  const ValueId w = net.constant(Tensor::full({32, 32, 1}, 1));
  net.output(net.node("Conv", {net.input("x"), w}));
  const graph::Program program = net.compile();
  program.prepare_shapes({{"x", {1, 32, 640}}});

  // A second packing would see these zeros.
  copy_into(*net.graph.values[w].constant, Tensor::full({32, 32, 1}, 0));
  EXPECT_EQ(program.run({{"x", Tensor::full({2, 32, 640}, 1)}})[0].at({1, 0, 0}).as<float>(), 32);
}

TEST(Layouts, AreChannelsLastInsideAndRowMajorWhereThatSparesACopy) {
  Network net;
  const ValueId hidden =
      net.node("Neg", {net.conv(net.feed("x", net.uniform({1, 3, 6, 6})), {4, 3, 1, 1})});
  net.output(net.conv(hidden, {4, 4, 1, 1}));
  net.output(net.node("Neg", {net.node("Flatten", {net.conv(hidden, {4, 4, 1, 1})})}));

  const graph::Program program = net.compile({.optimize = false});
  const std::shared_ptr<const graph::Plan> plan = last_plan(program, net.inputs);
  std::vector<std::string> steps;
  for (const graph::PlannedStep& step : plan->steps) {
    steps.push_back(step.type + to_string(step.outputs[0].spec.strides));
  }
  EXPECT_THAT(steps, ElementsAre("Conv[144, 1, 24, 4]", "Neg[144, 1, 24, 4]", "Conv[144, 36, 6, 1]",
                                 "Conv[144, 36, 6, 1]", "Neg[144, 1]"));
}

}  // namespace
}  // namespace stridewise::testing
