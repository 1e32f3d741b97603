#include <fmt/format.h>

#include "command.h"
#include "stridewise/runtime.h"

namespace stridewise::cli {
namespace {

void run() {
  fmt::print("version: {}\ninstruction set: {}\nthreads: {}\n", version(), instruction_set(),
             num_threads());
}

}  // namespace

Command info_command() {
  return {
      .name = "info",
      .summary = "Show the version, instruction set and thread count",
      .parameters = {},
      .notes =
          "STRIDEWISE_MAX_ISA caps the instruction set, and STRIDEWISE_NUM_THREADS sets the\n"
          "thread count.",
      .run = run,
  };
}

}  // namespace stridewise::cli
