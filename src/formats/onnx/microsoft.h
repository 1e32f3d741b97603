// The operators that ONNX Runtime's quantiser and optimiser write into networks. Each is restated
// in standard ones, which the passes then fuse as they would in any other file.

#pragma once

#include <span>

#include "formats/onnx/rewrite.h"

namespace stridewise::formats::onnx {

inline constexpr std::string_view microsoft_domain = "com.microsoft";

/// The domain has had no other.
inline constexpr int64_t microsoft_opset = 1;

std::span<const Restatement> microsoft_operators();

}  // namespace stridewise::formats::onnx
