#include "ops/elementwise/map.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/map/activation.h"
#include "ops/elementwise/formula.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// Small enough that the buffers in use stay in the first-level cache.
constexpr int64_t tile_elements = 1024;

// A row this long is worth a call of its own, which may spare gathering it.
constexpr int64_t long_row = 256;

constexpr double vector_nanoseconds = 0.3;
constexpr double plain_nanoseconds = 3;

struct TileBuffer {
  alignas(64) std::byte bytes[tile_elements * sizeof(double)];

  // The tile that it holds.
  int64_t offset = 0;
  int64_t count = 0;
};

TileWalk walk_over(std::span<const TensorSpec> inputs, const TensorSpec& out) {
  std::array<Dims, TileWalk::max_tensors> strides = {out.strides};
  std::transform(inputs.begin(), inputs.end(), strides.begin() + 1,
                 [&](const TensorSpec& input) { return broadcast_strides(input, out.shape); });

  TileWalk walk(out.shape, std::span(strides).first(inputs.size() + 1));
  const int64_t columns = walk.columns().size;
  walk.set_tile_size(columns < long_row ? tile_elements / columns : 1, tile_elements);
  return walk;
}

}  // namespace

Dims broadcast_strides(const TensorSpec& spec, const Dims& shape) {
  if (broadcast_shape(spec.shape, shape) != shape) {
    fail("shape ", spec.shape, " does not broadcast to ", shape);
  }
  Dims strides = Dims::repeated(shape.size() - spec.rank(), 0);
  for (int axis = 0; axis < spec.rank(); ++axis) {
    strides.push_back(spec.shape[axis] == 1 ? 0 : spec.strides[axis]);
  }
  return strides;
}

TensorSpec along_axis(const TensorSpec& list, int axis, int rank) {
  TensorSpec spec = {list.dtype, Dims::repeated(rank, 1), Dims::repeated(rank, 0)};
  spec.shape[axis] = list.shape[0];
  spec.strides[axis] = list.strides[0];
  return spec;
}

MapFunction MapFunction::choose(const MapForms& forms, DType dtype, const MapConstants& constants) {
  MapFunction function = {compute_type(dtype), nullptr, constants};
  if (function.compute == DType::float32 && forms.float32) {
    function.kernel = forms.float32;
  } else if (is_floating_point(dtype)) {
    function = {DType::float64, forms.float64, constants};
  } else if (dtype == DType::boolean) {
    function.kernel = forms.boolean;
  } else {
    function.kernel = function.compute == DType::int64 ? forms.int64 : forms.uint64;
  }

  if (!function.kernel) {
    const char* const wanted = forms.float64 ? (forms.int64 ? "numeric" : "floating-point")
                                             : (forms.int64 ? "integer" : "bool");
    fail("expected ", wanted, " elements, got ", dtype);
  }
  return function;
}

MapFunction MapFunction::choose_native(const MapForms& forms, DType dtype, DType output,
                                       const MapConstants& constants) {
  const MapFunction general = choose(forms, dtype, constants);
  const MapKernel native = dtype == DType::int32                              ? forms.int32
                           : dtype == DType::int8                             ? forms.int8
                           : dtype == DType::uint8 || dtype == DType::boolean ? forms.bytes
                                                                              : nullptr;
  return native != nullptr && output == dtype ? MapFunction{dtype, native, constants} : general;
}

MapPlan::MapPlan(const MapFunction& function, std::span<const TensorSpec> inputs,
                 const TensorSpec& out)
    : function_(function), walk_(walk_over(inputs, out)), shares_bytes_(is_packed(out.dtype)) {
  const TileWalk::Axis& columns = walk_.columns();
  const TileWalk::Axis& rows = walk_.rows();
  for (size_t index = 0; index <= inputs.size(); ++index) {
    const DType dtype = index == 0 ? out.dtype : inputs[index - 1].dtype;
    operands_[index] = {
        .converter = RowConverter(dtype, function.compute, function.narrowing),
        .is_contiguous =
            columns.strides[index] == 1 && (rows.step == 1 || rows.strides[index] == columns.size),
    };
  }
}

void MapPlan::run(const Operands& operands) const {
  std::array<Place, TileWalk::max_tensors> inputs;
  std::ranges::copy(operands.inputs, inputs.begin());
  run_places(std::span(inputs).first(operands.inputs.size()), operands.outputs[0]);
}

void MapPlan::run_places(std::span<const Place> inputs, Place out) const {
  const double each = element_bytes(function_.compute) < 8 ? vector_nanoseconds : plain_nanoseconds;
  const double passes = function_.formula ? (1.0 + function_.formula->operations().size()) / 2 : 1;
  walk_.share(shares_bytes_ ? 1 : threads_for(each * passes * walk_.size()),
              [&](int64_t first, int64_t last) { run_tiles(inputs, out, first, last); });
}

void MapPlan::run_tiles(std::span<const Place> inputs, Place out, int64_t first,
                        int64_t last) const {
  const int64_t bytes = element_bytes(function_.compute);
  TileBuffer buffers[TileWalk::max_tensors];
  kernels::MapRows rows = {
      .inputs = {}, .output = {}, .count = 0, .constants = function_.constants};

  walk_.visit(first, last, [&](const TileWalk::Tile& tile) {
    rows.count = tile.rows * tile.columns;

    const auto is_direct = [&](int index, Place place) {
      return operands_[index].is_contiguous && operands_[index].converter.is_needless(place);
    };

    const auto down = [&](int index) { return Spacing{tile.rows, walk_.rows().strides[index]}; };
    const auto along = [&](int index) {
      return Spacing{tile.columns, walk_.columns().strides[index]};
    };

    for (int index = 1; index <= std::ssize(inputs); ++index) {
      const Place place = inputs[index - 1] + tile.offsets[index];
      if (is_direct(index, place)) {
        rows.inputs[index - 1] = place.address(bytes);
        continue;
      }

      TileBuffer& buffer = buffers[index];
      if (buffer.offset != place.offset || buffer.count < rows.count) {
        operands_[index].converter.load(place, down(index), along(index), buffer.bytes);
        buffer.offset = place.offset;
        buffer.count = rows.count;
      }
      rows.inputs[index - 1] = buffer.bytes;
    }

    const Place place = out + tile.offsets[0];
    const bool writes_directly = is_direct(0, place);
    rows.output = writes_directly ? place.address(bytes) : buffers[0].bytes;
    function_.formula ? function_.formula->evaluate(rows) : function_.kernel(rows);
    if (function_.activation.kind != Activation::Kind::none) {
      auto* const results = static_cast<float*>(rows.output);
      kernels::table<kernels::ActivationKernels>().apply(function_.activation, results, results,
                                                         rows.count);
    }
    if (!writes_directly) {
      operands_[0].converter.store(buffers[0].bytes, place, down(0), along(0));
    }
  });
}

}  // namespace stridewise
