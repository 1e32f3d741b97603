#include "torch_threads.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <fstream>
#include <limits>
#include <string>

namespace stridewise::python {
namespace {

// GCC's interface to OpenMP, which LLVM's and Intel's libraries offer too.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* argument, unsigned threads, unsigned flags);
  int (*thread_number)();
  int (*thread_count)();
};

template <class Function>
bool find(Function& function, void* library, const char* name) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

// A process may have several OpenMP libraries, so this asks the one that PyTorch was linked with.
ThreadPoolFunction find_team() {
  void* const library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  OpenMp omp = {};
  if (library == nullptr || !find(omp.parallel, library, "GOMP_parallel") ||
      !find(omp.thread_number, library, "omp_get_thread_num") ||
      !find(omp.thread_count, library, "omp_get_num_threads")) {
    return {};
  }

  return [omp](int count, const std::function<void(int)>& work) {
    auto share = [&] {
      for (int worker = omp.thread_number(); worker < count; worker += omp.thread_count()) {
        work(worker);
      }
    };
    // The whole team is called, since a smaller one would end the threads that it leaves out.
    omp.parallel([](void* body) { (*static_cast<decltype(share)*>(body))(); }, &share, 0, 0);
  };
}

// OpenMP hangs in a forked child whose parent used it. The fork may have come before this module
// was loaded, so the kernel is asked: the ninth field has a flag for a fork without an exec.
bool was_forked() {
  constexpr unsigned forked_without_exec = 0x40;
  std::ifstream stat("/proc/self/stat");
  stat.ignore(std::numeric_limits<std::streamsize>::max(), ')');
  std::string skipped;
  for (int field = 3; field < 9; ++field) {
    stat >> skipped;
  }
  unsigned flags = 0;
  return !(stat >> flags) || (flags & forked_without_exec) != 0;
}

std::atomic<bool> is_in_child = false;

}  // namespace

const ThreadPoolFunction& torch_thread_pool() {
  static const ThreadPoolFunction none;
  static const ThreadPoolFunction team = [] {
    pthread_atfork(nullptr, nullptr, [] { is_in_child = true; });
    return was_forked() ? none : find_team();
  }();
  return is_in_child ? none : team;
}

}  // namespace stridewise::python
