// Models that are built ahead, or come from ONNX, and run through aclmdlExecute.

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "acl/acl.h"
#include "client.h"
#include "ge/ge_ir_build.h"

namespace stridewise::graph_mode {
namespace {

// relu(x * [1, -2]), with a filter for the sake of its attributes.
ge::Graph scaling(const Sizes& shape) {
  ge::Operator x = make("Data", "x");
  x.UpdateOutputDesc("y", desc(shape));
  ge::Operator layer =
      make("Conv2D", "layer", {x, constant("w", floats({1, 1, 2, 2}, {1, 0, 0, -2}))});
  layer.SetAttr("strides", Sizes{1, 1, 1, 1}).SetAttr("pads", Sizes{0, 0, 0, 0});
  make("Relu", "y", {layer});
  return ge::Graph("scaling").SetInputs({x});
}

class GeOffline : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(aclrtSetDevice(0), ACL_SUCCESS);
    ASSERT_EQ(ge::aclgrphBuildInitialize(Options()), ge::GRAPH_SUCCESS);
  }

  void TearDown() override {
    ge::aclgrphBuildFinalize();
    EXPECT_EQ(aclrtResetDevice(0), ACL_SUCCESS);
  }

  Bytes build(const Sizes& shape, const Options& options = {}) {
    EXPECT_EQ(ge::aclgrphBuildModel(scaling(shape), options, built), ge::GRAPH_SUCCESS)
        << ge::GEGetErrorMsg();
    return {built.data.get(), built.data.get() + built.length};
  }

  // Runs the model that was loaded last on four floats, as its description says, and unloads it.
  void expect_result(aclError loaded, const Sizes& shape, const std::vector<float>& expected) {
    ASSERT_EQ(loaded, ACL_SUCCESS) << aclGetRecentErrMsg();
    aclmdlDesc* const description = aclmdlCreateDesc();
    ASSERT_EQ(aclmdlGetDesc(description, id), ACL_SUCCESS);
    EXPECT_EQ(aclmdlGetNumInputs(description), 1);
    EXPECT_EQ(aclmdlGetInputSizeByIndex(description, 0), 16);
    EXPECT_EQ(aclmdlGetOutputSizeByIndex(description, 0), 16);
    aclmdlIODims dims;
    ASSERT_EQ(aclmdlGetOutputDims(description, 0, &dims), ACL_SUCCESS);
    EXPECT_EQ(Sizes(dims.dims, dims.dims + dims.dimCount), shape);
    EXPECT_STREQ(dims.name, "y");
    aclmdlDestroyDesc(description);

    std::vector<float> values = {1, 2, -3, -4};
    void* memory[2] = {};
    aclmdlDataset* const sets[] = {aclmdlCreateDataset(), aclmdlCreateDataset()};
    for (const int side : {0, 1}) {
      aclrtMalloc(&memory[side], 16, ACL_MEM_MALLOC_NORMAL_ONLY);
      aclmdlAddDatasetBuffer(sets[side], aclCreateDataBuffer(memory[side], 16));
    }
    aclrtMemcpy(memory[0], 16, values.data(), 16, ACL_MEMCPY_HOST_TO_DEVICE);
    EXPECT_EQ(aclmdlExecute(id, sets[0], sets[1]), ACL_SUCCESS) << aclGetRecentErrMsg();
    aclrtMemcpy(values.data(), 16, memory[1], 16, ACL_MEMCPY_DEVICE_TO_HOST);
    EXPECT_EQ(values, expected);

    EXPECT_EQ(aclmdlUnload(id), ACL_SUCCESS);
    EXPECT_NE(aclmdlExecute(id, sets[0], sets[1]), ACL_SUCCESS);
    for (const int side : {0, 1}) {
      aclDestroyDataBuffer(aclmdlGetDatasetBuffer(sets[side], 0));
      aclmdlDestroyDataset(sets[side]);
      aclrtFree(memory[side]);
    }
  }

  aclError load(const Bytes& bytes) { return aclmdlLoadFromMem(bytes.data(), bytes.size(), &id); }

  Verdict is_refused(const Bytes& bytes, const std::string& cause) {
    return load(bytes) == ACL_SUCCESS ? testing::AssertionFailure() << "it loaded"
                                      : contains(aclGetRecentErrMsg(), cause);
  }

  const Sizes pixels = {1, 1, 2, 2};
  const std::vector<float> scaled = {1, 0, 0, 8};
  ge::ModelBufferData built{};
  uint32_t id = 0;
};

TEST_F(GeOffline, RunsOnTheDeviceFromMemoryAndFromAFile) {
  expect_result(load(build(pixels)), pixels, scaled);

  const std::string path = testing::TempDir() + "scaling" + std::to_string(getpid());
  ASSERT_EQ(ge::aclgrphSaveModel(path, built), ge::GRAPH_SUCCESS);
  expect_result(aclmdlLoadFromFile((path + ".om").c_str(), &id), pixels, scaled);
  std::filesystem::remove(path + ".om");
}

// This file must load in every later release.
TEST_F(GeOffline, Version1) {
  expect_result(aclmdlLoadFromFile(GE_TEST_FOLDER "/version1.om", &id), pixels, scaled);
}

TEST_F(GeOffline, OpenSizesComeFromTheOptions) {
  const Sizes open = {-1, 1, -1, 2};
  expect_result(load(build(open, {{"input_shape", "x:2, 1,1,2"}})), {2, 1, 1, 2}, scaled);

  const auto status = [&](const char* shapes) {
    return ge::aclgrphBuildModel(scaling(open), Options{{"input_shape", shapes}}, built);
  };
  EXPECT_TRUE(fails(status(""), "needs all its sizes"));
  EXPECT_TRUE(fails(status("x:1,1,two,2"), "input_shape must be"));
  EXPECT_TRUE(fails(status("x:1,1,1,2;z:1"), "'z'"));
  EXPECT_TRUE(fails(status("x:1,1,1,3"), "node 'layer'"));
}

TEST_F(GeOffline, DamageIsRefused) {
  const Bytes sound = build(pixels);
  for (size_t place = 0; place < sound.size(); ++place) {
    Bytes damaged = sound;
    damaged[place] ^= 0x10;
    EXPECT_TRUE(is_refused(damaged, place / 8 == 1 ? "format version" : ""));
    EXPECT_TRUE(is_refused({sound.data(), sound.data() + place}, place < 32 ? "" : "cut short"));
  }
  EXPECT_TRUE(is_refused({'I', 'M', 'O', 'D', 0, 1, 0, 0}, "compiled for a card"));
  EXPECT_NE(aclmdlLoadFromFile("absent.om", &id), ACL_SUCCESS);
  EXPECT_TRUE(contains(aclGetRecentErrMsg(), "absent.om"));
}

TEST_F(GeOffline, AnEdgeToNoPortIsRefusedDespiteItsChecksum) {
  Bytes bytes = build(pixels);
  const Bytes name = {6, 0, 0, 0, 0, 0, 0, 0, 'f', 'i', 'l', 't', 'e', 'r'};
  const auto port = std::search(bytes.begin(), bytes.end(), name.begin(), name.end());
  ASSERT_NE(port, bytes.end());
  port[8] = 'g';

  uint64_t hash = 0xcbf29ce484222325;
  for (size_t place = 32; place < bytes.size(); ++place) {
    hash = (hash ^ static_cast<uint8_t>(bytes[place])) * 0x100000001b3;
  }
  std::memcpy(&bytes[24], &hash, sizeof hash);
  EXPECT_TRUE(is_refused(bytes, "damaged"));
}

TEST_F(GeOffline, VariablesAreRefused) {
  const ge::Graph graph = ge::Graph("state").SetInputs({make("Variable", "w")});
  EXPECT_TRUE(fails(ge::aclgrphBuildModel(graph, Options(), built), "needs a session"));
}

// The file is a Relu of float32 [batch, 4].
TEST_F(GeOffline, OnnxWithAnOpenBatch) {
  const char* const path = GE_TEST_FOLDER "/relu.onnx";
  expect_result(aclmdlLoadFromFile(path, &id), {1, 4}, {1, 2, 0, 0});
  std::ifstream file(path, std::ios::binary);
  expect_result(load(Bytes(std::istreambuf_iterator<char>(file), {})), {1, 4}, {1, 2, 0, 0});
}

}  // namespace
}  // namespace stridewise::graph_mode
