#include "ascend/engine/onnx_model.h"

#include <algorithm>

#include "ascend/rules/element_types.h"
#include "core/fail.h"
#include "core/shape.h"
#include "stridewise/model.h"

namespace stridewise::ascend {
namespace {

// A port whose sizes are all known.
struct Fixed {
  size_t bytes() const { return (element_count(shape) * element_bits(dtype) + 7) / 8; }
  MutableView view(std::byte* buffer) const { return {std::span(buffer, bytes()), dtype, shape}; }

  ModelPort described() const {
    return {name,
            static_cast<aclDataType>(number_of(dtype)),
            ACL_FORMAT_ND,
            {shape.begin(), shape.end()},
            bytes()};
  }

  std::string name;
  DType dtype;
  Dims shape;
};

Fixed fixed_input(const Port& port) {
  if (!port.shape) {
    fail("an offline model's inputs must have shapes, but it has ", port);
  }
  Dims shape;
  for (const Dimension& axis : *port.shape) {
    if (!axis.size && !shape.empty()) {
      fail("only the first size of an offline model's input may be open, but it has ", port);
    }
    shape.push_back(axis.size.value_or(1));
  }
  return {port.name, port.dtype, shape};
}

LoadedModel as_offline(const std::shared_ptr<const Model>& model) {
  LoadedModel loaded;
  std::vector<Fixed> inputs;
  std::map<std::string, Dims> shapes;
  for (const Port& port : model->inputs()) {
    inputs.push_back(fixed_input(port));
    loaded.inputs.push_back(inputs.back().described());
    shapes[port.name] = inputs.back().shape;
  }

  std::vector<Fixed> outputs;
  for (const OutputInfo& output : model->prepare_shapes(shapes)) {
    const std::string& name = model->outputs()[outputs.size()].name;
    if (std::ranges::any_of(output.shape, [](int64_t size) { return size < 0; })) {
      fail("the shape of output '", name, "' depends on the data, so no buffer can be made for it");
    }
    outputs.push_back({name, output.dtype, output.shape});
    loaded.outputs.push_back(outputs.back().described());
  }

  loaded.run = [=](LoadedModel::Buffers read, LoadedModel::Buffers written) {
    Model::Inputs fed;
    for (size_t index = 0; index < inputs.size(); ++index) {
      fed.emplace(inputs[index].name, inputs[index].view(read[index]));
    }
    std::vector<MutableView> targets;
    for (size_t index = 0; index < outputs.size(); ++index) {
      targets.push_back(outputs[index].view(written[index]));
    }
    model->run_into(targets, fed);
  };
  return loaded;
}

}  // namespace

LoadedModel onnx_model_from_bytes(std::span<const std::byte> bytes) {
  return as_offline(std::make_shared<Model>(Model::from_bytes(bytes)));
}

LoadedModel onnx_model_from_file(const std::string& path) {
  return as_offline(std::make_shared<Model>(std::filesystem::path(path)));
}

}  // namespace stridewise::ascend
