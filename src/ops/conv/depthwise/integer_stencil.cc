#include "ops/conv/depthwise/integer_stencil.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "kernels/depthwise/integer_stencil.h"
#include "ops/conv/depthwise/stencil_images.h"
#include "ops/conv/integer_weights.h"
#include "ops/conv/tiling/schedule.h"
#include "ops/conv/tiling/store.h"

namespace stridewise {
namespace {

using kernels::IntegerStencilKernels;
using kernels::StripLayout;
using kernels::StripWeights;

constexpr int64_t strip_outputs = StripWeights::outputs;

int side_of(const ConvProblem& problem) {
  return problem.axes.back().axis.kernel == 3 ? 3 : 5;
}

// A roll starts with rows that give no output. But each row is a stream to prefetch, and its lines
// must stay in the first-level cache until the window's other taps have read them.
int64_t roll_length(const ConvProblem& problem) {
  constexpr int64_t window_bytes = 8 << 10;
  const int64_t rows =
      std::min<int64_t>(window_bytes / (2 * problem.groups + 2 * strip_outputs), 14);
  return std::max<int64_t>(rows / StencilImages(problem).rows.axis.stride, 4);
}

// More strips' weights would cost more to fetch than idle lanes do, if there are channels enough to
// fill a strip.
constexpr int64_t longest_period = 20;

// With 24 channels, strips that run on start at channels 0, 16 and 8, and then at 0 again.
int64_t joined_period(int64_t channels) {
  return channels / std::gcd(channels, strip_outputs);
}

StripLayout strip_layout(const ConvProblem& problem) {
  const PixelAxis& columns = problem.axes.back();
  const int64_t channels = problem.groups;
  if (columns.strides.input != channels || columns.strides.output != channels) {
    return StripLayout::apart;
  }
  if (columns.axis.stride == 2) {
    const bool has_room = channels % integer_word_bytes == 0 && 2 * channels <= strip_outputs;
    return has_room ? StripLayout::alternate : StripLayout::apart;
  }

  // Joining takes more weights, so it is for channels that would leave many lanes idle.
  const int64_t idle = round_up(channels, strip_outputs) - channels;
  const bool joins = idle == 0 || channels < strip_outputs ||
                     (8 * idle > channels && joined_period(channels) <= longest_period);
  return joins ? StripLayout::joined : StripLayout::apart;
}

int64_t strips_in_row(const ConvProblem& problem) {
  const int64_t pixels = problem.axes.back().outputs;
  const int64_t channels = problem.groups;
  switch (strip_layout(problem)) {
    case StripLayout::joined:
      return divide_up(pixels * channels, strip_outputs);
    case StripLayout::alternate:
      return divide_up(pixels, strip_outputs / channels);
    case StripLayout::apart:
      break;
  }
  return pixels * divide_up(channels, strip_outputs);
}

struct PackedStrips {
  struct Format {
    int64_t side;
    bool joins_pixels;
    int32_t input_zero_point;
    Activation activation;
    Encoding output;

    bool operator==(const Format&) const = default;
  };

  PackedStrips(const ConvWeights& source, const Format& format) {
    const int64_t side = format.side;
    const IntegerWeights lists(source,
                               {.width = strip_outputs,
                                .granule = strip_outputs,
                                .words = divide_up(side * side, integer_word_bytes)},
                               format.input_zero_point,
                               {.activation = format.activation, .output = format.output});
    epilogue = lists.panel(0, 0).epilogue;
    epilogue.scales = {};

    const int64_t channels = source.w().shape()[0];
    strips.resize(format.joins_pixels ? joined_period(channels)
                                      : divide_up(channels, strip_outputs));
    for (int64_t output = 0; output < std::ssize(strips) * strip_outputs; ++output) {
      const int64_t channel = output % channels;
      const int64_t entry = channel % strip_outputs;
      const WordPanel panel = lists.panel(0, channel - entry);

      StripWeights& strip = strips[output / strip_outputs];
      const int64_t lane = kernels::interleaved_lane(output % strip_outputs, strip_outputs);
      for (int64_t tap = 0; tap < side * side; ++tap) {
        const auto weight =
            static_cast<int8_t>(panel.words[(tap / 4 * strip_outputs + entry) * 4 + tap % 4]);
        const int64_t row = tap / side;
        (tap % side < 4 ? strip.first_taps[row][lane][tap % side]
                        : strip.fifth_taps[row][lane][StripWeights::fifth_byte_of(output)]) =
            weight;
      }
      strip.bias[lane] = panel.bias[entry];
      strip.factors[lane] = panel.epilogue.scales.factors[entry];
      strip.offsets[lane] = panel.epilogue.scales.offsets[entry];
    }
  }

  std::vector<StripWeights> strips;
  kernels::IntegerEpilogue epilogue;
};

// A task is a band of whole rows of one image.
TaskGrid strip_tasks(const ConvProblem& problem, int threads) {
  const StencilImages images(problem);
  const int64_t row = images.columns.outputs;
  const TaskRules rules = {
      .granule = {row_granules(problem, row), problem.groups, 1},
      .most_pixels = std::min(images.rows.outputs, roll_length(problem)) * row};
  const TaskSpace space = {.pixels = TaskSpace::of(problem).pixels, .groups = problem.groups};
  return largest_tasks(space, rules, [](const TaskSize& /*size*/) { return true; })
      .shared_among(threads);
}

class IntegerStencilPlan final : public ConvPlan {
 public:
  IntegerStencilPlan(const ConvProblem& problem, const ConvWeights& weights, int threads)
      : images_(problem),
        weights_(weights.packed<PackedStrips>(
            {side_of(problem), strip_layout(problem) == StripLayout::joined,
             unsigned_zero_point(problem), problem.epilogue.activation, problem.epilogue.output})),
        kernel_(kernels::table<IntegerStencilKernels>(problem.machine.isa).run),
        patch_{.taps = side_of(problem),
               .rows = {},
               .columns = images_.all_columns(),
               .channels = problem.groups,
               .layout = strip_layout(problem),
               .weights = weights_->strips.data(),
               .period = std::ssize(weights_->strips),
               .input = nullptr,
               .is_signed = problem.input_dtype == DType::int8,
               .fill = static_cast<uint8_t>(problem.fill.code()),
               .result = nullptr,
               .epilogue = weights_->epilogue},
        output_(problem, Lanes::channels),
        tasks_(strip_tasks(problem, threads)),
        threads_(threads) {}

  std::string_view name() const override { return integer_stencil_dot.name; }
  int64_t scratch_bytes() const override { return 0; }

  void run(const ConvOperands& operands, std::byte* /*scratch*/) const override {
    tasks_.run(threads_, [&](const ConvTask& task, int /*worker*/) {
      kernels::IntegerStencilPatch patch = patch_;
      patch.rows = images_.rows_of(task.block);
      patch.input = operands.x + images_.image_start(task.block);
      patch.result = operands.out + images_.first_output(task.block);
      kernel_(patch);
      output_.map_bytes(operands, {task.block, 0, patch.channels});
    });
  }

 private:
  StencilImages images_;
  std::shared_ptr<const PackedStrips> weights_;
  decltype(IntegerStencilKernels::run) kernel_;
  kernels::IntegerStencilPatch patch_;  // What all the tasks share.
  OutputStore output_;
  TaskGrid tasks_;
  int threads_;
};

std::optional<double> strips_cost(const ConvProblem& problem, const ConvWeights& weights) {
  if (!is_quantized(problem.output_dtype()) || !problem.epilogue.suits_integer_kernel() ||
      !problem.machine.has_dot_products ||
      kernels::table<IntegerStencilKernels>(problem.machine.isa).run == nullptr ||
      problem.channel_strides.input != 1 || problem.channel_strides.output != 1 ||
      problem.shuffle.factor > 1 || !StencilImages::suit(problem, side_of(problem)) ||
      !is_symmetric(weights)) {
    return std::nullopt;
  }

  const auto [batch, rows, columns] = StencilImages(problem);
  const int64_t strips = strips_in_row(problem);
  const int64_t rolls = divide_up(rows.outputs, roll_length(problem));

  // In vector operations for one strip: to interleave a row, and to multiply and finish one.
  const Rates& rates = problem.machine.rates;
  const int64_t side = side_of(problem);
  const auto interleavings =
      static_cast<double>(rows.outputs * rows.axis.stride + 2 * side * rolls);
  const double per_strip =
      (4 * interleavings + (side == 3 ? 11 : 30) * static_cast<double>(rows.outputs)) *
      rates.vector_operation;
  return static_cast<double>(batch.outputs) * (static_cast<double>(strips) * per_strip +
                                               static_cast<double>(rolls) * rates.kernel_call) +
         readying_cycles(rates, weights, 2 * problem.taps(), 1);
}

std::unique_ptr<ConvPlan> strips_plan(const ConvProblem& problem, const ConvWeights& weights,
                                      int threads) {
  return std::make_unique<IntegerStencilPlan>(problem, weights, threads);
}

}  // namespace

const ConvAlgorithm integer_stencil_dot = {"integer/stencil/dot", strips_cost, strips_plan};

}  // namespace stridewise
