// Starting and stopping the operator library, which needs neither.

#ifndef STRIDEWISE_ACLNN_BASE_H
#define STRIDEWISE_ACLNN_BASE_H

#include "acl_meta.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// The configuration is ignored.
ACL_FUNC_VISIBILITY aclnnStatus aclnnInit(const char* configuration_path);
ACL_FUNC_VISIBILITY aclnnStatus aclnnFinalize();

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

#endif
