// The pad engine, writing into an output that exists already.

#include "stridewise/pad.h"

#include "cases.h"
#include "core/shape.h"
#include "workloads.h"

namespace stridewise::bench {
namespace {

Tensor read_input(const Workload& workload) {
  Tensor dense =
      Tensor::full(parse_dims(workload.at("input")), 1, parse_dtype(workload.at("dtype")));
  if (workload.at("view") == "transposed") {
    return dense.permute({1, 0});
  }
  if (workload.at("view") == "every other column") {
    return dense.slice(-1, {.step = 2});
  }
  return dense;
}

Pads read_pads(const Workload& workload) {
  const Dims before = parse_dims(workload.at("before"));
  const Dims after = parse_dims(workload.at("after"));

  Pads pads;
  for (int axis = 0; axis < before.size(); ++axis) {
    pads.push_back({before[axis], after[axis]});
  }
  return pads;
}

void run_pad(benchmark::State& state, const Workload& workload) {
  const Tensor x = read_input(workload);
  const Pads pads = read_pads(workload);
  const PadOptions options = {.mode = parse_pad_mode(workload.at("mode"))};
  const Tensor out = pad(x, pads, options);

  for ([[maybe_unused]] auto iteration : state) {
    pad_into(out, x, pads, options);
  }
  const int64_t bytes = byte_count(x.shape(), x.dtype()) + byte_count(out.shape(), out.dtype());
  state.SetBytesProcessed(state.iterations() * bytes);
}

}  // namespace

void add_pad_cases() {
  for (const Workload& workload : read_workloads("pads.csv")) {
    add_case("pad/" + workload.at("name"),
             [=](benchmark::State& state) { run_pad(state, workload); });
  }
}

}  // namespace stridewise::bench
