#include "core/device.h"
#include "core/fail.h"
#include "formats/npy.h"
#include "formats/npy_header.h"
#include "stridewise/npy.h"

namespace stridewise {

Tensor load(const std::string& path, std::optional<DType> dtype) {
  return with_context("load: " + path, [&] {
    formats::InputFile file(path);
    if (file.peek(formats::npy_signature.size()) != formats::npy_signature) {
      fail("this is not a .npy file");
    }

    Tensor tensor = formats::read_npy(file, dtype, "dtype");
    if (dtype && tensor.dtype() != *dtype) {
      fail("expected elements of ", *dtype, ", but the file holds ", tensor.dtype());
    }
    return tensor;
  });
}

void save(const std::string& path, const View& view) {
  with_context("save: " + path, [&] {
    require_cpu(view, "the view");
    formats::stage_npy(path, view).commit();
  });
}

}  // namespace stridewise
