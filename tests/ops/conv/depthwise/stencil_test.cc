// The stencils take only tensors that they can read and write in place, which are rare by chance.

#include <cstring>
#include <limits>

#include "core/dtype.h"
#include "core/shape.h"
#include "ops/conv/cases.h"
#include "ops/conv/depthwise/stencil.h"
#include "ops/conv/layer.h"
#include "ops/conv/reference.h"
#include "support/checks.h"

namespace stridewise::testing {
namespace {

class Stencil : public OnEveryIsa {
 protected:
  // Against a guard page, and now and then cut from a larger tensor.
  GuardedView tensor(const Dims& shape, Layout layout) {
    Dims whole = shape;
    whole[random_.between(1, 3)] += random_.pick({0, 0, 3});

    const GuardedBytes storage(byte_count(whole, DType::float32), random_.one_in(2));
    const MutableView view(storage.bytes(), DType::float32, shape, dense_strides(whole, layout));
    random_.fill_uniform(view);
    return {view, storage};
  }

  void check(const View& x, Layout layout, ConvOptions options) {
    options.groups = x.shape()[1];
    const Tensor w = Tensor::empty({options.groups, 1, 3, 3});
    const Tensor bias = Tensor::empty(options.groups);
    random_.fill_uniform(w);
    random_.fill_uniform(bias);

    const ConvLayer layer(
        w, bias, options, WeightUse::repeated,
        layout == Layout::row_major ? &stencil_across_pixels : &stencil_across_channels);
    const GuardedView out = tensor(layer.output_shape(x.shape()), layout);
    const std::vector<std::byte> before = storage_of(out);

    set_num_threads(1);
    layer.run(out, x, {});
    ASSERT_TRUE(
        is_close(out, reference_conv(x, w, bias, options), tolerance_for(DType::float32), 0.25));

    const Tensor first = copy(out);
    std::copy(before.begin(), before.end(), out.storage().begin());
    set_num_threads(3);
    layer.run(out, x, {});
    ASSERT_TRUE(wrote_exactly(out, first, before));
  }

  Random& random() { return random_; }

 private:
  Random random_{1};
};
INSTANTIATE_ON_EVERY_ISA(Stencil);

TEST_P(Stencil, TakesEveryStrideAndPad) {
  const auto pads_for = [&](int64_t size) {
    return size < 3 ? Padding{1, 1} : Padding{random().between(0, 1), random().between(0, 1)};
  };

  for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
    const Layout layout = random().pick({Layout::row_major, Layout::channels_last});
    const int64_t batch = random().between(1, 2);
    const int64_t rows = random().between(1, random().pick({4, 40}));
    const Dims shape = layout == Layout::row_major
                           ? Dims{batch, random().between(1, 12), rows, random().between(35, 70)}
                           : Dims{batch, random().between(16, 50), rows,
                                  random().between(1, random().pick({4, 40}))};

    SCOPED_TRACE(trial);
    check(tensor(shape, layout), layout,
          {.strides = {random().between(1, 2), random().between(1, 2)},
           .pads = {pads_for(shape[2]), pads_for(shape[3])},
           .activation = random_activation(random())});
  }
}

TEST_P(Stencil, TakesTensorsBeyondTheCaches) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    check(tensor({1, 17, 210, 530}, layout), layout, {.strides = 2, .pads = 1});
  }
}

// The reference would take too long. An output with gaps is never streamed, so it stands in.
TEST_P(Stencil, StreamsALargeOutputWithTheSameBits) {
  struct Case {
    Dims shape;
    Layout layout;
    int64_t stride;
    Activation activation;
  };
  for (const auto& [shape, layout, stride, activation] :
       {Case{{3, 383, 43, 45}, Layout::row_major, 1, Activation::relu()},
        Case{{1, 5, 1301, 1299}, Layout::row_major, 2, {Activation::Kind::silu}},
        Case{{2, 19, 331, 171}, Layout::channels_last, 1, {Activation::Kind::silu}},
        Case{{1, 33, 507, 505}, Layout::channels_last, 2, {}}}) {
    const Tensor x = Tensor::empty(shape, DType::float32, layout);
    const Tensor w = Tensor::empty({shape[1], 1, 3, 3});
    random().fill_uniform(x);
    random().fill_uniform(w);
    const ConvLayer layer(
        w, {}, {.strides = stride, .pads = 1, .groups = shape[1], .activation = activation},
        WeightUse::repeated,
        layout == Layout::row_major ? &stencil_across_pixels : &stencil_across_channels);

    const Dims dense = layer.output_shape(shape);
    Dims wider = dense;
    ++wider[3];
    const Tensor whole = Tensor::empty(wider, DType::float32, layout);
    const MutableView gapped = whole.slice(3, {.stop = dense[3]});
    layer.run(gapped, x, {});

    const GuardedBytes storage(byte_count(dense, DType::float32), random().one_in(2));
    const MutableView out(storage.bytes(), DType::float32, dense, dense_strides(dense, layout));
    set_num_threads(static_cast<int>(random().between(1, 3)));
    layer.run(out, x, {});

    const Tensor expected = Tensor::empty(dense, DType::float32, layout);
    copy_into(expected, gapped);
    EXPECT_EQ(std::memcmp(out.data(), expected.data(), storage.bytes().size()), 0);
#ifdef __x86_64__
    EXPECT_GT(layer.plan({TensorSpec::of(x), TensorSpec::of(out)})->scratch_bytes(), 0);
#endif
  }
}

TEST_P(Stencil, KeepsNonFiniteInputsLocal) {
  for (const Layout layout : {Layout::row_major, Layout::channels_last}) {
    const GuardedView x = tensor({1, 18, 6, 40}, layout);
    x.set({0, 0, 0, 0}, infinity);
    x.set({0, 1, 2, 39}, -infinity);
    x.set({0, 2, 3, 15}, infinity);
    x.set({0, 17, 5, 16}, std::numeric_limits<float>::quiet_NaN());
    check(x, layout, {.pads = 1});
    check(x, layout, {.strides = 2, .pads = 1});
  }
}

TEST_P(Stencil, DeclinesWeightsThatWouldMakeNanOfThePadding) {
  const TensorSpec x = TensorSpec::dense(DType::float32, {1, 2, 40, 40}, Layout::row_major);
  const Tensor w = Tensor::full({2, 1, 3, 3}, infinity);
  const ConvLayer layer(w, {}, {.pads = 1, .groups = 2});
  EXPECT_FALSE(stencil_across_pixels.suits(layer.problem({x, x}), layer.weights()));
  EXPECT_NE(choose_conv(layer.problem({x, x}), layer.weights()).algorithm, &stencil_across_pixels);
}

}  // namespace
}  // namespace stridewise::testing
