#include "graph/plan/plan.h"

namespace stridewise::graph {

MutableView Location::in(const View& whole) const {
  const std::span bytes(const_cast<std::byte*>(whole.storage().data()), whole.storage().size());
  const bool is_empty = element_count(spec.shape) == 0;
  return {bytes, spec.dtype, spec.shape, spec.strides, is_empty ? 0 : whole.offset() + offset};
}

}  // namespace stridewise::graph
