#include "ascend/runtime/host_faults.h"

#include <csignal>
#include <cstdlib>
#include <optional>

#include "ascend/runtime/checking.h"
#include "ascend/runtime/heap.h"
#include "ascend/runtime/lock.h"
#include "core/fail.h"

namespace stridewise::ascend {

namespace {

struct sigaction previous_action;

std::string explanation(const Allocation& allocation, uintptr_t address) {
  const std::string access =
      concatenate("the host read or wrote byte ", address - allocation.extent().begin, " of ",
                  allocation.describe());
  if (allocation.is_freed()) {
    return concatenate("use after free: ", access, ", which has been freed");
  }
  if (allocation.kind() != MemoryKind::pinned) {
    return concatenate("host access to device memory: ", access, "; copy it with aclrtMemcpy");
  }

  const Point* use = allocation.uses.writes.first_after({}, {address, address + 1});
  return concatenate("result read before synchronising: ", access, ", which ",
                     use != nullptr ? use->call : "a stream", " writes");
}

// Locking and allocating are safe here: the thread itself caused the signal, by touching memory
// that malloc never does.
void abort_if_ours(const void* address) {
  std::optional<Lock> lock;
  if (!Lock::is_held_by_this_thread()) {
    lock.emplace();
  }

  if (const auto allocation = find_allocation(address)) {
    print_diagnostic(explanation(*allocation, reinterpret_cast<uintptr_t>(address)));
    std::abort();
  }
}

void handle_fault(int signal, siginfo_t* information, void* context) {
  if (information->si_code == SEGV_ACCERR) {
    abort_if_ours(information->si_addr);
  }

  if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
    sigaction(signal, &previous_action, nullptr);
    raise(signal);
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, information, context);
  } else {
    previous_action.sa_handler(signal);
  }
}

}  // namespace

void explain_host_faults() {
  [[maybe_unused]] static const int status = [] {
    struct sigaction action {};
    action.sa_sigaction = handle_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    return sigaction(SIGSEGV, &action, &previous_action);
  }();
}

}  // namespace stridewise::ascend
