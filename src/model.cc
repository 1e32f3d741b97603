// A model is an ONNX file, read into a graph and compiled into a program.

#include "stridewise/model.h"

#include <system_error>
#include <utility>

#include "core/fail.h"
#include "explain/model.h"
#include "formats/input_file.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/wire.h"
#include "graph/run/program.h"
#include "runtime/memory.h"

namespace stridewise {
namespace {

namespace fs = std::filesystem;
namespace onnx = formats::onnx;

std::vector<std::byte> read_file(const fs::path& path) {
  formats::InputFile file(path);
  if (const std::optional<int64_t> size = file.remaining()) {
    onnx::check_file_size(*size);

    // Faulting in small pages would take longer than the rest of loading.
    std::vector<std::byte> bytes;
    bytes.reserve(*size);
    advise_huge_pages(bytes.data(), *size);
    bytes.resize(*size);
    bytes.resize(file.read_into(bytes));
    return bytes;
  }

  // A device might never end.
  if (std::error_code error; !fs::is_fifo(path, error)) {
    fail("it is not a regular file or a pipe");
  }
  const std::string piped = file.read(onnx::max_file_bytes + 1);
  const std::span bytes = std::as_bytes(std::span(piped));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

class Model::Implementation : public graph::Program {
  using Program::Program;
};

Model::Model(std::shared_ptr<const Implementation> implementation)
    : implementation_(std::move(implementation)) {}

Model::Model(const fs::path& path, const ModelOptions& options) {
  with_context(onnx::printable(path.native()), [&] {
    // The file's bytes are gone before compiling makes further copies of the weights.
    graph::Graph graph = formats::read_onnx(read_file(path), path);
    implementation_ = std::make_shared<Implementation>(std::move(graph), options);
  });
}

Model Model::from_bytes(std::span<const std::byte> onnx, const ModelOptions& options) {
  return Model(std::make_shared<Implementation>(formats::read_onnx(onnx, std::nullopt), options));
}

std::vector<std::byte> Model::self_contained_bytes(const fs::path& path) {
  return with_context(onnx::printable(path.native()),
                      [&] { return onnx::inline_external_data(read_file(path), path); });
}

const std::vector<Port>& Model::inputs() const {
  return implementation_->inputs();
}

const std::vector<Port>& Model::outputs() const {
  return implementation_->outputs();
}

std::vector<OutputInfo> Model::prepare(const Inputs& inputs) const {
  return implementation_->prepare(inputs);
}

std::vector<OutputInfo> Model::prepare_shapes(const std::map<std::string, Dims>& shapes) const {
  return implementation_->prepare_shapes(shapes);
}

std::vector<Tensor> Model::run(const Inputs& inputs, const RunOptions& options) const {
  return implementation_->run(inputs, options);
}

void Model::run_into(const std::vector<MutableView>& outputs, const Inputs& inputs,
                     const RunOptions& options) const {
  implementation_->run_into(outputs, inputs, options);
}

std::vector<LayerProfile> Model::profile(const Inputs& inputs, const RunOptions& options) const {
  return implementation_->profile(inputs, options);
}

Explanation Model::explain(const Inputs& inputs) const {
  return explain::explain_preview(implementation_->preview(inputs), this->inputs(), outputs());
}

Explanation Model::explain_shapes(const std::map<std::string, Dims>& shapes) const {
  return explain::explain_preview(implementation_->preview_shapes(shapes), inputs(), outputs());
}

}  // namespace stridewise
