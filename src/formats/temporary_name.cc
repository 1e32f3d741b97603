#include "formats/temporary_name.h"

#include <unistd.h>

#include <random>
#include <thread>

#include "core/fail.h"

namespace stridewise::formats {
namespace {

// The living names form a list that a signal handler walks, so no lock can guard it. Its slots are
// reused but never freed.
struct NameSlot {
  std::atomic<const std::string*> path;
  NameSlot* next;
};

std::atomic<NameSlot*> first_slot = nullptr;
std::atomic<int> walkers = 0;

std::atomic<const std::string*>& enlist(const std::string* path) {
  for (NameSlot* slot = first_slot; slot != nullptr; slot = slot->next) {
    if (const std::string* vacant = nullptr; slot->path.compare_exchange_strong(vacant, path)) {
      return slot->path;
    }
  }

  auto* slot = new NameSlot{path, first_slot};
  while (!first_slot.compare_exchange_weak(slot->next, slot)) {
  }
  return slot->path;
}

std::string random_name() {
  std::random_device random;
  return concatenate(".stridewise-", random(), "-", random(), ".tmp");
}

}  // namespace

TemporaryName::TemporaryName(const std::filesystem::path& folder)
    : path_(std::make_unique<std::string>(folder / random_name())), entry_(enlist(path_.get())) {}

TemporaryName::~TemporaryName() {
  unlink(c_str());

  // A handler on another thread may still be reading the path.
  entry_ = nullptr;
  while (walkers > 0) {
    std::this_thread::yield();
  }
}

void TemporaryName::remove_all() noexcept {
  ++walkers;
  for (NameSlot* slot = first_slot; slot != nullptr; slot = slot->next) {
    if (const std::string* path = slot->path) {
      unlink(path->c_str());
    }
  }
  --walkers;
}

}  // namespace stridewise::formats
