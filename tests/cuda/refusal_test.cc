// What does not run on a GPU says so.

#include "cuda/gpu_twin.h"
#include "support/checks.h"
#include "support/graph.h"

namespace stridewise::testing {
namespace {

class CudaRefusal : public ::testing::Test {
 protected:
  const Tensor here = Tensor::full({1, 1, 1, 1}, 1);
  const Tensor out = Tensor::full({1, 1, 1, 1}, 0);
  const Tensor there = copy_to(gpu, here);
};

TEST_F(CudaRefusal, ByConvolution) {
  EXPECT_REFUSED(conv(there, here), "conv: x is on cuda:0, but only pad and copy run on a GPU");
  EXPECT_REFUSED(conv(here, there), "w is on cuda:0");
  EXPECT_REFUSED(conv(here, here, there.reshape(1)), "bias is on cuda:0");
  EXPECT_REFUSED(conv(here, here, std::nullopt, {}, there), "residual is on cuda:0");
  EXPECT_REFUSED(conv_into(there, here, here), "out is on cuda:0");
  EXPECT_REFUSED(conv_into(out, there, here), "x is on cuda:0");
  EXPECT_REFUSED(conv_into(out, here, there), "w is on cuda:0");
  EXPECT_REFUSED(Conv{there}, "w is on cuda:0");
  EXPECT_REFUSED(Conv{here}(there), "x is on cuda:0");
  EXPECT_REFUSED(Conv{here}.run_into(there, here), "out is on cuda:0");
}

TEST_F(CudaRefusal, ByTransposedConvolution) {
  EXPECT_REFUSED(conv_transpose(there, here), "conv_transpose: x is on cuda:0");
  EXPECT_REFUSED(conv_transpose(here, there), "w is on cuda:0");
  EXPECT_REFUSED(conv_transpose_into(there, here, here), "out is on cuda:0");
  EXPECT_REFUSED(conv_transpose_into(out, here, there), "w is on cuda:0");
  EXPECT_REFUSED(ConvTranspose{there}, "w is on cuda:0");
  EXPECT_REFUSED(ConvTranspose{here}(there), "x is on cuda:0");
}

TEST_F(CudaRefusal, ByAModel) {
  GraphBuilder builder;
  builder.output(builder.node("Relu", {builder.input("x")}));
  const graph::Program program = builder.compile();

  EXPECT_REFUSED(program.run({{"x", there}}), "input 'x' is on cuda:0");
  EXPECT_REFUSED(program.run_into({there}, {{"x", here}}), "out is on cuda:0");
}

TEST_F(CudaRefusal, OfSingleElements) {
  EXPECT_REFUSED(there.at({0, 0, 0, 0}), "at: the view is on cuda:0");
  EXPECT_REFUSED(there.set({0, 0, 0, 0}, 1), "set: the view is on cuda:0");
  EXPECT_EQ(to_string(there), "float32[1, 1, 1, 1] on cuda:0");
}

TEST_F(CudaRefusal, OfACopyFromOneGpuToAnother) {
  EXPECT_REFUSED(copy_to(Device::cuda(1), there), "x is on cuda:0 and out on cuda:1");
}

TEST_F(CudaRefusal, OfANegativeNumber) {
  EXPECT_REFUSED(Device::cuda(-1), "must not be negative");
}

}  // namespace
}  // namespace stridewise::testing
