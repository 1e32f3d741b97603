// Reads an ONNX file into a graph, and checks its structure.

#include <span>

#include "formats/onnx/reader.h"
#include "graph/ir/structure.h"
#include "stridewise/error.h"
#include "target.h"

namespace sw = stridewise;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    sw::graph::Graph graph = sw::formats::read_onnx(std::as_bytes(std::span(data, size))).graph;
    sw::graph::check_and_sort(graph);
  } catch (const sw::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
