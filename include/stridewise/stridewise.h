// Strided tensors, padding and convolution. This header brings in the whole API.

#pragma once

#include "stridewise/activation.h"
#include "stridewise/backward.h"
#include "stridewise/conv.h"
#include "stridewise/conv_transpose.h"
#include "stridewise/copy.h"
#include "stridewise/cuda.h"
#include "stridewise/device.h"
#include "stridewise/dims.h"
#include "stridewise/dtype.h"
#include "stridewise/error.h"
#include "stridewise/explain.h"
#include "stridewise/fingerprint.h"
#include "stridewise/model.h"
#include "stridewise/npy.h"
#include "stridewise/pad.h"
#include "stridewise/resize.h"
#include "stridewise/runtime.h"
#include "stridewise/scalar.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"
