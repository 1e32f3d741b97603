#include "graph/plan/arena.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "runtime/memory.h"

namespace stridewise::graph {
namespace {

// No address space is larger, and sums of two such sizes cannot overflow.
constexpr int64_t max_arena_bytes = int64_t{1} << 57;

struct Block {
  int64_t start;
  int64_t end;
  size_t last_step;
};

// Takes the lowest gap that is large enough, which is also the likeliest to be in a cache still.
// `blocks` are in order of address.
Block take_gap(std::vector<Block>& blocks, int64_t bytes, size_t last_step) {
  int64_t start = 0;
  auto next = blocks.begin();
  for (; next != blocks.end() && next->start - start < bytes; ++next) {
    start = next->end;
  }

  if (bytes > max_arena_bytes - start) {
    fail("the model's intermediate tensors are too large: one takes ", bytes, " bytes");
  }
  return *blocks.insert(next, {start, round_up(start + bytes, cache_line_bytes), last_step});
}

class ArenaLayout {
 public:
  explicit ArenaLayout(Plan& plan)
      : plan_(plan), last_read_(plan.storages.size()), is_placed_(plan.storages.size()) {
    for (size_t step = 0; step < plan.steps.size(); ++step) {
      for (const Location& input : plan.steps[step].inputs) {
        last_read_[input.storage] = step;
      }
    }
  }

  void add_step(size_t step) {
    const PlannedStep& planned = plan_.steps[step];
    if (planned.step.works_in_place && needs_place(planned.outputs[0].storage)) {
      overwrite_an_input(step);
    }
    for (const Location& output : planned.outputs) {
      place(output.storage);
    }
    place(planned.scratch);
    std::erase_if(blocks_, [&](const Block& block) { return block.last_step <= step; });
  }

 private:
  bool is_in_arena(StorageId id) const {
    return id != no_storage && plan_.storages[id].kind == Storage::Kind::arena;
  }

  // Several steps write a concatenation, and the first one places it.
  bool needs_place(StorageId id) const { return is_in_arena(id) && !is_placed_[id]; }

  void place(StorageId id) {
    if (needs_place(id)) {
      const Block block = take_gap(blocks_, plan_.storages[id].bytes, last_read_[id]);
      plan_.storages[id].position = block.start;
      plan_.arena_bytes = std::max(plan_.arena_bytes, block.end);
      is_placed_[id] = true;
    }
  }

  // The lines of an input that has just been read are the cheapest to write.
  void overwrite_an_input(size_t step) {
    const std::vector<Location>& inputs = plan_.steps[step].inputs;
    const Location& output = plan_.steps[step].outputs[0];
    Storage& written = plan_.storages[output.storage];

    const auto can_be_overwritten = [&](StorageId id) {
      const auto is_elsewhere_or_alike = [&](const Location& input) {
        return input.storage != id || (input.spec == output.spec && input.offset == output.offset);
      };
      return is_in_arena(id) && last_read_[id] == step &&
             plan_.storages[id].bytes == written.bytes &&
             std::all_of(inputs.begin(), inputs.end(), is_elsewhere_or_alike);
    };

    for (const Location& input : inputs) {
      if (can_be_overwritten(input.storage)) {
        written.position = plan_.storages[input.storage].position;
        const auto starts_there = [&](const Block& block) {
          return block.start == written.position && block.end > block.start;
        };
        std::find_if(blocks_.begin(), blocks_.end(), starts_there)->last_step =
            last_read_[output.storage];
        is_placed_[output.storage] = true;
        return;
      }
    }
  }

  Plan& plan_;
  std::vector<size_t> last_read_;
  std::vector<bool> is_placed_;
  std::vector<Block> blocks_;
};

}  // namespace

void lay_out_arena(Plan& plan) {
  ArenaLayout layout(plan);
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    layout.add_step(step);
  }
}

}  // namespace stridewise::graph
