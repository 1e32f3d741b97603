// The variables have one home, the toolkit's set_env.sh. This prints that file's export lines.

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "command.h"
#include "core/fail.h"

namespace stridewise::cli {
namespace {

constexpr std::string_view script_path = "ascend-toolkit/set_env.sh";
constexpr std::string_view placeholder = "$stridewise_ascend";

std::filesystem::path find_ascend_folder() {
  const std::filesystem::path folder = std::filesystem::canonical("/proc/self/exe").parent_path();
  std::filesystem::path ascend;
  for (const char* prefix : {"..", STRIDEWISE_PREFIX_FROM_COMMAND}) {
    ascend = (folder / prefix / "ascend").lexically_normal();
    if (exists(ascend / script_path)) {
      return ascend;
    }
  }
  fail("ascend-env: there is no ", (ascend / script_path).string(),
       "; build with STRIDEWISE_ASCEND=ON");
}

// For use between a shell's double quotes.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '"' || letter == '$' || letter == '`' || letter == '\\') {
      result += '\\';
    }
    result += letter;
  }
  return result;
}

void run() {
  const std::filesystem::path ascend = find_ascend_folder();
  if (ascend.string().find_first_of(":;") != std::string::npos) {
    fail("ascend-env: LD_LIBRARY_PATH cannot hold the ':' or ';' in ", ascend.string());
  }

  std::ifstream script(ascend / script_path);
  if (!script) {
    fail("ascend-env: cannot read ", (ascend / script_path).string());
  }

  for (std::string line; std::getline(script, line);) {
    if (const size_t at = line.find(placeholder); at != std::string::npos) {
      line.replace(at, placeholder.size(), escaped(ascend.string()));
    }
    if (line.starts_with("export ")) {
      std::puts(line.c_str());
    }
  }
}

}  // namespace

Command ascend_env_command() {
  return {
      .name = "ascend-env",
      .summary = "Print the variables that point Ascend programs at Stridewise",
      .parameters = {},
      .notes = "Examples:\n  eval \"$(stridewise ascend-env)\"",
      .run = run,
  };
}

}  // namespace stridewise::cli
