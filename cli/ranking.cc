#include "ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/fail.h"
#include "formats/printable.h"
#include "ops/reduce/summary.h"
#include "stridewise/copy.h"

namespace stridewise::cli {
namespace {

using explain::Json;

int64_t batch_of(const View& output) {
  return output.rank() > 1 ? output.shape()[0] : 1;
}

size_t find_scores(const std::vector<Tensor>& outputs) {
  std::string shapes;
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Tensor& output = outputs[position];
    const Dims& shape = output.shape();
    const auto first_axis = shape.begin() + (output.rank() > 1 ? 1 : 0);
    if (output.size() > 0 &&
        std::find(first_axis, shape.end(), output.size() / batch_of(output)) != shape.end()) {
      return position;
    }
    shapes += concatenate(shapes.empty() ? "" : ", ", shape);
  }
  fail("--top, --labels and --softmax need an output of shape [batch, classes], but the model ",
       "gave ", shapes);
}

// A row-major copy, as float64 of shape [batch, classes].
Tensor as_rows(const View& output) {
  return convert(output, DType::float64).reshape({batch_of(output), -1});
}

std::span<double> row_of(const Tensor& rows, int64_t item) {
  const int64_t classes = rows.shape()[1];
  return {static_cast<double*>(rows.data()) + item * classes, static_cast<size_t>(classes)};
}

// A blank line is a class without a name if the count says so, and otherwise only spacing.
std::vector<std::string> fit_labels(std::vector<std::string> labels, int64_t classes) {
  if (std::ssize(labels) != classes) {
    std::erase(labels, "");
  }
  if (std::ssize(labels) != classes) {
    fail("--labels needs one line for each of the model's ", classes, " classes, but the file has ",
         labels.size());
  }
  return labels;
}

// A terminal would obey a label's control characters.
std::string shown(std::string label) {
  std::ranges::replace(label, '\t', ' ');
  return formats::printable(label);
}

}  // namespace

Scores::Scores(const std::vector<Tensor>& outputs, bool as_probabilities)
    : position_(find_scores(outputs)), raw_(as_rows(outputs[position_])), shown_(copy(raw_)) {
  for (int64_t item = 0; as_probabilities && item < shown_.shape()[0]; ++item) {
    to_probabilities(row_of(shown_, item));
  }
}

void Scores::replace_in(std::vector<Tensor>& outputs) const {
  Tensor& output = outputs[position_];
  const DType dtype = output.dtype() == DType::float64 ? DType::float64 : DType::float32;
  output = convert(shown_, dtype).reshape(output.shape());
}

std::vector<Ranking> Scores::best(int64_t count,
                                  const std::optional<std::vector<std::string>>& labels) const {
  const std::vector names = labels ? fit_labels(*labels, classes()) : std::vector<std::string>();

  std::vector<Ranking> rankings(raw_.shape()[0]);
  for (int64_t item = 0; item < std::ssize(rankings); ++item) {
    std::vector<int64_t> order = best_first(row_of(raw_, item));
    order.resize(std::min(count, classes()));
    for (const int64_t index : order) {
      RankedClass& entry = rankings[item].emplace_back();
      entry.index = index;
      entry.score = row_of(shown_, item)[index];
      if (labels) {
        entry.label = shown(names[index]);
      }
    }
  }
  return rankings;
}

std::string Scores::as_text(const std::vector<Ranking>& rankings) const {
  const size_t index_width = std::to_string(classes() - 1).size();

  std::string text;
  for (const Ranking& ranking : rankings) {
    text += text.empty() ? "" : "\n";
    for (const auto& [index, score, label] : ranking) {
      text += fmt::format("{:9.4f}  {:{}}", score, index, index_width);
      text += label ? concatenate("  ", *label, "\n") : "\n";
    }
  }
  return text;
}

Json as_json(const Ranking& ranking) {
  Json::List classes;
  for (const auto& [index, score, label] : ranking) {
    classes.push_back(
        Json::object({{"class", index}, {"label", label}, {"score", Json::real(score)}}));
  }
  return Json::list(classes);
}

}  // namespace stridewise::cli
