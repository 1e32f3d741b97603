#include "ops/conv/direct/rounded_planes.h"

#include <algorithm>
#include <vector>

#include "core/shape.h"
#include "kernels/gemm/float.h"
#include "kernels/map/convert.h"
#include "ops/conv/direct/rounded.h"
#include "ops/conv/tiling/driver.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr InputFormat float_planes = {.is_planar = true};

// Which input each step of the depth reads.
struct Pairing {
  static Pairing of(const ConvProblem& problem) {
    return {problem.channels, problem.taps(), problem.axes.back().axis.kernel};
  }

  bool operator==(const Pairing&) const = default;

  int64_t whole_pairs() const { return channels / 2; }
  int64_t planes() const { return whole_pairs() + 2; }
  int64_t depth() const { return whole_pairs() * taps + taps / row_taps * divide_up(row_taps, 2); }

  // Calls `visit(plane, tap, first, second)` for each step. The last two are its weights, counted
  // as `[channel][tap]`, or -1 for a zero.
  template <class Visit>
  void for_each_step(const Visit& visit) const {
    for (int64_t plane = 0; plane < whole_pairs(); ++plane) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        visit(plane, tap, 2 * plane * taps + tap, (2 * plane + 1) * taps + tap);
      }
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (tap % row_taps % 2 == 0) {
        const bool is_alone = tap % row_taps + 1 == row_taps;
        const int64_t first = (channels - 1) * taps + tap;
        visit(whole_pairs() + (is_alone ? 1 : 0), tap, first, is_alone ? -1 : first + 1);
      }
    }
  }

  int64_t channels;
  int64_t taps;
  int64_t row_taps;
};

struct PairedWeights {
  struct Format {
    PanelFormat panels;
    Pairing pairing;

    bool operator==(const Format&) const = default;
  };

  PairedWeights(const ConvWeights& source, const Format& format)
      : panels(in_steps(source.w().read(), format.pairing), source.bias(), format.panels) {}

  static Tensor in_steps(const View& w, const Pairing& pairing) {
    const Tensor dense = copy(w).reshape({w.shape()[0], -1});
    Tensor steps = Tensor::full({w.shape()[0], 2 * pairing.depth()}, 0);
    int64_t column = 0;
    pairing.for_each_step([&](int64_t /*plane*/, int64_t /*tap*/, int64_t first, int64_t second) {
      for (const int64_t weight : {first, second}) {
        if (weight >= 0) {
          copy_into(steps.slice(1, {column, column + 1}), dense.slice(1, {weight, weight + 1}));
        }
        ++column;
      }
    });
    return steps;
  }

  PackedPanels panels;
};

Schedule planes_schedule(const ConvProblem& problem, int threads) {
  const Rates& rates = problem.machine.rates;
  const PanelFormat format = rounded_panels(problem);
  const Pairing pairing = Pairing::of(problem);
  const double per_vector =
      static_cast<double>(pairing.depth()) *
          (format.width == format.granule ? rates.narrow_multiply_add : rates.multiply_add) +
      rates.vector_store;

  const auto estimate = [&](const TaskSize& size) {
    const double words =
        InputGather::input_pixels(problem, size.extents) * static_cast<double>(pairing.planes());
    const int64_t vectors = element_count(size.extents) * divide_up(size.filters, format.granule);
    const double cycles =
        words / static_cast<double>(format.granule) * 2 * rates.vector_operation +
        static_cast<double>(vectors) * per_vector +
        static_cast<double>(divide_up(size.filters, format.width)) * rates.kernel_call;
    return InputGather::cost(problem, float_planes, size.extents, problem.channels) +
           TaskCost{cycles, words * float_bytes} + OutputStore::cost(problem, Lanes::filters, size);
  };
  return quickest_tasks(
      TaskSpace::of(problem),
      {.granule = {row_granules(problem), 1, format.width}, .joins_groups = false},
      {problem.machine.resident_bytes()}, threads, estimate);
}

// The workspace holds the planes of words, each laid out like a gathered plane.
class RoundedPlanesPlan final : public TiledPlan {
 public:
  RoundedPlanesPlan(const ConvProblem& problem, const ConvWeights& weights, int threads);

 private:
  void compute(const ConvTask& task, const ConvOperands& operands,
               const TaskScratch& scratch) const override;
  void make_words(const float* planes, int32_t* words) const;

  Pairing pairing_ = Pairing::of(problem());
  PanelFormat format_ = rounded_panels(problem());
  std::shared_ptr<const PairedWeights> weights_;

  const Dims& extents_ = task_size().extents;
  int64_t plane_stride_ = input().strides().back();
  Dims sum_strides_ = scratch_strides(extents_, format_.width, Lanes::filters);
  OffsetTable input_lines_ = offset_table(extents_, input().strides(), extents_.size());
  OffsetTable sum_lines_ = offset_table(extents_, sum_strides_, extents_.size());
  OffsetTable output_lines_ = offset_table(extents_, output().strides(), extents_.size());
  std::vector<int64_t> depth_offsets_;
};

RoundedPlanesPlan::RoundedPlanesPlan(const ConvProblem& problem, const ConvWeights& weights,
                                     int threads)
    : TiledPlan(
          rounded_planes.name, problem,
          {planes_schedule(problem, threads).tasks, Lanes::filters, float_planes, problem.channels},
          threads),
      weights_(weights.packed<PairedWeights>({format_, pairing_})) {
  const std::vector<int64_t> taps = input().tap_offsets();
  pairing_.for_each_step([&](int64_t plane, int64_t tap, int64_t /*first*/, int64_t /*second*/) {
    depth_offsets_.push_back(plane * plane_stride_ + taps[tap]);
  });
  reserve_scratch(pairing_.planes() * plane_stride_ * float_bytes,
                  element_count(extents_) * format_.width);
}

void RoundedPlanesPlan::make_words(const float* planes, int32_t* words) const {
  const auto add_plane = [&](const float* first, const float* second) {
    kernels::table<kernels::ConvertKernels>(problem().machine.isa)
        .round_pairs(first, second, words, plane_stride_);
    words += plane_stride_;
  };
  for (int64_t pair = 0; pair < pairing_.whole_pairs(); ++pair, planes += 2 * plane_stride_) {
    add_plane(planes, planes + plane_stride_);
  }
  add_plane(planes, planes + 1);
  add_plane(planes, nullptr);
}

void RoundedPlanesPlan::compute(const ConvTask& task, const ConvOperands& operands,
                                const TaskScratch& scratch) const {
  input().gather(operands.x, task.block, task.first_group * problem().channels, problem().channels,
                 scratch.input);
  make_words(reinterpret_cast<const float*>(scratch.input),
             reinterpret_cast<int32_t*>(scratch.workspace));

  kernels::GemmPanel panel = {.input = scratch.workspace,
                              .line_offsets = input_lines_.data(),
                              .lines = element_count(task.block.count),
                              .line_pixels = 1,
                              .depth_offsets = depth_offsets_.data(),
                              .depth = std::ssize(depth_offsets_),
                              .is_depth_contiguous = false};
  for (int64_t filter = 0; filter < task.filters; filter += format_.width) {
    panel.filters = std::min(format_.width, task.filters - filter);
    panel.weights = weights_->panels.words(task.first_group, task.first_filter + filter, 0);
    panel.next_weights = panel.weights;
    panel.bias = weights_->panels.bias(task.first_group, task.first_filter + filter);
    deliver({task.block, patch_of(task).first_filter + filter, panel.filters}, sum_strides_,
            operands, scratch, [&](const OutputTarget& target, const Dims& /*strides*/) {
              const bool is_staged = target.data == scratch.sums;
              panel.result = {target.floats(), (is_staged ? sum_lines_ : output_lines_).data(), 1};
              panel.epilogue = target.epilogue;
              kernels::table<kernels::GemmKernels>(problem().machine.isa)
                  .bfloat16_dot_across_filters.run(panel);
            });
  }
}

// A row's taps must be neighbours, and the sum short enough for one pass. A single channel is often
// a signal under a bank of filters, whose quiet bands would drown in the rounding of its loud ones.
std::optional<double> planes_cost(const ConvProblem& problem, const ConvWeights& /*weights*/) {
  constexpr int64_t most_planes = 7;
  constexpr int64_t most_taps = 256;
  const Axis& last = problem.axes.back().axis;
  if (!problem.may_round || !problem.machine.rounds_activations() || problem.channels % 2 == 0 ||
      problem.channels == 1 || problem.channels > most_planes || problem.taps() > most_taps ||
      last.kernel == 1 || !reads_every_position(last, last.stride)) {
    return std::nullopt;
  }
  return planes_schedule(problem, 1).cycles;
}

std::unique_ptr<ConvPlan> planes_plan(const ConvProblem& problem, const ConvWeights& weights,
                                      int threads) {
  return std::make_unique<RoundedPlanesPlan>(problem, weights, threads);
}

}  // namespace

const ConvAlgorithm rounded_planes = {"bfloat16/planes", planes_cost, planes_plan};

}  // namespace stridewise
