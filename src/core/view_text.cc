// Prints a view as nested lists.

#include <ostream>

#include "core/fail.h"
#include "stridewise/view.h"

namespace stridewise {
namespace {

// As in NumPy: beyond 1000 elements, each axis shows only its first and last three.
constexpr int64_t most_shown_in_full = 1000;
constexpr int64_t shown_at_each_end = 3;

void append_elements(std::string& text, const View& view, Dims& index, bool elide) {
  if (index.size() == view.rank()) {
    text += to_string(view.at(index));
    return;
  }

  const int64_t size = view.shape()[index.size()];
  text += "[";
  for (int64_t position = 0; position < size; ++position) {
    text += position == 0 ? "" : ", ";
    if (elide && position == shown_at_each_end && size > 2 * shown_at_each_end) {
      text += "..., ";
      position = size - shown_at_each_end;
    }
    index.push_back(position);
    append_elements(text, view, index, elide);
    index.pop_back();
  }
  text += "]";
}

}  // namespace

std::string to_string(const View& view) {
  if (!view.device().is_cpu()) {
    return concatenate(view.dtype(), view.shape(), " on ", view.device());
  }
  if (view.size() == 0) {
    return "[]";
  }

  std::string text;
  Dims index;
  append_elements(text, view, index, view.size() > most_shown_in_full);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const View& view) {
  return stream << to_string(view);
}

}  // namespace stridewise
