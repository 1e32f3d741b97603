// Attention with queries along the lanes, for the common case that all of them see the same keys.
//
// Both products are then transposed: `K Q^T`, and `V^T` times that. Their left operands are
// broadcast, so keys and values are read where they lie, and no head's size is padded to whole
// vectors. A softmax never crosses lanes. The keys come a cache's worth at a time, and each chunk
// rescales what the earlier ones have left (Milakov and Gimelshein, 2018).

#pragma once

#include "ops/gemm/offsets.h"
#include "ops/sequence/attention.h"
#include "runtime/machine.h"
#include "runtime/worker_scratch.h"

namespace stridewise {

/// Its inputs are those of `AttentionTensors`, with a mask of numbers that has the scores' rank.
class StreamedAttention {
 public:
  static bool suits(const AttentionTensors& specs, const AttentionOptions& options);

  /// `options` states the scale.
  StreamedAttention(const AttentionTensors& specs, const TensorSpec& y,
                    const AttentionOptions& options);

  int64_t scratch_bytes() const { return rooms_.bytes(); }
  void run(const Operands& operands) const;

 private:
  // One head's.
  struct Head {
    const float* queries;
    const float* keys;
    const float* values;
    const float* mask;
    float* y;
  };

  void run_block(const Head& head, int64_t first_query, int64_t queries, float* room) const;

  Machine machine_ = active_machine();
  TensorSpec queries_;
  TensorSpec y_;
  int64_t keys_;
  int64_t key_stride_;
  int64_t value_stride_;
  int64_t chunk_keys_;
  float scale_;
  bool divides_by_zero_;

  OffsetTable key_lines_;
  OffsetTable key_steps_;
  OffsetTable value_lines_;
  OffsetTable value_steps_;
  std::vector<OffsetTable> rows_;  // Of the scores and the sums, for each width in vectors.

  int64_t blocks_;
  int threads_;
  WorkerScratch rooms_;
};

}  // namespace stridewise
