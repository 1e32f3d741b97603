// Only plain bytes cross the bus. A view that is not plain bytes is copied to or from a dense
// tensor on its own side.

#include "ops/pad/transfer.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/dtype.h"
#include "core/shape.h"
#include "cuda/backend.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

bool is_plain_bytes(const View& view) {
  return view.is_contiguous() &&
         (!is_packed(view.dtype()) || (view.offset() % 2 == 0 && view.size() % 2 == 0));
}

// Outermost first. In that order, two channels-last tensors are both contiguous.
Dims memory_order(const View& view) {
  Dims order = view.shape();
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t axis) { return view.strides()[static_cast<int>(axis)]; });
  return order;
}

std::optional<Tensor> staging_for(const View& view) {
  if (is_plain_bytes(view)) {
    return std::nullopt;
  }
  return Tensor::empty_on(view.device(), view.shape(), view.dtype());
}

void transfer_in_order(const MutableView& out, const View& x) {
  const Device gpu = x.device().is_cpu() ? out.device() : x.device();
  const std::optional<Tensor> sent = staging_for(x);
  const std::optional<Tensor> received = staging_for(out);

  if (sent) {
    copy_unchecked(*sent, x);
  }
  cuda::copy_bytes(gpu, received ? received->data() : out.data(), sent ? sent->data() : x.data(),
                   byte_count(x.shape(), x.dtype()));
  cuda::wait(gpu);

  if (received) {
    copy_unchecked(out, *received);
    cuda::wait(gpu);
  }
}

}  // namespace

void transfer(const MutableView& out, const View& x) {
  if (x.size() > 0) {
    const Dims order = memory_order(out);
    transfer_in_order(out.permute(order), x.permute(order));
  }
}

}  // namespace stridewise
