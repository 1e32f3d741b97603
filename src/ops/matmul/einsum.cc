// Operands are multiplied two at a time. In "bhqd,bhkd->bhqk" the labels that both have and the
// result keeps, b and h, are the batch; d is the depth; and q and k are the rows and the columns.

#include "ops/matmul/einsum.h"

#include <algorithm>
#include <array>
#include <bitset>

#include "core/dtype.h"
#include "core/fail.h"

namespace stridewise {
namespace {

// A label is a letter, or for an axis of the ellipsis its distance from the last of those.
using LabelSet = std::bitset<128>;
using LabelSizes = std::array<int64_t, 128>;

bool is_letter(char sign) {
  return (sign >= 'a' && sign <= 'z') || (sign >= 'A' && sign <= 'Z');
}

std::string parse_term(std::string term) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) {
    term.erase(dots, 3);
  }
  if (!std::ranges::all_of(term, is_letter)) {
    fail("each term of an equation may have only letters and one ellipsis");
  }
  return dots != std::string::npos ? term.insert(dots, 1, '.') : term;
}

// Nothing if the term cannot describe that many axes.
std::optional<Dims> labels_of(const std::string& term, int rank) {
  const int spread = rank - static_cast<int>(std::ranges::count_if(term, is_letter));
  if (spread < 0 || (spread > 0 && term.find('.') == std::string::npos)) {
    return std::nullopt;
  }

  Dims labels;
  for (const char sign : term) {
    for (int left = sign == '.' ? spread : 1; left > 0; --left) {
      labels.push_back(sign == '.' ? left - 1 : sign);
    }
  }
  return labels;
}

LabelSet set_of(const Dims& labels) {
  LabelSet set;
  for (const int64_t label : labels) {
    set.set(label);
  }
  return set;
}

Dims labels_among(const Dims& labels, const LabelSet& set) {
  Dims kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), [&](int64_t label) { return set[label]; });
  return kept;
}

Dims joined_labels(Dims first, const Dims& second, const Dims& third = {}) {
  std::ranges::copy(second, std::back_inserter(first));
  std::ranges::copy(third, std::back_inserter(first));
  return first;
}

// An operand in which no label repeats, and no axis has size 1.
struct LabelledTensor {
  // A label that it lacks gets an axis of size 1.
  Placeholder arranged(const Dims& order) const {
    Dims shape;
    Dims strides;
    for (const int64_t label : order) {
      const auto axis = static_cast<int>(std::ranges::find(labels, label) - labels.begin());
      shape.push_back(axis < labels.size() ? data.shape[axis] : 1);
      strides.push_back(axis < labels.size() ? data.strides[axis] : 0);
    }
    return data.as_strided(shape, strides);
  }

  Placeholder data;
  Dims labels;
};

// A label that repeats takes a diagonal.
LabelledTensor factor_of(const Placeholder& operand, const Dims& labels, LabelSizes& sizes) {
  LabelledTensor factor = {operand.as_strided({}, {}), {}};
  for (int axis = 0; axis < operand.rank(); ++axis) {
    const int64_t size = operand.shape[axis];
    const auto first = static_cast<int>(std::ranges::find(labels, labels[axis]) - labels.begin());
    int64_t& known = sizes[labels[axis]];
    if (size != operand.shape[first] || (size != 1 && known != 1 && size != known)) {
      fail("axis ", axis, " of shape ", operand.shape,
           " must have the size of the others with its ", "label, which is ",
           size != operand.shape[first] ? operand.shape[first] : known);
    }
    if (size == 1) {
      continue;
    }

    known = size;
    if (first == axis) {
      factor.labels.push_back(labels[axis]);
      factor.data.shape.push_back(size);
      factor.data.strides.push_back(0);
    }
    const auto place = std::ranges::find(factor.labels, labels[axis]) - factor.labels.begin();
    factor.data.strides[static_cast<int>(place)] += operand.used_stride(axis);
  }
  return factor;
}

class Contraction {
 public:
  Contraction(Composer& composer, const LabelSizes& sizes) : composer_(composer), sizes_(sizes) {}

  Dims shape_of(Dims labels) const {
    std::ranges::transform(labels, labels.begin(), [&](int64_t label) { return sizes_[label]; });
    return labels;
  }

  // The factor with the most labels in common with the product so far comes next, which puts off
  // outer products.
  LabelledTensor multiply_all(std::vector<LabelledTensor> factors, const LabelSet& result) const {
    LabelledTensor product = factors.front();
    factors.erase(factors.begin());
    while (!factors.empty()) {
      const auto next = std::ranges::max_element(factors, {}, [&](const LabelledTensor& factor) {
        return (set_of(factor.labels) & set_of(product.labels)).count();
      });
      const LabelledTensor other = *next;
      factors.erase(next);

      LabelSet needed = result;
      for (const LabelledTensor& later : factors) {
        needed |= set_of(later.labels);
      }
      product = multiply(summed(product, needed | set_of(other.labels)),
                         summed(other, needed | set_of(product.labels)), needed);
    }
    return summed(product, result);
  }

 private:
  LabelledTensor summed(const LabelledTensor& factor, const LabelSet& needed) const {
    const Dims kept = labels_among(factor.labels, needed);
    if (kept == factor.labels) {
      return factor;
    }
    const Placeholder terms =
        factor.arranged(joined_labels(kept, labels_among(factor.labels, ~needed)));
    return {
        composer_.reduce(Reduction::sum, terms, AxisSet::from(kept.size())).reshape(shape_of(kept)),
        kept};
  }

  Placeholder as_matrices(const LabelledTensor& factor, const Dims& batch, const Dims& rows,
                          const Dims& columns) const {
    return composer_.reshape(factor.arranged(joined_labels(batch, rows, columns)),
                             joined_labels(shape_of(batch), {element_count(shape_of(rows)),
                                                             element_count(shape_of(columns))}));
  }

  LabelledTensor multiply(const LabelledTensor& a, const LabelledTensor& b,
                          const LabelSet& needed) const {
    const LabelSet shared = set_of(a.labels) & set_of(b.labels);
    const Dims batch = labels_among(a.labels, shared & needed);
    const Dims depth = labels_among(a.labels, shared & ~needed);
    const Dims rows = labels_among(a.labels, ~shared);
    const Dims columns = labels_among(b.labels, ~shared);
    if (depth.empty()) {
      const Dims labels = joined_labels(a.labels, columns);
      return {composer_.binary(Binary::multiply, a.arranged(labels), b.arranged(labels)), labels};
    }

    const Dims labels = joined_labels(batch, rows, columns);
    const Placeholder product = composer_.multiply(as_matrices(a, batch, rows, depth),
                                                   as_matrices(b, batch, depth, columns));
    return {product.reshape(shape_of(labels)), labels};
  }

  Composer& composer_;
  const LabelSizes& sizes_;
};

}  // namespace

Equation Equation::parse(std::string_view text) {
  std::string signs(text);
  std::erase(signs, ' ');
  const size_t arrow = std::min(signs.find("->"), signs.size());

  Equation equation;
  std::string letters;
  for (size_t start = 0; start <= arrow;) {
    const size_t end = std::min(signs.find(',', start), arrow);
    letters += equation.operands.emplace_back(parse_term(signs.substr(start, end - start)));
    start = end + 1;
  }

  if (arrow == signs.size()) {
    for (char sign = '.'; sign <= 'z'; ++sign) {
      const auto count = std::ranges::count(letters, sign);
      equation.result.append(count == 1 || (count > 1 && sign == '.') ? 1 : 0, sign);
    }
    return equation;
  }
  equation.result = parse_term(signs.substr(arrow + 2));
  for (const char sign : equation.result) {
    if (is_letter(sign) && (letters.find(sign) == std::string::npos ||
                            std::ranges::count(equation.result, sign) > 1)) {
      fail("each letter of an equation's result must come from an operand, and occur only once");
    }
  }
  return equation;
}

Placeholder einsum(Composer& composer, const Equation& equation,
                   std::span<const Placeholder> operands) {
  if (operands.size() != equation.operands.size()) {
    fail("the equation has ", equation.operands.size(), " operands, got ", operands.size());
  }

  // Products take neither narrow integers nor a mix of widths.
  const DType dtype = operands[0].dtype;
  const bool is_widened = operands.size() > 1 && element_bits(dtype) < 32;
  LabelSizes sizes;
  sizes.fill(1);
  std::vector<LabelledTensor> factors;
  int spread = 0;
  for (size_t index = 0; index < operands.size(); ++index) {
    const Placeholder& operand = operands[index];
    const std::string& term = equation.operands[index];
    const std::optional<Dims> labels = labels_of(term, operand.rank());
    if (!labels) {
      fail("term ", index, " of the equation does not fit shape ", operand.shape);
    }
    expect_type_of(operands[0], operand, "each operand");
    spread = std::max<int>(spread, operand.rank() - std::ranges::count_if(term, is_letter));
    factors.push_back(factor_of(
        is_widened ? composer.as_type(operand, compute_type(dtype)) : operand, *labels, sizes));
  }

  // An ellipsis that the result lacks is summed over, as in PyTorch.
  const bool keeps_spread = equation.result.find('.') != std::string::npos;
  const Dims result = *labels_of(
      equation.result, static_cast<int>(equation.result.size()) + (keeps_spread ? spread - 1 : 0));
  return Contraction(composer, sizes)
      .multiply_all(std::move(factors), set_of(result))
      .arranged(result);
}

}  // namespace stridewise
