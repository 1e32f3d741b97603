// Descriptors, views and executors.

#include <cstdio>
#include <cstdlib>

#include "client.h"

namespace stridewise::ascend {
namespace {

using Floats = std::vector<float>;

Sizes read_list(decltype(&aclGetViewShape) getter, const aclTensor* tensor) {
  int64_t* values = nullptr;
  uint64_t count = 0;
  ok(getter(tensor, &values, &count));
  Sizes copy(values, values + count);
  delete[] values;
  return copy;
}

TEST_F(Aclnn, TensorsKeepWhatTheyWereGiven) {
  Sizes shape = {2, 5, 20};
  Sizes strides = {100, 20, 1};
  Sizes storage = {10, 20};
  aclTensor* const tensor = aclCreateTensor(shape.data(), 3, ACL_FLOAT16, strides.data(), 7,
                                            ACL_FORMAT_NCL, storage.data(), 2, nullptr);
  shape = strides = storage = {0, 0};

  int64_t offset = 0;
  aclFormat format = ACL_FORMAT_UNDEFINED;
  aclDataType type = ACL_DT_UNDEFINED;
  ok(aclGetViewOffset(tensor, &offset));
  ok(aclGetFormat(tensor, &format));
  ok(aclGetDataType(tensor, &type));
  EXPECT_EQ(offset, 7);
  EXPECT_EQ(format, ACL_FORMAT_NCL);
  EXPECT_EQ(type, ACL_FLOAT16);
  EXPECT_EQ(read_list(aclGetViewShape, tensor), (Sizes{2, 5, 20}));
  EXPECT_EQ(read_list(aclGetViewStrides, tensor), (Sizes{100, 20, 1}));
  EXPECT_EQ(read_list(aclGetStorageShape, tensor), (Sizes{10, 20}));

  shape = {3, 4};
  ok(aclInitTensor(tensor, shape.data(), 2, ACL_INT8, nullptr, 0, ACL_FORMAT_ND, nullptr, 0,
                   nullptr));
  EXPECT_EQ(read_list(aclGetViewStrides, tensor), (Sizes{4, 1}));
  EXPECT_EQ(read_list(aclGetStorageShape, tensor), Sizes());

  expect_failure(aclGetViewOffset(tensor, nullptr), 161001, "aclGetViewOffset");
  expect_failure(aclGetFormat(nullptr, &format), 161001, "tensor must not be null");
  ok(aclDestroyTensor(tensor));
  ok(aclDestroyTensor(nullptr));
}

TEST_F(Aclnn, BadDescriptorsAreNull) {
  const auto expect_null = [](const void* descriptor, const std::string& cause) {
    EXPECT_EQ(descriptor, nullptr) << cause;
    EXPECT_NE(std::string(aclGetRecentErrMsg()).find(cause), std::string::npos)
        << aclGetRecentErrMsg();
  };
  const auto create = [](const int64_t* shape, uint64_t rank, aclDataType type) {
    return aclCreateTensor(shape, rank, type, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr);
  };

  expect_null(create(nullptr, 2, ACL_FLOAT), "shape must not be null");
  expect_null(create(Sizes(9, 1).data(), 9, ACL_FLOAT), "at most 8");
  expect_null(create(nullptr, 0, ACL_DT_UNDEFINED), "data type -1");
  expect_null(view(nullptr, {2, -1}, {1, 1}), "negative");
  expect_null(view(nullptr, {2}, {INT64_MAX / 2}), "address space");
  expect_null(aclCreateScalar(nullptr, ACL_FLOAT), "value must not be null");
  expect_null(aclCreateIntArray(nullptr, 1), "aclCreateIntArray");
}

TEST_F(Aclnn, ArraysAndListsKnowTheirSizes) {
  bool flags[] = {true, false, true};
  const aclBoolArray* const booleans = aclCreateBoolArray(flags, 3);
  const aclScalar* const scalar = aclCreateScalar(flags, ACL_BOOL);
  const aclScalarList* const scalars = aclCreateScalarList(&scalar, 1);
  aclTensor* const twice = blank({1});

  Sizes sizes;
  const auto measure = [&](const auto& getter, const auto* descriptor) {
    uint64_t size = 99;
    ok(getter(descriptor, &size));
    sizes.push_back(static_cast<int64_t>(size));
  };
  measure(aclGetIntArraySize, list({}));
  measure(aclGetScalarListSize, scalars);
  measure(aclGetTensorListSize, tensors({twice, twice}));
  measure(aclGetBoolArraySize, booleans);
  measure(aclGetFloatArraySize, floats({1, 2, 3, 4}));
  EXPECT_EQ(sizes, (Sizes{0, 1, 2, 3, 4}));

  ok(aclDestroyBoolArray(booleans));
  ok(aclDestroyScalarList(scalars));
}

TEST_F(Aclnn, InputsMayBeBroadcastOrReversed) {
  float* const data = upload({1, 2, 3});
  COMPUTES(Neg, view(data, {2, 2}, {0, -1}, 2), out({{2, 2}, {-3, -2, -3, -2}}));
  COMPUTES(Mm, view(data, {2, 3}, {0, 1}), in({{3, 1}, {1, 1, 1}, ACL_DOUBLE}),
           out({{2, 1}, {6, 6}}), 0);
  REFUSES("must not overlap itself", Neg, blank({2}), view(data, {2}, {0}));
}

TEST_F(Aclnn, OverlappingTensorsActAsSeparateOnes) {
  float* const data = upload({1, 2, 3, 4});
  COMPUTES(InplaceCopy, view(data, {2, 2}, {2, 1}), view(data, {2, 2}, {1, 2}));
  EXPECT_EQ(download(data, 4), (Floats{1, 3, 2, 4}));

  COMPUTES(InplaceAdd, view(data, {3}, {1}, 1), view(data, {3}, {1}), number(1));
  EXPECT_EQ(download(data, 4), (Floats{1, 4, 5, 6}));

  COMPUTES(ConstantPadNd, view(data, {2}, {1}), list({1, 1}), number(9), view(data, {4}, {1}));
  EXPECT_EQ(download(data, 4), (Floats{9, 1, 4, 9}));
}

TEST_F(Aclnn, AFillKeepsAllItsBits) {
  const int64_t fill = (int64_t{1} << 53) + 1;
  const Sizes shape = {1};
  int64_t value = fill;
  int64_t result = 0;
  aclScalar* const scalar = aclCreateScalar(&value, ACL_INT64);
  value = 0;

  // Outside checked mode, host memory will do.
  aclTensor* const target =
      aclCreateTensor(shape.data(), 1, ACL_INT64, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, &result);
  COMPUTES(ConstantPadNd, blank({0}, ACL_INT64), list({1, 0}), scalar, target);
  EXPECT_EQ(result, fill);
  ok(aclDestroyTensor(target));
  ok(aclDestroyScalar(scalar));
}

TEST_F(Aclnn, AnExecutorNeedsNoDescriptorsAndIsConsumed) {
  ok(PLAN(Adds, in(counting({2})), number(3), number(1), out({{2}, {4, 5}})));
  EXPECT_EQ(workspace_size, 0u);
  destroy_descriptors();

  ok(launch(aclnnAdds));
  expect_failure(launch(aclnnAdds), 161002, "aclnnAdds: the executor was consumed");
  expect_failure(aclnnAdds(nullptr, 0, nullptr, stream), 161001, "executor must not be null");
  expect_failure(aclnnInplaceZeroGetWorkspaceSize(blank({1}), nullptr, &executor), 161001,
                 "workspace_size must not be null");
}

TEST_F(Aclnn, AnExecutorMayBeDestroyedUnused) {
  ok(PLAN(InplaceZero, in(counting({2}))));
  ok(aclDestroyAclOpExecutor(executor));
  expect_failure(launch(aclnnInplaceZero), 161002, "or destroyed");
}

TEST_F(Aclnn, EachLaunchTakesTheAddressesOfItsTime) {
  aclTensor* const self = view(nullptr, {2}, {1}, 1);
  aclTensor* const other = view(nullptr, {2}, {1});
  aclTensor* const sum = view(nullptr, {2}, {1});
  ok(PLAN(Add, self, other, number(1), sum));
  ok(aclSetAclOpExecutorRepeatable(executor));
  expect_failure(launch(aclnnAdd), 161001, "the data pointer of self is null");

  float* const results = upload(Floats(6));
  ok(aclSetTensorAddr(executor, 0, self, upload({0, 1, 2})));
  ok(AclSetTensorAddr(executor, 1, other, upload({10, 20})));
  ok(aclSetTensorAddr(executor, 2, sum, results));
  ok(launch(aclnnAdd));

  ok(aclSetInputTensorAddr(executor, 1, other, upload({30, 40})));
  ok(aclSetOutputTensorAddr(executor, 0, sum, results + 2));
  ok(launch(aclnnAdd));

  ok(AclSetInputTensorAddr(executor, 0, self, upload({0, 5, 6})));
  ok(AclSetOutputTensorAddr(executor, 0, sum, results + 4));
  ok(launch(aclnnAdd));

  expect_failure(aclSetTensorAddr(executor, 3, sum, results), 161002, "index 3");
  expect_failure(aclSetInputTensorAddr(executor, 0, other, results), 161002, "index 0");
  ok(aclDestroyAclOpExecutor(executor));
  EXPECT_EQ(download(results, 6), (Floats{11, 22, 31, 42, 35, 46}));
}

TEST_F(Aclnn, MembersOfListsAreRebound) {
  aclTensorList* const parts = tensors({view(nullptr, {1}, {1}), view(nullptr, {1}, {1})});
  float* const source = upload({1, 2});
  float* const results = upload(Floats(4));

  ok(PLAN(Cat, parts, 0, view(results, {2}, {1})));
  ok(aclSetDynamicTensorAddr(executor, 0, 0, parts, source + 1));
  ok(aclSetDynamicInputTensorAddr(executor, 0, 1, parts, source));
  expect_failure(AclSetDynamicInputTensorAddr(executor, 0, 2, parts, source), 161002, "member 2");
  ok(launch(aclnnCat));

  ok(PLAN(SplitTensor, view(source, {2}, {1}), 1, 0, parts));
  ok(AclSetDynamicTensorAddr(executor, 1, 0, parts, results + 2));
  ok(aclSetDynamicOutputTensorAddr(executor, 0, 1, parts, results + 3));
  ok(launch(aclnnSplitTensor));
  EXPECT_EQ(download(results, 4), (Floats{2, 1, 1, 2}));

  ok(PLAN(SplitTensor, view(source, {2}, {1}), 1, 0, parts));
  ok(AclSetDynamicOutputTensorAddr(executor, 0, 0, parts, results));
  ok(launch(aclnnSplitTensor));
  EXPECT_EQ(download(results, 4), (Floats{1, 1, 1, 2}));
}

TEST_F(Aclnn, RebindingWithoutAnExecutorStillMovesTheDescriptor) {
  aclTensor* const tensor = view(nullptr, {2}, {1});
  expect_failure(AclSetTensorAddr(nullptr, 0, tensor, upload({1, 2})), 161001, "executor");
  COMPUTES(Neg, tensor, out({{2}, {-1, -2}}));
}

TEST_F(Aclnn, ARepeatedConvolutionSeesNewWeights) {
  float* const weights = upload({1, 10});
  float* const results = upload(Floats(6));
  aclTensor* const output = view(results, {1, 1, 2}, {2, 2, 1});
  ok(PLAN(Convolution, in(counting({1, 1, 3})), view(weights, {1, 1, 2}, {2, 2, 1}), nullptr,
          list({1}), list({0}), list({1}), false, nullptr, 1, output, 0));
  ok(aclSetAclOpExecutorRepeatable(executor));
  ok(launch(aclnnConvolution));

  // The output is found whether or not the absent bias is counted.
  for (const size_t index : {2, 3}) {
    ok(aclrtMemcpyAsync(weights, sizeof(float), upload({static_cast<float>(index)}), sizeof(float),
                        ACL_MEMCPY_DEVICE_TO_DEVICE, stream));
    ok(aclSetTensorAddr(executor, index, output, results + 2 * (index - 1)));
    ok(launch(aclnnConvolution));
  }
  ok(aclDestroyAclOpExecutor(executor));
  EXPECT_EQ(download(results, 6), (Floats{21, 32, 22, 34, 23, 36}));
}

TEST_F(Aclnn, OperatorsOutliveFinalizing) {
  ok(aclnnInit("absent.json"));
  ok(aclnnFinalize());
  COMPUTES(Neg, in(counting({2})), out({{2}, {-1, -2}}));
}

TEST_F(Aclnn, StreamsShareTheEnginesThreads) {
  // Large enough that each launch asks for more than one thread.
  constexpr int64_t size = 1 << 16;
  constexpr int rounds = 20;
  struct Lane {
    float* totals;
    aclrtStream stream = nullptr;
  };
  Lane lanes[] = {{upload(Floats(size, 0))}, {upload(Floats(size, 100))}};

  for (Lane& lane : lanes) {
    ok(aclrtCreateStream(&lane.stream));
  }
  for (int round = 0; round < rounds; ++round) {
    for (const Lane& lane : lanes) {
      ok(PLAN(InplaceAdds, view(lane.totals, {size}, {1}), number(1), number(1)));
      ok(aclnnInplaceAdds(nullptr, 0, executor, lane.stream));
    }
  }

  ok(aclrtSynchronizeDevice());
  EXPECT_EQ(download(lanes[0].totals, size), Floats(size, rounds));
  EXPECT_EQ(download(lanes[1].totals, size), Floats(size, 100 + rounds));
}

TEST_F(Aclnn, WrongSettingsOfTheEngineAreRefusedWhilePlanning) {
  const auto plan_with = [&](const char* variable) {
    setenv(variable, "many", 1);
    const aclnnStatus status = PLAN(InplaceZero, view(nullptr, {1}, {1}));
    std::fprintf(stderr, "%d %s", status, aclGetRecentErrMsg());
    std::_Exit(0);
  };

  // Each is read once, so it needs a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(plan_with("STRIDEWISE_NUM_THREADS"), testing::ExitedWithCode(0),
              "^161002 .*STRIDEWISE_NUM_THREADS must be");
  EXPECT_EXIT(plan_with("STRIDEWISE_MAX_ISA"), testing::ExitedWithCode(0),
              "^161002 .*STRIDEWISE_MAX_ISA must be");
}

TEST_F(Aclnn, ABadIndexFailsTheNextSynchronisation) {
  ok(PLAN(GatherV2, in(counting({3})), 0, in({{2}, {0, 3}, ACL_INT64}), blank({2})));
  ok(launch(aclnnGatherV2));
  EXPECT_NE(aclrtSynchronizeStream(stream), ACL_SUCCESS);
  EXPECT_NE(std::string(aclGetRecentErrMsg()).find("index 3 is out of range"), std::string::npos);
}

}  // namespace
}  // namespace stridewise::ascend
