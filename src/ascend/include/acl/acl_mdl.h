// The interface for offline models is not implemented. Programs include this file even so.

#ifndef STRIDEWISE_ACL_MDL_H
#define STRIDEWISE_ACL_MDL_H

#include "acl_rt.h"

#endif
