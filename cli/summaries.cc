#include "summaries.h"

#include <fmt/format.h>

#include "core/fail.h"
#include "ops/reduce/summary.h"

namespace stridewise::cli {
namespace {

using explain::Json;

constexpr int64_t most_values_in_text = 32;
constexpr int64_t most_values_in_json = 4096;

std::string statistics(const View& output) {
  const Summary summary(output);
  return summary.nans > 0 ? concatenate("NaN in ", summary.nans, " of ", output.size(), " values")
                          : fmt::format("min {:g}, mean {:g}, max {:g}", summary.lowest,
                                        summary.mean, summary.highest);
}

// Integers keep all 64 bits.
Json value_json(const Scalar& value) {
  switch (value.dtype()) {
    case DType::boolean:
      return value.as<bool>();
    case DType::int64:
      return value.as<int64_t>();
    case DType::uint64:
      return value.as<uint64_t>();
    default:
      return Json::real(value.as<double>());
  }
}

Json values_json(const View& output) {
  const View flat = output.reshape(output.size());
  Json::List values;
  for (int64_t index = 0; index < flat.size(); ++index) {
    values.push_back(value_json(flat.at(index)));
  }
  return Json::list(values);
}

Json output_json(const Port& port, const View& output) {
  Json lowest, mean, highest, nans = 0;
  if (output.size() > 0) {
    const Summary summary(output);
    nans = summary.nans;
    if (summary.nans == 0) {
      lowest = Json::real(summary.lowest);
      mean = Json::real(summary.mean);
      highest = Json::real(summary.highest);
    }
  }
  return Json::object(
      {{"name", port.name},
       {"dtype", to_string(output.dtype())},
       {"shape", output.shape()},
       {"min", lowest},
       {"mean", mean},
       {"max", highest},
       {"nans", nans},
       {"values", output.size() <= most_values_in_json ? values_json(output) : Json()}});
}

}  // namespace

std::string summary_text(const std::vector<Port>& ports, const std::vector<Tensor>& outputs) {
  std::string text;
  for (size_t index = 0; index < ports.size(); ++index) {
    const View& output = outputs[index];
    const bool is_short = output.size() <= most_values_in_text;
    text += concatenate(ports[index].name, ": ", output.dtype(), output.shape(), "\n",
                        is_short ? to_string(output) : statistics(output), "\n");
  }
  return text;
}

Json summary_json(const std::vector<Port>& ports, const std::vector<Tensor>& outputs) {
  Json::List summaries;
  for (size_t index = 0; index < ports.size(); ++index) {
    summaries.push_back(output_json(ports[index], outputs[index]));
  }
  return Json::list(summaries);
}

}  // namespace stridewise::cli
