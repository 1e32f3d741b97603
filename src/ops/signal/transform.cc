// A length with a large prime factor takes Bluestein's way. Since jk = (j^2 + k^2 - (k - j)^2) / 2,
// the transform is a convolution with the *chirp* exp(pi i k^2 / n), between two multiplications by
// its conjugate. That convolution is done by transforms whose length is a power of two.

#include "ops/signal/transform.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace stridewise {
namespace {

constexpr int64_t longest_transform = int64_t{1} << 24;

// Nothing if a factor is too large for a pass.
std::optional<std::vector<int64_t>> radices_of(int64_t length) {
  std::vector<int64_t> radices;
  const auto take = [&](int64_t radix) {
    for (; length % radix == 0; length /= radix) {
      radices.push_back(radix);
    }
  };
  take(4);
  take(2);
  for (int64_t radix = 3; radix <= kernels::max_fourier_radix; radix += 2) {
    take(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

int64_t room_for_transform(int64_t length) {
  if (length > longest_transform) {
    fail("a transform may be at most ", longest_transform, " long, got ", length);
  }
  return radices_of(length) ? length : std::bit_ceil<uint64_t>(2 * length - 1);
}

// A table has a row of real parts and one of imaginary parts.
template <class T>
kernels::SplitComplex<T> rows_of_table(const Tensor& table) {
  auto* first = static_cast<T*>(table.data());
  return {first, first + table.shape()[1]};
}

// exp(-2 pi i * numerator(k) / denominator)
template <class T, class Numerator>
Tensor table_of_turns(int64_t count, int64_t denominator, const Numerator& numerator) {
  Tensor table = Tensor::empty({2, count}, dtype_of<T>());
  const auto [real, imaginary] = rows_of_table<T>(table);
  for (int64_t k = 0; k < count; ++k) {
    const double angle = -2 * std::numbers::pi * (numerator(k) % denominator) / denominator;
    real[k] = std::cos(angle);
    imaginary[k] = std::sin(angle);
  }
  return table;
}

template <class T>
void multiply_samples(kernels::SplitComplex<T> data, const Tensor& table, int64_t count) {
  const auto [cosines, sines] = rows_of_table<const T>(table);
  for (int64_t sample = 0; sample < table.shape()[1]; ++sample) {
    const T cosine = cosines[sample];
    const T sine = sines[sample];
    for (int64_t at = sample * count; at < (sample + 1) * count; ++at) {
      const T real = data.real[at];
      data.real[at] = real * cosine - data.imaginary[at] * sine;
      data.imaginary[at] = real * sine + data.imaginary[at] * cosine;
    }
  }
}

}  // namespace

template <class T>
FourierTransform<T>::FourierTransform(int64_t length)
    : length_(length),
      room_(room_for_transform(length)),
      radices_(*radices_of(room_)),
      roots_(table_of_turns<T>(room_, room_, [](int64_t k) { return k; })) {
  if (room_ == length) {
    return;
  }

  // The filter also divides by its length, for the inverse transform.
  chirp_ = table_of_turns<T>(length, 2 * length, [](int64_t k) { return k * k; });
  const Tensor tables[] = {Tensor::full({2, room_}, 0, dtype_of<T>()),
                           Tensor::empty({2, room_}, dtype_of<T>())};
  const Signals chirp = rows_of_table<T>(*chirp_);
  const Signals taps = rows_of_table<T>(tables[0]);
  for (int64_t k = 1 - length; k < length; ++k) {
    taps.real[(k + room_) % room_] = chirp.real[std::abs(k)] / room_;
    taps.imaginary[(k + room_) % room_] = -chirp.imaginary[std::abs(k)] / room_;
  }
  filter_ = tables[run_passes(taps, rows_of_table<T>(tables[1]), 1).real == taps.real ? 0 : 1];
}

template <class T>
auto FourierTransform<T>::run_passes(Signals data, Signals spare, int64_t count) const -> Signals {
  int64_t done = 1;
  for (const int64_t radix : radices_) {
    kernels::table<kernels::FourierKernels>().run(kernels::FourierPass<T>{
        data, spare, rows_of_table<const T>(roots_), room_, count, done, radix});
    std::swap(data, spare);
    done *= radix;
  }
  return data;
}

template <class T>
auto FourierTransform<T>::run(Signals data, Signals spare, int64_t count) const -> Signals {
  if (!chirp_) {
    return run_passes(data, spare, count);
  }

  multiply_samples(data, *chirp_, count);
  std::fill(data.real + length_ * count, data.real + room_ * count, 0);
  std::fill(data.imaginary + length_ * count, data.imaginary + room_ * count, 0);
  const Signals spectra = run_passes(data, spare, count);
  multiply_samples(spectra, *filter_, count);

  // Swapping the real and imaginary parts, before and after, inverts a transform.
  const Signals swapped = run_passes({spectra.imaginary, spectra.real},
                                     spectra.real == data.real ? spare : data, count);
  const Signals result = {swapped.imaginary, swapped.real};
  multiply_samples(result, *chirp_, count);
  return result;
}

template class FourierTransform<float>;
template class FourierTransform<double>;

}  // namespace stridewise
