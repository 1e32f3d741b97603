// What the PyTorch front end needs for the layers between convolutions. It makes the outputs.

#include "stridewise/training.h"

#include <sys/mman.h>

#include <vector>

#include "array.h"
#include "bindings.h"
#include "torch_threads.h"

namespace stridewise::python {
namespace {

// Views of a call's tensors, which stay valid for as long as this lives.
class Tensors {
 public:
  MutableView operator()(nb::handle tensor) {
    return arrays_.emplace_back(to_array(tensor, "a tensor")).view;
  }

  std::optional<MutableView> unless_none(nb::handle tensor) {
    return tensor.is_none() ? std::nullopt : std::optional((*this)(tensor));
  }

 private:
  std::vector<Array> arrays_;
};

// `statistics` are the batch's mean and variance, and then perhaps the running ones.
void normalize(nb::handle out, const nb::list& statistics, nb::handle x, nb::handle scale,
               nb::handle bias, double momentum, double epsilon) {
  Tensors view;
  BatchNormOptions options = {.epsilon = epsilon, .momentum = momentum};
  if (statistics.size() > 2) {
    options.running = {view(statistics[2]), view(statistics[3])};
  }
  const ChannelStatistics<MutableView> batch = {view(statistics[0]), view(statistics[1])};
  const MutableView result = view(out);
  const View inputs[] = {view(x), view(scale), view(bias)};
  compute(Framework::torch,
          [&] { batch_norm_into(result, batch, inputs[0], inputs[1], inputs[2], options); });
}

void normalize_backward(const nb::list& out, nb::handle dy, nb::handle x, nb::handle scale,
                        nb::handle mean, nb::handle variance, double epsilon) {
  Tensors view;
  const GradientViews results = {view.unless_none(out[0]), view.unless_none(out[1]),
                                 view.unless_none(out[2])};
  const ChannelStatistics<View> batch = {view(mean), view(variance)};
  const View inputs[] = {view(dy), view(x), view(scale)};
  compute(Framework::torch, [&] {
    batch_norm_backward_into(results, inputs[0], inputs[1], inputs[2], batch, epsilon);
  });
}

void clip(nb::handle out, nb::handle mask, nb::handle x, float low, float high) {
  Tensors view;
  const MutableView all[] = {view(out), view(mask), view(x)};
  compute(Framework::torch, [&] { clip_into(all[0], all[1], all[2], low, high); });
}

void clip_backward(nb::handle dx, nb::handle dy, nb::handle mask) {
  Tensors view;
  const MutableView all[] = {view(dx), view(dy), view(mask)};
  compute(Framework::torch, [&] { clip_backward_into(all[0], all[1], all[2]); });
}

// Only the whole ones within the bytes, so that the advice costs no memory.
void prefer_huge_pages(uintptr_t address, size_t bytes) {
  constexpr uintptr_t page = 2 << 20;
  const uintptr_t first = (address + page - 1) / page * page;
  if (const uintptr_t end = (address + bytes) / page * page; first < end) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch gives addresses as integers.
    madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
  }
}

}  // namespace

void bind_training(nb::module_& module) {
  module.def("_batch_norm", normalize);
  module.def("_batch_norm_backward", normalize_backward);
  module.def("_clip_mask_size", clip_mask_size);
  module.def("_clip", clip);
  module.def("_clip_backward", clip_backward);
  module.def("_prefer_huge_pages", prefer_huge_pages);
}

}  // namespace stridewise::python
