// The operator compiler is not implemented. Programs include this file even so.

#ifndef STRIDEWISE_ACL_OP_COMPILER_H
#define STRIDEWISE_ACL_OP_COMPILER_H

#include "acl_op.h"

#endif
