#include "ops/elementwise/formula_plan.h"

#include <algorithm>

#include "core/shape.h"
#include "ops/reduce/totals.h"

namespace stridewise {
namespace {

using Term = Formula::Term;

// A result that its reader would repeat this often is worth a pass of its own.
constexpr int64_t least_repeats = 4;

// The operations that lead to one, back to the inputs and to those that `are_kept`.
struct FormulaPart {
  FormulaPart(const Formula& whole, int last, const std::vector<bool>& are_kept) {
    std::vector<int> numbers(last, -1);
    add(whole, last, are_kept, numbers);
  }

  int add(const Formula& whole, int index, const std::vector<bool>& are_kept,
          std::vector<int>& numbers) {
    Formula::Operation operation = whole.operations()[index];
    for (Term& term : operation.operands) {
      if (term.kind == Term::Kind::result && !are_kept[term.index]) {
        int& number = numbers[term.index];
        number = number >= 0 ? number : add(whole, term.index, are_kept, numbers);
        term.index = number;
      } else if (term.kind != Term::Kind::number) {
        const int position = static_cast<int>(std::ranges::find(operands, term) - operands.begin());
        if (position == std::ssize(operands)) {
          operands.push_back(term);
        }
        term = {Term::Kind::input, position};
      }
    }
    operations.push_back(std::move(operation));
    return static_cast<int>(operations.size()) - 1;
  }

  std::vector<Formula::Operation> operations;
  std::vector<Term> operands;
};

MapFunction function_of(std::shared_ptr<const Formula> formula) {
  return {.compute = DType::float32, .kernel = nullptr, .formula = std::move(formula)};
}

}  // namespace

FormulaPlan::FormulaPlan(const std::shared_ptr<const Formula>& formula,
                         std::span<const TensorSpec> inputs, const TensorSpec& out) {
  std::vector<TensorSpec> results;
  const auto spec_of = [&](const Term& term) -> const TensorSpec& {
    return term.kind == Term::Kind::input ? inputs[term.index] : results[term.index];
  };

  std::vector<bool> are_kept(formula->operations().size());
  for (const Formula::Operation& operation : formula->operations()) {
    Dims shape;
    for (const Term& term : operation.operands) {
      shape = term.kind == Term::Kind::number ? shape : broadcast_shape(shape, spec_of(term).shape);
    }
    for (const Term& term : operation.operands) {
      if (term.kind == Term::Kind::result &&
          element_count(spec_of(term).shape) <= element_count(shape) / least_repeats) {
        are_kept[term.index] = true;
      }
    }
    results.push_back(TensorSpec::dense(DType::float32, shape));
  }

  const int last = static_cast<int>(results.size()) - 1;
  results.back() = out;
  std::vector<FormulaPart> parts;
  for (int index = 0; index <= last && std::ranges::count(are_kept, true) > 0; ++index) {
    if (are_kept[index] || index == last) {
      parts.emplace_back(*formula, index, are_kept);
      results_.push_back(index);
    }
  }

  const auto fits = [](const FormulaPart& part) {
    return std::ssize(part.operands) <= Formula::max_inputs;
  };
  if (parts.empty() || !std::ranges::all_of(parts, fits)) {
    std::vector<Term> operands(inputs.size());
    std::ranges::generate(operands, [next = 0]() mutable {
      return Term{Term::Kind::input, next++};
    });
    passes_.push_back({MapPlan(function_of(formula), inputs, out), std::move(operands)});
    return;
  }

  for (size_t number = 0; number < parts.size(); ++number) {
    auto& [operations, operands] = parts[number];
    std::vector<TensorSpec> specs(operands.size());
    std::ranges::transform(operands, specs.begin(), spec_of);
    const TensorSpec& result = results[results_[number]];
    passes_.push_back({MapPlan(function_of(std::make_shared<const Formula>(std::move(operations))),
                               specs, result),
                       std::move(operands)});
    if (results_[number] != last) {
      offsets_[results_[number]] = scratch_bytes_;
      scratch_bytes_ = add_scratch(scratch_bytes_, byte_count(result.shape, result.dtype));
    }
  }
}

void FormulaPlan::run(const Operands& operands) const {
  const auto place_of = [&](const Term& term) {
    return term.kind == Term::Kind::input ? Place(operands.inputs[term.index])
                                          : Place(operands.scratch + offsets_[term.index]);
  };
  for (size_t number = 0; number < passes_.size(); ++number) {
    const auto& [plan, terms] = passes_[number];
    std::array<Place, Formula::max_inputs> places;
    std::ranges::transform(terms, places.begin(), place_of);
    plan.run_places(std::span(places).first(terms.size()),
                    number + 1 < passes_.size() ? place_of({Term::Kind::result, results_[number]})
                                                : Place(operands.outputs[0]));
  }
}

}  // namespace stridewise
