#include <cmath>
#include <numeric>

#include "core/shape.h"
#include "ops/select/nonzero.h"
#include "ops/select/suppression.h"
#include "stridewise/copy.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

using ::testing::ElementsAre;

class Select : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Select);

std::vector<int64_t> plain_nonzero(const View& x) {
  std::vector<int64_t> indices;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for_each_index(x.shape(), [&](const Dims& index) {
      if (x.at(index).as<double>() != 0) {
        indices.push_back(index[axis]);
      }
    });
  }
  return indices;
}

TEST_P(Select, FindsTheNonzeroElementsOfAnyView) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Dims shape;
    for (int64_t rank = random.between(1, 4); rank > 0; --rank) {
      shape.push_back(random.between(0, shape.empty() ? 70 : 5));
    }
    const DType dtype =
        random.pick({DType::boolean, DType::int8, DType::int64, DType::float16, DType::float32});
    const GuardedView x = random.output(shape, dtype);
    const int64_t rarity = random.pick({1, 2, 30});
    for_each_index(shape, [&](const Dims& index) { x.set(index, random.one_in(rarity) ? 1 : 0); });

    const Tensor found = find_nonzero(x);
    ASSERT_EQ(found.shape()[0], shape.size());
    ASSERT_EQ(to_vector<int64_t>(found), plain_nonzero(x));
  }
}

TEST_P(Select, JoinsTheChunksOfALargeTensor) {
  const Tensor x = copy(Random(2).input({3, 301, 97}, DType::uint8));
  EXPECT_EQ(to_vector<int64_t>(find_nonzero(x)), plain_nonzero(x));
}

TEST_P(Select, CountsNanAndTinyNumbersButNotMinusZero) {
  EXPECT_THAT(to_vector<int64_t>(find_nonzero(Tensor::of<float>({-0.0F, NAN, 1e-45F, 0}))),
              ElementsAre(1, 2));
  EXPECT_THAT(to_vector<int64_t>(find_nonzero(Tensor::of<double>({1e-300, 0}))), ElementsAre(0));
  EXPECT_THAT(to_vector<int64_t>(find_nonzero(Tensor::of<int64_t>({0, int64_t{1} << 40}))),
              ElementsAre(1));
  EXPECT_EQ(find_nonzero(Tensor::full({}, 2)).shape(), (Dims{0, 1}));
}

// Whole-numbered corners make every area exact.
double plain_iou(const View& boxes, int64_t image, int64_t first, int64_t second) {
  double shared = 1;
  double areas[] = {1, 1};
  for (const int64_t axis : {0, 1}) {
    const auto ends = [&](int64_t box) -> std::pair<double, double> {
      return std::minmax({boxes.at({image, box, axis}).as<double>(),
                          boxes.at({image, box, axis + 2}).as<double>()});
    };
    const auto [low, high] = ends(first);
    const auto [other_low, other_high] = ends(second);
    shared *= std::max(std::min(high, other_high) - std::max(low, other_low), 0.0);
    areas[0] *= high - low;
    areas[1] *= other_high - other_low;
  }
  return shared == 0 ? 0 : shared / (areas[0] + areas[1] - shared);
}

std::vector<int64_t> plain_suppression(const View& boxes, const View& scores,
                                       const SuppressionOptions& options) {
  std::vector<int64_t> rows;
  for_each_index({scores.shape()[0], scores.shape()[1]}, [&](const Dims& task) {
    const auto score = [&](int64_t box) { return scores.at({task[0], task[1], box}).as<float>(); };
    std::vector<int64_t> order(scores.shape()[2]);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), score);

    std::vector<int64_t> kept;
    for (const int64_t box : order) {
      const auto hides = [&](int64_t better) {
        return plain_iou(boxes, task[0], box, better) > options.iou_threshold;
      };
      if (score(box) > options.score_threshold.value_or(-INFINITY) &&
          std::ssize(kept) < options.most_per_class && std::ranges::none_of(kept, hides)) {
        kept.push_back(box);
        rows.insert(rows.end(), {task[0], task[1], box});
      }
    }
  });
  return rows;
}

TEST_P(Select, SuppressesAsAPlainSearchDoes) {
  Random random(3);
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t images = random.between(1, 2);
    const int64_t count = random.between(0, 70);
    const GuardedView boxes = random.output({images, count, 4}, DType::float32);
    const GuardedView scores = random.output({images, random.between(1, 3), count}, DType::float32);
    for_each_index(boxes.shape(), [&](const Dims& at) { boxes.set(at, random.between(-8, 8)); });
    for_each_index(scores.shape(), [&](const Dims& at) { scores.set(at, random.between(-9, 9)); });

    const SuppressionOptions options = {
        .most_per_class = random.pick<int64_t>({0, 3, INT64_MAX, INT64_MAX}),
        .iou_threshold = random.pick({0.0F, 0.25F, 0.5F, 1.0F}),
        .score_threshold = random.one_in(2) ? std::optional(-2.0F) : std::nullopt};
    ASSERT_EQ(to_vector<int64_t>(suppress_boxes(boxes, scores, options)),
              plain_suppression(boxes, scores, options));
  }
}

TEST_P(Select, RanksNanLastAndRefusesWhatIsNoBox) {
  const Tensor boxes = Tensor::full({1, 3, 4}, 0);
  const Tensor scores = Tensor::of<float>({NAN, -INFINITY, 1}).reshape({1, 1, 3});
  EXPECT_THAT(to_vector<int64_t>(suppress_boxes(boxes, scores, {.most_per_class = 3})),
              ElementsAre(0, 0, 2, 0, 0, 1, 0, 0, 0));

  EXPECT_REFUSED(suppress_boxes(boxes.slice(1, {0, 2}), scores, {}), "got [1, 2, 4] and [1, 1, 3]");
  EXPECT_REFUSED(suppress_boxes(boxes, scores, {.iou_threshold = 2}), "from 0 to 1");
}

}  // namespace
}  // namespace stridewise::testing
