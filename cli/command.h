// A subcommand is plain data, so that only command_line.cc pays for compiling CLI11.

#pragma once

#include <functional>
#include <string>
#include <vector>

namespace stridewise::cli {

struct Parameter {
  /// "x" for a positional argument; "--pads" or "-o,--output" for an option.
  std::string names;

  /// What the help calls its value. An option without one is a flag.
  std::string value_name;

  std::string help;

  /// Receives the value, if the parameter is given. An `Error` from here is wrong usage.
  std::function<void(const std::string&)> read;

  bool required = false;

  /// Whether it may be given many times. `read` then receives each value in turn.
  bool repeats = false;

  /// Whether the option may stand alone. `read` then receives an empty text.
  bool has_optional_value = false;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;

  /// The end of the help: details and examples.
  std::string notes;

  /// Runs once every parameter is read. An `Error` from here is refused input.
  std::function<void()> run;

  /// If the next word names one of these, that one runs instead.
  std::vector<Command> subcommands = {};
};

/// A `read` that keeps the text.
template <class Target>
auto store(Target& target) {
  return [&target](const std::string& text) { target = text; };
}

/// A `read` that keeps what `parse` makes of the text.
template <class Target, class Parse>
auto store(Target& target, Parse parse) {
  return [&target, parse](const std::string& text) { target = parse(text); };
}

/// A `read` for a flag.
inline auto set(bool& flag) {
  return [&flag](const std::string&) { flag = true; };
}

/// A `read` that keeps every text.
inline auto append_to(std::vector<std::string>& target) {
  return [&target](const std::string& text) { target.push_back(text); };
}

// Each has a file of its own, and a place in main.cc's list.
Command ascend_env_command();
Command bench_command();
Command conv_command();
Command explain_command();
Command info_command();
Command pad_command();
Command run_command();

}  // namespace stridewise::cli
