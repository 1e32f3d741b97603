// Statuses of a session. GEGetErrorMsg gives the cause of a failure in words.

#ifndef STRIDEWISE_GE_GE_API_ERROR_CODES_H
#define STRIDEWISE_GE_GE_API_ERROR_CODES_H

#include <cstdint>

#include "ge_error_codes.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

using Status = uint32_t;

const Status SUCCESS = 0;
const Status FAILED = 0xFFFFFFFF;

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
