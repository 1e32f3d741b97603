#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/bands/chain.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

struct RowRange {
  int64_t first;
  int64_t count;
};

// One image's worth of `count` rows, where they lie in the whole tensor.
TensorSpec part_of(TensorSpec whole, int64_t count) {
  whole.shape[0] = 1;
  whole.shape[2] = count;
  return whole;
}

// The same in scratch memory.
TensorSpec held_part_of(const TensorSpec& whole, int64_t count) {
  return TensorSpec::dense(whole.dtype, part_of(whole, count).shape,
                           layout_like(whole.shape, whole.strides));
}

int64_t byte_offset(const TensorSpec& whole, int64_t image, int64_t row) {
  return (image * whole.used_stride(0) + row * whole.used_stride(2)) * element_bytes(whole.dtype);
}

class BandsPlan final : public ConvPlan {
 public:
  BandsPlan(Chain chain, int64_t bands);

  std::string_view name() const override { return "bands"; }
  int64_t scratch_bytes() const override { return threads_ * worker_bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    const int64_t bands = std::ssize(bands_);
    parallel_for(
        layers_.back().specs.out.shape[0] * bands, threads_, [&](int64_t task, int worker) {
          run_band(task / bands, bands_[task % bands], operands, scratch + worker * worker_bytes());
        });
  }

 private:
  struct Band {
    int64_t first_input_row;
    int64_t first_output_row;
    std::vector<const ConvPlan*> stages;
  };

  // Most bands differ only in where they lie, and share these.
  struct Stage {
    size_t layer;
    ConvSpecs specs;
    Padding padding;
    std::shared_ptr<const ConvPlan> plan;
  };

  // A worker's scratch holds two tensors, which take turns as input and output, and then what the
  // stages need.
  int64_t worker_bytes() const { return held_bytes_[0] + held_bytes_[1] + stage_bytes_; }

  Band plan_band(RowRange output);
  const ConvPlan* plan_stage(size_t layer, const ConvSpecs& specs, const Padding& padding);
  void run_band(int64_t image, const Band& band, const ConvOperands& operands,
                std::byte* scratch) const;

  std::vector<RowLayer> layers_;
  std::vector<Stage> stages_;
  std::vector<Band> bands_;
  int threads_;
  int64_t held_bytes_[2] = {};
  int64_t stage_bytes_ = 0;
};

BandsPlan::BandsPlan(Chain chain, int64_t bands)
    : layers_(chain.begin(), chain.end()),
      threads_(static_cast<int>(
          std::min<int64_t>(num_threads(), chain.back().specs.out.shape[0] * bands))) {
  const ThreadLimit one_per_band(1);
  const int64_t rows = chain.back().specs.out.shape[2];
  for (int64_t band = 0, first = 0; band < bands; ++band) {
    const auto end = static_cast<int64_t>(Wide{rows} * (band + 1) / bands);
    bands_.push_back(plan_band({first, end - first}));
    first = end;
  }
}

// Works backwards, since a layer must give the rows that the next one reads.
BandsPlan::Band BandsPlan::plan_band(RowRange output) {
  Band band = {0, output.first, std::vector<const ConvPlan*>(layers_.size())};
  for (size_t index = layers_.size(); index-- > 0;) {
    const Axis& axis = layers_[index].rows;
    const int64_t start = axis.position(output.first, 0) - axis.padding.before;
    const int64_t end = start + axis.position(output.count - 1, axis.kernel - 1) + 1;
    const Padding padding = {std::max<int64_t>(-start, 0), std::max<int64_t>(end - axis.size, 0)};
    const RowRange input = {start + padding.before, end - start - padding.before - padding.after};

    const auto& [x, out, residual] = layers_[index].specs;
    const bool is_last = index + 1 == layers_.size();
    const ConvSpecs specs = {
        index == 0 ? part_of(x, input.count) : held_part_of(x, input.count),
        is_last ? part_of(out, output.count) : held_part_of(out, output.count),
        residual ? std::optional(part_of(*residual, output.count)) : std::nullopt};
    if (!is_last) {
      int64_t& held = held_bytes_[index % 2];
      held = std::max(held, round_up(byte_count(specs.out.shape, out.dtype), cache_line_bytes));
    }

    band.stages[index] = plan_stage(index, specs, padding);
    band.first_input_row = input.first;
    output = input;
  }
  return band;
}

const ConvPlan* BandsPlan::plan_stage(size_t layer, const ConvSpecs& specs,
                                      const Padding& padding) {
  for (const Stage& stage : stages_) {
    if (stage.layer == layer && stage.specs == specs && stage.padding == padding) {
      return stage.plan.get();
    }
  }

  stages_.push_back({layer, specs, padding, layers_[layer].plan(specs, padding)});
  const ConvPlan* plan = stages_.back().plan.get();
  stage_bytes_ = std::max(stage_bytes_, round_up(plan->scratch_bytes(), cache_line_bytes));
  return plan;
}

void BandsPlan::run_band(int64_t image, const Band& band, const ConvOperands& operands,
                         std::byte* scratch) const {
  std::byte* const held[] = {scratch, scratch + held_bytes_[0]};
  std::byte* const stage_scratch = held[1] + held_bytes_[1];

  const std::byte* x =
      operands.x + byte_offset(layers_.front().specs.x, image, band.first_input_row);
  for (size_t index = 0; index + 1 < band.stages.size(); ++index) {
    band.stages[index]->run({x, held[index % 2], nullptr}, stage_scratch);
    x = held[index % 2];
  }

  const ConvSpecs& last = layers_.back().specs;
  const int64_t row = band.first_output_row;
  band.stages.back()->run(
      {x, operands.out + byte_offset(last.out, image, row),
       last.residual ? operands.residual + byte_offset(*last.residual, image, row) : nullptr},
      stage_scratch);
}

}  // namespace

std::unique_ptr<ConvPlan> plan_bands(Chain chain, int64_t bands) {
  return std::make_unique<BandsPlan>(chain, bands);
}

}  // namespace stridewise
