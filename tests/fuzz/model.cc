// Loads an ONNX file, explains it, and runs it on ones.

#include "stridewise/model.h"

#include <sys/mman.h>

#include <span>
#include <vector>

#include "explain/model.h"
#include "explain/stages.h"
#include "formats/onnx/reader.h"
#include "graph/run/program.h"
#include "stridewise/error.h"
#include "target.h"

namespace sw = stridewise;

// A few bytes may honestly ask for gigabytes. Here, the system has none to give.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" decltype(mmap) __real_mmap;

extern "C" void* __wrap_mmap(void* address, size_t bytes, int protection, int flags, int file,
                             off_t offset) {
  constexpr size_t most_bytes = 8 << 20;
  return bytes > most_bytes ? MAP_FAILED
                            : __real_mmap(address, bytes, protection, flags, file, offset);
}
// NOLINTEND(readability-identifier-naming)

namespace {

sw::Tensor ones_for(const sw::Port& port) {
  sw::Dims shape;
  for (const sw::Dimension& dimension : port.shape.value_or(std::vector<sw::Dimension>(4))) {
    shape.push_back(dimension.size.value_or(3));
  }
  return sw::Tensor::full(shape, 1, port.dtype);
}

bool is_quick(const sw::graph::Preview& preview) {
  constexpr double most_operations = 1e7;

  double operations = 0;
  for (const sw::graph::PlannedStep& planned : sw::explain::joined_plans(preview.stages).steps) {
    operations += planned.step.operations;
  }
  return operations <= most_operations;
}

void load_and_run(std::span<const std::byte> bytes, bool optimize) {
  const sw::graph::Program program(sw::formats::read_onnx(bytes).graph,
                                   {.threads = 1, .optimize = optimize});
  std::vector<sw::Tensor> tensors;
  sw::Model::Inputs inputs;
  for (const sw::Port& port : program.inputs()) {
    inputs.emplace(port.name, tensors.emplace_back(ones_for(port)));
  }

  const sw::graph::Preview preview = program.preview(inputs);
  if (optimize) {
    sw::explain::explain_preview(preview, program.inputs(), program.outputs());
  }

  // A loop may honestly never end.
  const auto count_step = [steps = 0]() mutable {
    if (++steps > 1000) {
      throw sw::Error("enough");
    }
  };
  if (is_quick(preview)) {
    program.run(inputs, {count_step});
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    load_and_run(std::as_bytes(std::span(data, size)), /*optimize=*/true);
    load_and_run(std::as_bytes(std::span(data, size)), /*optimize=*/false);
  } catch (const sw::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
