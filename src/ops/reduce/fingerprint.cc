#include "stridewise/fingerprint.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/device.h"
#include "core/shape.h"
#include "kernels/reduce/hash.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t hashed_piece_bytes = 128 << 10;

// Steele's SplitMix, which spreads a change in any bit over all of them.
uint64_t mixed(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

}  // namespace

uint64_t fingerprint(std::span<const View> views) {
  std::vector<std::span<const std::byte>> pieces;
  double bytes = 0;
  for (const View& view : views) {
    require_cpu(view, "fingerprint: a view");
    if (view.size() == 0) {
      continue;
    }
    const auto [lowest, highest] = reach_of(view.shape(), view.strides());
    const int64_t bits = element_bits(view.dtype());
    const int64_t end = ((view.offset() + highest + 1) * bits + 7) / 8;
    for (int64_t first = (view.offset() + lowest) * bits / 8; first < end;
         first += hashed_piece_bytes) {
      pieces.push_back(view.storage().subspan(first, std::min(hashed_piece_bytes, end - first)));
      bytes += static_cast<double>(pieces.back().size());
    }
  }

  const auto hash = kernels::table<kernels::HashKernels>().hash;
  std::atomic<uint64_t> sum = 0;
  parallel_for(std::ssize(pieces), threads_for(bytes / 50), [&](int64_t index, int /*worker*/) {
    sum += mixed(hash(pieces[index].data(), std::ssize(pieces[index])) + mixed(index + 1));
  });
  return sum;
}

}  // namespace stridewise
