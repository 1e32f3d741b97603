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
  Operand operand = locate(state_->call, range);
  if (is_checking() && !operand.is_on_device()) {
    report_mistake(state_->call, concatenate("host pointer given to an operator: ", range.argument,
                                             " is in ", operand.describe()));
  }
  check_order(state_->call, operand, *state_->stream);
  return state_->operands.emplace_back(std::move(operand)).address;
}

void Launch::submit(std::function<void()> work) {
  const Lock lock;
  enqueue_work(*state_->stream, state_->call, state_->operands, std::move(work));
}

}  // namespace stridewise::ascend
