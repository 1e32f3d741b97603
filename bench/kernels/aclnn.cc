// What aclnn adds to the C++ call that does the same work. An aclnn case times all that a client
// does for one operator: descriptors, both phases, and the wait for the stream.

#include <iostream>
#include <memory>

#include "acl/acl.h"
#include "aclnnop/aclnn_operators.h"
#include "cases.h"
#include "stridewise/stridewise.h"

namespace stridewise::bench {
namespace {

void check(aclError status) {
  if (status != ACL_SUCCESS) {
    throw Error(aclGetRecentErrMsg());
  }
}

template <auto Destroy, class T>
std::shared_ptr<T> owned(T* pointer) {
  return {pointer, Destroy};
}

std::shared_ptr<aclIntArray> list(const Dims& values) {
  return owned<aclDestroyIntArray>(aclCreateIntArray(values.begin(), values.size()));
}

// A float32 tensor's copy in device memory.
class OnDevice {
 public:
  explicit OnDevice(const View& host) : shape_(host.shape()) {
    void* data = nullptr;
    const size_t bytes = host.storage().size();
    check(aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    memory_ = owned<aclrtFree>(data);
    check(aclrtMemcpy(data, bytes, host.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  }

  std::shared_ptr<aclTensor> describe() const {
    return owned<aclDestroyTensor>(aclCreateTensor(shape_.begin(), shape_.size(), ACL_FLOAT,
                                                   nullptr, 0, ACL_FORMAT_NCHW, nullptr, 0,
                                                   memory_.get()));
  }

 private:
  Dims shape_;
  std::shared_ptr<void> memory_;
};

template <class Plan, class Launch, class... Arguments>
void call(Plan plan, Launch launch, Arguments... arguments) {
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  check(plan(arguments..., &workspace_size, &executor));
  check(launch(nullptr, 0, executor, nullptr));
  check(aclrtSynchronizeStream(nullptr));
}

template <class Body>
void add_loop(const std::string& name, const Body& body) {
  add_case(name, [=](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      body();
    }
  });
}

// One element around each image.
void add_pads(const std::string& name, const Dims& shape) {
  const Pads pads = {0, 0, 1, 1};
  const Tensor x = Tensor::full(shape, 1);
  const Tensor out = pad(x, pads);
  add_loop("pad/" + name + "/c++", [=] { pad_into(out, x, pads); });

  add_loop("pad/" + name + "/aclnn", [self = OnDevice(x), result = OnDevice(out)] {
    float zero = 0;
    call(aclnnConstantPadNdGetWorkspaceSize, aclnnConstantPadNd, self.describe().get(),
         list({1, 1, 1, 1}).get(), owned<aclDestroyScalar>(aclCreateScalar(&zero, ACL_FLOAT)).get(),
         result.describe().get());
  });
}

// As many filters as channels, and an output of the input's size.
void add_convolutions(const std::string& name, const Dims& shape, int64_t kernel) {
  const Tensor x = Tensor::full(shape, 1);
  const Tensor w = random_weights({shape[1], shape[1], kernel, kernel});
  const Tensor out = Tensor::full(shape, 0);
  add_loop("conv/" + name + "/c++", [=] { conv_into(out, x, w, {}, {.pads = kernel / 2}); });

  add_loop("conv/" + name + "/aclnn",
           [kernel, input = OnDevice(x), weight = OnDevice(w), output = OnDevice(out)] {
             call(aclnnConvolutionGetWorkspaceSize, aclnnConvolution, input.describe().get(),
                  weight.describe().get(), nullptr, list(1).get(), list(kernel / 2).get(),
                  list(1).get(), false, nullptr, 1, output.describe().get(), /*cubeMathType=*/1);
           });
}

}  // namespace
}  // namespace stridewise::bench

int main(int count, char** arguments) try {
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
    return 2;
  }

  using namespace stridewise::bench;
  check(aclrtSetDevice(0));
  add_pads("1x1x4x4", {1, 1, 4, 4});
  add_pads("8x64x112x112", {8, 64, 112, 112});
  add_pads("8x3x1024x1024", {8, 3, 1024, 1024});
  add_convolutions("8x64x56x56,3x3", {8, 64, 56, 56}, 3);
  add_convolutions("8x256x28x28,1x1", {8, 256, 28, 28}, 1);

  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
} catch (const stridewise::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
