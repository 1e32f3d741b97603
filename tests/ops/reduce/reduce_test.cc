#include "ops/reduce/reduce.h"

#include "ops/groups.h"

namespace stridewise::testing {
namespace {

using Reduce = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Reduce);

TEST_P(Reduce, AnyAxesOfAnyView) {
  const std::pair<std::string, double (*)(const Numbers&)> reductions[] = {
      {"ReduceSum", [](const Numbers& x) { return sum_of(x); }},
      {"ReduceMean", mean_of},
      {"ReduceMax", [](const Numbers& x) { return *std::max_element(x.begin(), x.end()); }},
      {"ReduceMin", [](const Numbers& x) { return *std::min_element(x.begin(), x.end()); }},
      {"ReduceProd",
       [](const Numbers& x) { return std::reduce(x.begin(), x.end(), 1.0, std::multiplies()); }},
      {"ReduceL1",
       [](const Numbers& x) { return sum_of(x, [](double y) { return std::abs(y); }); }},
      {"ReduceL2", [](const Numbers& x) { return std::sqrt(squares_of(x)); }},
      {"ReduceSumSquare", squares_of},
      {"ReduceLogSum", [](const Numbers& x) { return std::log(sum_of(x)); }},
      {"ReduceLogSumExp", log_sum_exp_of},
  };

  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    const auto& [type, formula] = reductions[trial % std::size(reductions)];
    const GuardedView x =
        random_numbers(random, random_shape(random, 0, 5), random_real_type(random));
    const int64_t keeps = random.between(0, 1);
    graph::Integers axes;
    Dims collapsed;
    Dims removed;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool is_reduced = random.one_in(2);
      is_reduced ? axes.push_back(axis) : removed.push_back(x.shape()[axis]);
      collapsed.push_back(is_reduced ? 1 : x.shape()[axis]);
    }

    const Tensor y = result_of(type, {x, View(axes, axes.size())},
                               {{"keepdims", keeps}, {"noop_with_empty_axes", int64_t{1}}});
    const Tensor spread = Groups(x, axes).map(formula);
    const Tensor expected =
        tabulate(collapsed, DType::float64, [&](const Dims& at) { return spread.at(at); });
    ASSERT_TRUE(
        is_close(y, expected.reshape(keeps ? collapsed : removed), tolerance_for(x.dtype()), 0.5))
        << type << " of " << describe(x) << " over " << to_string(Dims(axes));
  }
}

TEST_P(Reduce, AveragesTheChannelsOfBytes) {
  Random random(3);
  for (int trial = 0; trial < 40; ++trial) {
    const Dims shape = {random.between(1, 300), random.pick({31, 32, 45, 256, 270, 300})};
    const DType dtype = random.pick({DType::int8, DType::uint8});
    const Tensor x = trial < 8 ? Tensor::full(shape, dtype == DType::int8 ? -128 : 255, dtype)
                               : copy(random.input(shape, dtype));
    const Tensor out = Tensor::empty({1, shape[1]});
    const ReducePlan plan(Reduction::mean, TensorSpec::of(x), AxisSet::only(0, 2),
                          TensorSpec::of(out));
    plan.run(x, out, GuardedBytes(plan.scratch_bytes(), true).bytes().data());
    ASSERT_TRUE(is_close(out, Groups(x, graph::Integers{0}).map(mean_of).slice(0, {0, 1}), 1e-7, 1))
        << describe(x);
  }
}

TEST_P(Reduce, WritesOnlyItsOutput) {
  Random random(2);
  for (int trial = 0; trial < 50; ++trial) {
    const GuardedView x = random_numbers(random, {3, random.between(1, 40), 2, 5});
    const GuardedView out = random.output({3, x.shape()[1], 5}, DType::float32);
    const std::vector<std::byte> before = storage_of(out);
    const ReducePlan plan(Reduction::sum, TensorSpec::of(x), AxisSet::only(2, 4),
                          TensorSpec::of(out));
    plan.run(x, out, GuardedBytes(plan.scratch_bytes(), true).bytes().data());

    const Tensor expected = tabulate(out.shape(), DType::float32, [&](const Dims& at) {
      return number_at(x, {at[0], at[1], 0, at[2]}) + number_at(x, {at[0], at[1], 1, at[2]});
    });
    ASSERT_TRUE(wrote_exactly(out, expected, before));
  }
}

TEST_P(Reduce, LongSumsAreSoundAndIgnoreTheThreadCount) {
  Random random(3);
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor tenths = Tensor::full({1, 3, 1000, 1000}, 0.1f, DType::float32, layout);
    EXPECT_TRUE(
        is_same(result_of("GlobalAveragePool", {tenths}), Tensor::full({1, 3, 1, 1}, 0.1f)));

    for (const DType dtype : {DType::float32, DType::float64}) {
      const Tensor x = Tensor::empty({1, 3, 300, 301}, dtype, layout);
      random.fill_uniform(x);
      set_num_threads(1);
      const Tensor alone = result_of("ReduceLogSumExp", {x, integers({2, 3})});
      set_num_threads(3);
      EXPECT_TRUE(is_same(result_of("ReduceLogSumExp", {x, integers({2, 3})}), alone));
      const Tensor expected = Groups(x, graph::Integers{2, 3}).map(log_sum_exp_of);
      EXPECT_TRUE(
          is_close(alone, expected.slice(2, {0, 1}).slice(3, {0, 1}), tolerance_for(dtype)));
    }
  }
}

TEST_P(Reduce, SpecialValuesSpread) {
  const Tensor x =
      floats({1, not_a_number, 2, -infinity, -infinity, -infinity, 1, infinity, 2, 1e30f, 0, 0})
          .reshape({1, 4, 3});
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const auto reduced = [&](const std::string& type) {
      return to_string(result_of(type, {copy(x, layout), integers({-1})}).reshape(4));
    };
    EXPECT_EQ(reduced("ReduceMax"), "[nan, -inf, inf, 1e+30]");
    EXPECT_EQ(to_string(result_of("GlobalMaxPool", {copy(x, layout)})),
              "[[[nan], [-inf], [inf], [1e+30]]]");
    EXPECT_EQ(reduced("ReduceMin"), "[nan, -inf, 1, 0]");
    EXPECT_EQ(reduced("ReduceL2"), "[nan, inf, inf, 1e+30]");
    EXPECT_EQ(reduced("ReduceLogSumExp"), "[nan, -inf, inf, 1e+30]");
  }
}

TEST_P(Reduce, ANanAnywhereInALongRowIsItsExtreme) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const int64_t place : {0, 17, 1023, 1024, 1498}) {
      const Tensor x = Tensor::full({1499}, 1, dtype);
      x.set({place}, not_a_number);
      EXPECT_EQ(to_string(result_of("ReduceMax", {x})), "[nan]");
      EXPECT_EQ(to_string(result_of("ReduceMin", {x})), "[nan]");
    }
  }
}

TEST(Reductions, OfNothingGiveTheNeutralElement) {
  using enum DType;
  const auto of_nothing = [](const std::string& type, DType dtype) {
    return result_of(type, {Tensor::empty({0}, dtype)});
  };
  EXPECT_TRUE(is_same(of_nothing("ReduceSum", float32), floats({0})));
  EXPECT_TRUE(is_same(of_nothing("ReduceProd", float32), floats({1})));
  EXPECT_TRUE(is_same(of_nothing("ReduceMean", float32), floats({not_a_number})));
  EXPECT_TRUE(is_same(of_nothing("ReduceLogSumExp", float32), floats({-infinity})));
  EXPECT_TRUE(is_same(of_nothing("ReduceMax", float16), floats({-infinity}, float16)));
  EXPECT_TRUE(is_same(of_nothing("ReduceMean", int32), integers({0}, int32)));
  EXPECT_TRUE(is_same(of_nothing("ReduceMax", int32), integers({INT32_MIN}, int32)));
  EXPECT_TRUE(is_same(of_nothing("ReduceMin", int8), integers({127}, int8)));
  EXPECT_TRUE(is_same(of_nothing("ReduceMin", boolean), integers({1}, boolean)));
  EXPECT_EQ(result_of("GlobalAveragePool", {Tensor::empty({0, 3, 5})}).shape(), (Dims{0, 3, 1}));
}

TEST(Reductions, OfIntegersAreExact) {
  const int64_t large = (int64_t{1} << 60) + 1;
  const Tensor x = integers({large, -3, large + 1});
  EXPECT_TRUE(is_same(result_of("ReduceSum", {x}), integers({2 * large - 2})));
  EXPECT_TRUE(is_same(result_of("ReduceMean", {x}), integers({(2 * large - 2) / 3})));
  EXPECT_TRUE(is_same(result_of("ReduceL1", {x}), integers({2 * large + 4})));
  EXPECT_TRUE(is_same(result_of("ReduceMax", {x}), integers({large + 1})));
  EXPECT_TRUE(is_same(result_of("ArgMax", {x}), integers({2})));
  EXPECT_TRUE(is_same(result_of("ReduceProd", {integers({large, -3})}), integers({-3 * large})));
  EXPECT_TRUE(is_same(result_of("ReduceL2", {integers({3, -4})}), integers({5})));
}

TEST_P(Reduce, IntegersAlongLongAndShortAxes) {
  Random random(5);
  for (int trial = 0; trial < 200; ++trial) {
    const std::string type = random.pick<std::string>({"ReduceSum", "ReduceMax", "ReduceMin"});
    const DType dtype =
        random.pick({DType::int32, DType::int64, type == "ReduceSum" ? DType::int32 : DType::int8});
    const GuardedView x = random.output(random_shape(random, 1, 3), dtype);
    for_each_index(x.shape(), [&](const Dims& at) { x.set(at, random.between(-128, 127)); });
    const int64_t axis = random.between(0, x.rank() - 1);

    const Tensor expected = Groups(x, graph::Integers{axis}).map([&](const Numbers& line) {
      return type == "ReduceSum"   ? sum_of(line)
             : type == "ReduceMax" ? std::ranges::max(line)
                                   : std::ranges::min(line);
    });
    ASSERT_TRUE(is_close(result_of(type, {x, integers({axis})}), expected.slice(axis, {0, 1}), 0))
        << type << " of " << describe(x) << " along " << axis;
  }
}

TEST_P(Reduce, FindsTheFirstOrLastExtreme) {
  Random random(4);
  for (int trial = 0; trial < 300; ++trial) {
    const GuardedView x = random.input(random_shape(random, 1),
                                       random.pick({DType::int8, DType::float32, DType::float64}));
    for_each_index(x.shape(), [&](const Dims& at) { x.set(at, random.between(-50, 50)); });
    const int64_t axis = random.between(0, x.rank() - 1);
    const int64_t last = trial % 2;
    const bool finds_minimum = trial % 4 < 2;

    const Tensor expected = Groups(x, graph::Integers{axis}).map([&](const Numbers& line) {
      const auto [lowest, highest] = std::minmax_element(line.begin(), line.end());
      const double extreme = finds_minimum ? *lowest : *highest;
      return static_cast<double>(
          last ? line.rend() - std::find(line.rbegin(), line.rend(), extreme) - 1
               : std::find(line.begin(), line.end(), extreme) - line.begin());
    });
    const Tensor y = result_of(finds_minimum ? "ArgMin" : "ArgMax", {x},
                               {{"axis", axis}, {"select_last_index", last}});
    ASSERT_TRUE(is_close(y, expected.slice(axis, {0, 1}), 0));
  }
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor line = floats({1, not_a_number, 2}, dtype);
    EXPECT_TRUE(is_same(result_of("ArgMax", {line}), integers({1})));
    EXPECT_TRUE(
        is_same(result_of("ArgMin", {copy(line.broadcast_to({40, 3}))}, {{"axis", int64_t{1}}}),
                Tensor::full({40, 1}, 1, DType::int64)));
  }
}

TEST(RunningTotals, GoEitherWayAlongAnyAxis) {
  Random random(6);
  for (int trial = 0; trial < 100; ++trial) {
    const GuardedView x = random.output(
        {random.between(1, 6), random.between(1, 9), random.between(1, 6)}, DType::int32);
    for_each_index(x.shape(), [&](const Dims& at) { x.set(at, random.between(-50, 50)); });
    const int64_t axis = random.between(0, 2);
    const int64_t exclusive = random.between(0, 1);
    const int64_t reverse = random.between(0, 1);

    const Tensor expected = tabulate(x.shape(), DType::int32, [&](const Dims& at) {
      double total = 0;
      for (Dims term = at; term[axis] >= 0 && term[axis] < x.shape()[axis];
           term[axis] += 2 * reverse - 1) {
        total += exclusive != 0 && term == at ? 0 : number_at(x, term);
      }
      return total;
    });
    ASSERT_TRUE(is_same(result_of("CumSum", {x, integers({axis})},
                                  {{"exclusive", exclusive}, {"reverse", reverse}}),
                        expected));
  }
}

TEST(ReductionErrors, NameTheirCause) {
  const Tensor x = Tensor::full({1, 3, 2}, 1);
  const Tensor list = floats({1, 2, 3});
  EXPECT_REFUSED(result_of("ReduceSum", {x, integers({1, -2})}), "axis 1 twice");
  EXPECT_REFUSED(result_of("ReduceSum", {x, integers({3})}), "axis 3 is out of range");
  EXPECT_REFUSED(result_of("ReduceSum", {integers({1}, DType::boolean)}), "bool");
  EXPECT_REFUSED(result_of("ArgMax", {floats({})}), "is empty");
  EXPECT_REFUSED(result_of("GlobalAveragePool", {list}), "[N, C, ...]");
}

}  // namespace
}  // namespace stridewise::testing
