#include <set>

#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class Fingerprint : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Fingerprint);

uint64_t fingerprint_of(std::initializer_list<View> views) {
  return fingerprint(views);
}

TEST_P(Fingerprint, ChangesWithEveryBit) {
  const GuardedBytes bytes(131, true);
  const View view(bytes.bytes(), DType::uint8, 131);
  std::set<uint64_t> seen = {fingerprint_of({view})};
  for (std::byte& byte : bytes.bytes()) {
    for (int bit = 0; bit < 8; ++bit) {
      byte ^= std::byte{1} << bit;
      EXPECT_TRUE(seen.insert(fingerprint_of({view})).second);
    }
  }
}

TEST_P(Fingerprint, ChangesWithTheOrderButNotWithThePlaceOrTheThreads) {
  const Tensor x = Tensor::empty({4, 32 << 10});
  Random(1).fill_uniform(x);
  const uint64_t original = fingerprint_of({x});
  set_num_threads(3);
  EXPECT_EQ(fingerprint_of({copy(x), Tensor::empty(0)}), original);
  EXPECT_NE(fingerprint_of({copy(x.slice(0, {.step = -1}))}), original);
  EXPECT_NE(fingerprint_of({copy(x.reshape({4, -1, 16}).slice(1, {.step = -1}))}), original);

  const View backwards = x.slice(1, {.step = -5});
  const uint64_t before = fingerprint_of({backwards});
  x.set({0, 2}, 7);
  EXPECT_NE(fingerprint_of({backwards}), before);
}

}  // namespace
}  // namespace stridewise::testing
