#include "ascend/runtime/operand.h"

#include <algorithm>

#include "ascend/runtime/checking.h"
#include "ascend/runtime/heap.h"
#include "ascend/runtime/recording.h"
#include "core/arithmetic.h"

namespace stridewise::ascend {

namespace {

void check_bounds(std::string_view call, const DeviceRange& range, const Operand& operand) {
  const Allocation& allocation = *operand.allocation;
  if (allocation.is_freed()) {
    report_mistake(call, concatenate("use after free: ", range.argument, " is in ",
                                     allocation.describe(), ", which has been freed"));
  }

  const Extent bounds = allocation.extent();
  const Wide start = reinterpret_cast<uintptr_t>(range.pointer) - bounds.begin;
  const auto report = [&](std::string_view remark) {
    report_mistake(call, concatenate("out of bounds: ", range.argument, " reaches bytes ",
                                     static_cast<int64_t>(start + range.lowest), " to ",
                                     static_cast<int64_t>(start + range.highest), " of ",
                                     allocation.describe(), remark));
  };
  if (start + range.lowest < 0 || start + range.highest >= bounds.end - bounds.begin) {
    report("");
  }
  if (allocation.kind() == MemoryKind::reserved && !allocation.is_mapped(operand.extent)) {
    report(", which are not all mapped");
  }
}

// Reports a write to what `operand` reads, unless it is certain to come before `now`.
void check_written_by(const Milestone& now, std::string_view call, const Operand& operand,
                      std::string_view remedy) {
  if (!is_checking() || !operand.reads()) {
    return;
  }

  if (const Point* use = operand.uses().writes.first_after(now, operand.extent)) {
    report_mistake(call,
                   concatenate("result read before synchronising: ", operand.argument, " is in ",
                               operand.describe(), ", which ", use->call, " writes", remedy));
  }
}

// A host function that is queued before the copy has every right to touch the buffer.
bool should_hide(const Operand& operand) {
  return is_checking() && operand.writes() && operand.allocation && !operand.is_on_device() &&
         !operand.has_gaps && !is_client_code_queued();
}

void await_queued_work(std::string_view call, const Operand& operand) {
  // What came before a host function has finished, and what comes after must not be waited for.
  if (is_in_client_code()) {
    return;
  }
  check_written_by({}, call, operand, "; synchronise its stream first");

  const MemoryUses& uses = operand.uses();
  const Milestone end =
      operand.writes() ? uses.end_of(operand.extent) : uses.writes.end_of(operand.extent);
  progress_signal().wait_until([&] { return end.is_reached(); });
}

}  // namespace

MemoryUses& Operand::uses() const {
  return allocation ? allocation->uses : immortal<MemoryUses>();
}

std::string Operand::describe() const {
  return describe_place(allocation.get(), reinterpret_cast<void*>(extent.begin));
}

Operand locate(std::string_view call, const DeviceRange& range) {
  if (range.pointer == nullptr) {
    fail(range.argument, " must not be null");
  }

  const auto origin = reinterpret_cast<uintptr_t>(range.pointer);
  Operand operand{
      .argument = std::string(range.argument),
      .access = range.access,
      .extent = {origin + range.lowest, origin + range.highest + 1},
      .allocation = find_allocation(range.pointer),
      .address = reinterpret_cast<std::byte*>(origin),
  };
  if (operand.allocation && is_checking()) {
    check_bounds(call, range, operand);
    operand.address = operand.allocation->working_address(range.pointer);
  }
  return operand;
}

Operand locate_on_device(std::string_view call, const DeviceRange& range) {
  Operand operand = locate(call, range);
  if (is_checking() && !operand.is_on_device()) {
    report_mistake(call, concatenate("host pointer given to an operator: ", range.argument,
                                     " is in ", operand.describe()));
  }
  return operand;
}

void check_still_there(std::string_view call, const Operand& operand) {
  const Allocation* allocation = operand.allocation.get();
  if (allocation != nullptr &&
      (allocation->is_freed() ||
       (allocation->kind() == MemoryKind::reserved && !allocation->is_mapped(operand.extent)))) {
    const std::string mistake =
        concatenate("use after free: ", operand.argument, " is in ", operand.describe(),
                    ", which has been freed or unmapped");
    is_checking() ? report_mistake(call, mistake) : fail(mistake);
  }
}

// What is recorded is checked when it is run.
void check_order(std::string_view call, const Operand& operand, const Stream& stream) {
  if (!stream.recording) {
    check_written_by(stream.end(), call, operand, " on another stream; wait for it with an event");
  }
}

void enqueue_work(Stream& stream, std::string_view call, const std::vector<Operand>& operands,
                  std::function<void()> work) {
  if (stream.recording) {
    stream.recording->steps.push_back({std::string(call), operands, std::move(work)});
    return;
  }

  std::vector<std::shared_ptr<Allocation>> kept(operands.size());
  std::ranges::transform(operands, kept.begin(), &Operand::allocation);
  const bool is_all_ours = std::ranges::count(kept, nullptr) == 0;

  const Point point = stream.enqueue({
      .call = std::string(call),
      .work = [kept = std::move(kept), work = std::move(work)] { work(); },
      .reach = is_all_ours ? Reach::own_memory : Reach::client_memory,
  });

  const Milestone done(point);
  for (const Operand& operand : operands) {
    MemoryUses& uses = operand.uses();
    (operand.writes() ? uses.writes : uses.reads).add(operand.extent, done, stream.end());
    if (should_hide(operand)) {
      operand.allocation->hide(operand.extent, point, stream.end());
    }
  }
}

void perform(std::string_view call, Stream* stream, const std::vector<Operand>& operands,
             std::function<void()> work) {
  if (stream != nullptr) {
    enqueue_work(*stream, call, operands, std::move(work));
    return;
  }

  for (const Operand& operand : operands) {
    await_queued_work(call, operand);
  }
  const Unlocked unlocked;
  work();
}

}  // namespace stridewise::ascend
