#include "formats/codes.h"

#include "core/dtype.h"
#include "core/fail.h"
#include "stridewise/copy.h"

namespace stridewise::formats {

Tensor unpack_codes(const View& view) {
  const Tensor packed = copy(view);
  Tensor codes = Tensor::empty(view.shape(), DType::uint8);

  const std::span source = packed.storage();
  const std::span target = codes.storage();
  for (size_t index = 0; index < target.size(); ++index) {
    target[index] = (source[index / 2] >> (index % 2 * 4)) & std::byte{15};
  }
  return codes;
}

DenseCodes::DenseCodes(const View& view) {
  if (is_packed(view.dtype())) {
    copy_ = unpack_codes(view);
  } else if (!view.is_contiguous()) {
    copy_ = copy(view);
  }
  bytes_ = {static_cast<const char*>(copy_ ? copy_->data() : view.data()),
            static_cast<size_t>(view.size() * code_bytes(view.dtype()))};
}

Tensor pack_codes(const Tensor& codes, DType dtype) {
  Tensor packed = Tensor::empty(codes.shape(), dtype);

  const std::span source = codes.storage();
  const std::span target = packed.storage();
  for (size_t index = 0; index < source.size(); ++index) {
    const std::byte code = source[index];
    if (code > std::byte{15}) {
      fail(dtype, " takes one code from 0 to 15 in each byte, but byte ", index, " of the data is ",
           std::to_integer<int>(code));
    }
    target[index / 2] = index % 2 == 0 ? code : target[index / 2] | code << 4;
  }
  return packed;
}

}  // namespace stridewise::formats
