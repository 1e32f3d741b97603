// Measures this processor's `Rates` on the library's own kernels, and prints them as a profile for
// src/runtime/machine.cc, beside those of the profile in use.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>
#include <string>
#include <vector>

#include "kernels/gemm/float.h"
#include "kernels/gemm/vector_product.h"
#include "kernels/map/activation.h"
#include "ops/conv/layer.h"
#include "ops/conv/tiling/gather.h"
#include "ops/gemm/blocks.h"
#include "ops/gemm/multiply.h"
#include "runtime/machine.h"
#include "runtime/parallel.h"
#include "stridewise/runtime.h"

namespace stridewise::bench {
namespace {

// The quickest of many tries, since anything else on the machine only adds time.
template <class Work>
double nanoseconds_for(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const auto time = [&](int64_t repeats) {
    const Clock::time_point start = Clock::now();
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      work();
    }
    return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
  };

  work();
  int64_t repeats = 1;
  while (time(repeats) < 2e5) {
    repeats *= 2;
  }
  double least = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 25; ++attempt) {
    least = std::min(least, time(repeats));
  }
  return least / static_cast<double>(repeats);
}

// Each addition waits one cycle for the last. Some cores would skip additions of a known constant.
double cycles_per_nanosecond() {
  constexpr int additions = 1 << 14;
  return additions / nanoseconds_for([] {
           int64_t total = 0;
           int64_t step = 1;
#pragma GCC unroll 16
           for (int addition = 0; addition < additions; ++addition) {
             total += step;
             asm volatile("" : "+r"(total), "+r"(step));
           }
         });
}

// Floats on pages that exist.
struct Ones {
  explicit Ones(int64_t count) : tensor(Tensor::full(count, 1)) {}

  float* floats() const { return static_cast<float*>(tensor.data()); }
  std::byte* bytes() const { return static_cast<std::byte*>(tensor.data()); }

  Tensor tensor;
};

class Fitter {
 public:
  Rates fit() const {
    const int64_t lanes = kernels_.lanes;
    const int64_t widest = kernels_.across_filters.max_filters;
    const CacheSizes& caches = machine_.caches;
    const double multiply_add = tile_step(widest, 128);
    return {
        .multiply_add = multiply_add,
        .narrow_multiply_add = tile_step(lanes, 128),
        .vector_operation = clip_operation(),
        .unaligned_load = pixel_step(),
        .vector_store = tile_step(widest, 1) - multiply_add,
        .transposed_vector = move({64, 48}, {.row = 1, .column = 80}) * static_cast<double>(lanes),
        .scattered_element = move({1, 1024}, {.column = 5}),
        .cached_byte = move({1, caches.second / 8 / float_bytes}, {.column = 1}) / float_bytes,
        .fetched_byte = move({1, caches.second / float_bytes}, {.column = 1}) / float_bytes,
        .shared_cache_byte = read_byte(caches.shared / 2, 1),
        .memory_byte = read_byte(32 * caches.shared, 1),
        .contended_memory_byte = read_byte(64 * caches.shared / num_threads(), num_threads()),
        .kernel_call = panel_call(widest, 1, 1),
        .gather_call = gather_call(),
        .nanosecond = nanosecond_};
  }

 private:
  template <class Work>
  double cycles_for_each(int64_t count, const Work& work) const {
    return nanoseconds_for(work) * nanosecond_ / static_cast<double>(count);
  }

  // One panel of `filters`, whose lines all read one row of input unless they are rows of pixels.
  double call(const kernels::GemmKernel& kernel, const PanelFormat& format, int64_t lines,
              int64_t line_pixels, int64_t depth) const {
    const PackedPanels weights(Tensor::full({format.width, depth}, 1), std::nullopt, format);
    const Ones input(line_pixels + depth + kernels_.lanes);
    const Ones sums(lines * line_pixels * format.width);
    const OffsetTable input_lines = even_offsets(lines, 0);
    const OffsetTable sum_lines = even_offsets(lines, format.width);
    const OffsetTable steps = even_offsets(depth, 1);

    const BlockProduct product = {.kernel = kernel,
                                  .columns = format.width,
                                  .panel_width = format.width,
                                  .depth = depth,
                                  .pass_depth = depth,
                                  .sums = {sums.floats(), sum_lines.data(), line_pixels},
                                  .sums_spacing = 0,
                                  .output = nullptr};
    const LeftOperand a = {input.floats(), input_lines.data(), lines,
                           line_pixels,    steps.data(),       false};
    return cycles_for_each(
        1, [&] { multiply_chunk(product, a, PackedOperand(weights, 0, 0), 0, depth); });
  }

  double panel_call(int64_t filters, int64_t lines, int64_t depth) const {
    return call(kernels_.across_filters, {.width = filters, .granule = kernels_.lanes}, lines, 1,
                depth);
  }

  double tile_step(int64_t filters, int64_t depth) const {
    constexpr int64_t lines = 96;
    const int64_t vectors = lines * filters / kernels_.lanes;
    return panel_call(filters, lines, depth) / static_cast<double>(vectors * depth);
  }

  // With one filter, every multiply-add has a load of its own.
  double pixel_step() const {
    constexpr int64_t vectors = 64;
    constexpr int64_t depth = 16;
    return call(kernels_.across_pixels, {}, 1, vectors * kernels_.lanes, depth) / (vectors * depth);
  }

  // A clip is two operations.
  double clip_operation() const {
    constexpr int64_t count = 2048;
    const Ones values(count);
    const auto apply = kernels::table<kernels::ActivationKernels>().apply;
    return cycles_for_each(2 * count / kernels_.lanes, [&] {
      apply(Activation::relu(), values.floats(), values.floats(), count);
    });
  }

  // For each float on its way to dense rows.
  double move(MatrixSize size, const MatrixLayout& from) const {
    const Ones source(from.offset(size.rows, size.columns));
    const Ones destination(size.rows * size.columns);
    return cycles_for_each(size.rows * size.columns, [&] {
      copy_matrix(size, from, source.bytes(), {.row = size.columns, .column = 1},
                  destination.bytes(), machine_.isa);
    });
  }

  // Each thread reads `bytes` of its own, as it would weights.
  double read_byte(int64_t bytes, int threads) const {
    constexpr int64_t depth = 1024;
    const int64_t rows = bytes / float_bytes / depth;
    const Ones matrices(threads * rows * depth);
    const Ones vector(depth);
    const Ones sums(threads * rows);
    const auto dot_rows = kernels::table<kernels::VectorProductKernels>().dot_rows;
    return cycles_for_each(rows * depth * float_bytes, [&] {
      parallel_for(threads, threads, [&](int64_t task, int /*worker*/) {
        dot_rows(matrices.bytes() + task * rows * depth * float_bytes, depth * float_bytes, rows,
                 vector.bytes(), depth, sums.floats() + task * rows);
      });
    });
  }

  // A block that has all four borders and hardly any elements.
  double gather_call() const {
    const Tensor x = Tensor::full({1, 2, 2, 2}, 1);
    const ConvLayer layer(Tensor::full({2, 2, 3, 3}, 1), std::nullopt, {.pads = 1});
    const InputGather gather(layer.problem({TensorSpec::of(x), TensorSpec::of(x)}), {}, {2, 2}, 2);
    const Ones scratch(gather.scratch_bytes() / float_bytes);
    return cycles_for_each(1, [&] {
      gather.gather(static_cast<const std::byte*>(x.data()), {{0, 0}, {2, 2}}, 0, 2,
                    scratch.bytes());
    });
  }

  Machine machine_ = active_machine();
  const kernels::GemmKernels& kernels_ = kernels::table<kernels::GemmKernels>();
  double nanosecond_ = cycles_per_nanosecond();
};

struct NamedRate {
  const char* name;
  double Rates::*member;
};

constexpr NamedRate named_rates[] = {
    {"multiply_add", &Rates::multiply_add},
    {"narrow_multiply_add", &Rates::narrow_multiply_add},
    {"vector_operation", &Rates::vector_operation},
    {"unaligned_load", &Rates::unaligned_load},
    {"vector_store", &Rates::vector_store},
    {"transposed_vector", &Rates::transposed_vector},
    {"scattered_element", &Rates::scattered_element},
    {"cached_byte", &Rates::cached_byte},
    {"fetched_byte", &Rates::fetched_byte},
    {"shared_cache_byte", &Rates::shared_cache_byte},
    {"memory_byte", &Rates::memory_byte},
    {"contended_memory_byte", &Rates::contended_memory_byte},
    {"kernel_call", &Rates::kernel_call},
    {"gather_call", &Rates::gather_call},
    {"nanosecond", &Rates::nanosecond},
};
static_assert(std::size(named_rates) * sizeof(double) == sizeof(Rates));

// A neighbour on the same core can be busy for longer than one rate takes to measure.
Rates best_of_fits() {
  const Fitter fitter;
  Rates best = fitter.fit();
  for (int round = 1; round < 5; ++round) {
    const Rates next = fitter.fit();
    for (const auto& [name, member] : named_rates) {
      best.*member = std::min(best.*member, next.*member);
    }
  }
  return best;
}

void print_fit() {
  const Rates measured = best_of_fits();
  const Profile& profile = detected_profile(active_isa());
  std::printf("constexpr Rates measured_rates = {  // On %s. After each, the %s profile's.\n",
              std::string(instruction_set()).c_str(), std::string(profile.name).c_str());
  for (const auto& [name, member] : named_rates) {
    std::printf("    .%s = %.3g,  // %.3g\n", name, measured.*member, profile.rates.*member);
  }
  std::puts("};");
}

}  // namespace
}  // namespace stridewise::bench

int main() {
  stridewise::bench::print_fit();
}
