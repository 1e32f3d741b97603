#include "ops/conv/transposed/overlaps.h"

#include <algorithm>
#include <vector>

#include "kernels/copy/copy.h"
#include "kernels/map/activation.h"
#include "kernels/signal/overlap.h"
#include "ops/conv/algorithm.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/conv/transposed/tap_weights.h"
#include "ops/floats.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

using kernels::OverlappingWindows;

// With more, the vectors of a phase are full enough.
constexpr int64_t most_overlapped_filters = 15;

// Phases pass over the input once each. Adding up windows costs as much as a pass over so many
// channels, or twice that where a single phase could use Winograd.
constexpr int64_t overlap_channels = 64;

constexpr int64_t tile_window_bytes = 256 << 10;
constexpr double most_window_bytes = 8 << 20;
constexpr int64_t widest_tile = 80;

// An axis in *cells*, each the `stride` positions from where one input's window starts. A task is a
// *tile* of cells, which also needs the `halo` inputs before it.
struct CellAxis : TransposedAxis {
  int64_t halo() const { return (kernel - 1) / stride; }
  int64_t first_cell() const { return before / stride; }
  int64_t cells() const { return divide_up(before + outputs, stride) - first_cell(); }

  // Keeps the inputs that two tiles compute to about an eighth.
  int64_t tile_of(int64_t wanted) const {
    return even_piece(cells(), std::max({wanted, 8 * halo(), int64_t{1}}));
  }

  // Every tile reads equally many inputs, so that one plan serves them all.
  int64_t inputs() const { return std::min(size, tile + halo()); }
  int64_t first_input(int64_t cell) const {
    return std::clamp<int64_t>(cell - halo(), 0, size - inputs());
  }

  int64_t input_stride = 0;
  int64_t output_stride = 0;
  int64_t tile = 1;
};

// A layer with one axis has a single row.
struct CellGrid {
  CellGrid(const TransposedGeometry& geometry, const ConvSpecs& specs, int64_t weight_bytes) {
    const auto axis = [&](int number) {
      return CellAxis{geometry.axes[number], specs.x.used_stride(2 + number),
                      specs.out.used_stride(2 + number)};
    };
    rows = geometry.axes.size() == 2 ? axis(0) : CellAxis{{.size = 1, .outputs = 1}};
    columns = axis(geometry.axes.size() - 1);

    // Each tile fetches all the weights, so its windows should outweigh those.
    const int64_t window_bytes = weight_bytes / specs.x.shape[1];
    const int64_t pixels = std::max(tile_window_bytes, weight_bytes / 2) / window_bytes;
    rows.tile = rows.tile_of(pixels / std::min(columns.cells(), widest_tile));
    columns.tile = columns.tile_of(pixels / rows.tile);
  }

  CellAxis rows;
  CellAxis columns;
};

class OverlapsPlan final : public ConvPlan {
 public:
  OverlapsPlan(const TransposedGeometry& geometry, const ConvSpecs& specs,
               const ConvWeights& weights, const ConvTransposeOptions& options);

  std::string_view name() const override { return "overlaps"; }
  int64_t scratch_bytes() const override { return workers_.bytes(); }
  void run(const ConvOperands& operands, std::byte* scratch) const override;

 private:
  // The part of a tile along one axis.
  struct Reach {
    Reach(const CellAxis& axis, int64_t start, int64_t count)
        : first_cell(axis.first_cell() + start),
          cells(count),
          first_input(axis.first_input(first_cell)),
          first_position(std::max(first_cell * axis.stride, axis.before)),
          outputs(std::min((first_cell + count) * axis.stride, axis.before + axis.outputs) -
                  first_position) {}

    int64_t first_cell;
    int64_t cells;
    int64_t first_input;
    int64_t first_position;  // Of an output, before any are cut off.
    int64_t outputs;
  };

  int64_t cell_floats() const { return grid_.columns.stride * filters_; }

  void add_windows(const float* windows, const Reach& down, const Reach& across, float* sums) const;
  void deliver(float* sums, const Reach& down, const Reach& across, std::byte* image) const;

  ConvSpecs specs_;
  int64_t filters_;
  Activation activation_;
  std::shared_ptr<const TapWeights> weights_;
  std::vector<float> bias_;
  CellGrid grid_;
  TaskGrid tiles_;
  int threads_;
  std::unique_ptr<ConvPlan> products_;
  int64_t windows_bytes_;
  int64_t sums_bytes_;
  WorkerScratch workers_;
};

OverlapsPlan::OverlapsPlan(const TransposedGeometry& geometry, const ConvSpecs& specs,
                           const ConvWeights& weights, const ConvTransposeOptions& options)
    : specs_(specs),
      filters_(specs.out.shape[1]),
      activation_(options.activation),
      weights_(weights.packed<TapWeights>({.has_taps_first = true, .has_bias = false})),
      bias_(weights.bias() ? to_vector<float>(weights.bias()->broadcast_to(
                                 {geometry.axes.back().stride, filters_}))
                           : std::vector<float>()),
      grid_(geometry, specs, byte_count(weights.w().shape(), DType::float32)),
      tiles_({.pixels = {specs.x.shape[0], grid_.rows.cells(), grid_.columns.cells()}},
             {{1, grid_.rows.tile, grid_.columns.tile}, 1, 1}) {
  const auto& [rows, columns] = grid_;
  bias_.resize(cell_floats() + OverlappingWindows::slack);

  TensorSpec x = specs.x;
  x.shape[0] = 1;
  x.shape[2] = rows.inputs();
  x.shape.back() = columns.inputs();
  const Dims& w = weights_->pointwise.w().shape();
  Dims shape = x.shape;
  shape[1] = w[0];

  const bool shares_tiles = shares_tasks(tiles_.count());
  threads_ = shares_tiles ? tiles_.workers(num_threads()) : 1;
  const ThreadLimit limit(shares_tiles ? 1 : num_threads());
  const TensorSpec windows = TensorSpec::dense(DType::float32, shape, Layout::channels_last);
  products_ = plan_conv({ConvGeometry(x.shape, w, {}),
                         {x, windows},
                         DType::float32,
                         {.strict = options.strict, .precision = options.precision}},
                        weights_->pointwise);

  const auto room_for = [](const Dims& floats) {
    return round_up(byte_count(floats, DType::float32) + OverlappingWindows::slack * float_bytes,
                    cache_line_bytes);
  };
  windows_bytes_ = room_for(shape);
  sums_bytes_ = room_for({rows.tile, rows.stride, columns.tile, cell_floats()});
  workers_ = {threads_, windows_bytes_ + sums_bytes_ + products_->scratch_bytes()};
}

// The windows lie as `[row][column][tap down][tap across][filter]`.
void OverlapsPlan::add_windows(const float* windows, const Reach& down, const Reach& across,
                               float* sums) const {
  const auto& [rows, columns] = grid_;
  const int64_t line_floats = columns.kernel * filters_;
  const int64_t window_floats = rows.kernel * line_floats;
  const int64_t row_floats = columns.inputs() * window_floats;

  OverlappingWindows job = {.first = windows,
                            .rows = 0,
                            .row_stride = row_floats - rows.stride * line_floats,
                            .windows = columns.inputs(),
                            .window_stride = window_floats,
                            .window_floats = line_floats,
                            .cell_floats = cell_floats(),
                            .bias = bias_.data(),
                            .first_cell = across.first_cell - across.first_input,
                            .cells = across.cells,
                            .result = sums};
  for (int64_t row = 0; row < down.outputs; ++row, job.result += across.cells * cell_floats()) {
    // Input row `i` meets this one at tap `position - i * stride`.
    const int64_t position = down.first_position + row - down.first_input * rows.stride;
    const int64_t first = divide_up(std::max<int64_t>(position - rows.kernel + 1, 0), rows.stride);
    job.rows = std::min(position / rows.stride + 1, rows.inputs()) - first;
    job.first = job.rows > 0 ? windows + first * job.row_stride + position * line_floats : windows;
    kernels::table<kernels::OverlapKernels>().add_windows(job);
  }
}

void OverlapsPlan::deliver(float* sums, const Reach& down, const Reach& across,
                           std::byte* image) const {
  const auto& [rows, columns] = grid_;
  const int64_t row_floats = across.cells * cell_floats();
  if (activation_ != Activation()) {
    kernels::table<kernels::ActivationKernels>().apply(activation_, sums, sums,
                                                       down.outputs * row_floats);
  }

  const auto loop = kernels::Loop::of_floats;
  const int64_t cut = across.first_position - across.first_cell * columns.stride;
  const int64_t start = (down.first_position - rows.before) * rows.output_stride +
                        (across.first_position - columns.before) * columns.output_stride;
  kernels::table<kernels::CopyKernels>().copy(
      {float_bytes,
       3,
       {loop(down.outputs, row_floats, rows.output_stride),
        loop(across.outputs, filters_, columns.output_stride),
        loop(filters_, 1, specs_.out.used_stride(1))}},
      reinterpret_cast<const std::byte*>(sums + cut * filters_), image + start * float_bytes);
}

void OverlapsPlan::run(const ConvOperands& operands, std::byte* scratch) const {
  tiles_.run(threads_, [&](const ConvTask& task, int worker) {
    const Block& tile = task.block;
    const Reach down(grid_.rows, tile.start[1], tile.count[1]);
    const Reach across(grid_.columns, tile.start[2], tile.count[2]);
    std::byte* const windows = workers_.share(scratch, worker);
    std::byte* const sums = windows + windows_bytes_;

    const int64_t input = tile.start[0] * specs_.x.used_stride(0) +
                          down.first_input * grid_.rows.input_stride +
                          across.first_input * grid_.columns.input_stride;
    products_->run({operands.x + input * float_bytes, windows, nullptr}, sums + sums_bytes_);
    add_windows(reinterpret_cast<const float*>(windows), down, across,
                reinterpret_cast<float*>(sums));
    deliver(reinterpret_cast<float*>(sums), down, across,
            operands.out + tile.start[0] * specs_.out.used_stride(0) * float_bytes);
  });
}

}  // namespace

bool suits_overlaps(const TransposedGeometry& geometry, const ConvSpecs& specs,
                    const ConvWeights& /*weights*/, const ConvTransposeOptions& options) {
  if (specs.x.dtype != DType::float32 || specs.out.dtype != DType::float32 || specs.residual ||
      options.groups != 1 || specs.out.shape[1] > most_overlapped_filters ||
      geometry.axes.size() > 2) {
    return false;
  }

  double phases = 1;
  auto window_bytes = static_cast<double>(specs.out.shape[1] * float_bytes);  // Of the least tile.
  for (const TransposedAxis& given : geometry.axes) {
    // Where most of each window is cut off, its products would be wasted.
    CellAxis axis = {given};
    if (axis.kernel < axis.stride || axis.dilation != 1 || axis.before < 0 || axis.size == 0 ||
        axis.cells() < axis.halo()) {
      return false;
    }
    axis.tile = axis.tile_of(1);
    phases *= static_cast<double>(axis.stride);
    window_bytes *= static_cast<double>(axis.inputs()) * static_cast<double>(axis.kernel);
  }
  return window_bytes <= most_window_bytes &&
         static_cast<double>(specs.x.shape[1]) * phases >= (phases > 1 ? 1 : 2) * overlap_channels;
}

std::unique_ptr<ConvPlan> plan_overlaps(const TransposedGeometry& geometry, const ConvSpecs& specs,
                                        const ConvWeights& weights,
                                        const ConvTransposeOptions& options) {
  return std::make_unique<OverlapsPlan>(geometry, specs, weights, options);
}

}  // namespace stridewise
