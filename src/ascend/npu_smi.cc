// `npu-smi info`, for builds that ask it which chip there is. They take the third word of line 7.

#include <cstdio>
#include <string_view>

#include "acl/acl.h"

int main(int count, char** arguments) {
  if (count != 2 || std::string_view(arguments[1]) != "info") {
    std::fputs("This is Stridewise's stand-in for npu-smi. Its only command is 'npu-smi info'.\n",
               stderr);
    return 2;
  }

  // The runtime explains a wrong setting itself.
  uint32_t devices = 0;
  if (aclrtGetDeviceCount(&devices) != ACL_SUCCESS) {
    return 1;
  }

  const char* const rule = "+------------------------------------------+";
  std::printf(
      "Stridewise's stand-in for npu-smi. There is no card: the devices below\n"
      "are this machine's processor, and STRIDEWISE_SOC chooses their chip.\n"
      "\n%s\n| Device   Chip               Memory (MiB) |\n%s\n",
      rule, rule);

  const char* const chip = aclrtGetSocName() + std::string_view("Ascend").size();
  for (uint32_t device = 0; device < devices; ++device) {
    size_t free = 0;
    size_t total = 0;
    aclrtGetMemInfo(ACL_HBM_MEM, &free, &total);
    std::printf("| %-8u %-18s %-12zu |\n", device, chip, total >> 20);
  }
  if (devices > 0) {
    std::puts(rule);
  }
}
