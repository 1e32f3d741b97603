#include "ops/gemm/integer_panels.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/shape.h"
#include "kernels/map/convert.h"
#include "runtime/parallel.h"
#include "stridewise/copy.h"

namespace stridewise {
namespace {

constexpr int64_t widest_word_panel = 64;
constexpr int64_t staged_steps = 64;

// Enough that threads seldom write to the same cache line of a panel.
constexpr int64_t columns_per_task = 64;

// Flipping the top bit turns int8 into uint8, 128 higher.
uint8_t sign_flip(DType dtype) {
  return dtype == DType::int8 ? 0x80 : 0;
}

View contiguous(const View& view) {
  return view.is_contiguous() ? view : copy(view);
}

// Writes a column's words down one lane of a panel.
void write_lane(const void* words, int64_t count, std::byte* panel, int64_t width, int64_t lane) {
  for (int64_t word = 0; word < count; ++word) {
    std::memcpy(panel + (word * width + lane) * integer_word_bytes,
                static_cast<const std::byte*>(words) + word * integer_word_bytes,
                integer_word_bytes);
  }
}

}  // namespace

// One worker's room for a column on its way.
template <class Element>
struct PackedWords::ColumnStages {
  ColumnStages(int64_t depth, const WordFormat& format)
      : centered(depth),
        transformed(format.transform != nullptr ? format.places.size() : 0),
        elements(format.words * integer_word_bytes / sizeof(Element)) {}

  // From `centered` to `elements`.
  void arrange(const WordFormat& format) {
    if (format.transform != nullptr) {
      format.transform(centered, transformed);
    }

    // Pointers of their own, since a store of bytes might change the vectors.
    const int16_t* value = (format.transform != nullptr ? transformed : centered).data();
    Element* const first = elements.data();
    if (format.places.empty()) {
      std::transform(value, value + centered.size(), first,
                     [](int16_t wide) { return static_cast<Element>(wide); });
    }
    for (const int64_t place : format.places) {
      first[place] = static_cast<Element>(*value++);
    }
  }

  std::vector<int16_t> centered;
  std::vector<int16_t> transformed;
  std::vector<Element> elements;
};

ValueRange::ValueRange(const IntegerColumns& source) {
  const View dense = contiguous(source.elements);
  const int64_t depth = dense.size() / dense.shape()[0];
  const uint8_t flip = sign_flip(dense.dtype());

  const auto* column = static_cast<const uint8_t*>(dense.data());
  for (const int64_t zero_point : source.zero_points) {
    const auto middle = static_cast<uint8_t>(zero_point + flip);
    uint8_t least = middle;
    uint8_t most = middle;
    int64_t magnitudes = 0;
    for (const uint8_t element : std::span(column, depth)) {
      const auto code = static_cast<uint8_t>(element ^ flip);
      magnitudes += static_cast<uint8_t>(std::max(code, middle) - std::min(code, middle));
      least = std::min(least, code);
      most = std::max(most, code);
    }
    lowest = std::min<int64_t>(lowest, least - middle);
    highest = std::max<int64_t>(highest, most - middle);
    mean_magnitude += static_cast<double>(magnitudes) / static_cast<double>(dense.size());
    column += depth;
  }
}

bool ValueRange::is_small() const {
  return std::max(-lowest, highest) <= kernels::IntegerGemmKernels::largest_small_weight;
}

// A panel's largest pair is about seven times the mean weight. With the zero point, that must leave
// half of int16 for the input itself.
bool ValueRange::suits_short_sums(int32_t input_zero_point) const {
  return fits_int8() && (is_small() || 7 * mean_magnitude * input_zero_point <= INT16_MAX / 2.0);
}

PackedWords::PackedWords(const IntegerColumns& source, const WordFormat& format)
    : format_(format),
      zero_points_(source.zero_points),
      group_columns_(source.elements.shape()[0] / format.groups),
      padded_columns_(round_up(group_columns_, format.granule)),
      totals_(format.groups * padded_columns_),
      panels_(byte_count({entries(), format.words}, DType::int32)) {
  STRIDEWISE_DCHECK(std::ssize(source.zero_points) == source.elements.shape()[0]);
  STRIDEWISE_DCHECK(format.width % format.granule == 0);
  std::fill_n(panels_.data(), entries() * format.words * integer_word_bytes, std::byte{0});
  if (format.dtype == DType::int16) {
    pack<int16_t>(source, format);
  } else {
    pack<int8_t>(source, format);
  }
  if (format.measures != nullptr) {
    measure_panels();
  }
}

void PackedWords::measure_panels() {
  norms_.resize(entries() / format_.granule);
  for (int64_t entry = 0; entry < entries(); entry += lane_of(entry).width) {
    norms_[entry / format_.granule] = format_.measures->weights(
        panel(entry), format_.words / kernels::short_step_words, lane_of(entry).width);
  }
}

int64_t PackedWords::entry_of(int64_t number) const {
  const int64_t column = number % group_columns_;
  const int64_t width = format_.width;
  const int64_t place = column % width;
  const int64_t lane = format_.shuffles_blocks ? kernels::interleaved_lane(place, width) : place;
  return panel_entry(number / group_columns_, column - place) + lane;
}

PackedWords::Lane PackedWords::lane_of(int64_t entry) const {
  const int64_t lane = entry % padded_columns_ % format_.width;
  const int64_t first = entry % padded_columns_ - lane;
  return {panels_.data() + (entry - lane) * format_.words * integer_word_bytes,
          std::min(format_.width, padded_columns_ - first), lane};
}

void PackedWords::unpack(const MutableView& elements) const {
  const Tensor dense = Tensor::empty(elements.shape(), elements.dtype());
  const int64_t columns = dense.shape()[0];
  const int64_t depth = dense.size() / columns;
  for (int64_t number = 0; number < columns; ++number) {
    const std::span column(static_cast<uint8_t*>(dense.data()) + number * depth, depth);
    format_.dtype == DType::int16 ? unpack_column<int16_t>(number, column)
                                  : unpack_column<int8_t>(number, column);
  }
  copy_into(elements, dense);
}

template <class Element>
void PackedWords::unpack_column(int64_t number, std::span<uint8_t> column) const {
  constexpr int64_t per_word = integer_word_bytes / sizeof(Element);
  const Lane lane = lane_of(entry_of(number));
  const auto* const values = reinterpret_cast<const Element*>(lane.panel) + lane.number * per_word;
  for (int64_t step = 0; step < std::ssize(column); ++step) {
    const int64_t place = format_.places.empty() ? step : format_.places[step];
    const Element value = values[place / per_word * per_word * lane.width + place % per_word];
    column[step] = static_cast<uint8_t>(value + zero_points_[number]);
  }
}

template <class Element>
void PackedWords::pack(const IntegerColumns& source, const WordFormat& format) {
  const View dense = contiguous(source.elements);
  const int64_t columns = dense.shape()[0];
  const int64_t depth = dense.size() / columns;

  const auto pack_column = [&](int64_t number, ColumnStages<Element>& stages) {
    kernels::table<kernels::ConvertKernels>().center_to_int16(
        dense.dtype(), static_cast<const std::byte*>(dense.data()) + number * depth,
        static_cast<int32_t>(source.zero_points[number]), stages.centered.data(), depth);
    stages.arrange(format);

    const int64_t entry = entry_of(number);
    const Lane lane = lane_of(entry);
    write_lane(stages.elements.data(), format.words, lane.panel, lane.width, lane.number);
    totals_[entry] = std::accumulate(stages.centered.begin(), stages.centered.end(), uint32_t{0});
  };

  const Machine machine = active_machine();
  const int64_t values = columns * std::max(depth, std::ssize(format.places));
  const int threads =
      machine.threads_for_cycles(static_cast<double>(values) * cycles_per_value(machine.rates));
  std::vector<ColumnStages<Element>> stages(threads, {depth, format});
  parallel_for(divide_up(columns, columns_per_task), threads, [&](int64_t task, int worker) {
    const int64_t end = std::min((task + 1) * columns_per_task, columns);
    for (int64_t number = task * columns_per_task; number < end; ++number) {
      pack_column(number, stages[worker]);
    }
  });
}

// The elements pass through a dense copy, a few steps at a time, whatever their strides.
void pack_varying_panel(const WordFormat& format, MatrixSize size, const MatrixLayout& layout,
                        const std::byte* elements, const int64_t* zero_points, std::byte* panel,
                        Isa isa) {
  const auto& convert = kernels::table<kernels::ConvertKernels>(isa);
  const int64_t width = round_up(size.columns, format.granule);
  STRIDEWISE_DCHECK(format.dtype == DType::int16 && width <= widest_word_panel);

  int32_t offsets[widest_word_panel] = {};
  std::copy_n(zero_points, size.columns, offsets);

  // The columns past the last stay zero.
  const bool is_in_place = layout.column == 1 && width == size.columns;
  std::byte staged[staged_steps * widest_word_panel];
  if (width > size.columns) {
    std::fill_n(staged, std::min(staged_steps, size.rows) * width, std::byte{0});
  }
  for (int64_t first = 0; first < size.rows; first += staged_steps) {
    const int64_t steps = std::min(staged_steps, size.rows - first);
    const std::byte* const rows = elements + layout.offset(first, 0);
    if (!is_in_place) {
      copy_matrix({steps, size.columns}, layout, rows, {.row = width, .column = 1}, staged, isa);
    }
    convert.pair_centered_rows(layout.dtype, is_in_place ? rows : staged,
                               is_in_place ? layout.row : width, steps, width, offsets,
                               panel + first / 2 * width * integer_word_bytes);
  }
}

}  // namespace stridewise
