#include "model_outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <span>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/names.h"
#include "formats/npy.h"
#include "formats/tensor_file.h"
#include "ops/reduce/summary.h"
#include "stridewise/copy.h"

namespace stridewise::cli {
namespace {

namespace fs = std::filesystem;

std::string statistics(const View& output) {
  const Summary summary(output);
  return summary.nans > 0 ? concatenate("NaN in ", summary.nans, " of ", output.size(), " values")
                          : fmt::format("min {:g}, mean {:g}, max {:g}", summary.lowest,
                                        summary.mean, summary.highest);
}

bool is_single_file(const std::string& destination) {
  return formats::format_named_by(destination) && !fs::is_directory(destination);
}

// A dot alone does not make a file of "results.v2".
bool names_another_format(const std::string& destination) {
  constexpr std::array extensions = {
      ".avif", ".bin", ".bmp", ".csv", ".exr", ".gif",  ".h5",  ".heic", ".jp2",  ".json",
      ".jxl",  ".mat", ".mp3", ".mp4", ".npz", ".onnx", ".pb",  ".pdf",  ".pgm",  ".ppm",
      ".pt",   ".raw", ".svg", ".tga", ".tif", ".tiff", ".txt", ".wav",  ".webp", ".zip"};
  return std::ranges::any_of(extensions, [&](std::string_view extension) {
    return formats::has_extension(destination, extension);
  });
}

void write_single_file(const std::string& path, const Tensor& output,
                       std::optional<PixelScale> scale) {
  if (!scale || !is_picture(path) || !is_arithmetic_float(output.dtype())) {
    formats::write_tensor(path, output);
    return;
  }
  if (formats::output_format(path) == formats::OutputFormat::jpeg) {
    scale->depth = DType::uint8;
  }
  formats::write_tensor(path, with_context(path, [&] { return scale->image_of(output); }));
}

// A name comes from the model, so it could be "../../x", "-rf" or longer than any file's.
std::string safe_stem(std::string name) {
  constexpr size_t longest = 100;
  name.resize(std::min(name.size(), longest));

  const auto is_unsafe = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '.' && letter != '-';
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  name.erase(0, name.find_first_not_of("._-"));
  return name.empty() ? "output" : name;
}

// They differ in more than case, which some file systems ignore.
std::vector<std::string> file_names(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) {
    const std::string stem = safe_stem(port.name);
    std::string name = stem + ".npy";

    const auto clashes = [&](const std::string& other) { return equal_ignoring_case(name, other); };
    for (int number = 2; std::ranges::any_of(names, clashes); ++number) {
      name = concatenate(stem, "-", number, ".npy");
    }
    names.push_back(name);
  }
  return names;
}

void write_all_or_none(const fs::path& folder, const std::vector<std::string>& names,
                       const std::vector<Tensor>& outputs) {
  std::vector<formats::StagedFile> files;
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string path = folder / names[index];
    files.push_back(with_context(path, [&] { return formats::stage_npy(path, outputs[index]); }));
  }
  for (size_t index = 0; index < names.size(); ++index) {
    with_context((folder / names[index]).string(), [&] { files[index].commit(); });
  }
}

}  // namespace

std::string summarise(const std::vector<Port>& ports, const std::vector<Tensor>& outputs) {
  constexpr int64_t few = 32;

  std::string text;
  for (size_t index = 0; index < ports.size(); ++index) {
    const View& output = outputs[index];
    text += concatenate(ports[index].name, ": ", output.dtype(), output.shape(), "\n",
                        output.size() <= few ? to_string(output) : statistics(output), "\n");
  }
  return text;
}

void check_destination(const std::string& destination, const std::vector<Port>& ports) {
  if (!is_single_file(destination)) {
    if (!fs::is_directory(destination) &&
        (fs::exists(destination) || names_another_format(destination))) {
      fail(destination, ": this is not a folder, and its name does not end in .npy, .png or .jpg");
    }
  } else if (ports.size() != 1) {
    fail(destination, ": the model has ", ports.size(), " outputs, so -o must name a folder");
  }
}

bool is_picture(const std::string& destination) {
  return is_single_file(destination) &&
         formats::output_format(destination) != formats::OutputFormat::npy;
}

void write_outputs(const std::string& destination, const std::vector<Port>& ports,
                   const std::vector<Tensor>& outputs, const std::optional<PixelScale>& scale) {
  if (is_single_file(destination)) {
    write_single_file(destination, outputs.front(), scale);
    return;
  }

  std::error_code error;
  const bool is_new = fs::create_directories(destination, error);
  if (error) {
    fail(destination, ": cannot create the folder: ", error.message());
  }

  try {
    write_all_or_none(destination, file_names(ports), outputs);
  } catch (const Error&) {
    if (is_new) {
      fs::remove(destination, error);
    }
    throw;
  }
}

}  // namespace stridewise::cli
