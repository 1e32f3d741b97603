// Headers and views that NumPy would not make today. tests/cli compares with NumPy itself.

#include <array>

#include "files.h"
#include "formats/tensor_file.h"

namespace stridewise::formats {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& dictionary, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + data;
}

std::string header(const std::string& descr, const std::string& shape) {
  return "{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + ", }";
}

class Npy : public FileTest {
 protected:
  Tensor read(const std::string& bytes, std::optional<DType> dtype = std::nullopt) const {
    return read_tensor(create("x.npy", bytes), dtype).tensor;
  }
};

TEST_F(Npy, ReadsPython2Headers) {
  const Tensor x =
      read(npy("{u'descr': u'|u1', 'fortran_order': False, 'shape': (1L, 2L)}", "\1\2"));
  EXPECT_EQ(to_string(x), "[[1, 2]]");
}

TEST_F(Npy, ReadsAnyKeyOrderQuotesAndSpacing) {
  const Tensor x = read(npy(R"({"shape":(1,),"fortran_order":False,"descr":">i2"})", "\1\2"));
  EXPECT_EQ(to_string(x), "[258]");
}

TEST_F(Npy, FortranOrderIsOnlyStrides) {
  const Tensor x =
      read(npy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", "\1\2\3\4\5\6"));
  EXPECT_EQ(to_string(x), "[[1, 3, 5], [2, 4, 6]]");
  EXPECT_EQ(x.strides(), Dims({1, 2}));
}

TEST_F(Npy, ReadsAndWritesNoAxes) {
  const Tensor x = read(npy(header("|u1", "()"), "\7"));
  EXPECT_EQ(to_string(x), "7");

  write_tensor(path("y.npy"), x);
  EXPECT_THAT(contents("y.npy"), testing::HasSubstr(header("|u1", "()")));
  EXPECT_THAT(contents("y.npy"), testing::EndsWith("\n\7"));
}

TEST_F(Npy, PacksFourBitCodes) {
  const Tensor x = read(npy(header("<V1", "(3,)"), "\1\7\12"), DType::float4_e2m1);
  EXPECT_EQ(to_string(x), "[0.5, 6, -1]");
  EXPECT_THAT(x.storage(), testing::ElementsAre(std::byte{0x71}, std::byte{0x0A}));

  EXPECT_THAT([&] { read(npy(header("|u1", "(2,)"), "\1\20"), DType::float4_e2m1); },
              throws_error("byte 1 of the data is 16"));
}

TEST_F(Npy, RefusesEveryTruncation) {
  const std::string whole = npy(header("<i2", "(2,)"), "abcd");
  for (size_t size = 6; size < whole.size(); ++size) {
    EXPECT_THAT([&] { read(whole.substr(0, size)); }, throws_error("truncated")) << size;
  }
}

TEST_F(Npy, NamesWhatIsWrongWithAHeader) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {npy(header("<f4", "(1000000000000,)")), "promises 4000000000000 bytes"},
      {npy(header("<f4", "(4611686018427387904,)")), "overflows"},
      {npy(header("<f4", "(0, 4611686018427387904, 4)")), "overflows"},
      {npy(header("<f4", "(99999999999999999999,)")), "expected a size"},
      {npy(header("<f4", "(-1,)")), "expected a size"},
      {npy(header("<f4", "(1, 1, 1, 1, 1, 1, 1, 1, 1)")), "at most 8 axes"},
      {npy(header("", "()")), "not supported"},
      {npy("{'descr': '<f4', 'shape': ()}"), "must give"},
      {npy("{'descr': '<f4', 'fortran_order': 2}"), "True or False"},
      {npy("{'colour': 'red'}"), "unknown key 'colour'"},
      {npy("{'descr"), "malformed"},
      {"\x93NUMPY\4\0"s, "got 4.0"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF{"s, "truncated"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { read(entry.first); }, throws_error(entry.second));
  }
}

TEST_F(Npy, WritesAnyViewInRowMajorOrder) {
  const std::array<uint8_t, 4> storage = {1, 2, 3, 4};
  write_tensor(path("y.npy"), View(storage, {2, 2, 2}, Dims{0, -1, 2}, 1));

  std::string dictionary = header("|u1", "(2, 2, 2)");
  dictionary.resize(117, ' ');
  EXPECT_EQ(contents("y.npy"), npy(dictionary + "\n", "\2\4\1\3\2\4\1\3"));
}

TEST_F(Npy, WritesFourBitViewsThatStartInsideAByte) {
  const std::array storage = {std::byte{0x21}, std::byte{0x43}};
  write_tensor(path("y.npy"), View(storage, DType::float4_e1m2, {3}, std::nullopt, 1));

  EXPECT_THAT(contents("y.npy"), testing::HasSubstr(header("|u1", "(3,)")));
  EXPECT_THAT(contents("y.npy"), testing::EndsWith("\n\2\3\4"));
}

}  // namespace
}  // namespace stridewise::formats
