// The fused parts of a transformer: attention, rotary embedding and gated units.

#include "ops/sequence/attention.h"

#include <cmath>

#include "ascend/operators/define.h"
#include "core/names.h"
#include "ops/gradient/activations.h"
#include "ops/sequence/gated_unit.h"
#include "ops/sequence/rotary.h"

namespace stridewise::ascend::operators {
namespace {

enum class HeadLayout : uint8_t { heads_first, tokens_first, merged };

struct AttentionLayout {
  std::string_view name;
  HeadLayout inputs;
  HeadLayout output;
};

constexpr AttentionLayout attention_layouts[] = {
    {"BSH", HeadLayout::merged, HeadLayout::merged},
    {"BSND", HeadLayout::tokens_first, HeadLayout::tokens_first},
    {"BNSD", HeadLayout::heads_first, HeadLayout::heads_first},
    {"BNSD_BSND", HeadLayout::heads_first, HeadLayout::tokens_first}};

// As `[batch, heads, tokens, size]`.
Operand as_heads(const Operand& x, HeadLayout layout, int64_t heads) {
  if (layout == HeadLayout::merged) {
    return x.as(split_heads(x.expect_floats(), heads, x.name));
  }
  x.expect_floats().expect_rank(4, 4);
  Operand moved = layout == HeadLayout::heads_first ? x : x.as(x.permute({0, 2, 1, 3}));
  if (moved.shape[1] != heads) {
    fail(x.name, " must have ", heads, " heads, got shape ", x.shape);
  }
  return moved;
}

struct FusedAttention {
  void add(Call& call);
  AttentionOptions options_for(int64_t queries, int64_t keys) const;
  OptionalPlaceholder scores_mask(Call& call, const Slice& entries, const Dims& scores) const;

  // A mask is a fixed triangle in the causal modes, which need no reading of it.
  bool reads_mask(int64_t queries) const {
    return mask && (sparse_mode < 2 || (queries == 1 && mask->shape != Dims{2048, 2048}));
  }

  Operand query;
  std::vector<Operand> key;
  std::vector<Operand> value;
  OptionalOperand shift;
  OptionalOperand mask;
  std::vector<int64_t> query_lengths;
  std::vector<int64_t> key_lengths;
  int64_t heads;
  int64_t key_heads;
  double scale;
  int64_t keys_before;
  int64_t keys_after;
  std::string_view layout_name;
  int64_t sparse_mode;
  Operand out;
  OptionalOperand log_sums;
  bool wants_log_sums;

  int64_t all_queries = 0;
};

AttentionOptions FusedAttention::options_for(int64_t queries, int64_t keys) const {
  AttentionOptions options = {.scale = scale, .keeps_log_sums = wants_log_sums};
  if (all_queries == 1) {
    return options;
  }
  if (sparse_mode == 0 && mask) {
    options.keys_before = keys_before;
    options.keys_after = keys_after;
  } else if (sparse_mode == 2 || sparse_mode == 3) {
    options.keys_after = 0;
    options.first_position = sparse_mode == 3 ? keys - queries : 0;
  } else if (sparse_mode != 0 && sparse_mode != 1) {
    fail("sparse_mode must be from 0 to 3, got ", sparse_mode);
  }
  return options;
}

// Either may be larger than the scores in its last two axes, and may serve every entry of the
// batch.
OptionalPlaceholder FusedAttention::scores_mask(Call& call, const Slice& entries,
                                                const Dims& scores) const {
  const auto cut = [&](const Operand& given) {
    const Placeholder part = given.slice(0, given.shape[0] == 1 ? Slice() : entries)
                                 .slice(2, {0, scores[2]})
                                 .slice(3, {0, scores[3]});
    if (part.shape[2] != scores[2] || part.shape[3] != scores[3]) {
      fail(given.name, " must cover ", scores[2], " queries and ", scores[3], " keys, got shape ",
           given.shape);
    }
    given.as(part).spread_to(scores);
    return part;
  };
  const OptionalPlaceholder added =
      shift ? OptionalPlaceholder(cut(shift->expect_floats().expect_rank(4, 4))) : std::nullopt;
  if (!reads_mask(all_queries)) {
    return added;
  }

  if (mask->dtype != DType::boolean && !is_quantized(mask->dtype)) {
    fail("atten_mask must have type bool, int8 or uint8, got ", mask->dtype);
  }
  const int rank = mask->expect_rank(2, 4).rank();
  const Dims new_axes = rank == 4          ? Dims()
                        : rank == 3        ? Dims{1}
                        : all_queries == 1 ? Dims{1, 2}
                                           : Dims{0, 1};
  const Placeholder seen = call.binary(
      Binary::equal, cut(mask->as(mask->reshape(unsqueezed_shape(mask->shape, new_axes)))),
      call.scalar(0, mask->dtype));
  return added ? call.where(seen, *added, call.scalar(-INFINITY, added->dtype)) : seen;
}

int64_t valid_length(const std::vector<int64_t>& lengths, int64_t entry, int64_t batch,
                     int64_t most, std::string_view name) {
  if (lengths.size() > 1 && std::ssize(lengths) < batch) {
    fail(name, " must have one entry, or one for each of the batch's ", batch, "; got ",
         lengths.size());
  }
  const int64_t length = lengths.empty() ? most : lengths[lengths.size() == 1 ? 0 : entry];
  if (length < 0 || length > most) {
    fail(name, " must be from 0 to ", most, ", got ", length);
  }
  return length;
}

void FusedAttention::add(Call& call) {
  const AttentionLayout& layout = find_by_name(attention_layouts, layout_name, "input_layout");
  const Operand q = as_heads(query, layout.inputs, heads);
  const Operand y = as_heads(out, layout.output, heads);
  const int64_t batch = q.shape[0];
  all_queries = q.shape[2];
  if (value.size() != key.size() || (key.size() != 1 && std::ssize(key) != batch) || key.empty()) {
    fail("key and value must each have one tensor, or one for each of the batch's ", batch);
  }
  y.expect_shape({batch, heads, all_queries, y.shape[3]});

  if (!reads_mask(all_queries)) {
    call.leave_alone(mask);
  }
  if (!wants_log_sums) {
    call.leave_alone(log_sums);
  } else if (!log_sums) {
    fail_with(ACLNN_ERR_PARAM_NULLPTR, "softmax_lse must not be null if its flag is set");
  } else {
    call.copy(log_sums->expect_floats().expect_shape({batch, heads, all_queries, 1}),
              call.constant(-INFINITY));
  }

  // Entries that differ in their lengths or their tensors are planned one by one.
  const bool are_alike = key.size() == 1 && query_lengths.size() <= 1 && key_lengths.size() <= 1;
  const int64_t together = are_alike ? std::max<int64_t>(batch, 1) : 1;
  for (int64_t entry = 0; entry < batch; entry += together) {
    const Slice entries = {entry, entry + together};
    const auto cache_of = [&](const std::vector<Operand>& list) {
      const Operand whole = as_heads(list[list.size() == 1 ? 0 : entry], layout.inputs,
                                     key_heads == 0 ? heads : key_heads);
      const int64_t length =
          valid_length(key_lengths, entry, batch, whole.shape[2], "actual_seq_lengths_kv");
      return whole.slice(0, list.size() == 1 ? entries : Slice()).slice(2, {0, length});
    };
    const Placeholder k = cache_of(key);
    const int64_t queries =
        valid_length(query_lengths, entry, batch, all_queries, "actual_seq_lengths");
    const auto valid = [&](const Placeholder& x) {
      return x.slice(0, entries).slice(2, {0, queries});
    };

    const AttentionResults results =
        attend(call,
               {valid(q), k, cache_of(value),
                scores_mask(call, entries, {together, heads, queries, k.shape[2]})},
               options_for(queries, k.shape[2]), layout.output != HeadLayout::heads_first);
    call.set(y.as(valid(y)), results.y);
    call.copy(y.slice(0, entries).slice(2, {queries}), call.scalar(0, y.dtype));
    if (results.log_sums) {
      call.copy(valid(*log_sums), *results.log_sums);
    }
  }
}

struct Halves {
  Halves(const Operand& x, int64_t dim) {
    const int axis = x.expect_floats().axis_of(dim);
    if (x.shape[axis] % 2 != 0) {
      fail(x.name, " must have an even size on axis ", axis, ", got shape ", x.shape);
    }
    first = x.slice(axis, {0, x.shape[axis] / 2});
    second = x.slice(axis, {x.shape[axis] / 2});
  }

  Placeholder first;
  Placeholder second;
};

}  // namespace

// V3 has three more parameters, after those for quantised, paged and shared-prefix attention.
#define FUSED_ATTENTION(Op, ...)                                                                   \
  OPERATOR(Op, (input, query), (inputs, key), (inputs, value), (optional_input, pse_shift),        \
           (optional_input, atten_mask), (optional_list, actual_seq_lengths),                      \
           (optional_list, actual_seq_lengths_kv), (absent, deq_scale1), (absent, quant_scale1),   \
           (absent, deq_scale2), (absent, quant_scale2), (absent, quant_offset2),                  \
           (absent, antiquant_scale), (absent, antiquant_offset), (absent, block_table),           \
           (absent, query_padding_size), (absent, kv_padding_size), (absent, key_antiquant_scale), \
           (absent, key_antiquant_offset), (absent, value_antiquant_scale),                        \
           (absent, value_antiquant_offset), (absent, key_shared_prefix),                          \
           (absent, value_shared_prefix), (optional_list, actual_shared_prefix_len),               \
           __VA_ARGS__ __VA_OPT__(, )(value<int64_t>, num_heads), (value<double>, scale),          \
           (value<int64_t>, pre_tokens), (value<int64_t>, next_tokens), (text, input_layout),      \
           (value<int64_t>, num_key_value_heads), (value<int64_t>, sparse_mode),                   \
           (value<int64_t>, inner_precise), (value<int64_t>, block_size),                          \
           (value<int64_t>, antiquant_mode), (value<bool>, softmax_lse_flag),                      \
           (value<int64_t>, key_antiquant_mode), (value<int64_t>, value_antiquant_mode),           \
           (output, attention_out), (optional_output, softmax_lse)) {                              \
    if (!actual_shared_prefix_len.empty()) {                                                       \
      fail("actual_shared_prefix_len is not supported, and must be null");                         \
    }                                                                                              \
    FusedAttention{query,                                                                          \
                   key,                                                                            \
                   value,                                                                          \
                   pse_shift,                                                                      \
                   atten_mask,                                                                     \
                   actual_seq_lengths,                                                             \
                   actual_seq_lengths_kv,                                                          \
                   num_heads,                                                                      \
                   num_key_value_heads,                                                            \
                   scale,                                                                          \
                   pre_tokens,                                                                     \
                   next_tokens,                                                                    \
                   input_layout,                                                                   \
                   sparse_mode,                                                                    \
                   attention_out,                                                                  \
                   softmax_lse,                                                                    \
                   softmax_lse_flag}                                                               \
        .add(call);                                                                                \
  }

FUSED_ATTENTION(FusedInferAttentionScoreV2, )
FUSED_ATTENTION(FusedInferAttentionScoreV3, (absent, query_rope), (absent, key_rope),
                (absent, key_rope_antiquant_scale))

OPERATOR(RotaryPositionEmbedding, (input, x), (input, cos), (input, sin), (value<int64_t>, mode),
         (const_output, out)) {
  if (mode != 0 && mode != 1) {
    fail("mode must be 0 for halves or 1 for neighbours, got ", mode);
  }
  call.set(out.expect_floats(), rotate(call, x, cos, sin, /*is_interleaved=*/mode == 1));
}

OPERATOR(SwiGlu, (input, x), (value<int64_t>, dim), (output, out)) {
  const auto [a, b] = Halves(x, dim);
  call.set(out.expect_floats(), gated_unit(call, {Unary::Kind::swish, 1}, a, b).y);
}

OPERATOR(SwiGluGrad, (input, dy), (input, x), (value<int64_t>, dim), (output, dx)) {
  const auto [a, b] = Halves(x, dim);
  const auto [da, db] = Halves(dx.expect_shape(x.shape), dim);
  const GradientPair gradients = swiglu_gradients(call, a, b, dy);
  call.copy(da, gradients.first);
  call.copy(db, gradients.second);
}

OPERATOR(GeGluV3, (input, self), (value<int64_t>, dim), (gelu_form, approximate),
         (value<bool>, activate_left), (output, out), (output, out_gelu)) {
  const auto [a, b] = Halves(self, dim);
  const auto [y, gate] =
      gated_unit(call, approximate, activate_left ? a : b, activate_left ? b : a);
  call.copy(out_gelu.expect_floats().expect_shape(gate.shape), gate);
  call.set(out.expect_floats(), y);
}

}  // namespace stridewise::ascend::operators
