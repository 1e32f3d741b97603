#pragma once

#include <stdexcept>
#include <vector>

#include "command.h"

namespace stridewise::cli {

/// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Reads the parameters of the command that the arguments name, and returns that command. Returns
/// null if they asked for help or for the version, having printed it.
const Command* parse_command_line(const std::vector<Command>& commands, int argc,
                                  const char* const* argv);

}  // namespace stridewise::cli
