#include "ascend/meta/executor.h"

#include <mutex>
#include <unordered_map>

#include "ascend/runtime/checking.h"

namespace stridewise::ascend {
namespace {

// A handle is a serial number and not an address, so a stale one never names a newer executor.
class Registry {
 public:
  // Never destroyed, since clients destroy executors from their own static destructors.
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  aclOpExecutor* add(std::shared_ptr<Executor> executor) {
    const std::lock_guard lock(mutex_);
    auto* const handle = reinterpret_cast<aclOpExecutor*>(++count_ * alignof(std::max_align_t));
    executors_.emplace(handle, std::move(executor));
    return handle;
  }

  std::shared_ptr<Executor> find(aclOpExecutor* handle) {
    const std::lock_guard lock(mutex_);
    const auto found = executors_.find(handle);
    return found != executors_.end() ? found->second : nullptr;
  }

  bool remove(aclOpExecutor* handle) {
    const std::lock_guard lock(mutex_);
    return executors_.erase(handle) > 0;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<aclOpExecutor*, std::shared_ptr<Executor>> executors_;
  uintptr_t count_ = 0;
};

constexpr std::string_view stale_executor =
    "the executor was consumed by an earlier launch, or destroyed; only one that "
    "aclSetAclOpExecutorRepeatable has marked outlives its launch";

std::shared_ptr<Executor> find_executor(std::string_view call, aclOpExecutor* handle) {
  if (handle == nullptr) {
    fail_with(ACLNN_ERR_PARAM_NULLPTR, "executor must not be null");
  }
  std::shared_ptr<Executor> executor = Registry::instance().find(handle);
  if (!executor && is_checking()) {
    report_mistake(call, stale_executor);
  }
  if (!executor) {
    fail(stale_executor);
  }
  return executor;
}

std::byte* usable_data(Launch& launch, const DeviceRange& range) {
  if (range.highest < range.lowest) {
    return nullptr;
  }
  if (range.pointer == nullptr) {
    fail_with(ACLNN_ERR_PARAM_NULLPTR, "the data pointer of ", range.argument,
              " is null; aclSetTensorAddr gives it one");
  }
  return static_cast<std::byte*>(launch.address(range));
}

// Only checked mode asks for a workspace.
std::byte* usable_workspace(std::string_view call, Launch& launch, const void* workspace,
                            uint64_t given, int64_t needed) {
  if (needed > 0 && (workspace == nullptr || given < static_cast<uint64_t>(needed))) {
    const std::string received =
        workspace == nullptr ? "null" : concatenate(given, " in ", describe_memory(workspace));
    report_mistake(call, concatenate("the workspace must have the ", needed,
                                     " bytes that were asked for, got ", received));
  }
  return needed > 0 ? static_cast<std::byte*>(launch.workspace(workspace, needed)) : nullptr;
}

// The parameters that an index counts.
enum class Side : uint8_t { both, inputs, outputs };

bool is_on(Side side, const TensorParameter& parameter) {
  return side == Side::both ||
         parameter.access != (side == Side::inputs ? Access::write : Access::read);
}

// It is not established how a list or an absent tensor shifts the indices that follow it. So from
// there on, an index that does not lead to the descriptor gives way to the descriptor itself.
std::vector<BoundTensor*> tensors_named(Executor& executor, Side side, size_t index, size_t member,
                                        const aclTensor* descriptor) {
  std::vector<BoundTensor*> candidates;
  bool is_uncertain = false;
  size_t position = 0;

  for (TensorParameter& parameter : executor.parameters) {
    if (!is_on(side, parameter)) {
      continue;
    }
    is_uncertain = is_uncertain || parameter.members.size() != 1;
    for (size_t number = 0; number < parameter.members.size(); ++number) {
      BoundTensor& tensor = parameter.members[number];
      if (tensor.descriptor == descriptor && position == index && number == member) {
        return {&tensor};
      }
      if (tensor.descriptor == descriptor && is_uncertain) {
        candidates.push_back(&tensor);
      }
    }
    ++position;
  }

  if (candidates.empty()) {
    fail("index ", index, " does not name the parameter that this descriptor was planned as; ",
         "the operator has ", position,
         side == Side::inputs    ? " input"
         : side == Side::outputs ? " output"
                                 : "",
         " tensor parameters");
  }
  return candidates;
}

void rebind(std::string_view call, Side side, aclOpExecutor* handle, size_t index, size_t member,
            aclTensor* tensor, void* address) {
  // Clients pass a null executor just to move the descriptor, so that comes first.
  required(tensor, "tensor").data = address;

  const std::shared_ptr<Executor> executor = find_executor(call, handle);
  for (BoundTensor* bound : tensors_named(*executor, side, index, member, tensor)) {
    bound->range.pointer = address;
  }
}

aclnnStatus rebind_tensor(std::string_view call, Side side, aclOpExecutor* handle, size_t index,
                          aclTensor* tensor, void* address) {
  return guard_aclnn(call, [&] { rebind(call, side, handle, index, 0, tensor, address); });
}

aclnnStatus rebind_member(std::string_view call, Side side, aclOpExecutor* handle, size_t index,
                          size_t member, const aclTensorList* list, void* address) {
  return guard_aclnn(call, [&] {
    if (member >= required(list, "list").size()) {
      fail("member ", member, " is outside a list of ", list->size(), " tensors");
    }
    rebind(call, side, handle, index, member, const_cast<aclTensor*>((*list)[member]), address);
  });
}

}  // namespace

aclOpExecutor* make_handle(Executor executor) {
  return Registry::instance().add(std::make_shared<Executor>(std::move(executor)));
}

aclnnStatus launch_executor(std::string_view call, void* workspace, uint64_t workspace_size,
                            aclOpExecutor* handle, aclrtStream stream) noexcept {
  return guard_aclnn(call, [&] {
    const std::shared_ptr<Executor> executor = find_executor(call, handle);
    Launch launch(call, stream);

    std::vector<std::byte*> data;
    for (const TensorParameter& parameter : executor->parameters) {
      for (const BoundTensor& tensor : parameter.members) {
        data.push_back(usable_data(launch, tensor.range));
      }
    }
    std::byte* const space =
        usable_workspace(call, launch, workspace, workspace_size, executor->workspace_bytes);

    if (executor->work) {
      launch.submit(
          [work = executor->work, data = std::move(data), space] { (*work)(data, space); });
    }
    if (!executor->is_repeatable) {
      Registry::instance().remove(handle);
    }
  });
}

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  const std::string_view call = __func__;
  return guard_aclnn(call, [&] { find_executor(call, executor)->is_repeatable = true; });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  const std::string_view call = __func__;
  return guard_aclnn(call, [&] {
    if (executor != nullptr && !Registry::instance().remove(executor) && is_checking()) {
      report_mistake(call, stale_executor);
    }
  });
}

aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                             void* address) {
  return rebind_tensor(__func__, Side::both, executor, index, tensor, address);
}

aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                  void* address) {
  return rebind_tensor(__func__, Side::inputs, executor, index, tensor, address);
}

aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                   void* address) {
  return rebind_tensor(__func__, Side::outputs, executor, index, tensor, address);
}

aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor* executor, size_t index, size_t member,
                                    aclTensorList* list, void* address) {
  return rebind_member(__func__, Side::both, executor, index, member, list, address);
}

aclnnStatus aclSetDynamicInputTensorAddr(aclOpExecutor* executor, size_t index, size_t member,
                                         aclTensorList* list, void* address) {
  return rebind_member(__func__, Side::inputs, executor, index, member, list, address);
}

aclnnStatus aclSetDynamicOutputTensorAddr(aclOpExecutor* executor, size_t index, size_t member,
                                          aclTensorList* list, void* address) {
  return rebind_member(__func__, Side::outputs, executor, index, member, list, address);
}

#define SECOND_SPELLING(name) [[gnu::alias("acl" #name)]] decltype(acl##name) Acl##name

SECOND_SPELLING(SetTensorAddr);
SECOND_SPELLING(SetInputTensorAddr);
SECOND_SPELLING(SetOutputTensorAddr);
SECOND_SPELLING(SetDynamicTensorAddr);
SECOND_SPELLING(SetDynamicInputTensorAddr);
SECOND_SPELLING(SetDynamicOutputTensorAddr);
