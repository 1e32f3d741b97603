#include "ops/elementwise/formulas.h"

namespace stridewise::testing {
namespace {

using Sequences = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Sequences);

// One sequence of one direction, whose outputs it writes.
void plain_lstm(const View& x, const View& w, const View& r, const Dims& which, int64_t length,
                const MutableView& y) {
  const int64_t direction = which[0];
  const int64_t sequence = which[1];
  const int64_t size = r.shape()[2];
  std::vector<double> hidden(size);
  std::vector<double> memory(size);
  for (int64_t step = 0; step < length; ++step) {
    const int64_t time = direction == 0 ? step : length - 1 - step;
    std::vector<double> gates(4 * size);
    for_each_index({4 * size, x.shape()[2]}, [&](const Dims& at) {
      gates[at[0]] +=
          number_at(w, {direction, at[0], at[1]}) * number_at(x, {time, sequence, at[1]});
    });
    for_each_index({4 * size, size}, [&](const Dims& at) {
      gates[at[0]] += number_at(r, {direction, at[0], at[1]}) * hidden[at[1]];
    });
    for (int64_t unit = 0; unit < size; ++unit) {
      const auto gate = [&](int number) {
        return 1 / (1 + std::exp(-gates[number * size + unit]));
      };
      memory[unit] = gate(2) * memory[unit] + gate(0) * std::tanh(gates[3 * size + unit]);
      hidden[unit] = gate(1) * std::tanh(memory[unit]);
      y.set({time, direction, sequence, unit}, hidden[unit]);
    }
  }
}

TEST_P(Sequences, AnLstmTakesAnyViews) {
  Random random(1);
  for (int trial = 0; trial < 20; ++trial) {
    const DType dtype = random_real_type(random);
    const int64_t size = random.between(1, 20);
    const GuardedView x = random_numbers(random, {4, random.between(1, 9), 3}, dtype);
    const GuardedView w = random_numbers(random, {2, 4 * size, 3}, dtype);
    const GuardedView r = random_numbers(random, {2, 4 * size, size}, dtype);
    const Tensor lengths =
        tabulate(x.shape()[1], DType::int32, [](const Dims& at) { return 4 - at[0] % 5; });

    const Tensor y =
        result_of("LSTM", {x, w, r, std::nullopt, lengths}, {{"direction", "bidirectional"}});
    const Tensor expected = Tensor::full(y.shape(), 0, DType::float64);
    for_each_index({2, x.shape()[1]}, [&](const Dims& which) {
      plain_lstm(x, w, r, which, lengths.at(which[1]).as<int64_t>(), expected);
    });
    ASSERT_TRUE(is_close(y, expected, tolerance_for(dtype), 1)) << describe(x);
  }
}

TEST_P(Sequences, CausalAttentionTakesAnyViews) {
  Random random(2);
  for (int trial = 0; trial < 20; ++trial) {
    const DType dtype = random_real_type(random);
    const int64_t keys = random.between(1, 20);
    const GuardedView q = random_numbers(random, {1, 2, random.pick({1, 7, 197}), 4}, dtype);
    const GuardedView k = random_numbers(random, {1, 1, keys, 4}, dtype);
    const GuardedView v = random_numbers(random, {1, 1, keys, 3}, dtype);
    const GuardedView mask = random_numbers(random, {keys}, dtype);

    const Tensor y = result_of("Attention", {q, k, v, mask}, {{"is_causal", int64_t{1}}});
    const Tensor expected = tabulate(y.shape(), DType::float64, [&](const Dims& at) {
      double sum = 0;
      double total = 0;
      for (int64_t key = 0; key <= std::min(at[2], keys - 1); ++key) {
        double score = number_at(mask, key);
        for (int64_t feature = 0; feature < 4; ++feature) {
          score +=
              number_at(q, {0, at[1], at[2], feature}) * number_at(k, {0, 0, key, feature}) / 2;
        }
        sum += std::exp(score) * number_at(v, {0, 0, key, at[3]});
        total += std::exp(score);
      }
      return sum / total;
    });
    ASSERT_TRUE(is_close(y, expected, tolerance_for(dtype), 1)) << describe(q);
  }
}

}  // namespace
}  // namespace stridewise::testing
