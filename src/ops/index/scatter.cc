#include "ops/index/scatter.h"

#include "ops/compose/loops.h"
#include "ops/elementwise/plain.h"
#include "ops/index/gather.h"
#include "ops/index/indices.h"
#include "ops/pad/pad.h"

namespace stridewise {
namespace {

DType scattered_type(const Scattering& given) {
  expect_type_of(given.x, given.updates, "updates");
  return given.rule == ScatterRule::replace ? given.x.dtype : compute_type(given.x.dtype);
}

// Calls `body(zero, combine)`, with the C++ type for elements of `scattered_type`.
template <class Body>
void with_combiner(ScatterRule rule, DType dtype, const Body& body) {
  if (rule == ScatterRule::replace) {
    return with_word_type(dtype, [&](auto zero) { body(zero, [](auto, auto y) { return y; }); });
  }
  with_compute_type(dtype, [&](auto zero) {
    rule == ScatterRule::add        ? body(zero, plain::add)
    : rule == ScatterRule::multiply ? body(zero, plain::multiply)
    : rule == ScatterRule::minimum  ? body(zero, plain::minimum)
                                    : body(zero, plain::maximum);
  });
}

// Updates can meet only along the axis, so threads share the other axes.
struct ElementScattering {
  template <class T, class Combine>
  void run(const Operands& operands, Combine combine) const {
    const TileWalk::Offsets steps = lines.columns().strides;
    const auto scatter_tile = [&](const TileWalk::Tile& tile) {
      T* out = output_as<T>(operands) + tile.offsets[1];
      const int64_t* indices = input_as<int64_t>(operands, 0) + tile.offsets[0];
      const T* updates = input_as<T>(operands, 1) + tile.offsets[0];
      for (int64_t entry = 0; entry < length; ++entry) {
        for (int64_t column = 0; column < tile.columns; ++column) {
          const int64_t at = entry * index_stride + column * steps[0];
          T& element = out[column * steps[1] + from_start(indices[at], size) * out_stride];
          element = combine(element, updates[at]);
        }
      }
    };
    lines.share(threads_for(1.5 * lines.size() * length),
                [&](int64_t first, int64_t last) { lines.visit(first, last, scatter_tile); });
  }

  TileWalk lines;  // Over the indices and the output.
  int64_t length;
  int64_t size;
  int64_t index_stride;
  int64_t out_stride;
};

// Any two slabs may meet, so threads share their columns.
struct SlabScattering {
  template <class T, class Combine>
  void run(const Operands& operands, Combine combine) const {
    constexpr int64_t narrowest = 64;
    const int threads = threads_for(0.3 * count * slab);
    const int64_t width = round_up(divide_up(slab, threads), narrowest);
    parallel_for(divide_up(slab, width), threads, [&](int64_t piece, int /*worker*/) {
      const int64_t columns = std::min(width, slab - piece * width);
      const int64_t* indices = input_as<int64_t>(operands, 0);
      const T* updates = input_as<T>(operands, 1) + piece * width;
      T* const first = output_as<T>(operands) + piece * width;
      for (int64_t row = 0; row < count; ++row, updates += slab) {
        int64_t number = 0;
        for (const int64_t size : sizes) {
          number = number * size + from_start(*indices++, size);
        }
        T* out = first + number * slab;
        std::transform(out, out + columns, updates, out, combine);
      }
    });
  }

  Dims sizes;  // Of the axes that a row indexes.
  int64_t count;
  int64_t slab;
};

template <class Loop>
Placeholder add_scattering(Composer& composer, const Scattering& given, const Placeholder& indices,
                           const Loop& loop) {
  const DType dtype = scattered_type(given);
  const Placeholder updates = composer.dense(given.updates, dtype);
  const Placeholder out = composer.copy_as(given.x, dtype);
  with_combiner(given.rule, dtype, [&]<class T>(T, auto combine) {
    composer.add_step([=](const Operands& operands) { loop.template run<T>(operands, combine); },
                      {indices, updates}, {out});
  });
  return out;
}

}  // namespace

Placeholder scatter_elements(Composer& composer, const Scattering& given, int64_t axis) {
  const Dims& shape = given.x.shape;
  const int along = normalize_axis(axis, shape.size());
  check_element_indices(shape, given.indices.shape, along);
  expect_shape(given.updates, given.indices.shape, "updates");

  const Placeholder indices = checked_indices(composer, given.indices, along, {shape[along]});
  const Dims strides[] = {indices.strides, dense_strides(shape)};
  TileWalk lines(AxisSet::only(along, shape.size()).collapse(indices.shape), strides);
  lines.set_tile_size(1, lines.columns().strides[0] == 1 ? 256 : 1);
  return add_scattering(composer, given, indices,
                        ElementScattering{lines, indices.shape[along], shape[along],
                                          strides[0][along], strides[1][along]});
}

Placeholder scatter_slabs(Composer& composer, const Scattering& given) {
  const Dims& shape = given.x.shape;
  const Dims& rows = given.indices.shape;
  expect_shape(given.updates, gathered_slabs_shape(shape, rows, 0), "updates");

  const auto depth = static_cast<int>(rows.back());
  const SlabScattering loop = {.sizes = {shape.begin(), shape.begin() + depth},
                               .count = size_of_axes(rows, 0, rows.size() - 1),
                               .slab = size_of_axes(shape, depth, shape.size())};
  return add_scattering(composer, given, checked_indices(composer, given.indices, 0, loop.sizes),
                        loop);
}

Placeholder unpool(Composer& composer, const Placeholder& x, const Placeholder& indices,
                   const Dims& shape) {
  expect_shape(indices, x.shape, "indices");
  const Placeholder zeros = composer.scalar(0, x.dtype).broadcast_to(element_count(shape));
  return scatter_slabs(composer, {zeros, composer.reshape(indices, {x.size(), 1}),
                                  composer.reshape(x, x.size())})
      .reshape(shape);
}

Placeholder update_caches(Composer& composer, const Placeholder& caches, const Placeholder& update,
                          const OptionalPlaceholder& starts, int64_t axis, bool wraps) {
  const int along = normalize_axis(axis, caches.rank());
  const AxisSet sequence = AxisSet::only(along, caches.rank());
  const int64_t size = caches.shape[along];
  expect_type_of(caches, update, "update");
  if (along == 0 || update.rank() != caches.rank() || update.shape[along] > size ||
      sequence.collapse(update.shape) != sequence.collapse(caches.shape)) {
    fail("an update may differ from the cache only by being shorter on an axis after the first; ",
         "got shapes ", update.shape, " and ", caches.shape, " for axis ", along);
  }

  const int64_t length = update.shape[along];
  const Placeholder list =
      checked_lengths(composer, starts ? *starts : composer.zeros(DType::int64, caches.shape[0]),
                      caches.shape[0], wraps ? INT64_MAX : size - length, "write_indices");
  const auto write = [=](const Operands& operands) {
    for (int64_t entry = 0; entry < operands.inputs[1].size(); ++entry) {
      const int64_t start = input_as<int64_t>(operands, 1)[entry] % size;
      const int64_t head = std::min(length, size - start);
      const View from = operands.inputs[0].slice(0, {entry, entry + 1});
      const MutableView to = operands.outputs[0].slice(0, {entry, entry + 1});
      copy_unchecked(to.slice(along, {start, start + head}), from.slice(along, {0, head}));
      copy_unchecked(to.slice(along, {0, length - head}), from.slice(along, {head}));
    }
  };
  const Placeholder out = composer.copy_as(caches, caches.dtype);
  composer.add_step(write, {update, list}, {out});
  return out;
}

}  // namespace stridewise
