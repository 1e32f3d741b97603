// Each class of each image is a task. Its candidates wait in a heap, since the search usually ends
// long before they would all be sorted, and each meets the boxes kept so far a vector at a time.
//
// Detectors often pass all classes as one, having moved each class's boxes clear of the others'. So
// if many may be kept, the boxes are first cut into *clusters* wherever a vertical line crosses
// none, and each meets only those kept in its own.

#include "ops/select/suppression.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "core/fail.h"
#include "kernels/select/select.h"
#include "runtime/parallel.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

void check_boxes(const View& boxes, const View& scores, const SuppressionOptions& options) {
  if (boxes.dtype() != DType::float32 || scores.dtype() != DType::float32) {
    fail("boxes and scores must be float32, got ", boxes.dtype(), " and ", scores.dtype());
  }
  if (boxes.rank() != 3 || scores.rank() != 3 ||
      boxes.shape() != Dims{scores.shape()[0], scores.shape()[2], 4}) {
    fail("boxes must have shape [images, count, 4] and scores [images, classes, count]; got ",
         boxes.shape(), " and ", scores.shape());
  }
  if (boxes.shape()[1] > std::numeric_limits<int32_t>::max()) {
    fail("an image may have at most 2^31 - 1 boxes, got ", boxes.shape()[1]);
  }
  if (!(options.iou_threshold >= 0 && options.iou_threshold <= 1)) {
    fail("iou_threshold must be from 0 to 1, got ", Scalar(options.iou_threshold));
  }
}

View as_aligned_rows(const View& tensor) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(tensor.data()) % alignof(float) == 0;
  return tensor.is_contiguous() && is_aligned ? tensor : copy(tensor);
}

kernels::Bounds bounds_of(const float* box, BoxFormat format) {
  if (format == BoxFormat::center_and_size) {
    return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
  }
  return {std::min(box[1], box[3]), std::min(box[0], box[2]), std::max(box[1], box[3]),
          std::max(box[0], box[2])};
}

// A larger key is a better candidate. The high half is the score's bits, rearranged so that they
// sort as numbers do, and the low half is the box's number, inverted so that the first wins a tie.
uint64_t rank_key(float score, int32_t box) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);  // Turns -0 into 0.
  const uint32_t order = std::isnan(score) ? 0 : (bits >> 31 != 0 ? ~bits : bits | 1U << 31);
  return uint64_t{order} << 32 | ~static_cast<uint32_t>(box);
}

// One worker's memory, and the search that uses it.
class Suppressor {
 public:
  Suppressor(const SuppressionOptions& options, int64_t count, int64_t most)
      : options_(options),
        most_(most),
        room_(is_clustered() ? count : most),
        candidates_(count),
        keys_(count),
        cluster_starts_(count),
        cluster_sizes_(room_),
        sides_(4 * room_) {}

  // Writes the numbers of the boxes that are kept, and returns how many there are.
  int64_t search(const float* boxes, const float* scores, int32_t* kept) {
    const std::span<const int32_t> candidates = find_candidates(scores);
    std::fill_n(cluster_sizes_.begin(), is_clustered() ? candidates.size() : 1, 0);
    if (is_clustered()) {
      find_clusters(boxes, candidates);
    }
    auto end = std::transform(candidates.begin(), candidates.end(), keys_.begin(),
                              [&](int32_t box) { return rank_key(scores[box], box); });
    std::make_heap(keys_.begin(), end);

    int64_t count = 0;
    for (; end != keys_.begin() && count < most_; --end) {
      const auto box = static_cast<int32_t>(~keys_.front());
      std::pop_heap(keys_.begin(), end);
      if (try_to_keep(bounds_at(boxes, box), cluster_starts_[box])) {
        kept[count++] = box;
      }
    }
    return count;
  }

 private:
  bool is_clustered() const { return most_ > 1024; }

  kernels::Bounds bounds_at(const float* boxes, int32_t box) const {
    return bounds_of(boxes + int64_t{4} * box, options_.format);
  }

  std::span<const int32_t> find_candidates(const float* scores) {
    if (!options_.score_threshold) {
      std::iota(candidates_.begin(), candidates_.end(), 0);
      return candidates_;
    }
    return std::span(candidates_)
        .first(select_.list_above(scores, std::ssize(candidates_), *options_.score_threshold,
                                  candidates_.data()));
  }

  // A cluster's room in the lists starts at the place of its first box, counting from the left.
  void find_clusters(const float* boxes, std::span<const int32_t> candidates) {
    const auto end =
        std::transform(candidates.begin(), candidates.end(), keys_.begin(),
                       [&](int32_t box) { return rank_key(bounds_at(boxes, box).left, box); });
    std::sort(keys_.begin(), end);

    float reach = -std::numeric_limits<float>::infinity();
    int32_t start = 0;
    for (int32_t place = 0; place < std::ssize(candidates); ++place) {
      const auto box = static_cast<int32_t>(~keys_[place]);
      const kernels::Bounds bounds = bounds_at(boxes, box);
      start = bounds.left >= reach ? place : start;
      reach = std::max(reach, bounds.right);
      cluster_starts_[box] = start;
    }
  }

  bool try_to_keep(const kernels::Bounds& box, int32_t cluster) {
    float* const side = sides_.data() + cluster;
    const kernels::BoundsLists lists = {side, side + room_, side + 2 * room_, side + 3 * room_};
    int32_t& size = cluster_sizes_[cluster];
    if (select_.overlaps_any(box, lists, size, options_.iou_threshold)) {
      return false;
    }
    lists.left[size] = box.left;
    lists.top[size] = box.top;
    lists.right[size] = box.right;
    lists.bottom[size++] = box.bottom;
    return true;
  }

  const kernels::SelectKernels& select_ = kernels::table<kernels::SelectKernels>();
  SuppressionOptions options_;
  int64_t most_;
  int64_t room_;  // In each list of sides.
  std::vector<int32_t> candidates_;
  std::vector<uint64_t> keys_;
  std::vector<int32_t> cluster_starts_;  // For each box.
  std::vector<int32_t> cluster_sizes_;   // At each start, how many are kept so far.
  std::vector<float> sides_;
};

}  // namespace

Tensor suppress_boxes(const View& boxes, const View& scores, const SuppressionOptions& options) {
  check_boxes(boxes, scores, options);
  if (scores.size() == 0 || options.most_per_class <= 0) {
    return Tensor::empty({0, 3}, DType::int64);
  }

  const View dense_boxes = as_aligned_rows(boxes);
  const View dense_scores = as_aligned_rows(scores);
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  const int64_t tasks = scores.size() / count;
  const int64_t most = std::min(options.most_per_class, count);

  const int threads = static_cast<int>(std::min<int64_t>(threads_for(2.0 * scores.size()), tasks));
  std::vector<Suppressor> workers(threads, Suppressor(options, count, most));
  const Tensor room = Tensor::empty({tasks, most}, DType::int32);
  auto* const kept = static_cast<int32_t*>(room.data());
  std::vector<int64_t> counts(tasks);
  parallel_for(tasks, threads, [&](int64_t task, int worker) {
    counts[task] = workers[worker].search(
        static_cast<const float*>(dense_boxes.data()) + task / classes * count * 4,
        static_cast<const float*>(dense_scores.data()) + task * count, kept + task * most);
  });

  Tensor result =
      Tensor::empty({std::accumulate(counts.begin(), counts.end(), int64_t{0}), 3}, DType::int64);
  auto* row = static_cast<int64_t*>(result.data());
  for (int64_t task = 0; task < tasks; ++task) {
    for (const int32_t box : std::span(kept + task * most, counts[task])) {
      row = std::ranges::copy(std::array<int64_t, 3>{task / classes, task % classes, box}, row).out;
    }
  }
  return result;
}

}  // namespace stridewise
