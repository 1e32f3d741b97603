// An ordinary Ascend program, which pads a transposed view and convolves the result.
// docs/ascend.md says how to build and run it.

#include <acl/acl.h>
#include <aclnnop/aclnn_constant_pad_nd.h>
#include <aclnnop/aclnn_convolution.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

using Numbers = std::vector<int64_t>;

void check(aclError status) {
  if (status != ACL_SUCCESS) {
    std::fprintf(stderr, "error %d: %s\n", status, aclGetRecentErrMsg());
    std::exit(1);
  }
}

void* allocate(size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) {
    check(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  }
  return memory;
}

void* upload(const std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  void* memory = allocate(bytes);
  check(aclrtMemcpy(memory, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  return memory;
}

void print(const char* title, const void* memory, size_t rows, size_t columns) {
  std::vector<float> values(rows * columns);
  const size_t bytes = values.size() * sizeof(float);
  check(aclrtMemcpy(values.data(), bytes, memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST));

  std::printf("%s\n", title);
  for (size_t index = 0; index < values.size(); ++index) {
    std::printf("%4g%s", values[index], (index + 1) % columns == 0 ? "\n" : "");
  }
}

// One image with one channel. Strides count elements.
aclTensor* image(void* memory, int64_t rows, int64_t columns, int64_t row_stride,
                 int64_t column_stride) {
  const int64_t size = rows * columns;
  const Numbers shape = {1, 1, rows, columns};
  const Numbers strides = {size, size, row_stride, column_stride};
  return aclCreateTensor(shape.data(), shape.size(), ACL_FLOAT, strides.data(), /*offset=*/0,
                         ACL_FORMAT_NCHW, &size, 1, memory);
}

aclIntArray* array(const Numbers& values) {
  return aclCreateIntArray(values.data(), values.size());
}

// An operator is planned, then queued. Each of these returns the workspace, which must outlive the
// queued work. Descriptors need not.

void* queue_padding(const aclTensor* input, aclTensor* output, aclrtStream stream) {
  float zero = 0;
  aclScalar* fill = aclCreateScalar(&zero, ACL_FLOAT);
  aclIntArray* pads = array({1, 1, 1, 1});  // Left, right, top, bottom.

  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  check(aclnnConstantPadNdGetWorkspaceSize(input, pads, fill, output, &bytes, &executor));
  void* workspace = allocate(bytes);
  check(aclnnConstantPadNd(workspace, bytes, executor, stream));

  check(aclDestroyIntArray(pads));
  check(aclDestroyScalar(fill));
  return workspace;
}

void* queue_convolution(const aclTensor* input, const aclTensor* weight, aclTensor* output,
                        aclrtStream stream) {
  aclIntArray* ones = array({1, 1});
  aclIntArray* zeros = array({0, 0});

  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  check(aclnnConvolutionGetWorkspaceSize(input, weight, /*bias=*/nullptr, /*stride=*/ones,
                                         /*padding=*/zeros, /*dilation=*/ones, /*transposed=*/false,
                                         /*output_padding=*/zeros, /*groups=*/1, output,
                                         /*cube_math_type=*/0, &bytes, &executor));
  void* workspace = allocate(bytes);
  check(aclnnConvolution(workspace, bytes, executor, stream));

  check(aclDestroyIntArray(ones));
  check(aclDestroyIntArray(zeros));
  return workspace;
}

}  // namespace

int main() {
  aclrtStream stream = nullptr;
  check(aclInit(nullptr));
  check(aclrtSetDevice(0));
  check(aclrtCreateStream(&stream));

  void* input_memory = upload({1, 2, 3, 4, 5, 6});
  void* weight_memory = upload({-1, 0, 1, -2, 0, 2, -1, 0, 1});
  void* padded_memory = allocate(sizeof(float) * 5 * 4);
  void* output_memory = allocate(sizeof(float) * 3 * 2);

  // The input is stored as 2 rows of 3, and these strides read it as 3 rows of 2.
  aclTensor* transposed = image(input_memory, 3, 2, 1, 3);
  aclTensor* weight = image(weight_memory, 3, 3, 3, 1);
  aclTensor* padded = image(padded_memory, 5, 4, 4, 1);
  aclTensor* output = image(output_memory, 3, 2, 2, 1);

  void* padding_workspace = queue_padding(transposed, padded, stream);
  void* convolution_workspace = queue_convolution(padded, weight, output, stream);
  check(aclrtSynchronizeStream(stream));

  print("padded", padded_memory, 5, 4);
  print("convolved", output_memory, 3, 2);

  for (const aclTensor* tensor : {transposed, weight, padded, output}) {
    check(aclDestroyTensor(tensor));
  }
  for (void* memory : {input_memory, weight_memory, padded_memory, output_memory, padding_workspace,
                       convolution_workspace}) {
    if (memory != nullptr) {
      check(aclrtFree(memory));
    }
  }
  check(aclrtDestroyStream(stream));
  check(aclrtResetDevice(0));
  check(aclFinalize());
}
