// A model is an ONNX file, read into a graph and compiled into a program.

#include "stridewise/model.h"

#include <set>
#include <system_error>
#include <utility>

#include "core/fail.h"
#include "explain/model.h"
#include "formats/input_file.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/wire.h"
#include "formats/printable.h"
#include "graph/run/program.h"
#include "runtime/memory.h"
#include "runtime/recent_cache.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

namespace fs = std::filesystem;
namespace onnx = formats::onnx;

Tensor read_file(const fs::path& path) {
  formats::InputFile file(path);
  if (const std::optional<int64_t> size = file.remaining()) {
    onnx::check_file_size(*size);
    const Tensor bytes = Tensor::empty(*size, DType::uint8);
    return bytes.slice(0, {.stop = file.read_into(bytes.storage())});
  }

  // A device might never end.
  if (std::error_code error; !fs::is_fifo(path, error)) {
    fail("it is not a regular file or a pipe");
  }
  const std::string piped = file.read(onnx::max_file_bytes + 1);
  return copy(View::from_pointer(piped.data(), DType::uint8, piped.size()));
}

std::span<const std::byte> bytes_of(const Tensor& file) {
  return file.storage().first(file.size());
}

// This and the next return, and so free the file's bytes, before compiling begins.
formats::OnnxModel read_model(const fs::path& path) {
  return formats::read_onnx(bytes_of(read_file(path)), {.path = path, .may_discard = true});
}

graph::Graph read_with_fed(const onnx::Source& source, std::span<const std::string> fed) {
  const ModelFiles files = source.files();
  Model::ExternalData external_data;
  for (const auto& [location, file] : files.external_data) {
    external_data.emplace(location, bytes_of(file));
  }
  return formats::read_onnx(bytes_of(files.onnx),
                            {.external_data = &external_data, .may_discard = true, .fed = fed})
      .graph;
}

}  // namespace

// A default is a constant to `program`, and may be folded away. So each set of optional inputs that
// callers feed gets a program of its own.
class Model::Implementation {
 public:
  Implementation(formats::OnnxModel model, const ModelOptions& options)
      : file(std::move(model)), program(std::move(file.graph), options), options_(options) {
    for (const Port& port : file.optional_inputs) {
      optional_names_.insert(port.name);
    }
  }

  // `given` is a map from the names of inputs.
  template <class ByName>
  graph::Program program_for(const ByName& given) const {
    std::vector<std::string> fed;
    for (const auto& [name, input] : given) {
      if (optional_names_.contains(name)) {
        fed.push_back(name);
      }
    }
    if (fed.empty()) {
      return program;
    }

    return *others_.get(fed, [&] {
      const TightBuffers tight;
      return std::make_shared<const graph::Program>(read_with_fed(file.source, fed), options_);
    });
  }

  formats::OnnxModel file;  // Its graph has moved to the program.
  graph::Program program;

 private:
  static constexpr size_t other_programs_kept = 4;

  ModelOptions options_;
  std::set<std::string> optional_names_;
  mutable RecentCache<std::vector<std::string>, graph::Program> others_{other_programs_kept};
};

Model::Model(std::shared_ptr<const Implementation> implementation)
    : implementation_(std::move(implementation)) {}

Model::Model(const fs::path& path, const ModelOptions& options) {
  const TightBuffers tight;
  implementation_ = with_context(formats::printable(path.native()), [&] {
    return std::make_shared<Implementation>(read_model(path), options);
  });
}

Model Model::from_bytes(std::span<const std::byte> onnx, const ModelOptions& options,
                        const ExternalData& external_data) {
  const TightBuffers tight;
  return Model(std::make_shared<Implementation>(
      formats::read_onnx(onnx, {.external_data = &external_data}), options));
}

std::vector<std::byte> Model::self_contained_bytes(const fs::path& path) {
  const TightBuffers tight;
  const std::string whole = with_context(formats::printable(path.native()), [&] {
    onnx::ExternalReader reader(path, nullptr);
    return onnx::inline_external_data(
        onnx::as_message(bytes_of(read_file(path))),
        [&](const onnx::TensorProto& tensor) { return reader.read(tensor); });
  });
  const std::span bytes = std::as_bytes(std::span(whole));
  return {bytes.begin(), bytes.end()};
}

ModelFiles Model::files() const {
  const TightBuffers tight;
  return implementation_->file.source.fewest_files();
}

const std::vector<Port>& Model::inputs() const {
  return implementation_->program.inputs();
}

const std::vector<Port>& Model::outputs() const {
  return implementation_->program.outputs();
}

const std::vector<Port>& Model::optional_inputs() const {
  return implementation_->file.optional_inputs;
}

const std::map<std::string, std::string>& Model::metadata() const {
  return implementation_->file.metadata;
}

const ModelDescription& Model::description() const {
  return implementation_->file.description;
}

std::vector<OutputInfo> Model::prepare(const Inputs& inputs) const {
  return implementation_->program_for(inputs).prepare(inputs);
}

std::vector<OutputInfo> Model::prepare_shapes(const std::map<std::string, Dims>& shapes) const {
  return implementation_->program_for(shapes).prepare_shapes(shapes);
}

std::vector<Tensor> Model::run(const Inputs& inputs, const RunOptions& options) const {
  return implementation_->program_for(inputs).run(inputs, options);
}

void Model::run_into(const std::vector<MutableView>& outputs, const Inputs& inputs,
                     const RunOptions& options) const {
  implementation_->program_for(inputs).run_into(outputs, inputs, options);
}

std::vector<LayerProfile> Model::profile(const Inputs& inputs, const RunOptions& options) const {
  return implementation_->program_for(inputs).profile(inputs, options);
}

Explanation Model::explain(const Inputs& inputs) const {
  const graph::Program program = implementation_->program_for(inputs);
  return explain::explain_preview(program.preview(inputs), program.inputs(), outputs());
}

Explanation Model::explain_shapes(const std::map<std::string, Dims>& shapes) const {
  const graph::Program program = implementation_->program_for(shapes);
  return explain::explain_preview(program.preview_shapes(shapes), program.inputs(), outputs());
}

}  // namespace stridewise
