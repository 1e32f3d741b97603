#include <algorithm>
#include <array>
#include <vector>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/dtype.h"
#include "ops/bands/chain.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/worker_scratch.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

int64_t byte_offset(const TensorSpec& whole, int64_t image, int64_t row) {
  return (image * whole.used_stride(0) + row * whole.used_stride(2)) * element_bytes(whole.dtype);
}

class BandsPlan final : public ConvPlan {
 public:
  BandsPlan(Chain chain, int64_t bands);

  std::string_view name() const override { return "bands"; }
  int64_t scratch_bytes() const override { return workers().bytes(); }

  void run(const ConvOperands& operands, std::byte* scratch) const override {
    const int64_t bands = std::ssize(bands_);
    parallel_for(
        layers_.back().specs.out.shape[0] * bands, threads_, [&](int64_t task, int worker) {
          run_band(task / bands, bands_[task % bands], operands, workers().share(scratch, worker));
        });
  }

 private:
  struct PlannedBand {
    int64_t first_input_row;
    Band::Rows output;
    std::array<const ConvPlan*, longest_chain> stages;
  };

  // Most bands differ only in where they lie, and share these.
  struct Stage {
    size_t layer;
    LayerPart part;
    std::shared_ptr<const ConvPlan> plan;
  };

  // A worker's scratch holds two tensors, which take turns as input and output, and then what the
  // stages need.
  WorkerScratch workers() const {
    return {threads_, held_bytes_[0] + held_bytes_[1] + stage_bytes_};
  }

  const ConvPlan* plan_stage(size_t layer, const LayerPart& part);
  void run_band(int64_t image, const PlannedBand& band, const ConvOperands& operands,
                std::byte* scratch) const;

  std::vector<RowLayer> layers_;
  std::vector<Stage> stages_;
  std::vector<PlannedBand> bands_;
  int threads_;
  int64_t held_bytes_[2] = {};
  int64_t stage_bytes_ = 0;
};

BandsPlan::BandsPlan(Chain chain, int64_t bands)
    : layers_(chain.begin(), chain.end()),
      threads_(static_cast<int>(
          std::min<int64_t>(num_threads(), chain.back().specs.out.shape[0] * bands))) {
  const ThreadLimit one_per_band(1);
  bands_.reserve(bands);
  stages_.reserve(3 * chain.size());  // The first band's, the last's, and the others'.
  for (int64_t index = 0; index < bands; ++index) {
    const Band band(chain, index, bands);
    bands_.push_back({band.input(0).first, band.output(chain.size() - 1), {}});
    for (size_t layer = 0; layer < chain.size(); ++layer) {
      bands_.back().stages[layer] = plan_stage(layer, band.part(layer));
    }
  }
}

const ConvPlan* BandsPlan::plan_stage(size_t layer, const LayerPart& part) {
  for (const Stage& stage : stages_) {
    if (stage.layer == layer && stage.part == part) {
      return stage.plan.get();
    }
  }

  const auto make_room = [](int64_t& room, int64_t bytes) {
    room = std::max(room, round_up(bytes, cache_line_bytes));
  };
  stages_.push_back({layer, part, layers_[layer].plan(part)});
  make_room(stage_bytes_, stages_.back().plan->scratch_bytes());
  if (layer + 1 < layers_.size()) {
    make_room(held_bytes_[layer % 2], byte_count(part.specs.out.shape, part.specs.out.dtype));
  }
  return stages_.back().plan.get();
}

void BandsPlan::run_band(int64_t image, const PlannedBand& band, const ConvOperands& operands,
                         std::byte* scratch) const {
  std::byte* const held[] = {scratch, scratch + held_bytes_[0]};
  std::byte* const stage_scratch = held[1] + held_bytes_[1];

  const std::byte* x =
      operands.x + byte_offset(layers_.front().specs.x, image, band.first_input_row);
  for (size_t index = 0; index + 1 < layers_.size(); ++index) {
    band.stages[index]->run({x, held[index % 2], nullptr}, stage_scratch);
    x = held[index % 2];
  }

  const ConvSpecs& last = layers_.back().specs;
  const int64_t row = band.output.first;
  band.stages[layers_.size() - 1]->run(
      {x, operands.out + byte_offset(last.out, image, row),
       last.residual ? operands.residual + byte_offset(*last.residual, image, row) : nullptr},
      stage_scratch);

  if (operands.neighbours.listener != nullptr) {
    const Dims& shape = last.out.shape;
    const int64_t row_pixels = element_count({shape.begin() + 3, shape.end()});
    (*operands.neighbours.listener)(
        {(image * shape[2] + row) * row_pixels, band.output.count * row_pixels, 0, shape[1]});
  }
}

}  // namespace

std::unique_ptr<ConvPlan> plan_bands(Chain chain, int64_t bands) {
  STRIDEWISE_DCHECK(!chain.empty() && bands > 0 && bands <= chain.back().specs.out.shape[2]);
  return std::make_unique<BandsPlan>(chain, bands);
}

}  // namespace stridewise
