#include "ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/fail.h"
#include "formats/onnx/wire.h"
#include "ops/reduce/summary.h"
#include "stridewise/copy.h"

namespace stridewise::cli {
namespace {

// Row-major float64 of shape [batch, classes].
Tensor find_scores(const std::vector<Tensor>& outputs) {
  std::string shapes;
  for (const Tensor& output : outputs) {
    const Dims& shape = output.shape();
    const int64_t batch = output.rank() > 1 ? shape[0] : 1;
    const int64_t classes = output.size() / std::max<int64_t>(batch, 1);
    const auto first_axis = shape.begin() + (output.rank() > 1 ? 1 : 0);

    if (output.size() > 0 && std::find(first_axis, shape.end(), classes) != shape.end()) {
      return convert(output, DType::float64).reshape({batch, classes});
    }
    shapes += concatenate(shapes.empty() ? "" : ", ", shape);
  }
  fail("--top and --labels need an output of shape [batch, classes], but the model gave ", shapes);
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
  return formats::onnx::printable(label);
}

}  // namespace

std::string rank_classes(const std::vector<Tensor>& outputs, int64_t count,
                         const std::optional<std::vector<std::string>>& labels) {
  const Tensor scores = find_scores(outputs);
  const int64_t classes = scores.shape()[1];
  const std::vector names = labels ? fit_labels(*labels, classes) : std::vector<std::string>();
  const size_t index_width = std::to_string(classes - 1).size();

  std::string text;
  for (int64_t item = 0; item < scores.shape()[0]; ++item) {
    const std::span row(static_cast<const double*>(scores.data()) + item * classes, classes);
    std::vector<int64_t> best = best_first(row);
    best.resize(std::min(count, classes));

    text += item > 0 ? "\n" : "";
    for (const int64_t index : best) {
      text += fmt::format("{:9.4f}  {:{}}", row[index], index, index_width);
      text += labels ? concatenate("  ", shown(names[index]), "\n") : "\n";
    }
  }
  return text;
}

}  // namespace stridewise::cli
