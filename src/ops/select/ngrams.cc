#include "ops/select/ngrams.h"

#include "ops/compose/loops.h"
#include "ops/index/indices.h"

namespace stridewise {

NgramCounter::NgramCounter(NgramOptions options) : options_(std::move(options)) {
  const auto& [pool, starts, columns, weights, shortest, longest, skipped, weighting] = options_;
  if (shortest < 1 || longest < shortest || skipped < 0) {
    fail("the n-grams' lengths must be positive and in order, and the skip count not negative");
  }

  size_t ngrams = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t first = starts[length - 1];
    const int64_t last = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    if (first < 0 || last < first || last > std::ssize(pool) || (last - first) % length != 0) {
      fail("ngram_counts must cut the pool into whole n-grams");
    }
    for (int64_t start = first; start < last; start += length, ++ngrams) {
      if (ngrams == columns.size() || columns[ngrams] < 0 || columns[ngrams] > INT32_MAX) {
        fail("ngram_indexes must give each n-gram a column");
      }
      add_ngram(std::span(pool).subspan(start, length), columns[ngrams]);
    }
  }
  width_ = columns.empty() ? 0 : std::min<int64_t>(std::ranges::max(columns), INT32_MAX) + 1;
  if (!weights.empty() && std::ssize(weights) < width_) {
    fail("weights must have ", width_, " entries, got ", weights.size());
  }
}

void NgramCounter::add_ngram(std::span<const int64_t> tokens, int64_t column) {
  size_t prefix = 0;
  for (const int64_t token : tokens) {
    prefix = trie_[prefix].longer.try_emplace(token, trie_.size()).first->second;
    trie_.resize(std::max(trie_.size(), prefix + 1));
  }
  trie_[prefix].column = column;
}

// A 1-gram skips nothing, so only a step of 1 counts it.
void NgramCounter::count_from(std::span<const int64_t> tokens, int64_t step, float* row) const {
  const Prefix* prefix = trie_.data();
  for (int64_t length = 1; length <= options_.longest && (length - 1) * step < std::ssize(tokens);
       ++length) {
    const auto next = prefix->longer.find(tokens[(length - 1) * step]);
    if (next == prefix->longer.end()) {
      return;
    }
    prefix = &trie_[next->second];
    if (prefix->column && length >= options_.shortest && (length > 1 || step == 1)) {
      ++row[*prefix->column];
    }
  }
}

void NgramCounter::count(std::span<const int64_t> tokens, float* row) const {
  for (int64_t step = 1; step <= std::ssize(tokens) && step - 1 <= options_.most_skipped; ++step) {
    for (size_t start = 0; start < tokens.size(); ++start) {
      count_from(tokens.subspan(start), step, row);
    }
  }

  using enum NgramOptions::Weighting;
  for (int64_t column = 0; options_.weighting != plain_count && column < width_; ++column) {
    const float weight = options_.weights.empty() ? 1 : options_.weights[column];
    row[column] =
        weight * (options_.weighting == presence ? std::min(row[column], 1.0F) : row[column]);
  }
}

double NgramCounter::lookups(int64_t length) const {
  return (std::min(options_.most_skipped, length) + 1.0) * length *
         std::min(options_.longest, length);
}

Placeholder count_ngrams(Composer& composer, const Placeholder& tokens,
                         const std::shared_ptr<const NgramCounter>& counter) {
  if (tokens.rank() != 1 && tokens.rank() != 2) {
    fail("x must be a list or a matrix, got shape ", tokens.shape);
  }
  Dims shape = tokens.shape;
  const int64_t length = std::exchange(shape.back(), counter->width());
  const int64_t rows = size_of_axes(shape, 0, shape.size() - 1);
  const auto count = [=](const Operands& operands) {
    for_each_item(rows, threads_for(30.0 * rows * length), [&](int64_t row, int /*worker*/) {
      counter->count(std::span(input_as<int64_t>(operands, 0) + row * length, length),
                     output_as<float>(operands) + row * counter->width());
    });
  };
  composer.count_operations(rows * counter->lookups(length));
  const Placeholder out = composer.zeros(DType::float32, shape);
  composer.add_step(count, {dense_integers(composer, tokens, "x")}, {out});
  return out;
}

}  // namespace stridewise
