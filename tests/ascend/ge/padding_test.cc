#include <cstdlib>

#include "ascend/ge/client.h"

namespace stridewise::graph_mode {
namespace {

// Which products have a type: each level is had by fewer.
enum Level : int { everywhere, with_bfloat16, with_narrow_floats };

struct Type {
  ge::DataType type;
  int bits;
  Level level = everywhere;
};

constexpr Type types[] = {
    {ge::DT_FLOAT, 32},
    {ge::DT_FLOAT16, 16},
    {ge::DT_DOUBLE, 64},
    {ge::DT_BOOL, 8},
    {ge::DT_INT8, 8},
    {ge::DT_UINT8, 8},
    {ge::DT_INT16, 16},
    {ge::DT_UINT16, 16},
    {ge::DT_INT32, 32},
    {ge::DT_UINT32, 32},
    {ge::DT_INT64, 64},
    {ge::DT_UINT64, 64},
    {ge::DT_BF16, 16, with_bfloat16},
    {ge::DT_HIFLOAT8, 8, with_narrow_floats},
    {ge::DT_FLOAT8_E5M2, 8, with_narrow_floats},
    {ge::DT_FLOAT8_E4M3FN, 8, with_narrow_floats},
    {ge::DT_FLOAT8_E8M0, 8, with_narrow_floats},
    {ge::DT_FLOAT4_E2M1, 4, with_narrow_floats},
    {ge::DT_FLOAT4_E1M2, 4, with_narrow_floats},
};

constexpr std::pair<const char*, Level> products[] = {
    {"Ascend950", with_narrow_floats}, {"Ascend910_9391", with_bfloat16},
    {"Ascend910B1", with_bfloat16},    {"Ascend310B1", everywhere},
    {"Ascend310P3", everywhere},       {"Ascend910A", everywhere},
};

// Each number from 0 to 15 stands for a pattern that fills the element. Most types read that of 15
// as NaN, whose bits must survive.
ge::Tensor patterns(const Type& type, const Sizes& shape, const Bytes& numbers) {
  Bytes bytes((numbers.size() * type.bits + 7) / 8);
  for (size_t half = 0; half < numbers.size() * type.bits / 4; ++half) {
    bytes[half / 2] |= numbers[half * 4 / type.bits] << half % 2 * 4;
  }
  for (uint8_t& byte : bytes) {
    byte &= type.type == ge::DT_BOOL ? 1 : 0xFF;
  }
  return from_bytes(type.type, shape, bytes);
}

Call pad_v2(const ge::Tensor& x, const Numbers& paddings, const ge::Tensor& value) {
  return Call("PadV2")
      .in("x", x)
      .in("paddings", integers({std::ssize(paddings) / 2, 2}, paddings))
      .in("constant_values", value);
}

Call pad_patterns(const Type& type, const Numbers& paddings) {
  return pad_v2(patterns(type, {2, 2}, {1, 2, 8, 4}), paddings, patterns(type, {}, {15}));
}

Call pad_row(const Numbers& paddings) {
  return pad_v2(floats({1, 3}, {0, 1, 2}), paddings, floats({}, {9}));
}

TEST(PadV2, TakesTheTypesOfEachProduct) {
  for (const auto& [product, level] : products) {
    for (const Type& type : types) {
      SCOPED_TRACE(::testing::Message() << product << ", type " << type.type);
      Call call = pad_patterns(type, {1, 0, 2, 0}).on(product);
      if (type.level <= level) {
        EXPECT_TRUE(
            call.gives(patterns(type, {3, 4}, {15, 15, 15, 15, 15, 15, 1, 2, 15, 15, 8, 4})));
      } else {
        EXPECT_TRUE(call.refuses(std::string(", which ") + product + " ("));
      }
    }
  }
}

TEST(PadV2, TakesItsProductFromTheEnvironmentUnlessAnOptionNamesOne) {
  const Type bfloat16 = {ge::DT_BF16, 16};
  const ge::Tensor expected = patterns(bfloat16, {2, 3}, {1, 2, 15, 8, 4, 15});
  Call call = pad_patterns(bfloat16, {0, 0, 0, 1});
  if (std::getenv("STRIDEWISE_SOC") == nullptr) {
    EXPECT_TRUE(call.gives(expected));
  } else {
    EXPECT_TRUE(
        call.refuses("x has type bfloat16, which Ascend310P3 (Atlas inference) cannot pad"));
  }
  EXPECT_TRUE(call.on("atlas a2").gives(expected));
  EXPECT_TRUE(call.on("Ascend910").refuses("Atlas training"));
  EXPECT_TRUE(call.on("Ascend310").refuses("Ascend310 ("));
}

TEST(PadV2, CropsAllButTheNarrowFloats) {
  for (const Type& type : types) {
    SCOPED_TRACE(type.type);
    Call call = pad_patterns(type, {-1, 1, 0, 0}).on("Ascend950");
    if (type.level == with_narrow_floats) {
      EXPECT_TRUE(call.refuses("paddings must not be negative for "));
      EXPECT_TRUE(pad_patterns(type, {0, 0, 2, -2}).on("Ascend950").refuses("(2, -2) on axis 1"));
    } else {
      EXPECT_TRUE(call.gives(patterns(type, {2, 2}, {8, 4, 15, 15})));
    }
  }
}

TEST(PadV2, CropsDownToNothingAndNoFurther) {
  EXPECT_TRUE(pad_row({0, 0, -1, -1}).gives(floats({1, 1}, {1})));
  EXPECT_TRUE(pad_row({0, 0, -2, -1}).gives(floats({1, 0}, {})));
  EXPECT_TRUE(pad_row({0, 0, -5, 4}).gives(floats({1, 2}, {9, 9})));
  EXPECT_TRUE(
      pad_row({0, 0, -2, -2}).refuses("pads (-2, -2) on axis 1 of size 3 give a negative size"));
  EXPECT_TRUE(pad_v2(floats({0}, {}), {1, 1}, floats({}, {9})).gives(floats({2}, {9, 9})));
}

TEST(PadV2, KeepsFourBitRowsWhole) {
  for (const ge::DataType name : {ge::DT_FLOAT4_E2M1, ge::DT_FLOAT4_E1M2}) {
    const Type type = {name, 4};
    for (const Numbers& odd : {Numbers{0, 0, 1, 1}, Numbers{0, 0, 2, 1}, Numbers{0, 0, 3, 0}}) {
      EXPECT_TRUE(pad_patterns(type, odd).on("Ascend950").refuses("last axis must be even for"));
    }

    const ge::Tensor x = patterns(type, {2, 3}, {1, 2, 3, 4, 5, 6});
    EXPECT_TRUE(pad_v2(x, {0, 0, 0, 0}, patterns(type, {}, {0}))
                    .on("Ascend950")
                    .refuses("the last size of x must be even for float4_e"));

    // Only the low half of the value's byte counts.
    EXPECT_TRUE(pad_v2(from_bytes(name, {2}, {0x21}), {2, 0}, from_bytes(name, {}, {0xA7}))
                    .on("Ascend950")
                    .gives(from_bytes(name, {4}, {0x77, 0x21})));
  }
}

TEST(PadV2, TakesRanksOneToEight) {
  for (size_t rank = 0; rank <= 9; ++rank) {
    Numbers paddings(2 * rank);
    Sizes padded(rank, 1);
    if (rank > 0) {
      paddings[0] = 1;
      padded[0] = 2;
    }

    Call call = pad_v2(floats(Sizes(rank, 1), {5}), paddings, floats({}, {9}));
    EXPECT_TRUE(rank == 0   ? call.refuses("x must have rank 1 to 8, got shape []")
                : rank == 9 ? call.refuses("the rank must be at most 8, got shape [1, 1, 1,")
                            : call.gives(floats(padded, {9, 5})));
  }
}

TEST(PadV2, ChecksItsOperands) {
  const auto with = [](const char* port, const ge::Tensor& value) {
    return pad_row({0, 0, 1, 0}).in(port, value);
  };
  const ge::Tensor expected = floats({1, 4}, {9, 0, 1, 2});
  EXPECT_TRUE(with("paddings", tensor(ge::DT_INT64, {2, 2}, {0, 0, 1, 0})).gives(expected));
  EXPECT_TRUE(with("constant_values", floats({1}, {9})).gives(expected));

  EXPECT_TRUE(with("paddings", floats({2, 2}, {0, 0, 1, 0}))
                  .refuses("paddings must have type int32 or int64, got float32"));
  EXPECT_TRUE(with("paddings", integers({4}, {0, 0, 1, 0}))
                  .refuses("paddings must have shape [2, 2], got [4]"));
  EXPECT_TRUE(with("paddings", integers({1, 2}, {1, 0})).refuses("shape [2, 2], got [1, 2]"));
  EXPECT_TRUE(with("paddings", tensor(ge::DT_INT64, {2, 2}, {0, 0, 0x1p62, 0x1p62}))
                  .refuses("too large for 64 bits"));
  EXPECT_TRUE(with("constant_values", integers({}, {9}))
                  .refuses("constant_values must have type float32, got int32"));
  EXPECT_TRUE(with("constant_values", floats({2}, {9, 9}))
                  .refuses("constant_values must be a scalar, got shape [2]"));
  EXPECT_TRUE(with("x", from_bytes(ge::DT_COMPLEX64, {1, 1}, Bytes(8)))
                  .refuses("DT_COMPLEX64 is not supported"));
  EXPECT_TRUE(with("x", from_bytes(ge::DT_INT4, {1, 2}, {0})).refuses("must not have type int4"));
  EXPECT_TRUE(with("x", tagged(floats({1, 1}, {0}), ge::FORMAT_NC1HWC0))
                  .refuses("format NC1HWC0 is not supported"));
  EXPECT_TRUE(Call("PadV2")
                  .in("x", floats({1}, {0}))
                  .in("paddings", integers({1, 2}, {0, 0}))
                  .refuses("input 'constant_values' is not connected"));
}

TEST(PadV2, ChecksThePaddingsOfEachRun) {
  const Initialized initialized;
  const std::vector<ge::Operator> inputs = {make("Data", "x"), make("Data", "paddings"),
                                            make("Data", "value")};
  const ge::Operator pad = make("PadV2", "pad", inputs);
  ge::Session session(Options{{"ge.socVersion", "Ascend950"}});
  ASSERT_EQ(session.AddGraph(0, ge::Graph().SetInputs(inputs).SetOutputs({pad})), ge::SUCCESS);

  Tensors outputs;
  const auto run = [&](double before, uint8_t value) {
    return session.RunGraph(
        0,
        {from_bytes(ge::DT_HIFLOAT8, {2}, {1, 2}), integers({1, 2}, {before, 0}),
         from_bytes(ge::DT_HIFLOAT8, {}, {value})},
        outputs);
  };
  const auto result = [&](double before, uint8_t value) {
    return run(before, value) == ge::SUCCESS ? bytes_of(outputs[0]) : Bytes();
  };
  EXPECT_EQ(result(1, 7), (Bytes{7, 1, 2}));
  EXPECT_EQ(result(2, 7), (Bytes{7, 7, 1, 2}));
  EXPECT_TRUE(fails(run(-1, 7), "node 'pad' (PadV2): paddings must not be negative for hifloat8"));
  EXPECT_EQ(bytes_of(outputs[0]), (Bytes{7, 7, 1, 2}));
  EXPECT_EQ(result(1, 8), (Bytes{8, 1, 2}));
}

Call pad_square(const char* type) {
  return Call(type).in("x", floats({2, 2}, {1, 2, 3, 4}));
}

TEST(Pads, FillWithZerosOrAValue) {
  const std::vector<Sizes> rows = {{0, 1}, {1, -1}};
  const ge::Tensor zeros = floats({3, 2}, {0, 1, 0, 3, 0, 0});
  const ge::Tensor nines = floats({3, 2}, {9, 1, 9, 3, 9, 9});
  EXPECT_TRUE(pad_square("Pad").in("paddings", integers({2, 2}, {0, 1, 1, -1})).gives(zeros));
  EXPECT_TRUE(pad_square("PadD").with("paddings", rows).gives(zeros));
  EXPECT_TRUE(pad_square("PadV2D")
                  .in("constant_values", floats({}, {9}))
                  .with("paddings", rows)
                  .gives(nines));

  Call v3 = pad_square("PadV3").in("paddings", integers({4}, {0, 1, 1, -1}));
  EXPECT_TRUE(v3.gives(zeros));
  EXPECT_TRUE(v3.in("constant_values", integers({}, {9})).gives(nines));
  EXPECT_TRUE(v3.in("paddings", integers({4}, {1, 0, 0, -1}))
                  .with("paddings_contiguous", false)
                  .gives(floats({3, 1}, {9, 1, 3})));

  EXPECT_TRUE(v3.in("paddings", integers({2}, {1, 1})).refuses("two entries for each axis"));
  EXPECT_TRUE(pad_square("PadD").refuses("attribute 'paddings' must be set"));
  EXPECT_TRUE(pad_square("PadD").with("paddings", {1, 1}).refuses("a list of lists of integers"));
  EXPECT_TRUE(pad_square("PadD")
                  .with("paddings", std::vector<Sizes>{{1, 1}})
                  .refuses("a row for each axis of shape [2, 2], got 1"));
}

TEST(Pads, RepeatTheBorder) {
  const auto row = [](const char* type, const char* mode, double before) {
    return Call(type)
        .in("x", floats({3}, {1, 2, 3}))
        .in("paddings", integers({1, 2}, {before, 1}))
        .with("mode", mode);
  };
  EXPECT_TRUE(row("PadV3", "edge", 2).gives(floats({6}, {1, 1, 1, 2, 3, 3})));
  EXPECT_TRUE(row("PadV3", "reflect", 2).gives(floats({6}, {3, 2, 1, 2, 3, 2})));
  EXPECT_TRUE(row("MirrorPad", "REFLECT", 2).gives(floats({6}, {3, 2, 1, 2, 3, 2})));
  EXPECT_TRUE(row("MirrorPad", "SYMMETRIC", 3).gives(floats({7}, {3, 2, 1, 1, 2, 3, 3})));

  EXPECT_TRUE(row("PadV3", "wrap", 1).refuses("one of constant, reflect, edge; got 'wrap'"));
  EXPECT_TRUE(row("MirrorPad", "REFLECT", 3).refuses("at most 2 on an axis of size 3, got (3, 1)"));
  EXPECT_TRUE(row("MirrorPad", "SYMMETRIC", 4).refuses("at most 3 on an axis of size 3"));
  EXPECT_TRUE(row("MirrorPad", "SYMMETRIC", -1).refuses("must not be negative"));
}

}  // namespace
}  // namespace stridewise::graph_mode
