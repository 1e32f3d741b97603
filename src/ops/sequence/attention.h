// Scaled dot-product attention. A task takes a block of one head's queries from their scores to
// their results, so the whole matrix of scores is never stored unless it is asked for.
// Where all queries see the same keys, streamed_attention.h has a quicker plan.

#pragma once

#include "ops/compose/composer.h"

namespace stridewise {

/// In the order in which they come about.
enum class ScoreStage : uint8_t { scaled, capped, masked, normalized };

struct AttentionOptions {
  std::optional<double> scale{};  ///< By default 1 over the root of a head's size.
  double cap = 0;                 ///< Unless it is 0, a score becomes `cap * tanh(score / cap)`.

  /// How many keys before and after its own position a query may see. Causal attention has 0 after.
  std::optional<int64_t> keys_before{};
  std::optional<int64_t> keys_after{};

  /// The position of the first query among the keys. With `lengths`, the last query is at the end.
  int64_t first_position = 0;

  std::optional<ScoreStage> kept_scores{};
  bool keeps_log_sums = false;

  /// Whether a query that sees no key gives NaN, as a softmax does, and not zeros.
  bool divides_by_zero = false;
};

/// The first three are `[batch, heads, tokens, size]`. Neighbouring query heads may share a head of
/// keys and values.
struct AttentionTensors {
  Placeholder queries;
  Placeholder keys;
  Placeholder values;

  /// It broadcasts to the scores. Numbers are added, and false hides a key. So does a short row.
  OptionalPlaceholder mask{};

  OptionalPlaceholder lengths{};  ///< How many of the keys each entry of the batch has.
};

struct AttentionResults {
  Placeholder y;
  OptionalPlaceholder scores;

  /// The logarithm of each query's sum of exponentials, as `[batch, heads, tokens, 1]`.
  OptionalPlaceholder log_sums;
};

/// With `heads_last`, each token's heads lie together in `y`.
AttentionResults attend(Composer& composer, const AttentionTensors& given,
                        const AttentionOptions& options, bool heads_last);

/// Views `[batch, tokens, heads * size]` as `[batch, heads, tokens, size]`.
Placeholder split_heads(const Placeholder& x, int64_t heads, std::string_view name);
Placeholder merge_heads(Composer& composer, const Placeholder& x);

/// The earlier tokens of each head, and then the new ones.
Placeholder append_tokens(Composer& composer, const Placeholder& past, const Placeholder& x,
                          std::string_view name);

}  // namespace stridewise
