#include "graph/plan/plan.h"

namespace stridewise::graph {

MutableView Location::in(const View& whole) const {
  const std::span bytes(const_cast<std::byte*>(whole.storage().data()), whole.storage().size());
  const bool is_empty = element_count(spec.shape) == 0;
  return {bytes, spec.dtype, spec.shape, spec.strides, is_empty ? 0 : whole.offset() + offset};
}

View stand_in(const TensorSpec& spec) {
  // An address that is never mapped, with room below it for negative strides.
  const auto* nowhere = reinterpret_cast<const void*>(uintptr_t{1} << 62);
  return View::from_pointer(nowhere, spec.dtype, spec.shape, spec.strides);
}

}  // namespace stridewise::graph
