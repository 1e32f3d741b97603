// What the cost models choose on each kind of machine, whichever one runs the tests.

#include "runtime/machine.h"

#include <limits>
#include <set>

#include "core/dtype.h"
#include "core/shape.h"
#include "ops/conv/cases.h"
#include "ops/conv/direct/tiling.h"
#include "ops/conv/layer.h"
#include "ops/conv/trimmed.h"
#include "ops/conv/winograd/cost.h"
#include "ops/gemm/algorithm.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

// Every member is listed, so that a new rate cannot be forgotten.
Rates doubled(const Rates& rates) {
  const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o] = rates;
  return {2 * a, 2 * b, 2 * c, 2 * d, 2 * e, 2 * f, 2 * g, 2 * h,
          2 * i, 2 * j, 2 * k, 2 * l, 2 * m, 2 * n, 2 * o};
}

std::optional<double> twice(std::optional<double> cycles) {
  return cycles ? std::optional(2 * *cycles) : std::nullopt;
}

// A model that held a time of its own would not scale with the rates. `trimmed` only adds up other
// algorithms' costs.
TEST(CostModels, OfConvolutionsKnowOnlyTheMachine) {
  Random random(1);
  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    const DType dtype =
        random.pick({DType::float32, DType::bfloat16, DType::float64, DType::uint8});
    const auto limits = random.pick<Limits>(
        {{.size = 30, .step = 2}, {.groups = 40, .channels = 1, .filters = 1, .step = 1}});
    const ConvCase tested = random_conv_case(random, limits, dtype, dtype);
    const ConvLayer layer(tested.w, {}, tested.options,
                          random.pick({WeightUse::single, WeightUse::repeated}));
    const ConvProblem problem = layer.problem(
        {TensorSpec::of(tested.x),
         TensorSpec::dense(layer.output_dtype(dtype), layer.output_shape(tested.x.shape()),
                           random.pick({Layout::row_major, Layout::channels_last}))});
    ConvProblem slower = problem;
    slower.machine.rates = doubled(problem.machine.rates);

    for (const ConvAlgorithm* algorithm : conv_algorithms()) {
      if (algorithm != &trimmed) {
        set_num_threads(1);
        const std::optional<double> cycles = algorithm->cost(problem, layer.weights());
        set_num_threads(7);
        EXPECT_EQ(algorithm->cost(slower, layer.weights()), twice(cycles)) << algorithm->name;
      }
    }
  }
  set_num_threads(0);
}

GemmProblem product(int64_t matrices, int64_t rows, int64_t depth, int64_t columns,
                    DType dtype = DType::float32) {
  return {.batch = matrices,
          .rows = rows,
          .depth = depth,
          .columns = columns,
          .a = {dtype, rows * depth, depth, 1},
          .b = {dtype, depth * columns, columns, 1},
          .out = {is_quantized(dtype) ? DType::int32 : dtype, rows * columns, columns, 1}};
}

TEST(CostModels, OfProductsKnowOnlyTheMachine) {
  for (const GemmProblem& problem :
       {product(50, 3, 3, 3), product(1, 1, 300, 70), product(1, 90, 300, 1),
        product(2, 9, 30, 20, DType::int8), product(2, 9, 30, 20, DType::float64)}) {
    GemmProblem slower = problem;
    slower.machine.rates = doubled(problem.machine.rates);
    for (const GemmAlgorithm* algorithm : gemm_algorithms()) {
      EXPECT_EQ(algorithm->cost(slower, nullptr), twice(algorithm->cost(problem, nullptr)))
          << algorithm->name;
    }
  }
}

#if defined(__x86_64__)

const Machine desktop = {.isa = Isa::avx2, .cores = 8};
const Machine server = {.isa = Isa::avx512,
                        .has_dot_products = true,
                        .has_bfloat16_products = true,
                        .cores = 32,
                        .caches = {.first = 48 << 10, .second = 2 << 20},
                        .rates = mesh_profile.rates};

const Machine zen4 = {.isa = Isa::avx512,
                      .has_dot_products = true,
                      .has_bfloat16_products = true,
                      .cores = 16,
                      .caches = {.second = 1 << 20},
                      .rates = zen4_profile.rates};

// A square layer that keeps its size, but for its stride.
struct Square {
  ConvLayer layer() const {
    const View w = Tensor::full({}, 100, is_quantized(dtype) ? DType::int8 : dtype)
                       .broadcast_to({filters, channels / groups, taps, taps});
    return {w, {}, {.strides = stride, .pads = taps / 2, .groups = groups}, use};
  }

  ConvProblem problem_on(const Machine& machine) const {
    const ConvLayer made = layer();
    const Dims shape = {1, channels, size, size};
    ConvProblem problem = made.problem(
        {TensorSpec::dense(dtype, shape, layout),
         TensorSpec::dense(made.output_dtype(dtype), made.output_shape(shape), layout)});
    problem.machine = machine;
    problem.is_rectified = is_rectified;
    return problem;
  }

  // By cost alone. Objections run the machine's kernels, and `trimmed` asks for those.
  std::string_view cheapest_on(const Machine& machine) const {
    std::string_view name;
    double lowest = std::numeric_limits<double>::infinity();
    for (const ConvAlgorithm* algorithm : conv_algorithms()) {
      const std::optional<double> cycles =
          algorithm != &trimmed ? algorithm->cost(problem_on(machine), layer().weights())
                                : std::nullopt;
      if (cycles && *cycles < lowest) {
        name = algorithm->name;
        lowest = *cycles;
      }
    }
    return name;
  }

  int64_t channels;
  int64_t filters;
  int64_t taps;
  int64_t size;
  int64_t stride = 1;
  int64_t groups = 1;
  DType dtype = DType::float32;
  Layout layout = Layout::channels_last;
  bool is_rectified = false;
  WeightUse use = WeightUse::repeated;
};

TEST(Profiles, ChooseTheseAlgorithms) {
  struct Row {
    Square layer;
    std::string_view on_desktop;
    std::string_view on_avx512;
  };
  const Row rows[] = {
      {{64, 64, 3, 56}, "winograd", "winograd"},
      {{1024, 256, 1, 14}, "direct/filters", "direct/filters"},
      {{3, 32, 3, 224, 2}, "direct/filters", "direct/filters"},
      {{144, 24, 1, 56, 1, 1, DType::float32, Layout::row_major}, "direct/pixels", "direct/pixels"},
      {{144, 144, 3, 56, 1, 144}, "stencil/channels", "stencil/channels"},
      {{96, 96, 7, 56, 1, 96, DType::float32, Layout::row_major},
       "sliding/pixels",
       "sliding/pixels"},
      {{1024, 256, 1, 14, 1, 1, DType::bfloat16}, "direct/filters", "direct/bfloat16"},
      {{128, 128, 3, 28, 1, 1, DType::uint8}, "integer/winograd", "integer/winograd/dot"},
      {{1024, 256, 1, 14, 1, 1, DType::uint8}, "integer/filters/short", "integer/filters/dot"},
      {{144, 144, 3, 56, 1, 144, DType::uint8}, "integer/channels", "integer/channels/dot"},
  };
  for (const auto& [layer, on_desktop, on_avx512] : rows) {
    EXPECT_EQ(layer.cheapest_on(desktop), on_desktop);
    EXPECT_EQ(layer.cheapest_on(server), on_avx512);
    EXPECT_EQ(layer.cheapest_on(zen4), on_avx512);
  }
}

TEST(Profiles, FillVectorsWithSeveralNarrowGroupsOfBytes) {
  EXPECT_EQ((Square{208, 208, 3, 14, 1, 26, DType::uint8}.cheapest_on(server)),
            "integer/channels/dot");
}

// Skipping zeros beats a transform that saves little, and the guard would refuse small windows.
TEST(Profiles, ExpectZerosAfterARelu) {
  for (Square layer : {Square{128, 128, 3, 56, 2}, Square{12, 64, 3, 40}}) {
    EXPECT_EQ(layer.cheapest_on(desktop), "winograd");
    layer.is_rectified = true;
    EXPECT_EQ(layer.cheapest_on(desktop), "direct/filters");
  }
  const Square usual = {.channels = 64, .filters = 64, .taps = 3, .size = 56, .is_rectified = true};
  EXPECT_EQ(usual.cheapest_on(desktop), "winograd");
}

// Transformed bytes take eight times the memory, and in a network they come from far away.
TEST(Profiles, TransformBytesWhereArithmeticHidesTheWeights) {
  Square layer = {.channels = 128,
                  .filters = 128,
                  .taps = 3,
                  .size = 28,
                  .dtype = DType::uint8,
                  .use = WeightUse::in_turn};
  EXPECT_EQ(layer.cheapest_on(server), "integer/winograd/dot");
  layer.channels = layer.filters = 512;
  layer.size = 7;
  EXPECT_EQ(layer.cheapest_on(server), "integer/filters/dot");
}

// Each scheme has its own packed weights.
TEST(Profiles, KeepToTwoSchemesWhereSizesVary) {
  const auto schemes_for = [](WeightUse use) {
    std::set<std::vector<int>> schemes;
    for (int64_t size = 4; size < 100; ++size) {
      const Square layer = {.channels = 96, .filters = 24, .taps = 3, .size = size};
      const WinogradEstimate best = choose_winograd(layer.problem_on(desktop), use).value();
      std::vector<int> points;
      std::ranges::transform(best.scheme, std::back_inserter(points), &WinogradAxis::points);
      schemes.insert(points);
    }
    return schemes.size();
  };
  EXPECT_LE(schemes_for(WeightUse::varied), 2);
  EXPECT_GT(schemes_for(WeightUse::in_turn), 4);
}

TEST(Profiles, ChooseTheseProducts) {
  const auto chosen = [](GemmProblem problem, const Machine& machine) {
    problem.machine = machine;
    return plan_gemm(problem, nullptr).algorithm->name;
  };
  for (const Machine& machine : {desktop, server, zen4}) {
    EXPECT_EQ(chosen(product(1, 512, 512, 512), machine), "gemm/blocked");
    EXPECT_EQ(chosen(product(1000, 3, 3, 3), machine), "gemm/tiny");
    EXPECT_EQ(chosen(product(1, 1, 100'000, 1), machine), "gemm/dot");
    EXPECT_EQ(chosen(product(1, 512, 512, 512, DType::bfloat16), machine),
              machine.has_bfloat16_products ? "gemm/bfloat16" : "gemm/blocked");
  }
}

TEST(Profiles, AMeshKeepsBlocksFurtherWithinTheCache) {
  Machine near = server;
  near.rates = generic_profile.rates;
  const auto block_pixels = [](const Machine& machine) {
    const ConvProblem problem = Square{512, 512, 1, 56}.problem_on(machine);
    return element_count(
        DirectTiling(problem, Lanes::filters).schedule(problem, 1).tasks.size().extents);
  };
  EXPECT_LT(block_pixels(server), block_pixels(near));
}

TEST(Profiles, AMeshPrefersFewerPackedWinogradWeights) {
  Machine near = server;
  near.rates = generic_profile.rates;

  int fewer = 0;
  for (const int64_t channels : {128, 192, 256, 384, 512}) {
    for (const int64_t size : {7, 14, 28}) {
      const auto packed_weights = [&](const Machine& machine) {
        const ConvProblem problem = Square{channels, channels, 3, size}.problem_on(machine);
        return WinogradShape(problem, choose_winograd(problem, WeightUse::repeated)->scheme)
            .packed_weights;
      };
      EXPECT_LE(packed_weights(server), packed_weights(near));
      fewer += packed_weights(server) < packed_weights(near) ? 1 : 0;
    }
  }
  EXPECT_GT(fewer, 0);
}

// The one in winograd/cost.h, which was worked by hand.
TEST(Profiles, TheWinogradExampleHolds) {
  const WinogradAxis axis = {.tiles = {56, 4}, .segments = {3, 3}};
  const auto estimate = estimate_winograd(Square{64, 64, 3, 56}.problem_on(desktop), {axis, axis},
                                          WeightUse::repeated, 1);
  EXPECT_EQ(estimate->tasks.size().extents.back(), 25);
  EXPECT_NEAR(estimate->cycles, 7.9 * (244'000 + 24'000 + 11'000 + 62'000 + 42'000), 15'000);
}

#endif

}  // namespace
}  // namespace stridewise::testing
