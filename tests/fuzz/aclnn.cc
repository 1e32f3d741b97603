// Turns bytes into the descriptors and numbers of one aclnn call, plans it, and launches it if the
// tensors are small enough to have memory. That memory is exactly as large as each view needs.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_operators.h"
#include "target.h"

namespace {

using Numbers = std::vector<int64_t>;

class Call {
 public:
  Call(std::span<const uint8_t> bytes, std::optional<Numbers> output_shape)
      : bytes_(bytes), output_shape_(std::move(output_shape)) {}

  template <class T>
  T draw() {
    using Target = std::remove_const_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_same_v<T, uint64_t*>) {
      return &workspace_bytes;
    } else if constexpr (std::is_same_v<T, aclOpExecutor**>) {
      return &executor;
    } else if constexpr (std::is_pointer_v<T>) {
      return byte() == 255 ? nullptr : make(T());
    } else if constexpr (std::is_same_v<Target, aclDataType>) {
      return type();
    } else if constexpr (std::is_floating_point_v<T>) {
      return real();
    } else {
      return static_cast<T>(number());
    }
  }

  uint64_t workspace_bytes = 0;
  aclOpExecutor* executor = nullptr;
  bool has_memory = true;

 private:
  // Zeros follow the last byte, and each draw makes its likeliest choice of them.
  uint8_t byte() { return position_ < bytes_.size() ? bytes_[position_++] : 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[byte() % choices.size()];
  }

  int64_t number() {
    const int64_t choice = byte();
    if (choice < 250) {
      return choice < 224 ? (choice + 1) % 6 : 223 - choice;
    }
    using Limits = std::numeric_limits<int64_t>;
    return pick<int64_t>({17, 70, 1 << 20, INT32_MAX, int64_t{1} << 32, int64_t{1} << 62,
                          Limits::max(), Limits::min()});
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    return pick(
        {1.F, 0.F, 2.F, 0.5F, -1.F, 1e30F, 1e-30F, Limits::infinity(), Limits::quiet_NaN()});
  }

  Numbers numbers(size_t count) {
    Numbers values(count);
    std::generate(values.begin(), values.end(), [&] { return number(); });
    return values;
  }

  aclDataType type() {
    const uint8_t choice = byte();
    return last_type_ = choice < 192 ? last_type_ : static_cast<aclDataType>(choice - 192);
  }

  // The first element of memory for a view, or null if that would be too much.
  void* memory_for(const Numbers& shape, const Numbers& strides, int64_t offset, aclDataType type) {
    constexpr double most_elements = 1 << 14;

    double count = 1;
    auto lowest = static_cast<double>(offset);
    double highest = lowest;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto size = static_cast<double>(std::max<int64_t>(shape[axis], 1));
      count *= size;
      if (!strides.empty()) {
        (strides[axis] < 0 ? lowest : highest) += (size - 1) * static_cast<double>(strides[axis]);
      }
    }
    highest += strides.empty() ? count - 1 : 0;
    if (count > most_elements || lowest < 0 || highest > most_elements) {
      has_memory = false;
      return nullptr;
    }

    const size_t element_bytes = std::max<size_t>(aclDataTypeSize(type), 1);
    return blocks_
        .emplace_back(static_cast<size_t>(highest + 1) * element_bytes,
                      pick<uint8_t>({0, 1, 0x3c, 0xff}))
        .data();
  }

  aclTensor* tensor(const std::optional<Numbers>& wanted_shape) {
    const uint8_t choices = byte();
    if (wanted_shape || (choices & 1) != 0) {
      const Numbers drawn = (choices & 1) != 0 ? numbers((byte() + 4) % 10) : Numbers();
      last_shape_ = wanted_shape.value_or(drawn);
    }
    const Numbers& shape = last_shape_;
    const Numbers strides = numbers((choices & 2) != 0 ? shape.size() : 0);
    const int64_t offset = (choices & 4) != 0 ? number() : 0;
    const aclFormat format =
        (choices & 8) != 0 ? static_cast<aclFormat>(byte() % 40) : ACL_FORMAT_ND;
    const aclDataType element = type();
    return aclCreateTensor(shape.data(), shape.size(), element,
                           strides.empty() ? nullptr : strides.data(), offset, format, shape.data(),
                           shape.size(), memory_for(shape, strides, offset, element));
  }

  template <class T>
  T* owned(T* descriptor, aclnnStatus (*destroy)(const T*)) {
    descriptors_.emplace_back(descriptor, destroy);
    return descriptor;
  }

  // The argument only chooses the overload.
  aclTensor* make(const aclTensor*) { return owned(tensor(std::nullopt), aclDestroyTensor); }
  aclTensor* make(aclTensor*) { return owned(tensor(output_shape_), aclDestroyTensor); }
  const char* make(const char*) {
    return pick({"nearest", "bilinear", "round", "rint", "floor", ""});
  }

  aclTensorList* make(const aclTensorList*) {
    std::vector<const aclTensor*> members((byte() + 2) % 4);
    std::generate(members.begin(), members.end(), [&] { return tensor(std::nullopt); });
    aclTensorList* list = aclCreateTensorList(members.data(), members.size());
    if (list == nullptr) {
      std::for_each(members.begin(), members.end(), aclDestroyTensor);
    }
    return owned(list, aclDestroyTensorList);
  }

  aclScalar* make(const aclScalar*) {
    std::array<int64_t, 2> bits = {number(), 0};
    return owned(aclCreateScalar(bits.data(), type()), aclDestroyScalar);
  }

  aclIntArray* make(const aclIntArray*) {
    const Numbers values = numbers((byte() + 2) % 18);
    return owned(aclCreateIntArray(values.data(), values.size()), aclDestroyIntArray);
  }

  aclFloatArray* make(const aclFloatArray*) {
    std::vector<float> values((byte() + 4) % 10);
    std::generate(values.begin(), values.end(), [&] { return real(); });
    return owned(aclCreateFloatArray(values.data(), values.size()), aclDestroyFloatArray);
  }

  std::span<const uint8_t> bytes_;
  size_t position_ = 0;
  std::optional<Numbers> output_shape_;
  Numbers last_shape_ = {2, 2, 3, 3};
  aclDataType last_type_ = ACL_FLOAT;
  std::vector<std::vector<uint8_t>> blocks_;
  std::vector<std::shared_ptr<const void>> descriptors_;
};

// Chance seldom finds the shape that an output needs, but the refusal names it.
std::optional<Numbers> shape_in(const std::string& message) {
  const std::string lead = "must have shape [";
  const size_t start = message.find(lead);
  if (start == std::string::npos) {
    return std::nullopt;
  }

  Numbers shape;
  std::istringstream list(message.substr(start + lead.size()));
  for (int64_t size = 0; list >> size && shape.emplace_back(size) >= 0 && list.get() == ',';) {
  }
  return shape;
}

template <class... Parameters>
aclnnStatus plan(aclnnStatus (*function)(Parameters...), Call& call) {
  return std::apply(function, std::tuple<Parameters...>{call.draw<Parameters>()...});
}

void finish(Call& call, decltype(&aclnnRelu) launch) {
  constexpr uint64_t most_workspace_bytes = 4 << 20;

  aclSetAclOpExecutorRepeatable(call.executor);
  if (call.has_memory && call.workspace_bytes <= most_workspace_bytes) {
    std::vector<uint8_t> workspace(call.workspace_bytes);
    launch(workspace.data(), workspace.size(), call.executor, nullptr);
    aclrtSynchronizeStream(nullptr);
  }
  aclDestroyAclOpExecutor(call.executor);
}

struct Operator {
  aclnnStatus (*plan)(Call&);
  decltype(&aclnnRelu) launch;
};

#define ACLNN_OPERATOR(Name)                                                          \
  {                                                                                   \
    [](Call& call) { return plan(aclnn##Name##GetWorkspaceSize, call); }, aclnn##Name \
  }

const Operator operators[] = {
#include "aclnn_operators.inc"
};

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0 || aclrtSetDevice(0) != ACL_SUCCESS) {
    return 0;
  }

  const Operator& chosen = operators[data[0] % std::size(operators)];
  std::optional<Numbers> output_shape;
  for (int attempt = 0; attempt < 2 && (attempt == 0 || output_shape); ++attempt) {
    Call call({data + 1, size - 1}, output_shape);
    if (chosen.plan(call) == ACLNN_SUCCESS) {
      finish(call, chosen.launch);
      break;
    }

    const char* message = aclGetRecentErrMsg();
    if (message == nullptr || *message == '\0') {
      std::abort();  // Every refusal says why.
    }
    output_shape = shape_in(message);
  }
  return 0;
}
