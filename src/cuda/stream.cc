#include "cuda/stream.h"

#include <utility>

namespace stridewise {
namespace {

thread_local CUstream_st* innermost_stream = nullptr;

}  // namespace

CudaStreamScope::CudaStreamScope(CUstream_st* stream)
    : outer_(std::exchange(innermost_stream, stream)) {}

CudaStreamScope::~CudaStreamScope() {
  innermost_stream = outer_;
}

CUstream_st* cuda::current_stream() {
  return innermost_stream;
}

}  // namespace stridewise
