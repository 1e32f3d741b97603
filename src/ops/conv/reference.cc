#include "ops/conv/reference.h"

#include <vector>

#include "core/shape.h"
#include "ops/conv/geometry.h"
#include "ops/pad/geometry.h"

namespace stridewise {
namespace {

std::vector<double> row_major_values(const View& view) {
  std::vector<double> values;
  for_each_index(view.shape(),
                 [&](const Dims& index) { values.push_back(view.at(index).as<double>()); });
  return values;
}

// For each tap of the window at `output`, the offset in an input plane that it reads, if any.
std::vector<std::optional<int64_t>> window(const PerAxis<Axis>& axes, const Dims& kernel,
                                           const Dims& output) {
  std::vector<std::optional<int64_t>> offsets;
  for_each_index(kernel, [&](const Dims& tap) {
    std::optional<int64_t> offset = 0;
    for (int number = 0; number < axes.size() && offset; ++number) {
      const Axis& axis = axes[number];
      const std::optional<int64_t> index = axis.index(axis.position(output[number], tap[number]));
      offset = index ? std::optional(*offset * axis.size + *index) : std::nullopt;
    }
    offsets.push_back(offset);
  });
  return offsets;
}

Dims spatial_part(const Dims& shape) {
  return {shape.begin() + 2, shape.end()};
}

}  // namespace

Tensor reference_conv(const View& x, const View& w, const std::optional<View>& bias,
                      const ConvOptions& options) {
  check_conv_weights(w, bias, options);
  const ConvGeometry geometry(x.shape(), w.shape(), options);
  const Tensor out = Tensor::empty(geometry.output_shape(), DType::float64);

  const std::vector<double> inputs = row_major_values(x);
  const std::vector<double> weights = row_major_values(w);
  const auto fill = fill_element(options.pad_mode, options.pad_value, x.dtype()).as<double>();
  const int64_t input_plane = element_count(spatial_part(x.shape()));
  const int64_t output_plane = element_count(spatial_part(out.shape()));
  const int64_t filters = w.shape()[0];

  auto* pixel = static_cast<double*>(out.data());
  for_each_index(spatial_part(out.shape()), [&](const Dims& output) {
    const auto offsets = window(geometry.axes, spatial_part(w.shape()), output);

    for (int64_t image = 0; image < geometry.batch; ++image) {
      const double* weight = weights.data();
      for (int64_t filter = 0; filter < filters; ++filter) {
        const int64_t first_channel = filter / geometry.filters * geometry.channels;

        double sum = bias ? bias->at(filter).as<double>() : 0;
        for (int64_t channel = 0; channel < geometry.channels; ++channel) {
          const int64_t plane = (image * x.shape()[1] + first_channel + channel) * input_plane;
          for (const std::optional<int64_t>& offset : offsets) {
            sum += (offset ? inputs[plane + *offset] : fill) * *weight++;
          }
        }
        pixel[(image * filters + filter) * output_plane] = sum;
      }
    }
    ++pixel;
  });
  return out;
}

}  // namespace stridewise
