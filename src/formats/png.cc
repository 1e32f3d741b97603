#include "formats/png.h"

#include <png.h>

#include <array>
#include <new>

#include "core/fail.h"
#include "formats/exif.h"
#include "formats/image.h"
#include "stridewise/copy.h"

namespace stridewise::formats {
namespace {

// Owns libpng's state for one file.
template <bool Reads>
struct Codec {
  Codec() {
    const png_error_ptr on_error = [](png_structp /*png*/, const char* message) {
      fail(Reads ? "the file is damaged: " : "cannot encode the PNG: ", message);
    };

    // libpng only warns as it drops a damaged chunk, and these two would change the picture.
    const png_error_ptr on_warning = [](png_structp state, const char* message) {
      if (message == std::string_view("tRNS: CRC error") ||
          message == std::string_view("eXIf: CRC error")) {
        png_error(state, message);
      }
    };

    const auto create = Reads ? png_create_read_struct : png_create_write_struct;
    png = create(PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning);
    info = png_create_info_struct(png);
    if (info == nullptr) {
      destroy();
      throw std::bad_alloc();
    }
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  ~Codec() { destroy(); }

  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;

  void destroy() {
    Reads ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info);
  }

  png_structp png;
  png_infop info;
};

png_bytep row_of(const Tensor& pixels, int64_t row) {
  return static_cast<png_bytep>(pixels.data()) +
         row * std::ssize(pixels.storage()) / pixels.shape()[0];
}

void read_bytes(png_structp png, png_bytep destination, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) {
    fail("the file is truncated: the PNG has no end chunk");
  }
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(destination), count));
}

void append_bytes(png_structp png, png_bytep source, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(source), count);
}

// Text and colour profiles are compressed, and would be inflated only to be dropped.
void skip_metadata_but_exif(png_structp png) {
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("eXIf"), 1);
}

}  // namespace

Tensor decode_png(std::string_view file) {
  const Codec<true> codec;
  png_struct* const png = codec.png;
  png_info* const info = codec.info;
  png_set_read_fn(png, &file, read_bytes);
  skip_metadata_but_exif(png);
  png_read_info(png, info);

  // Updating the description allocates a row, so the size is checked on both sides of it.
  const DType dtype = png_get_bit_depth(png, info) == 16 ? DType::uint16 : DType::uint8;
  Dims shape = {png_get_image_height(png, info), png_get_image_width(png, info), 1};
  check_image_size(shape, dtype);
  png_set_expand(png);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  shape[2] = png_get_channels(png, info);
  check_image_size(shape, dtype);

  const Tensor pixels = Tensor::empty(shape, dtype);
  for (int64_t row = 0; row < passes * shape[0]; ++row) {
    png_read_row(png, row_of(pixels, row % shape[0]), nullptr);
  }
  png_read_end(png, info);

  png_bytep exif = nullptr;
  png_uint_32 exif_bytes = 0;
  png_get_eXIf_1(png, info, &exif_bytes, &exif);
  return turned_upright(as_image(pixels), {reinterpret_cast<const char*>(exif), exif_bytes});
}

std::string encode_png(const View& image) {
  constexpr std::array colour_types = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                       PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  const View interleaved = interleave_channels(image);
  const Dims& shape = interleaved.shape();
  const DType dtype = image.dtype() == DType::uint16 ? DType::uint16 : DType::uint8;
  check_image_size(shape, dtype);
  const Tensor pixels = convert(interleaved, dtype);

  std::string file;
  const Codec<false> codec;
  png_struct* const png = codec.png;
  png_info* const info = codec.info;
  png_set_write_fn(png, &file, append_bytes, [](png_structp /*png*/) {});
  png_set_IHDR(png, info, shape[1], shape[0], element_bits(dtype), colour_types[shape[2] - 1],
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  png_set_swap(png);
  for (int64_t row = 0; row < shape[0]; ++row) {
    png_write_row(png, row_of(pixels, row));
  }
  png_write_end(png, nullptr);
  return file;
}

}  // namespace stridewise::formats
