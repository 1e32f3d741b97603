#include "explain/window_picture.h"

#include <algorithm>
#include <utility>

#include "explain/operand.h"

namespace stridewise::explain {
namespace {

constexpr Style data = {"o", pale_blue, "data"};
constexpr Style padding = {".", pale_orange, "padding"};
constexpr Style cropped = {"x", grey, "cropped"};
constexpr Style data_tap = {"#", blue, "a tap on data"};
constexpr Style padding_tap = {"+", orange, "a tap on padding"};
constexpr Style stray_tap = {"!", red, "a tap past the end"};

// One axis of the picture, in padded positions. Cropped elements lie outside their range.
class Line {
 public:
  Line(const Axis& axis, int64_t output)
      : axis_(axis),
        output_(output),
        window_{axis.position(output, 0), axis.position(output, axis.kernel - 1)},
        padded_{0, axis.padded_size() - 1},
        data_{axis.padding.before, axis.padding.before + axis.size - 1} {}

  Side side() const {
    constexpr int64_t most_taps = 7;

    Side side = {.positions = {std::min<int64_t>(data_.first, 0),
                               std::max({padded_.last, data_.last, window_.last})},
                 .landmarks = {data_.first, data_.last, padded_.first, padded_.last},
                 .framed = window_,
                 .origin = axis_.padding.before};
    for (int64_t tap = 0; tap < std::min(axis_.kernel, most_taps); ++tap) {
      side.landmarks.push_back(axis_.position(output_, tap));
    }
    return side;
  }

  bool is_tap(int64_t position) const {
    return window_.contains(position) && (position - window_.first) % axis_.dilation == 0;
  }

  bool exists(int64_t position) const { return padded_.contains(position); }
  bool held_data(int64_t position) const { return data_.contains(position); }
  bool is_padding(int64_t position) const { return explain::is_padding(axis_, position); }

 private:
  Axis axis_;
  int64_t output_;
  Interval window_;
  Interval padded_;
  Interval data_;
};

}  // namespace

Grid draw_window(std::string title, const PerAxis<Axis>& axes, const Dims& output) {
  const int last = axes.size() - 1;
  const Line down = last > 0 ? Line(axes[last - 1], output[last - 1]) : Line(Axis(), 0);
  const Line across(axes[last], output[last]);

  const auto cell_at = [&](int64_t row, int64_t column) -> Cell {
    const bool is_tap = down.is_tap(row) && across.is_tap(column);
    if (!down.exists(row) || !across.exists(column)) {
      const bool held_data = down.held_data(row) && across.held_data(column);
      return {is_tap ? &stray_tap : held_data ? &cropped : &blank};
    }
    if (down.is_padding(row) || across.is_padding(column)) {
      return {is_tap ? &padding_tap : &padding};
    }
    return {is_tap ? &data_tap : &data};
  };
  return draw_plane(std::move(title), down.side(), across.side(), cell_at);
}

}  // namespace stridewise::explain
