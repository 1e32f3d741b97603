#include "model_inputs.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "core/dtype.h"
#include "core/fail.h"
#include "formats/tensor_file.h"
#include "stridewise/copy.h"
#include "values.h"

namespace stridewise::cli {
namespace {

Dims default_shape(const Port& input) {
  Dims shape;
  for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
    shape.push_back(dimension.size.value_or(shape.empty() ? 1 : -1));
  }
  if (!input.shape || std::ranges::count(shape, -1) > 0) {
    fail("the shape of ", input, " is dynamic; give it with --shape ", input.name, "=LIST");
  }
  return shape;
}

// Integers are often indices or sizes, for which zero is the likeliest to be valid.
Tensor made_up_input(const Dims& shape, DType dtype) {
  if (!is_arithmetic_float(dtype)) {
    return Tensor::full(shape, Scalar::from_code(dtype, 0), dtype);
  }

  const Tensor values = Tensor::empty(shape);
  std::minstd_rand generator;
  std::generate_n(static_cast<float*>(values.data()), values.size(),
                  [&] { return std::uniform_real_distribution<float>()(generator); });
  return convert(values, dtype);
}

bool accepts_shapes(const Model& model, const NamedTensors& inputs) {
  std::map<std::string, Dims> shapes;
  for (const auto& [name, tensor] : inputs) {
    shapes.emplace(name, tensor.shape());
  }
  try {
    model.prepare_shapes(shapes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::string describe(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) {
    text += concatenate(text.empty() ? "" : ", ", port);
  }
  return text.empty() ? "no input" : text;
}

const Port* named_input(const std::string& argument, const std::vector<Port>& inputs) {
  const Port* longest = nullptr;
  for (const Port& input : inputs) {
    if (argument.starts_with(input.name + "=") &&
        (longest == nullptr || input.name.size() > longest->name.size())) {
      longest = &input;
    }
  }

  const size_t sign = argument.find('=');
  std::error_code ignored;
  if (longest == nullptr && sign != std::string::npos &&
      !std::filesystem::exists(argument, ignored)) {
    fail("'", argument, "' is no file, and the model has no input '", argument.substr(0, sign),
         "'; it expects ", describe(inputs));
  }
  return longest;
}

Bindings bind_to_inputs(const std::vector<std::string>& arguments,
                        const std::vector<Port>& inputs) {
  Bindings bound;
  std::vector<std::string> bare;
  for (const std::string& argument : arguments) {
    const Port* input = named_input(argument, inputs);
    if (input == nullptr) {
      bare.push_back(argument);
    } else if (!bound.emplace(input->name, argument.substr(input->name.size() + 1)).second) {
      fail("input '", input->name, "' is given twice");
    }
  }

  for (const std::string& value : bare) {
    const auto is_free = [&](const Port& input) { return !bound.contains(input.name); };
    const auto input = std::ranges::find_if(inputs, is_free);
    if (input == inputs.end()) {
      fail("no input is left for '", value, "': the model expects ", describe(inputs));
    }
    bound[input->name] = value;
  }
  return bound;
}

void InputFiles::read(const Port& input, const std::string& path,
                      const ImageOptions& image_options) {
  formats::TensorFile file = formats::read_tensor(path, input.dtype);
  if (file.is_image) {
    const FittedImage fitted =
        with_context(path, [&] { return fit_image(file.tensor, input, image_options); });
    file.tensor = fitted.tensor;
    first_image = first_image.value_or(fitted);
  }
  tensors.emplace(input.name, file.tensor);
}

void InputFiles::feed(const Model& model, std::string_view remedy,
                      const std::function<void(const Model::Inputs&)>& call) const {
  try {
    call(views_of(tensors));
  } catch (const Error& error) {
    if (!first_image || !first_image->chosen_size || accepts_shapes(model, tensors)) {
      throw;
    }
    const Dims& size = *first_image->chosen_size;
    fail(error.what(), ". The picture went in at ", size[0], "x", size[1], " (height x width); ",
         remedy);
  }
}

InputFiles read_inputs(const Bindings& paths, const std::vector<Port>& inputs,
                       const ImageOptions& image_options) {
  InputFiles files;
  for (const Port& input : inputs) {
    if (paths.contains(input.name)) {
      files.read(input, paths.at(input.name), image_options);
    }
  }
  return files;
}

std::map<std::string, Dims> input_shapes(const std::vector<std::string>& arguments,
                                         const std::vector<Port>& inputs) {
  std::map<std::string, Dims> shapes;
  with_context("--shape", [&] {
    for (const auto& [name, text] : bind_to_inputs(arguments, inputs)) {
      shapes.emplace(name, parse_dims(text));
    }
  });

  for (const Port& input : inputs) {
    if (!shapes.contains(input.name)) {
      shapes.emplace(input.name, default_shape(input));
    }
  }
  return shapes;
}

InputFiles read_or_make_up_inputs(const std::vector<std::string>& files,
                                  const std::vector<std::string>& shapes,
                                  const std::vector<Port>& inputs) {
  InputFiles all = read_inputs(bind_to_inputs(files, inputs), inputs);
  NamedTensors& tensors = all.tensors;
  std::vector<Port> others = inputs;
  std::erase_if(others, [&](const Port& input) { return tensors.contains(input.name); });

  const std::map<std::string, Dims> their_shapes = input_shapes(shapes, others);
  for (const Port& input : others) {
    const auto make_up = [&] { return made_up_input(their_shapes.at(input.name), input.dtype); };
    tensors.emplace(input.name, with_context(concatenate("input '", input.name, "'"), make_up));
  }
  return all;
}

Model::Inputs views_of(const NamedTensors& tensors) {
  return {tensors.begin(), tensors.end()};
}

}  // namespace stridewise::cli
