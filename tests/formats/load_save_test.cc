// The public cover of the .npy code, whose headers and byte orders npy_test.cc checks.

#include "files.h"
#include "stridewise/copy.h"
#include "stridewise/npy.h"

namespace stridewise::formats {
namespace {

using LoadSave = FileTest;

TEST_F(LoadSave, SavesAStridedViewAsNumPyWould) {
  save(path("x"), Tensor::of<int16_t>({1, 2, 3, 4, 5, 6}).reshape({2, 3}).permute({1, 0}));

  EXPECT_THAT(contents("x"),
              testing::HasSubstr("{'descr': '<i2', 'fortran_order': False, 'shape': (3, 2), }"));
  EXPECT_EQ(contents("x").substr(128), std::string("\1\0\4\0\2\0\5\0\3\0\6\0", 12));
  EXPECT_EQ(to_string(load(path("x"))), "[[1, 4], [2, 5], [3, 6]]");
}

TEST_F(LoadSave, ATypeThatNumPyLacksTravelsAsItsCodes) {
  save(path("x.npy"), convert(Tensor::of<float>({1.5F, -2}), DType::bfloat16));

  EXPECT_EQ(to_vector<uint16_t>(load(path("x.npy"))), std::vector<uint16_t>({0x3FC0, 0xC000}));
  EXPECT_EQ(to_string(load(path("x.npy"), DType::bfloat16)), "[1.5, -2]");
}

TEST_F(LoadSave, ErrorsNameTheCallAndTheFile) {
  save(path("x.npy"), Tensor::of<double>({1}));

  EXPECT_THAT([&] { load(path("x.npy"), DType::float32); },
              throws_error("x.npy: expected elements of float32, but the file holds float64"));
  EXPECT_THAT([&] { load(path("none.npy")); },
              throws_error("load: " + path("none.npy") + ": cannot open: No such file"));
  EXPECT_THAT([&] { load(create("x.txt", "1, 2, 3, 4")); }, throws_error("not a .npy file"));
  EXPECT_THAT([&] { save(path("none/x.npy"), Tensor::of<float>({1})); },
              throws_error("save: " + path("none/x.npy") + ": cannot create"));
}

}  // namespace
}  // namespace stridewise::formats
