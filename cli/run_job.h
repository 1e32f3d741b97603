// The work of `stridewise run`, once its command line has been read.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "image_input.h"
#include "stridewise/model.h"

namespace stridewise::cli {

struct RunArguments {
  std::string model;
  ModelOptions options;
  std::vector<std::string> inputs;
  ImageOptions image;

  std::vector<std::string> selected;  ///< The names of the outputs to compute, or none for all.
  std::optional<std::string> destination;
  std::optional<std::string> extension;
  std::optional<PixelRange> output_range;

  std::optional<int64_t> top;  ///< How many classes to rank, if any.
  std::optional<std::string> labels;
  bool softmax = false;
  bool json = false;
};

/// Loads the model once and runs it on each item. In a series, a file that cannot be read or run
/// is reported, and the error comes only after the others have had their turn.
void run_job(const RunArguments& arguments);

}  // namespace stridewise::cli
