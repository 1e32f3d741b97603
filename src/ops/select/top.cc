// Once k candidates are known, the worst of them is a bar that few later elements pass. So a line
// is filtered in stretches that double in length, each of which adds about k more candidates, and
// the bar is raised whenever their number has doubled.

#include "ops/select/top.h"

#include <functional>

#include "kernels/select/select.h"
#include "ops/compose/loops.h"
#include "ops/elementwise/plain.h"
#include "ops/index/gather.h"
#include "ops/reduce/reduce.h"
#include "runtime/worker_scratch.h"

namespace stridewise {
namespace {

constexpr int64_t longest_stretch = 2048;

// A line this short is quicker to insert into a sorted list, an element at a time.
constexpr int64_t short_top_line = 128;
constexpr int64_t most_inserted = 16;

template <class T>
struct Ranked {
  T value;
  int64_t index;
};

template <class T, bool TakesLargest>
class TopSearch {
 public:
  static int64_t room_for(int64_t length, int64_t count) {
    return std::min(length, 2 * count + longest_stretch);
  }

  TopSearch(const T* line, int64_t count, Ranked<T>* room)
      : line_(line), count_(count), best_(room), end_(room) {}

  // Leaves the answer at the start of the room.
  void run(int64_t length) {
    if (length <= short_top_line && count_ <= most_inserted) {
      return insert_each(length);
    }
    for (int64_t index = 0; index < count_; ++index) {
      *end_++ = {line_[index], index};
    }
    keep_best();
    for (int64_t start = count_; start < length;) {
      const int64_t stretch =
          std::min({std::max<int64_t>(start, 16), longest_stretch, length - start});
      add_contenders(start, stretch);
      start += stretch;
      if (end_ - best_ >= 2 * count_ || start == length) {
        keep_best();
      }
    }
    std::sort(best_, end_, is_better);
  }

 private:
  static constexpr auto is_better = [](const Ranked<T>& first, const Ranked<T>& second) {
    const auto exceeds = [](T x, T y) { return x > y || (plain::is_nan(x) && !plain::is_nan(y)); };
    const bool is_above = exceeds(first.value, second.value);
    const bool is_below = exceeds(second.value, first.value);
    return is_above == is_below ? first.index < second.index : is_above == TakesLargest;
  };

  void insert_each(int64_t length) {
    for (int64_t index = 0; index < length; ++index) {
      const Ranked<T> next = {line_[index], index};
      const bool is_full = end_ - best_ == count_;
      if (is_full && !is_better(next, end_[-1])) {
        continue;
      }
      Ranked<T>* place = is_full ? end_ - 1 : end_++;
      for (; place != best_ && is_better(next, place[-1]); --place) {
        *place = place[-1];
      }
      *place = next;
    }
  }

  void keep_best() {
    std::nth_element(best_, best_ + count_ - 1, end_, is_better);
    end_ = best_ + count_;
  }

  // NaN on either side passes, and is sorted out later.
  void add_contenders(int64_t start, int64_t stretch) {
    const T bar = best_[count_ - 1].value;
    if constexpr (std::is_same_v<T, float>) {
      int32_t positions[longest_stretch];
      const int64_t found = kernels::table<kernels::SelectKernels>().list_beyond(
          line_ + start, stretch, bar, TakesLargest, positions);
      for (const int32_t position : std::span(positions, found)) {
        *end_++ = {line_[start + position], start + position};
      }
    } else {
      for (int64_t index = start; index < start + stretch; ++index) {
        if (!(TakesLargest ? line_[index] <= bar : line_[index] >= bar)) {
          *end_++ = {line_[index], index};
        }
      }
    }
  }

  const T* line_;
  int64_t count_;
  Ranked<T>* best_;
  Ranked<T>* end_;
};

template <class T, bool TakesLargest>
Computation plan_top(int64_t lines, int64_t length, int64_t count) {
  using Search = TopSearch<T, TakesLargest>;
  const int threads = threads_for(lines * (0.2 * length + 100.0 * count));
  const WorkerScratch rooms(
      threads, byte_count({Search::room_for(length, count), sizeof(Ranked<T>)}, DType::uint8));
  const auto run = [=](const Operands& operands) {
    for_each_item(lines, threads, [&](int64_t line, int worker) {
      auto* best = rooms.share<Ranked<T>>(operands.scratch, worker);
      Search(input_as<T>(operands, 0) + line * length, count, best).run(length);
      std::transform(best, best + count, output_as<T>(operands, 0) + line * count,
                     std::mem_fn(&Ranked<T>::value));
      std::transform(best, best + count, output_as<int64_t>(operands, 1) + line * count,
                     std::mem_fn(&Ranked<T>::index));
    });
  };
  return {run, rooms.bytes()};
}

}  // namespace

TopElements top_elements(Composer& composer, const Placeholder& x, int64_t count,
                         const TopOptions& options) {
  const int axis = normalize_axis(options.axis, x.rank());
  const int64_t length = x.shape[axis];
  if (count < 0 || count > length) {
    fail("k must be from 0 to the size of axis ", axis, ", which is ", length, "; got ", count);
  }

  if (count == 1 && options.takes_largest && x.size() > 0 && !is_packed(x.dtype)) {
    const Placeholder indices =
        composer.temporary(DType::int64, AxisSet::only(axis, x.rank()).collapse(x.shape));
    composer.add_step(ArgReducePlan(x, {axis}, indices), {x}, {indices});
    return {gather_elements(composer, x, indices, axis), indices};
  }

  const Dims order = order_with_last(axis, x.rank());
  const Placeholder lines = composer.dense(x.permute(order), compute_type(x.dtype));
  Dims shape = lines.shape;
  shape.back() = count;
  const Placeholder values = composer.temporary(lines.dtype, shape);
  const Placeholder indices = composer.temporary(DType::int64, shape);
  with_compute_type(lines.dtype, [&]<class T>(T) {
    const auto plan = options.takes_largest ? plan_top<T, true> : plan_top<T, false>;
    composer.add_step(plan(size_of_axes(shape, 0, x.rank() - 1), length, count), {lines},
                      {values, indices});
  });
  return {values.permute(inverse_order(order)), indices.permute(inverse_order(order))};
}

}  // namespace stridewise
