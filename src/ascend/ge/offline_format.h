// The bytes of an offline model. They hold the network rather than a plan, so they suit any CPU.
//
// Version 1, in which every number is little-endian:
//
//   8 bytes   "SWGEMODL"
//   8 bytes   the version
//   8 bytes   the length of the body
//   8 bytes   the body's 64-bit FNV-1a hash
//   the body  product, strictness, nodes, inputs, outputs, and the descriptors of the inputs
//
// In the body a float takes 4 bytes, a byte of data 1, and any other number 8. A list or a text
// starts with its length, an attribute with its index in `Attribute`, and a node is named by its
// place in running order.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ascend/ge/network.h"
#include "ascend/ge/settings.h"

namespace stridewise::graph_mode {

struct OfflineModel {
  Network network;
  Settings settings;
  std::vector<ge::TensorDesc> inputs;  ///< All their sizes are known.
};

std::string encode_model(const OfflineModel& model);

/// Whether bytes that start so are meant as a compiled model, ours or a card's.
bool is_compiled_model(std::string_view start);

/// Throws if the bytes are damaged, of a later version, or a card's.
OfflineModel decode_model(std::string_view bytes);

}  // namespace stridewise::graph_mode
