#include <iostream>

#include "cases.h"
#include "stridewise/error.h"
#include "stridewise/runtime.h"

int main(int count, char** arguments) try {
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
    return 2;
  }
  benchmark::AddCustomContext("instruction set", std::string(stridewise::instruction_set()));
  benchmark::AddCustomContext("threads", std::to_string(stridewise::num_threads()));

  using namespace stridewise::bench;
  add_limit_cases();
  add_parallel_cases();
  add_activation_cases();
  add_pad_cases();
  add_conv_cases();

  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
} catch (const stridewise::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
