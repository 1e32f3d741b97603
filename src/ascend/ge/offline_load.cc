// What aclmdlLoadFromMem and aclmdlLoadFromFile call.

#include <algorithm>
#include <fstream>
#include <sstream>

#include "ascend/engine/onnx_model.h"
#include "ascend/ge/executable.h"
#include "ascend/ge/offline_format.h"
#include "ascend/ge/values.h"

namespace stridewise::graph_mode {
namespace {

using ascend::LoadedModel;

// The two interfaces number types and formats alike.
ascend::ModelPort model_port(const std::string& name, const ge::TensorDesc& desc) {
  const int64_t count = desc.GetShape().GetDims().empty() ? 1 : desc.GetShape().GetShapeSize();
  return {name, static_cast<aclDataType>(desc.GetDataType()),
          static_cast<aclFormat>(desc.GetFormat()), desc.GetShape().GetDims(),
          static_cast<size_t>(ge::GetSizeInBytes(count, desc.GetDataType()))};
}

LoadedModel load_compiled(std::string_view bytes) {
  OfflineModel model = decode_model(bytes);
  const auto executable = std::make_shared<Executable>(std::move(model.network), model.settings);
  const Network& network = executable->network();

  LoadedModel loaded;
  for (const ge::TensorDesc& desc : executable->fixed_outputs(model.inputs)) {
    loaded.outputs.push_back(model_port(network.outputs[loaded.outputs.size()].node->name, desc));
  }
  for (const ge::TensorDesc& desc : model.inputs) {
    loaded.inputs.push_back(model_port(network.inputs[loaded.inputs.size()]->name, desc));
  }

  loaded.run = [executable, descs = model.inputs, ports = loaded.inputs](
                   LoadedModel::Buffers inputs, LoadedModel::Buffers outputs) {
    std::vector<ge::Tensor> fed;
    for (size_t index = 0; index < descs.size(); ++index) {
      fed.push_back(borrowed(descs[index], inputs[index], ports[index].bytes));
    }
    const std::vector<ge::Tensor> results = executable->run(fed);
    for (size_t index = 0; index < results.size(); ++index) {
      std::copy_n(results[index].GetData(), results[index].GetSize(),
                  reinterpret_cast<uint8_t*>(outputs[index]));
    }
  };
  return loaded;
}

LoadedModel load_bytes(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return is_compiled_model(text) ? load_compiled(text) : ascend::onnx_model_from_bytes(bytes);
}

// An ONNX file is opened by its path, since its weights may lie beside it.
LoadedModel load_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string start(8, '\0');
  file.read(start.data(), std::ssize(start));
  if (!is_compiled_model(start)) {
    return ascend::onnx_model_from_file(path);
  }

  std::ostringstream rest;
  rest << file.rdbuf();
  return load_compiled(start + std::move(rest).str());
}

}  // namespace
}  // namespace stridewise::graph_mode

const stridewise::ascend::ModelLoader stridewise::ascend::stridewise_model_loader = {
    graph_mode::load_bytes, graph_mode::load_file};
