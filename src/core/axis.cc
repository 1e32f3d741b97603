#include "core/axis.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/names.h"

namespace stridewise {
namespace {

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

// In the order of the enumerators.
constexpr std::array<Named<PadMode>, 5> pad_modes = {{
    {"constant", PadMode::constant},
    {"reflect", PadMode::reflect},
    {"symmetric", PadMode::symmetric},
    {"edge", PadMode::edge},
    {"wrap", PadMode::wrap},
}};

constexpr std::array<Named<AutoPad>, 4> auto_pads = {{
    {"valid", AutoPad::valid},
    {"same", AutoPad::same_upper},
    {"same_upper", AutoPad::same_upper},
    {"same_lower", AutoPad::same_lower},
}};

// How many elements negative pads leave.
Wide kept_size(const Axis& axis) {
  return Wide{axis.size} + std::min<int64_t>(axis.padding.before, 0) +
         std::min<int64_t>(axis.padding.after, 0);
}

// The runs below are of adjacent positions, and one with no end has this count.
constexpr int64_t endless = std::numeric_limits<int64_t>::max();

Run constant_run(const Axis& axis, int64_t position) {
  const Wide index = Wide{position} - axis.padding.before;
  if (index < 0) {
    return {.count = static_cast<int64_t>(-index), .is_fill = true};
  }
  if (index >= axis.size) {
    return {.count = endless, .is_fill = true};
  }
  return {.count = axis.size - static_cast<int64_t>(index),
          .index = static_cast<int64_t>(index),
          .step = 1};
}

// For an axis of `size` elements with no cropping; `offset` counts from its first element.
Run border_run(PadMode mode, int64_t size, int64_t offset) {
  if (size == 1) {
    return {.count = endless};
  }
  if (offset >= 0 && offset < size) {
    return {.count = size - offset, .index = offset, .step = 1};
  }
  if (mode == PadMode::edge) {
    return offset < 0 ? Run{.count = -offset} : Run{.count = endless, .index = size - 1};
  }

  // The other modes tile the axis with copies of the data, and the mirrors reverse every other
  // copy. Reflected copies are one short, because neighbours share their end element.
  const int64_t length = mode == PadMode::reflect ? size - 1 : size;
  const int64_t copy = divide_down(offset, length);
  const int64_t within = (offset % length) + (offset % length < 0 ? length : 0);
  if (mode == PadMode::wrap || copy % 2 == 0) {
    return {.count = length - within, .index = within, .step = 1};
  }
  return {.count = length - within, .index = size - 1 - within, .step = -1};
}

}  // namespace

std::string_view to_string(PadMode mode) {
  const auto index = static_cast<size_t>(mode);
  if (index >= pad_modes.size()) {
    fail("mode ", index, " is not a padding mode");
  }
  return pad_modes[index].name;
}

PadMode parse_pad_mode(std::string_view name) {
  constexpr std::array<Named<PadMode>, 3> pytorch_modes = {
      {{"zeros", PadMode::constant}, {"replicate", PadMode::edge}, {"circular", PadMode::wrap}}};
  for (const auto& [word, mode] : pytorch_modes) {
    if (name == word) {
      fail("the padding mode that PyTorch calls '", word, "' is '", to_string(mode), "' here");
    }
  }
  for (const std::string_view word :
       {"empty", "linear_ramp", "maximum", "mean", "median", "minimum"}) {
    if (name == word) {
      fail("NumPy's padding mode '", word, "' is not supported; use numpy.pad for it");
    }
  }
  return find_by_name(pad_modes, name, "the padding mode").value;
}

AutoPad parse_auto_pad(std::string_view name) {
  return find_by_name(auto_pads, name, "automatic padding").value;
}

void Axis::validate(int number) const {
  const auto refuse = [&](const auto&... reason) {
    fail("pads (", padding.before, ", ", padding.after, ") on axis ", number, " of size ", size,
         " ", reason...);
  };

  const Wide padded = Wide{size} + padding.before + padding.after;
  if (padded < 0) {
    refuse("give a negative size");
  }
  if (!narrow(padded)) {
    refuse("give a size too large for 64 bits");
  }
  if (!narrow(Wide{dilation} * (kernel - 1) + 1)) {
    fail("a kernel of ", kernel, " with dilation ", dilation, " on axis ", number,
         " has a span too large for 64 bits");
  }

  const std::string_view mode_name = to_string(mode);
  if (mode != PadMode::constant && padded > 0 && kept_size(*this) <= 0) {
    refuse("leave the axis empty, so mode '", mode_name, "' has no element to pad from");
  }
}

int64_t Axis::padded_size() const {
  return static_cast<int64_t>(Wide{size} + padding.before + padding.after);
}

int64_t Axis::output_size() const {
  const int64_t slack = padded_size() - span();
  return slack < 0 ? 0 : slack / stride + 1;
}

int64_t Axis::output_size_rounded_up() const {
  const Wide slack = Wide{padded_size()} - span() + stride - 1;
  if (slack < 0) {
    return 0;
  }
  const auto last = static_cast<int64_t>(slack / stride);
  return Wide{last} * stride < Wide{padding.before} + size ? last + 1 : last;
}

std::optional<int64_t> Axis::index(int64_t position) const {
  const Run first = run(position, 1);
  return first.is_fill ? std::nullopt : std::optional(first.index);
}

Run Axis::run(int64_t position, int64_t count, int64_t spacing) const {
  Run run;
  if (mode == PadMode::constant) {
    run = constant_run(*this, position);
  } else {
    run = border_run(mode, static_cast<int64_t>(kept_size(*this)),
                     position - std::max<int64_t>(padding.before, 0));
    run.index -= std::min<int64_t>(padding.before, 0);
  }

  run.count = std::min(count, spacing == 1 ? run.count : divide_up(run.count, spacing));

  // A lone position has no step, which keeps a huge spacing out of address arithmetic.
  run.step = run.count > 1 ? run.step * spacing : 0;
  return run;
}

int64_t Axis::taps_that_fit(int64_t output) const {
  return std::min(kernel, divide_up(padded_size() - position(output, 0), dilation));
}

Run Axis::data_in_window(int64_t output) const {
  const int64_t taps = taps_that_fit(output);
  Run found = run(position(output, 0), taps, dilation);
  if (found.is_fill && found.count < taps) {
    found = run(position(output, found.count), taps - found.count, dilation);
  }
  return found.is_fill ? Run{} : found;
}

int64_t Axis::crop() {
  const int64_t padded = padded_size();
  const int64_t first = -std::clamp<int64_t>(padding.before, -size, 0);
  const int64_t before = std::clamp<int64_t>(padding.before, 0, padded);
  size = std::min(size - first, padded - before);
  padding = {before, padded - before - size};
  return first;
}

Padding Axis::automatic_padding(AutoPad rule) const {
  if (rule != AutoPad::same_upper && rule != AutoPad::same_lower) {
    return 0;
  }

  const int64_t outputs = divide_up(size, stride);
  const Wide needed = Wide{outputs - 1} * stride + Wide{dilation} * (kernel - 1) + 1 - size;

  // What overflows here has a span that `validate` refuses.
  const int64_t total = narrow(std::max<Wide>(needed, 0)).value_or(0);
  const int64_t before = rule == AutoPad::same_upper ? total / 2 : total - total / 2;
  return {before, total - before};
}

}  // namespace stridewise
