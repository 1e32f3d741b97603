#include "ops/sequence/recurrent.h"

#include "ops/index/indices.h"
#include "ops/sequence/cells.h"

namespace stridewise {
namespace {

int gates_of(Cell cell) {
  return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1;
}

// Where one direction has its operands. The peepholes are there only if they were given.
namespace pass_input {
enum : int { projected, lengths, r, bias, candidate_r, candidate_bias, peepholes };
}
namespace pass_output {
enum : int { y, hidden, memory, gates, reset, count };
}

// The loop over the steps, in one direction.
template <class T>
class RecurrentPass {
 public:
  RecurrentPass(Composer& composer, const std::vector<OptionalPlaceholder>& inputs,
                const std::vector<Placeholder>& outputs, const RecurrentOptions& options,
                int direction)
      : cell_(options.cell),
        is_reversed_(direction == 1 || options.direction == RecurrentOptions::Direction::reverse),
        batch_(outputs[pass_output::hidden].shape[0]),
        size_(outputs[pass_output::hidden].shape[1]),
        math_(options, direction, size_),
        product_(plan(composer, inputs, pass_input::r, outputs[pass_output::hidden], outputs)) {
    if (inputs[pass_input::candidate_r]->size() > 0) {
      candidate_product_ =
          plan(composer, inputs, pass_input::candidate_r, outputs[pass_output::reset], outputs);
    }
  }

  int64_t scratch_bytes() const {
    return add_scratch(product_.scratch_bytes(),
                       candidate_product_ ? candidate_product_->scratch_bytes() : 0);
  }

  void run(const Operands& operands) const {
    const auto& [inputs, outputs, scratch, neighbours] = operands;
    const MutableView& gates = outputs[pass_output::gates];
    const View state_factors[] = {outputs[pass_output::hidden], inputs[pass_input::r],
                                  inputs[pass_input::bias]};
    const View reset_factors[] = {outputs[pass_output::reset], inputs[pass_input::candidate_r],
                                  inputs[pass_input::candidate_bias]};
    const MutableView candidates = gates.slice(1, {-size_});

    const int64_t* lengths = input_as<int64_t>(operands, pass_input::lengths);
    const int64_t steps = *std::max_element(lengths, lengths + batch_);
    for (int64_t step = 0; step < steps; ++step) {
      product_.run({state_factors, {&gates, 1}, scratch});
      if (candidate_product_) {
        for_each_sequence(operands, step, [&](const Rows& rows, int64_t sequence, T* /*y*/) {
          math_.open_gru_gates(rows, rows.hidden,
                               output_as<T>(operands, pass_output::reset) + sequence * size_);
        });
        candidate_product_->run({reset_factors, {&candidates, 1}, scratch});
      }
      for_each_sequence(operands, step, [&](const Rows& rows, int64_t /*sequence*/, T* y) {
        finish_step(rows);
        std::copy_n(rows.hidden, size_, y);
      });
    }
  }

 private:
  using Rows = typename CellMath<T>::Rows;

  // Its weights are input number `first`, and their bias the next. It writes part of the gates.
  static MatMulPlan plan(Composer& composer, const std::vector<OptionalPlaceholder>& inputs,
                         int first, const TensorSpec& state,
                         const std::vector<Placeholder>& outputs) {
    return composer.plan_product(state, *inputs[first], inputs[first + 1],
                                 outputs[pass_output::gates].slice(1, {0, inputs[first]->shape[0]}),
                                 {.transpose_b = true});
  }

  void finish_step(const Rows& rows) const {
    if (cell_ != Cell::gru) {
      return cell_ == Cell::lstm ? math_.lstm(rows) : math_.plain(rows);
    }
    if (!candidate_product_) {
      math_.open_gru_gates(rows, rows.gates + 2 * size_, rows.gates + 2 * size_);
    }
    math_.update_gru(rows);
  }

  // A reversed sequence starts from its own end.
  template <class Visit>
  void for_each_sequence(const Operands& operands, int64_t step, const Visit& visit) const {
    const int64_t width = gates_of(cell_) * size_;
    const Dims& y_strides = operands.outputs[pass_output::y].strides();
    const bool has_peepholes = operands.inputs.size() > pass_input::peepholes;
    for_each_item(batch_, threads_for(0.7 * batch_ * width), [&](int64_t sequence, int /*worker*/) {
      const int64_t length = input_as<int64_t>(operands, pass_input::lengths)[sequence];
      if (step >= length) {
        return;
      }
      const int64_t time = is_reversed_ ? length - 1 - step : step;
      const Rows rows = {
          input_as<T>(operands, pass_input::projected) + (time * batch_ + sequence) * width,
          output_as<T>(operands, pass_output::gates) + sequence * width,
          output_as<T>(operands, pass_output::hidden) + sequence * size_,
          output_as<T>(operands, pass_output::memory) + sequence * size_,
          has_peepholes ? input_as<T>(operands, pass_input::peepholes) : nullptr};
      visit(rows, sequence,
            output_as<T>(operands, pass_output::y) + time * y_strides[0] + sequence * y_strides[1]);
    });
  }

  Cell cell_;
  bool is_reversed_;
  int64_t batch_;
  int64_t size_;
  CellMath<T> math_;
  MatMulPlan product_;
  std::optional<MatMulPlan> candidate_product_;  // For a GRU that resets before its product.
};

// Each takes an equal share of the operands.
Computation side_by_side(const std::vector<Computation>& passes, double nanoseconds) {
  const int64_t bytes = std::max(passes.front().scratch_bytes, passes.back().scratch_bytes);
  const auto run = [=](const Operands& operands) {
    const size_t inputs = operands.inputs.size() / passes.size();
    parallel_for(std::ssize(passes), threads_for(nanoseconds), [&](int64_t pass, int /*worker*/) {
      passes[pass].run({operands.inputs.subspan(pass * inputs, inputs),
                        operands.outputs.subspan(pass * pass_output::count, pass_output::count),
                        operands.scratch + pass * bytes});
    });
  };
  return passes.size() == 1 ? passes[0] : Computation(run, add_scratch(bytes, bytes));
}

// With the steps first, in the compute type, and with zeros for a bias or state that is left out.
RecurrentTensors checked_layer(Composer& composer, const RecurrentTensors& given,
                               const RecurrentOptions& options) {
  if (given.x.rank() != 3 || given.r.rank() != 3 || given.r.shape[2] == 0) {
    fail("x and r must have three axes, and the state some units; got shapes ", given.x.shape,
         " and ", given.r.shape);
  }
  const DType dtype = real_type(given.x, "x");
  const Dims order = options.is_batch_first ? Dims{1, 0, 2} : Dims{0, 1, 2};
  const Placeholder x = composer.dense(given.x.permute(order), dtype);
  const int64_t directions = options.directions();
  const int64_t size = given.r.shape[2];
  const int64_t width = element_count({2, gates_of(options.cell), size}) / 2;

  const auto checked = [&](const OptionalPlaceholder& tensor, const Dims& shape, const char* name) {
    if (tensor) {
      expect_type_of(given.x, *tensor, name);
      expect_shape(*tensor, shape, name);
    }
    return tensor ? composer.dense(*tensor, dtype) : composer.zeros(dtype, shape);
  };
  const auto state = [&](const OptionalPlaceholder& tensor, const char* name) {
    return checked(tensor, permuted({directions, x.shape[1], size}, order), name).permute(order);
  };

  const Placeholder whole = composer.scalar(x.shape[0], DType::int64).broadcast_to(x.shape[1]);
  return {x,
          checked(given.w, {directions, width, x.shape[2]}, "w"),
          checked(given.r, {directions, width, size}, "r"),
          checked(given.bias, {directions, 2 * width}, "bias"),
          checked_lengths(composer, given.lengths.value_or(whole), x.shape[1], x.shape[0],
                          "sequence_lens"),
          state(given.hidden, "initial_h"),
          state(given.memory, "initial_c"),
          given.peepholes
              ? OptionalPlaceholder(checked(given.peepholes, {directions, 3 * size}, "p"))
              : std::nullopt};
}

std::vector<OptionalPlaceholder> pass_inputs(Composer& composer, const RecurrentTensors& layer,
                                             const RecurrentOptions& options, int direction) {
  const int64_t width = layer.r.shape[1];
  const bool is_split = options.cell == Cell::gru && !options.resets_after_product;
  const int64_t first = is_split ? width / 3 * 2 : width;
  const Placeholder r = layer.r[direction];
  const Placeholder biases = (*layer.bias)[direction].reshape({2, width});
  return {composer.multiply(layer.x, layer.w[direction], biases[0], {.transpose_b = true}),
          layer.lengths,
          r.slice(0, {0, first}),
          biases[1].slice(0, {0, first}),
          r.slice(0, {first}),
          biases[1].slice(0, {first}),
          layer.peepholes ? OptionalPlaceholder((*layer.peepholes)[direction]) : std::nullopt};
}

}  // namespace

RecurrentResults run_recurrence(Composer& composer, const RecurrentTensors& given,
                                const RecurrentOptions& options) {
  const RecurrentTensors layer = checked_layer(composer, given, options);
  const DType dtype = layer.x.dtype;
  const Dims& state = layer.hidden->shape;
  const Dims shape = {layer.x.shape[0], state[0], state[1], state[2]};
  const RecurrentResults results = {
      given.lengths ? composer.zeros(dtype, shape) : composer.temporary(dtype, shape),
      composer.copy_as(*layer.hidden, dtype), composer.copy_as(*layer.memory, dtype)};

  std::vector<Computation> passes;
  std::vector<OptionalPlaceholder> all_inputs;
  std::vector<Placeholder> all_outputs;
  for (int direction = 0; direction < options.directions() && results.y.size() > 0; ++direction) {
    const auto inputs = pass_inputs(composer, layer, options, direction);
    const std::vector<Placeholder> outputs = {
        results.y.permute({1, 0, 2, 3})[direction], results.hidden[direction],
        results.memory[direction], composer.temporary(dtype, {state[1], layer.r.shape[1]}),
        composer.zeros(dtype, {state[1], state[2]})};
    with_real_type(dtype, [&]<class T>(T) {
      passes.emplace_back(RecurrentPass<T>(composer, inputs, outputs, options, direction));
    });
    all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
    all_outputs.insert(all_outputs.end(), outputs.begin(), outputs.end());
  }
  if (!passes.empty()) {
    const double operations = 2.0 * results.y.size() * layer.r.shape[1];
    composer.count_operations(operations);
    composer.add_step(side_by_side(passes, operations / 40), all_inputs, all_outputs);
  }

  return options.is_batch_first
             ? RecurrentResults{results.y.permute({2, 0, 1, 3}), results.hidden.permute({1, 0, 2}),
                                results.memory.permute({1, 0, 2})}
             : results;
}

}  // namespace stridewise
