// Between real numbers and the codes that stand for them: real = (code - zero_point) * scale.

#pragma once

#include <optional>

#include "ops/elementwise/map.h"
#include "ops/reduce/reduce.h"

namespace stridewise {

/// Which elements share a scale and a zero point. With one scale they all do. Otherwise there is
/// one for each index along `axis` or, given a block size, for each block of each line along it.
struct ScaleSpecs {
  TensorSpec scale;
  std::optional<TensorSpec> zero_point = std::nullopt;
  int64_t axis = 1;
  int64_t block_size = 0;
};

/// Throws unless the operand called `name` is int8 or uint8, as is any zero point that it has.
void check_byte_operand(const TensorSpec& operand, const std::optional<TensorSpec>& zero_point,
                        std::string_view name);

struct QuantizeOptions {
  /// The type in which to divide. By default it is the scale's.
  std::optional<DType> precision = std::nullopt;

  /// For 8-bit floating-point codes. Other codes always saturate.
  Overflow overflow = Overflow::saturate;

  /// Whether the zero point may be of another type than the codes.
  bool mixes_types = false;
};

enum class Rounding : uint8_t { half_even, down, up, towards_zero };

/// For codes that are `round(x * scale + offset)`.
struct AffineOptions {
  Rounding rounding = Rounding::half_even;

  /// Multiply by the scale twice.
  bool squares_scale = false;

  /// Saturate at -8 and 7, though each code still takes a byte.
  bool four_bits = false;
};

class ScalingPlan {
 public:
  /// Ties go to even.
  static ScalingPlan quantize(const TensorSpec& x, const ScaleSpecs& scales, const TensorSpec& out,
                              const QuantizeOptions& options = {});

  /// Multiplies where `quantize` divides, in float32, and takes the zero point as a real offset
  /// that is added before rounding. `out` is int8 or an 8-bit float, which rounds in its own way.
  static ScalingPlan affine(const TensorSpec& x, const ScaleSpecs& scales, const TensorSpec& out,
                            const AffineOptions& options = {});

  static ScalingPlan dequantize(const TensorSpec& x, const ScaleSpecs& scales,
                                const TensorSpec& out);

  void run(const Operands& operands) const {
    const std::span<const View> inputs = operands.inputs;
    run(inputs[0], inputs[1], inputs.back(), operands.outputs[0]);
  }

  /// `zero_point` is ignored if the plan has none.
  void run(Place x, Place scale, Place zero_point, Place out) const;

 private:
  ScalingPlan(const MapFunction& function, const TensorSpec& x, const ScaleSpecs& scales,
              const TensorSpec& out);

  void find_byte_rows(const TensorSpec& x, const ScaleSpecs& scales, const TensorSpec& out);

  // Returns whether the kernels for one moderate scale have served.
  bool run_on_bytes(Place x, Place scale, Place zero_point, Place out) const;

  // Set if contiguous rows go between float32 and bytes, with one float32 scale.
  std::optional<TileWalk> byte_rows_;
  bool gives_bytes_ = false;
  bool is_signed_ = false;

  // Without blocks, the whole tensor is the last one.
  std::optional<MapPlan> whole_block_;
  std::optional<MapPlan> last_block_;
  int64_t blocks_ = 1;

  /// From one block to the next, in x, the scale, the zero point and the output.
  std::array<int64_t, 4> steps_{};
  bool has_zero_point_;
};

/// Quantises float32 to uint8 over the narrowest range that holds the data and zero.
class DynamicQuantizePlan {
 public:
  DynamicQuantizePlan(const TensorSpec& x, const TensorSpec& out);

  int64_t scratch_bytes() const { return lowest_.scratch_bytes(); }

  /// The outputs are the codes, a float32 scale and a uint8 zero point.
  void run(const Operands& operands) const;

 private:
  std::array<float, 2> find_range(Place x, std::byte* scratch) const;

  int64_t contiguous_count_;  // Or 0 if the elements have gaps.
  ReducePlan lowest_;
  ReducePlan highest_;
  ScalingPlan quantize_;
};

}  // namespace stridewise
