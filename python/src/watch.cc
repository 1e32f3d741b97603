// Lets the PyTorch front end see that weights have changed, however they were written.

#include <vector>

#include "array.h"
#include "bindings.h"
#include "stridewise/fingerprint.h"
#include "torch_threads.h"

namespace stridewise::python {
namespace {

// Reading a tensor takes microseconds and a network has hundreds, so they are read once.
class Watch {
 public:
  explicit Watch(const nb::list& tensors) {
    for (const nb::handle tensor : tensors) {
      views_.push_back(arrays_.emplace_back(to_array(tensor, "weights")).view);
    }
  }

  uint64_t current() const {
    return compute(Framework::torch, [&] { return fingerprint(views_); });
  }

 private:
  std::vector<Array> arrays_;
  std::vector<View> views_;
};

}  // namespace

void bind_watch(nb::module_& module) {
  nb::class_<Watch>(module, "_Watch")
      .def(nb::init<const nb::list&>())
      .def("fingerprint", &Watch::current);
}

}  // namespace stridewise::python
