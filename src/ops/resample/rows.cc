#include "ops/resample/rows.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/even_cut.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// From here on, a pixel's channels fill vectors well enough to beat gathers.
constexpr int64_t wide_pixel = 8;

// Scratch rows have the input's gaps, which should not make up most of a huge allocation.
constexpr int64_t sparsest_row = 16;

// Gathers index with 32 bits, and their tables should stay small.
constexpr int64_t longest_gathered_row = int64_t{1} << 20;

constexpr double nanoseconds_per_tap = 0.1;
constexpr double nanoseconds_per_row = 30;
constexpr int64_t row_tasks_per_thread = 4;

int64_t product(const Dims& shape, int first, int last) {
  return element_count(Dims(shape.begin() + first, shape.begin() + last));
}

kernels::RowShape row_shape(const TensorSpec& tensor, int axis) {
  const int64_t channels = product(tensor.shape, axis + 1, tensor.rank());
  return {tensor.shape[axis], channels, tensor.shape[axis] > 1 ? tensor.strides[axis] : channels};
}

int64_t length_of(const kernels::RowShape& row) {
  return row.pixels * row.channels;
}

}  // namespace

int row_axis(const SeparableFilter& filter) {
  int axis = static_cast<int>(filter.axes.size()) - 1;
  while (axis >= 0 && filter.axes[axis].passes_through()) {
    --axis;
  }
  return axis;
}

// Collects input rows, and merges them into its scratch row a batch at a time.
class RowResampler::RowMerger {
 public:
  static constexpr int batch = 16;

  RowMerger(const RowResampler& plan, std::byte* scratch) : plan_(plan), scratch_(scratch) {}

  void add(const std::byte* row, double weight) {
    if (count_ == batch) {
      merge();
    }
    rows_[count_] = row;
    weights_[count_++] = weight;
  }

  // The rows that are left to filter, if any were added. The next call starts afresh.
  kernels::Rows finish() {
    if (count_ > 0 && plan_.merges_first_ && !plan_.windows_ && !is_one_plain_row()) {
      merge();
    }
    return {rows_.data(), weights_.data(), std::exchange(count_, 0)};
  }

 private:
  bool is_one_plain_row() const {
    return count_ == 1 && weights_[0] == 1 &&
           (reinterpret_cast<uintptr_t>(rows_[0]) & (plan_.element_bytes_ - 1)) == 0;
  }

  void merge() {
    // A row without gaps is one long pixel.
    const kernels::RowShape& row = plan_.input_row_;
    plan_.resampler_.merge_rows(
        {rows_.data(), weights_.data(), count_},
        row.pixel_stride == row.channels ? kernels::RowShape{1, length_of(row), 0} : row, scratch_);
    rows_[0] = scratch_;
    weights_[0] = 1;
    count_ = 1;
  }

  const RowResampler& plan_;
  std::byte* scratch_;
  std::array<const std::byte*, batch> rows_{};
  std::array<double, batch> weights_{};
  int count_ = 0;
};

bool RowResampler::takes(const TensorSpec& tensor, int row_axis) {
  const Dims dense = dense_strides(tensor.shape);
  for (int axis = row_axis + 1; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != dense[axis]) {
      return false;
    }
  }

  const kernels::RowShape row = row_shape(tensor, row_axis);
  return row.pixel_stride == row.channels ||
         (row.channels >= wide_pixel && row.pixel_stride > row.channels &&
          row.pixel_stride / row.channels <= sparsest_row);
}

RowResampler::RowResampler(const TensorSpec& x, const TensorSpec& out, SeparableFilter filter,
                           const kernels::Resampler& resampler, const Scalar& fill)
    : x_(x),
      out_(out),
      filter_(std::move(filter)),
      resampler_(resampler),
      fill_(fill.code()),
      element_bytes_(element_bytes(x.dtype)),
      row_axis_(row_axis(filter_)),
      rows_(product(out.shape, 0, row_axis_)),
      input_row_(row_shape(x, row_axis_)),
      output_row_(row_shape(out, row_axis_)),
      most_taps_(filter_.axes[row_axis_].most_taps()) {
  double merged_rows = 1;
  for (int axis = 0; axis < row_axis_; ++axis) {
    merged_rows *= static_cast<double>(std::max<int64_t>(filter_.axes[axis].most_taps(), 1));
  }

  // The loads and stores for one output row, either way.
  const double along = static_cast<double>(length_of(output_row_)) * most_taps_;
  const double merging = static_cast<double>(length_of(input_row_)) * (merged_rows + 1) + along;
  const double direct = merged_rows * along;

  const bool is_narrow = input_row_.channels < wide_pixel;
  merges_first_ = is_narrow || merging < direct;
  const double taps = merges_first_ ? merging : direct;
  threads_ = static_cast<int>(std::min<int64_t>(
      rows_, threads_for(rows_ * (nanoseconds_per_row + taps * nanoseconds_per_tap))));

  if (resampler.filter_elements != nullptr && is_narrow &&
      std::max(length_of(input_row_), length_of(output_row_)) <= longest_gathered_row) {
    if (input_row_.channels == 1 && resampler.filter_windows != nullptr) {
      windows_ = EvenWindows::of(filter_.axes[row_axis_], input_row_.pixels);
    }
    if (!windows_) {
      plan_gathers();
    }
  }
  int64_t bytes = byte_count({input_row_.pixels, input_row_.pixel_stride}, x.dtype);
  if (windows_) {
    plan_runs(merged_rows <= RowMerger::batch);
    bytes =
        (longest_run_.count + 1) * longest_run_.scratch_step + EvenWindows::margin * element_bytes_;
  }
  workers_ = {threads_, bytes};
}

// Neighbouring lines share a margin, and the merger's own row comes first in scratch:
//
//     merger's row | margin | line | margin | line | margin
//
// Rows that it has merged have no even steps between them, and so go singly.
void RowResampler::plan_runs(bool is_one_batch) {
  constexpr int64_t run_bytes = 12 << 10;
  const int64_t line_bytes =
      round_up((input_row_.pixels + EvenWindows::margin) * element_bytes_, cache_line_bytes);
  longest_run_ = {1, input_row_.pixels, 0, line_bytes, 0, nullptr};
  if (row_axis_ == 0 || !is_one_batch) {
    return;
  }

  const int axis = row_axis_ - 1;
  const AxisFilter& down = filter_.axes[axis];
  const int64_t middle = out_.shape[axis] / 2;
  const int64_t step = down.passes_through() || middle == 0
                           ? 1
                           : down.taps[middle].first - down.taps[middle - 1].first;
  longest_run_.count = std::max<int64_t>(run_bytes / line_bytes, 1);
  longest_run_.input_step = step * x_.strides[axis] * element_bytes_;
  longest_run_.output_step = out_.strides[axis] * element_bytes_;

  alike_rows_.assign(out_.shape[axis], 1);
  for (int64_t row = out_.shape[axis] - 1; row > 0; --row) {
    const bool is_alike = down.passes_through() || down.repeats_previous(row, step);
    alike_rows_[row - 1] += is_alike ? alike_rows_[row] : 0;
  }
}

void RowResampler::plan_gathers() {
  const AxisFilter& along = filter_.axes[row_axis_];
  const int64_t channels = output_row_.channels;
  const int64_t length = length_of(output_row_);
  const int64_t entries = round_up(length, kernels::gather_width);
  const int64_t weighted_taps = std::ssize(along.weights) / std::ssize(along.taps);
  firsts_.resize(entries);
  counts_.resize(entries);
  weights_.resize(weighted_taps * entries);

  for (int64_t element = 0; element < length; ++element) {
    const int64_t pixel = element / channels;
    const Taps taps = along.taps[pixel];
    firsts_[element] = static_cast<int32_t>(taps.first * channels + element % channels);
    counts_[element] = static_cast<int32_t>(taps.count);
    for (int64_t tap = 0; tap < weighted_taps; ++tap) {
      weights_[tap * entries + element] = static_cast<float>(along.weight(pixel, tap));
    }
  }

  for (int64_t element = 0; element < length; ++element) {
    const int64_t end = std::min(element + kernels::gather_width, length);
    lowest_firsts_.push_back(*std::min_element(firsts_.begin() + element, firsts_.begin() + end));
  }
}

void RowResampler::add_rows(RowMerger& merger, const Dims& index, int axis, const std::byte* source,
                            double weight) const {
  for (; axis < row_axis_ && filter_.axes[axis].passes_through(); ++axis) {
    source += index[axis] * x_.strides[axis] * element_bytes_;
  }
  if (axis == row_axis_) {
    merger.add(source, weight);
    return;
  }

  const AxisFilter& across = filter_.axes[axis];
  const Taps taps = across.taps[index[axis]];
  for (int64_t tap = 0; tap < taps.count; ++tap) {
    const int64_t offset = (taps.first + tap * across.spacing) * x_.strides[axis];
    const std::byte* const next = source + offset * element_bytes_;
    const double share = weight * across.weight(index[axis], tap);
    axis + 1 == row_axis_ ? merger.add(next, share)
                          : add_rows(merger, index, axis + 1, next, share);
  }
}

void RowResampler::filter_row(const kernels::Rows& rows, std::byte* destination) const {
  const AxisFilter& along = filter_.axes[row_axis_];

  // Lone taps have no spacing, which keeps a huge one out of address arithmetic.
  const int64_t spacing = most_taps_ > 1 ? along.spacing : 0;
  if (rows.count == 0) {
    for_each_index({output_row_.pixels, output_row_.channels}, [&](const Dims& at) {
      const int64_t offset = at[0] * output_row_.pixel_stride + at[1];
      std::memcpy(destination + offset * element_bytes_, &fill_, element_bytes_);
    });
  } else if (firsts_.empty()) {
    resampler_.filter_pixels({.taps = along.taps.data(),
                              .spacing = spacing,
                              .weights = along.weights.data(),
                              .weight_stride = along.weight_stride,
                              .output = output_row_,
                              .input_stride = input_row_.pixel_stride,
                              .fill = fill_},
                             rows, destination);
  } else {
    resampler_.filter_elements({.firsts = firsts_.data(),
                                .counts = counts_.data(),
                                .most_taps = static_cast<int32_t>(most_taps_),
                                .spacing = static_cast<int32_t>(spacing * input_row_.channels),
                                .weights = weights_.data(),
                                .weight_stride = along.weight_stride == 0 ? 0 : std::ssize(firsts_),
                                .elements = length_of(output_row_),
                                .input_elements = static_cast<int32_t>(length_of(input_row_)),
                                .lowest_firsts = lowest_firsts_.data(),
                                .fill = fill_},
                               rows.starts[0], destination);
  }
}

void RowResampler::write_rows(int64_t first, int64_t last, const std::byte* x, std::byte* out,
                              std::byte* scratch) const {
  Dims index = Dims::repeated(row_axis_, 0);
  int64_t rest = first;
  for (int axis = row_axis_ - 1; axis >= 0; --axis) {
    index[axis] = rest % out_.shape[axis];
    rest /= out_.shape[axis];
  }

  kernels::RowRun run = longest_run_;
  if (windows_) {
    run.scratch = scratch + run.scratch_step + EvenWindows::margin * element_bytes_;
    std::fill(reinterpret_cast<float*>(scratch + run.scratch_step),
              reinterpret_cast<float*>(run.scratch + longest_run_.count * run.scratch_step),
              resampler_.neutral);
  }

  RowMerger merger(*this, scratch);
  for (int64_t row = first; row < last;) {
    int64_t offset = 0;
    for (int axis = 0; axis < row_axis_; ++axis) {
      offset += index[axis] * out_.strides[axis];
    }
    add_rows(merger, index, 0, x, 1);
    const kernels::Rows rows = merger.finish();

    run.count = 1;
    if (windows_ && rows.count > 0) {
      if (!alike_rows_.empty()) {
        run.count = std::min({alike_rows_[index.back()], longest_run_.count, last - row});
        index.back() += run.count - 1;
      }
      resampler_.filter_windows(windows_->filter(), rows, run, out + offset * element_bytes_);
    } else {
      filter_row(rows, out + offset * element_bytes_);
    }

    row += run.count;
    for (int axis = row_axis_ - 1; axis >= 0 && ++index[axis] == out_.shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

void RowResampler::run(const std::byte* x, std::byte* out, std::byte* scratch) const {
  const EvenCut shares(rows_, 1, threads_ * row_tasks_per_thread);
  parallel_for(shares.pieces(), threads_, [&](int64_t task, int worker) {
    write_rows(shares.start(task), shares.end(task), x, out, workers_.share(scratch, worker));
  });
}

}  // namespace stridewise
