// The parts of a transformer, and the products of its weights.

#include <cmath>

#include "client.h"

// As clients declare it, for want of a header.
extern "C" aclnnStatus aclnnRotaryPositionEmbeddingGetWorkspaceSize(  // NOLINT
    const aclTensor*, const aclTensor*, const aclTensor*, int64_t, const aclTensor*, uint64_t*,
    aclOpExecutor**);

namespace stridewise::ascend {
namespace {

// Whole numbers from -range to range, so that sums are exact in any order.
Array pattern(const Sizes& shape, int range, aclDataType type = ACL_FLOAT) {
  Array array = counting(shape, type);
  for (double& value : array.values) {
    value = std::fmod(value * value * 7 + value, 257);
    value = std::fmod(value, 2 * range + 1) - range;
  }
  return array;
}

Array product(const Array& x, const Array& w) {
  const int64_t depth = w.shape[0];
  const int64_t columns = w.shape[1];
  Array y = {{x.shape[0], columns}, Values(x.shape[0] * columns), x.type};
  for (int64_t place = 0; place < std::ssize(y.values); ++place) {
    for (int64_t k = 0; k < depth; ++k) {
      y.values[place] +=
          x.values[place / columns * depth + k] * w.values[k * columns + place % columns];
    }
  }
  return y;
}

TEST_P(AclnnOperators, RmsNorm) {
  const Array x = {{2, 2}, {1, -1, 3, 3}};
  const Array gamma = {{2}, {2, 4}};
  const Array y = x.with({1, -2, std::sqrt(3), 2 * std::sqrt(3)});
  const Array rstd = {{2, 1}, {0.5, 1 / std::sqrt(12)}};
  COMPUTES(RmsNorm, in(x), in(gamma), 3, out(y), out(rstd));
  COMPUTES(RmsNorm, in(x.as(ACL_FLOAT16)), in(gamma), 3, out(y.as(ACL_FLOAT16)), out(rstd));
  COMPUTES(AddRmsNorm, in(x.with({0, -2, 2, 2})), in(x.with({1, 1, 1, 1})), in(gamma), 3, out(y),
           out(rstd), out(x));
}

TEST_P(AclnnOperators, RotaryEmbedding) {
  // Long enough for whole vectors and a tail.
  constexpr int size = 38;
  const Array x = pattern({1, 2, 1, size}, 9);
  const Array cos = pattern({1, 1, 1, size}, 3);
  const Array sin = pattern({1, 1, 1, size}, 2);
  for (const int mode : {0, 1}) {
    Array y = x;
    for (int place = 0; place < 2 * size; ++place) {
      const int lane = place % size;
      const bool is_first = mode == 0 ? lane < size / 2 : lane % 2 == 0;
      const int gap = mode == 0 ? size / 2 : 1;
      const double turned = is_first ? -x.values[place + gap] : x.values[place - gap];
      y.values[place] = x.values[place] * cos.values[lane] + turned * sin.values[lane];
    }
    COMPUTES(RotaryPositionEmbedding, in(x), in(cos), in(sin), mode, out(y));
    aclTensor* const both = updated(x, y.values);
    COMPUTES(RotaryPositionEmbedding, both, in(cos), in(sin), mode, both);
  }
}

TEST_P(AclnnOperators, GatedUnits) {
  const Array x = {{1, 2}, {1, 3}};
  const double gelu = (1 + std::erf(std::sqrt(0.5))) / 2;
  COMPUTES(SwiGlu, in(x), 1, out({{1, 1}, {3 / (1 + std::exp(-1))}}));
  COMPUTES(GeGluV3, in(x), -1, 0, true, out({{1, 1}, {3 * gelu}}), out({{1, 1}, {gelu}}));
  REFUSES("even", SwiGlu, in(counting({3})), 0, blank({1}));
}

TEST_P(AclnnOperators, Attention) {
  // Two query heads share one head of keys. The scores of the first are log 1, log 3 and,
  // hidden, 5.
  const Array query = {{1, 1, 2, 1}, {1, 0}};
  const Array key = {{1, 3, 1, 1}, {0, 2 * std::log(3), 10}};
  const Array value = key.with({4, 8, 100});
  const Array hidden = {{1, 1, 1, 3}, {0, 0, 1}, ACL_BOOL};
  const Array shift = {{1, 2, 1, 3}, {0, 0, -1e4, std::log(3), 0, -1e4}};
#define NULL_5 nullptr, nullptr, nullptr, nullptr, nullptr
#define UNUSED NULL_5, NULL_5, NULL_5, nullptr, nullptr, nullptr, nullptr
#define SETTINGS(lse) 2, 0.5, 65535, 65535, "BSND", 1, 0, 0, 0, 0, lse, 0, 0
  COMPUTES(FusedInferAttentionScoreV2, in(query), tensors({in(key)}), tensors({in(value)}), nullptr,
           in(hidden), UNUSED, SETTINGS(true), out(query.with({7, 6})),
           out({{1, 2, 1, 1}, {std::log(4), std::log(2)}}));
  COMPUTES(FusedInferAttentionScoreV3, in(query), tensors({in(key)}), tensors({in(value)}),
           in(shift), nullptr, UNUSED, nullptr, nullptr, nullptr, SETTINGS(false),
           out(query.with({7, 5})), nullptr);
}

// With a query of zeros, each result is the mean of the values that its row may see.
TEST_P(AclnnOperators, AttentionInEveryLayoutAndCausalMode) {
  const auto check = [&](const char* layout, const Sizes& rows, const Sizes& keys, int64_t mode,
                         const Sizes& key_counts, const Values& means) {
    const Array query = {rows, {0, 0}, ACL_FLOAT16};
    const Array value = {keys, {2, 4, 12}, ACL_FLOAT16};
    COMPUTES(FusedInferAttentionScoreV2, in(query), tensors({in(value)}), tensors({in(value)}),
             nullptr, nullptr, nullptr, key_counts.empty() ? nullptr : list(key_counts), NULL_5,
             NULL_5, NULL_5, nullptr, nullptr, 1, 1.0, 65535, 65535, layout, 0, mode, 0, 0, 0,
             false, 0, 0, out(query.with(means)), nullptr);
  };
  check("BSND", {1, 2, 1, 1}, {1, 3, 1, 1}, 0, {}, {6, 6});
  check("BNSD", {1, 1, 2, 1}, {1, 1, 3, 1}, 2, {}, {2, 3});
  check("BSH", {1, 2, 1}, {1, 3, 1}, 3, {}, {3, 6});
  check("BSND", {1, 2, 1, 1}, {1, 3, 1, 1}, 0, {2}, {3, 3});
  check("BSND", {1, 2, 1, 1}, {1, 3, 1, 1}, 0, {0}, {0, 0});
}

// ggml's mask is a shift that holds minus infinity and serves every head. Here it hides the whole
// of the second row.
TEST_F(Aclnn, AttentionWithAMaskForItsShift) {
  std::vector<aclFloat16> mask(6, aclFloatToFloat16(-INFINITY));
  mask[0] = mask[2] = aclFloatToFloat16(0);
  const size_t bytes = mask.size() * sizeof(aclFloat16);
  void* const data = allocate(bytes);
  ok(aclrtMemcpy(data, bytes, mask.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  const Sizes shape = {1, 2, 2, 3};
  const Sizes strides = {6, 0, 3, 1};
  const int64_t stored = 6;
  aclTensor* const shift = aclCreateTensor(shape.data(), 4, ACL_FLOAT16, strides.data(), 0,
                                           ACL_FORMAT_ND, &stored, 1, data);

  const Array query = {{1, 2, 2, 1}, {0, 0, 0, 0}, ACL_FLOAT16};
  const Array value = {{1, 3, 1, 1}, {2, 4, 12}, ACL_FLOAT16};
  COMPUTES(FusedInferAttentionScoreV2, in(query), tensors({in(value)}), tensors({in(value)}), shift,
           nullptr, UNUSED, SETTINGS(false), out(query.with({7, 7, 0, 0})), nullptr);
  ok(aclDestroyTensor(shift));
}

// ggml counts elements as bytes, so its second statistic is misaligned and lies inside the first.
TEST_F(Aclnn, GroupNormWithStatisticsThatOverlap) {
  auto* const room = static_cast<std::byte*>(allocate(16));
  const Array x = {{1, 2, 2}, {1, 3, 10, 30}};
  COMPUTES(GroupNorm, in(x), nullptr, nullptr, 1, 2, 2, 2, 0, out(x.with({-1, 1, -1, 1})),
           view(room, {1, 2}, {2, 1}), view(room + 2, {1, 2}, {2, 1}));
}

TEST_P(AclnnOperators, ProductsOfQuantisedWeights) {
  constexpr int64_t depth = 64;
  constexpr int64_t columns = 22;
  for (const aclDataType type : {ACL_INT8, ACL_INT4}) {
    for (const int64_t rows : {1, 3, 40}) {
      const Array x = pattern({rows, depth}, 2);
      const Array scales = pattern({2, columns}, 2);
      Array codes = pattern({depth, columns}, 7, type);
      Array w = codes;
      for (int64_t place = 0; place < depth * columns; ++place) {
        w.values[place] *= scales.values[place / columns / 32 * columns + place % columns];
        codes.values[place] += type == ACL_INT4 && codes.values[place] < 0 ? 16 : 0;
      }
      COMPUTES(WeightQuantBatchMatmulV2, in(x), in(codes), in(scales), nullptr, nullptr, nullptr,
               nullptr, 32, out(product(x, w)));
    }
  }

  const Array row = {{1, 2}, {}, ACL_FLOAT16};
  COMPUTES(WeightQuantBatchMatmulV2, in(row.with({1, 2})), in({{2, 2}, {1, 2, 3, 4}, ACL_INT8}),
           in(row.with({2, 0.5})), in(row.with({1, 0})), nullptr, nullptr,
           in({{2}, {100, 0}, ACL_FLOAT16}), 0, out(row.with({120, 5})));
}

// Weights as ggml passes them: 16-bit, each column's in a row, and perhaps with a blocked label.
TEST_F(Aclnn, ProductsOfTransposedHalfWeights) {
  constexpr int64_t depth = 75;
  constexpr int64_t columns = 37;
  const Array w = pattern({depth, columns}, 3);
  std::vector<aclFloat16> stored(depth * columns);
  for (int64_t place = 0; place < depth * columns; ++place) {
    stored[place % columns * depth + place / columns] =
        aclFloatToFloat16(static_cast<float>(w.values[place]));
  }
  const size_t bytes = stored.size() * sizeof(aclFloat16);
  void* const data = allocate(bytes);
  ok(aclrtMemcpy(data, bytes, stored.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));

  for (const aclFormat format : {ACL_FORMAT_ND, ACL_FORMAT_FRACTAL_NZ}) {
    for (const int64_t rows : {1, 2, 5, 50}) {
      const Sizes strides = {1, depth};
      aclTensor* const weight = aclCreateTensor(w.shape.data(), 2, ACL_FLOAT16, strides.data(), 0,
                                                format, w.shape.data(), 2, data);
      if (format == ACL_FORMAT_ND) {
        COMPUTES(TransMatmulWeight, weight);
      }
      const Array x = pattern({rows, depth}, 2);
      COMPUTES(Mm, in(x), weight, out(product(x, w)), 2);
      ok(aclDestroyTensor(weight));
    }
  }

  uint64_t size = 0;
  ok(aclnnCalculateMatmulWeightSizeV2(list(w.shape), ACL_FLOAT16, &size));
  EXPECT_EQ(size, 80 * 48);
}

TEST_P(AclnnOperators, GroupedProducts) {
  const Array x = counting({3, 1});
  const Array first = {{1, 2}, {1, 10}};
  const Array second = {{1, 2}, {-1, 0}};
#define NO_EXTRAS nullptr, nullptr, nullptr, nullptr, nullptr
  COMPUTES(GroupedMatmulV3, tensors({in(x), in(x)}), tensors({in(first), in(second)}), NO_EXTRAS,
           nullptr, 0, -1, tensors({out(product(x, first)), out(product(x, second))}));
  COMPUTES(GroupedMatmulV3, tensors({in(x)}), tensors({in(first), in(second)}), NO_EXTRAS,
           in({{2}, {2, 3}, ACL_INT64}), 2, 0, tensors({out({{3, 2}, {1, 10, 2, 20, -3, 0}})}));
}

}  // namespace
}  // namespace stridewise::ascend
