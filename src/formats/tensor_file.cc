#include "formats/tensor_file.h"

#include <filesystem>

#include "core/fail.h"
#include "core/names.h"
#include "formats/input_file.h"
#include "formats/jpeg.h"
#include "formats/npy.h"
#include "formats/npy_header.h"
#include "formats/onnx/tensor.h"
#include "formats/other_pictures.h"
#include "formats/output_file.h"
#include "formats/png.h"

namespace stridewise::formats {

bool has_extension(const std::string& path, std::string_view extension) {
  return equal_ignoring_case(std::filesystem::path(path).extension().string(), extension);
}

TensorFile read_tensor(const std::string& path, std::optional<DType> coded_type) {
  return with_context(path, [&]() -> TensorFile {
    InputFile file(path);
    const std::string_view start = file.peek(longest_signature);

    if (start.starts_with(npy_signature)) {
      return {.tensor = read_npy(file, coded_type, "--dtype")};
    }
    if (start.starts_with(png_signature)) {
      return {.tensor = decode_png(file.read()), .is_image = true};
    }
    if (start.starts_with(jpeg_signature)) {
      return {.tensor = decode_jpeg(file.read()), .is_image = true};
    }
    if (has_extension(path, ".pb") && !start.empty()) {
      const std::string bytes = file.read();
      return {.tensor = read_onnx_tensor(std::as_bytes(std::span(bytes)))};
    }

    if (const std::optional format = other_picture_format(start)) {
      fail("pictures in ", *format, " format are not supported; convert it to PNG or JPEG");
    }
    if (start.starts_with("PK")) {
      fail("this is a zip archive, such as .npz; unzip it, or save one array with numpy.save");
    }
    fail(start.empty() ? "the file is empty"
                       : "this is not a .npy, PNG or JPEG file, and its name does not end in .pb");
  });
}

std::optional<OutputFormat> format_named_by(const std::string& path) {
  if (has_extension(path, ".jpg") || has_extension(path, ".jpeg")) {
    return OutputFormat::jpeg;
  }
  if (has_extension(path, ".png")) {
    return OutputFormat::png;
  }
  return has_extension(path, ".npy") ? std::optional(OutputFormat::npy) : std::nullopt;
}

OutputFormat output_format(const std::string& path) {
  if (path.empty()) {
    fail("the output's name is empty");
  }

  const std::optional<OutputFormat> format = format_named_by(path);
  const std::string extension = std::filesystem::path(path).extension();
  if (!format && !extension.empty()) {
    fail(path, ": an output's extension must be .npy, .png or .jpg, got ", extension);
  }
  return format.value_or(OutputFormat::npy);
}

StagedFile stage_tensor(const std::string& path, const View& view) {
  const OutputFormat format = output_format(path);
  return with_context(path, [&] {
    return format == OutputFormat::npy
               ? stage_npy(path, view)
               : StagedFile(path,
                            {format == OutputFormat::png ? encode_png(view) : encode_jpeg(view)});
  });
}

void write_tensor(const std::string& path, const View& view) {
  StagedFile file = stage_tensor(path, view);
  with_context(path, [&] { file.commit(); });
}

}  // namespace stridewise::formats
