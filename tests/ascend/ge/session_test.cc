#include <cstring>
#include <future>
#include <thread>

#include "acl/acl.h"
#include "array_ops.h"
#include "ascend/ge/client.h"
#include "ascend/ge/custom_operator.h"
#include "ascend/runtime/launch.h"
#include "ge/ge_ir_build.h"

namespace stridewise::graph_mode {
namespace {

class GeSession : public ::testing::Test {
 protected:
  // The values of each output, or nothing if the graph cannot be added or run.
  std::vector<Numbers> results(const ge::Graph& graph, const Tensors& inputs) {
    ++last_id;
    std::vector<Numbers> values;
    if (session.AddGraphWithCopy(last_id, graph) == ge::SUCCESS &&
        session.RunGraph(last_id, inputs, outputs) == ge::SUCCESS) {
      for (const ge::Tensor& output : outputs) {
        values.push_back(values_of(output));
      }
    }
    return values;
  }

  Verdict refuses(const ge::Graph& graph, const Tensors& inputs, const std::string& cause) {
    return fails(results(graph, inputs).empty() ? ge::FAILED : ge::SUCCESS, cause);
  }

  Initialized initialized;
  ge::Session session{Options()};
  uint32_t last_id = 100;
  Tensors outputs;

  ge::Operator x = make("Data", "x");
  ge::Operator relu = make("Relu", "relu", {x});
  ge::Graph rectifier = ge::Graph("rectifier").SetInputs({x}).SetOutputs({relu});
  const ge::Tensor pair = floats({2}, {-1, 2});
};

using Results = std::vector<Numbers>;

TEST_F(GeSession, FeedsByIndexOrElseInTheOrderOfSetInputs) {
  ge::Operator other = make("Data", "other");
  const ge::Graph graph = ge::Graph().SetInputs({other, x}).SetOutputs({x, other});
  const Tensors inputs = {floats({}, {1}), floats({}, {2}), floats({}, {3})};
  EXPECT_EQ(results(graph, inputs), (Results{{2}, {1}}));
  other.SetAttr("index", 1);
  EXPECT_EQ(results(graph, inputs), (Results{{1}, {2}}));
  EXPECT_TRUE(refuses(graph, {pair}, "has 2 inputs but got 1, so nothing feeds node 'other'"));

  other.SetAttr("index", 2);
  EXPECT_TRUE(refuses(graph, inputs, "node 'other' (Data) has index 2"));
  other.SetAttr("index", 1);
  x.SetAttr("index", 1);
  EXPECT_TRUE(refuses(graph, inputs, "must be 0 to 1, each once"));
}

TEST_F(GeSession, AGraphHasWhatWasConnectedAtSetInputs) {
  // Nothing holds this node but its edge, and with no outputs set it is one.
  make("Add", "twice", {relu, relu});
  const ge::Graph graph = ge::Graph().SetInputs({x});
  const ge::Operator late = make("Identity", "late", {x});
  relu.BreakConnect();
  EXPECT_EQ(results(graph, {pair}), (Results{{0, 4}}));
  EXPECT_EQ(results(ge::Graph().SetInputs({x}), {pair}), (Results{{-1, 2}}));

  ge::GEGetWarningMsg();
  EXPECT_EQ(results(rectifier.SetOutputs({late, relu}), {pair}), (Results{{0, 2}}));
  EXPECT_TRUE(contains(ge::GEGetWarningMsg(), "node 'late' (Identity) was not connected"));
}

TEST_F(GeSession, ChoosesOutputsByIndexOrName) {
  using Indexed = std::vector<std::pair<ge::Operator, std::vector<size_t>>>;
  using Named = std::vector<std::pair<ge::Operator, std::string>>;
  const Results both = {{0, 2}, {-1, 2}};
  EXPECT_EQ(results(rectifier.SetOutputs(Indexed{{relu, {3, 0}}, {x, {}}}), {pair}), both);
  EXPECT_EQ(results(rectifier.SetOutputs(Named{{x, "y"}, {relu, "z"}}), {pair}), both);
  EXPECT_EQ(results(rectifier.SetOutputs(Named{{x, ""}}), {pair}), (Results{{-1, 2}}));
}

TEST_F(GeSession, ChecksOnlyWhatOutputsAndTargetsDependOn) {
  const ge::Operator custom = make("Custom", "custom", {x});
  ge::Graph graph = ge::Graph().SetInputs({x}).SetOutputs({relu});
  EXPECT_EQ(results(graph, {pair}), (Results{{0, 2}}));

  const std::string cause = "node 'custom' (Custom): the operator Custom is not supported";
  EXPECT_TRUE(refuses(graph.SetTargets({custom}), {pair}, cause));
  relu.AddControlInput(custom);
  EXPECT_TRUE(refuses(graph.SetInputs({x}).SetOutputs({relu}), {pair}, cause));

  outputs = {pair};
  ASSERT_EQ(session.AddGraph(0, graph.SetInputs({x}).SetTargets({x})), ge::SUCCESS);
  EXPECT_EQ(session.RunGraph(0, {pair}, outputs), ge::SUCCESS);
  EXPECT_TRUE(outputs.empty());
}

TEST_F(GeSession, RefusesMalformedGraphs) {
  EXPECT_TRUE(rectifier.IsValid());
  EXPECT_FALSE(ge::Graph().IsValid());
  EXPECT_TRUE(refuses(ge::Graph("new"), {}, "graph 'new' is not valid: SetInputs has not been"));
  EXPECT_TRUE(refuses(ge::Graph().SetInputs({relu, ge::Operator()}), {}, "got no Data node"));
  EXPECT_TRUE(refuses(ge::Graph().SetInputs({x, make("Data", "x")}), {}, "are called 'x'"));
  EXPECT_TRUE(refuses(ge::Graph().SetInputs({make("Const", "unset")}), {},
                      "node 'unset' (Const): attribute 'value': DT_FLOAT[] takes 4 bytes"));

  ge::Operator loop = make("Add", "loop", {x});
  loop.SetInput("x2", loop);
  EXPECT_TRUE(refuses(ge::Graph().SetInputs({x}), {pair}, "a cycle through node 'loop' (Add)"));
}

TEST_F(GeSession, RefusesMalformedTensors) {
  EXPECT_TRUE(refuses(rectifier, {floats({3}, {1, 2})},
                      "input 0, for node 'x' (Data): DT_FLOAT[3] takes 12 bytes, but the tensor"));
  EXPECT_TRUE(refuses(rectifier, {floats({-1}, {1})}, "no negative size, got DT_FLOAT[-1]"));
  EXPECT_TRUE(refuses(rectifier, {floats({-3}, {1})}, "no size may be below -2"));
  EXPECT_TRUE(refuses(rectifier, {floats({INT64_MAX, 2}, {1})}, "is too large"));

  ge::TensorDesc wrong = desc({2});
  wrong.SetSize(2);
  EXPECT_TRUE(refuses(rectifier, {{wrong, bytes_of(pair)}}, "the descriptor's size is 2"));
}

TEST_F(GeSession, AddOpOnlyRecords) {
  ge::Operator found;
  std::vector<ge::Operator> of_type;
  std::vector<std::string> names;
  EXPECT_EQ(rectifier.FindOpByName("relu", found), ge::GRAPH_FAILED);
  EXPECT_EQ(rectifier.AddOp(make("Sigmoid", "apart")), ge::GRAPH_SUCCESS);
  EXPECT_TRUE(fails(rectifier.AddOp(make("Relu", "apart")), "'apart' has been added already"));
  EXPECT_EQ(rectifier.FindOpByName("apart", found), ge::GRAPH_SUCCESS);
  rectifier.FindOpByType(found.GetOpType(), of_type);
  rectifier.GetAllOpName(names);
  EXPECT_TRUE(of_type.size() == 1 && names == std::vector<std::string>{"apart"});
  EXPECT_EQ(results(rectifier, {pair}), (Results{{0, 2}}));
  EXPECT_EQ(rectifier.GetName(), "rectifier");
}

TEST_F(GeSession, KeepsGraphsByNumber) {
  const ge::Graph passing = ge::Graph().SetInputs({x}).SetOutputs({x});
  EXPECT_EQ(session.AddGraph(1, rectifier), ge::SUCCESS);
  EXPECT_EQ(session.AddGraph(1, passing), ge::SUCCESS);
  EXPECT_TRUE(fails(session.AddGraph(2, rectifier), "added already, as graph 1"));
  EXPECT_TRUE(fails(session.AddGraphWithCopy(1, passing), "there is a graph 1 already"));
  ASSERT_EQ(session.RunGraph(1, {pair}, outputs), ge::SUCCESS);
  EXPECT_EQ(values_of(outputs[0]), (Numbers{0, 2}));
  EXPECT_FALSE(session.IsGraphNeedRebuild(1));

  EXPECT_EQ(session.RemoveGraph(1), ge::SUCCESS);
  EXPECT_TRUE(fails(session.RemoveGraph(1), "RemoveGraph: there is no graph 1"));
  EXPECT_EQ(ge::GEGetErrorMsg(), "");
  EXPECT_EQ(values_of(outputs[0]), (Numbers{0, 2}));

  EXPECT_EQ(session.AddGraph(1, passing), ge::SUCCESS);
  ASSERT_EQ(session.RunGraph(1, {pair}, outputs), ge::SUCCESS);
  EXPECT_EQ(values_of(outputs[0]), (Numbers{-1, 2}));
}

TEST_F(GeSession, WorksOnlyBetweenInitializeAndFinalize) {
  const Options wrong = {{"ge.socVersion", "Ascend1"}};
  EXPECT_EQ(ge::GEInitialize(wrong), ge::SUCCESS);
  EXPECT_TRUE(fails(ge::Session(wrong).AddGraph(0, rectifier), "ge.socVersion must be one of"));
  EXPECT_TRUE(fails(session.AddGraph(0, rectifier, wrong), "got 'Ascend1'"));

  EXPECT_EQ(ge::GEFinalize(), ge::SUCCESS);
  EXPECT_EQ(ge::GEFinalize(), ge::SUCCESS);
  ge::Session early{Options()};
  EXPECT_TRUE(fails(ge::GEInitialize(wrong), "GEInitialize: ge.socVersion must be one of"));
  EXPECT_EQ(ge::GEInitialize(Options{{"anything", "else"}}), ge::SUCCESS);
  EXPECT_TRUE(fails(early.AddGraph(0, rectifier), "it came before GEInitialize"));
  EXPECT_TRUE(fails(session.AddGraph(0, rectifier), "GEFinalize has been called"));
  EXPECT_NE(early.GetSessionId(), session.GetSessionId());
}

TEST_F(GeSession, TheNearestOptionChoosesTheProduct) {
  const ge::Tensor narrow = tensor(ge::DT_BF16, {1}, {1});
  const ge::Operator pad =
      make("PadV2D", "pad", {x, x}).SetAttr("paddings", std::vector<Sizes>{{1, 0}});
  const ge::Graph graph = ge::Graph().SetInputs({x}).SetOutputs({pad});
  const auto run = [&](const Options& of_session, const Options& of_graph) {
    ge::Session another(of_session);
    another.AddGraph(0, graph, of_graph);
    return another.RunGraph(0, {narrow}, outputs);
  };

  ge::GEFinalize();
  ge::GEInitialize(Options{{"ge.socVersion", "Ascend310B4"}});
  const Options capable = {{"ge.socVersion", "Ascend910B2"}};
  EXPECT_TRUE(fails(run({}, {}), "which Ascend310B4"));
  EXPECT_EQ(run(capable, {}), ge::SUCCESS);
  EXPECT_TRUE(fails(run(capable, {{"ge.socVersion", "Ascend910A"}}), "which Ascend910A"));
}

TEST_F(GeSession, TakesItsShapesAndTypesFromWhatIsFed) {
  const ge::Operator sum = make("Add", "sum", {relu, constant("row", floats({2}, {10, 20}))});
  for (const Sizes& declared : {Sizes{}, Sizes{1, 2}, Sizes{-1, 2}, Sizes{-2}}) {
    x.UpdateOutputDesc("y", desc(declared));
    ASSERT_EQ(results(ge::Graph().SetInputs({x}).SetOutputs({sum}), {pair}), (Results{{10, 22}}));

    // More shapes than are kept, and then the first ones again.
    for (int64_t run = 0; run < 40; ++run) {
      const int64_t rows = run % 20;
      ASSERT_EQ(session.RunGraph(last_id, {floats({rows, 1}, Numbers(rows, 1))}, outputs), 0);
      Numbers expected;
      while (std::ssize(expected) < 2 * rows) {
        expected.insert(expected.end(), {11, 21});
      }
      EXPECT_TRUE(same(outputs[0], floats({rows, 2}, expected)));
    }
    EXPECT_TRUE(fails(session.RunGraph(last_id, {sample({3})}, outputs), "node 'sum' (Add)"));
  }

  ge::TensorDesc ranged = desc({-1});
  ranged.SetShapeRange({{1, 2}});
  x.UpdateOutputDesc("y", ranged);
  EXPECT_EQ(results(rectifier, {integers({2}, {-1, 2})}), (Results{{0, 2}}));
  EXPECT_TRUE(refuses(rectifier, {sample({3})}, "the range (1, 2), but it is fed shape [3]"));
}

TEST_F(GeSession, ReadsValuesThatDecideAShapeThroughOtherNodes) {
  const ge::Operator sizes = make("Data", "sizes");
  const ge::Operator shape = make("Cast", "shape", {sizes}).SetAttr("dst_type", ge::DT_INT64);
  const ge::Operator y = make("Reshape", "y", {x, shape});
  ASSERT_EQ(session.AddGraph(0, ge::Graph().SetInputs({x, sizes}).SetOutputs({y})), ge::SUCCESS);

  EXPECT_EQ(session.BuildGraph(0, {ge::Tensor(desc({2})), ge::Tensor(desc({2}))}), ge::SUCCESS);
  for (const double rows : {1, 2}) {
    ASSERT_EQ(session.RunGraph(0, {pair, floats({2}, {rows, -1})}, outputs), ge::SUCCESS);
    EXPECT_EQ(shape_of(outputs[0])[0], rows);
  }
}

TEST_F(GeSession, CompilesAheadOfTheFirstRun) {
  const ge::Operator sum = make("Add", "sum", {relu, constant("row", floats({2}, {10, 20}))});
  const ge::Graph graph = ge::Graph().SetInputs({x}).SetOutputs({sum});
  ASSERT_EQ(session.AddGraph(0, graph), ge::SUCCESS);
  EXPECT_EQ(session.CompileGraph(0), ge::SUCCESS);
  EXPECT_TRUE(steps_of(graph).empty());

  using Infos = std::vector<ge::InputTensorInfo>;
  EXPECT_TRUE(fails(session.BuildGraph(0, Infos{{ge::DT_FLOAT, {3}, nullptr, 0}}), "node 'sum'"));
  EXPECT_EQ(session.BuildGraph(0, Tensors{ge::Tensor(desc({5, 2}))}), ge::SUCCESS);
  EXPECT_TRUE(contains(dump_of(graph), "step sum = Relu+Add  float32[5, 2]"));

  x.UpdateInputDesc("x", desc({3}));
  ASSERT_EQ(session.AddGraphWithCopy(1, graph), ge::SUCCESS);
  EXPECT_TRUE(fails(session.CompileGraph(1), "CompileGraph: node 'sum' (Add)"));
}

TEST_F(GeSession, RefusesARunThatOverlapsAnother) {
  ASSERT_EQ(session.AddGraph(0, rectifier), ge::SUCCESS);

  // The old output is freed while the run that replaces it has not returned.
  uint8_t byte = 0;
  ge::Status inner = ge::SUCCESS;
  outputs.emplace_back().SetData(&byte, 1, [&](uint8_t* /*data*/) {
    Tensors ignored;
    inner = session.RunGraph(0, {pair}, ignored);
  });
  EXPECT_EQ(session.RunGraph(0, {pair}, outputs), ge::SUCCESS);
  EXPECT_TRUE(fails(inner, "another RunGraph of this session has not returned"));
}

TEST_F(GeSession, RunsAsynchronouslyInOrderOnCopiesOfTheInputs) {
  std::vector<std::string> reports;
  const auto report = [&, caller = std::this_thread::get_id()](ge::Status status, Tensors& got) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    reports.push_back(status == ge::SUCCESS ? ::testing::PrintToString(values_of(got[0]))
                                            : ge::GEGetErrorMsg().substr(0, 22));
  };

  std::promise<void> gate;
  {
    ge::Session brief{Options()};
    ASSERT_EQ(brief.AddGraph(0, rectifier), ge::SUCCESS);
    EXPECT_TRUE(fails(brief.RunGraphAsync(1, {pair}, report), "there is no graph 1"));
    EXPECT_TRUE(fails(brief.RunGraphAsync(0, {pair}, nullptr), "callback must not be empty"));

    ge::Tensor input = pair.Clone();
    brief.RunGraphAsync(0, {input}, [&](ge::Status, Tensors&) { gate.get_future().wait(); });
    brief.RunGraphAsync(0, {input}, report);
    input.SetData(Bytes(3));
    brief.RunGraphAsync(0, {input}, report);
    brief.RemoveGraph(0);
    gate.set_value();
  }
  EXPECT_EQ(reports, (std::vector<std::string>{"{ 0, 2 }", "RunGraphAsync: input 0"}));
}

ge::Tensor on_device(const ge::Tensor& tensor) {
  void* memory = nullptr;
  const size_t size = tensor.GetSize();
  EXPECT_EQ(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST), ACL_SUCCESS);
  aclrtMemcpy(memory, size, tensor.GetData(), size, ACL_MEMCPY_HOST_TO_DEVICE);

  ge::TensorDesc placed = tensor.GetTensorDesc();
  placed.SetPlacement(ge::kPlacementDevice);
  ge::Tensor result(placed);
  result.SetData(static_cast<uint8_t*>(memory), size, aclrtFree);
  return result;
}

TEST_F(GeSession, RunsOnAStreamAndOnDeviceTensors) {
  const ge::Tensor input = on_device(pair);
  EXPECT_EQ(results(rectifier, {input}), (Results{{0, 2}}));

  aclrtStream stream = nullptr;
  ASSERT_EQ(aclrtCreateStream(&stream), ACL_SUCCESS);
  Tensors between = {on_device(floats({2}, {9, 9}))};
  Tensors last;
  EXPECT_EQ(session.RunGraphWithStreamAsync(last_id, stream, {input}, between), ge::SUCCESS);
  EXPECT_EQ(session.RunGraphWithStreamAsync(last_id, stream, between, last), ge::SUCCESS);
  ASSERT_EQ(aclrtSynchronizeStream(stream), ACL_SUCCESS) << aclGetRecentErrMsg();
  EXPECT_TRUE(same(last.at(0), floats({2}, {0, 2})));

  EXPECT_TRUE(fails(session.RunGraphWithStreamAsync(last_id, stream, {sample({3})}, last),
                    "output 0 takes 12 bytes, but has 8"));
  EXPECT_TRUE(same(last.at(0), floats({2}, {0, 2})));
  aclrtDestroyStream(stream);
}

TEST_F(GeSession, DescribesADeviceOutputBeforeTheStreamReachesIt) {
  ASSERT_EQ(session.AddGraph(0, rectifier), ge::SUCCESS);
  aclrtStream stream = nullptr;
  ASSERT_EQ(aclrtCreateStream(&stream), ACL_SUCCESS);

  std::promise<void> gate;
  ascend::Launch waiting("waiting", stream);
  waiting.submit([opened = gate.get_future().share()] { opened.wait(); });

  // The placeholder has the right number of bytes, and nothing else that is right.
  Tensors between = {on_device(tensor(ge::DT_INT64, {}, {9}))};
  Tensors last;
  EXPECT_EQ(session.RunGraphWithStreamAsync(0, stream, {pair}, between), ge::SUCCESS);
  EXPECT_EQ(shape_of(between[0]), Sizes{2});
  EXPECT_EQ(session.RunGraphWithStreamAsync(0, stream, between, last), ge::SUCCESS);

  gate.set_value();
  ASSERT_EQ(aclrtSynchronizeStream(stream), ACL_SUCCESS) << aclGetRecentErrMsg();
  EXPECT_TRUE(same(last.at(0), floats({2}, {0, 2})));
  aclrtDestroyStream(stream);
}

TEST_F(GeSession, GivesEachPlaceholderOnAStreamItsOwnMemory) {
  const ge::Operator wide = make("Add", "wide", {x, constant("column", floats({2, 1}, {0, 10}))});
  ASSERT_EQ(session.AddGraph(0, ge::Graph().SetInputs({x}).SetOutputs({relu, wide})), ge::SUCCESS);
  aclrtStream stream = nullptr;
  ASSERT_EQ(aclrtCreateStream(&stream), ACL_SUCCESS);

  outputs.assign(2, ge::Tensor());
  EXPECT_EQ(session.RunGraphWithStreamAsync(0, stream, {pair}, outputs), ge::SUCCESS);
  ASSERT_EQ(aclrtSynchronizeStream(stream), ACL_SUCCESS) << aclGetRecentErrMsg();
  EXPECT_TRUE(same(outputs[0], floats({2}, {0, 2})));
  EXPECT_TRUE(same(outputs[1], floats({2, 2}, {-1, 2, 9, 12})));
  aclrtDestroyStream(stream);
}

TEST_F(GeSession, LeavesAShapeThatTheDeviceDecidesToTheStream) {
  const ge::Operator rows = make("Data", "rows");
  const ge::Operator pad = make("Pad", "pad", {x, rows});
  ASSERT_EQ(session.AddGraph(0, ge::Graph().SetInputs({x, rows}).SetOutputs({pad})), ge::SUCCESS);
  aclrtStream stream = nullptr;
  ASSERT_EQ(aclrtCreateStream(&stream), ACL_SUCCESS);

  const auto run = [&](double before) {
    const Tensors inputs = {pair, on_device(integers({1, 2}, {before, 0}))};
    EXPECT_EQ(session.RunGraphWithStreamAsync(0, stream, inputs, outputs), ge::SUCCESS);
    return aclrtSynchronizeStream(stream);
  };
  ASSERT_EQ(run(1), ACL_SUCCESS) << aclGetRecentErrMsg();
  EXPECT_TRUE(same(outputs.at(0), floats({3}, {0, -1, 2})));
  EXPECT_NE(run(2), ACL_SUCCESS);
  EXPECT_TRUE(contains(aclGetRecentErrMsg(), "output 0 takes 16 bytes, but has 12"));
  aclrtDestroyStream(stream);
}

TEST_F(GeSession, DumpsNodesAttributesAndThePlan) {
  x.UpdateOutputDesc("y", ge::TensorDesc(ge::Shape({-1}), ge::FORMAT_NCHW));
  const ge::Operator pad =
      make("MirrorPad", "pad", {relu, constant("paddings", integers({1, 2}, {1, 0}))})
          .SetAttr("mode", "REFLECT")
          .AddControlInput(x);
  EXPECT_EQ(results(rectifier.SetInputs({x}).SetOutputs({pad}), {pair}), (Results{{2, 0, 2}}));
  EXPECT_EQ(dump_of(rectifier), R"(graph rectifier
  input x
  output pad:y

x = Data
  attribute index = 0
  output y  DT_FLOAT[-1]  NCHW

relu = Relu
  input x = x:y
  output y

paddings = Const
  attribute value = DT_INT32[1, 2] [[1, 0]]
  output y

pad = MirrorPad
  input x = relu:y
  input paddings = paddings:y
  after x
  attribute mode = "REFLECT"
  output y

plan
  step relu = Relu  float32[2]
  step pad = Pad  float32[3]
)");

  for (const char* path : {"", "no/such/folder/name"}) {
    EXPECT_EQ(ge::aclgrphDumpGraph(rectifier, path, std::strlen(path)), ge::GRAPH_PARAM_INVALID);
  }
  EXPECT_EQ(ge::aclgrphDumpGraph(rectifier, "name", 3), ge::GRAPH_PARAM_INVALID);
}

}  // namespace
}  // namespace stridewise::graph_mode
