#include "ops/index/patterns.h"

#include "ops/compose/loops.h"
#include "ops/index/indices.h"

namespace stridewise {
namespace {

// `hot` has the shape of `out` but for `axis`.
void add_marks(Composer& composer, const Placeholder& out, int axis, const Placeholder& hot,
               const Placeholder& mark) {
  const int64_t outer = size_of_axes(out.shape, 0, axis);
  const int64_t depth = out.shape[axis];
  const int64_t inner = size_of_axes(out.shape, axis + 1, out.rank());
  with_word_type(out.dtype, [&]<class Word>(Word) {
    const auto mark_all = [=](const Operands& operands) {
      const Word word = *input_as<Word>(operands, 1);
      const int64_t* indices = input_as<int64_t>(operands, 0);
      Word* words = output_as<Word>(operands);
      for_each_item(outer, threads_for(2.0 * outer * inner), [&](int64_t block, int /*worker*/) {
        for (int64_t column = 0; column < inner; ++column) {
          if (const int64_t index = indices[block * inner + column];
              index >= -depth && index < depth) {
            words[(block * depth + from_start(index, depth)) * inner + column] = word;
          }
        }
      });
    };
    composer.add_step(mark_all, {composer.dense(hot, DType::int64), mark}, {out});
  });
}

}  // namespace

Placeholder one_hot(Composer& composer, const Placeholder& indices, int64_t depth,
                    const Placeholder& values, int64_t axis) {
  if (depth < 0) {
    fail("depth must not be negative, got ", depth);
  }
  expect_shape(values, {2}, "values");
  const int added = normalize_axis(axis, indices.rank() + 1);
  Dims shape = unsqueezed_shape(indices.shape, {added});
  shape[added] = depth;

  const Placeholder out = composer.temporary(values.dtype, shape);
  composer.copy(out, values[0]);
  add_marks(composer, out, added, indices, values[1]);
  return out;
}

Placeholder hardmax(Composer& composer, const Placeholder& x, int64_t axis) {
  real_type(x, "x");
  const AxisSet axes = AxisSet::only(axis, x.rank());
  const Placeholder out = composer.zeros(x.dtype, x.shape);
  if (out.size() > 0) {
    const Placeholder hot = composer.temporary(DType::int64, axes.collapse(x.shape));
    composer.add_step(ArgReducePlan(x, {.axis = axis}, hot), {x}, {hot});
    add_marks(composer, out, normalize_axis(axis, x.rank()), hot, composer.scalar(1, x.dtype));
  }
  return out;
}

Placeholder keep_triangle(Composer& composer, const Placeholder& x,
                          const OptionalPlaceholder& diagonal, bool keeps_upper) {
  if (x.rank() < 2) {
    fail("x must be a matrix or a batch of them, got shape ", x.shape);
  }
  if (diagonal && diagonal->size() != 1) {
    fail("k must be one number, got shape ", diagonal->shape);
  }

  const int64_t rows = x.shape[x.rank() - 2];
  const int64_t columns = x.shape.back();
  const Placeholder k =
      dense_integers(composer, diagonal.value_or(composer.scalar(0, DType::int64)), "k");
  const Placeholder out = composer.temporary(x.dtype, x.shape);
  with_word_type(x.dtype, [&]<class Word>(Word) {
    const auto keep = [=, count = x.size()](const Operands& operands) {
      const int64_t shift = std::clamp(*input_as<int64_t>(operands, 1), -rows, columns);
      for_each_item(count / columns, threads_for(0.2 * count), [&](int64_t row, int /*worker*/) {
        const int64_t edge =
            std::clamp<int64_t>(row % rows + shift + (keeps_upper ? 0 : 1), 0, columns);
        const int64_t first = keeps_upper ? edge : 0;
        const int64_t last = keeps_upper ? columns : edge;
        const Word* from = input_as<Word>(operands, 0) + row * columns;
        Word* to = output_as<Word>(operands) + row * columns;
        std::fill(to, to + first, 0);
        std::copy(from + first, from + last, to + first);
        std::fill(to + last, to + columns, 0);
      });
    };
    composer.add_step(keep, {composer.dense(x, x.dtype), k}, {out});
  });
  return out;
}

Placeholder eye(Composer& composer, DType dtype, const Dims& shape, int64_t diagonal) {
  if (shape.size() != 2) {
    fail("x must be a matrix, got shape ", shape);
  }
  const int64_t shift = std::clamp(diagonal, -shape[0], shape[1]);
  const Placeholder out = composer.zeros(dtype, shape);
  const Placeholder corner = out.slice(shift < 0 ? 0 : 1, {std::abs(shift)});
  composer.copy(corner.as_strided(std::min(corner.shape[0], corner.shape[1]), shape[1] + 1),
                composer.scalar(1, dtype));
  return out;
}

}  // namespace stridewise
