#include "formats/jpeg.h"

#include <algorithm>
#include <array>
#include <cstdio>  // libjpeg's header needs it.
#include <cstdlib>
#include <memory>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/fail.h"
#include "formats/exif.h"
#include "formats/image.h"
#include "stridewise/copy.h"

namespace stridewise::formats {
namespace {

using namespace std::string_view_literals;

constexpr int exif_marker = JPEG_APP0 + 1;
constexpr int quality = 95;

[[noreturn]] void throw_error(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  codec->err->format_message(codec, message.data());
  fail(codec->is_decompressor == FALSE         ? "cannot encode the JPEG: "
       : codec->err->msg_code == JWRN_JPEG_EOF ? "the file is truncated: "
                                               : "the file is damaged, or is a rare kind of JPEG: ",
       message.data());
}

// After most warnings libjpeg makes up the pixels that it lacks. Cameras earn these harmlessly.
void check_warning(j_common_ptr codec, int level) {
  constexpr std::array harmless = {JWRN_ADOBE_XFORM, JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR,
                                   JWRN_NOT_SEQUENTIAL};
  if (level < 0 && std::ranges::count(harmless, codec->err->msg_code) == 0) {
    throw_error(codec);
  }
}

// A compressor or a decompressor whose errors throw.
template <class State>
struct Codec : State {
  Codec() : State{} {
    this->err = jpeg_std_error(&errors);
    errors.error_exit = throw_error;
    errors.emit_message = check_warning;
  }
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(this)); }

  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;

  jpeg_error_mgr errors{};
};

std::string exif_of(const jpeg_decompress_struct& codec) {
  constexpr std::string_view signature = "Exif\0\0"sv;
  for (const jpeg_marker_struct* marker = codec.marker_list; marker != nullptr;
       marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(signature)) {
      return std::string(data.substr(signature.size()));
    }
  }
  return {};
}

JSAMPROW row_of(const Tensor& pixels, JDIMENSION row) {
  return static_cast<JSAMPROW>(pixels.data()) + row * pixels.strides()[0];
}

}  // namespace

Tensor decode_jpeg(std::string_view file) {
  Codec<jpeg_decompress_struct> codec;
  jpeg_create_decompress(&codec);
  jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_save_markers(&codec, exif_marker, 0xFFFF);
  jpeg_read_header(&codec, TRUE);
  if (codec.out_color_space == JCS_UNKNOWN) {
    fail("the JPEG's ", codec.num_components, " components are not grey, colour or CMYK");
  }

  const std::string exif = exif_of(codec);
  const Dims shape = {codec.image_height, codec.image_width, codec.num_components};
  check_image_size(shape, DType::uint8);
  const Tensor pixels = Tensor::empty(shape, DType::uint8);

  jpeg_start_decompress(&codec);
  while (codec.output_scanline < codec.output_height) {
    JSAMPROW row = row_of(pixels, codec.output_scanline);
    jpeg_read_scanlines(&codec, &row, 1);
  }
  jpeg_finish_decompress(&codec);

  // libjpeg has no way from ink to light.
  return turned_upright(as_image(shape[2] == 4 ? inks_to_colours(pixels) : pixels), exif);
}

std::string encode_jpeg(const View& image) {
  const View interleaved = interleave_channels(image);
  const Dims& shape = interleaved.shape();
  if (shape[2] != colour_channels(shape[2]) || image.dtype() == DType::uint16) {
    fail("a JPEG holds neither alpha nor 16 bits, but the result is ", image.dtype(), image.shape(),
         "; write a .png");
  }
  check_image_size(shape, DType::uint8);
  const Tensor pixels = convert(interleaved, DType::uint8);

  Codec<jpeg_compress_struct> codec;
  jpeg_create_compress(&codec);
  codec.image_height = shape[0];
  codec.image_width = shape[1];
  codec.input_components = static_cast<int>(shape[2]);
  codec.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, quality, TRUE);

  // A network's result is looked at closely, so its colours keep their full resolution.
  codec.comp_info[0].h_samp_factor = codec.comp_info[0].v_samp_factor = 1;

  unsigned char* bytes = nullptr;
  unsigned long size = 0;  // NOLINT(google-runtime-int): libjpeg's type.
  jpeg_mem_dest(&codec, &bytes, &size);
  jpeg_start_compress(&codec, TRUE);
  while (codec.next_scanline < codec.image_height) {
    JSAMPROW row = row_of(pixels, codec.next_scanline);
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);

  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace stridewise::formats
