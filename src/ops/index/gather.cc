#include "ops/index/gather.h"

#include <cstring>

#include "ops/compose/loops.h"
#include "ops/index/indices.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

constexpr int64_t gathered_tile = 4096;

// `walk` is over the output, which lies as the indices do, and over the data's other axes.
template <class Word>
void pick_elements(const TileWalk& walk, int64_t size, int64_t stride, const Operands& operands) {
  const int64_t step = walk.columns().strides[1];
  const auto pick_tile = [&](const TileWalk::Tile& tile) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      const int64_t start = tile.offsets[0] + row * walk.rows().strides[0];
      const Word* x = input_as<Word>(operands, 0) + tile.offsets[1] + row * walk.rows().strides[1];
      const int64_t* indices = input_as<int64_t>(operands, 1) + start;
      Word* out = output_as<Word>(operands) + start;
      for (int64_t column = 0, end = tile.columns; column < end; ++column) {
        out[column] = x[column * step + from_start(indices[column], size) * stride];
      }
    }
  };
  walk.share(threads_for(walk.size()),
             [&](int64_t first, int64_t last) { walk.visit(first, last, pick_tile); });
}

struct SlabPicking {
  template <class Word>
  void run(const Operands& operands) const {
    const Word* x = input_as<Word>(operands, 0);
    const int64_t* indices = input_as<int64_t>(operands, 1);
    Word* out = output_as<Word>(operands);
    const int threads = threads_for(count * (2 + 0.05 * slab * sizeof(Word)));
    for_each_item(count, threads, [&](int64_t row, int /*worker*/) {
      int64_t number = count == rows_per_batch ? 0 : row / rows_per_batch;
      for (int axis = 0; axis < sizes.size(); ++axis) {
        number = number * sizes[axis] + from_start(indices[row * sizes.size() + axis], sizes[axis]);
      }
      if (slab == 1) {
        out[row] = x[number];
      } else {
        std::memcpy(out + row * slab, x + number * slab, slab * sizeof(Word));
      }
    });
  }

  Dims sizes;  // Of the axes that a row indexes.
  int64_t count;
  int64_t rows_per_batch;
  int64_t slab;
};

}  // namespace

Placeholder gather_elements(Composer& composer, const Placeholder& x, const Placeholder& indices,
                            int64_t axis) {
  const int along = normalize_axis(axis, x.rank());
  check_element_indices(x.shape, indices.shape, along);
  const Placeholder list = checked_indices(composer, indices, along, {x.shape[along]});
  const Placeholder out = composer.temporary(x.dtype, indices.shape);

  Dims strides[] = {out.strides, x.strides};
  strides[1][along] = 0;
  TileWalk walk(out.shape, strides);
  walk.set_tile_size(gathered_tile / walk.columns().size, gathered_tile);
  with_word_type(x.dtype, [&]<class Word>(Word) {
    const auto pick = [walk, size = x.shape[along],
                       stride = x.used_stride(along)](const Operands& given) {
      pick_elements<Word>(walk, size, stride, given);
    };
    composer.add_step(pick, {x, list}, {out});
  });
  return out;
}

Dims gathered_slabs_shape(const Dims& x, const Dims& indices, int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes >= std::min(x.size(), indices.size())) {
    fail("batch_dims must be less than the ranks of shapes ", x, " and ", indices, ", got ",
         batch_axes);
  }
  if (indices.back() < 0 || indices.back() > x.size() - batch_axes) {
    fail("rows of ", indices.back(), " indices are too long for shape ", x);
  }
  Dims shape(indices.begin(), indices.end() - 1);
  std::copy(x.begin() + batch_axes + indices.back(), x.end(), std::back_inserter(shape));
  return shape;
}

Placeholder gather_slabs(Composer& composer, const Placeholder& x, const Placeholder& indices,
                         int64_t batch_axes) {
  const Dims shape = gathered_slabs_shape(x.shape, indices.shape, batch_axes);
  const auto first = static_cast<int>(batch_axes);
  const auto last = static_cast<int>(first + indices.shape.back());
  if (!std::equal(x.shape.begin(), x.shape.begin() + first, indices.shape.begin())) {
    fail("shapes ", x.shape, " and ", indices.shape, " must agree on the first ", first, " axes");
  }

  const SlabPicking picking = {
      .sizes = {x.shape.begin() + first, x.shape.begin() + last},
      .count = size_of_axes(indices.shape, 0, indices.rank() - 1),
      .rows_per_batch = size_of_axes(indices.shape, first, indices.rank() - 1),
      .slab = size_of_axes(x.shape, last, x.rank())};
  const Placeholder list = checked_indices(composer, indices, first, picking.sizes);
  const Placeholder out = composer.temporary(x.dtype, shape);
  with_word_type(x.dtype, [&]<class Word>(Word) {
    composer.add_step([picking](const Operands& operands) { picking.run<Word>(operands); },
                      {composer.dense(x, x.dtype), list}, {out});
  });
  return out;
}

Placeholder reverse_sequences(Composer& composer, const Placeholder& x, const Placeholder& lengths,
                              int64_t batch_axis, int64_t time_axis) {
  if (std::minmax({batch_axis, time_axis}) != std::pair<int64_t, int64_t>(0, 1) || x.rank() < 2) {
    fail("batch_axis and time_axis must be axes 0 and 1 of the data, got ", batch_axis, " and ",
         time_axis, " for shape ", x.shape);
  }

  const auto batch = static_cast<int>(batch_axis);
  const auto time = static_cast<int>(time_axis);
  const auto reverse = [=](const Operands& operands) {
    for (int64_t entry = 0; entry < operands.inputs[1].size(); ++entry) {
      const int64_t length = input_as<int64_t>(operands, 1)[entry];
      const View from = operands.inputs[0].slice(batch, {entry, entry + 1});
      const MutableView to = operands.outputs[0].slice(batch, {entry, entry + 1});
      copy_unchecked(to.slice(time, {0, length}),
                     from.slice(time, {0, length}).slice(time, {.step = -1}));
      copy_unchecked(to.slice(time, {length}), from.slice(time, {length}));
    }
  };
  const Placeholder list =
      checked_lengths(composer, lengths, x.shape[batch], x.shape[time], "sequence_lens");
  const Placeholder out = composer.temporary(x.dtype, x.shape);
  composer.add_step(reverse, {x, list}, {out});
  return out;
}

}  // namespace stridewise
