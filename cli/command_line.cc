#include "command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "core/fail.h"
#include "core/names.h"
#include "stridewise/runtime.h"

namespace stridewise::cli {
namespace {

constexpr const char* summary = "Pads and convolves tensors and images, and runs ONNX networks.";

constexpr const char* notes = R"(Examples:
  stridewise pad x.npy --pads 0,0,2,2 -o y.npy
  stridewise pad photo.png --pads 16 --mode reflect -o framed.png
  stridewise conv x.npy w.npy --bias b.npy --strides 2 --pads 1 -o y.npy
  stridewise run model.onnx photo.jpg --top 5
  stridewise explain conv --input 1,2,5,5 --weight 4,2,3,3 --strides 2 --pads 1
  stridewise conv --help

The exit status is 0 on success, 1 for refused input and 2 for wrong usage.)";

void add_parameter(CLI::App& app, const Parameter& parameter) {
  const auto read = [&parameter](const std::string& text) {
    with_context(parameter.names, [&] { parameter.read(text); });
  };

  if (parameter.value_name.empty()) {
    app.add_flag_callback(parameter.names, std::bind(read, ""), parameter.help);
  } else if (parameter.repeats) {
    const auto read_each = [read](const std::vector<std::string>& texts) {
      std::ranges::for_each(texts, read);
    };

    // An option takes one value each time, so that it does not swallow the arguments after it.
    app.add_option_function<std::vector<std::string>>(parameter.names, read_each, parameter.help)
        ->type_name(parameter.value_name)
        ->allow_extra_args(!parameter.names.starts_with('-'));
  } else {
    app.add_option_function<std::string>(parameter.names, read, parameter.help)
        ->type_name(parameter.value_name)
        ->expected(parameter.has_optional_value ? 0 : 1, 1)
        ->required(parameter.required);
  }
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App& subcommand = *app.add_subcommand(command.name, command.summary);
  subcommand.footer(command.notes);
  for (const Parameter& parameter : command.parameters) {
    add_parameter(subcommand, parameter);
  }
  for (const Command& inner : command.subcommands) {
    add_command(subcommand, inner);
  }
  subcommand.require_subcommand(0, 1);
}

// As in "stridewise explain conv".
std::string words_chosen(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return app.get_name() + (chosen.empty() ? "" : " " + words_chosen(*chosen.front()));
}

const Command* command_chosen(const CLI::App& app, const std::vector<Command>& commands) {
  const CLI::App& chosen = *app.get_subcommands().front();
  const Command& command = find_by_name(commands, chosen.get_name(), "the command");
  if (chosen.get_subcommands().empty()) {
    return &command;
  }

  for (const CLI::Option* option : chosen.get_options()) {
    if (option->count() > 0) {
      throw UsageError(concatenate("'", chosen.get_subcommands().front()->get_name(),
                                   "' must come straight after '", chosen.get_name(), "'"));
    }
  }
  return command_chosen(chosen, command.subcommands);
}

[[noreturn]] void reject(const CLI::App& app, const std::string& reason) {
  throw UsageError(reason, words_chosen(app));
}

}  // namespace

const Command* parse_command_line(const std::vector<Command>& commands, int argc,
                                  const char* const* argv) {
  CLI::App app(summary, "stridewise");
  app.footer(notes);
  app.set_version_flag("--version", concatenate("stridewise ", version()));
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("REQUIRED", "(required)");
  app.require_subcommand(1);
  for (const Command& command : commands) {
    add_command(app, command);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    // CLI11 would report what a misspelt word left missing, rather than the word.
    const std::vector<std::string> unknown = app.remaining(true);
    reject(app, unknown.empty() ? error.what() : "unexpected argument '" + unknown.front() + "'");
  } catch (const Error& error) {
    reject(app, error.what());
  }
  return command_chosen(app, commands);
}

}  // namespace stridewise::cli
