#include "explain/operand.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "explain/report.h"
#include "ops/stand_in.h"

namespace stridewise::explain {
namespace {

bool is_too_far(int64_t number) {
  return number > farthest_position || number < -farthest_position;
}

View stand_in_for(const TensorInfo& info) {
  element_count(info.shape);
  if (is_too_far(info.offset) || std::ranges::any_of(info.shape, is_too_far)) {
    fail("sizes and offsets must be at most 2^60, got ", info.shape, " and ", info.offset);
  }
  return stand_in(
      {info.dtype, info.shape, info.strides ? *info.strides : dense_strides(info.shape)});
}

}  // namespace

Operand::Operand(const TensorInfo& info, std::string_view name)
    : view_(with_context(name, [&] { return stand_in_for(info); })), offset_(info.offset) {}

double Operand::bytes() const {
  return static_cast<double>(byte_count(shape(), view_.dtype()));
}

TensorSpec Operand::new_output(const Dims& shape, DType dtype) const {
  with_context("output", [&] { byte_count(shape, dtype); });
  return TensorSpec::dense(dtype, shape, layout_like(view_.shape(), view_.strides()));
}

int64_t Operand::address(const Dims& index) const {
  return view_.offset_of(index) - view_.offset() + offset_;
}

std::string Operand::address_formula(const std::optional<Dims>& index) const {
  std::string formula = concatenate(offset_);
  for (int axis = 0; axis < view_.rank(); ++axis) {
    formula += concatenate(" + ", term(view_.strides()[axis]), " * ",
                           index ? concatenate((*index)[axis]) : concatenate("i", axis));
  }
  return formula;
}

Json Operand::json() const {
  return Json::object({{"dtype", to_string(view_.dtype())},
                       {"shape", shape()},
                       {"strides", view_.strides()},
                       {"offset", offset_}});
}

Source::Source(const Operand& x, const PerAxis<Axis>& axes, const Dims& position) {
  Dims found;
  for (int number = 0; number < axes.size(); ++number) {
    const Axis& axis = axes[number];
    coordinate.push_back(position[number] - axis.padding.before);
    is_padding = is_padding || explain::is_padding(axis, position[number]);
    if (const std::optional<int64_t> read = axis.index(position[number])) {
      found.push_back(*read);
    }
  }

  if (found.size() == axes.size()) {
    index = found;
    address = x.address(found);
  }
}

std::string Source::text(const Scalar& fill) const {
  if (index) {
    return concatenate(is_padding ? "padding, " : "", "x", *index);
  }
  return concatenate("padding, ", is_floating_point(fill.dtype()) ? "value " : "code ", fill);
}

Json::Members Source::facts(const Scalar& fill) const {
  // JSON has no NaN or infinity, so a float is given as text.
  const Json fill_value = is_floating_point(fill.dtype()) ? Json(to_string(fill))
                          : fill.dtype() == DType::uint64 ? Json(fill.code())
                                                          : Json(fill.as<int64_t>());
  return {{"coordinate", coordinate},
          {"is_padding", is_padding},
          {"index", index},
          {"address", address},
          {"fill", index ? Json() : fill_value}};
}

bool is_padding(Axis axis, int64_t position) {
  axis.mode = PadMode::constant;
  return !axis.index(position);
}

void check_extent(const Axis& axis, int number) {
  if (std::ranges::any_of(Dims{axis.padding.before, axis.padding.after, axis.span()}, is_too_far)) {
    fail("pads and spans must be at most 2^60 to be explained; axis ", number, " has (",
         axis.padding.before, ", ", axis.padding.after, ") and ", axis.span());
  }
}

void check_coordinate(const Dims& at, const Dims& shape, std::string_view what) {
  const auto is_inside = [](int64_t index, int64_t size) { return index >= 0 && index < size; };
  if (!std::ranges::equal(at, shape, is_inside)) {
    fail("at must be an index into ", what, ", whose shape is ", shape, "; got ", at);
  }
}

Plane::Plane(const Dims& shape, const std::optional<Dims>& through)
    : through_(through.value_or(Dims::repeated(shape.size(), 0))) {
  const auto side_of = [&](int axis) {
    return axis < 0 ? Side() : Side{{0, shape[axis] - 1}, {through_[axis]}};
  };
  if (element_count(shape) > 0) {
    rows = side_of(shape.size() - 2);
    columns = side_of(shape.size() - 1);
  } else {
    rows = columns = {.positions = {0, -1}};
  }
}

std::string Plane::name(std::string_view tensor) const {
  std::string indices;
  for (int axis = 0; axis < through_.size(); ++axis) {
    indices += concatenate(axis > 0 ? ", " : "",
                           axis < through_.size() - 2 ? concatenate(through_[axis]) : ":");
  }
  return concatenate(tensor, "[", indices, "]");
}

Dims Plane::index(int64_t row, int64_t column) const {
  Dims index = through_;
  if (index.size() > 1) {
    index[index.size() - 2] = row;
  }
  if (!index.empty()) {
    index.back() = column;
  }
  return index;
}

}  // namespace stridewise::explain
