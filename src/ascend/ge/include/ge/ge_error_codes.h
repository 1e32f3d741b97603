// The statuses that GE has in acl's numbering. No call here returns one.

#ifndef STRIDEWISE_GE_GE_ERROR_CODES_H
#define STRIDEWISE_GE_GE_ERROR_CODES_H

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
const uint32_t ACL_ERROR_GE_PARAM_INVALID = 145000;
const uint32_t ACL_ERROR_GE_FORMAT_INVALID = 145020;
const uint32_t ACL_ERROR_GE_SHAPE_INVALID = 145021;
const uint32_t ACL_ERROR_GE_DATATYPE_INVALID = 145022;
const uint32_t ACL_ERROR_GE_MEMORY_ALLOCATION = 245000;
const uint32_t ACL_ERROR_GE_INTERNAL_ERROR = 545000;
// NOLINTEND(readability-identifier-naming)

#endif
