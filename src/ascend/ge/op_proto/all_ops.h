// Every operator class. Among the types of their ports, "floats" have 16 bits or more, "indices"
// are int32 or int64, and "codes" are int8 or int4.

#ifndef STRIDEWISE_OP_PROTO_ALL_OPS_H
#define STRIDEWISE_OP_PROTO_ALL_OPS_H

#include "array_ops.h"
#include "elewise_calculation_ops.h"
#include "matrix_calculation_ops.h"
#include "nn_batch_norm_ops.h"
#include "nn_calculation_ops.h"
#include "nn_norm_ops.h"
#include "nn_pooling_ops.h"
#include "nn_training_ops.h"
#include "nonlinear_fuc_ops.h"
#include "pad_ops.h"
#include "quantize_ops.h"
#include "reduce_ops.h"
#include "save_ops.h"
#include "split_combination_ops.h"
#include "state_ops.h"
#include "transformation_ops.h"

#endif
