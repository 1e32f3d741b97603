#include "graph/plan/concatenation.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "core/dtype.h"
#include "ops/elementwise/walk.h"
#include "runtime/memory.h"

namespace stridewise::graph {
namespace {

// Part of the tensor that a storage holds.
struct Region {
  StorageId storage;
  Dims origin;
  Dims shape;
};

// Whether the two step alike through a tensor of the first one's shape.
bool has_strides_of(const TensorSpec& part, const TensorSpec& whole) {
  bool same = part.rank() == whole.rank();
  for (int axis = 0; same && axis < part.rank(); ++axis) {
    same = part.shape[axis] == 1 || part.strides[axis] == whole.strides[axis];
  }
  return same;
}

// Writing in another layout, or in slivers of cache lines, would cost more than the copy does.
bool fits_well(const TensorSpec& part, const TensorSpec& whole, int axis) {
  return !is_packed(part.dtype) &&
         axes_by_stride(part.shape, part.strides) == axes_by_stride(part.shape, whole.strides) &&
         part.shape[axis] * whole.strides[axis] * element_bytes(part.dtype) >= cache_line_bytes;
}

class Nesting {
 public:
  explicit Nesting(const Plan& draft) : draft_(draft), results_(draft.storages.size()) {
    for (const PlannedStep& step : draft.steps) {
      for (const Location& output : step.outputs) {
        if (results_[output.storage] == nullptr &&
            draft.storages[output.storage].value != no_value &&
            element_count(output.spec.shape) > 0) {
          results_[output.storage] = &output.spec;
        }
      }
      if (step.step.joined_axis) {
        nest_parts(step, *step.step.joined_axis);
      }
    }
  }

  ConcatSlots slots() && {
    // Wholes are made after their parts, so going backwards each is settled before it is needed.
    ConcatSlots slots;
    for (auto& [storage, region] : places_) {
      region = outermost(region);
      const ValueId whole = draft_.storages[region.storage].value;
      const TensorSpec& spec = *results_[region.storage];
      const int64_t offset = std::inner_product(region.origin.begin(), region.origin.end(),
                                                spec.strides.begin(), int64_t{0});
      slots.emplace(draft_.storages[storage].value, ConcatSlot{whole, spec, offset});
      slots.emplace(whole, ConcatSlot{whole, spec, 0});
    }
    return slots;
  }

 private:
  Region outermost(Region region) const {
    while (places_.contains(region.storage)) {
      const Region& place = places_.at(region.storage);
      region.storage = place.storage;
      for (int axis = 0; axis < region.origin.size(); ++axis) {
        region.origin[axis] += place.origin[axis];
      }
    }
    return region;
  }

  // Nothing unless `part` is a step's result, or a slice of one along `axis`.
  std::optional<Region> region_of(const Location& part, int axis) const {
    const TensorSpec* const result = results_[part.storage];
    if (result == nullptr || !has_strides_of(part.spec, *result)) {
      return std::nullopt;
    }

    const TensorSpec& source = *result;
    Region region = {part.storage, Dims::repeated(source.rank(), 0), source.shape};
    region.origin[axis] = part.offset / source.strides[axis];
    region.shape[axis] = part.spec.shape[axis];
    const bool is_slice = region.shape == part.spec.shape &&
                          part.offset % source.strides[axis] == 0 &&
                          region.origin[axis] + region.shape[axis] <= source.shape[axis];
    return is_slice ? std::optional(outermost(region)) : std::nullopt;
  }

  static bool continues(const Region& run, const Region& next, int axis) {
    Dims end = run.origin;
    end[axis] += run.shape[axis];
    return next.storage == run.storage && next.origin == end;
  }

  // A storage moves into the output when a run of neighbouring inputs covers it. Those may be the
  // pieces of a Split, or the parts of an earlier concatenation that this one extends.
  void nest_parts(const PlannedStep& step, int axis) {
    const Location& whole = step.outputs[0];
    Dims end = Dims::repeated(whole.spec.rank(), 0);
    std::optional<Region> run;

    for (const Location& input : step.inputs) {
      end[axis] += input.spec.shape[axis];
      const std::optional<Region> region = region_of(input, axis);
      if (run && region && continues(*run, *region, axis)) {
        run->shape[axis] += region->shape[axis];
      } else {
        run = region;
      }

      if (run && run->storage != whole.storage && run->shape == results_[run->storage]->shape &&
          fits_well(*results_[run->storage], whole.spec, axis)) {
        Region place = {whole.storage, end, run->shape};
        place.origin[axis] -= run->shape[axis];
        places_.emplace(run->storage, place);
        run.reset();
      }
    }
  }

  const Plan& draft_;
  std::vector<const TensorSpec*> results_;  // For each storage that a step writes for a value.

  // Where each storage lies in the concatenation that took it first.
  std::map<StorageId, Region, std::greater<>> places_;
};

}  // namespace

ConcatSlots find_concat_slots(const Plan& draft) {
  return Nesting(draft).slots();
}

bool is_joined_already(const PlannedStep& step) {
  if (!step.step.joined_axis) {
    return false;
  }

  const int axis = *step.step.joined_axis;
  const Location& whole = step.outputs[0];
  int64_t offset = whole.offset;
  for (const Location& part : step.inputs) {
    if (part.storage != whole.storage || part.offset != offset) {
      return false;
    }
    offset += part.spec.shape[axis] * whole.spec.strides[axis];
  }
  return true;
}

}  // namespace stridewise::graph
