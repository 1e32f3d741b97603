// Dividing a rounded product by its scale gives the weight or one of its two neighbours, unless the
// product was subnormal or the scale 0. So two bits say which, or that the weight is in a list.

#include "graph/passes/scaled_weights.h"

#include <bit>
#include <memory>
#include <utility>

#include "core/arithmetic.h"
#include "runtime/float_mode.h"
#include "stridewise/copy.h"

namespace stridewise::graph {
namespace {

class Unscaling {
 public:
  // Both are row-major.
  Unscaling(const Tensor& original, const Tensor& scaled, const ChannelRuns& runs,
            std::vector<double> scales)
      : runs_(runs), scales_(std::move(scales)), codes_(divide_up(scaled.size(), codes_per_byte)) {
    const Tensor guesses = guess(scaled);
    const auto* const weights = static_cast<const float*>(original.data());
    const auto* const guessed = static_cast<const float*>(guesses.data());
    for (int64_t index = 0, size = scaled.size(); index < size; ++index) {
      const auto bits = std::bit_cast<uint32_t>(weights[index]);
      const uint32_t code = std::min(bits - std::bit_cast<uint32_t>(guessed[index]) + 1, listed);
      codes_[index / codes_per_byte] |= code << shift_of(index);
      if (code == listed) {
        list_.push_back(bits);
      }
    }
    list_.shrink_to_fit();
  }

  void undo(const View& scaled, const MutableView& original) const {
    const Tensor result = guess(scaled);
    auto* const weights = static_cast<float*>(result.data());
    auto next = list_.begin();
    for (int64_t index = 0, size = result.size(); index < size; ++index) {
      const uint32_t code = codes_[index / codes_per_byte] >> shift_of(index) & listed;
      weights[index] = std::bit_cast<float>(
          code == listed ? *next++ : std::bit_cast<uint32_t>(weights[index]) + code - 1);
    }
    copy_into(original, result);
  }

 private:
  // Codes 0, 1 and 2 add -1, 0 and 1 to the bits of the guess.
  static constexpr uint32_t listed = 3;
  static constexpr int64_t codes_per_byte = 4;

  static int64_t shift_of(int64_t index) { return index % codes_per_byte * 2; }

  // The thread that undoes may round or flush otherwise than the one that loaded.
  Tensor guess(const View& scaled) const {
    Tensor guesses = copy(scaled);
    const uint64_t callers_mode = float_mode();
    set_float_mode(float_mode_);
    runs_.for_each(guesses, [&](int64_t channel, std::span<float> weights) {
      const double inverse = scales_[channel] != 0 ? 1 / scales_[channel] : 0;
      for (float& weight : weights) {
        weight = static_cast<float>(weight * inverse);
      }
    });
    set_float_mode(callers_mode);
    return guesses;
  }

  ChannelRuns runs_;
  std::vector<double> scales_;
  uint64_t float_mode_ = float_mode();
  std::vector<uint8_t> codes_;
  std::vector<uint32_t> list_;
};

}  // namespace

Value scaled_weights(const Value& w, const ChannelRuns& runs, std::vector<double> scales) {
  const Tensor scaled = copy(*w.constant);
  runs.for_each(scaled, [&](int64_t channel, std::span<float> weights) {
    for (float& weight : weights) {
      weight = static_cast<float>(weight * scales[channel]);
    }
  });

  Value result = {"", scaled};
  if (w.weights && w.constant->is_contiguous()) {
    const auto unscaling =
        std::make_shared<const Unscaling>(*w.constant, scaled, runs, std::move(scales));
    result.weights =
        w.weights->derive(scaled, [unscaling](const View& derived, const MutableView& weights) {
          unscaling->undo(derived, weights);
        });
  }
  return result;
}

}  // namespace stridewise::graph
