#include "graph/plan/arena.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "runtime/memory.h"

namespace stridewise::graph {
namespace {

// No address space is larger, and sums of two such sizes cannot overflow.
constexpr int64_t max_arena_bytes = int64_t{1} << 57;

// A larger tensor is in no cache, and so gains nothing by taking turns.
constexpr int64_t largest_cached_bytes = 32 << 20;

// Memory that tensors use in turn, each centred in it.
struct Slot {
  int64_t bytes;
  size_t first_step;
  size_t last_step;
  int64_t tenant_bytes = bytes;  // Of the latest.
  int64_t start = 0;
};

// Threads share out a tensor in order of address, and a line that another core holds is slow to
// write. If tensors of different sizes started at one address, the second thread's half of the
// smaller would lie in the first thread's half of the larger:
//
//     from one start   000000111111     centred   000000111111
//                      0011                           0011
//
// Tensors of one size suit each other for any number of threads, so they share a slot if they can.
class SlotChoice {
 public:
  /// Only tensors of up to `most_turn_bytes` take turns.
  SlotChoice(const Plan& plan, int64_t most_turn_bytes)
      : plan_(plan),
        most_turn_bytes_(most_turn_bytes),
        last_read_(plan.storages.size()),
        slot_of_(plan.storages.size(), no_slot) {
    for (size_t step = 0; step < plan.steps.size(); ++step) {
      for (const Location& input : plan.steps[step].inputs) {
        last_read_[input.storage] = step;
      }
    }
    for (size_t step = 0; step < plan.steps.size(); ++step) {
      const PlannedStep& planned = plan.steps[step];
      if (planned.step.works_in_place && needs_slot(planned.outputs[0].storage)) {
        overwrite_an_input(step);
      }
      for (const Location& output : planned.outputs) {
        assign(output.storage, step);
      }
      assign(planned.scratch, step);
    }
  }

  std::vector<Slot>& slots() { return slots_; }

  const Slot* slot_of(StorageId id) const {
    return slot_of_[id] == no_slot ? nullptr : &slots_[slot_of_[id]];
  }

 private:
  static constexpr int no_slot = -1;

  bool is_in_arena(StorageId id) const {
    return id != no_storage && plan_.storages[id].kind == Storage::Kind::arena;
  }

  // Several steps write a concatenation, and the first one places it.
  bool needs_slot(StorageId id) const { return is_in_arena(id) && slot_of_[id] == no_slot; }

  void move_in(StorageId id, int number, size_t step) {
    Slot& slot = slots_[number];
    slot.tenant_bytes = plan_.storages[id].bytes;
    slot.bytes = std::max(slot.bytes, slot.tenant_bytes);
    slot.last_step = std::max(last_read_[id], step);
    slot_of_[id] = number;
  }

  void assign(StorageId id, size_t step) {
    if (!needs_slot(id)) {
      return;
    }
    const int64_t bytes = plan_.storages[id].bytes;
    const bool takes_turns = bytes <= most_turn_bytes_;
    int number = takes_turns ? vacant_slot(bytes, step) : no_slot;
    if (number == no_slot) {
      number = static_cast<int>(slots_.size());
      slots_.push_back({bytes, step, step});
      if (takes_turns) {
        shared_.push_back(number);
      }
    }
    move_in(id, number, step);
  }

  int vacant_slot(int64_t bytes, size_t step) const {
    const auto misfit = [&](const Slot& slot) {
      return std::tuple(slot.tenant_bytes != bytes, std::max<int64_t>(bytes - slot.bytes, 0),
                        slot.bytes);
    };

    // Far smaller tenants would keep a large slot from giving its memory back.
    const int64_t largest = std::max<int64_t>(16 * bytes, 4 << 20);
    int best = no_slot;
    for (const int number : shared_) {
      if (slots_[number].last_step < step && slots_[number].bytes <= largest &&
          (best == no_slot || misfit(slots_[number]) < misfit(slots_[best]))) {
        best = number;
      }
    }
    return best;
  }

  // The lines of an input that has just been read are the cheapest to write.
  void overwrite_an_input(size_t step) {
    const std::vector<Location>& inputs = plan_.steps[step].inputs;
    const Location& output = plan_.steps[step].outputs[0];

    const auto can_be_overwritten = [&](StorageId id) {
      const auto is_elsewhere_or_alike = [&](const Location& input) {
        return input.storage != id || (input.spec == output.spec && input.offset == output.offset);
      };
      return is_in_arena(id) && last_read_[id] == step &&
             plan_.storages[id].bytes == plan_.storages[output.storage].bytes &&
             std::all_of(inputs.begin(), inputs.end(), is_elsewhere_or_alike);
    };

    for (const Location& input : inputs) {
      if (can_be_overwritten(input.storage)) {
        return move_in(output.storage, slot_of_[input.storage], step);
      }
    }
  }

  const Plan& plan_;
  int64_t most_turn_bytes_;
  std::vector<size_t> last_read_;
  std::vector<int> slot_of_;
  std::vector<Slot> slots_;  // In order of their first steps.
  std::vector<int> shared_;  // Those that take any tensor once they are vacant.
};

// Gives each slot the lowest gap that is large enough, which is also the likeliest to be in a cache
// still. Returns the size of the arena.
int64_t place_slots(std::vector<Slot>& slots) {
  const auto end_of = [](const Slot& slot) {
    return round_up(slot.start + slot.bytes, cache_line_bytes);
  };
  int64_t arena_bytes = 0;
  std::vector<Slot> live;  // In order of address.
  for (Slot& slot : slots) {
    std::erase_if(live, [&](const Slot& other) { return other.last_step < slot.first_step; });
    auto next = live.begin();
    for (; next != live.end() && next->start - slot.start < slot.bytes; ++next) {
      slot.start = end_of(*next);
    }
    if (slot.bytes > max_arena_bytes - slot.start) {
      fail("the model's intermediate tensors are too large: one takes ", slot.bytes, " bytes");
    }
    live.insert(next, slot);
    arena_bytes = std::max(arena_bytes, end_of(slot));
  }
  return arena_bytes;
}

void lay_out(Plan& plan, int64_t most_turn_bytes) {
  SlotChoice choice(plan, most_turn_bytes);
  plan.arena_bytes = place_slots(choice.slots());
  for (StorageId id = 0; id < std::ssize(plan.storages); ++id) {
    if (const Slot* slot = choice.slot_of(id)) {
      Storage& storage = plan.storages[id];
      const int64_t margin = (slot->bytes - storage.bytes) / 2;
      storage.position = slot->start + margin - margin % cache_line_bytes;
    }
  }
}

}  // namespace

void lay_out_arena(Plan& plan) {
  lay_out(plan, 0);
  if (plan.threads > 1) {
    // Small tensors that live long may each hold on to a large slot.
    const int64_t most_bytes = 2 * plan.arena_bytes + (1 << 20);
    lay_out(plan, largest_cached_bytes);
    if (plan.arena_bytes > most_bytes) {
      lay_out(plan, 0);
    }
  }
}

}  // namespace stridewise::graph
