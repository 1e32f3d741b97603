// The checks on a convolution's weights and options, which need no input.

#pragma once

#include <optional>
#include <string_view>

#include "core/dtype.h"
#include "ops/tensor_spec.h"
#include "stridewise/conv.h"
#include "stridewise/conv_transpose.h"

namespace stridewise {

void check_activation(const Activation& activation);

void check_conv_weights(const View& w, const std::optional<View>& bias, const ConvOptions& options);
void check_conv_weights(const View& w, const std::optional<View>& bias,
                        const ConvTransposeOptions& options);

/// Checks the input's type against the weights', and returns the output's.
DType conv_output_dtype(DType x, DType w, const Quantization& quantization);

void check_conv_residual(const TensorSpec& residual, const TensorSpec& out,
                         const Quantization& quantization);

/// Checks the input's rank against the weights'.
void check_conv_input(const Dims& input_shape, const Dims& weight_shape);

/// Entry `index` of a list in which a single entry stands for all.
template <class List>
const auto& entry_for(const List& list, int64_t index) {
  return list.begin()[list.size() == 1 ? 0 : index];
}

}  // namespace stridewise
