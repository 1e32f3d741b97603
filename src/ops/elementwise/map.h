// Applies a function to each element of some tensors, which broadcast to the output's shape.
//
// The function sees only contiguous rows of one compute type. A tile that is not such a row already
// is gathered into a small buffer first, where it stays for as long as it is wanted again: a
// scalar, or a channels-last tensor's vector of biases, is spread out only once.

#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <span>

#include "kernels/map/map.h"
#include "ops/computation.h"
#include "ops/elementwise/elements.h"
#include "ops/elementwise/walk.h"
#include "ops/tensor_spec.h"
#include "stridewise/activation.h"

namespace stridewise {

class Formula;

using kernels::MapConstants;
using kernels::MapKernel;

/// The strides with which `spec` covers `shape`. Throws if it does not broadcast to that.
Dims broadcast_strides(const TensorSpec& spec, const Dims& shape);

/// A list as a tensor of this rank, whose other axes have size 1.
TensorSpec along_axis(const TensorSpec& list, int axis, int rank);

/// One function in the types that it is defined for. float64 stands in for a missing float32.
struct MapForms {
  MapKernel float32 = nullptr;
  MapKernel float64 = nullptr;
  MapKernel int64 = nullptr;
  MapKernel uint64 = nullptr;
  MapKernel boolean = nullptr;  ///< On rows of uint64.

  // For tensors that all have this type, which then need no conversion. Bytes serve bool too.
  MapKernel bytes = nullptr;
  MapKernel int8 = nullptr;
  MapKernel int32 = nullptr;
};

struct MapFunction {
  /// The form for elements of type `dtype`. Throws if there is none.
  static MapFunction choose(const MapForms& forms, DType dtype, const MapConstants& constants = {});

  /// The same if all the inputs have that type. If the output has it too, nothing is converted
  /// where a form can do without.
  static MapFunction choose_native(const MapForms& forms, DType dtype, DType output,
                                   const MapConstants& constants = {});

  DType compute;
  MapKernel kernel;
  MapConstants constants = {};
  Narrowing narrowing = {};
  Activation activation = {};  ///< Follows the kernel, which must then compute in float32.
  std::shared_ptr<const Formula> formula = {};  ///< In place of the kernel.
};

class MapPlan {
 public:
  MapPlan(const MapFunction& function, std::span<const TensorSpec> inputs, const TensorSpec& out);
  MapPlan(const MapFunction& function, std::initializer_list<TensorSpec> inputs,
          const TensorSpec& out)
      : MapPlan(function, std::span(inputs), out) {}

  /// The output overlaps no input, unless the two are the very same view.
  void run(const Operands& operands) const;
  void run(std::initializer_list<Place> inputs, Place out) const { run_places(inputs, out); }
  void run_places(std::span<const Place> inputs, Place out) const;

 private:
  struct Operand {
    RowConverter converter;
    bool is_contiguous = false;  ///< Within a tile.
  };

  void run_tiles(std::span<const Place> inputs, Place out, int64_t first, int64_t last) const;

  MapFunction function_;
  TileWalk walk_;
  std::array<Operand, TileWalk::max_tensors> operands_;  ///< The output comes first.
  bool shares_bytes_;
};

}  // namespace stridewise
