#pragma once

#include <cstddef>
#include <cstdint>

/// Tries one input. Bad input may be refused, but must never crash, hang or leak.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
