#include "ops/signal/filters.h"

#include <cmath>
#include <numbers>

#include "ops/compose/loops.h"

namespace stridewise {
namespace {

double mels_of(double hertz) {
  return 2595 * std::log10(1 + hertz / 700);
}

// Corner `number` of the triangles, as a bin. As in ONNX's reference and in ONNX Runtime, the last
// one stops a step short of the highest frequency.
int64_t corner_bin(const MelBands& bands, int64_t number) {
  const double lowest = mels_of(bands.lowest_hertz);
  const double mels =
      lowest + number * ((mels_of(bands.highest_hertz) - lowest) / (bands.count + 2));
  const double hertz = 700 * (std::pow(10, mels / 2595) - 1);
  const int64_t last_bin = bands.transform_length / 2;
  return std::clamp<double>(std::floor((bands.transform_length + 1) * hertz / bands.sample_rate), 0,
                            last_bin);
}

}  // namespace

Placeholder cosine_window(Composer& composer, int64_t size, const std::array<double, 3>& a,
                          bool is_periodic) {
  const auto write = [=](const Operands& operands) {
    const double step = 2 * std::numbers::pi / (is_periodic ? size : size - 1);
    for (int64_t index = 0; index < size; ++index) {
      // NumPy and PyTorch give 1 for a window of one sample, where the formula divides by zero.
      output_as<double>(operands)[index] =
          size == 1 && !is_periodic
              ? 1
              : a[0] - a[1] * std::cos(index * step) + a[2] * std::cos(2 * index * step);
    }
  };
  const Placeholder window = composer.temporary(DType::float64, {size});
  composer.add_step(write, {}, {window});
  return window;
}

Placeholder mel_weights(Composer& composer, const MelBands& bands) {
  if (bands.transform_length < 1 || bands.transform_length > INT32_MAX || bands.sample_rate < 1) {
    fail("dft_length and sample_rate must be positive, and the first less than 2^31; got ",
         bands.transform_length, " and ", bands.sample_rate);
  }
  if (!(0 <= bands.lowest_hertz && bands.lowest_hertz <= bands.highest_hertz &&
        2 * bands.highest_hertz <= bands.sample_rate + 1.0)) {
    fail("the edges must lie in order between 0 and half the sample rate, got ",
         Scalar(bands.lowest_hertz), " and ", Scalar(bands.highest_hertz));
  }

  const auto write = [=](const Operands& operands) {
    for (int64_t band = 0; band < bands.count; ++band) {
      const int64_t low = corner_bin(bands, band);
      const int64_t peak = corner_bin(bands, band + 1);
      const int64_t high = corner_bin(bands, band + 2);
      for (int64_t bin = low; bin <= high; ++bin) {
        const int64_t foot = bin < peak ? low : high;
        output_as<double>(operands)[bin * bands.count + band] =
            bin == peak ? 1 : std::abs(static_cast<double>(bin - foot) / (peak - foot));
      }
    }
  };
  const Placeholder weights =
      composer.zeros(DType::float64, {bands.transform_length / 2 + 1, bands.count});
  composer.add_step(write, {}, {weights});
  return weights;
}

}  // namespace stridewise
