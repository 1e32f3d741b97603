// What a client's buffers and lists of buffers hold. Neither owns anything.

#pragma once

#include <cstddef>
#include <vector>

#include "acl/acl_mdl.h"

// NOLINTBEGIN(readability-identifier-naming)
struct aclDataBuffer {
  void* data;
  size_t size;
};

struct aclmdlDataset {
  std::vector<aclDataBuffer*> buffers;
};
// NOLINTEND(readability-identifier-naming)
