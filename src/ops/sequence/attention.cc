#include "ops/sequence/attention.h"

#include <cmath>
#include <numeric>

#include "kernels/reduce/softmax.h"
#include "ops/compose/loops.h"
#include "ops/elementwise/plain.h"
#include "ops/gemm/blocks.h"
#include "ops/index/indices.h"
#include "ops/sequence/attention_rules.h"
#include "ops/sequence/streamed_attention.h"
#include "ops/shape/rearrange.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

// A block's scores should stay in the second-level cache, yet repay the packing of its keys.
constexpr int64_t fewest_queries = 48;
constexpr int64_t most_queries = 240;

// These stay in the first-level cache between the passes of a softmax.
constexpr int64_t weighed_rows = 8;

// Whole register tiles waste nothing. Few heads are cut finer, so that the cores finish together.
// It counts those and not the threads, since a block's size may choose its algorithm.
int64_t queries_per_block(int64_t heads, int64_t queries, int64_t keys) {
  constexpr int64_t granule = 6;
  constexpr int64_t tasks_per_core = 3;
  const Machine machine = active_machine();
  const int64_t cached_scores = std::max<int64_t>(machine.caches.second / 16, 1 << 16);
  const int64_t shared = divide_up(queries, divide_up(tasks_per_core * machine.cores, heads));
  const int64_t most = std::clamp(std::min(cached_scores / keys, round_up(shared, granule)),
                                  fewest_queries, most_queries);
  return std::min(queries, even_piece_of_granules(queries, granule, most));
}

void normalize_scores(float* row, int64_t count) {
  kernels::table<kernels::SoftmaxKernels>().softmax({{row, 0}, {row, 0}, 1, count});
}

void normalize_scores(double* row, int64_t count) {
  const double peak = std::accumulate(row, row + count, *row, plain::maximum);
  std::transform(row, row + count, row, [=](double score) { return std::exp(score - peak); });
  const double total = std::accumulate(row, row + count, 0.0);
  std::transform(row, row + count, row, [=](double weight) { return weight / total; });
}

// Its inputs are those of `AttentionTensors`, with a mask of numbers that has the scores' rank.
// The options state the scale.
template <class T>
class AttentionPlan {
 public:
  AttentionPlan(const AttentionTensors& specs, const TensorSpec& y, const AttentionOptions& options)
      : options_(options),
        shape_(y.shape),
        keys_(specs.keys.shape[2]),
        has_mask_(specs.mask.has_value()),
        has_lengths_(specs.lengths.has_value()),
        scale_(options.scale.value()),
        cap_(Unary{Unary::Kind::scaled_tanh, options.cap, 1 / options.cap}.function(y.dtype)),
        block_(queries_per_block(shape_[0] * shape_[1], shape_[2], keys_)),
        whole_(specs, y, block_),
        last_(specs, y, (shape_[2] - 1) % block_ + 1),
        scores_bytes_(add_scratch(byte_count({block_, keys_}, y.dtype), 0)),
        threads_(attention_threads(shape_, keys_)),
        rooms_(threads_,
               Wide{scores_bytes_} + std::max(whole_.scratch_bytes(), last_.scratch_bytes())) {}

  int64_t scratch_bytes() const { return rooms_.bytes(); }

  void run(const Operands& operands) const {
    const int64_t blocks = divide_up(shape_[2], block_);
    parallel_for(shape_[0] * shape_[1] * blocks, threads_, [&](int64_t task, int worker) {
      const int64_t head = task / blocks;
      run_block(operands, {head / shape_[1], head % shape_[1], task % blocks * block_, 0},
                rooms_.share(operands.scratch, worker));
    });
  }

 private:
  // For one block of queries, on one thread.
  struct Products {
    Products(const AttentionTensors& specs, const TensorSpec& y, int64_t rows) {
      const ThreadLimit alone(1);
      const auto matrix = [](const TensorSpec& heads, int64_t tokens) {
        return TensorSpec{
            heads.dtype, {tokens, heads.shape[3]}, {heads.strides[2], heads.strides[3]}};
      };
      const int64_t keys = specs.keys.shape[2];
      const TensorSpec scores = TensorSpec::dense(y.dtype, {rows, keys});
      score.emplace(MatMulSpecs{matrix(specs.queries, rows), matrix(specs.keys, keys)}, scores,
                    MatMulOptions{.transpose_b = true, .widens_b = true});
      if (y.shape[3] > 0) {
        blend.emplace(MatMulSpecs{scores, matrix(specs.values, keys)}, matrix(y, rows),
                      MatMulOptions{.widens_b = true});
      }
    }

    int64_t scratch_bytes() const {
      return std::max(score->scratch_bytes(), blend ? blend->scratch_bytes() : 0);
    }

    std::optional<MatMulPlan> score;
    std::optional<MatMulPlan> blend;
  };

  static std::byte* address_of(const View& tensor, const Dims& index) {
    return Place(tensor.data(), std::inner_product(index.begin(), index.end(),
                                                   tensor.strides().begin(), int64_t{0}))
        .address(element_bytes(tensor.dtype()));
  }

  static T* element_at(const View& tensor, const Dims& index) {
    return reinterpret_cast<T*>(address_of(tensor, index));
  }

  static void multiply(const MatMulPlan& plan, const T* a, const std::byte* b, T* out,
                       std::byte* scratch) {
    plan.run(
        GemmOperands{reinterpret_cast<const std::byte*>(a), b, reinterpret_cast<std::byte*>(out)},
        scratch);
  }

  // `first` is the index of its first query.
  void run_block(const Operands& operands, const Dims& first, std::byte* room) const {
    const auto& [inputs, outputs, scratch, neighbours] = operands;
    const int64_t rows = std::min(block_, shape_[2] - first[2]);
    const Products& products = rows == block_ ? whole_ : last_;
    const Dims shared = {first[0], first[1] / (shape_[1] / inputs[1].shape()[1])};
    T* const scores = reinterpret_cast<T*>(room);
    multiply(*products.score, element_at(inputs[0], first), address_of(inputs[1], shared), scores,
             room + scores_bytes_);
    const bool divides_last = std::is_same_v<T, float> && options_.cap == 0 &&
                              !options_.kept_scores && !options_.keeps_log_sums;
    T factors[most_queries];
    if (divides_last) {
      weigh_without_dividing(operands, first, rows, scores, factors);
    }
    for (int64_t row = 0; !divides_last && row < rows; ++row) {
      weigh(operands, {first[0], first[1], first[2] + row}, scores + row * keys_);
    }
    if (!products.blend) {
      return;
    }

    T* result = element_at(outputs[0], first);
    multiply(*products.blend, scores, address_of(inputs[2], shared), result, room + scores_bytes_);
    if constexpr (std::is_same_v<T, float>) {
      if (divides_last) {
        const int64_t stride = outputs[0].strides()[2];
        kernels::table<kernels::MapKernels>().scale_rows(result, factors, result, rows, shape_[3],
                                                         stride);
      }
    }
  }

  // A result is shorter than a row of weights, and so cheaper to multiply by its factor.
  void weigh_without_dividing(const Operands& operands, const Dims& first_query, int64_t rows,
                              T* scores, T* factors) const {
    if constexpr (std::is_same_v<T, float>) {
      // Without a window, all the queries see the same keys.
      const int64_t together = options_.keys_before || options_.keys_after ? 1 : weighed_rows;
      for (int64_t row = 0; row < rows; row += together) {
        const Dims query = {first_query[0], first_query[1], first_query[2] + row};
        const auto [first, last] = visible_keys(operands, query);
        const int64_t count = std::min(together, rows - row);
        for (T* line = scores + row * keys_;
             last - first < keys_ && line < scores + (row + count) * keys_; line += keys_) {
          std::fill(line, line + first, 0);
          std::fill(line + last, line + keys_, 0);
        }

        kernels::SpacedRows<const float> mask = {};
        if (has_mask_) {
          mask = {element_at(operands.inputs[3], query) + first, operands.inputs[3].strides()[2]};
        }
        kernels::table<kernels::SoftmaxKernels>().weigh({{scores + row * keys_ + first, keys_},
                                                         mask,
                                                         count,
                                                         last - first,
                                                         scale_,
                                                         factors + row});
      }
      invert_totals(factors, rows, options_.divides_by_zero);
    }
  }

  // The keys that a query may see, whatever the mask holds.
  std::pair<int64_t, int64_t> visible_keys(const Operands& operands, const Dims& query) const {
    int64_t position = options_.first_position + query[2];
    int64_t end = has_mask_ ? operands.inputs[3].shape()[3] : keys_;
    if (has_lengths_) {
      const int64_t length = input_as<int64_t>(operands, operands.inputs.size() - 1)[query[0]];
      position = length - shape_[2] + query[2];
      end = std::min(end, length);
    }
    const auto bounded = [&](Wide key) {
      return static_cast<int64_t>(std::clamp<Wide>(key, 0, end));
    };
    return {options_.keys_before ? bounded(Wide{position} - *options_.keys_before) : 0,
            options_.keys_after ? bounded(Wide{position} + *options_.keys_after + 1) : end};
  }

  // Turns a query's products with the keys into their weights.
  void weigh(const Operands& operands, const Dims& query, T* row) const {
    constexpr T hidden = -std::numeric_limits<T>::infinity();
    const auto [first, last] = visible_keys(operands, query);
    const auto hide_others = [&, first = first, last = last](T filler) {
      std::fill(row, row + first, filler);
      std::fill(row + last, row + keys_, filler);
    };
    const auto keep = [&](ScoreStage stage) {
      if (options_.kept_scores == stage) {
        std::copy_n(row, keys_, element_at(operands.outputs[1], query));
      }
    };

    std::transform(row, row + keys_, row, [scale = scale_](T product) { return product * scale; });
    keep(ScoreStage::scaled);
    if (options_.cap != 0) {
      apply_to_row(cap_, row, keys_);
    }
    keep(ScoreStage::capped);
    if (has_mask_) {
      std::transform(row + first, row + last, element_at(operands.inputs[3], query) + first,
                     row + first, std::plus());
    }
    if (options_.kept_scores == ScoreStage::masked) {
      hide_others(hidden);
      keep(ScoreStage::masked);
    }

    hide_others(0);
    T* const best = std::max_element(row + first, row + last);
    T log_sum = hidden;
    if (std::all_of(row + first, row + last, [](T score) { return score == hidden; })) {
      std::fill(row + first, row + last, 0);
    } else {
      // The best key's weight is exp(its score) over the sum.
      log_sum = *best;
      normalize_scores(row + first, last - first);
      log_sum -= std::log(*best);
    }
    if (options_.keeps_log_sums) {
      *element_at(operands.outputs.back(), query) = log_sum;
    }
    keep(ScoreStage::normalized);
  }

  AttentionOptions options_;
  Dims shape_;  // Of the results.
  int64_t keys_;
  bool has_mask_;
  bool has_lengths_;
  T scale_;
  MapFunction cap_;
  int64_t block_;
  Products whole_;
  Products last_;
  int64_t scores_bytes_;
  int threads_;
  WorkerScratch rooms_;
};

void check_heads(const AttentionTensors& given) {
  const Dims& q = given.queries.shape;
  const Dims& k = given.keys.shape;
  const Dims& v = given.values.shape;
  if (q.size() != 4 || k.size() != 4 || v.size() != 4 || k[0] != q[0] || k[3] != q[3] ||
      !std::equal(k.begin(), k.end() - 1, v.begin()) || k[1] == 0 || q[1] % k[1] != 0) {
    fail("as [batch, heads, tokens, size], queries ", q, ", keys ", k, " and values ", v,
         " do not belong together");
  }
  expect_type_of(given.queries, given.keys, "the keys");
  real_type(given.values, "the values");
}

// Its rows are contiguous, and may be shorter than the scores'.
Placeholder added_mask(Composer& composer, Placeholder mask, Dims scores, DType dtype) {
  const int64_t length = mask.rank() > 0 ? mask.shape.back() : 1;
  scores.back() = length == 1 ? scores.back() : std::min(length, scores.back());
  with_context("the mask", [&] { mask.broadcast_to(scores); });

  // Only the rows that differ are written out.
  mask = mask.broadcast_to(scores);
  for (int axis = 0; axis < 3; ++axis) {
    mask = mask.strides[axis] == 0 ? mask.slice(axis, {0, 1}) : mask;
  }
  if (mask.dtype != DType::boolean) {
    return composer.dense(mask, dtype).broadcast_to(scores);
  }
  const Placeholder terms = composer.temporary(dtype, mask.shape);
  const Placeholder seen = composer.scalar(0, dtype);
  const Placeholder hidden = composer.scalar(-INFINITY, dtype);
  composer.add_step(plan_where(mask, seen, hidden, terms), {mask, seen, hidden}, {terms});
  return terms.broadcast_to(scores);
}

}  // namespace

AttentionResults attend(Composer& composer, const AttentionTensors& given,
                        const AttentionOptions& options, bool heads_last) {
  check_heads(given);
  const DType dtype = real_type(given.queries, "the queries");
  const Dims& q = given.queries.shape;
  const Dims scores = {q[0], q[1], q[2], given.keys.shape[2]};

  // A cache of 16-bit floats is long, and the products widen it as they go.
  const auto cached = [&](const Placeholder& x) {
    return dtype == DType::float32 && is_half(x.dtype) ? x : composer.as_type(x, dtype);
  };
  const AttentionTensors reals = {
      composer.as_type(given.queries, dtype), cached(given.keys), cached(given.values),
      given.mask ? OptionalPlaceholder(added_mask(composer, *given.mask, scores, dtype))
                 : std::nullopt,
      given.lengths ? OptionalPlaceholder(checked_lengths(composer, *given.lengths, q[0], scores[3],
                                                          "nonpad_kv_seqlen"))
                    : std::nullopt};

  const Dims order = heads_last ? Dims{0, 2, 1, 3} : all_axes(4);
  const Dims stored = permuted({q[0], q[1], q[2], given.values.shape[3]}, order);
  const bool has_scores = element_count(scores) > 0;
  std::vector<Placeholder> outputs = {
      (has_scores ? composer.temporary(dtype, stored) : composer.zeros(dtype, stored))
          .permute(order)};
  if (options.kept_scores) {
    outputs.push_back(composer.temporary(dtype, scores));
  }
  if (options.keeps_log_sums) {
    outputs.push_back(composer.copy_as(
        composer.scalar(-INFINITY, dtype).broadcast_to({q[0], q[1], q[2], 1}), dtype));
  }
  if (has_scores) {
    composer.count_operations(2.0 * element_count(scores) * (q[3] + given.values.shape[3]));
    AttentionOptions stated = options;
    stated.scale = options.scale.value_or(1 / std::sqrt(std::max<double>(q[3], 1)));
    const auto plan_general = [&]<class T>(T) -> Computation {
      return AttentionPlan<T>(reals, outputs[0], stated);
    };
    composer.add_step(
        StreamedAttention::suits(reals, stated) ? StreamedAttention(reals, outputs[0], stated)
                                                : with_real_type(dtype, plan_general),
        {reals.queries, reals.keys, reals.values, reals.mask, reals.lengths}, outputs);
  }
  return {outputs[0], options.kept_scores ? OptionalPlaceholder(outputs[1]) : std::nullopt,
          options.keeps_log_sums ? OptionalPlaceholder(outputs.back()) : std::nullopt};
}

Placeholder split_heads(const Placeholder& x, int64_t heads, std::string_view name) {
  if (x.rank() != 3 || heads < 1 || x.shape[2] % heads != 0) {
    fail(name, " of shape ", x.shape, " cannot be cut into ", heads, " heads");
  }
  return x.reshape({x.shape[0], x.shape[1], heads, x.shape[2] / heads}).permute({0, 2, 1, 3});
}

Placeholder merge_heads(Composer& composer, const Placeholder& x) {
  return composer.reshape(x.permute({0, 2, 1, 3}),
                          {x.shape[0], x.shape[2], x.shape[1] * x.shape[3]});
}

Placeholder append_tokens(Composer& composer, const Placeholder& past, const Placeholder& x,
                          std::string_view name) {
  if (x.rank() != 4) {
    fail("keys and values must have three or four axes, got shape ", x.shape);
  }
  const TensorSpec parts[] = {x, past};
  const Placeholder all =
      composer.temporary(x.dtype, with_context(name, [&] { return concatenated_shape(parts, 2); }));
  composer.copy(all.slice(2, {0, past.shape[2]}), past);
  composer.copy(all.slice(2, {past.shape[2]}), x);
  return all;
}

}  // namespace stridewise
