#include "ops/conv/reference.h"

#include <vector>

#include "core/shape.h"
#include "kernels/map/activation.h"
#include "ops/conv/arguments.h"
#include "ops/conv/geometry.h"
#include "ops/conv/transposed/geometry.h"
#include "ops/conv/zero_points.h"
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

double centered_padding(const Quantization& quantization) {
  return quantization.x_padding ? *quantization.x_padding - quantization.x_zero_point : 0;
}

// Adds the bias and the residual to each sum, and applies the activation.
void finish(const MutableView& sums, const std::optional<View>& bias,
            const std::optional<View>& residual, const Activation& activation) {
  auto* sum = static_cast<double*>(sums.data());
  for_each_index(sums.shape(), [&](const Dims& index) {
    *sum += bias ? bias->at(index[1]).as<double>() : 0;
    *sum += residual ? residual->at(index).as<double>() : 0;
    *sum = activate(activation, *sum);
    ++sum;
  });
}

}  // namespace

double activate(const Activation& activation, double value) {
  return kernels::table<kernels::ActivationKernels>().evaluate(activation, value);
}

Tensor reference_conv(const View& x, const View& w, const std::optional<View>& bias,
                      const ConvOptions& options, const std::optional<View>& residual) {
  check_conv_weights(w, bias, options);
  const ConvGeometry geometry(x.shape(), w.shape(), options);
  Tensor out = Tensor::empty(geometry.output_shape(), DType::float64);

  const std::vector<double> inputs = row_major_values(x);
  const std::vector<double> weights = row_major_values(w);
  const auto fill = fill_element(options.pad_mode, options.pad_value, x.dtype()).as<double>() +
                    centered_padding(options.quantization);
  const double x_zero = options.quantization.x_zero_point;
  const int64_t input_plane = element_count(spatial_part(x.shape()));
  const int64_t output_plane = element_count(spatial_part(out.shape()));
  const int64_t filters = w.shape()[0];

  auto* pixel = static_cast<double*>(out.data());
  for_each_index(spatial_part(out.shape()), [&](const Dims& output) {
    const auto offsets = window(geometry.axes, spatial_part(w.shape()), output);

    for (int64_t image = 0; image < geometry.batch; ++image) {
      const double* weight = weights.data();
      for (int64_t filter = 0; filter < filters; ++filter) {
        const int64_t first_channel = geometry.first_channel(filter);
        const double w_zero = filter_zero_point(options.quantization, filter);

        double sum = 0;
        for (int64_t channel = 0; channel < geometry.channels; ++channel) {
          const int64_t plane = (image * x.shape()[1] + first_channel + channel) * input_plane;
          for (const std::optional<int64_t>& offset : offsets) {
            sum += (offset ? inputs[plane + *offset] - x_zero : fill) * (*weight++ - w_zero);
          }
        }
        pixel[(image * filters + filter) * output_plane] = sum;
      }
    }
    ++pixel;
  });
  finish(out, bias, residual, options.activation);
  return out;
}

ConvGradients reference_conv_backward(const View& dy, const View& x, const View& w,
                                      const ConvOptions& options) {
  const ConvGeometry geometry(x.shape(), w.shape(), options);
  const auto zeros = [](const Dims& shape) { return Tensor::full(shape, 0, DType::float64); };
  ConvGradients sums = {zeros(x.shape()), zeros(w.shape()), zeros(w.shape()[0])};
  auto* const dx = static_cast<double*>(sums.dx->data());
  auto* const dw = static_cast<double*>(sums.dw->data());
  auto* const db = static_cast<double*>(sums.db->data());

  const std::vector<double> gradients = row_major_values(dy);
  const std::vector<double> inputs = row_major_values(x);
  const std::vector<double> weights = row_major_values(w);
  const auto fill = fill_element(options.pad_mode, options.pad_value, x.dtype()).as<double>();
  const int64_t input_plane = element_count(spatial_part(x.shape()));
  const int64_t output_plane = element_count(spatial_part(dy.shape()));
  const int64_t filters = w.shape()[0];

  // Each product of the forward pass gives a term to both of its factors.
  int64_t pixel = 0;
  for_each_index(spatial_part(dy.shape()), [&](const Dims& output) {
    const auto offsets = window(geometry.axes, spatial_part(w.shape()), output);
    for (int64_t image = 0; image < geometry.batch; ++image) {
      int64_t weight = 0;
      for (int64_t filter = 0; filter < filters; ++filter) {
        const double gradient = gradients[(image * filters + filter) * output_plane + pixel];
        const int64_t first_channel = image * x.shape()[1] + geometry.first_channel(filter);
        db[filter] += gradient;
        for (int64_t channel = 0; channel < geometry.channels; ++channel) {
          const int64_t plane = (first_channel + channel) * input_plane;
          for (const std::optional<int64_t>& offset : offsets) {
            if (offset) {
              dx[plane + *offset] += gradient * weights[weight];
            }
            dw[weight++] += gradient * (offset ? inputs[plane + *offset] : fill);
          }
        }
      }
    }
    ++pixel;
  });
  return sums;
}

Tensor reference_conv_transpose(const View& x, const View& w, const std::optional<View>& bias,
                                const ConvTransposeOptions& options,
                                const std::optional<View>& residual) {
  check_conv_weights(w, bias, options);
  const TransposedGeometry geometry(x.shape(), w.shape(), options);
  Tensor out = Tensor::full(geometry.output_shape, 0, DType::float64);
  const std::vector<double> weights = row_major_values(w);
  const Dims fan_out(w.shape().begin() + 1, w.shape().end());

  // Each input element adds its multiple of the weights to the outputs around it.
  for_each_index(x.shape(), [&](const Dims& input) {
    const double value = x.at(input).as<double>() - options.quantization.x_zero_point;
    const int64_t group = input[1] / (x.shape()[1] / options.groups);
    const double* weight = weights.data() + input[1] * element_count(fan_out);

    for_each_index(fan_out, [&](const Dims& filter_and_tap) {
      Dims output = {input[0], group * w.shape()[1] + filter_and_tap[0]};
      const double product =
          value * (*weight++ - filter_zero_point(options.quantization, output[1]));
      for (int number = 0; number < geometry.axes.size(); ++number) {
        const TransposedAxis& axis = geometry.axes[number];
        output.push_back(input[2 + number] * axis.stride +
                         filter_and_tap[1 + number] * axis.dilation - axis.before);
        if (output.back() < 0 || output.back() >= axis.outputs) {
          return;
        }
      }
      static_cast<double*>(out.data())[out.offset_of(output)] += product;
    });
  });
  finish(out, bias, residual, options.activation);
  return out;
}

}  // namespace stridewise
