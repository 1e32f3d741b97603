// Random chains in bands, against the same layers run one by one.

#include "ops/bands/chain.h"
#include "ops/resample/plan.h"
#include "runtime/memory.h"
#include "support/checks.h"
#include "support/random.h"

namespace stridewise::testing {
namespace {

class RandomChain {
 public:
  explicit RandomChain(uint64_t seed) : random_(seed) {
    Dims shape = {random_.between(1, 2), random_.between(1, 20), random_.between(20, 40)};
    if (!random_.one_in(4)) {
      shape.push_back(random_.between(16, 20));
    }
    tensors_.push_back(uniform(shape));

    for (int64_t left = random_.between(2, 3); left > 0; --left) {
      random_.one_in(3) ? add_pool() : add_conv(left == 1 && random_.one_in(2));
    }
  }

  const Tensor& expected() const { return tensors_.back(); }

  Tensor run(int64_t bands) const {
    const std::unique_ptr<ConvPlan> plan = plan_bands(layers_, bands);
    Tensor out = Tensor::full(expected().shape(), NAN, DType::float32, out_layout_);
    plan->run(ConvOperands::of(tensors_.front(), out, residual_ ? &*residual_ : nullptr),
              Buffer(plan->scratch_bytes()).data());
    return out;
  }

 private:
  Tensor uniform(const Dims& shape) {
    out_layout_ = random_.one_in(4) ? Layout::row_major : Layout::channels_last;
    Tensor tensor = Tensor::empty(shape, DType::float32, out_layout_);
    random_.fill_uniform(tensor);
    return tensor;
  }

  // Returns the kernel's shape.
  template <class Options>
  Dims choose_window(Options& options) {
    const bool is_automatic = random_.one_in(4);
    options.auto_pad = is_automatic ? AutoPad::same_lower : AutoPad::none;
    options.strides = options.dilations = {};
    options.pads = {};

    Dims kernel;
    for (int axis = 2; axis < expected().rank(); ++axis) {
      kernel.push_back(random_.between(1, 3));
      options.strides.push_back(random_.between(1, 2));
      options.dilations.push_back(expected().shape()[axis] > 15 ? random_.between(1, 2) : 1);
      const int64_t most = is_automatic ? 0 : kernel.back() - 1;
      options.pads.push_back({random_.between(most / 2, most), random_.between(most / 2, most)});
    }
    return kernel;
  }

  ConvSpecs add_output(const Dims& shape) {
    const TensorSpec x = TensorSpec::of(expected());
    return {x, TensorSpec::of(tensors_.emplace_back(uniform(shape)))};
  }

  void add_conv(bool has_residual) {
    const Tensor x = expected();
    const int64_t channels = x.shape()[1];
    ConvOptions options = {.groups = random_.one_in(2) ? channels : 1,
                           .pad_value = random_.pick({0.0, 0.0, 0.5}),
                           .activation = {Activation::Kind::leaky_relu, 0.5F}};
    Dims w = {options.groups * random_.between(1, 2), channels / options.groups};
    for (const int64_t size : choose_window(options)) {
      w.push_back(size);
    }

    const auto layer =
        std::make_shared<const ConvLayer>(weights_.emplace_back(uniform(w)), std::nullopt, options);
    if (has_residual) {
      residual_ = uniform(layer->output_shape(x.shape()));
    }
    ConvSpecs specs = add_output(layer->output_shape(x.shape()));
    specs.residual = residual_ ? std::optional(TensorSpec::of(*residual_)) : std::nullopt;
    layer->run(expected(), x, residual_);
    layers_.push_back(*RowLayer::of(layer, specs, *layer->plan(specs)));
  }

  void add_pool() {
    const Tensor x = expected();
    PoolOptions options = {.kind = random_.pick({PoolKind::maximum, PoolKind::average}),
                           .ceil_mode = random_.one_in(2)};
    options.count_padding = !options.ceil_mode && random_.one_in(2);
    options.kernel = choose_window(options);

    const Pooling pooling(TensorSpec::of(x), options);
    const ConvSpecs specs = add_output(pooling.output_shape());
    const ResamplePlan plan(specs.x, specs.out, pooling.filter());
    plan.run(x, expected(), Buffer(plan.scratch_bytes()).data());
    layers_.push_back(*RowLayer::of(pooling, specs));
  }

  Random random_;
  std::vector<Tensor> tensors_;
  std::vector<Tensor> weights_;
  std::optional<Tensor> residual_;
  std::vector<RowLayer> layers_;
  Layout out_layout_ = Layout::row_major;
};

using Bands = OnEveryIsa;
INSTANTIATE_ON_EVERY_ISA(Bands);

TEST_P(Bands, AgreeWithWholeLayersAndIgnoreTheThreadCount) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const RandomChain chain(seed);
    const int64_t bands = Random(seed).between(1, chain.expected().shape()[2]);

    set_num_threads(1);
    const Tensor alone = chain.run(bands);
    ASSERT_TRUE(is_close(alone, chain.expected(), 1e-5, 0.1));
    set_num_threads(3);
    ASSERT_EQ(storage_of(chain.run(bands)), storage_of(alone));
  }
}

TEST(RowLayers, LeaveOutBordersThatABandCouldNotRepeat) {
  const TensorSpec x = TensorSpec::dense(DType::float32, {1, 1, 8});
  const Tensor w = Tensor::full({1, 1, 3}, 1);
  const auto can_be_cut = [&](const ConvOptions& options) {
    const auto layer = std::make_shared<const ConvLayer>(w, std::nullopt, options);
    return RowLayer::of(layer, {x, TensorSpec::dense(x.dtype, layer->output_shape(x.shape))},
                        EmptyPlan()) != nullptr;
  };
  EXPECT_TRUE(can_be_cut({.pads = 2}));
  EXPECT_FALSE(can_be_cut({.pads = 3}));
  EXPECT_FALSE(can_be_cut({.pads = 1, .pad_mode = PadMode::wrap}));

  const Pooling overhanging(x, {.kind = PoolKind::average,
                                .kernel = 3,
                                .strides = 2,
                                .ceil_mode = true,
                                .count_padding = true});
  EXPECT_EQ(RowLayer::of(overhanging, {x, TensorSpec::dense(x.dtype, overhanging.output_shape())}),
            nullptr);
}

}  // namespace
}  // namespace stridewise::testing
