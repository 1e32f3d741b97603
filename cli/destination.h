// Where `run` writes its outputs: one file, or a folder of them.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "items.h"
#include "pixel_scale.h"
#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

class Destination {
 public:
  /// `path` is a file if it ends in .npy, .png or .jpg, and otherwise a folder, whose files then
  /// end in `extension`. Throws if nothing can be written there.
  Destination(const std::string& path, const std::optional<std::string>& extension);

  bool holds_pictures() const;

  /// For each item, a path for each output. Throws if one cannot be written, or if results would
  /// replace each other or the inputs of a series.
  std::vector<std::vector<std::string>> paths_for(const Items& items,
                                                  const std::vector<Port>& outputs) const;

 private:
  std::filesystem::path path_;
  bool is_file_;
  std::string extension_;
};

/// Writes all or none, into one folder, which it creates if need be. `scale` says what the floats
/// of a picture mean; without one they are pixels already.
void write_outputs(const std::vector<std::string>& paths, const std::vector<Tensor>& outputs,
                   const std::optional<PixelScale>& scale);

}  // namespace stridewise::cli
