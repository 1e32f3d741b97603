// The mistakes with operators that checked mode reports.

#include <cstdlib>

#include "client.h"

namespace stridewise::ascend {
namespace {

using AclnnChecked = Aclnn;

[[gnu::constructor]] void turn_checking_on() {
  setenv("STRIDEWISE_CHECK", "1", 1);
}

// The call must fail, and say each of `parts` on standard error.
void reported(const std::function<aclnnStatus()>& call, const std::vector<std::string>& parts) {
  testing::internal::CaptureStderr();
  const aclnnStatus status = call();
  const std::string output = testing::internal::GetCapturedStderr();

  EXPECT_NE(status, 0);
  EXPECT_EQ(output, "stridewise: " + std::string(aclGetRecentErrMsg()) + "\n");
  for (const std::string& part : parts) {
    EXPECT_NE(output.find(part), std::string::npos) << "no '" << part << "' in: " << output;
  }
}

TEST_F(AclnnChecked, HostPointer) {
  float host[2] = {};
  ok(PLAN(Relu, view(host, {2}, {1}), blank({2})));
  reported([&] { return launch(aclnnRelu); }, {"aclnnRelu: host pointer", "self"});

  ok(PLAN(Relu, blank({2}), blank({2})));
  std::vector<char> workspace(workspace_size);
  reported([&] { return aclnnRelu(workspace.data(), workspace_size, executor, stream); },
           {"host pointer", "workspace"});
}

TEST_F(AclnnChecked, ViewThatLeavesItsAllocation) {
  ok(PLAN(Relu, blank({2}), view(upload({1, 2, 3, 4}), {2}, {3}, 1)));
  reported([&] { return launch(aclnnRelu); },
           {"aclnnRelu: out of bounds: out reaches bytes 4 to 19 of allocation", "16 bytes"});
}

TEST_F(AclnnChecked, UseAfterFree) {
  void* data = nullptr;
  ok(aclrtMalloc(&data, 8, ACL_MEM_MALLOC_HUGE_FIRST));
  ok(PLAN(Relu, view(data, {2}, {1}), blank({2})));
  ok(aclrtFree(data));
  reported([&] { return launch(aclnnRelu); }, {"aclnnRelu: use after free: self", "allocation"});
}

TEST_F(AclnnChecked, WorkspaceThatIsTooSmall) {
  ok(PLAN(Neg, in(counting({2})), out({{2}, {-1, -2}})));
  ASSERT_GT(workspace_size, 1u);
  void* const small = allocate(workspace_size - 1);

  reported([&] { return aclnnNeg(nullptr, 0, executor, stream); }, {"aclnnNeg: the workspace"});
  reported([&] { return aclnnNeg(small, workspace_size - 1, executor, stream); },
           {"the workspace must have the " + std::to_string(workspace_size) + " bytes",
            "got " + std::to_string(workspace_size - 1) + " in allocation"});
  reported([&] { return aclnnNeg(small, workspace_size, executor, stream); },
           {"out of bounds: workspace"});

  // The executor has survived, and a larger workspace is no mistake.
  ok(aclnnNeg(allocate(2 * workspace_size), 2 * workspace_size, executor, stream));
}

TEST_F(AclnnChecked, ResultReadBeforeSynchronising) {
  float* const data = upload({1});
  ok(PLAN(InplaceZero, view(data, {1}, {1})));
  ok(launch(aclnnInplaceZero));

  float host = 0;
  reported([&] { return aclrtMemcpy(&host, 4, data, 4, ACL_MEMCPY_DEVICE_TO_HOST); },
           {"aclrtMemcpy: result read before synchronising", "aclnnInplaceZero"});

  ok(PLAN(Neg, view(data, {1}, {1}), blank({1})));
  reported([&] { return aclnnNeg(allocate(workspace_size), workspace_size, executor, nullptr); },
           {"aclnnNeg: result read before synchronising", "another stream"});
}

TEST_F(AclnnChecked, ConsumedExecutor) {
  ok(PLAN(InplaceMuls, updated(counting({2}), {2, 4}), number(2)));
  ok(launch(aclnnInplaceMuls));

  reported([&] { return launch(aclnnInplaceMuls); },
           {"aclnnInplaceMuls: the executor was consumed"});
  reported([&] { return aclSetAclOpExecutorRepeatable(executor); }, {"consumed"});
  reported([&] { return aclDestroyAclOpExecutor(executor); }, {"consumed"});
}

TEST_F(AclnnChecked, WorkspaceThatOverlapsATensor) {
  float* const data = upload(std::vector<float>(1024));
  ok(PLAN(Neg, view(data, {2}, {1}), out({{2}, {0, 0}})));
  ASSERT_LE(workspace_size, 2048u);
  reported([&] { return aclnnNeg(data + 1, workspace_size, executor, stream); },
           {"aclnnNeg: ", "the workspace overlaps self"});
  ok(aclnnNeg(data + 2, workspace_size, executor, stream));
}

}  // namespace
}  // namespace stridewise::ascend
