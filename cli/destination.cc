#include "destination.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "core/dtype.h"
#include "core/fail.h"
#include "formats/other_pictures.h"
#include "formats/tensor_file.h"
#include "shared_parameters.h"

namespace stridewise::cli {
namespace {

namespace fs = std::filesystem;

using formats::OutputFormat;

// A dot alone does not make a file of "results.v2".
bool names_another_format(const std::string& path) {
  constexpr std::array extensions = {".bin", ".csv", ".h5",   ".json", ".mat", ".mp3",
                                     ".mp4", ".npz", ".onnx", ".pb",   ".pdf", ".pt",
                                     ".raw", ".svg", ".txt",  ".wav",  ".zip"};
  const auto is_its = [&](std::string_view extension) {
    return formats::has_extension(path, extension);
  };
  return formats::has_other_picture_extension(path) || std::ranges::any_of(extensions, is_its);
}

// The folders that writing into `folder` would create, the deepest first.
std::vector<fs::path> missing_folders(fs::path folder) {
  std::vector<fs::path> missing;
  std::error_code ignored;
  while (folder.has_relative_path() && !fs::exists(folder, ignored)) {
    missing.push_back(folder);
    folder = folder.parent_path();
  }
  return missing;
}

// The file itself, or else the outermost of its folders that is missing.
fs::path first_to_create(const fs::path& file) {
  const std::vector<fs::path> missing = missing_folders(file.parent_path());
  return missing.empty() ? file : missing.back();
}

// Names must differ in more than case, which some file systems ignore.
std::string lower_case(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return name;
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

std::vector<std::string> output_stems(const std::vector<Port>& outputs) {
  std::vector<std::string> stems;
  std::set<std::string> taken;
  for (const Port& output : outputs) {
    std::string stem = safe_stem(output.name);
    for (int number = 2; !taken.insert(lower_case(stem)).second; ++number) {
      stem = concatenate(safe_stem(output.name), "-", number);
    }
    stems.push_back(stem);
  }
  return stems;
}

// "cat" for photos/cat.jpg, but "cat.jpg" if there is a cat.png too.
std::vector<std::string> item_stems(const std::vector<std::string>& files) {
  std::map<std::string, int> counts;
  for (const fs::path file : files) {
    ++counts[lower_case(file.stem())];
  }

  std::vector<std::string> stems;
  std::map<std::string, std::string> owners;
  for (const fs::path file : files) {
    // The stem of "...png" would lead out of the folder.
    const bool will_do =
        counts[lower_case(file.stem())] == 1 && !file.stem().native().ends_with('.');
    stems.push_back(will_do ? file.stem() : file.filename());
    if (const auto [owner, is_new] = owners.emplace(lower_case(stems.back()), file); !is_new) {
      fail("the results of ", owner->second, " and ", file.native(), " would have the same name; ",
           "run them separately");
    }
  }
  return stems;
}

void refuse_to_replace_inputs(const Items& items,
                              const std::vector<std::vector<std::string>>& paths) {
  std::error_code ignored;  // A missing file has the empty path.
  std::set<fs::path> inputs;
  for (const std::string& file : items.files) {
    inputs.insert(fs::canonical(file, ignored));
  }
  for (const auto& [name, file] : items.shared) {
    inputs.insert(fs::canonical(file, ignored));
  }
  inputs.erase(fs::path());

  for (const std::vector<std::string>& of_item : paths) {
    for (const std::string& path : of_item) {
      if (inputs.contains(fs::canonical(path, ignored))) {
        fail(path, ": a result would replace this input; give -o another folder");
      }
    }
  }
}

formats::StagedFile stage_output(const std::string& path, const Tensor& output,
                                 std::optional<PixelScale> scale) {
  const OutputFormat format = formats::output_format(path);
  if (!scale || format == OutputFormat::npy || !is_arithmetic_float(output.dtype())) {
    return formats::stage_tensor(path, output);
  }
  if (format == OutputFormat::jpeg) {
    scale->depth = DType::uint8;
  }
  return formats::stage_tensor(path, with_context(path, [&] { return scale->image_of(output); }));
}

void write_all_or_none(const std::vector<std::string>& paths, const std::vector<Tensor>& outputs,
                       const std::optional<PixelScale>& scale) {
  std::vector<formats::StagedFile> files;
  files.reserve(paths.size());
  for (size_t index = 0; index < paths.size(); ++index) {
    files.push_back(stage_output(paths[index], outputs[index], scale));
  }
  for (size_t index = 0; index < paths.size(); ++index) {
    with_context(paths[index], [&] { files[index].commit(); });
  }
}

}  // namespace

Destination::Destination(const std::string& path, const std::optional<std::string>& extension)
    : path_(path),
      is_file_(formats::format_named_by(path) && !is_folder(path)),
      extension_(is_file_ ? path_.extension().native() : extension.value_or(".npy")) {
  if (is_file_) {
    if (extension) {
      fail("--format applies to a folder, but -o names the file ", path);
    }
    check_output(path);
    return;
  }

  if (!is_folder(path) && names_another_format(path)) {
    fail(path, ": results cannot be saved as ", path_.extension().native(),
         "; name a folder, or a file that ends in .npy, .png or .jpg");
  }
  if (!is_folder(path) && missing_folders(path).empty()) {
    fail(path, ": this is not a folder, and its name does not end in .npy, .png or .jpg");
  }
  with_context(path, [&] { formats::check_writable(first_to_create(path_ / ".stridewise")); });
}

bool Destination::holds_pictures() const {
  return formats::output_format("any" + extension_) != OutputFormat::npy;
}

std::vector<std::vector<std::string>> Destination::paths_for(
    const Items& items, const std::vector<Port>& outputs) const {
  if (is_file_) {
    if (items.is_series()) {
      fail(path_.native(), ": each input file has a result of its own, so -o must name a folder");
    }
    if (outputs.size() != 1) {
      fail(path_.native(), ": there are ", outputs.size(), " outputs, so -o must name a folder, ",
           "or --select one of ", describe(outputs));
    }
    return {{path_}};
  }

  const auto all_in = [&, stems = output_stems(outputs)](const fs::path& folder) {
    std::vector<std::string> paths;
    paths.reserve(stems.size());
    for (const std::string& stem : stems) {
      paths.push_back(folder / (stem + extension_));
    }
    return paths;
  };

  std::vector<std::vector<std::string>> paths;
  if (items.is_series()) {
    for (const std::string& stem : item_stems(items.files)) {
      paths.push_back(outputs.size() == 1 ? std::vector<std::string>{path_ / (stem + extension_)}
                                          : all_in(path_ / stem));
    }
    refuse_to_replace_inputs(items, paths);
  } else {
    paths.push_back(all_in(path_));
  }

  for (const std::vector<std::string>& of_item : paths) {
    for (const std::string& path : of_item) {
      with_context(path, [&] { formats::check_writable(first_to_create(path)); });
    }
  }
  return paths;
}

void write_outputs(const std::vector<std::string>& paths, const std::vector<Tensor>& outputs,
                   const std::optional<PixelScale>& scale) {
  const std::vector<fs::path> missing = missing_folders(fs::path(paths.at(0)).parent_path());
  std::error_code error;
  try {
    if (!missing.empty() && !fs::create_directories(missing.front(), error) && error) {
      fail(missing.front().native(), ": cannot create the folder: ", error.message());
    }
    write_all_or_none(paths, outputs, scale);
  } catch (const Error&) {
    for (const fs::path& folder : missing) {
      rmdir(folder.c_str());
    }
    throw;
  }
}

}  // namespace stridewise::cli
