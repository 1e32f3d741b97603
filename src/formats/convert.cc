#include "formats/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "core/fail.h"
#include "formats/codes.h"

namespace stridewise::formats {
namespace {

template <class Target, class Source>
Target nearest(Source value) {
  if constexpr (std::is_floating_point_v<Target>) {
    return static_cast<Target>(value);
  } else {
    constexpr double highest = std::numeric_limits<Target>::max();
    const double clamped = value > 0 ? std::min(static_cast<double>(value), highest) : 0;
    return static_cast<Target>(std::rint(clamped));
  }
}

template <class Source, class Target, class Function>
void transform(const View& view, Target* target, const Function& function) {
  const DenseCodes codes(view);
  const std::string_view bytes = codes.bytes();
  for (size_t index = 0; index < bytes.size() / sizeof(Source); ++index) {
    Source element;
    std::memcpy(&element, &bytes[index * sizeof(Source)], sizeof(Source));
    target[index] = function(element);
  }
}

template <class Source, class Target>
void cast(const View& view, Target* target) {
  transform<Source>(view, target, [](Source value) { return nearest<Target>(value); });
}

// A narrow type has so few codes that `Scalar` can decode them all in advance.
template <class Code, class Target>
void look_up(const View& view, Target* target) {
  std::vector<Target> table(size_t{1} << element_bits(view.dtype()));
  for (size_t code = 0; code < table.size(); ++code) {
    table[code] = nearest<Target>(Scalar::from_code(view.dtype(), code).as<double>());
  }
  transform<Code>(view, target, [&](Code code) { return table[code]; });
}

template <class Target>
void convert_into(Target* target, const View& view) {
  switch (view.dtype()) {
    case DType::int32:
      return cast<int32_t>(view, target);
    case DType::uint32:
      return cast<uint32_t>(view, target);
    case DType::int64:
      return cast<int64_t>(view, target);
    case DType::uint64:
      return cast<uint64_t>(view, target);
    case DType::float32:
      return cast<float>(view, target);
    case DType::float64:
      return cast<double>(view, target);
    default:
      return code_bytes(view.dtype()) == 1 ? look_up<uint8_t>(view, target)
                                           : look_up<uint16_t>(view, target);
  }
}

template <class Target>
Tensor convert_to(const View& view) {
  Tensor result = Tensor::empty(view.shape(), dtype_of<Target>());
  convert_into(static_cast<Target*>(result.data()), view);
  return result;
}

Tensor convert_to_half(const View& view, DType dtype) {
  Tensor result = Tensor::empty(view.shape(), dtype);
  transform<double>(convert_to<double>(view), static_cast<uint16_t*>(result.data()),
                    [dtype](double value) { return Scalar(value).to(dtype).code(); });
  return result;
}

}  // namespace

Tensor convert(const View& view, DType dtype) {
  switch (dtype) {
    case DType::uint8:
      return convert_to<uint8_t>(view);
    case DType::uint16:
      return convert_to<uint16_t>(view);
    case DType::float16:
    case DType::bfloat16:
      return convert_to_half(view, dtype);
    case DType::float32:
      return convert_to<float>(view);
    case DType::float64:
      return convert_to<double>(view);
    default:
      fail("convert: dtype must be float16, bfloat16, float32, float64, uint8 or uint16, got ",
           dtype);
  }
}

}  // namespace stridewise::formats
