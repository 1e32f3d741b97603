// Plans after a model's first, which two threads make.

#include "graph/plan/step_queue.h"

#include <thread>

#include "core/fail.h"
#include "graph/network.h"
#include "runtime/parallel.h"

namespace stridewise::testing {
namespace {

// Has every kind of step that is queued, a concatenation that is planned twice, and a last
// transposed layer whose pads follow from the input's size.
Network resizable_network() {
  Network net;
  const AttributeList same = {{"pads", Integers{1, 1, 1, 1}}};
  ValueId x = net.input("x", DType::float32, std::vector<Dimension>(4));
  x = net.node("Relu", {net.conv(x, {32, 3, 3, 3}, same)});
  for (int block = 0; block < 3; ++block) {
    const ValueId mean = net.node("GlobalAveragePool", {x});
    const ValueId gate = net.node("Sigmoid", {net.conv(mean, {32, 32, 1, 1})});
    const ValueId left = net.conv(net.node("Mul", {x, gate}), {16, 32, 1, 1});
    const ValueId right = net.conv(x, {16, 32, 3, 3}, same);
    x = net.node("Concat", {left, right}, {{"axis", 1}});
    x = net.node("Tanh", {net.node("Mul", {x, net.node("Abs", {x})})});
  }
  x = net.node("MaxPool", {x}, {{"kernel_shape", Integers{2, 2}}, {"strides", Integers{2, 2}}});
  net.output(x);
  net.output(net.node("ConvTranspose", {x, net.constant(net.uniform({32, 4, 3, 3}))},
                      {{"output_shape", Integers{3, 3}}}));
  return net;
}

TEST(LaterPlans, AreThoseOfAFreshModel) {
  Network net = resizable_network();
  for (const int threads : {1, 2, 3}) {
    const graph::Program served = net.compile({.threads = threads});
    for (const int64_t size : {8, 200, 2, 33, 96}) {
      const Tensor x = net.uniform({1 + size % 2, 3, size, size + 3});
      const graph::Program fresh = net.compile({.threads = threads});
      const std::vector<Tensor> actual = served.run({{"x", x}});
      const std::vector<Tensor> expected = fresh.run({{"x", x}});
      EXPECT_TRUE(is_close(actual[0], expected[0], 0)) << size;
      EXPECT_TRUE(is_close(actual[1], expected[1], 0)) << size;
      EXPECT_EQ(Network::step_types(served, {{"x", x}}), Network::step_types(fresh, {{"x", x}}));
    }
  }
}

TEST(LaterPlans, ServeSeveralCallersAtOnce) {
  Network net = resizable_network();
  const Tensor whole = net.uniform({1, 3, 48, 9});
  const graph::Program served = net.compile({.threads = 2});
  const auto call = [&](int64_t first_rows) {
    const graph::Program alone = net.compile({.threads = 1});
    for (int64_t rows = first_rows; rows < 48; rows += 3) {
      const Tensor x = copy(whole.slice(2, {.stop = rows}));
      EXPECT_TRUE(is_close(served.run({{"x", x}})[1], alone.run({{"x", x}})[1], 0)) << rows;
    }
  };
  const std::jthread callers[] = {std::jthread(call, 2), std::jthread(call, 3),
                                  std::jthread(call, 4)};
}

TEST(LaterPlans, NameTheNodeThatIsAtFault) {
  const graph::Program program = resizable_network().compile({.threads = 2});
  program.prepare_shapes({{"x", {1, 3, 8, 8}}});
  EXPECT_REFUSED(program.prepare_shapes({{"x", {1, 5, 8, 8}}}), "(Conv): ");
  EXPECT_EQ(program.prepare_shapes({{"x", {1, 3, 6, 10}}})[0].shape, Dims({1, 32, 3, 5}));
}

TEST(StepQueue, CompletesEachStepOnceAndKeepsItsFailure) {
  for (const int threads : {1, 2}) {
    const ThreadLimit limit(threads);
    graph::StepQueue queue;
    queue.serve([&] {
      std::vector<graph::QueuedStep*> queued(500);
      for (graph::QueuedStep*& entry : queued) {
        entry =
            queue.push({.complete = [](graph::Step& step) { step.operations += num_threads(); }});
      }
      graph::QueuedStep* const failing =
          queue.push({.complete = [](graph::Step&) { fail("no room"); }});
      EXPECT_REFUSED(failing->take(), "no room");
      for (graph::QueuedStep* entry : queued) {
        EXPECT_EQ(entry->take().operations, threads);
      }
    });
  }
}

}  // namespace
}  // namespace stridewise::testing
