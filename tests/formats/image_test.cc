// Shapes and damaged files. tests/cli compares pixels with Pillow's.

#include "formats/image.h"

#include "files.h"
#include "formats/png.h"

namespace stridewise::formats {
namespace {

Dims interleaved_shape(const Dims& shape) {
  return interleave_channels(Tensor::empty(shape)).shape();
}

TEST(Image, FindsTheChannelAxis) {
  EXPECT_EQ(interleaved_shape({5, 6}), Dims({5, 6, 1}));
  EXPECT_EQ(interleaved_shape({3, 5, 6}), Dims({5, 6, 3}));
  EXPECT_EQ(interleaved_shape({5, 6, 3}), Dims({5, 6, 3}));
  EXPECT_EQ(interleaved_shape({3, 6, 4}), Dims({6, 4, 3}));
  EXPECT_EQ(interleaved_shape({1, 4, 5, 6}), Dims({5, 6, 4}));
  EXPECT_EQ(interleaved_shape({1, 5, 6, 3}), Dims({5, 6, 3}));
}

TEST(Image, RefusesOtherShapes) {
  for (const Dims& shape :
       {Dims{5}, Dims{5, 5, 5}, Dims{2, 3, 5, 5}, Dims{1, 5, 3, 5}, Dims{0, 3}}) {
    EXPECT_THAT([&] { interleaved_shape(shape); }, throws_error(to_string(shape)));
  }
}

TEST(Png, RefusesSizesPastTheLimit) {
  const Tensor pixel = Tensor::of<uint8_t>({1});
  EXPECT_THAT([&] { encode_png(pixel.broadcast_to({1 << 16, 1 << 16})); }, throws_error("large"));
  EXPECT_THAT(
      [&] {
        encode_png(pixel.broadcast_to({1, int64_t{1} << 32}));
      },
      throws_error("large"));
}

TEST(Png, RefusesEveryTruncation) {
  const std::string whole = encode_png(Tensor::full({4, 4}, 7));
  for (size_t size = png_signature.size(); size < whole.size(); ++size) {
    EXPECT_THAT([&] { decode_png(whole.substr(0, size)); }, throws_error("truncated")) << size;
  }
}

TEST(Png, RefusesDamagedPixels) {
  std::string file = encode_png(Tensor::full({4, 4}, 7));
  file[file.find("IDAT") + 8] ^= 1;
  EXPECT_THAT([&] { decode_png(file); }, throws_error("damaged: IDAT"));
}

}  // namespace
}  // namespace stridewise::formats
