// The values that a session keeps between runs.

#pragma once

#include <functional>
#include <mutex>

#include "ascend/ge/node.h"

namespace stridewise::graph_mode {

/// By the names of the Variable nodes, and so shared among a session's graphs. A value is never
/// changed, only replaced.
struct Variables {
  std::mutex mutex;  ///< Held through a whole run, so that no update is lost.
  ByName<ge::Tensor> values;
};

/// Receives the inputs of a run's Save nodes, by the names of their sources.
using SaveHook = std::function<void(const ByName<ge::Tensor>&)>;

}  // namespace stridewise::graph_mode
