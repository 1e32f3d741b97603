#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "command.h"
#include "command_line.h"
#include "core/fail.h"
#include "formats/output_file.h"
#include "terminal.h"

namespace stridewise::cli {
namespace {

constexpr int refused_input = 1;
constexpr int wrong_usage = 2;

void clean_up_and_die(int signal) {
  formats::remove_unfinished_files();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU}) {
    // What the caller ignores, as nohup does, stays ignored.
    if (std::signal(signal, clean_up_and_die) == SIG_IGN) {
      std::signal(signal, SIG_IGN);
    }
  }

  // A limit on file sizes then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
}

void run(int argc, const char* const* argv) {
  handle_signals();

  const std::vector commands = {pad_command(),       conv_command(),    run_command(),
                                bench_command(),     explain_command(), info_command(),
                                ascend_env_command()};
  if (const Command* command = parse_command_line(commands, argc, argv)) {
    command->run();
  }

  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    fail("cannot write to standard output");
  }
}

int report(const char* message, int status, const std::string& advice = "") {
  std::fputs((error_line(message) + advice).c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace stridewise::cli

int main(int argc, char** argv) {
  using namespace stridewise::cli;

  try {
    run(argc, argv);
    return 0;
  } catch (const UsageError& error) {
    return report(error.what(), wrong_usage, error.advice());
  } catch (const std::bad_alloc&) {
    return report("out of memory", refused_input);
  } catch (const std::exception& error) {
    return report(error.what(), refused_input);
  }
}
