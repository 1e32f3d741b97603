// Matches what was typed to a model's inputs, and reads the files.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "image_input.h"
#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

using NamedTensors = std::map<std::string, Tensor>;

/// Gives each "NAME=VALUE" to the input of that name, and each bare value to the first input that
/// is left. The result has the values by name, and may leave inputs out.
std::map<std::string, std::string> bind_to_inputs(const std::vector<std::string>& arguments,
                                                  const std::vector<Port>& inputs);

struct InputFiles {
  NamedTensors tensors;
  std::optional<PixelScale> scale;  ///< Of the first input that is an image.
};

/// Reads the files that `arguments` bind to `inputs`, and fits the images among them.
InputFiles read_inputs(const std::vector<std::string>& arguments, const std::vector<Port>& inputs,
                       const ImageOptions& image_options = {});

/// A shape for every input: the list that `arguments` binds to it, or else its declared one, with a
/// batch of 1.
std::map<std::string, Dims> input_shapes(const std::vector<std::string>& arguments,
                                         const std::vector<Port>& inputs);

/// Reads the files, and makes up values for the other inputs. `shapes` binds lists to those.
NamedTensors read_or_make_up_inputs(const std::vector<std::string>& files,
                                    const std::vector<std::string>& shapes,
                                    const std::vector<Port>& inputs);

Model::Inputs views_of(const NamedTensors& tensors);

}  // namespace stridewise::cli
