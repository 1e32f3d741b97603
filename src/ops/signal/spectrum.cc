#include "ops/signal/spectrum.h"

#include <cmath>

#include "ops/compose/loops.h"
#include "ops/signal/transform.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// Signals are transformed a vector's worth at a time, unless that would leave the cache.
constexpr int64_t most_signals_together = 16;
constexpr int64_t most_samples_together = 1 << 16;

// `x` and `out` are `[..., samples, parts]`.
template <class T>
class SpectrumPlan {
 public:
  SpectrumPlan(const TensorSpec& x, const TensorSpec& out, const SpectrumOptions& options)
      : x_(x),
        options_(options),
        length_(*options.length),
        transform_(length_),
        signals_(size_of_axes(x.shape, 0, x.rank() - 2)),
        bins_(out.shape[out.rank() - 2]),
        together_(std::clamp<int64_t>(most_samples_together / transform_.room(), 1,
                                      std::min(signals_, most_signals_together))),
        threads_(std::min<int64_t>(threads_for(5.0 * signals_ * transform_.room()),
                                   divide_up(signals_, together_))),
        rooms_(threads_, 4 * together_ * transform_.room() * sizeof(T)) {}

  int64_t scratch_bytes() const { return rooms_.bytes(); }

  void run(const Operands& operands) const {
    const int64_t part = together_ * transform_.room();
    const T* window = operands.inputs.size() > 1 ? input_as<T>(operands, 1) : nullptr;
    for_each_item(divide_up(signals_, together_), threads_, [&](int64_t block, int worker) {
      T* room = rooms_.share<T>(operands.scratch, worker);
      const Signals data = {room, room + part};
      const int64_t first = block * together_;
      const int64_t count = std::min(together_, signals_ - first);
      std::fill_n(room, 2 * part, 0);
      for (int64_t lane = 0; lane < count; ++lane) {
        load(input_as<T>(operands, 0) + offset_of(first + lane), window, lane_of(data, lane));
      }

      const Signals result = transform_.run(data, {room + 2 * part, room + 3 * part}, together_);
      for (int64_t lane = 0; lane < count; ++lane) {
        store(lane_of(result, lane), output_as<T>(operands), first + lane);
      }
    });
  }

 private:
  using Signals = kernels::SplitComplex<T>;

  bool gives_reals() const { return options_.is_inverse && options_.is_one_sided; }

  // Swapping the real and imaginary parts, before and after, inverts a transform.
  Signals lane_of(Signals all, int64_t lane) const {
    return options_.is_inverse ? Signals{all.imaginary + lane, all.real + lane}
                               : Signals{all.real + lane, all.imaginary + lane};
  }

  int64_t offset_of(int64_t signal) const {
    int64_t offset = 0;
    for (int axis = x_.rank() - 3; axis >= 0; --axis) {
      offset += signal % x_.shape[axis] * x_.strides[axis];
      signal /= x_.shape[axis];
    }
    return offset;
  }

  void load(const T* signal, const T* window, Signals to) const {
    const int64_t stride = x_.strides[x_.rank() - 2];
    const int64_t count =
        std::min(x_.shape[x_.rank() - 2], gives_reals() ? length_ / 2 + 1 : length_);
    for (int part = 0; part < x_.shape.back(); ++part) {
      const T* from = signal + part * x_.strides.back();
      T* samples = part == 0 ? to.real : to.imaginary;
      for (int64_t sample = 0; sample < count; ++sample) {
        samples[sample * together_] = from[sample * stride] * (window ? window[sample] : 1);
      }
    }
    for (int64_t sample = 1; gives_reals() && sample < count && 2 * sample < length_; ++sample) {
      to.real[(length_ - sample) * together_] = to.real[sample * together_];
      to.imaginary[(length_ - sample) * together_] = -to.imaginary[sample * together_];
    }
  }

  void store(Signals from, T* out, int64_t signal) const {
    const int parts = gives_reals() ? 1 : 2;
    const T scale = options_.is_inverse ? T{1} / length_ : 1;
    out += signal * bins_ * parts;
    for (int part = 0; part < parts; ++part) {
      const T* samples = part == 0 ? from.real : from.imaginary;
      for (int64_t bin = 0; bin < bins_; ++bin) {
        out[bin * parts + part] = samples[bin * together_] * scale;
      }
    }

    // These two bins of a real signal are real. Rounding would give them a phase of either sign.
    if (parts == 2 && x_.shape.back() == 1) {
      out[1] = 0;
      out[length_ % 2 == 0 ? length_ + 1 : 1] = 0;
    }
  }

  TensorSpec x_;
  SpectrumOptions options_;
  int64_t length_;
  FourierTransform<T> transform_;
  int64_t signals_;
  int64_t bins_;
  int64_t together_;
  int threads_;
  WorkerScratch rooms_;
};

Placeholder checked_signals(Composer& composer, const Placeholder& x) {
  if (x.rank() < 2 || (x.shape.back() != 1 && x.shape.back() != 2)) {
    fail("the signal's last axis must hold 1 or 2 parts of each number, got shape ", x.shape);
  }
  return composer.as_type(x, real_type(x, "the signal"));
}

// Along the last axis but one.
Placeholder add_spectra(Composer& composer, const Placeholder& x, const OptionalPlaceholder& window,
                        const SpectrumOptions& options) {
  const int64_t length = *options.length;
  const bool takes_reals = options.is_one_sided && !options.is_inverse;
  if (length < 1) {
    fail("the transform's length must be positive, got ", length);
  }
  if (takes_reals && x.shape.back() == 2) {
    fail("onesided needs a real signal, got shape ", x.shape);
  }

  Dims shape = x.shape;
  shape[x.rank() - 2] = takes_reals ? length / 2 + 1 : length;
  shape.back() = options.is_one_sided && options.is_inverse ? 1 : 2;
  if (x.size() == 0) {
    return composer.zeros(x.dtype, shape);
  }
  const Placeholder out = composer.temporary(x.dtype, shape);
  with_real_type(x.dtype, [&]<class T>(T) {
    composer.add_step(SpectrumPlan<T>(x, out, options), {x, window}, {out});
  });
  return out;
}

}  // namespace

Placeholder fourier_transform(Composer& composer, const Placeholder& x,
                              const SpectrumOptions& options) {
  const Placeholder signals = checked_signals(composer, x);
  const int axis = normalize_axis(options.axis, x.rank());
  if (axis == x.rank() - 1) {
    fail("axis must not be the last, which holds the parts of each number");
  }

  SpectrumOptions whole = options;
  const bool is_one_side = options.is_inverse && options.is_one_sided;
  whole.length = options.length.value_or(is_one_side ? 2 * (x.shape[axis] - 1) : x.shape[axis]);
  Dims order = order_with_last(axis, x.rank() - 1);
  order.push_back(x.rank() - 1);
  return add_spectra(composer, signals.permute(order), std::nullopt, whole)
      .permute(inverse_order(order));
}

Placeholder short_time_transform(Composer& composer, const Placeholder& signals,
                                 const OptionalPlaceholder& window, const Framing& framing) {
  // PyTorch's exporter leaves out the last axis of a real signal.
  const Dims& shape = signals.shape;
  const Placeholder x = checked_signals(
      composer, shape.size() == 2 ? signals.reshape({shape[0], shape[1], 1}) : signals);
  if (x.rank() != 3) {
    fail("signal must have shape [N, samples, 1 or 2], got ", shape);
  }
  if (framing.step < 1 || framing.length < 1 || framing.length > shape[1]) {
    fail("frame_step must be positive, and a frame from 1 to ", shape[1], " samples long; got ",
         framing.step, " and ", framing.length);
  }
  if (window) {
    expect_type_of(signals, *window, "window");
    expect_shape(*window, {framing.length}, "window");
  }

  const int64_t count = (shape[1] - framing.length) / framing.step + 1;
  const int64_t stride = x.used_stride(1);
  const Placeholder frames =
      x.as_strided({shape[0], count, framing.length, x.shape[2]},
                   {x.strides[0], count > 1 ? framing.step * stride : 0, stride, x.strides[2]});
  return add_spectra(
      composer, frames,
      window ? OptionalPlaceholder(composer.dense(*window, x.dtype)) : std::nullopt,
      {.length = framing.length, .is_one_sided = framing.is_one_sided && x.shape[2] == 1});
}

}  // namespace stridewise
