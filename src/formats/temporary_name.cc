#include "formats/temporary_name.h"

#include <unistd.h>

#include <random>
#include <tuple>

#include "core/fail.h"

namespace stridewise::formats {
namespace {

// The living names form a list that a signal handler walks, so no lock can guard it. Its slots are
// reused but never freed, and whoever takes a path out of a slot owns that path.
struct NameSlot {
  std::atomic<const std::string*> path;
  NameSlot* next;
};

std::atomic<NameSlot*> first_slot = nullptr;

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

  // If a handler has taken the path, it may be reading it on another thread.
  if (const std::string* ours = path_.get(); !entry_.compare_exchange_strong(ours, nullptr)) {
    std::ignore = path_.release();
  }
}

void TemporaryName::remove_all() noexcept {
  for (NameSlot* slot = first_slot; slot != nullptr; slot = slot->next) {
    if (const std::string* path = slot->path.exchange(nullptr)) {
      unlink(path->c_str());
    }
  }
}

}  // namespace stridewise::formats
