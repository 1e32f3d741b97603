#include "ops/sequence/rotary.h"

#include "kernels/map/rotary.h"
#include "ops/compose/loops.h"
#include "ops/index/gather.h"

namespace stridewise {
namespace {

// As `[batch or 1, 1, tokens, pairs]`.
Placeholder table_for_tokens(Composer& composer, Placeholder table,
                             const OptionalPlaceholder& positions, const Dims& wanted,
                             std::string_view name) {
  if (positions && table.rank() == 2) {
    table = gather_slabs(composer, table,
                         composer.reshape(*positions, unsqueezed_shape(positions->shape, {-1})), 0);
  }
  if (table.rank() != 3 || table.shape[2] < wanted[2] || table.shape[1] != wanted[1] ||
      (table.shape[0] != wanted[0] && table.shape[0] != 1)) {
    fail(name, " must give shape ", wanted, " for these tokens, got ", table.shape);
  }
  return table.slice(2, {0, wanted[2]}).reshape({table.shape[0], 1, wanted[1], wanted[2]});
}

// Gives both features of a pair its entry.
Placeholder for_each_feature(Composer& composer, const Placeholder& table, bool is_interleaved) {
  const Dims& shape = table.shape;
  const Placeholder doubled =
      composer.temporary(compute_type(table.dtype), {shape[0], 1, shape[2], 2 * shape[3]});
  for (const int64_t side : {0, 1}) {
    composer.copy(doubled.slice(3, is_interleaved ? Slice{side, {}, 2}
                                                  : Slice{side * shape[3], (side + 1) * shape[3]}),
                  table);
  }
  return doubled;
}

// With the last axis contiguous, and of type `dtype`.
Placeholder as_rows(Composer& composer, const Placeholder& x, DType dtype) {
  return x.dtype == dtype && x.strides.back() == 1 ? x : composer.dense(x, dtype);
}

// The operands are `x` and the two tables, and then the output. All have one shape and type.
Computation plan_rotation(std::span<const Placeholder, 4> tensors, bool is_interleaved) {
  const Placeholder& x = tensors[0];
  TileWalk rows(AxisSet::only(-1, x.rank()).collapse(x.shape),
                std::array{x.strides, tensors[1].strides, tensors[2].strides, tensors[3].strides});
  rows.set_tile_size(1, 64);
  const auto& table = kernels::table<kernels::RotaryKernels>();
  const auto kernel = x.dtype == DType::float32 ? table.float32 : table.float64;

  return [=, bytes = element_bytes(x.dtype), length = x.shape.back()](const Operands& operands) {
    const auto turn = [&](const TileWalk::Tile& tile) {
      const auto at = [&](const View& tensor, int index) {
        return kernels::RotatedRows::Operand{(Place(tensor) + tile.offsets[index]).address(bytes),
                                             rows.columns().strides[index]};
      };
      kernel({at(operands.inputs[0], 0), at(operands.inputs[1], 1), at(operands.inputs[2], 2),
              at(operands.outputs[0], 3), tile.columns, length, is_interleaved});
    };
    rows.share(threads_for(0.3 * rows.size() * length),
               [&](int64_t first, int64_t last) { rows.visit(first, last, turn); });
  };
}

void rotate_into(Composer& composer, const Placeholder& out, const Placeholder& x,
                 const Placeholder& cosines, const Placeholder& sines, bool is_interleaved) {
  const auto rows_of = [&](const Placeholder& table) {
    Dims shape = table.shape;
    shape.back() = x.shape.back();
    return as_rows(composer, table.broadcast_to(shape), out.dtype).broadcast_to(x.shape);
  };
  const Placeholder tensors[] = {as_rows(composer, x, out.dtype), rows_of(cosines), rows_of(sines),
                                 out};
  composer.add_step(plan_rotation(tensors, is_interleaved), {tensors[0], tensors[1], tensors[2]},
                    {out});
}

}  // namespace

Placeholder rotate(Composer& composer, const Placeholder& x, const Placeholder& cosines,
                   const Placeholder& sines, bool is_interleaved) {
  if (x.rank() == 0 || x.shape.back() % 2 != 0) {
    fail("the last size of x must be even, got shape ", x.shape);
  }
  for (const Placeholder& table : {cosines, sines}) {
    real_type(table, "a table");
    if (table.rank() == 0 || broadcast_shape(table.shape, x.shape) != x.shape) {
      fail("a table of shape ", table.shape, " does not broadcast to x's ", x.shape);
    }
  }
  const Placeholder out = composer.temporary(real_type(x, "x"), x.shape);
  rotate_into(composer, out, x, cosines, sines, is_interleaved);
  return out;
}

Placeholder rotate_features(Composer& composer, const Placeholder& x, const Placeholder& cosines,
                            const Placeholder& sines, const OptionalPlaceholder& positions,
                            const RotaryOptions& options) {
  const DType dtype = real_type(x, "x");
  if (x.rank() != 4) {
    fail("x must have three or four axes, got shape ", x.shape);
  }
  const int64_t features = options.features == 0 ? x.shape[3] : options.features;
  if (features < 0 || features > x.shape[3] || features % 2 != 0) {
    fail("an even number of a head's ", x.shape[3], " features must turn, got ", features);
  }
  expect_type_of(x, cosines, "cos_cache");
  expect_type_of(x, sines, "sin_cache");

  const Dims wanted = {x.shape[0], x.shape[2], features / 2};
  const auto table_of = [&](const Placeholder& given, std::string_view name) {
    return for_each_feature(composer, table_for_tokens(composer, given, positions, wanted, name),
                            options.is_interleaved);
  };
  const Placeholder all_cosines = table_of(cosines, "cos_cache");
  const Placeholder all_sines = table_of(sines, "sin_cache");

  const Dims order = x.strides[1] < x.strides[2] ? Dims{0, 2, 1, 3} : all_axes(4);
  const Placeholder out = composer.temporary(dtype, permuted(x.shape, order)).permute(order);
  rotate_into(composer, out.slice(3, {0, features}), x.slice(3, {0, features}), all_cosines,
              all_sines, options.is_interleaved);
  composer.copy(out.slice(3, {features}), x.slice(3, {features}));
  return out;
}

}  // namespace stridewise
