// Fourier transforms of tensors whose last axis holds a real number, or the two parts of a complex
// one.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

struct SpectrumOptions {
  int64_t axis = -2;
  std::optional<int64_t> length{};  ///< The signal is cut or padded with zeros to this.
  bool is_inverse = false;

  /// The signal is real, so only the first half of its spectrum is given or taken.
  bool is_one_sided = false;
};

Placeholder fourier_transform(Composer& composer, const Placeholder& x,
                              const SpectrumOptions& options);

struct Framing {
  int64_t step;
  int64_t length;
  bool is_one_sided;
};

/// Turns `[N, samples, parts]` into `[N, frames, bins, 2]`. A frame is multiplied by the window.
Placeholder short_time_transform(Composer& composer, const Placeholder& signals,
                                 const OptionalPlaceholder& window, const Framing& framing);

}  // namespace stridewise
