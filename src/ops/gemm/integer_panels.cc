#include "ops/gemm/integer_panels.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/dtype.h"
#include "ops/elementwise/elements.h"
#include "ops/tensor_spec.h"
#include "runtime/parallel.h"

namespace stridewise {
namespace {

constexpr int64_t widest_word_panel = 64;
constexpr int64_t staged_steps = 64;

// Flipping the top bit turns int8 into uint8, 128 higher.
uint8_t sign_flip(DType dtype) {
  return dtype == DType::int8 ? 0x80 : 0;
}

// The codes pass through a dense copy, a few steps at a time, so that the compiler can vectorise
// the interleaving whatever their strides.
template <class Value>
void interleave(const WordFormat& format, MatrixSize size, const MatrixLayout& layout,
                const std::byte* codes, const int64_t* zero_points, Value* panel) {
  constexpr int64_t per_word = integer_word_bytes / sizeof(Value);
  const int64_t width = round_up(size.columns, format.lanes);
  const uint8_t flip = sign_flip(layout.dtype);

  int16_t offsets[widest_word_panel];
  uint8_t zeros[widest_word_panel];
  for (int64_t column = 0; column < width; ++column) {
    zeros[column] = static_cast<uint8_t>(column < size.columns ? zero_points[column] : 0);
    offsets[column] = static_cast<int16_t>(zeros[column] ^ flip);
  }

  uint8_t staged[staged_steps * widest_word_panel];
  for (int64_t first = 0; first < size.rows; first += staged_steps) {
    const int64_t steps = std::min(staged_steps, size.rows - first);
    const int64_t padded_steps = round_up(steps, per_word);
    for (int64_t step = width > size.columns ? 0 : steps; step < padded_steps; ++step) {
      std::copy_n(zeros, width, staged + step * width);
    }
    copy_matrix({steps, size.columns}, layout, codes + layout.offset(first, 0),
                {.row = width, .column = 1}, reinterpret_cast<std::byte*>(staged), format.isa);

    for (int64_t step = 0; step < padded_steps; step += per_word, panel += width * per_word) {
      for (int64_t column = 0; column < width; ++column) {
        for (int64_t place = 0; place < per_word; ++place) {
          const uint8_t code = staged[(step + place) * width + column];
          panel[column * per_word + place] = static_cast<Value>((code ^ flip) - offsets[column]);
        }
      }
    }
  }
}

MatrixLayout layout_of(const View& matrix) {
  const TensorSpec spec = TensorSpec::of(matrix);
  return {.dtype = spec.dtype, .row = spec.used_stride(0), .column = spec.used_stride(1)};
}

std::vector<int64_t> zero_points_of(const GemmWeights& source) {
  std::vector<int64_t> list(source.b.shape()[1]);
  load_zero_points(source.zero_point ? &*source.zero_point : nullptr, std::ssize(list),
                   list.data());
  return list;
}

}  // namespace

int64_t WordFormat::words(int64_t depth) const {
  return divide_up(depth * element_bytes(dtype), integer_word_bytes);
}

// An infinite scale would turn a zero sum into NaN; the largest finite one saturates as well.
float requantization_scale(float a_scale, float b_scale, float y_scale) {
  return std::min(a_scale * b_scale / y_scale, std::numeric_limits<float>::max());
}

int64_t list_stride(const View& list) {
  const Dims& shape = list.shape();
  return list.size() > 1 ? list.strides()[std::ranges::max_element(shape) - shape.begin()] : 0;
}

void load_zero_points(const View* list, int64_t count, int64_t* zero_points) {
  if (list == nullptr) {
    std::fill_n(zero_points, count, 0);
  } else {
    RowConverter(list->dtype(), DType::int64).load(*list, list_stride(*list), zero_points, count);
  }
}

void pack_words(const WordFormat& format, MatrixSize size, const MatrixLayout& layout,
                const std::byte* codes, const int64_t* zero_points, std::byte* panel) {
  if (format.dtype == DType::int16) {
    interleave(format, size, layout, codes, zero_points, reinterpret_cast<int16_t*>(panel));
  } else {
    interleave(format, size, layout, codes, zero_points, reinterpret_cast<int8_t*>(panel));
  }
}

CodeRange::CodeRange(const GemmWeights& source, Format /*format*/) {
  const MatrixLayout layout = layout_of(source.b);
  const std::vector<int64_t> zero_points = zero_points_of(source);
  const RowConverter converter(layout.dtype, DType::int64);

  std::vector<int64_t> codes(zero_points.size());
  for (int64_t step = 0; step < source.b.shape()[0]; ++step) {
    converter.load(Place(source.b) + layout.offset(step, 0), layout.column, codes.data(),
                   std::ssize(codes));
    for (size_t column = 0; column < codes.size(); ++column) {
      lowest = std::min(lowest, codes[column] - zero_points[column]);
      highest = std::max(highest, codes[column] - zero_points[column]);
    }
  }
}

PackedWords::PackedWords(const GemmWeights& source, const WordFormat& format)
    : words_(format.words(source.b.shape()[0])),
      panels_(round_up(source.b.shape()[1], format.lanes) * words_ * integer_word_bytes),
      totals_(round_up(source.b.shape()[1], format.lanes)) {
  constexpr double nanoseconds_per_code = 0.5;
  const int64_t columns = source.b.shape()[1];
  const MatrixLayout layout = layout_of(source.b);
  const std::vector<int64_t> zero_points = zero_points_of(source);

  const int threads = threads_for(static_cast<double>(source.b.size()) * nanoseconds_per_code);
  parallel_for(divide_up(columns, format.width), threads, [&](int64_t task, int /*worker*/) {
    const int64_t first = task * format.width;
    const int64_t count = std::min(format.width, columns - first);
    std::byte* const words = panels_.data() + first * words_ * integer_word_bytes;
    pack_words(format, {source.b.shape()[0], count}, layout,
               static_cast<const std::byte*>(source.b.data()) + layout.offset(0, first),
               &zero_points[first], words);

    // A total may wrap, and the kernel's sums then wrap back.
    const int64_t width = round_up(count, format.lanes);
    const auto* value = reinterpret_cast<const int8_t*>(words);
    for (int64_t word = 0; word < words_ && format.dtype == DType::int8; ++word) {
      for (int64_t column = first; column < first + width; ++column, value += integer_word_bytes) {
        totals_[column] = static_cast<int32_t>(int64_t{totals_[column]} + value[0] + value[1] +
                                               value[2] + value[3]);
      }
    }
  });
}

}  // namespace stridewise
