#include "ascend/ge/executable.h"

#include <algorithm>

#include "ascend/engine/runner.h"
#include "ascend/ge/lowering/tensors.h"
#include "ascend/ge/lowering/translation.h"
#include "ascend/ge/values.h"
#include "core/fail.h"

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
  Binding(const ascend::Runner& program, std::span<const Assumption> assumptions,
          std::span<const ge::Tensor> fed)
      : copies_(assumptions.size()) {
    for (size_t index = 0; index < assumptions.size(); ++index) {
      const Port& port = program.inputs()[index];
      const ge::Tensor& tensor = fed[assumptions[index].position];

      // Only compiling ahead gets here without data, and then no value decides anything.
      if (tensor.GetSize() == 0) {
        copies_[index] = ascend::zeros(engine_shape(tensor.GetTensorDesc()), port.dtype);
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

}  // namespace

struct Executable::Variant {
  bool suits(std::span<const ge::Tensor> fed) const {
    return std::all_of(inputs.begin(), inputs.end(), [&](const Assumption& assumption) {
      return assumption.holds_for(fed[assumption.position]);
    });
  }

  std::vector<Assumption> inputs;  // One for each of the program's.
  std::vector<ge::TensorDesc> outputs;
  std::vector<std::string> updated;
  std::vector<std::string> saved;
  std::string fingerprint;
  std::optional<ascend::Runner> program;  // None if there are no outputs.
};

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
  variant->updated = translation.updated;
  variant->saved = translation.saved;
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
  const ascend::Runner& program = variant->program.emplace(
      twin != variants_.end()
          ? *(*twin)->program
          : ascend::Runner(std::move(translation.builder), {.strict = settings_.is_strict}));

  std::string plan = program.plan(Binding(program, variant->inputs, inputs).inputs());
  if (ties_.graph) {
    const std::lock_guard lock(ties_.graph->plan_mutex);
    ties_.graph->plan = std::move(plan);
  }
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

std::unique_lock<std::mutex> Executable::lock_variables() const {
  return network_.variables.empty() ? std::unique_lock<std::mutex>()
                                    : std::unique_lock(ties_.variables->mutex);
}

// A variable that has no value yet is only described.
std::vector<ge::Tensor> Executable::with_variables(std::span<const ge::Tensor> inputs) const {
  std::vector<ge::Tensor> fed(inputs.begin(), inputs.end());
  for (const Node* variable : network_.variables) {
    ByName<ge::Tensor>& values = ties_.variables->values;
    const auto* initial = variable->attribute<ge::Tensor>("value");
    if (initial != nullptr && initial->GetSize() > 0 && !values.contains(variable->name)) {
      with_context(variable->description(), [&] { check_bytes(*initial); });
      values.emplace(variable->name, *initial);
    }
    const auto value = values.find(variable->name);
    fed.push_back(value != values.end() ? value->second : ge::Tensor(declared_desc(*variable)));
  }
  return fed;
}

std::optional<std::vector<ge::TensorDesc>> Executable::prepare(std::span<const ge::Tensor> inputs) {
  try {
    const auto lock = lock_variables();
    std::vector<ge::TensorDesc> outputs =
        variant_for(with_variables(checked(inputs, /*needs_data=*/false)))->outputs;
    outputs.resize(output_count());
    return outputs;
  } catch (const Undecided&) {
    return std::nullopt;
  }
}

std::vector<ge::TensorDesc> Executable::fixed_outputs(const std::vector<ge::TensorDesc>& inputs) {
  auto outputs = prepare(std::vector<ge::Tensor>(inputs.begin(), inputs.end()));
  if (!outputs) {
    fail("the shapes of the outputs depend on the values of the inputs");
  }
  return *std::move(outputs);
}

std::vector<ge::Tensor> Executable::run(std::span<const ge::Tensor> inputs) {
  auto lock = lock_variables();
  const std::vector<ge::Tensor> fed = with_variables(checked(inputs, /*needs_data=*/true));
  std::shared_ptr<const Variant> variant;
  try {
    variant = variant_for(fed);
  } catch (const Undecided& undecided) {
    fail(undecided.reason, ", since that variable has not been given a value");
  }
  if (!variant->program) {
    return {};
  }
  for (const Assumption& input : variant->inputs) {
    if (input.position >= network_.inputs.size()) {
      const Node& variable = *network_.variables[input.position - network_.inputs.size()];
      if (!ties_.variables->values.contains(variable.name)) {
        fail(variable.description(), " is read before it has been given a value");
      }
    }
  }

  const ascend::Runner& program = *variant->program;
  std::vector<ge::Tensor> outputs;
  for (const Tensor& result : program.run(Binding(program, variant->inputs, fed).inputs())) {
    outputs.push_back(client_tensor(result, variant->outputs[outputs.size()]));
  }

  size_t next = output_count();
  for (const std::string& name : variant->updated) {
    ties_.variables->values.insert_or_assign(name, outputs[next++]);
  }
  ByName<ge::Tensor> saved;
  for (const std::string& name : variant->saved) {
    saved.emplace(name, outputs[next++]);
  }

  // The callback may ask the session for its variables.
  lock = {};
  if (!saved.empty()) {
    ties_.on_save(saved);
  }
  outputs.resize(output_count());
  return outputs;
}

}  // namespace stridewise::graph_mode
