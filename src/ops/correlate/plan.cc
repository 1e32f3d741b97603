#include "ops/correlate/plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/dtype.h"
#include "core/shape.h"
#include "kernels/copy/copy.h"
#include "kernels/map/doubles.h"
#include "ops/gemm/double_panels.h"
#include "ops/pad/window.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// A shorter line does not fill the widest register tile. Longer ones would leave a block too few
// lines to repay the rows that it shares with its neighbours.
constexpr int64_t shortest_line = 64;
constexpr int64_t longest_line = 4096;

constexpr int64_t blocks_per_thread = 4;
constexpr int64_t stack_height = kernels::StackedDepth::height;

// SciPy's rule, which leaves out a NaN too.
bool is_counted(double weight) {
  return std::abs(weight) > std::numeric_limits<double>::epsilon();
}

}  // namespace

CorrelationPlan::CorrelationPlan(const TensorSpec& image, const TensorSpec& out,
                                 const PerAxis<Axis>& axes, const std::vector<double>& weights,
                                 double fill)
    : image_dtype_(image.dtype), out_dtype_(out.dtype), fill_(fill) {
  const Machine machine = active_machine();
  const auto taps = static_cast<double>(std::ranges::count_if(weights, is_counted));
  const auto lanes = static_cast<double>(kernels::table<kernels::DoubleKernels>(isa_).lanes);
  const double cycles_each =
      taps * machine.rates.unaligned_load / lanes + 2 * double_bytes * machine.rates.fetched_byte;
  threads_ =
      machine.threads_for_cycles(static_cast<double>(element_count(image.shape)) * cycles_each);

  const Dims order = arrange_axes(image, out, axes);
  cut_into_blocks(machine);
  list_taps(axes, order, weights);
  lay_out_scratch();
}

// The order of the axes changes no sum, so it can be the one that gives long lines which are
// contiguous in the output.
Dims CorrelationPlan::arrange_axes(const TensorSpec& image, const TensorSpec& out,
                                   const PerAxis<Axis>& axes) {
  const int rank = axes.size();
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  const auto axis_of = [&](int64_t number) { return axes[static_cast<int>(number)]; };
  std::ranges::stable_sort(order, std::greater(), [&](int64_t number) {
    return axis_of(number).size == 1 ? INT64_MAX : std::abs(out.strides[static_cast<int>(number)]);
  });

  // A few channels that are not filtered join the row of their pixels.
  line_axis_ = rank - 1;
  int64_t line = axis_of(order.back()).size;
  while (line < shortest_line && line_axis_ > 0 && axis_of(order[line_axis_]).kernel == 1) {
    line *= axis_of(order[--line_axis_]).size;
  }

  // If lines are still very short, transposing costs less than the idle lanes would.
  const auto longest =
      std::ranges::max_element(order, {}, [&](int64_t number) { return axis_of(number).size; });
  if (line < shortest_line / 4 && axis_of(*longest).size > line) {
    std::rotate(longest, longest + 1, order.end());
    line_axis_ = rank - 1;
  }

  for (const int64_t number : order) {
    axes_.push_back(axis_of(number));
    shape_.push_back(axis_of(number).size);
    image_strides_.push_back(image.used_stride(static_cast<int>(number)));
    out_strides_.push_back(out.used_stride(static_cast<int>(number)));
  }
  return order;
}

Dims CorrelationPlan::window_of(const Dims& outputs) const {
  Dims window = outputs;
  for (int axis = 0; axis < window.size(); ++axis) {
    window[axis] += axes_[axis].kernel - 1;
  }
  return window;
}

void CorrelationPlan::cut_into_blocks(const Machine& machine) {
  extents_ = shape_;
  const int64_t joined = dense_strides(shape_)[line_axis_];
  const Axis& along = axes_[line_axis_];
  extents_[line_axis_] = even_piece(along.size, std::max(longest_line / joined, along.kernel));

  // Halves the axis that is longest for its kernel, since neighbouring windows overlap by that.
  const auto halve = [&](double least_kernels) {
    int best = -1;
    double most_kernels = least_kernels;
    for (int axis = 0; axis <= line_axis_; ++axis) {
      const bool is_line = axis == line_axis_;
      const int64_t unit = std::max(axes_[axis].kernel, is_line ? 4 * shortest_line / joined : 1);
      const double kernels = static_cast<double>(extents_[axis]) / static_cast<double>(unit);
      const bool can_halve = extents_[axis] > (is_line ? shortest_line : 1);
      if (can_halve && kernels > most_kernels) {
        best = axis;
        most_kernels = kernels;
      }
    }
    if (best >= 0) {
      const int64_t half = divide_up(extents_[best], 2);
      extents_[best] =
          best == line_axis_ - 1 && half > stack_height ? round_up(half, stack_height) : half;
    }
    return best >= 0;
  };

  // A block that is smaller than the kernel would hardly shrink its window.
  while (byte_count(window_of(extents_), DType::float64) > machine.resident_bytes() && halve(1)) {
  }
  while (threads_ > 1 && BlockGrid(shape_, extents_).size() < blocks_per_thread * threads_ &&
         halve(0)) {
  }
  threads_ = static_cast<int>(std::min<int64_t>(threads_, BlockGrid(shape_, extents_).size()));

  // An odd number of cache lines keeps the rows aligned, and spreads them over the cache's sets.
  constexpr int64_t per_cache_line = cache_line_bytes / double_bytes;
  Dims window = window_of(extents_);
  window[line_axis_] = (divide_up(window[line_axis_], per_cache_line) | 1) * per_cache_line;
  window_strides_ = dense_strides(window);
  window_elements_ = element_count(window);
}

void CorrelationPlan::list_taps(const PerAxis<Axis>& axes, const Dims& order,
                                const std::vector<double>& weights) {
  Dims kernel = shape_;
  Dims strides = shape_;
  for (int place = 0; place < order.size(); ++place) {
    const auto axis = static_cast<int>(order[place]);
    kernel[axis] = axes[axis].kernel;
    strides[axis] = window_strides_[place];
  }

  const OffsetTable offsets = offset_table(kernel, strides, kernel.size());
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    if (is_counted(weights[tap])) {
      weights_.push_back(weights[tap]);
      tap_offsets_.push_back(offsets[tap]);
    }
  }
  if (line_axis_ > 0) {
    stack_ = {tap_offsets_, window_strides_[line_axis_ - 1]};
  }
}

void CorrelationPlan::lay_out_scratch() {
  const Dims dense = dense_strides(extents_);
  for (int axis = line_axis_; axis < shape_.size(); ++axis) {
    stages_block_ = stages_block_ || (shape_[axis] > 1 && out_strides_[axis] != dense[axis]);
  }

  // The spare cache line is for the last vector of a line, which may read past the window.
  const auto room = [](const Dims& shape, DType dtype) {
    return round_up(byte_count(shape, dtype), cache_line_bytes) + cache_line_bytes;
  };
  narrow_window_start_ = room(window_elements_, DType::float64);
  sums_start_ = narrow_window_start_ +
                (image_dtype_ != DType::float64 ? room(window_elements_, image_dtype_) : 0);
  block_start_ =
      sums_start_ + room({stack_height, extents_[line_axis_], dense[line_axis_]}, DType::float64);
  workers_ = {threads_, block_start_ + (stages_block_ ? room(extents_, out_dtype_) : 0)};
}

void CorrelationPlan::run(const std::byte* image, std::byte* out, std::byte* scratch) const {
  const BlockGrid blocks(shape_, extents_);
  parallel_for(blocks.size(), threads_, [&](int64_t index, int worker) {
    const Block block = blocks[index];
    std::byte* const own = workers_.share(scratch, worker);
    gather(block, image, own);
    const Dims next = blocks[std::min(index + 1, blocks.size() - 1)].start;
    compute(block, out + offset_of(block.start, out_strides_) * element_bytes(out_dtype_),
            image + offset_of(next, image_strides_) * element_bytes(image_dtype_), own);
  });
}

void CorrelationPlan::gather(const Block& block, const std::byte* image, std::byte* scratch) const {
  const Dims window = window_of(block.count);
  const auto for_boxes_of = [&](int64_t cell, const auto& copy, const auto& fill) {
    std::array<Strip, max_rank> strips;
    for (int axis = 0; axis < window.size(); ++axis) {
      strips[axis] = {.axis = &axes_[axis],
                      .start = block.start[axis],
                      .count = window[axis],
                      .spacing = 1,
                      .source_stride = image_strides_[axis] * element_bytes(image_dtype_),
                      .destination_stride = window_strides_[axis] * cell};
    }
    for_each_box(std::span(strips).first(window.size()), cell, copy, fill);
  };

  const auto& mover = kernels::table<kernels::CopyKernels>(isa_);
  const bool widens = image_dtype_ != DType::float64;
  std::byte* const copied = widens ? scratch + narrow_window_start_ : scratch;
  for_boxes_of(
      element_bytes(image_dtype_),
      [&](const kernels::Box& box, int64_t from, int64_t to) {
        mover.copy(box, image + from, copied + to);
      },
      [](const kernels::Box& /*box*/, int64_t /*to*/) {});

  // Widening the gaps too is quicker than stepping over them.
  if (widens) {
    kernels::table<kernels::DoubleMapKernels>(isa_).widen(
        image_dtype_, copied, reinterpret_cast<double*>(scratch),
        reach_of(window, window_strides_).highest + 1);
  }

  // The fill comes last, because the image's type may not hold it.
  if (axes_[0].mode == PadMode::constant) {
    for_boxes_of(
        double_bytes, [](const kernels::Box& /*box*/, int64_t /*from*/, int64_t /*to*/) {},
        [&](const kernels::Box& box, int64_t to) {
          mover.fill(box, std::bit_cast<uint64_t>(fill_), scratch + to);
        });
  }
}

// Gathering and casting have no arithmetic to hide the wait for memory behind, so the kernel
// fetches for them.
kernels::UpcomingRows CorrelationPlan::lines_to_prefetch(const std::byte* block,
                                                         const Dims& strides, DType dtype,
                                                         const Dims& start) const {
  if (start.empty() || strides.back() != 1) {
    return {};
  }
  const int64_t cell = element_bytes(dtype);
  return {block + offset_of(start, strides) * cell, strides[line_axis_ - 1] * cell, cell};
}

void CorrelationPlan::compute(const Block& block, std::byte* out, const std::byte* next_input,
                              std::byte* scratch) const {
  const int64_t cell = element_bytes(out_dtype_);
  const Dims dense = dense_strides(extents_);
  std::byte* const first = stages_block_ ? scratch + block_start_ : out;
  const Dims& strides = stages_block_ ? dense : out_strides_;
  const bool casts = out_dtype_ != DType::float64;

  const int64_t pixels = block.count[line_axis_] * dense[line_axis_];

  // The axis before the lines goes by a stack of them at a time.
  Dims stacks(block.count.begin(), block.count.begin() + line_axis_);
  const int64_t lines = stacks.empty() ? 1 : stacks.back();
  std::array<int64_t, stack_height> inputs = {};
  std::array<int64_t, stack_height> results = {};
  std::array<int64_t, stack_height> waiting = {};
  for (int64_t line = 1; line < std::min(lines, stack_height); ++line) {
    inputs[line] = line * window_strides_[line_axis_ - 1];
    results[line] = line * strides[line_axis_ - 1];
    waiting[line] = line * pixels;
  }
  if (!stacks.empty()) {
    stacks.back() = divide_up(lines, stack_height);
  }

  constexpr double no_bias = 0;
  kernels::DoublePanel panel = {
      .input = nullptr,
      .line_offsets = inputs.data(),
      .lines = 1,
      .depth_offsets = tap_offsets_.data(),
      .depth = std::ssize(tap_offsets_),
      .weights = weights_.data(),
      .weight_step = 1,
      .columns = 1,
      .bias = &no_bias,
      .sums = nullptr,
      .sum_offsets = casts ? waiting.data() : results.data(),
      .pixels = pixels,
      .stacked = stack_.saves_loads() ? stack_.depth() : kernels::StackedDepth()};

  for_each_index(stacks, [&](Dims start) {
    if (!start.empty()) {
      start.back() *= stack_height;
      panel.lines = std::min(stack_height, lines - start.back());
    }
    std::byte* const result = first + offset_of(start, strides) * cell;
    panel.input = reinterpret_cast<const double*>(scratch) + offset_of(start, window_strides_);
    panel.sums = reinterpret_cast<double*>(casts ? scratch + sums_start_ : result);
    panel.upcoming[0] = lines_to_prefetch(out, out_strides_, out_dtype_, start);
    panel.upcoming[1] = lines_to_prefetch(next_input, image_strides_, image_dtype_, start);
    kernels::table<kernels::DoubleKernels>(isa_).across_pixels_unfused(panel);
    for (int64_t line = 0; casts && line < panel.lines; ++line) {
      kernels::table<kernels::DoubleMapKernels>(isa_).cast(out_dtype_, panel.sums + waiting[line],
                                                           result + results[line] * cell, pixels);
    }
  });

  if (stages_block_) {
    kernels::Box box;
    box.cell = cell;
    box.rank = shape_.size();
    for (int axis = 0; axis < box.rank; ++axis) {
      box.loops[axis] = {block.count[axis], dense[axis] * cell, out_strides_[axis] * cell};
    }
    kernels::table<kernels::CopyKernels>(isa_).copy(box, first, out);
  }
}

}  // namespace stridewise
