// Random tensors. Their numbers have 24 random bits, whatever type they are converted to.

#pragma once

#include <atomic>
#include <memory>

#include "ops/compose/composer.h"

namespace stridewise {

/// Each draw takes the next key. So a seed fixes the first draw, the second and so on, whatever
/// their shapes and the thread count.
class RandomStream {
 public:
  /// Without a seed it takes one from the system.
  explicit RandomStream(std::optional<uint64_t> seed);

  uint64_t next_key();

 private:
  std::atomic<uint64_t> state_;
};

using SharedStream = std::shared_ptr<RandomStream>;

struct Distribution {
  bool is_normal = false;  ///< Otherwise it is uniform from 0 to 1, before these two.
  double scale = 1;
  double shift = 0;
};

/// In float32.
Placeholder draw(Composer& composer, const SharedStream& stream, const Dims& shape,
                 const Distribution& distribution = {});

/// Whether each of these chances comes up.
Placeholder draw_flags(Composer& composer, const SharedStream& stream, const Placeholder& chances);

/// `count` classes for each row of logits, as int64.
Placeholder draw_classes(Composer& composer, const SharedStream& stream, const Placeholder& logits,
                         int64_t count);

struct DroppedOut {
  Placeholder kept;  ///< Scaled up to make good the loss.
  Placeholder mask;
};

DroppedOut drop_out(Composer& composer, const SharedStream& stream, const Placeholder& x,
                    double ratio);

}  // namespace stridewise
