// Several products in one call, as for the experts of a mixture.

#include "ascend/operators/define.h"
#include "ops/matmul/codes.h"
#include "runtime/memory.h"

namespace stridewise::ascend::operators {
namespace {

struct Expert {
  Placeholder weight;
  OptionalPlaceholder bias;
  OptionalPlaceholder scale;
  OptionalPlaceholder offset;
};

Placeholder apply_expert(Composer& composer, const Placeholder& x, const Expert& expert) {
  if (expert.scale) {
    // Scales of two axes have a row for each group of the weight's rows.
    const int64_t groups = expert.scale->rank() == 2 ? expert.scale->shape[0] : 1;
    if (groups < 1 || expert.weight.shape[0] % groups != 0) {
      fail("the ", groups, " rows of antiquant_scale must divide those of a weight of shape ",
           expert.weight.shape);
    }
    return multiply_by_codes(
        composer, x, {expert.weight, *expert.scale, expert.offset, expert.weight.shape[0] / groups},
        expert.bias);
  }

  const DType dtype = promoted_type(real_type(x, "x"), real_type(expert.weight, "weight"));
  const bool widens = dtype == DType::float32 && is_half(expert.weight.dtype);
  return composer.multiply(
      composer.as_type(x, dtype), widens ? expert.weight : composer.as_type(expert.weight, dtype),
      expert.bias ? OptionalPlaceholder(composer.as_type(*expert.bias, dtype)) : std::nullopt,
      {.widens_b = widens});
}

// Each list is empty, or has a member for each expert, or one tensor with a leading axis for them.
std::vector<Expert> read_experts(const std::vector<Operand>& weights,
                                 const std::vector<Operand>& biases,
                                 const std::vector<Operand>& scales,
                                 const std::vector<Operand>& offsets) {
  if (weights.empty()) {
    fail("weight must not be empty");
  }
  const bool is_stacked = weights.size() == 1 && weights[0].rank() == 3;
  const int64_t count = is_stacked ? weights[0].shape[0] : std::ssize(weights);
  const auto member = [&](const std::vector<Operand>& list, int64_t index) -> OptionalPlaceholder {
    if (list.empty()) {
      return std::nullopt;
    }
    if (list.size() != weights.size() ||
        (is_stacked && list[0].expect_rank(2, 3).shape[0] != count)) {
      fail(list[0].name, " must have an entry for each of the ", count, " weights");
    }
    return is_stacked ? list[0][index] : Placeholder(list[index]);
  };

  std::vector<Expert> experts;
  for (int64_t index = 0; index < count; ++index) {
    const Operand weight = weights[0].as(*member(weights, index));
    experts.push_back({weight.expect_rank(2, 2), member(biases, index), member(scales, index),
                       member(offsets, index)});
  }
  return experts;
}

// One expert as a plan of its own, for rows that are known only to a run. Its inputs are `x` and
// the expert's tensors.
Computation plan_expert(const TensorSpec& x, const Expert& given, const Operand& y) {
  Composer composer;
  const auto input = [&](const OptionalPlaceholder& tensor) {
    return tensor ? OptionalPlaceholder(composer.add_input(*tensor)) : std::nullopt;
  };
  const Placeholder rows = composer.add_input(x);
  const Placeholder result = apply_expert(
      composer, rows,
      {*input(given.weight), input(given.bias), input(given.scale), input(given.offset)});
  composer.add_output(result, y.expect_shape(result.shape));
  return std::move(composer).finish();
}

void add_routed(Call& call, const Operand& x, const std::vector<Expert>& experts,
                const Operand& group_list, const Operand& y) {
  const int64_t rows = x.expect_rank(2, 2).shape[0];
  const Placeholder ends =
      call.dense(group_list.expect_indices().expect_shape(experts.size()), DType::int64);
  const auto check = [=](const Operands& operands) {
    const std::span list(static_cast<const int64_t*>(operands.inputs[0].data()), ends.size());
    if (!list.empty() &&
        (list.front() < 0 || !std::ranges::is_sorted(list) || list.back() > rows)) {
      fail("group_list must be running totals from 0 to ", rows, ", got ", operands.inputs[0]);
    }
  };
  call.add_step(check, {ends}, {});
  call.copy(y.expect_floats(), call.scalar(0, y.dtype));

  for (int64_t index = 0; index < std::ssize(experts); ++index) {
    const Expert& expert = experts[index];
    plan_expert(x, expert, y);  // So that its faults are found now.

    const auto run = [=](const Operands& operands) {
      const auto* const totals = static_cast<const int64_t*>(operands.inputs[0].data());
      const Slice own = {index > 0 ? totals[index - 1] : 0, totals[index]};
      std::vector<View> inputs(operands.inputs.begin() + 1, operands.inputs.end());
      inputs[0] = inputs[0].slice(0, own);
      const MutableView results = operands.outputs[0].slice(0, own);
      const Computation plan = plan_expert(x.slice(0, own), expert, y.slice(0, own));
      plan.run({inputs, {&results, 1}, Buffer(plan.scratch_bytes).data()});
    };
    call.add_step(run, {ends, x, expert.weight, expert.bias, expert.scale, expert.offset}, {y});
  }
}

}  // namespace

OPERATOR(GroupedMatmulV3, (inputs, x), (matrices, weight), (optional_inputs, bias),
         (optional_inputs, scale), (optional_inputs, offset), (optional_inputs, antiquant_scale),
         (optional_inputs, antiquant_offset), (optional_input, group_list),
         (value<int64_t>, split_item), (value<int64_t>, group_type), (outputs, y)) {
  if (!scale.empty() || !offset.empty()) {
    fail("scale and offset are not supported, and must be null");
  }
  if (split_item < 0 || split_item > 3 || group_type < -1 || group_type > 0) {
    fail("split_item must be from 0 to 3 and group_type -1 or 0; got ", split_item, " and ",
         group_type);
  }
  const std::vector<Expert> experts = read_experts(weight, bias, antiquant_scale, antiquant_offset);
  const bool joins = split_item >= 2;
  if (y.size() != (joins ? 1 : experts.size())) {
    fail("y must have ", joins ? 1 : experts.size(), " tensors, got ", y.size());
  }
  if (group_type == 0 && group_list && x.size() == 1 && joins) {
    return add_routed(call, x[0], experts, *group_list, y[0]);
  }

  // Otherwise the shapes of one list or the other tell each group's rows.
  call.leave_alone(group_list);
  const bool splits = x.size() != experts.size();
  if (splits && (x.size() != 1 || joins || group_type != 0)) {
    fail("x must have ", experts.size(),
         " tensors, or one with group_type 0 and a group_list; got ", x.size());
  }
  int64_t row = 0;
  for (size_t index = 0; index < experts.size(); ++index) {
    const int64_t count = (splits ? y : x)[index].expect_rank(2, max_rank).shape[0];
    const auto rows_of = [&](const Operand& whole) {
      return whole.as(whole.expect_rank(2, 2).slice(0, {row, row + count}));
    };
    call.set((joins ? rows_of(y[0]) : y[index]).expect_floats(),
             apply_expert(call, splits ? rows_of(x[0]) : x[index], experts[index]));
    row += count;
  }
  if (joins && y[0].shape[0] != row) {
    fail("y must have ", row, " rows, got shape ", y[0].shape);
  }
}

}  // namespace stridewise::ascend::operators
