// Runs graphs.

#ifndef STRIDEWISE_GE_GE_API_H
#define STRIDEWISE_GE_GE_API_H

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "../graph/graph.h"
#include "../graph/tensor.h"
#include "ge_api_error_codes.h"
#include "ge_api_types.h"

namespace stridewise {
namespace graph_mode {

using Callback = std::function<uint32_t(uint32_t, const std::map<ge::AscendString, ge::Tensor>&)>;

}  // namespace graph_mode
}  // namespace stridewise

// NOLINTBEGIN(readability-identifier-naming)
namespace ge {

using pCallBackFunc = uint32_t (*)(uint32_t graph_id, const std::map<std::string, Tensor>& tensors);

namespace session {
using pCallBackFunc = uint32_t (*)(uint32_t graph_id,
                                   const std::map<AscendString, Tensor>& tensors);
}  // namespace session

/// A second call changes nothing.
STRIDEWISE_GE_API Status GEInitialize(const std::map<AscendString, AscendString>& options);

inline Status GEInitialize(const std::map<std::string, std::string>& options) {
  return GEInitialize(stridewise::graph_mode::as_portable(options));
}

/// Sessions that exist then can only be destroyed.
STRIDEWISE_GE_API Status GEFinalize();

/// Why this thread's last failed call failed. Reading clears it.
STRIDEWISE_GE_API AscendString GEGetErrorMsgV2();

/// What this thread's calls have skipped, one thing to a line. Reading clears it.
STRIDEWISE_GE_API AscendString GEGetWarningMsgV2();

inline std::string GEGetErrorMsg() {
  return GEGetErrorMsgV2().GetString();
}

inline std::string GEGetWarningMsg() {
  return GEGetWarningMsgV2().GetString();
}

/// Holds graphs by number. A graph's options override the session's, which override GEInitialize's.
class STRIDEWISE_GE_API Session {
 public:
  /// Before GEInitialize, or with a wrong option, this gives a session whose calls all fail.
  explicit Session(const std::map<AscendString, AscendString>& options);
  explicit Session(const std::map<std::string, std::string>& options)
      : Session(stridewise::graph_mode::as_portable(options)) {}

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Waits for the runs that RunGraphAsync has queued.
  ~Session();

  uint64_t GetSessionId() const;

  /// Takes the graph as it is now. An id that is in use keeps its graph, and the call succeeds.
  Status AddGraph(uint32_t id, const Graph& graph);
  Status AddGraph(uint32_t id, const Graph& graph,
                  const std::map<AscendString, AscendString>& options);
  Status AddGraph(uint32_t id, const Graph& graph,
                  const std::map<std::string, std::string>& options) {
    return AddGraph(id, graph, stridewise::graph_mode::as_portable(options));
  }

  /// The same, except that an id in use fails, and that one graph may be added under many.
  Status AddGraphWithCopy(uint32_t id, const Graph& graph);
  Status AddGraphWithCopy(uint32_t id, const Graph& graph,
                          const std::map<AscendString, AscendString>& options);
  Status AddGraphWithCopy(uint32_t id, const Graph& graph,
                          const std::map<std::string, std::string>& options) {
    return AddGraphWithCopy(id, graph, stridewise::graph_mode::as_portable(options));
  }

  Status RemoveGraph(uint32_t id);

  /// True only if there is no such graph.
  bool IsGraphNeedRebuild(uint32_t id);

  // These compile ahead of the first run, for inputs like these or like the Data nodes'
  // descriptors. If that takes a size or a value that is not given, the first run does the rest.

  Status BuildGraph(uint32_t id, const std::vector<Tensor>& inputs);
  Status BuildGraph(uint32_t id, const std::vector<InputTensorInfo>& inputs);
  Status CompileGraph(uint32_t id);

  /// Replaces `outputs` if it succeeds. It fails while another RunGraph of the session is running.
  Status RunGraph(uint32_t id, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs);

  /// Copies the inputs and queues the run. The session's own thread takes the runs in order, and
  /// calls back after each.
  Status RunGraphAsync(uint32_t id, const std::vector<Tensor>& inputs, RunAsyncCallback callback);

  /// Queues the run on an aclrtStream. An output that has memory is written there, and any other
  /// gets host memory. Outputs are described at once, so one on the device may feed the next run.
  /// Only if a value on the device decides a shape must they be left alone until the run is over.
  Status RunGraphWithStreamAsync(uint32_t id, void* stream, const std::vector<Tensor>& inputs,
                                 std::vector<Tensor>& outputs);

  /// The one key is "Save". After a run, the callback gets copies of the inputs of the graph's Save
  /// nodes, by the names of their sources. The run fails unless it returns 0.
  Status RegisterCallBackFunc(const char* key, const session::pCallBackFunc& callback) {
    return register_callback(key, callback);
  }
  Status RegisterCallBackFunc(const std::string& key, const pCallBackFunc& callback) {
    if (callback == nullptr) {
      return register_callback(key.c_str(), nullptr);
    }
    return register_callback(
        key.c_str(), [callback](uint32_t id, const std::map<AscendString, Tensor>& tensors) {
          std::map<std::string, Tensor> named;
          for (const auto& entry : tensors) {
            named.emplace(entry.first.GetString(), entry.second);
          }
          return callback(id, named);
        });
  }

  /// Copies of the values that the variables have now.
  Status GetVariables(const std::vector<AscendString>& names, std::vector<Tensor>& values);

 private:
  Status register_callback(const char* key, stridewise::graph_mode::Callback callback);

  std::unique_ptr<stridewise::graph_mode::SessionState> state_;
};

}  // namespace ge
// NOLINTEND(readability-identifier-naming)

#endif
