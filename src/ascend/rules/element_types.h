// The engine's element types by their numbers in acl, which are also their numbers in GE.

#pragma once

#include <optional>
#include <utility>

#include "acl/acl_base.h"
#include "stridewise/dtype.h"

namespace stridewise::ascend {

inline constexpr std::pair<aclDataType, DType> element_types[] = {
    {ACL_FLOAT, DType::float32},
    {ACL_FLOAT16, DType::float16},
    {ACL_BF16, DType::bfloat16},
    {ACL_DOUBLE, DType::float64},
    {ACL_BOOL, DType::boolean},
    {ACL_INT8, DType::int8},
    {ACL_UINT8, DType::uint8},
    {ACL_INT16, DType::int16},
    {ACL_UINT16, DType::uint16},
    {ACL_INT32, DType::int32},
    {ACL_UINT32, DType::uint32},
    {ACL_INT64, DType::int64},
    {ACL_UINT64, DType::uint64},
    {ACL_HIFLOAT8, DType::hifloat8},
    {ACL_FLOAT8_E5M2, DType::float8_e5m2},
    {ACL_FLOAT8_E4M3FN, DType::float8_e4m3fn},
    {ACL_FLOAT8_E8M0, DType::float8_e8m0},
    {ACL_FLOAT4_E2M1, DType::float4_e2m1},
    {ACL_FLOAT4_E1M2, DType::float4_e1m2},
};

/// Nothing if the engine has no such type.
inline std::optional<DType> element_type(int64_t number) {
  for (const auto& [theirs, ours] : element_types) {
    if (theirs == number) {
      return ours;
    }
  }
  return std::nullopt;
}

inline aclDataType number_of(DType dtype) {
  for (const auto& [theirs, ours] : element_types) {
    if (ours == dtype) {
      return theirs;
    }
  }
  return ACL_DT_UNDEFINED;
}

}  // namespace stridewise::ascend
