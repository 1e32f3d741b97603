// What a file may ask for. They keep the time and memory that loading takes in proportion to the
// file's size, whatever it holds. docs/onnx.md lists them.

#pragma once

#include <cstdint>

namespace stridewise::formats::onnx {

/// Protobuf's own limit.
inline constexpr int64_t max_file_bytes = (int64_t{1} << 31) - 1;

/// For any list but a tensor's elements, and for all of a graph's values.
inline constexpr int64_t max_list_size = 1'000'000;

/// Counted after functions are inlined, with one more for each call.
inline constexpr int64_t max_nodes = 200'000;

inline constexpr int max_call_depth = 32;

/// How much a model may grow by using its parts more than once: by calling a function again, or by
/// reading the same external data again.
inline constexpr int64_t max_repeated_bytes = int64_t{64} << 20;

}  // namespace stridewise::formats::onnx
