#include "ops/index/indices.h"

#include <atomic>

#include "ops/compose/loops.h"

namespace stridewise {
namespace {

// Without comparisons, so that any processor can take several at once.
bool are_in_range(const int64_t* indices, int64_t count, int64_t step, uint64_t size) {
  uint64_t signs = 0;
  for (int64_t entry = 0; entry < count; ++entry) {
    const uint64_t index = indices[entry * step];
    signs |= (index + size) | (size - 1 - index);
  }
  return static_cast<int64_t>(signs) >= 0;
}

void check_ranges(const int64_t* indices, int64_t count, int first_axis, const Dims& sizes) {
  constexpr int64_t chunk = 1 << 13;
  const int depth = sizes.size();
  const int64_t tuples = count / depth;
  std::atomic<bool> all_fit = true;
  parallel_for(divide_up(tuples, chunk), threads_for(0.3 * count), [&](int64_t task, int) {
    for (int axis = 0; axis < depth; ++axis) {
      if (!are_in_range(indices + task * chunk * depth + axis,
                        std::min(chunk, tuples - task * chunk), depth, sizes[axis])) {
        all_fit = false;
      }
    }
  });

  for (int64_t entry = 0; !all_fit && entry < count; ++entry) {
    const auto axis = static_cast<int>(entry % depth);
    checked_index(indices[entry], first_axis + axis, sizes[axis]);
  }
}

}  // namespace

int64_t checked_index(int64_t index, int axis, int64_t size) {
  if (index < -size || index >= size) {
    fail("index ", index, " is out of range for axis ", axis, " of size ", size);
  }
  return from_start(index, size);
}

Placeholder dense_integers(Composer& composer, const Placeholder& list, std::string_view name) {
  if (list.dtype != DType::int32 && list.dtype != DType::int64) {
    fail(name, " must have type int32 or int64, got ", list.dtype);
  }
  return composer.dense(list, DType::int64);
}

Placeholder checked_indices(Composer& composer, const Placeholder& indices, int first_axis,
                            const Dims& sizes) {
  const Placeholder list = dense_integers(composer, indices, "indices");
  const auto check = [=, count = list.size()](const Operands& operands) {
    check_ranges(input_as<int64_t>(operands, 0), count, first_axis, sizes);
  };
  if (list.size() > 0) {
    composer.add_step(check, {list}, {});
  }
  return list;
}

Placeholder checked_lengths(Composer& composer, const Placeholder& lengths, int64_t count,
                            int64_t most, std::string_view name) {
  expect_shape(lengths, {count}, name);
  const Placeholder list = dense_integers(composer, lengths, name);
  const auto check = [=, what = std::string(name)](const Operands& operands) {
    for (const int64_t length : std::span(input_as<int64_t>(operands, 0), count)) {
      if (length < 0 || length > most) {
        fail(what, " must be from 0 to ", most, ", got ", length);
      }
    }
  };
  composer.add_step(check, {list}, {});
  return list;
}

void check_element_indices(const Dims& data, const Dims& indices, int axis) {
  bool fits = indices.size() == data.size();
  for (int other = 0; fits && other < data.size(); ++other) {
    fits = other == axis || indices[other] <= data[other];
  }
  if (!fits) {
    fail("indices must have the rank of the data, and be no larger but on axis ", axis,
         "; got shapes ", indices, " and ", data);
  }
}

}  // namespace stridewise
