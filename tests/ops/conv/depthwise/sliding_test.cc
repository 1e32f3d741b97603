#include "ops/conv/depthwise/sliding.h"

#include "ops/conv/depthwise/sliding_layout.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class Sliding : public OnEveryIsa {};
INSTANTIATE_ON_EVERY_ISA(Sliding);

// Threads that each wrote some channels of every pixel would fight over every cache line.
TEST_P(Sliding, ATaskWritesWholePixelsOfAChannelsLastOutput) {
  Random random(1);
  const Tensor w = Tensor::empty({6, 1, 3, 3});
  random.fill_uniform(w);
  const ConvOptions options = {.pads = 1, .groups = 6};
  const ConvLayer layer(w, {}, options, WeightUse::repeated, &sliding_across_pixels);

  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const Tensor x = Tensor::empty({1, 6, 111, 110}, DType::float32, layout);
    const Tensor out = Tensor::empty(x.shape(), DType::float32, layout);
    random.fill_uniform(x);
    const SlidingLayout cut(layer.problem({TensorSpec::of(x), TensorSpec::of(out)}), Lanes::pixels);
    EXPECT_EQ(cut.tasks.size().filters == 6, layout == Layout::channels_last);

    set_num_threads(1);
    layer.run(out, x);
    EXPECT_TRUE(is_close(out, reference_conv(x, w, {}, options), 1e-5));
    const std::vector<std::byte> on_one = storage_of(out);
    set_num_threads(5);
    layer.run(out, x);
    EXPECT_TRUE(storage_of(out) == on_one);
  }
}

}  // namespace
}  // namespace stridewise::testing
