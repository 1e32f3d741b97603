// A newer name for acl_base.h.

#ifndef STRIDEWISE_ACL_BASE_RT_H
#define STRIDEWISE_ACL_BASE_RT_H

#include "acl_base.h"

#endif
