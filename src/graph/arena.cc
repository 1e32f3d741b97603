#include "graph/arena.h"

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

}  // namespace

void lay_out_arena(Plan& plan) {
  std::vector<size_t> last_read(plan.storages.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Location& input : plan.steps[step].inputs) {
      if (input.storage != no_storage) {
        last_read[input.storage] = step;
      }
    }
  }

  // Several steps write a concatenation, and the first one places it.
  std::vector<bool> is_placed(plan.storages.size());
  std::vector<Block> blocks;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const auto place = [&](StorageId id) {
      if (id != no_storage && plan.storages[id].kind == Storage::Kind::arena && !is_placed[id]) {
        is_placed[id] = true;
        const Block block = take_gap(blocks, plan.storages[id].bytes, last_read[id]);
        plan.storages[id].position = block.start;
        plan.arena_bytes = std::max(plan.arena_bytes, block.end);
      }
    };

    for (const Location& output : plan.steps[step].outputs) {
      place(output.storage);
    }
    place(plan.steps[step].scratch);
    std::erase_if(blocks, [&](const Block& block) { return block.last_step <= step; });
  }
}

}  // namespace stridewise::graph
