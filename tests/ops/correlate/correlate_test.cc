// Correlation against its definition. tests/python/test_correlate.py compares it with SciPy.

#include "stridewise/correlate.h"

#include <cmath>
#include <limits>

#include "core/dtype.h"
#include "core/shape.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class Correlate : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Correlate);

// The sums here fit int32, so an integer keeps the low bits of the whole part.
Scalar cast_sum(double sum, DType dtype) {
  if (is_floating_point(dtype)) {
    return Scalar(sum).to(dtype);
  }
  const auto bits = static_cast<uint64_t>(static_cast<int64_t>(sum));
  return dtype == DType::boolean
             ? Scalar(bits % 256 != 0)
             : Scalar::from_code(dtype, bits & (UINT64_MAX >> (64 - element_bits(dtype))));
}

Tensor correlation_by_definition(const View& image, const View& kernel,
                                 const CorrelateOptions& options, DType dtype) {
  Pads pads;
  for (int axis = 0; axis < image.rank(); ++axis) {
    const int64_t centre = kernel.shape()[axis] / 2 + options.origin[axis];
    pads.push_back({centre, kernel.shape()[axis] - 1 - centre});
  }
  const Tensor padded = pad(convert(image, DType::float64), pads, {options.mode, options.cval});

  Tensor out = Tensor::empty(image.shape(), dtype);
  for_each_index(image.shape(), [&](const Dims& index) {
    double sum = 0;
    for_each_index(kernel.shape(), [&](const Dims& tap) {
      Dims place = index;
      for (int axis = 0; axis < place.size(); ++axis) {
        place[axis] += tap[axis];
      }

      // Volatile, so that no compiler fuses it with the addition.
      const volatile double product = kernel.at(tap).as<double>() * padded.at(place).as<double>();
      sum += product;
    });
    out.set(index, cast_sum(sum, dtype));
  });
  return out;
}

TEST_P(Correlate, HasTheBitsOfItsDefinitionOnAnyView) {
  Random random(1);
  const auto any_type = [&] {
    using enum DType;
    return random.pick(
        {boolean, int8, uint8, int16, uint16, int32, uint32, int64, uint64, float32, float64});
  };

  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Dims largest =
        trial % 50 == 0 ? random.pick<Dims>({{20'000}, {150, 700}})
                        : random.pick<Dims>({{200}, {9, 90}, {90, 3}, {5, 30, 4}, {3, 3, 3, 9}});
    Dims shape;
    Dims taps;
    CorrelateOptions options = {.mode = random.pad_mode(), .cval = -2.5, .origin = {}};
    for (const int64_t most : largest) {
      shape.push_back(random.between(1, most));
      taps.push_back(random.one_in(3) ? 1 : random.between(1, 12 / largest.size()));
      options.origin.push_back(random.between(-(taps.back() / 2), (taps.back() - 1) / 2));
    }

    const GuardedView image = random.input(shape, any_type());
    const GuardedView kernel = random.input(taps, random.pick({DType::float32, DType::float64}));
    random.fill_uniform(kernel);
    for_each_index(shape, [&](const Dims& index) {
      image.set(index,
                cast_sum(static_cast<double>(random.between(0, 500'000)) / 7, image.dtype()));
    });

    const GuardedView out = random.output(shape, any_type());
    const std::vector<std::byte> before = storage_of(out);
    set_num_threads(static_cast<int>(random.between(1, 4)));
    correlate_into(out, image, kernel, options);
    EXPECT_TRUE(
        wrote_exactly(out, correlation_by_definition(image, kernel, options, out.dtype()), before));
  }
}

TEST_P(Correlate, SettlesWhatNoIntegerHolds) {
  const Tensor sums = Tensor::of<double>({-1.5, 300.7, 3e9, -1e30, std::nan("")});
  const Tensor one = Tensor::of<float>({1});
  const auto cast = [&]<class T>(T) {
    return to_vector<T>(correlate(sums, one, {.output = dtype_of<T>()}));
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(cast(uint8_t{}), ElementsAre(255, 44, 0, 0, 0));
  EXPECT_THAT(cast(int16_t{}), ElementsAre(-1, 300, 0, 0, 0));
  EXPECT_THAT(cast(int32_t{}), ElementsAre(-1, 300, INT32_MIN, INT32_MIN, INT32_MIN));
  EXPECT_THAT(cast(uint32_t{}), ElementsAre(UINT32_MAX, 300, 3'000'000'000, 0, 0));
  EXPECT_THAT(cast(int64_t{}), ElementsAre(-1, 300, 3'000'000'000, INT64_MIN, INT64_MIN));
}

}  // namespace
}  // namespace stridewise::testing
