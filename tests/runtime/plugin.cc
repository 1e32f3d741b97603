// A plug-in with its own static copy of the library.

#include "runtime/parallel.h"

extern "C" [[gnu::visibility("default")]] void start_threads() {
  stridewise::parallel_for(2, 2, [](int64_t /*task*/, int /*worker*/) {});
}
