// The library that users link. It must load and work on a machine with no GPU and no driver.

#include <gmock/gmock.h>

#include "stridewise/stridewise.h"

namespace stridewise {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(CudaLibrary, RefusesAGpuThatIsNotThereAndGoesOnWorking) {
  const Device missing = Device::cuda(cuda_device_count());
  const Tensor x = Tensor::of<float>({1, 2});
  const View claimed = View::from_device_pointer(missing, x.data(), x.dtype(), x.shape());
  const auto is_refused = ThrowsMessage<Error>(HasSubstr(to_string(missing) + " cannot be used: "));

  EXPECT_THAT([&] { copy_to(missing, x); }, is_refused);
  EXPECT_THAT([&] { pad(claimed, 1); }, is_refused);
  EXPECT_THAT(to_vector<float>(pad(x, 1)), ElementsAre(0, 1, 2, 0));
}

}  // namespace
}  // namespace stridewise
