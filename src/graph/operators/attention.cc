// Attention and RotaryEmbedding. A tensor of three axes has each token's heads side by side.

#include "ops/sequence/attention.h"

#include <cmath>

#include "graph/ir/fusion.h"
#include "graph/operators/composed.h"
#include "graph/operators/options.h"
#include "ops/sequence/rotary.h"

namespace stridewise::graph {
namespace {

Placeholder heads_of(NodeComposer& node, int index, int64_t count) {
  const Placeholder x = node.input(index);
  const char* name = schema_of(node.planner.node().op).inputs.find(index)->name;
  return x.rank() == 3 ? split_heads(x, count, name) : x;
}

struct AttentionAttributes {
  AttentionOptions attention;
  int64_t query_heads;
  int64_t key_heads;
};

std::optional<int64_t> read_window_side(AttributeReader& attributes, std::string_view name) {
  const auto size = attributes.get<int64_t>(name, -1);
  return size >= 0 ? std::optional(size) : std::nullopt;
}

// The softmax is always in float32 at least.
AttentionAttributes read_attention(AttributeReader& attributes) {
  attributes.ignore("softmax_precision");
  const auto stage = attributes.get<int64_t>("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > static_cast<int64_t>(ScoreStage::normalized)) {
    fail("qk_matmul_output_mode must be from 0 to 3, got ", stage);
  }

  AttentionOptions options = {.scale = attributes.find<float>("scale"),
                              .cap = attributes.get<float>("softcap", 0),
                              .keys_before = read_window_side(attributes, "left_window_size"),
                              .keys_after = read_window_side(attributes, "right_window_size"),
                              .kept_scores = static_cast<ScoreStage>(stage)};
  if (attributes.flag("is_causal")) {
    options.keys_after = 0;
  }
  return {options, attributes.get<int64_t>("q_num_heads", 0),
          attributes.get<int64_t>("kv_num_heads", 0)};
}

void compose_attention(NodeComposer& node, const AttentionAttributes& given) {
  const NodePlanner& planner = node.planner;
  if (planner.has_input(4) != planner.has_input(5) ||
      (planner.has_input(4) && planner.has_input(6))) {
    fail("past_key and past_value must come together, and without nonpad_kv_seqlen");
  }

  AttentionOptions options = given.attention;
  AttentionTensors tensors = {
      heads_of(node, 0, given.query_heads), heads_of(node, 1, given.key_heads),
      heads_of(node, 2, given.key_heads), node.optional_input(3), node.optional_input(6)};
  if (planner.has_input(4)) {
    tensors.keys = append_tokens(node, node.input(4), tensors.keys, "past_key");
    tensors.values = append_tokens(node, node.input(5), tensors.values, "past_value");
    options.first_position = planner.input(4).shape[2];
  }
  if (!planner.has_output(3)) {
    options.kept_scores.reset();
  }

  const bool is_merged = planner.input(0).rank() == 3;
  const auto [y, scores, log_sums] = attend(node, tensors, options, is_merged);
  node.set_output(0, is_merged ? merge_heads(node, y) : y);
  node.set_output(1, tensors.keys);
  node.set_output(2, tensors.values);
  if (scores) {
    node.set_output(3, *scores);
  }
}

PartialShape attention_shape(const Inference& node, int output) {
  return output == 0 ? keeping_sizes<2>(node, output) : unknown_sizes(4);
}

DType attention_type(const Inference& node, int output) {
  return node.input(output == 2 ? 2 : 0).dtype;
}

// Whether the products that a FusedAttention stands for are of whole, equal batches of matrices,
// and its mask makes the scores no larger.
bool are_plain_heads(const NodePlanner& planner, const FusedAttentionAttributes& options) {
  const Dims& q = planner.input(0).shape;
  const Dims& k = planner.input(1).shape;
  const Dims& v = planner.input(2).shape;
  const int rank = q.size();
  if (rank < (options.puts_heads_last ? 4 : 2) || rank > 4 || k.size() != rank ||
      v.size() != rank || !std::equal(q.begin(), q.end() - 2, k.begin()) ||
      !std::equal(q.begin(), q.end() - 2, v.begin()) || element_count(q) == 0 ||
      element_count(v) == 0) {
    return false;
  }
  Dims scores = q;
  scores.back() = k.back();
  return !planner.has_input(3) || broadcast_shape(scores, planner.input(3).shape) == scores;
}

// Its keys come transposed, as a MatMul takes them.
void plan_fused_attention(NodePlanner& planner, const FusedAttentionAttributes& options) {
  if (!are_plain_heads(planner, options)) {
    return planner.decline(
        {fusion_names::attention, "its operands broadcast, or have over four axes"});
  }

  double scale = options.scale;
  for (const int port : FusedAttentionAttributes::scale_ports) {
    if (planner.has_input(port) && element_count(planner.input(port).shape) != 1) {
      return planner.decline({fusion_names::attention, "a scale is not one number"});
    }

    // It now comes after the products, so it must not be what keeps them in range.
    const double factor = planner.has_input(port) ? planner.scalar(port).as<double>() : 1;
    if (!(std::abs(factor) >= 0x1p-8 && std::abs(factor) <= 0x1p8)) {
      return planner.decline({fusion_names::attention, "a scale is too far from 1"});
    }
    scale *= factor;
  }

  NodeComposer node(planner);
  const auto as_heads = [&](int index) {
    const Placeholder x = node.input(index);
    return x.broadcast_to(broadcast_shape(x.shape, {1, 1, 1, 1}));
  };
  const Placeholder y =
      attend(node,
             {as_heads(0), as_heads(1).permute({0, 1, 3, 2}), as_heads(2), node.optional_input(3)},
             {.scale = scale, .divides_by_zero = true}, options.puts_heads_last)
          .y;
  const int rank = planner.input(0).rank();
  node.set_output(0, options.puts_heads_last ? y.permute({0, 2, 1, 3})
                                             : y.reshape({y.shape.end() - rank, y.shape.end()}));
  std::move(node).finish(/*draws=*/false);
}

struct RotaryAttributes {
  RotaryOptions rotation;
  int64_t heads;
};

RotaryAttributes read_rotary(AttributeReader& attributes) {
  return {{attributes.get<int64_t>("rotary_embedding_dim", 0), attributes.flag("interleaved")},
          attributes.get<int64_t>("num_heads", 0)};
}

Placeholder compose_rotary(NodeComposer& node, const RotaryAttributes& given) {
  const Placeholder y = rotate_features(node, heads_of(node, 0, given.heads), node.input(1),
                                        node.input(2), node.optional_input(3), given.rotation);
  return node.planner.input(0).rank() == 3 ? merge_heads(node, y) : y;
}

constexpr Operator attention_rows[] = {
    {.op = Op::Attention,
     .name = "Attention",
     .inputs = {"q", "k", "v", optional("attn_mask"), optional("past_key"), optional("past_value"),
                optional("nonpad_kv_seqlen")},
     .implementation = composed<compose_attention, read_attention>(),
     .shape = attention_shape,
     .type = attention_type,
     .most_outputs = 4},
    {Op::FusedAttention,
     "FusedAttention",
     {"q", "k", "v", optional("mask"), shaping("q_scale").optional(),
      shaping("k_scale").optional()},
     planned<plan_fused_attention, from_a_pass<FusedAttentionAttributes>>(),
     any_shape,
     type_of_first,
     not_in_onnx},
    {Op::RotaryEmbedding,
     "RotaryEmbedding",
     {"x", "cos_cache", "sin_cache", optional("position_ids")},
     composed<compose_rotary, read_rotary>()},
};

}  // namespace

std::span<const Operator> attention_operators() {
  return attention_rows;
}

}  // namespace stridewise::graph
