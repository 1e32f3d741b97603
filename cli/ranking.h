// The best classes of a classifier's output.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "explain/json.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

struct RankedClass {
  int64_t index;
  double score;
  std::optional<std::string> label;
};

/// For one item of a batch, best first.
using Ranking = std::vector<RankedClass>;

/// The first output that can be [classes] or [batch, classes], ignoring axes of size 1.
class Scores {
 public:
  Scores(const std::vector<Tensor>& outputs, bool as_probabilities);

  /// Puts the probabilities in the place of the scores, as float32 unless those were float64.
  void replace_in(std::vector<Tensor>& outputs) const;

  std::vector<Ranking> best(int64_t count,
                            const std::optional<std::vector<std::string>>& labels) const;

  /// A line for each class, and a blank one between the items of a batch.
  std::string as_text(const std::vector<Ranking>& rankings) const;

 private:
  int64_t classes() const { return raw_.shape()[1]; }

  size_t position_;
  Tensor raw_;  // These decide the order, since small probabilities all round to zero.
  Tensor shown_;
};

explain::Json as_json(const Ranking& ranking);

}  // namespace stridewise::cli
