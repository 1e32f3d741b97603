#include "ops/sequence/streamed_attention.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "kernels/gemm/float.h"
#include "kernels/map/map.h"
#include "kernels/reduce/softmax.h"
#include "ops/floats.h"
#include "ops/gemm/blocks.h"
#include "ops/sequence/attention_rules.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

// A chunk's scores take half of a first-level cache on AVX-512, and are whole register tiles.
constexpr int64_t most_chunk_keys = 96;
constexpr int64_t key_granule = 6;

// A block's queries and sums should stay in that cache too.
constexpr int64_t largest_streamed_head = 256;

const kernels::GemmKernels& product_kernels(const Machine& machine) {
  return kernels::table<kernels::GemmKernels>(machine.isa);
}

}  // namespace

bool StreamedAttention::suits(const AttentionTensors& specs, const AttentionOptions& options) {
  const auto is_fit = [](const Placeholder& x) {
    return x.dtype == DType::float32 && x.shape[3] > 0 && x.shape[3] <= largest_streamed_head;
  };
  const bool hides_keys_alike =
      !options.keys_before && !options.keys_after && !specs.lengths &&
      (!specs.mask || (specs.mask->strides[2] == 0 && specs.mask->shape[3] == specs.keys.shape[2]));
  const int64_t queries = specs.queries.shape[2];
  const bool fills_lanes =
      round_up(queries, product_kernels(active_machine()).lanes) - queries <= queries / 3;
  return is_fit(specs.queries) && is_fit(specs.keys) && is_fit(specs.values) && hides_keys_alike &&
         fills_lanes && options.cap == 0 && !options.kept_scores && !options.keeps_log_sums;
}

StreamedAttention::StreamedAttention(const AttentionTensors& specs, const TensorSpec& y,
                                     const AttentionOptions& options)
    : queries_(specs.queries),
      y_(y),
      keys_(specs.keys.shape[2]),
      key_stride_(specs.keys.strides[2]),
      value_stride_(specs.values.strides[2]),
      chunk_keys_(std::min(keys_, even_piece_of_granules(keys_, key_granule, most_chunk_keys))),
      scale_(static_cast<float>(options.scale.value())),
      divides_by_zero_(options.divides_by_zero),
      key_lines_(even_offsets(chunk_keys_, key_stride_)),
      key_steps_(even_offsets(specs.keys.shape[3], specs.keys.strides[3])),
      value_lines_(even_offsets(specs.values.shape[3], specs.values.strides[3])),
      value_steps_(even_offsets(chunk_keys_, value_stride_)),
      blocks_(divide_up(y.shape[2], product_kernels(machine_).across_filters.max_filters)),
      threads_(attention_threads(y.shape, keys_)) {
  const kernels::GemmKernels& table = product_kernels(machine_);
  const int64_t widest = table.across_filters.max_filters;
  for (int64_t width = table.lanes; width <= widest; width += table.lanes) {
    rows_.push_back(even_offsets(std::max(chunk_keys_, y.shape[3]), width));
  }
  rooms_ = {threads_, (3 + key_steps_.size() + y.shape[3] + chunk_keys_) * widest * float_bytes};
}

void StreamedAttention::run(const Operands& operands) const {
  const std::span<const View> inputs = operands.inputs;
  const int64_t heads = y_.shape[1];
  const int64_t lanes = product_kernels(machine_).lanes;
  const int64_t vectors = divide_up(y_.shape[2], lanes);

  parallel_for(y_.shape[0] * heads * blocks_, threads_, [&](int64_t task, int worker) {
    const int64_t entry = task / blocks_ / heads;
    const int64_t number = task / blocks_ % heads;
    const auto offset_in = [&](const View& x) {
      return entry * x.strides()[0] + number / (heads / x.shape()[1]) * x.strides()[1];
    };
    const auto input = [&](size_t index) {
      return index < inputs.size()
                 ? static_cast<const float*>(inputs[index].data()) + offset_in(inputs[index])
                 : nullptr;
    };
    const Head head = {
        input(0), input(1), input(2), input(3),
        static_cast<float*>(operands.outputs[0].data()) + offset_in(operands.outputs[0])};

    const auto start_of = [&](int64_t block) {
      return std::min(vectors * block / blocks_ * lanes, y_.shape[2]);
    };
    const int64_t first = start_of(task % blocks_);
    run_block(head, first, start_of(task % blocks_ + 1) - first,
              rooms_.share<float>(operands.scratch, worker));
  });
}

void StreamedAttention::run_block(const Head& head, int64_t first_query, int64_t queries,
                                  float* room) const {
  const kernels::GemmKernels& table = product_kernels(machine_);
  const int64_t width = round_up(queries, table.lanes);
  const int64_t* const rows = rows_[width / table.lanes - 1].data();
  const int64_t size = key_steps_.size();
  const int64_t value_size = value_lines_.size();

  float* const peaks = room;
  float* const zeros = peaks + width;
  float* const totals = zeros + width;
  float* const transposed = totals + width;
  float* const sums = transposed + size * width;
  float* const scores = sums + value_size * width;
  std::fill_n(peaks, width, std::numeric_limits<float>::lowest());
  std::fill(zeros, queries < width ? sums : transposed, 0);
  copy_matrix({queries, size}, {.row = queries_.strides[2], .column = queries_.strides[3]},
              reinterpret_cast<const std::byte*>(head.queries + first_query * queries_.strides[2]),
              {.row = 1, .column = width}, reinterpret_cast<std::byte*>(transposed), machine_.isa);

  const auto multiply = [&](const float* left, const OffsetTable& lines, const OffsetTable& steps,
                            MatrixSize extent, const float* right, float* previous, float* result) {
    table.across_filters.run({.input = left,
                              .line_offsets = lines.data(),
                              .lines = extent.rows,
                              .line_pixels = 1,
                              .depth_offsets = steps.data(),
                              .depth = extent.columns,
                              .is_depth_contiguous = steps.is_contiguous(),
                              .weights = right,
                              .filters = width,
                              .next_weights = right,
                              .bias = zeros,
                              .previous = {previous, rows, 1},
                              .result = {result, rows, 1}});
  };
  const auto weigh = kernels::table<kernels::SoftmaxKernels>(machine_.isa).weigh_columns;
  for (int64_t key = 0; key < keys_; key += chunk_keys_) {
    const int64_t count = std::min(chunk_keys_, keys_ - key);
    multiply(head.keys + key * key_stride_, key_lines_, key_steps_, {count, size}, transposed,
             nullptr, scores);
    weigh({scores, head.mask != nullptr ? head.mask + key : nullptr, count, width, scale_, peaks,
           totals, sums, key > 0 ? value_size : 0});
    multiply(head.values + key * value_stride_, value_lines_, value_steps_, {value_size, count},
             scores, key > 0 ? sums : nullptr, sums);
  }

  float* const y = head.y + first_query * y_.strides[2];
  copy_matrix({queries, value_size}, {.row = 1, .column = width},
              reinterpret_cast<const std::byte*>(sums), {.row = y_.strides[2], .column = 1},
              reinterpret_cast<std::byte*>(y), machine_.isa);
  invert_totals(totals, queries, divides_by_zero_);
  kernels::table<kernels::MapKernels>(machine_.isa)
      .scale_rows(y, totals, y, queries, value_size, y_.strides[2]);
}

}  // namespace stridewise
