// The tables that go with a Fourier transform, in float64.

#pragma once

#include <array>

#include "ops/compose/composer.h"

namespace stridewise {

/// a[0] - a[1] cos(t) + a[2] cos(2t), as t goes round once. A periodic window stops one step short.
Placeholder cosine_window(Composer& composer, int64_t size, const std::array<double, 3>& a,
                          bool is_periodic);

struct MelBands {
  int64_t count;
  int64_t transform_length;
  int64_t sample_rate;
  double lowest_hertz;
  double highest_hertz;
};

/// A column for each band, which is a triangle over the bins of a one-sided spectrum.
Placeholder mel_weights(Composer& composer, const MelBands& bands);

}  // namespace stridewise
