// An offline model as the runtime sees it. The runtime has no engine, so libgraph does the loading.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "acl/acl_base.h"
#include "stridewise/export.h"

namespace stridewise::ascend {

struct ModelPort {
  std::string name;
  aclDataType type;
  aclFormat format;
  std::vector<int64_t> sizes;
  size_t bytes;
};

/// Many threads may run one at once.
struct LoadedModel {
  using Buffers = std::span<std::byte* const>;

  std::vector<ModelPort> inputs;
  std::vector<ModelPort> outputs;

  /// Takes a row-major buffer for each port.
  std::function<void(Buffers inputs, Buffers outputs)> run;
};

struct ModelLoader {
  LoadedModel (*from_bytes)(std::span<const std::byte> bytes);
  LoadedModel (*from_file)(const std::string& path);
};

/// Defined in libgraph, which depends on the runtime and so has to be found by `dlsym`.
extern "C" STRIDEWISE_API const ModelLoader stridewise_model_loader;

}  // namespace stridewise::ascend
