#pragma once

// Marks what the library exports. Everything else in it is hidden.
#define STRIDEWISE_API __attribute__((visibility("default")))
