#include "ops/gemm/double_panels.h"

#include "core/arithmetic.h"
#include "ops/gemm/blocks.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

Tensor in_double_panels(const View& by_column, const DoublePanels::Format& format) {
  const int64_t groups = format.groups;
  const int64_t width = format.width;
  const int64_t columns = by_column.shape()[0] / groups;
  const int64_t depth = by_column.size() / by_column.shape()[0];
  const bool can_reshape = by_column.rank() <= 2 || by_column.is_contiguous();
  const View source = (can_reshape ? by_column : copy(by_column)).reshape({groups, columns, depth});

  const Dims shape = {groups, divide_up(columns, width), depth, width};
  const int64_t whole = columns / width;
  const int64_t rest = columns % width;
  Tensor panels =
      rest > 0 ? Tensor::full(shape, 0, DType::float64) : Tensor::empty(shape, DType::float64);

  const auto place = [&](int64_t first_panel, int64_t count, int64_t filled) {
    if (count > 0 && filled > 0) {
      const int64_t first = first_panel * width;
      copy_into(panels.slice(1, {first_panel, first_panel + count}).slice(3, {0, filled}),
                source.slice(1, {first, first + count * filled})
                    .reshape({groups, count, filled, depth})
                    .permute({0, 1, 3, 2}));
    }
  };
  place(0, whole, width);
  place(whole, 1, rest);
  return panels;
}

const double* double_panel_at(const Tensor& panels, int64_t group, int64_t column) {
  const Dims& shape = panels.shape();
  return static_cast<const double*>(panels.data()) +
         (group * shape[1] * shape[3] + column) * shape[2];
}

}  // namespace

DoublePanels::DoublePanels(const View& by_column, const std::optional<View>& bias,
                           const Format& format)
    : weights_(in_double_panels(by_column, format)),
      bias_(bias ? in_double_panels(bias->broadcast_to(by_column.shape()[0]), format)
                 : Tensor::full({format.groups, weights_.shape()[1], 1, format.width}, 0,
                                DType::float64)) {}

const double* DoublePanels::weights(int64_t group, int64_t column) const {
  return double_panel_at(weights_, group, column);
}

const double* DoublePanels::bias(int64_t group, int64_t column) const {
  return double_panel_at(bias_, group, column);
}

int64_t double_panel_width(int64_t columns, Isa isa) {
  const auto& table = kernels::table<kernels::DoubleKernels>(isa);
  return even_piece_of_granules(columns, table.lanes, table.max_columns);
}

int64_t double_pass_depth(int64_t depth, int64_t width, const Machine& machine) {
  return even_piece(depth, machine.caches.first * 2 / 3 / (width * double_bytes));
}

double double_step_cycles(int64_t columns, const Machine& machine) {
  const int64_t lanes = kernels::table<kernels::DoubleKernels>(machine.isa).lanes;
  return static_cast<double>(divide_up(columns, lanes)) *
         (columns <= lanes ? machine.rates.narrow_multiply_add : machine.rates.multiply_add);
}

}  // namespace stridewise
