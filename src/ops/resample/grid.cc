#include "ops/resample/grid.h"

#include <numeric>

#include "ops/resample/points.h"

namespace stridewise {
namespace {

// With this many channels, vectors along them beat gathering each plane.
constexpr int64_t channels_for_rows = 8;

template <class T>
class GridSampling {
 public:
  GridSampling(const TensorSpec& x, const TensorSpec& out, Layout layout,
               const GridOptions& options)
      : x_(x),
        layout_(layout),
        options_(options),
        points_(size_of_axes(out.shape, 2, out.rank())),
        threads_(threads_for((x.shape[1] + 4.0) * x.shape[0] * points_)),
        blocks_(threads_, sizeof(PointBlock<T>)) {}

  int64_t scratch_bytes() const { return blocks_.bytes(); }

  void run(const Operands& operands) const {
    const int64_t blocks = divide_up(points_, kernels::sample_block);
    for_each_item(x_.shape[0] * blocks, threads_, [&](int64_t task, int worker) {
      sample_block(operands, task / blocks, task % blocks * kernels::sample_block,
                   *blocks_.share<PointBlock<T>>(operands.scratch, worker));
    });
  }

 private:
  void sample_block(const Operands& operands, int64_t image, int64_t first,
                    PointBlock<T>& block) const {
    const kernels::Sampler<T>& sampler = kernels::table<kernels::SampleKernels>().of(T{});
    const int axes = x_.rank() - 2;
    const int64_t count = std::min(kernels::sample_block, points_ - first);
    const T* grid = input_as<T>(operands, 1) + (image * points_ + first) * axes;
    block.start(count);
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t size = x_.shape[x_.rank() - 1 - axis];
      const T scale = static_cast<T>(options_.aligns_corners ? size - 1 : size) / 2;
      const T shift = options_.aligns_corners ? 0 : 0.5;
      for (int64_t point = 0; point < count; ++point) {
        block.coordinates[point] = (grid[point * axes + axis] + 1) * scale - shift;
      }
      sampler.add_axis({size, x_.strides[x_.rank() - 1 - axis], options_.mode, options_.outside,
                        options_.aligns_corners},
                       block.coordinates, block.taps);
    }

    const int64_t channels = x_.shape[1];
    const T* x = input_as<T>(operands, 0) + image * x_.strides[0];
    T* out = output_as<T>(operands) + image * channels * points_;
    if (layout_ == Layout::channels_last) {
      return sampler.sample_pixels(block.taps, x, channels, out + first * channels, channels);
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      sampler.sample_plane(block.taps, x + channel * x_.strides[1],
                           out + channel * points_ + first);
    }
  }

  TensorSpec x_;
  Layout layout_;
  GridOptions options_;
  int64_t points_;
  int threads_;
  WorkerScratch blocks_;
};

template <class T>
T grid_position(int64_t pixel, int64_t size, bool aligns_corners) {
  const int64_t span = aligns_corners ? size - 1 : size;
  return size == 1 ? 0 : static_cast<T>(2 * pixel + 1 - size) / static_cast<T>(span);
}

// `shape` is that of the grid.
template <class T>
void write_grid_row(const T* matrices, const Dims& shape, bool aligns_corners, int64_t row,
                    T* out) {
  const auto axes = static_cast<int>(shape.back());
  const int64_t columns = shape[axes];
  T others[3] = {};
  for (int axis = 1; axis < axes; ++axis) {
    others[axis] = grid_position<T>(row % shape[axes - axis], shape[axes - axis], aligns_corners);
    row /= shape[axes - axis];
  }

  for (int part = 0; part < axes; ++part) {
    const T* factors = matrices + (row * axes + part) * (axes + 1);
    const T rest = std::inner_product(factors + 1, factors + axes, others + 1, factors[axes]);
    for (int64_t column = 0; column < columns; ++column) {
      out[column * axes + part] =
          factors[0] * grid_position<T>(column, columns, aligns_corners) + rest;
    }
  }
}

}  // namespace

Placeholder sample_grid(Composer& composer, const Placeholder& x, const Placeholder& grid,
                        const GridOptions& options) {
  const Layout layout =
      x.rank() > 2 && x.shape[1] >= channels_for_rows ? Layout::channels_last : Layout::row_major;
  const Placeholder images = sampled_image(composer, x, layout);
  real_type(grid, "grid");
  if (grid.rank() != x.rank() || grid.shape[0] != x.shape[0] || grid.shape.back() != x.rank() - 2) {
    fail("grid must have shape [", x.shape[0], ", ..., ", x.rank() - 2, "] and the rank of x, got ",
         grid.shape);
  }

  Dims shape = {x.shape[0], x.shape[1]};
  std::copy(grid.shape.begin() + 1, grid.shape.end() - 1, std::back_inserter(shape));
  if (x.size() == 0) {
    return composer.zeros(x.dtype, shape);
  }
  const Placeholder out = composer.temporary(images.dtype, shape, layout);
  with_real_type(images.dtype, [&]<class T>(T) {
    composer.add_step(GridSampling<T>(images, out, layout, options),
                      {images, composer.dense(grid, images.dtype)}, {out});
  });
  return out;
}

Placeholder affine_grid(Composer& composer, const Placeholder& matrices, const Dims& images,
                        bool aligns_corners) {
  const int axes = images.size() - 2;
  if (axes != 2 && axes != 3) {
    fail("size must be [N, C, H, W] or [N, C, D, H, W], got ", images);
  }
  expect_shape(matrices, {images[0], axes, axes + 1}, "theta");

  Dims shape = AxisSet::only(1, images.size()).remove(images);
  shape.push_back(axes);
  const Placeholder out = composer.temporary(real_type(matrices, "theta"), shape);
  with_real_type(out.dtype, [&]<class T>(T) {
    const auto write = [=, size = out.size()](const Operands& operands) {
      const int64_t width = shape[axes] * axes;
      for_each_item(size / width, threads_for(size), [&](int64_t row, int /*worker*/) {
        write_grid_row(input_as<T>(operands, 0), shape, aligns_corners, row,
                       output_as<T>(operands) + row * width);
      });
    };
    composer.add_step(write, {composer.dense(matrices, out.dtype)}, {out});
  });
  return out;
}

}  // namespace stridewise
