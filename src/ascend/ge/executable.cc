#include "ascend/ge/executable.h"

#include <algorithm>

#include "ascend/ge/lowering/tensors.h"
#include "ascend/ge/lowering/translation.h"
#include "ascend/ge/values.h"
#include "graph/run/preview.h"
#include "graph/run/program.h"

namespace stridewise::graph_mode {

// What a translation assumed of one of the tensors that it was fed.
struct Assumption {
  bool holds_for(const ge::Tensor& tensor) const {
    const ge::TensorDesc given = tensor.GetTensorDesc();
    return given.GetDataType() == desc.GetDataType() && given.GetFormat() == desc.GetFormat() &&
           given.GetShape().GetDims() == desc.GetShape().GetDims() &&
           (!bytes || std::equal(bytes->begin(), bytes->end(), tensor.GetData(),
                                 tensor.GetData() + tensor.GetSize()));
  }

  size_t position;
  ge::TensorDesc desc;
  std::optional<std::vector<uint8_t>> bytes{};
};

namespace {

constexpr size_t variants_kept = 16;

// The fed tensors as a program takes them.
class Binding {
 public:
  Binding(const graph::Program& program, std::span<const Assumption> assumptions,
          std::span<const ge::Tensor> fed)
      : copies_(assumptions.size()) {
    for (size_t index = 0; index < assumptions.size(); ++index) {
      const Port& port = program.inputs()[index];
      const ge::Tensor& tensor = fed[assumptions[index].position];

      // Only compiling ahead gets here without data, and then no value decides anything.
      if (tensor.GetSize() == 0) {
        copies_[index] = Tensor::full(engine_shape(tensor.GetTensorDesc()),
                                      Scalar::from_code(port.dtype, 0), port.dtype);
      }
      inputs_.emplace(port.name,
                      copies_[index] ? *copies_[index] : elements_of(tensor, copies_[index]));
    }
  }

  const Model::Inputs& inputs() const { return inputs_; }

 private:
  std::vector<std::optional<Tensor>> copies_;
  Model::Inputs inputs_;
};

void check_input(const ge::Tensor& tensor, bool needs_data) {
  const ge::TensorDesc desc = tensor.GetTensorDesc();
  const std::vector<int64_t> sizes = desc.GetShape().GetDims();
  if (std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < -2; })) {
    fail("no size may be below -2, got ", text_of(desc));
  }
  if (!needs_data && tensor.GetSize() == 0) {
    return;
  }

  check_bytes(tensor);
  if (desc.GetSize() != 0 && static_cast<size_t>(desc.GetSize()) != tensor.GetSize()) {
    fail(text_of(desc), " takes ", tensor.GetSize(), " bytes, but the descriptor's size is ",
         desc.GetSize());
  }
}

std::string plan_text(const graph::Preview& preview) {
  std::string text = "plan\n";
  for (const graph::StagePreview& stage : preview.stages) {
    if (!stage.plan) {
      continue;
    }
    for (const graph::PlannedStep& planned : stage.plan->steps) {
      const TensorSpec& output = planned.outputs[0].spec;
      const std::string& algorithm = planned.step.algorithm;
      text += concatenate("  step ", planned.name, " = ", planned.type, "  ", output.dtype,
                          output.shape, algorithm.empty() ? "" : "  ", algorithm, "\n");
    }
  }
  return text;
}

}  // namespace

struct Executable::Variant {
  bool suits(std::span<const ge::Tensor> fed) const {
    return std::all_of(inputs.begin(), inputs.end(), [&](const Assumption& assumption) {
      return assumption.holds_for(fed[assumption.position]);
    });
  }

  std::vector<Assumption> inputs;  // One for each of the program's.
  std::vector<ge::TensorDesc> outputs;
  std::string fingerprint;
  std::optional<graph::Program> program;  // None if there are no outputs.
};

Executable::Executable(std::shared_ptr<GraphState> graph, Settings settings)
    : graph_(std::move(graph)), network_(graph_->network()), settings_(std::move(settings)) {
  if (network_.on_cycle != nullptr) {
    fail("graph '", graph_->name, "' has a cycle through ", network_.on_cycle->description());
  }
}

std::vector<ge::Tensor> Executable::declared_inputs() const {
  std::vector<ge::Tensor> inputs;
  for (const Node* data : network_.inputs) {
    // A scalar cannot be told from a descriptor that was never set.
    ge::TensorDesc desc = declared_desc(*data);
    if (desc.GetShape().GetDims().empty()) {
      desc.SetUnknownDimNumShape();
    }
    inputs.emplace_back(desc);
  }
  return inputs;
}

std::span<const ge::Tensor> Executable::checked(std::span<const ge::Tensor> inputs,
                                                bool needs_data) const {
  const std::vector<Node*>& data = network_.inputs;
  if (inputs.size() < data.size()) {
    fail("the graph has ", data.size(), " inputs but got ", inputs.size(), ", so nothing feeds ",
         data[inputs.size()]->description());
  }

  for (size_t position = 0; position < data.size(); ++position) {
    try {
      check_input(inputs[position], needs_data);
    } catch (const Error& error) {
      fail("input ", position, ", for ", data[position]->description(), ": ", error.what());
    }
  }
  return inputs.first(data.size());
}

std::shared_ptr<const Executable::Variant> Executable::compile(
    std::span<const ge::Tensor> inputs) const {
  Translation translation = translate(network_, inputs, settings_.product);
  const auto variant = std::make_shared<Variant>();
  variant->outputs = translation.outputs;
  variant->fingerprint = translation.builder.fingerprint();
  for (const auto [position, value] : translation.inputs) {
    const ge::Tensor& tensor = inputs[position];
    variant->inputs.push_back({position, tensor.GetTensorDesc()});
    if (translation.builder.has_read(value)) {
      variant->inputs.back().bytes.emplace(tensor.GetData(), tensor.GetData() + tensor.GetSize());
    }
  }
  if (variant->outputs.empty()) {
    return variant;
  }

  const auto twin = std::find_if(variants_.begin(), variants_.end(), [&](const auto& earlier) {
    return earlier->fingerprint == variant->fingerprint;
  });
  const graph::Program& program = variant->program.emplace(
      twin != variants_.end() ? *(*twin)->program
                              : graph::Program(std::move(translation.builder).finish(),
                                               {.strict = settings_.is_strict}));

  std::string plan = plan_text(program.preview(Binding(program, variant->inputs, inputs).inputs()));
  const std::lock_guard lock(graph_->plan_mutex);
  graph_->plan = std::move(plan);
  return variant;
}

std::shared_ptr<const Executable::Variant> Executable::variant_for(
    std::span<const ge::Tensor> inputs) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(variants_.begin(), variants_.end(),
                                  [&](const auto& variant) { return variant->suits(inputs); });
  if (found != variants_.end()) {
    variants_.splice(variants_.begin(), variants_, found);
  } else {
    variants_.push_front(compile(inputs));
    variants_.resize(std::min(variants_.size(), variants_kept));
  }
  return variants_.front();
}

std::optional<std::vector<ge::TensorDesc>> Executable::prepare(std::span<const ge::Tensor> inputs) {
  try {
    return variant_for(checked(inputs, /*needs_data=*/false))->outputs;
  } catch (const Undecided&) {
    return std::nullopt;
  }
}

std::vector<ge::Tensor> Executable::run(std::span<const ge::Tensor> inputs) {
  const std::shared_ptr<const Variant> variant = variant_for(checked(inputs, /*needs_data=*/true));
  if (!variant->program) {
    return {};
  }

  const graph::Program& program = *variant->program;
  std::vector<ge::Tensor> outputs;
  for (const Tensor& result : program.run(Binding(program, variant->inputs, inputs).inputs())) {
    outputs.push_back(client_tensor(result, variant->outputs[outputs.size()]));
  }
  return outputs;
}

}  // namespace stridewise::graph_mode
