// Where a tensor's elements lie, and which of them a padded position reads. The answers come from
// `View` and `Axis`, as the kernels' do.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/axis.h"
#include "explain/grid.h"
#include "explain/json.h"
#include "ops/tensor_spec.h"
#include "stridewise/explain.h"

namespace stridewise::explain {

/// A checked `TensorInfo`. An *address* counts elements from the start of the storage.
class Operand {
 public:
  Operand(const TensorInfo& info, std::string_view name);

  /// It has no data, and must never be read.
  const View& view() const { return view_; }

  const Dims& shape() const { return view_.shape(); }
  int64_t offset() const { return offset_; }
  double bytes() const;

  /// What an operator allocates for a result of this input.
  TensorSpec new_output(const Dims& shape, DType dtype) const;

  int64_t address(const Dims& index) const;

  /// As in "2 + 6 * i0 + 1 * i1", or with the numbers of `index`.
  std::string address_formula(const std::optional<Dims>& index = std::nullopt) const;

  /// Its `dtype`, `shape`, `strides` and `offset`.
  Json json() const;

 private:
  View view_;
  int64_t offset_;
};

/// What one position of the padded input holds.
struct Source {
  /// `axes` has an entry for every axis of `x`.
  Source(const Operand& x, const PerAxis<Axis>& axes, const Dims& position);

  /// `fill` is an element of the input's type.
  std::string text(const Scalar& fill) const;
  Json::Members facts(const Scalar& fill) const;

  Dims coordinate;  ///< Counted from the input's first element, so padding lies outside its shape.
  bool is_padding = false;
  std::optional<Dims> index;  ///< Nothing for the fill.
  std::optional<int64_t> address;
};

/// Whether a position lies outside the data, whatever the mode puts there.
bool is_padding(Axis axis, int64_t position);

/// Throws if the axis's numbers are too large to work with.
void check_extent(const Axis& axis, int number);

/// Throws unless `at` is an index into `shape`.
void check_coordinate(const Dims& at, const Dims& shape, std::string_view what);

/// The plane of the last two axes that passes through `through`, as a picture's sides.
class Plane {
 public:
  Plane(const Dims& shape, const std::optional<Dims>& through);

  /// As in "x[0, 3, :, :]".
  std::string name(std::string_view tensor) const;

  Dims index(int64_t row, int64_t column) const;

  Side rows;
  Side columns;

 private:
  Dims through_;
};

}  // namespace stridewise::explain
