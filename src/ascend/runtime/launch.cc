#include "ascend/runtime/launch.h"

#include "ascend/runtime/checking.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/operand.h"

namespace stridewise::ascend {

struct Launch::State {
  std::string call;
  std::shared_ptr<Stream> stream;
  std::vector<Operand> operands;
};

Launch::Launch(std::string_view call, aclrtStream stream) : state_(std::make_unique<State>()) {
  const Entry entry;
  state_->call = call;
  state_->stream = find_stream(stream);
}

Launch::~Launch() = default;

void* Launch::address(const DeviceRange& range) {
  if (range.highest < range.lowest) {
    return const_cast<void*>(range.pointer);
  }

  const Lock lock;
  Operand operand = locate_on_device(state_->call, range);
  check_order(state_->call, operand, *state_->stream);
  return state_->operands.emplace_back(std::move(operand)).address;
}

void* Launch::workspace(const void* pointer, int64_t bytes) {
  void* const usable = address({pointer, 0, bytes - 1, Access::write, "workspace"});
  const std::vector<Operand>& all = state_->operands;
  for (size_t index = 0; index + 1 < all.size(); ++index) {
    if (const Operand& tensor = all[index]; tensor.extent.overlaps(all.back().extent)) {
      const uintptr_t start = tensor.allocation->extent().begin;
      const auto range = [&](const Extent& extent) {
        return concatenate("bytes ", extent.begin - start, " to ", extent.end - 1 - start);
      };
      report_mistake(state_->call, concatenate("the workspace overlaps ", tensor.argument,
                                               ": they take ", range(all.back().extent), " and ",
                                               range(tensor.extent), " of ", tensor.describe()));
    }
  }
  return usable;
}

void Launch::submit(std::function<void()> work) {
  const Lock lock;
  enqueue_work(*state_->stream, state_->call, state_->operands, std::move(work));
}

}  // namespace stridewise::ascend
