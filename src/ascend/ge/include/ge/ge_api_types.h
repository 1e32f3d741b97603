// The types and option keys of sessions and offline models. Most options have no effect.

#ifndef STRIDEWISE_GE_GE_API_TYPES_H
#define STRIDEWISE_GE_GE_API_TYPES_H

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "../graph/tensor.h"
#include "ge_api_error_codes.h"

namespace stridewise {
namespace graph_mode {

using Options = std::map<ge::AscendString, ge::AscendString>;

inline Options as_portable(const std::map<std::string, std::string>& options) {
  Options converted;
  for (const auto& option : options) {
    converted.emplace(as_portable(option.first), as_portable(option.second));
  }
  return converted;
}

}  // namespace graph_mode
}  // namespace stridewise

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

enum GraphRunMode : int { PREDICTION = 0, TRAIN = 1 };

struct InputTensorInfo {
  uint32_t data_type;
  std::vector<int64_t> dims;
  void* data;
  int64_t length;
};

using RunAsyncCallback = std::function<void(Status, std::vector<Tensor>&)>;

const char* const OPTION_EXEC_DEVICE_ID = "ge.exec.deviceId";
const char* const OPTION_GRAPH_RUN_MODE = "ge.graphRunMode";
const char* const OPTION_EXEC_DYNAMIC_INPUT = "ge.exec.dynamicInput";
const char* const OPTION_EXEC_DYNAMIC_EXECUTE_MODE = "ge.exec.dynamicGraphExecuteMode";
const char* const OPTION_EXEC_DATA_INPUTS_SHAPE_RANGE = "ge.exec.dataInputsShapeRange";

const std::string PRECISION_MODE = "ge.exec.precision_mode";
const std::string SOC_VERSION = "ge.socVersion";
const std::string INPUT_SHAPE = "ge.inputShape";
const std::string JIT_COMPILE = "ge.jit_compile";
const std::string kDynamicDims = "ge.dynamicDims";

namespace ir_option {

const char* const SOC_VERSION = "ge.socVersion";
const char* const INPUT_FORMAT = "input_format";
const char* const INPUT_SHAPE = "input_shape";
const char* const INPUT_SHAPE_RANGE = "input_shape_range";
const char* const LOG_LEVEL = "log";
const char* const DYNAMIC_BATCH_SIZE = "ge.dynamicBatchSize";
const char* const DYNAMIC_IMAGE_SIZE = "ge.dynamicImageSize";
const char* const OP_DEBUG_LEVEL = "ge.opDebugLevel";
const char* const INPUT_FP16_NODES = "ge.INPUT_NODES_SET_FP16";

}  // namespace ir_option
}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
