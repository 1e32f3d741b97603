#include "core/fail.h"
#include "explain/operand.h"
#include "explain/report.h"
#include "ops/pad/plan.h"

namespace stridewise::explain {
namespace {

constexpr Style element = {"", pale_blue, "an element, with its address in x"};
constexpr Style cropped_element = {"x", grey, "cropped"};
constexpr Style filled = {".", pale_orange, "padding that holds the fill"};
constexpr Style repeated = {"~", pale_orange, "padding that repeats an element"};
constexpr Style chosen = {"*", orange, "the chosen output"};

std::string range_text(int64_t first, int64_t last) {
  return first == last ? concatenate(first) : concatenate(first, "..", last);
}

// As in "0..1 fill; 2..4 <- 0..2".
std::string runs_text(const Axis& axis) {
  constexpr int most_runs = 7;

  std::string text;
  int64_t position = 0;
  for (int count = 0; count < most_runs && position < axis.padded_size(); ++count) {
    const Run run = axis.run(position, axis.padded_size() - position);
    text += concatenate(
        count > 0 ? "; " : "", range_text(position, position + run.count - 1),
        run.is_fill ? " fill"
                    : " <- " + range_text(run.index, run.index + (run.count - 1) * run.step));
    position += run.count;
  }
  return position < axis.padded_size() ? text + "; and so on" : text;
}

struct Method {
  std::string_view name;
  std::string_view reason;
};

Method method_of(const PadPlan& plan) {
  if (plan.shuffles_rows()) {
    return {"row shuffle", "rows are so short that one byte shuffle makes several"};
  }
  if (plan.transposes()) {
    return {"transposing tiles", "the input runs along another axis than the output"};
  }
  return {"tiles", "the input and the output run along the same axis"};
}

class PadReport {
 public:
  PadReport(const TensorInfo& x, const Pads& pads, const PadOptions& options,
            const std::optional<Dims>& at)
      : x_(x, "x"),
        pads_(pads),
        mode_(options.mode),
        fill_(fill_element(mode_, options.value, x.dtype)),
        at_(at),
        out_(x_.new_output(padded_shape(x.shape, pads, mode_), x.dtype)),
        report_(concatenate("pad of ", type_and_shape(x.dtype, x.shape), " in ", mode_,
                            " mode gives ", type_and_shape(x.dtype, out_.shape))) {
    for (int number = 0; number < pads.size(); ++number) {
      axes_.push_back({.size = x.shape[number], .padding = pads[number], .mode = mode_});
      check_extent(axes_.back(), number);
    }
    if (at) {
      check_coordinate(*at, out_.shape, "the output");
    }
  }

  Explanation write() {
    report_.add_facts({{"operation", "pad"},
                       {"input", x_.json()},
                       {"mode", to_string(mode_)},
                       {"output_shape", out_.shape}});
    describe_axes();
    if (at_) {
      describe_output(*at_);
    }
    describe_cost();
    draw_input();
    draw_output();
    return report_.finish();
  }

 private:
  void describe_axes() {
    TextRows rows = {{"axis", "before + size + after", "outputs <- inputs"}};
    Json::List facts;
    for (int number = 0; number < axes_.size(); ++number) {
      const Axis& axis = axes_[number];
      const std::string sum = concatenate(axis.padding.before, " + ", axis.size, " + ",
                                          term(axis.padding.after), " = ", axis.padded_size());
      rows.push_back({concatenate(number), sum, runs_text(axis)});
      if (axis.is_padded()) {
        report_.add_caption(concatenate("axis ", number, ": before + size + after = ", sum));
      }
      facts.push_back(Json::object({{"axis", number},
                                    {"size", axis.size},
                                    {"before", axis.padding.before},
                                    {"after", axis.padding.after},
                                    {"output_size", axis.padded_size()}}));
    }
    report_.add_section("Sizes", rows);
    report_.add_facts({{"axes", Json::list(facts)}});
  }

  void describe_output(const Dims& at) {
    const Source source(x_, axes_, at);
    TextRows rows = {{"coordinate", concatenate("output - before = ", source.coordinate)},
                     {"reads", source.text(fill_)}};
    if (source.address) {
      rows.push_back(
          {"address", concatenate(x_.address_formula(source.index), " = ", *source.address)});
    }
    report_.add_section(concatenate("Output ", at), rows);

    Json::Members facts = source.facts(fill_);
    facts.insert(facts.begin(), {"output", at});
    report_.add_facts({{"at", Json::object(facts)}});
  }

  void describe_cost() {
    const auto written = static_cast<double>(byte_count(out_.shape, out_.dtype));
    Method method = {"empty", "there is nothing to write"};
    if (written > 0) {
      method = method_of(PadPlan(TensorSpec::of(x_.view()), out_, pads_, mode_, fill_));
    }

    report_.add_section("Cost", {{"bytes", concatenate("x + output = ", with_commas(x_.bytes()),
                                                       " + ", with_commas(written), " = ",
                                                       with_commas(x_.bytes() + written))},
                                 {"scratch", "none, and no arithmetic"},
                                 {"algorithm", concatenate(method.name, ": ", method.reason)}});
    report_.add_facts({{"operations", 0},
                       {"bytes", x_.bytes() + written},
                       {"scratch_bytes", 0},
                       {"algorithm", method.name},
                       {"reason", method.reason}});
  }

  void draw_input() {
    const std::optional<Dims> read = at_ ? Source(x_, axes_, *at_).index : std::nullopt;
    const Plane plane(x_.shape(), read);
    const auto is_kept = [](int64_t index, Axis axis) {
      const int64_t first = axis.crop();
      return index >= first && index < first + axis.size;
    };

    report_.add_picture(draw_plane(
        "Addresses of " + plane.name("x"), plane.rows, plane.columns,
        [&](int64_t row, int64_t column) {
          const Dims index = plane.index(row, column);
          return Cell{std::ranges::equal(index, axes_, is_kept) ? &element : &cropped_element,
                      concatenate(x_.address(index))};
        }));
  }

  void draw_output() {
    // Without a coordinate, the first plane that holds data says the most.
    Dims through;
    for (const Axis& axis : axes_) {
      through.push_back(
          std::max<int64_t>(std::min(axis.padding.before, axis.padded_size() - 1), 0));
    }
    Plane plane(out_.shape, at_.value_or(through));

    const int last = axes_.size() - 1;
    for (const auto& [side, number] : {std::pair(&plane.columns, last), {&plane.rows, last - 1}}) {
      if (number >= 0) {
        const int64_t before = axes_[number].padding.before;
        side->landmarks.insert(side->landmarks.end(), {before, before + axes_[number].size - 1});
      }
    }

    report_.add_picture(draw_plane(
        "What " + plane.name("output") + " reads", plane.rows, plane.columns,
        [&](int64_t row, int64_t column) {
          const Dims position = plane.index(row, column);
          const Source source(x_, axes_, position);
          const Style* style = !source.index ? &filled : source.is_padding ? &repeated : &element;
          return Cell{position == at_ ? &chosen : style,
                      source.address ? concatenate(*source.address) : ""};
        }));
  }

  Operand x_;
  Pads pads_;
  PadMode mode_;
  Scalar fill_;
  std::optional<Dims> at_;
  TensorSpec out_;
  PerAxis<Axis> axes_;
  Report report_;
};

}  // namespace
}  // namespace stridewise::explain

stridewise::Explanation stridewise::explain_pad(const TensorInfo& x, const Pads& pads,
                                                const PadOptions& options,
                                                const std::optional<Dims>& at) {
  return with_context("explain pad",
                      [&] { return explain::PadReport(x, pads, options, at).write(); });
}
