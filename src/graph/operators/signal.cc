// Fourier transforms, their windows, and the mel scale.

#include "graph/operators/composed.h"
#include "ops/signal/filters.h"
#include "ops/signal/spectrum.h"

namespace stridewise::graph {
namespace {

std::optional<int64_t> optional_integer(const NodePlanner& planner, int index) {
  return planner.has_input(index) ? std::optional(planner.scalar(index).as<int64_t>())
                                  : std::nullopt;
}

SpectrumOptions read_dft(AttributeReader& attributes) {
  return {.is_inverse = attributes.flag("inverse"), .is_one_sided = attributes.flag("onesided")};
}

Placeholder compose_dft(NodeComposer& node, SpectrumOptions options) {
  options.length = optional_integer(node.planner, 1);
  options.axis = optional_integer(node.planner, 2).value_or(options.axis);
  return fourier_transform(node, node.input(0), options);
}

SpectrumOptions read_stft(AttributeReader& attributes) {
  return {.is_one_sided = attributes.flag("onesided", true)};
}

Placeholder compose_stft(NodeComposer& node, const SpectrumOptions& options) {
  const Placeholder signals = node.input(0);
  const OptionalPlaceholder window = node.optional_input(2);
  const int64_t fallback = window ? window->size() : signals.rank() > 1 ? signals.shape[1] : 0;
  return short_time_transform(
      node, signals, window,
      {node.planner.scalar(1).as<int64_t>(), optional_integer(node.planner, 3).value_or(fallback),
       options.is_one_sided});
}

struct TableAttributes {
  std::optional<DType> dtype;
  std::array<double, 3> coefficients{};
  bool is_periodic = true;
};

TableAttributes read_table(AttributeReader& attributes) {
  return {attributes.find<DType>("output_datatype")};
}

TableAttributes read_window_of(AttributeReader& attributes,
                               const std::array<double, 3>& coefficients) {
  return {read_table(attributes).dtype, coefficients, attributes.flag("periodic", true)};
}

TableAttributes read_blackman(AttributeReader& attributes) {
  return read_window_of(attributes, {0.42, 0.5, 0.08});
}

TableAttributes read_hamming(AttributeReader& attributes) {
  return read_window_of(
      attributes, {attributes.get<float>("alpha", 0.54F), attributes.get<float>("beta", 0.46F)});
}

TableAttributes read_hann(AttributeReader& attributes) {
  return read_window_of(attributes, {0.5, 0.5});
}

Placeholder compose_window(NodeComposer& node, const TableAttributes& given) {
  return cosine_window(node, node.planner.scalar(0).as<int64_t>(), given.coefficients,
                       given.is_periodic);
}

Placeholder compose_mel_weights(NodeComposer& node, const TableAttributes& /*given*/) {
  const NodePlanner& planner = node.planner;
  return mel_weights(node, {planner.scalar(0).as<int64_t>(), planner.scalar(1).as<int64_t>(),
                            planner.scalar(2).as<int64_t>(), planner.scalar(3).as<double>(),
                            planner.scalar(4).as<double>()});
}

constexpr TypeRule table_type = stated_or<TableAttributes, always<DType::float32>>;

template <auto Read>
constexpr Operator window_function(Op op, std::string_view name) {
  return {op, name, {shaping("size")}, composed<compose_window, Read>(), of_rank<1>, table_type};
}

constexpr Operator signal_rows[] = {
    window_function<read_blackman>(Op::BlackmanWindow, "BlackmanWindow"),
    window_function<read_hamming>(Op::HammingWindow, "HammingWindow"),
    window_function<read_hann>(Op::HannWindow, "HannWindow"),
    {Op::DFT,
     "DFT",
     {"x", shaping("dft_length").optional(), shaping("axis").optional()},
     composed<compose_dft, read_dft>(),
     keeping_sizes<0>},
    {Op::MelWeightMatrix,
     "MelWeightMatrix",
     {shaping("num_mel_bins"), shaping("dft_length"), shaping("sample_rate"),
      shaping("lower_edge_hertz"), shaping("upper_edge_hertz")},
     composed<compose_mel_weights, read_table>(),
     of_rank<2>,
     table_type},
    {Op::STFT,
     "STFT",
     {"signal", shaping("frame_step"), optional("window"), shaping("frame_length").optional()},
     composed<compose_stft, read_stft>(),
     of_rank<4>},
};

}  // namespace

std::span<const Operator> signal_operators() {
  return signal_rows;
}

}  // namespace stridewise::graph
