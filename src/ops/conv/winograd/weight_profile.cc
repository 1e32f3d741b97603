#include "ops/conv/winograd/weight_profile.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "kernels/winograd/magnitudes.h"
#include "runtime/parallel.h"
#include "stridewise/runtime.h"

namespace stridewise {
namespace {

// Of a trained filter's weights, 4 to 10% are under a sixteenth of what is typical. Pruned and
// block-diagonal layers have half or more.
constexpr float negligible = 1.0F / 16;
constexpr double most_negligible_share = 1.0 / 3;

// With fewer channels, all of a tap's weights can be negligible by chance.
constexpr int64_t fewest_channels_for_a_dead_tap = 8;

// Chance puts about one weight in a million this far under what is negligible, so it counts as
// zero.
constexpr float gap = 0x1p-16F;

// Over all filters, a channel's weakest tap may fall this far under its mean and still be relied
// on.
constexpr float least_tap_share = 1.0F / 8;

// Rounding grows with a kernel's root mean square, which one large weight can dominate. The guard's
// margin covers kernels up to this many times the typical one.
constexpr float covered_kernel = 3;

// Even a channel that no filter reads must not overflow unseen.
constexpr float least_leverage = 0x1p-40F;

// Within these, transformed weights neither overflow nor lose bits.
constexpr float least_scale = 0x1p-100F;
constexpr float most_scale = 0x1p100F;

// Training lets unused filters decay far below the others. Under this they would lose bits too.
constexpr float least_live_mean = 0x1p-112F;

bool is_whole(float weight) {
  return weight == std::trunc(weight);
}

struct Filter {
  bool is_in_range() const { return mean >= least_live_mean && mean <= most_scale; }

  bool has_one_sign() const {
    return std::ranges::none_of(weights, [](float weight) { return weight < 0; }) ||
           std::ranges::none_of(weights, [](float weight) { return weight > 0; });
  }

  std::span<const float> weights;  // `[channel][tap]`
  float mean = 0;                  // Of their magnitudes.
  bool is_zero = false;
  int64_t negligible = 0;
  bool has_dead_tap = false;
};

// One group's filters. Those that are all zero are exact under any transform, and have no say.
class Group {
 public:
  Group(const float* weights, const Dims& shape, Isa isa)
      : kernels_(kernels::table<kernels::MagnitudeKernels>(isa)),
        channels_(shape[1]),
        taps_(shape[2]),
        stripes_(std::clamp<int64_t>(shape[0] * depth() / stripe_weights, 1, most_stripes)),
        filters_(shape[0]),
        sums_(stripes_ * depth()),
        peaks_(stripes_ * depth()),
        gaps_(stripes_ * channels_) {
    for_each_filter([&](Filter& filter, int64_t index, int64_t stripe) {
      filter.weights = std::span(weights + index * depth(), depth());
      const float total = kernels_.total(filter.weights.data(), depth());
      filter.mean = total / static_cast<float>(depth());
      filter.is_zero = total == 0;
      if (filter.is_in_range()) {
        kernels_.accumulate(filter.weights.data(), depth(), 1 / filter.mean,
                            &sums_[stripe * depth()], &peaks_[stripe * depth()]);
      }
    });
    merge_stripes();
    std::erase_if(filters_, std::mem_fn(&Filter::is_zero));
  }

  // Returns the objection, if there is one.
  std::string_view add_to(WeightProfile& profile) {
    if (!std::ranges::all_of(filters_, &Filter::is_in_range)) {
      return "a filter is huge, nearly subnormal or not finite";
    }
    if (2 * std::ranges::count_if(filters_, &Filter::has_one_sign) > std::ssize(filters_)) {
      return "most filters have weights of one sign";
    }

    const std::vector<float> floors = add_channels_to(profile);
    for_each_filter([&](Filter& filter, int64_t /*index*/, int64_t stripe) {
      filter.negligible =
          kernels_.count_under(filter.weights.data(), depth(), 1 / filter.mean, floors.data());
      filter.has_dead_tap = has_dead_tap(filter, floors);
      count_gaps(filter, floors, &gaps_[stripe * channels_]);
    });

    for (const Filter& filter : filters_) {
      if (filter.has_dead_tap) {
        return "a filter has a tap that is zero throughout";
      }

      // One is spared for the sake of short filters.
      const auto count = static_cast<double>(filter.negligible);
      if (count > most_negligible_share * static_cast<double>(depth()) + 1) {
        return "much of a filter is zero";
      }
      profile.negligible_share += count / static_cast<double>(depth());
      profile.scale = std::max(profile.scale, filter.mean);
    }
    return discount_uneven_channels(std::span(profile.typical).last(channels_),
                                    std::span(profile.leverage).last(channels_));
  }

 private:
  // A task takes a *stripe* of filters. The shape alone fixes them, and so the order of the sums.
  static constexpr int64_t stripe_weights = 32 << 10;
  static constexpr int64_t most_stripes = 8;

  int64_t depth() const { return channels_ * taps_; }

  void for_each_filter(FunctionRef<void(Filter&, int64_t index, int64_t stripe)> visit) {
    const int64_t count = std::ssize(filters_);
    parallel_for(stripes_, num_threads(), [&](int64_t stripe, int /*worker*/) {
      const int64_t end = (stripe + 1) * count / stripes_;
      for (int64_t index = stripe * count / stripes_; index < end; ++index) {
        visit(filters_[index], index, stripe);
      }
    });
  }

  void merge_stripes() {
    for (int64_t first = depth(); first < stripes_ * depth(); first += depth()) {
      for (int64_t index = 0; index < depth(); ++index) {
        sums_[index] += sums_[first + index];
        peaks_[index] = std::max(peaks_[index], peaks_[first + index]);
      }
    }
    sums_.resize(depth());
  }

  // Large filters have the say in what is typical, because dead ones hold only noise. Returns, for
  // each weight of a filter, the relative magnitude under which it is negligible.
  std::vector<float> add_channels_to(WeightProfile& profile) const {
    const double all = std::accumulate(sums_.begin(), sums_.end(), 0.0);
    const double to_relative = all > 0 ? static_cast<double>(channels_) / all : 0;

    const float covered_peak = covered_kernel * std::sqrt(static_cast<float>(taps_));

    std::vector<float> floors;
    for (int64_t first = 0; first < depth(); first += taps_) {
      const auto sums = sums_.begin() + first;
      const auto peaks = peaks_.begin() + first;
      const auto typical =
          static_cast<float>(std::accumulate(sums, sums + taps_, 0.0) * to_relative);
      const float peak = *std::max_element(peaks, peaks + taps_);

      profile.typical.push_back(typical);
      profile.leverage.push_back(std::max({typical, peak / covered_peak, least_leverage}));
      floors.insert(floors.end(), taps_, typical * negligible);
    }
    return floors;
  }

  bool has_dead_tap(const Filter& filter, const std::vector<float>& floors) const {
    const float to_floor = channels_ >= fewest_channels_for_a_dead_tap ? filter.mean : 0;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      int64_t index = tap;
      while (index < depth() && std::abs(filter.weights[index]) <= floors[index] * to_floor) {
        index += taps_;
      }
      if (index >= depth()) {
        return true;
      }
    }
    return false;
  }

  // A *gap* is a zero in a channel that the filter reads at some other tap.
  void count_gaps(const Filter& filter, const std::vector<float>& floors, int64_t* gaps) const {
    const float* const weights = filter.weights.data();
    if (kernels_.count_under(weights, depth(), 1 / filter.mean / gap, floors.data()) == 0) {
      return;
    }
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const float floor = floors[channel * taps_] * filter.mean;
      int64_t zeros = 0;
      bool is_read = false;
      for (const float weight : filter.weights.subspan(channel * taps_, taps_)) {
        zeros += std::abs(weight) < floor * gap ? 1 : 0;
        is_read = is_read || std::abs(weight) >= floor;
      }
      gaps[channel] += is_read ? zeros : 0;
    }
  }

  // Quantising or pruning leaves gaps in all channels alike, and by chance. A mask leaves them in a
  // pattern, which the data may share.
  std::vector<bool> have_many_gaps() const {
    std::vector<int64_t> gaps(channels_);
    for (int64_t index = 0; index < std::ssize(gaps_); ++index) {
      gaps[index % channels_] += gaps_[index];
    }
    std::vector<int64_t> sorted = gaps;
    std::ranges::sort(sorted);

    std::vector<bool> verdicts(channels_);
    for (int64_t channel = 0; channel < channels_; ++channel) {
      verdicts[channel] = gaps[channel] > 4 * sorted[channels_ / 8];
    }
    return verdicts;
  }

  // An *uneven* channel has taps that count for little, in some filters or in all, as where a 1x1
  // branch was merged into a 3x3. Its inputs spoil a tile, but a window cannot rely on them.
  std::string_view discount_uneven_channels(std::span<float> typical,
                                            std::span<float> leverage) const {
    std::vector<bool> is_uneven = have_many_gaps();
    float count = 0;
    float lost = 0;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const std::span sums = std::span(sums_).subspan(channel * taps_, taps_);
      const float mean = std::reduce(sums.begin(), sums.end()) / static_cast<float>(taps_);
      const float weakest = std::ranges::min(sums);
      if (weakest == 0 && typical[channel] >= negligible) {
        return "a channel has a tap that is zero throughout";
      }
      is_uneven[channel] = is_uneven[channel] || weakest < least_tap_share * mean;
      count += is_uneven[channel] && typical[channel] >= negligible ? 1 : 0;
      lost += is_uneven[channel] ? typical[channel] : 0;
    }

    // They leave the totals too, so the peak must stand for the errors of them all.
    for (int64_t channel = 0; channel < channels_; ++channel) {
      if (is_uneven[channel]) {
        typical[channel] = 0;
        leverage[channel] *= std::sqrt(std::max(count, 1.0F));
      }
    }
    return 2 * lost > static_cast<float>(channels_) ? "most channels have taps that hardly count"
                                                    : std::string_view();
  }

  const kernels::MagnitudeKernels& kernels_;
  int64_t channels_;
  int64_t taps_;
  int64_t stripes_;
  std::vector<Filter> filters_;

  // Over the filters: the sum of each weight's magnitudes, and the largest relative one.
  std::vector<float> sums_;
  std::vector<float> peaks_;

  std::vector<int64_t> gaps_;  // `[stripe][channel]`
};

}  // namespace

WeightProfile::WeightProfile(const ConvWeights& weights, const Format& format) {
  const int64_t filters = weights.w().shape()[0];
  const View dense = weights.dense_floats().reshape({filters, weights.w().shape()[1], -1});
  const auto* first = static_cast<const float*>(dense.data());

  // A residual branch often starts out as zeros. Those are exact under any transform, so that the
  // guard has only to keep its inputs finite.
  if (std::all_of(first, first + dense.size(), std::logical_not())) {
    typical = leverage = std::vector<float>(format.groups * dense.shape()[1], 1);
    scale = 1;
    return;
  }
  if (std::all_of(first, first + dense.size(), is_whole)) {
    objection = "the weights are whole numbers";
  }

  Dims shape = dense.shape();
  shape[0] /= format.groups;
  for (int64_t group = 0; group < format.groups && objection.empty(); ++group) {
    const float* const own = first + group * dense.size() / format.groups;
    objection = Group(own, shape, format.isa).add_to(*this);
  }
  if (objection.empty() && scale < least_scale) {
    objection = "the weights are nearly subnormal";
  }
  negligible_share /= static_cast<double>(filters);
}

}  // namespace stridewise
