// Matches what was typed to a model's inputs, and reads the files.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image_input.h"
#include "stridewise/model.h"
#include "stridewise/tensor.h"

namespace stridewise::cli {

using NamedTensors = std::map<std::string, Tensor>;

/// Texts by the name of their input, which may leave inputs out.
using Bindings = std::map<std::string, std::string>;

/// As in "x: float32[1, 3], mask: bool[1]".
std::string describe(const std::vector<Port>& ports);

/// The input that "NAME=VALUE" names, or null for a bare value. Both halves may contain "=".
const Port* named_input(const std::string& argument, const std::vector<Port>& inputs);

/// Gives each "NAME=VALUE" to the input of that name, and each bare value to the first input that
/// is left.
Bindings bind_to_inputs(const std::vector<std::string>& arguments, const std::vector<Port>& inputs);

struct InputFiles {
  /// Reads a file for `input`, and fits it if it is an image.
  void read(const Port& input, const std::string& path, const ImageOptions& image_options);

  /// If `call` fails because of a picture's size, the error gives that size and the remedy.
  void feed(const Model& model, std::string_view remedy,
            const std::function<void(const Model::Inputs&)>& call) const;

  NamedTensors tensors;
  std::optional<FittedImage> first_image;
};

/// Reads the files in the order of `inputs`.
InputFiles read_inputs(const Bindings& paths, const std::vector<Port>& inputs,
                       const ImageOptions& image_options = {});

/// A shape for every input: the list that `arguments` binds to it, or else its declared one, with a
/// batch of 1.
std::map<std::string, Dims> input_shapes(const std::vector<std::string>& arguments,
                                         const std::vector<Port>& inputs);

/// Reads the files, and makes up values for the other inputs. `shapes` binds lists to those.
InputFiles read_or_make_up_inputs(const std::vector<std::string>& files,
                                  const std::vector<std::string>& shapes,
                                  const std::vector<Port>& inputs);

inline constexpr std::string_view made_up_remedy = "leave it out, and give --shape instead";

Model::Inputs views_of(const NamedTensors& tensors);

}  // namespace stridewise::cli
