// Convolutions and pools.

#include <algorithm>

#include "ascend/ge/lowering/operation.h"
#include "ascend/ge/values.h"
#include "core/dtype.h"
#include "core/names.h"
#include "core/shape.h"
#include "ops/shape/rules.h"

namespace stridewise::graph_mode {
namespace {

// The data that a window moves over, and the way between its order of axes and the engine's.
class Images {
 public:
  Images(Operation& operation, const Operand& x, Axes axes)
      : operation_(operation),
        x_(x),
        axes_(axes),
        order_(channels_first_order(axes, x.rank())),
        id_(operation.builder.transposed(x.id, order_)) {}

  const Operand& x() const { return x_; }
  Axes axes() const { return axes_; }
  int spatial_rank() const { return x_.rank() - 2; }

  // These two have the channels first.
  ValueId id() const { return id_; }
  Dims shape() const { return operation_.builder.shape(id_); }

  // Puts a list that has an entry for each axis in the engine's order.
  Integers reordered(const Integers& list, std::string_view name) const {
    if (std::ssize(list) != x_.rank()) {
      fail(name, " must have an entry for each of the ", x_.rank(), " axes, got ", text_of(list));
    }
    Integers moved;
    for (const int64_t axis : order_) {
      moved.push_back(list[axis]);
    }
    return moved;
  }

  // The spatial entries of such an attribute. The other two must be `neutral`.
  Integers spatial(std::string_view name, int64_t neutral = 1) const {
    const Integers list = reordered(operation_.list(name), name);
    if (list[0] != neutral || list[1] != neutral) {
      fail(name, " must be ", neutral, " for the batch and the channels, which are axes 0 and ",
           order_[1], "; got ", text_of(operation_.list(name)));
    }
    return {list.begin() + 2, list.end()};
  }

  // GE lists them axis by axis, and the engine side by side.
  Integers pads() const {
    const Integers& given = operation_.list("pads");
    if (std::ssize(given) != int64_t{2} * spatial_rank() ||
        *std::min_element(given.begin(), given.end()) < 0) {
      fail("pads must be ", 2 * spatial_rank(), " numbers that are not negative, got ",
           text_of(given));
    }

    Integers sides(given.size());
    for (size_t entry = 0; entry < given.size(); ++entry) {
      sides[entry % 2 * spatial_rank() + entry / 2] = given[entry];
    }
    return sides;
  }

  // The engine's errors give shapes in its own order, which they must then say.
  ValueId node(Op op, const std::vector<ValueId>& inputs, const Attributes& settings = {}) const {
    return with_context("with the channels first",
                        [&] { return operation_.builder.node(op, inputs, settings); });
  }

  void set_output(ValueId y) const {
    const bool is_last = axes_ == Axes::channels_last;
    const ge::Format format = x_.rank() == 4 ? (is_last ? ge::FORMAT_NHWC : ge::FORMAT_NCHW)
                                             : (is_last ? ge::FORMAT_NDHWC : ge::FORMAT_NCDHW);
    operation_.set_output(operation_.builder.transposed(y, inverse_order(order_)),
                          {.format = format});
  }

 private:
  Operation& operation_;
  Operand x_;
  Axes axes_;
  Dims order_;
  ValueId id_;
};

// What all the convolutions have. Its tensors have the channels first.
struct Layer {
  Images images;
  ValueId filter = no_value;
  ValueId bias = no_value;
  int64_t groups = 1;
  int64_t offset_x = 0;
  Integers strides{};

  bool is_integer() const { return images.x().dtype == DType::int8; }

  Attributes settings() const {
    Attributes given = {{"strides", strides},
                        {"dilations", images.spatial("dilations")},
                        {"pads", images.pads()},
                        {"group", groups}};
    if (is_integer()) {
      given.set("padding_value",
                with_context("offset_x", [&] { return int64_t{Scalar(offset_x).as<int8_t>()}; }));
    }
    return given;
  }
};

Axes layout_of(const Operation& operation, const Operand& x) {
  const Axes axes = axes_of(x.format);
  if (axes == Axes::spatial_first) {
    fail(x.name, " must not have format ", ge::GetFormatName(x.format));
  }
  return axes == Axes::unnamed ? operation.data_format() : axes;
}

// All but the strides.
Layer read_layer(Operation& operation, int rank, std::string_view data = "x") {
  const Operand x = operation.input_or_int4(data).expect_rank(rank, rank);
  const Operand filter =
      operation.input_or_int4("filter").expect_rank(rank, rank).expect_type(x.dtype);

  Layer layer = {Images(operation, x, layout_of(operation, x))};
  Axes filter_axes = axes_of(filter.format);
  if (filter_axes == Axes::unnamed && layer.images.axes() == Axes::channels_last) {
    filter_axes = Axes::spatial_first;
  }
  layer.filter = operation.builder.transposed(filter.id, channels_first_order(filter_axes, rank));

  if (operation.has_input("bias")) {
    const Operand bias = operation.input("bias").expect_rank(1, 1);
    layer.bias = bias.expect_type(layer.is_integer() ? DType::int32 : x.dtype).id;
  }
  layer.groups = operation.has_attribute("groups") ? operation.integer("groups") : 1;
  layer.offset_x = checked_offset_x(operation, x.dtype);
  return layer;
}

void add_convolution(Layer layer) {
  const Images& images = layer.images;
  layer.strides = images.spatial("strides");
  images.set_output(
      layer.is_integer()
          ? images.node(Op::ConvInteger,
                        {images.id(), layer.filter, no_value, no_value, layer.bias},
                        layer.settings())
          : images.node(Op::Conv, {images.id(), layer.filter, layer.bias}, layer.settings()));
}

template <int Rank>
void convolution(Operation& operation) {
  add_convolution(read_layer(operation, Rank));
}

// With the channels first the filter is [K, C, ...], [C * K, 1, ...] or [1, C * K, ...]. Swapping
// those two axes puts any of them in the order of the output's channels.
void depthwise_convolution(Operation& operation) {
  Builder& builder = operation.builder;
  Layer layer = read_layer(operation, 4);
  layer.groups = layer.images.shape()[1];

  const Dims shape = builder.shape(layer.filter);
  if (shape[0] != 1 && shape[1] != 1 && shape[1] != layer.groups) {
    fail("the filter has ", shape[1], " channels, but x has ", layer.groups);
  }
  const ValueId by_channel = builder.transposed(layer.filter, {1, 0, 2, 3});
  layer.filter = builder.node(Op::Reshape, {by_channel, builder.list({-1, 1, shape[2], shape[3]})});
  add_convolution(layer);
}

// The result is float32 whatever x is, so 16-bit inputs are widened first.
void filter_gradient(Operation& operation) {
  Builder& builder = operation.builder;
  const Operand x = operation.input("x").expect_rank(4, 4);
  const Operand dy = operation.input("out_backprop").expect_rank(4, 4).expect_type(x.dtype);
  if (!is_floating_point(x.dtype)) {
    fail("x must be of a floating type, got ", x.dtype);
  }
  Layer layer = {Images(operation, x, layout_of(operation, x))};
  const Images& images = layer.images;
  layer.groups = operation.integer("groups");
  layer.strides = images.spatial("strides");

  const Integers size = operation.has_input("filter_size")
                            ? builder.integers(operation.indices("filter_size").id)
                            : operation.list("filter_size");
  if (size.size() != 4) {
    fail("filter_size must have 4 entries, got ", text_of(size));
  }
  const ge::Format format =
      preferred(operation.output_format(),
                images.axes() == Axes::channels_last ? ge::FORMAT_HWCN : ge::FORMAT_NCHW);
  const Dims order = channels_first_order(axes_of(format), 4);
  const Integers w_shape = {size[order[0]], size[order[1]], size[order[2]], size[order[3]]};

  const ValueId gradient =
      images.node(Op::ConvWeightGradient,
                  {builder.cast(images.id(), DType::float32),
                   builder.cast(Images(operation, dy, images.axes()).id(), DType::float32),
                   builder.list(w_shape)},
                  layer.settings());
  operation.set_output(builder.transposed(gradient, inverse_order(order)), {.format = format});
}

ValueId transposed_layer(const Layer& layer, const Integers& output_padding) {
  Attributes settings = layer.settings();
  settings.set("output_padding", output_padding);
  return layer.images.node(layer.is_integer() ? Op::ConvTransposeInteger : Op::ConvTranspose,
                           {layer.images.id(), layer.filter, layer.bias}, settings);
}

// Several sizes of y convolve to one x, and `input_size` chooses among them.
Integers output_padding_for(Builder& builder, const Layer& layer, const Integers& wanted) {
  Integers extra = layer.strides;
  for (int64_t& entry : extra) {
    entry = std::max<int64_t>(entry, 1) - 1;
  }

  const Dims largest = builder.shape(transposed_layer(layer, extra));
  for (int axis = 0; axis < std::ssize(extra); ++axis) {
    const int64_t most = largest[axis + 2];
    extra[axis] -= most - std::clamp(wanted[axis + 2], most - extra[axis], most);
  }
  return extra;
}

void add_transposed(Operation& operation, std::string_view data, const Integers& input_size) {
  Builder& builder = operation.builder;
  Layer layer = read_layer(operation, 4, data);
  layer.strides = layer.images.spatial("strides");
  const Integers wanted = layer.images.reordered(input_size, "input_size");

  Integers extra = operation.has_attribute("output_padding")
                       ? layer.images.spatial("output_padding", 0)
                       : Integers(2);
  if (extra == Integers(2)) {
    extra = output_padding_for(builder, layer, wanted);
  }

  layer.images.set_output(transposed_layer(layer, extra));
  if (const Dims& shape = operation.outputs["y"].shape; as_list(shape) != input_size) {
    fail("input_size is ", text_of(input_size), ", but the nearest shape that y can have is ",
         shape);
  }
}

Integers input_size_of(Operation& operation) {
  return operation.has_attribute("input_size")
             ? operation.list("input_size")
             : operation.builder.integers(operation.indices("input_size").id);
}

void transposed_convolution(Operation& operation) {
  add_transposed(operation, "x", input_size_of(operation));
}

void input_gradient(Operation& operation) {
  add_transposed(operation, "out_backprop", input_size_of(operation));
}

void deconvolution(Operation& operation) {
  Layer layer = read_layer(operation, 4);
  layer.strides = operation.list("strides");
  if (layer.images.axes() != Axes::channels_first) {
    fail("x must be NCHW, not NHWC");
  }
  layer.images.set_output(transposed_layer(layer, Integers(2)));
}

Images pooled_images(Operation& operation) {
  return {operation, operation.input("x").expect_rank(4, 4), operation.data_format()};
}

// `rule` is the attribute that says how to pad.
Attributes pool_window(const Operation& operation, const Images& images, std::string_view rule) {
  struct Rule {
    std::string_view name;
    const char* automatic;
  };
  static constexpr Rule rules[] = {
      {"SAME", "SAME_UPPER"}, {"VALID", "VALID"}, {"CALCULATED", nullptr}};
  const std::span known(rules, operation.has_attribute("pads") ? 3 : 2);

  Attributes settings = {{"kernel_shape", images.spatial("ksize")},
                         {"strides", images.spatial("strides")}};
  if (const char* automatic = find_by_name(known, operation.text(rule), rule).automatic) {
    settings.set("auto_pad", automatic);
  } else {
    settings.set("pads", images.pads());
    settings.set("ceil_mode", int64_t{operation.flag("ceil_mode")});
  }
  return settings;
}

template <bool Averages>
void pool(Operation& operation) {
  const Images images = pooled_images(operation);
  images.set_output(images.node(Averages ? Op::AveragePool : Op::MaxPool, {images.id()},
                                pool_window(operation, images, "padding")));
}

void max_pool_v3(Operation& operation) {
  const Images images = pooled_images(operation);
  images.set_output(operation.flag("global_pooling")
                        ? images.node(Op::GlobalMaxPool, {images.id()})
                        : images.node(Op::MaxPool, {images.id()},
                                      pool_window(operation, images, "padding_mode")));
}

void average_pool_v2(Operation& operation) {
  const Images images = pooled_images(operation);
  const int64_t divisor = operation.integer("divisor_override");
  const bool is_global = operation.flag("global_pooling");
  if (is_global && divisor == 0) {
    images.set_output(images.node(Op::GlobalAveragePool, {images.id()}));
    return;
  }

  const Dims shape = images.shape();
  Attributes settings = is_global ? Attributes{{"kernel_shape", Integers{shape[2], shape[3]}}}
                                  : pool_window(operation, images, "padding_mode");
  settings.set("count_include_pad", int64_t{!operation.flag("exclusive")});
  settings.set("divisor", divisor);
  images.set_output(images.node(Op::AveragePool, {images.id()}, settings));
}

}  // namespace

std::span<const Lowering> window_lowerings() {
  static constexpr Lowering rows[] = {
      {"AvgPool", pool<true>},
      {"AvgPoolV2", average_pool_v2},
      {"Conv2D", convolution<4>, Op::Conv, Op::ConvInteger},
      {"Conv2DBackpropFilter", filter_gradient},
      {"Conv2DBackpropFilterD", filter_gradient},
      {"Conv2DBackpropInput", input_gradient, Op::ConvTranspose, Op::ConvTransposeInteger},
      {"Conv2DBackpropInputD", input_gradient, Op::ConvTranspose, Op::ConvTransposeInteger},
      {"Conv2DTranspose", transposed_convolution, Op::ConvTranspose, Op::ConvTransposeInteger},
      {"Conv2DTransposeD", transposed_convolution, Op::ConvTranspose, Op::ConvTransposeInteger},
      {"Conv3D", convolution<5>, Op::Conv, Op::ConvInteger},
      {"Deconvolution", deconvolution, Op::ConvTranspose, Op::ConvTransposeInteger},
      {"DepthwiseConv2D", depthwise_convolution, Op::Conv, Op::ConvInteger},
      {"MaxPool", pool<false>},
      {"MaxPoolV3", max_pool_v3},
  };
  return rows;
}

}  // namespace stridewise::graph_mode
