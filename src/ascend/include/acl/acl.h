// The whole acl interface. Stridewise implements it independently, on the host's processor.

#ifndef STRIDEWISE_ACL_H
#define STRIDEWISE_ACL_H

#include "acl_mdl.h"
#include "acl_op.h"
#include "acl_rt.h"

#endif
