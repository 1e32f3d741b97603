#include "ops/resample/maxima.h"

#include <array>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "core/axis.h"
#include "ops/elementwise/elements.h"
#include "ops/tensor_spec.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// A task takes this many columns of one channel, and works out their windows once for all its rows.
constexpr int64_t block_columns = 128;

constexpr double nanoseconds_per_comparison = 1;

struct SearchAxis {
  Run window(int64_t output) const {
    if (filter == nullptr || filter->passes_through()) {
      return {.count = 1, .index = output, .step = 1};
    }
    const auto [first, count] = filter->taps[output];
    return {.count = count, .index = first, .step = filter->spacing};
  }

  const AxisFilter* filter = nullptr;
  int64_t outputs = 1;
  int64_t stride = 0;
  int64_t index_stride = 0;
  int64_t numbering = 0;
};

// Depth, height and width. Those that the tensor lacks have size 1.
using SearchAxes = std::array<SearchAxis, 3>;
using Window = std::array<Run, 3>;

// The number of the window's first maximum within its channel, or -1.
template <class Read>
int64_t search(const SearchAxes& axes, const Window& window, const Read& read) {
  if (window[0].count == 0 || window[1].count == 0 || window[2].count == 0) {
    return -1;
  }

  int64_t winner = window[0].index * axes[0].numbering + window[1].index * axes[1].numbering +
                   window[2].index * axes[2].numbering;
  double best = -HUGE_VAL;
  for (int64_t layer = 0; layer < window[0].count; ++layer) {
    for (int64_t row = 0; row < window[1].count; ++row) {
      const int64_t z = window[0].index + layer * window[0].step;
      const int64_t y = window[1].index + row * window[1].step;

      for (int64_t column = 0; column < window[2].count; ++column) {
        const int64_t x = window[2].index + column * window[2].step;
        const double value = read(z * axes[0].stride + y * axes[1].stride + x * axes[2].stride);
        const int64_t number =
            z * axes[0].numbering + y * axes[1].numbering + x * axes[2].numbering;
        if (std::isnan(value)) {
          return number;
        }

        // Which tap wins is a matter of chance, so a branch would be mispredicted.
        winner += (number - winner) * (value > best);
        best = std::max(best, value);
      }
    }
  }
  return winner;
}

template <class Read>
void search_block(const SearchAxes& axes, int64_t first_column, int64_t first_index,
                  const Read& read, const RowConverter& writer, Place indices) {
  const int64_t count = std::min(block_columns, axes[2].outputs - first_column);
  Run columns[block_columns];
  for (int64_t column = 0; column < count; ++column) {
    columns[column] = axes[2].window(first_column + column);
  }

  for (int64_t layer = 0; layer < axes[0].outputs; ++layer) {
    for (int64_t row = 0; row < axes[1].outputs; ++row) {
      Window window = {axes[0].window(layer), axes[1].window(row)};
      int64_t winners[block_columns];
      for (int64_t column = 0; column < count; ++column) {
        window[2] = columns[column];
        const int64_t winner = search(axes, window, read);
        winners[column] = winner < 0 ? winner : first_index + winner;
      }

      const int64_t offset = layer * axes[0].index_stride + row * axes[1].index_stride +
                             first_column * axes[2].index_stride;
      writer.store(winners, indices + offset, axes[2].index_stride, count);
    }
  }
}

// How far each axis moves an element's number.
Dims numbering_strides(const Dims& shape, Numbering numbering) {
  Dims strides = dense_strides(shape);
  for (int axis = 2; axis < shape.size() && numbering == Numbering::column_major; ++axis) {
    strides[axis] = axis == 2 ? 1 : strides[axis - 1] * shape[axis - 1];
  }
  if (numbering == Numbering::within_channel) {
    strides[0] = strides[1] = 0;
  }
  return strides;
}

}  // namespace

void locate_maxima(const MutableView& indices, const View& x, const SeparableFilter& windows,
                   Numbering numbering) {
  const TensorSpec source = TensorSpec::of(x);
  const Dims numbers = numbering_strides(x.shape(), numbering);

  SearchAxes axes;
  double taps = static_cast<double>(indices.size());
  for (int axis = 2; axis < x.rank(); ++axis) {
    axes[axis + axes.size() - x.rank()] = {&windows.axes[axis], indices.shape()[axis],
                                           source.used_stride(axis), indices.strides()[axis],
                                           numbers[axis]};
    taps *= static_cast<double>(std::max<int64_t>(windows.axes[axis].most_taps(), 1));
  }

  const RowConverter reader(x.dtype(), DType::float64);
  const RowConverter writer(indices.dtype(), DType::int64);
  const int64_t blocks = divide_up(axes[2].outputs, block_columns);
  const int64_t channels = x.shape()[1];

  const auto locate = [&](int64_t task, int /*worker*/) {
    const auto channel_start = [&](int64_t image_stride, int64_t channel_stride) {
      return task / blocks / channels * image_stride + task / blocks % channels * channel_stride;
    };
    const Place channel = Place(x) + channel_start(source.used_stride(0), source.used_stride(1));
    const auto search_with = [&](const auto& read) {
      search_block(axes, task % blocks * block_columns, channel_start(numbers[0], numbers[1]), read,
                   writer,
                   Place(indices) + channel_start(indices.strides()[0], indices.strides()[1]));
    };

    if (source.dtype == DType::float32) {
      search_with([&](int64_t offset) {
        float value = 0;
        std::memcpy(&value, (channel + offset).address(sizeof(value)), sizeof(value));
        return value;
      });
    } else {
      search_with([&](int64_t offset) {
        double value = 0;
        reader.load(channel + offset, 1, &value, 1);
        return value;
      });
    }
  };
  parallel_for(x.shape()[0] * channels * blocks, threads_for(nanoseconds_per_comparison * taps),
               locate);
}

}  // namespace stridewise
