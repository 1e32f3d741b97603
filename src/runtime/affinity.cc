#include "runtime/affinity.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/environment.h"

namespace stridewise {
namespace {

// Asking a runtime anything may start it, so none is asked unless it has been told to bind.
bool may_have_bound() {
  return std::ranges::any_of(
      std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
      [](const char* name) { return environment_variable(name).has_value(); });
}

// Wheels load private copies under names such as "libgomp-a34b3233.so.1", and several at once.
std::vector<std::string> loaded_openmp_runtimes() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* list) {
        const std::string_view path = library->dlpi_name;
        const std::string_view name = path.substr(path.rfind('/') + 1);
        if (name.starts_with("libgomp") || name.starts_with("libomp") ||
            name.starts_with("libiomp")) {
          static_cast<std::vector<std::string>*>(list)->emplace_back(path);
        }
        return 0;
      },
      &paths);
  return paths;
}

template <class Function>
Function* find_function(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// A runtime takes its places from the affinity that the process started with.
std::vector<int> processors_in_places(const std::string& runtime) {
  void* const library = dlopen(runtime.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) {
    return {};
  }
  const auto places = find_function<int()>(library, "omp_get_num_places");
  const auto size_of = find_function<int(int)>(library, "omp_get_place_num_procs");
  const auto list = find_function<void(int, int*)>(library, "omp_get_place_proc_ids");

  std::vector<int> processors;
  if (places != nullptr && size_of != nullptr && list != nullptr) {
    for (int place = 0; place < places(); ++place) {
      const size_t first = processors.size();
      processors.resize(first + size_of(place));
      list(place, processors.data() + first);
    }
  }
  dlclose(library);
  return processors;
}

}  // namespace

ProcessorSet ProcessorSet::for_workers() {
  ProcessorSet set;
  sched_getaffinity(0, sizeof(set.mask_), set.mask_.data());
  if (may_have_bound()) {
    for (const std::string& runtime : loaded_openmp_runtimes()) {
      for (const int processor : processors_in_places(runtime)) {
        CPU_SET_S(processor, sizeof(set.mask_), set.mask_.data());
      }
    }
  }
  return set;
}

int ProcessorSet::count() const {
  return std::max(CPU_COUNT_S(sizeof(mask_), mask_.data()), 1);
}

// If this fails the thread keeps what it inherited, and only speed is lost.
void ProcessorSet::confine(pthread_t thread) const {
  pthread_setaffinity_np(thread, sizeof(mask_), mask_.data());
}

}  // namespace stridewise
