// GEInitialize, GEFinalize and Session.

#include <algorithm>
#include <atomic>
#include <optional>

#include "acl/acl_rt.h"
#include "ascend/ge/boundary.h"
#include "ascend/ge/executable.h"
#include "ascend/ge/queue.h"
#include "ascend/ge/values.h"
#include "ascend/runtime/boundary.h"
#include "ascend/runtime/launch.h"
#include "core/fail.h"
#include "ge/ge_api.h"

namespace stridewise::graph_mode {
namespace {

using Descs = std::vector<ge::TensorDesc>;
using Tensors = std::vector<ge::Tensor>;

// Between GEInitialize and GEFinalize, what was chosen there.
struct Library {
  std::mutex mutex;
  std::shared_ptr<const Settings> settings;
  uint64_t sessions = 0;
};

// Never destroyed, since a client's static destructors may use it.
Library& library() {
  static auto* const instance = new Library;
  return *instance;
}

bool is_on_device(const ge::Tensor& tensor) {
  return tensor.GetSize() > 0 && tensor.GetTensorDesc().GetPlacement() == ge::kPlacementDevice;
}

ge::Tensor downloaded(const ge::Tensor& tensor) {
  std::vector<uint8_t> bytes(tensor.GetSize());
  if (aclrtMemcpy(bytes.data(), bytes.size(), tensor.GetData(), bytes.size(),
                  ACL_MEMCPY_DEVICE_TO_HOST) != ACL_SUCCESS) {
    fail("an input is placed on the device: ", ascend::recent_message());
  }
  return {tensor.GetTensorDesc(), bytes};
}

enum class Use : uint8_t { now, later };

// Inputs for later are copied, so that the client may change its own at once.
Tensors on_host(const Tensors& inputs, Use use) {
  Tensors result;
  for (const ge::Tensor& input : inputs) {
    result.push_back(is_on_device(input) ? downloaded(input)
                     : use == Use::later ? input.Clone()
                                         : input);
  }
  return result;
}

// The tensor as queued work may touch it.
ge::Tensor reachable(ascend::Launch& launch, const ge::Tensor& tensor, ascend::Access access) {
  const auto last = static_cast<int64_t>(tensor.GetSize()) - 1;
  const char* argument = access == ascend::Access::read ? "an input" : "an output";
  void* address = launch.address({tensor.GetData(), 0, last, access, argument});
  return borrowed(tensor.GetTensorDesc(), address, tensor.GetSize());
}

void check_room(const Tensors& outputs, const Descs& results) {
  for (size_t index = 0; index < results.size(); ++index) {
    const auto room = static_cast<int64_t>(outputs[index].GetSize());
    if (room > 0 && room < results[index].GetSize()) {
      fail("output ", index, " takes ", results[index].GetSize(), " bytes, but has ", room);
    }
  }
}

// Describes the outputs, and gives host memory to those that have none.
void make_ready(Tensors& outputs, const Descs& results) {
  for (size_t index = 0; index < results.size(); ++index) {
    ge::Tensor& output = outputs[index];
    ge::TensorDesc desc = results[index];
    if (output.GetSize() > 0) {
      desc.SetPlacement(output.GetTensorDesc().GetPlacement());
    } else if (output.SetData(std::vector<uint8_t>(desc.GetSize())) != ge::GRAPH_SUCCESS) {
      fail("there is no memory for output ", index);
    }
    output.SetTensorDesc(desc);
  }
}

// The outputs of a run on a stream. Whenever their shapes are known, they are made ready before it
// is queued. The stream then touches only their bytes, so further runs may be queued on them.
class Delivery {
 public:
  Delivery(ascend::Launch& launch, Tensors outputs, const std::optional<Descs>& results)
      : outputs_(std::move(outputs)), is_ready_(results.has_value()) {
    if (results) {
      check_room(outputs_, *results);
    }
    for (const ge::Tensor& output : outputs_) {
      memory_.push_back(is_on_device(output)
                            ? reachable(launch, output, ascend::Access::write).GetData()
                            : nullptr);
    }
    if (results) {
      prepare(*results);
    }
  }

  void complete(const Tensors& results) {
    if (!is_ready_) {
      Descs descs;
      for (const ge::Tensor& result : results) {
        descs.push_back(result.GetTensorDesc());
      }
      check_room(outputs_, descs);
      prepare(descs);
    }

    for (size_t index = 0; index < results.size(); ++index) {
      std::copy_n(results[index].GetData(), results[index].GetSize(), memory_[index]);
    }
  }

 private:
  void prepare(const Descs& results) {
    make_ready(outputs_, results);
    for (size_t index = 0; index < memory_.size(); ++index) {
      memory_[index] = memory_[index] != nullptr ? memory_[index] : outputs_[index].GetData();
    }
  }

  Tensors outputs_;
  bool is_ready_;
  std::vector<uint8_t*> memory_;  // Where the stream writes each output.
};

}  // namespace

// It may be registered after the graphs that call it were added.
class SaveCallback {
 public:
  void set(Callback callback) {
    const std::lock_guard lock(mutex_);
    callback_ = std::move(callback);
  }

  void call(uint32_t graph_id, const ByName<ge::Tensor>& saved) {
    std::unique_lock lock(mutex_);
    const Callback callback = callback_;
    lock.unlock();

    std::map<ge::AscendString, ge::Tensor> tensors;
    for (const auto& [name, tensor] : saved) {
      tensors.emplace(name.c_str(), tensor);
    }
    if (const uint32_t status = callback ? callback(graph_id, tensors) : 0; status != 0) {
      fail("the Save callback returned ", status);
    }
  }

 private:
  std::mutex mutex_;
  Callback callback_;
};

struct SessionState {
  struct Added {
    std::shared_ptr<Executable> executable;
    const GraphState* original;  // Null for a copy.
  };

  void check_usable() const {
    if (!refusal.empty()) {
      fail(refusal);
    }
    if (initialization.expired()) {
      fail("GEFinalize has been called since the session was made");
    }
  }

  void add(uint32_t graph_id, const ge::Graph& graph, const Options& options, bool copies) {
    check_usable();
    const std::shared_ptr<GraphState>& state = Access::state(graph);
    auto executable = std::make_shared<Executable>(
        state->running_network(), settings.with(options),
        Executable::Ties{state, variables, [graph_id, callback = on_save](const auto& saved) {
                           callback->call(graph_id, saved);
                         }});

    const std::lock_guard lock(mutex);
    if (graphs.contains(graph_id)) {
      const auto refuse = [&] { fail("there is a graph ", graph_id, " already"); };
      return copies ? refuse() : warn_on_failure("AddGraph", refuse);
    }
    for (const auto& [other_id, other] : graphs) {
      if (!copies && other.original == state.get()) {
        fail("graph '", state->name, "' has been added already, as graph ", other_id);
      }
    }
    graphs[graph_id] = {std::move(executable), copies ? nullptr : state.get()};
  }

  std::shared_ptr<Executable> find(uint32_t graph_id) {
    check_usable();
    const std::lock_guard lock(mutex);
    if (!graphs.contains(graph_id)) {
      fail("there is no graph ", graph_id);
    }
    return graphs[graph_id].executable;
  }

  uint64_t id = 0;
  std::weak_ptr<const Settings> initialization;
  Settings settings;
  std::string refusal;

  // Shared, since a run on a stream may outlast the session.
  std::shared_ptr<Variables> variables = std::make_shared<Variables>();
  std::shared_ptr<SaveCallback> on_save = std::make_shared<SaveCallback>();

  std::mutex mutex;
  std::map<uint32_t, Added> graphs;
  std::atomic<bool> is_running = false;

  Queue queue;  // Last, so that its callbacks find the rest alive while it is destroyed.
};

}  // namespace stridewise::graph_mode

namespace ge {

using namespace stridewise::graph_mode;
namespace ascend = stridewise::ascend;
using stridewise::fail;

Status GEInitialize(const Options& options) {
  return guard("GEInitialize", [&] {
    const std::lock_guard lock(library().mutex);
    if (!library().settings) {
      library().settings = std::make_shared<Settings>(Settings::initial(options));
    }
  });
}

Status GEFinalize() {
  const std::lock_guard lock(library().mutex);
  library().settings.reset();
  return SUCCESS;
}

Session::Session(const Options& options) : state_(std::make_unique<SessionState>()) {
  const std::lock_guard lock(library().mutex);
  state_->id = library().sessions++;
  state_->initialization = library().settings;
  try {
    if (!library().settings) {
      fail("it came before GEInitialize");
    }
    state_->settings = library().settings->with(options);
  } catch (const stridewise::Error& error) {
    state_->refusal = stridewise::concatenate("the session cannot be used: ", error.what());
  }
}

Session::~Session() = default;

uint64_t Session::GetSessionId() const {
  return state_->id;
}

Status Session::AddGraph(uint32_t id, const Graph& graph) {
  return AddGraph(id, graph, Options());
}

Status Session::AddGraph(uint32_t id, const Graph& graph, const Options& options) {
  return guard("AddGraph", [&] { state_->add(id, graph, options, /*copies=*/false); });
}

Status Session::AddGraphWithCopy(uint32_t id, const Graph& graph) {
  return AddGraphWithCopy(id, graph, Options());
}

Status Session::AddGraphWithCopy(uint32_t id, const Graph& graph, const Options& options) {
  return guard("AddGraphWithCopy", [&] { state_->add(id, graph, options, /*copies=*/true); });
}

Status Session::RemoveGraph(uint32_t id) {
  return guard("RemoveGraph", [&] {
    const std::shared_ptr<Executable> removed = state_->find(id);
    const std::lock_guard lock(state_->mutex);
    state_->graphs.erase(id);
  });
}

bool Session::IsGraphNeedRebuild(uint32_t id) {
  const std::lock_guard lock(state_->mutex);
  return !state_->graphs.contains(id);
}

Status Session::register_callback(const char* key, Callback callback) {
  return guard("RegisterCallBackFunc", [&] {
    state_->check_usable();
    if (key == nullptr || std::string_view(key) != "Save" || !callback) {
      fail("it takes the key \"Save\" and a callback that is not null");
    }
    state_->on_save->set(std::move(callback));
  });
}

Status Session::GetVariables(const std::vector<AscendString>& names, std::vector<Tensor>& values) {
  return guard("GetVariables", [&] {
    state_->check_usable();
    const std::lock_guard lock(state_->variables->mutex);
    Tensors copies;
    for (const AscendString& name : names) {
      const auto entry = state_->variables->values.find(name.GetString());
      if (entry == state_->variables->values.end()) {
        fail("no variable '", name.GetString(), "' has been given a value");
      }
      copies.push_back(entry->second.Clone());
    }
    values = std::move(copies);
  });
}

Status Session::BuildGraph(uint32_t id, const std::vector<Tensor>& inputs) {
  return guard("BuildGraph", [&] { state_->find(id)->prepare(on_host(inputs, Use::now)); });
}

Status Session::BuildGraph(uint32_t id, const std::vector<InputTensorInfo>& inputs) {
  return guard("BuildGraph", [&] {
    Tensors tensors;
    for (const InputTensorInfo& input : inputs) {
      const TensorDesc desc(Shape(input.dims), FORMAT_ND, static_cast<DataType>(input.data_type));
      tensors.push_back(borrowed(desc, input.data, input.data != nullptr ? input.length : 0));
    }
    state_->find(id)->prepare(tensors);
  });
}

Status Session::CompileGraph(uint32_t id) {
  return guard("CompileGraph", [&] {
    const std::shared_ptr<Executable> executable = state_->find(id);
    executable->prepare(executable->declared_inputs());
  });
}

Status Session::RunGraph(uint32_t id, const std::vector<Tensor>& inputs,
                         std::vector<Tensor>& outputs) {
  if (state_->is_running.exchange(true)) {
    return guard("RunGraph", [] { fail("another RunGraph of this session has not returned"); });
  }

  const Status status =
      guard("RunGraph", [&] { outputs = state_->find(id)->run(on_host(inputs, Use::now)); });
  state_->is_running = false;
  return status;
}

Status Session::RunGraphAsync(uint32_t id, const std::vector<Tensor>& inputs,
                              RunAsyncCallback callback) {
  return guard("RunGraphAsync", [&] {
    if (!callback) {
      fail("the callback must not be empty");
    }

    state_->queue.push([executable = state_->find(id), fed = on_host(inputs, Use::later),
                        call_back = std::move(callback)] {
      Tensors outputs;
      const Status status = guard("RunGraphAsync", [&] { outputs = executable->run(fed); });
      warn_on_failure("the callback of RunGraphAsync", [&] { call_back(status, outputs); });
    });
  });
}

Status Session::RunGraphWithStreamAsync(uint32_t id, void* stream,
                                        const std::vector<Tensor>& inputs,
                                        std::vector<Tensor>& outputs) {
  return guard("RunGraphWithStreamAsync", [&] {
    const std::shared_ptr<Executable> executable = state_->find(id);
    if (!outputs.empty() && outputs.size() != executable->output_count()) {
      fail("the graph has ", executable->output_count(), " outputs, but got ", outputs.size());
    }

    // What is on the device may still be written, so only its descriptor can be checked now.
    Tensors fed;
    for (const Tensor& input : inputs) {
      fed.push_back(is_on_device(input) ? Tensor(input.GetTensorDesc()) : input.Clone());
    }
    const std::optional<Descs> results = executable->prepare(fed);

    ascend::Launch launch("RunGraphWithStreamAsync", stream);
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (is_on_device(inputs[index])) {
        fed[index] = reachable(launch, inputs[index], ascend::Access::read);
      }
    }

    // Placeholders may be copies of one tensor, so each is replaced by one of its own.
    Tensors targets(executable->output_count());
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (outputs[index].GetSize() > 0) {
        targets[index] = outputs[index];
      }
    }
    launch.submit([executable, fed, delivery = Delivery(launch, targets, results)]() mutable {
      delivery.complete(executable->run(fed));
    });
    outputs = targets;
  });
}

}  // namespace ge
