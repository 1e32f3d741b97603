#pragma once

#include <chrono>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "stridewise/model.h"

namespace stridewise::graph {

struct Stage;

/// The steps of a run in the order in which they first ran. A loop's turns are added up.
class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  /// Step number `step` of `stage` has just ended.
  void add(const Stage* stage, size_t step, Clock::time_point start, LayerProfile layer) {
    layer.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    const auto [entry, is_new] = positions_.emplace(Key(stage, step, layer.type), layers_.size());
    if (is_new) {
      layers_.push_back(std::move(layer));
    } else {
      layers_[entry->second].operations += layer.operations;
      layers_[entry->second].seconds += layer.seconds;
    }
  }

  std::vector<LayerProfile> layers() && { return std::move(layers_); }

 private:
  using Key = std::tuple<const Stage*, size_t, std::string>;

  std::vector<LayerProfile> layers_;
  std::map<Key, size_t> positions_;
};

}  // namespace stridewise::graph
