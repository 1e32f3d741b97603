// Runs a pool or a resize on its own, for the tests of both.

#pragma once

#include "ops/resample/plan.h"
#include "runtime/memory.h"
#include "stridewise/tensor.h"

namespace stridewise::testing::resampling {

template <class Geometry>
void run_into(const MutableView& out, const View& x, const Geometry& geometry) {
  const ResamplePlan plan(TensorSpec::of(x), TensorSpec::of(out), geometry.filter());
  plan.run(x, out, Buffer(plan.scratch_bytes()).data());
}

template <class Geometry, class Options>
Tensor apply(const View& x, const Options& options, Layout layout = Layout::row_major) {
  const Geometry geometry(TensorSpec::of(x), options);
  Tensor out = Tensor::empty(geometry.output_shape(), x.dtype(), layout);
  run_into(out, x, geometry);
  return out;
}

inline double tolerance_for(DType dtype) {
  return dtype == DType::float64 ? 1e-13 : dtype == DType::float32 ? 1e-6 : 1e-2;
}

}  // namespace stridewise::testing::resampling
