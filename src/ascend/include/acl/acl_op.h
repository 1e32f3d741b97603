// The older single-operator interface is not implemented. Programs include this file even so.

#ifndef STRIDEWISE_ACL_OP_H
#define STRIDEWISE_ACL_OP_H

#include "acl_rt.h"

#endif
