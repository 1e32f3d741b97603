#include "run_job.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "core/fail.h"
#include "core/text_table.h"
#include "destination.h"
#include "formats/printable.h"
#include "formats/text.h"
#include "items.h"
#include "ranking.h"
#include "summaries.h"
#include "terminal.h"

namespace stridewise::cli {
namespace {

using explain::Json;
using formats::printable;

std::optional<Destination> open_destination(const RunArguments& arguments) {
  std::optional<Destination> destination;
  if (arguments.destination) {
    destination.emplace(*arguments.destination, arguments.extension);
  }
  if (arguments.output_range && !(destination && destination->holds_pictures())) {
    fail("--output-range applies to a picture, but neither -o nor --format asks for one");
  }
  return destination;
}

std::vector<Port> select_outputs(const std::vector<Port>& all,
                                 const std::vector<std::string>& names) {
  std::vector<Port> selected;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &Port::name);
    if (found == all.end()) {
      fail("--select: the model has no output '", name, "'; it gives ", describe(all));
    }
    selected.push_back(*found);
  }
  return names.empty() ? all : selected;
}

struct Result {
  std::vector<Tensor> outputs;
  std::optional<PixelScale> scale;
};

class Job {
 public:
  // The order of the members puts every cheap refusal before the model is loaded or run.
  explicit Job(const RunArguments& arguments)
      : arguments_(arguments),
        destination_(open_destination(arguments)),
        labels_(arguments.labels ? std::optional(formats::read_lines(*arguments.labels))
                                 : std::nullopt),
        model_(arguments.model, arguments.options),
        outputs_(select_outputs(model_.outputs(), arguments.selected)),
        items_(find_items(arguments.inputs, model_.inputs())) {
    if (destination_) {
      paths_ = destination_->paths_for(items_, outputs_);
    }
  }

  void run() {
    progress_.update("Reading the inputs");
    const InputFiles shared = read_inputs(items_.shared, model_.inputs(), arguments_.image);
    if (items_.varying) {
      run_series(*items_.varying, shared);
      return;
    }

    progress_.update("Running");
    Result result = compute(shared);
    progress_.update("Writing the outputs");
    const std::vector<Port>& inputs = model_.inputs();
    deliver(0, inputs.empty() ? "" : items_.shared.at(inputs[0].name), std::move(result));
  }

 private:
  void run_series(const Port& input, const InputFiles& shared) {
    const std::vector<std::string>& files = items_.files;
    int64_t failures = 0;
    for (size_t item = 0; item < files.size(); ++item) {
      const std::string name = printable(std::filesystem::path(files[item]).filename().native());
      progress_.update(concatenate(item + 1, " of ", files.size(), ": ", shortened_name(name)));

      // A fault in delivering is no file's own, and would only repeat, so it ends the run.
      if (std::optional<Result> result = attempt(input, files[item], shared)) {
        deliver(item, files[item], std::move(*result));
      } else {
        ++failures;
      }
    }
    if (failures > 0) {
      fail(failures, " of ", files.size(), " files failed");
    }
  }

  // Reports a failure, and gives nothing.
  std::optional<Result> attempt(const Port& input, const std::string& file,
                                const InputFiles& shared) {
    std::string message;
    try {
      InputFiles inputs;
      inputs.read(input, file, arguments_.image);
      inputs.tensors.insert(shared.tensors.begin(), shared.tensors.end());
      inputs.first_image = inputs.first_image ? inputs.first_image : shared.first_image;
      return with_context(file, [&] { return compute(inputs); });
    } catch (const Error& error) {
      message = error.what();
    } catch (const std::bad_alloc&) {
      message = file + ": out of memory";
    }

    progress_.print(stderr, error_line(message));
    if (arguments_.json) {
      print_json(file, {{"error", printable(message)}});
    }
    return std::nullopt;
  }

  Result compute(const InputFiles& inputs) const {
    const std::optional<FittedImage>& image = inputs.first_image;
    if (!image && arguments_.image != ImageOptions()) {
      fail("--mean, --std, --range, --size, --resize and --crop apply to images, but no input is ",
           "a PNG or JPEG");
    }

    Result result;
    if (arguments_.output_range) {
      result.scale =
          PixelScale{{}, *arguments_.output_range, image ? image->scale.depth : DType::uint8};
    } else if (image) {
      result.scale = image->scale;
    }

    inputs.feed(model_, "--size or --crop gives it another size", [&](const Model::Inputs& views) {
      result.outputs = model_.run(views, {.outputs = arguments_.selected});
    });
    return result;
  }

  void deliver(size_t item, const std::string& file, Result result) {
    // Ranking can still refuse, so it comes before any file is written.
    std::optional<Scores> scores;
    std::vector<Ranking> rankings;
    if (arguments_.top || arguments_.softmax) {
      scores.emplace(result.outputs, arguments_.softmax);
      rankings = arguments_.top ? scores->best(*arguments_.top, labels_) : rankings;
      if (arguments_.softmax) {
        scores->replace_in(result.outputs);
      }
    }

    Json::List saved;
    if (destination_) {
      write_outputs(paths_[item], result.outputs, result.scale);
      for (const std::string& path : paths_[item]) {
        saved.emplace_back(printable(path));
      }
    }

    if (arguments_.json && rankings.empty()) {
      print_json(file, {{"outputs", summary_json(outputs_, result.outputs)},
                        {"saved", Json::list(saved)}});
    } else if (arguments_.json) {
      for (size_t row = 0; row < rankings.size(); ++row) {
        print_json(file,
                   {{"row", row}, {"top", as_json(rankings[row])}, {"saved", Json::list(saved)}});
      }
    } else if (scores && !rankings.empty()) {
      print_text(file, scores->as_text(rankings));
    } else if (!destination_) {
      print_text(file, summary_text(outputs_, result.outputs));
    }
  }

  void print_json(const std::string& file, Json::Members members) {
    members.emplace(members.begin(), "file", printable(file));
    progress_.print(stdout, Json::object(members).line() + "\n");
  }

  void print_text(const std::string& file, const std::string& text) {
    const std::string heading = concatenate(has_printed_ ? "\n" : "", printable(file), "\n");
    progress_.print(stdout, items_.is_series() ? heading + text : text);
    has_printed_ = true;
  }

  const RunArguments& arguments_;
  Progress progress_{"Loading the model"};
  std::optional<Destination> destination_;
  std::optional<std::vector<std::string>> labels_;
  Model model_;
  std::vector<Port> outputs_;
  Items items_;
  std::vector<std::vector<std::string>> paths_;
  bool has_printed_ = false;
};

}  // namespace

void run_job(const RunArguments& arguments) {
  Job(arguments).run();
}

}  // namespace stridewise::cli
