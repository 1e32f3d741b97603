// Counts the n-grams of integer tokens that a vocabulary lists.

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "ops/compose/composer.h"

namespace stridewise {

struct NgramOptions {
  enum class Weighting : uint8_t { plain_count, presence, weighted_count };

  std::vector<int64_t> pool;     ///< The tokens of all 1-grams, then of all 2-grams, and so on.
  std::vector<int64_t> starts;   ///< Where those of each length start in the pool.
  std::vector<int64_t> columns;  ///< For each n-gram, where in a row of the output it goes.
  std::vector<float> weights;    ///< For each column, or none.
  int64_t shortest;
  int64_t longest;
  int64_t most_skipped;  ///< Between each two tokens of an n-gram, always the same number.
  Weighting weighting;
};

class NgramCounter {
 public:
  explicit NgramCounter(NgramOptions options);

  int64_t width() const { return width_; }

  /// At most how many times `count` looks a token up, in a list of this length.
  double lookups(int64_t length) const;

  /// `row` holds `width()` zeros.
  void count(std::span<const int64_t> tokens, float* row) const;

 private:
  struct Prefix {
    std::map<int64_t, size_t> longer{};
    std::optional<int64_t> column{};
  };

  void add_ngram(std::span<const int64_t> tokens, int64_t column);
  void count_from(std::span<const int64_t> tokens, int64_t step, float* row) const;

  NgramOptions options_;
  std::vector<Prefix> trie_{1};
  int64_t width_ = 0;
};

/// A row of float32 for a list of tokens, or for each row of a matrix of them.
Placeholder count_ngrams(Composer& composer, const Placeholder& tokens,
                         const std::shared_ptr<const NgramCounter>& counter);

}  // namespace stridewise
