#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "explain/operand.h"
#include "explain/report.h"
#include "explain/window_picture.h"
#include "ops/conv/arguments.h"
#include "ops/conv/layer.h"
#include "stridewise/runtime.h"

namespace stridewise::explain {
namespace {

constexpr int64_t most_taps_in_text = 64;
constexpr int64_t most_taps_in_json = 4096;

// Planning packs the weights, and an explanation should not take gigabytes.
constexpr double most_packed_weights = 1 << 26;

ConvOptions allowing_empty(ConvOptions options) {
  options.allow_empty = true;
  return options;
}

// Ordinary weights, which earn no shortcut and rule out no algorithm. Floats vary only along
// one axis of the kernel, which is enough to look learned: they are fractions of both signs.
View typical_weights(const TensorInfo& w) {
  if (!is_floating_point(w.dtype) || element_bits(w.dtype) < 16) {
    const int code = is_quantized(w.dtype) ? (w.dtype == DType::int8 ? 127 : 255) : 1;
    return Tensor::full({}, code, w.dtype).broadcast_to(w.shape);
  }

  constexpr int64_t longest = 1 << 16;
  Dims strides = Dims::repeated(w.shape.size(), 0);
  int64_t length = 1;
  for (int axis = w.shape.size() - 1; axis > 1 && length == 1; --axis) {
    strides[axis] = w.shape[axis] <= longest ? 1 : 0;
    length += std::max<int64_t>(w.shape[axis] - 1, 0) * strides[axis];
  }

  const Tensor list = Tensor::full(length, 0.5, w.dtype);
  list.set(0, -0.5);
  return list.as_strided(w.shape, strides, 0);
}

std::string range_text(std::string_view noun, int64_t first, int64_t count) {
  return count == 0   ? concatenate("no ", noun, "s")
         : count == 1 ? concatenate(noun, " ", first)
                      : concatenate(noun, "s ", first, " to ", first + count - 1);
}

class ConvReport {
 public:
  ConvReport(const TensorInfo& x, const TensorInfo& w, const ConvOptions& options)
      : x_(x, "x"),
        w_(w, "w"),
        is_empty_allowed_(options.allow_empty),
        layer_(typical_weights(w), std::nullopt, allowing_empty(options)),
        geometry_(x.shape, w.shape, layer_.options()),
        specs_{TensorSpec::of(x_.view()),
               x_.new_output(geometry_.output_shape(), layer_.output_dtype(x.dtype))},
        report_(concatenate("conv of ", type_and_shape(x.dtype, x.shape), " with ",
                            type_and_shape(w.dtype, w.shape), " gives ",
                            type_and_shape(specs_.out.dtype, specs_.out.shape))) {}

  Explanation write(const std::optional<Dims>& at) {
    report_.add_facts({{"operation", "conv"},
                       {"input", x_.json()},
                       {"weight_shape", w_.shape()},
                       {"groups", geometry_.groups},
                       {"output_shape", specs_.out.shape},
                       {"output_dtype", to_string(specs_.out.dtype)}});
    describe_axes();

    const Dims output = at ? full_coordinate(*at) : Dims::repeated(x_.view().rank(), 0);
    if (at) {
      describe_output(output);
    }
    describe_cost();
    describe_algorithm();

    const Dims place(output.begin() + 2, output.end());
    report_.add_picture(draw_window(concatenate(place.size() > 2 ? "Axes 3 and 4 of the" : "The",
                                                " input, with the window at ", place),
                                    geometry_.axes, place));
    return report_.finish();
  }

 private:
  bool is_empty() const { return element_count(specs_.out.shape) == 0; }

  // Packing may fill a whole vector for a group's only filter, and makes tables per filter and per
  // tap even where there is no channel.
  bool is_cheap_to_plan() const {
    constexpr int64_t widest_vector = 16;

    double packed = static_cast<double>(geometry_.groups) *
                    static_cast<double>(std::max(geometry_.filters, widest_vector));
    for (int axis = 1; axis < w_.shape().size(); ++axis) {
      packed *= static_cast<double>(std::max<int64_t>(w_.shape()[axis], 1));
    }
    return is_empty() || packed <= most_packed_weights;
  }

  Dims full_coordinate(const Dims& at) const {
    Dims output = at.size() == geometry_.axes.size() ? Dims{0, 0} : Dims();
    std::ranges::copy(at, std::back_inserter(output));
    check_coordinate(output, specs_.out.shape, "the output");
    return output;
  }

  void describe_axes() {
    report_.add_section("Channels", {{concatenate(counted(geometry_.groups, "group"), " of ",
                                                  counted(geometry_.filters, "filter"), " over ",
                                                  counted(geometry_.channels, "channel"))}});

    Json::List facts;
    for (const Axis& axis : geometry_.axes) {
      const int number = 2 + static_cast<int>(facts.size());
      check_extent(axis, number);
      describe_axis(axis, number);
      facts.push_back(Json::object({{"axis", number},
                                    {"size", axis.size},
                                    {"before", axis.padding.before},
                                    {"after", axis.padding.after},
                                    {"kernel", axis.kernel},
                                    {"stride", axis.stride},
                                    {"dilation", axis.dilation},
                                    {"span", axis.span()},
                                    {"padded_size", axis.padded_size()},
                                    {"output_size", axis.output_size()}}));
    }
    report_.add_facts({{"axes", Json::list(facts)}});
  }

  void describe_axis(const Axis& axis, int number) {
    const auto step = [](const char* name, const char* formula, const std::string& numbers,
                         int64_t result) -> std::vector<std::string> {
      return {name, concatenate("= ", formula), "= " + numbers, concatenate("= ", result)};
    };
    const std::string span = concatenate(axis.dilation, " * (", axis.kernel, " - 1) + 1");
    const int64_t outputs = axis.output_size();
    std::string count = concatenate("floor((", axis.padded_size(), " - ", axis.span(), ") / ",
                                    axis.stride, ") + 1");
    count = outputs > 0 ? count : concatenate("max(0, ", count, ")");

    TextRows rows = {
        step("span", "dilation * (kernel - 1) + 1", span, axis.span()),
        step("padded", "before + size + after",
             concatenate(axis.padding.before, " + ", axis.size, " + ", term(axis.padding.after)),
             axis.padded_size()),
        step("outputs", "floor((padded - span) / stride) + 1", count, outputs)};

    if (const AutoPad rule = layer_.options().auto_pad; rule >= AutoPad::same_upper) {
      rows.push_back({concatenate("\"Same\" pads for ceil(size / stride) outputs, with an odd one ",
                                  rule == AutoPad::same_upper ? "last." : "first.")});
    }
    if (outputs == 0) {
      rows.push_back({concatenate(
          "The kernel does not fit, so there are zero output positions. ",
          is_empty_allowed_ ? "The output is empty." : "conv refuses that without allow_empty.")});
    } else if (const int64_t unread =
                   axis.padded_size() - 1 - axis.position(outputs - 1, axis.kernel - 1);
               unread > 0) {
      rows.push_back(
          {concatenate("The last window leaves ", counted(unread, "position"), " over.")});
    }

    report_.add_section(concatenate("Axis ", number), rows);
    report_.add_caption(concatenate("axis ", number, ": span ", span, " = ", axis.span(),
                                    ", outputs ", count, " = ", outputs));
  }

  // `weight` is `[filter, channel, tap...]`.
  Source source_of(const Dims& output, const Dims& weight) const {
    PerAxis<Axis> axes = {{.size = geometry_.batch}, {.size = x_.shape()[1]}};
    Dims position = {output[0], geometry_.first_channel(weight[0]) + weight[1]};
    for (const Axis& axis : geometry_.axes) {
      position.push_back(axis.position(output[axes.size()], weight[axes.size()]));
      axes.push_back(axis);
    }
    return {x_, axes, position};
  }

  void describe_output(const Dims& output) {
    const int64_t group = output[1] / geometry_.filters;
    const int64_t first_channel = geometry_.first_channel(output[1]);
    const int64_t tap_count = w_.view().size() / w_.shape()[0];
    const Scalar fill = layer_.problem(specs_).fill;

    TextRows rows = {{"weight", "coordinate", "reads", "address"}};
    Json::List taps;
    Dims weight = Dims::repeated(output.size(), 0);
    weight[0] = output[1];
    for (int64_t count = 0; count < std::min(tap_count, most_taps_in_json); ++count) {
      const Source source = source_of(output, weight);
      if (count < most_taps_in_text) {
        rows.push_back({concatenate("w", weight), to_string(source.coordinate), source.text(fill),
                        source.address ? concatenate(*source.address) : "-"});
      }
      Json::Members facts = source.facts(fill);
      facts.insert(facts.begin(), {"weight", weight});
      taps.push_back(Json::object(facts));
      advance(weight, w_.shape());
    }
    if (tap_count > most_taps_in_text) {
      rows.push_back(
          {concatenate("And ", tap_count - most_taps_in_text, " more. Each channel lies ",
                       x_.view().strides()[1], " after the last.")});
    }

    report_.add_section(
        concatenate("Output ", output),
        {{"group", concatenate(group, ": ",
                               range_text("filter", group * geometry_.filters, geometry_.filters),
                               " over ", range_text("channel", first_channel, geometry_.channels))},
         {"coordinate", "output * stride - before + tap * dilation"},
         {"address", x_.address_formula()}});
    report_.add_section("Its taps", rows, 3);
    report_.add_facts({{"at", Json::object({{"output", output},
                                            {"group", group},
                                            {"first_channel", first_channel},
                                            {"channel_count", geometry_.channels},
                                            {"tap_count", tap_count},
                                            {"taps", Json::list(taps)}})}});
  }

  void describe_cost() {
    const double operations = layer_.operations(x_.shape(), layer_.output_shape(x_.shape()));
    const auto written = static_cast<double>(byte_count(specs_.out.shape, specs_.out.dtype));
    const double bytes = x_.bytes() + w_.bytes() + written;

    report_.add_section(
        "Cost", {{"operations", "= 2 * outputs * channels * taps",
                  concatenate("= 2 * ", element_count(specs_.out.shape), " * ", geometry_.channels,
                              " * ", element_count({w_.shape().begin() + 2, w_.shape().end()})),
                  "= " + with_commas(operations)},
                 {"bytes", "= x + w + output",
                  concatenate("= ", with_commas(x_.bytes()), " + ", with_commas(w_.bytes()), " + ",
                              with_commas(written)),
                  "= " + with_commas(bytes)}});
    report_.add_facts({{"operations", operations}, {"bytes", bytes}});
  }

  void describe_algorithm() {
    std::optional<std::string> name;
    std::optional<int64_t> scratch;
    std::string reason = "so many weights are not packed for an explanation";
    TextRows estimates = {{"candidate", "cycles on one core"}};
    Json::List candidates;

    if (is_cheap_to_plan()) {
      const std::shared_ptr<const ConvPlan> plan = layer_.plan(specs_);
      name = plan->name();
      scratch = plan->scratch_bytes();
      reason = layer_.reason(specs_);
    }
    if (name && !is_empty()) {
      for (const auto& [algorithm, cycles] : rank_conv(layer_.problem(specs_), layer_.weights())) {
        estimates.push_back({std::string(algorithm->name), with_commas(cycles)});
        candidates.push_back(Json::object({{"algorithm", algorithm->name}, {"cycles", cycles}}));
      }
    }

    report_.add_section(
        "Algorithm, on " + machine_text(num_threads()),
        {{"chosen", name.value_or("unknown")},
         {"why", reason},
         {"scratch", scratch ? with_commas(static_cast<double>(*scratch)) + " bytes" : "unknown"}});
    if (candidates.size() > 1) {
      report_.add_section("Estimates", estimates, 1);
    }
    report_.add_facts({{"scratch_bytes", scratch},
                       {"algorithm", name},
                       {"reason", reason},
                       {"candidates", Json::list(candidates)}});
  }

  Operand x_;
  Operand w_;
  bool is_empty_allowed_;
  ConvLayer layer_;
  ConvGeometry geometry_;
  ConvSpecs specs_;
  Report report_;
};

}  // namespace
}  // namespace stridewise::explain

stridewise::Explanation stridewise::explain_conv(const TensorInfo& x, const TensorInfo& w,
                                                 const ConvOptions& options,
                                                 const std::optional<Dims>& at) {
  return with_context("explain conv", [&] { return explain::ConvReport(x, w, options).write(at); });
}
