#include <dlfcn.h>
#include <gtest/gtest.h>

namespace stridewise {
namespace {

TEST(Plugin, OutlivesDlcloseForTheSakeOfItsThreads) {
  void* const plugin = dlopen(STRIDEWISE_PLUGIN, RTLD_NOW);
  ASSERT_NE(plugin, nullptr) << dlerror();
  reinterpret_cast<void (*)()>(dlsym(plugin, "start_threads"))();

  ASSERT_EQ(dlclose(plugin), 0);
  EXPECT_NE(dlopen(STRIDEWISE_PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr);
}

}  // namespace
}  // namespace stridewise
