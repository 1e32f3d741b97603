#include <cmath>
#include <numeric>

#include "ops/elementwise/formulas.h"

namespace stridewise::testing {
namespace {

using Indexing = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Indexing);

TEST_P(Indexing, ElementsMoveBetweenAnyViews) {
  Random random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const DType dtype = random.pick({DType::int8, DType::float16, DType::float32, DType::uint64});
    const GuardedView x = random.input(random_shape(random, 1), dtype);
    const auto axis = static_cast<int>(random.between(0, x.rank() - 1));
    const int64_t size = x.shape()[axis];
    Dims shape = x.shape();
    shape[axis] = random.between(0, 5);
    const GuardedView indices = random.output(shape, random.pick({DType::int32, DType::int64}));
    for_each_index(shape,
                   [&](const Dims& at) { indices.set(at, random.between(-size, size - 1)); });
    const auto target = [&](Dims at) {
      at[axis] = (indices.at(at).as<int64_t>() + size) % size;
      return at;
    };

    const AttributeList along = {{"axis", int64_t{axis}}};
    ASSERT_TRUE(is_same(result_of("GatherElements", {x, indices}, along),
                        tabulate(shape, dtype, [&](const Dims& at) { return x.at(target(at)); })));

    const GuardedView updates = random.input(shape, dtype);
    const Tensor expected = copy(x);
    for_each_index(shape, [&](const Dims& at) { expected.set(target(at), updates.at(at)); });
    ASSERT_TRUE(is_same(result_of("ScatterElements", {x, indices, updates}, along), expected));
  }
}

TEST_P(Indexing, TheTopElementsStartAStableSort) {
  Random random(2);
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t length = random.between(1, random.one_in(4) ? 9000 : 70);
    const int64_t count = random.between(0, std::min<int64_t>(length, 50));
    const int64_t largest = random.between(0, 1);
    const GuardedView x = random_numbers(random, {length}, random_real_type(random));

    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, {}, [&](int64_t at) { return (largest != 0 ? -1 : 1) * number_at(x, at); });
    order.resize(count);
    ASSERT_EQ(
        to_vector<int64_t>(run_node("TopK", {x, integers({count})}, {{"largest", largest}}, 2)[1]),
        order);
  }
}

TEST_P(Indexing, TheTopOfShortLinesAlongAnyAxisRanksNanHighestAndTiesInOrder) {
  Random random(9);
  for (int trial = 0; trial < 200; ++trial) {
    const GuardedView x =
        random.output({random.between(1, 40), random.between(1, 40)}, random_real_type(random));
    for_each_index(x.shape(), [&](const Dims& at) {
      x.set(at, random.one_in(30) ? std::nan("") : static_cast<double>(random.between(-4, 4)));
    });
    const int64_t axis = random.between(0, 1);
    const int64_t count = std::min(random.pick<int64_t>({1, 2, 16, 17}), x.shape()[axis]);
    const int64_t largest = random.between(0, 1);
    const std::vector<Tensor> top =
        run_node("TopK", {x, integers({count})}, {{"largest", largest}, {"axis", axis}}, 2);

    for (int64_t line = 0; line < x.shape()[1 - axis]; ++line) {
      const auto line_of = [&](const View& all) {
        return to_vector<double>(convert(all.slice(1 - axis, {line, line + 1}), DType::float64));
      };
      const auto without_nan = [](double value) { return std::isnan(value) ? 9 : value; };
      const std::vector<double> values = line_of(x);
      std::vector<int64_t> order(values.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, {}, [&](int64_t at) { return (largest != 0 ? -1 : 1) * without_nan(values[at]); });

      const std::vector<double> found = line_of(top[0]);
      const std::vector<double> indices = line_of(top[1]);
      for (int64_t rank = 0; rank < count; ++rank) {
        ASSERT_EQ(indices[rank], order[rank]);
        ASSERT_EQ(without_nan(found[rank]), without_nan(values[order[rank]]));
      }
    }
  }
}

}  // namespace
}  // namespace stridewise::testing
