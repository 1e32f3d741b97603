// Variables, the operators that update and save them, and the gradients of filters.

#include <algorithm>

#include "client.h"
#include "save_ops.h"

namespace stridewise::graph_mode {
namespace {

ge::Operator variable(const char* name, const Sizes& shape) {
  ge::Operator node = make("Variable", name);
  node.UpdateOutputDesc("y", desc(shape));
  return node;
}

class GeTraining : public testing::Test {
 protected:
  ge::Status run(const ge::Graph& graph, const Tensors& inputs = {}) {
    EXPECT_EQ(session.AddGraphWithCopy(++last_id, graph), ge::SUCCESS) << ge::GEGetErrorMsg();
    return session.RunGraph(last_id, inputs, outputs);
  }

  ge::Status assign(const char* name, const Sizes& shape, const ge::Tensor& value) {
    const ge::Operator target = variable(name, shape);
    make("Assign", "assign", {target, constant("value", value)});
    return run(ge::Graph("initialise").SetInputs({target}));
  }

  ge::Tensor value_of(const char* name) {
    Tensors values;
    EXPECT_EQ(session.GetVariables({name}, values), ge::SUCCESS) << ge::GEGetErrorMsg();
    return values.empty() ? ge::Tensor() : values[0];
  }

  Initialized initialized;
  ge::Session session{Options()};
  uint32_t last_id = 0;
  Tensors outputs;
};

TEST_F(GeTraining, MomentumUpdatesWhatAnotherGraphInitialised) {
  for (const bool is_nesterov : {false, true}) {
    ASSERT_EQ(assign("w", {2}, floats({2}, {10, 20})), ge::SUCCESS) << ge::GEGetErrorMsg();
    EXPECT_TRUE(outputs.empty());
    ASSERT_EQ(assign("v", {2}, floats({2}, {0, 8})), ge::SUCCESS);

    const ge::Operator w = variable("w", {2});
    const ge::Operator gradient = make("Data", "gradient");
    const ge::Operator half = constant("half", floats({1}, {0.5}));
    ge::Operator step =
        make("ApplyMomentum", "step", {w, variable("v", {2}), half, gradient, half});
    step.SetAttr("use_nesterov", is_nesterov);
    const ge::Operator before = make("Relu", "before", {w});
    const ge::Operator after = make("Relu", "after", {w}).AddControlInput(step);

    const Tensors fed = {floats({2}, {4, 0})};
    ASSERT_EQ(run(ge::Graph("train").SetInputs({gradient}).SetOutputs({before, after}), fed),
              ge::SUCCESS)
        << ge::GEGetErrorMsg();
    EXPECT_TRUE(same(outputs[0], floats({2}, {10, 20})));
    EXPECT_TRUE(same(outputs[1], floats({2}, is_nesterov ? Numbers{7, 19} : Numbers{8, 18})));

    ASSERT_EQ(session.RunGraph(last_id, fed, outputs), ge::SUCCESS);
    EXPECT_TRUE(same(value_of("v"), floats({2}, {6, 2})));
    EXPECT_TRUE(
        same(value_of("w"), floats({2}, is_nesterov ? Numbers{3.5, 18.5} : Numbers{5, 17})));
  }
}

TEST_F(GeTraining, SaveHandsOutCopies) {
  static Numbers seen;
  const ge::session::pCallBackFunc scribble = [](uint32_t, const auto& tensors) -> uint32_t {
    ge::Tensor saved = tensors.at("w");
    seen = values_of(saved);
    std::fill_n(saved.GetData(), saved.GetSize(), 0);
    return 0;
  };
  ASSERT_EQ(session.RegisterCallBackFunc("Save", scribble), ge::SUCCESS);

  const ge::Operator w = variable("w", {2});
  const ge::Operator x = make("Data", "x");
  ge::Operator save = ge::op::Save("save").create_dynamic_input_tensors(1);
  save.SetInput("tensors0", make("Assign", "assign", {w, make("Relu", "relu", {x})}));
  ASSERT_EQ(run(ge::Graph("save").SetInputs({x}), {floats({2}, {1, 2})}), ge::SUCCESS)
      << ge::GEGetErrorMsg();
  EXPECT_EQ(seen, (Numbers{1, 2}));
  EXPECT_TRUE(same(value_of("w"), floats({2}, {1, 2})));

  const ge::pCallBackFunc refuse = [](uint32_t, const auto&) -> uint32_t { return 7; };
  ASSERT_EQ(session.RegisterCallBackFunc(std::string("Save"), refuse), ge::SUCCESS);
  EXPECT_TRUE(fails(session.RunGraph(last_id, {floats({2}, {1, 2})}, outputs), "returned 7"));
}

TEST_F(GeTraining, AVariableDoesNotFollowTheTensorThatSetIt) {
  const ge::Operator x = make("Data", "x");
  const ge::Operator set = make("Assign", "assign", {variable("w", {2}), x});
  ge::Tensor fed = floats({2}, {1, 2});
  ASSERT_EQ(run(ge::Graph("set").SetInputs({x}).SetOutputs({set}), {fed}), ge::SUCCESS);
  std::fill_n(fed.GetData(), fed.GetSize(), 0);
  std::fill_n(outputs[0].GetData(), outputs[0].GetSize(), 0);
  EXPECT_TRUE(same(value_of("w"), floats({2}, {1, 2})));
}

TEST_F(GeTraining, Mistakes) {
  const ge::Operator w = variable("w", {2});
  make("Relu", "relu", {w});
  EXPECT_TRUE(fails(run(ge::Graph("early").SetInputs({w})), "before it has been given a value"));
  EXPECT_TRUE(fails(assign("w", {2}, sample({3})), "value must have shape"));
  EXPECT_TRUE(fails(session.GetVariables({"w"}, outputs), "no variable 'w'"));
  EXPECT_TRUE(Call("Assign").in("ref", sample({1})).in("value", sample({1})).refuses("Variable"));
}

TEST(GeFilterGradient, InBothLayouts) {
  // Each tap meets two pixels, whose gradients are 1 and 10.
  const Numbers x = {1, 2, 3, 4, 5, 6};
  const Numbers dy = {1, 10};
  EXPECT_TRUE(Call("Conv2DBackpropFilterD")
                  .in("x", floats({1, 2, 1, 3}, x), ge::FORMAT_NCHW)
                  .in("out_backprop", floats({1, 1, 1, 2}, dy))
                  .with("filter_size", {1, 2, 1, 2})
                  .with("strides", {1, 1, 1, 1})
                  .with("pads", {0, 0, 0, 0})
                  .gives(floats({1, 2, 1, 2}, {21, 32, 54, 65})));
  EXPECT_TRUE(Call("Conv2DBackpropFilter")
                  .in("x", tensor(ge::DT_FLOAT16, {1, 1, 3, 2}, x))
                  .in("filter_size", integers({4}, {1, 2, 2, 1}))
                  .in("out_backprop", tensor(ge::DT_FLOAT16, {1, 1, 2, 1}, dy))
                  .with("strides", {1, 1, 1, 1})
                  .with("pads", {0, 0, 0, 0})
                  .gives(floats({1, 2, 2, 1}, {31, 42, 53, 64})));
}

}  // namespace
}  // namespace stridewise::graph_mode
