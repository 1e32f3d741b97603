#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "command.h"

namespace stridewise::cli {

/// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  /// `command` is the one whose help to suggest, as in "stridewise explain conv".
  explicit UsageError(const std::string& reason, std::string command = "")
      : std::runtime_error(reason), command_(std::move(command)) {}

  std::string advice() const { return command_.empty() ? "" : "Try '" + command_ + " --help'.\n"; }

 private:
  std::string command_;
};

/// Reads the parameters of the command that the arguments name, and returns that command. Returns
/// null if they asked for help or for the version, having printed it.
const Command* parse_command_line(const std::vector<Command>& commands, int argc,
                                  const char* const* argv);

}  // namespace stridewise::cli
