#include "items.h"

#include <algorithm>
#include <filesystem>

#include "core/fail.h"
#include "formats/other_pictures.h"
#include "formats/tensor_file.h"

namespace stridewise::cli {
namespace {

namespace fs = std::filesystem;

// A picture that we cannot read counts too, so that it is reported and not silently missed.
bool looks_like_an_input(const fs::path& path) {
  return !path.filename().native().starts_with('.') &&
         (formats::format_named_by(path) || formats::has_extension(path, ".pb") ||
          formats::has_other_picture_extension(path));
}

std::vector<std::string> files_in(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (looks_like_an_input(entry.path()) && !is_folder(entry.path())) {
      files.push_back(entry.path());
    }
  }
  if (error) {
    fail(folder, ": cannot list the folder: ", error.message());
  }
  if (files.empty()) {
    fail(folder, ": the folder holds no picture, and no .npy or .pb file");
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

Items find_items(const std::vector<std::string>& arguments, const std::vector<Port>& inputs) {
  std::vector<std::string> named;
  std::vector<std::string> bare;
  for (const std::string& argument : arguments) {
    (named_input(argument, inputs) != nullptr ? named : bare).push_back(argument);
  }

  const bool are_alternatives = bare.size() > 1 && named.size() + 1 == inputs.size();
  Items items = {.shared = bind_to_inputs(are_alternatives ? named : arguments, inputs)};

  for (const Port& input : inputs) {
    const auto bound = items.shared.find(input.name);
    const bool is_bound = bound != items.shared.end();
    if (!is_bound && !are_alternatives) {
      fail("input '", input.name, "' is missing; the model expects ", describe(inputs));
    }
    if (is_bound && !is_folder(bound->second)) {
      continue;
    }

    if (items.varying) {
      fail("only one input can take several files or a folder, but '", items.varying->name,
           "' and '", input.name, "' both do");
    }
    items.varying = input;
    for (const std::string& path : is_bound ? std::vector{bound->second} : bare) {
      const std::vector files = is_folder(path) ? files_in(path) : std::vector{path};
      items.files.insert(items.files.end(), files.begin(), files.end());
    }
    items.shared.erase(input.name);
  }
  return items;
}

}  // namespace stridewise::cli
