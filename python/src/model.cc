// The compiled half of Python's `Model`. Results are plain tuples, which _model.py gives names.

#include "stridewise/model.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "arguments.h"
#include "array.h"
#include "bindings.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "formats/codes.h"
#include "gil.h"
#include "interrupts.h"
#include "numpy.h"
#include "objects.h"
#include "stridewise/copy.h"
#include "torch_threads.h"

namespace stridewise::python {
namespace {

// Python's arrays as the library takes them, and what keeps their memory alive.
class Feeds {
 public:
  explicit Feeds(const nb::dict& inputs) {
    for (const auto [key, value] : inputs) {
      add(std::string(to_text(key, "an input's name")), value);
    }
  }

  const Model::Inputs& views() const { return views_; }

  // PyTorch, if any input is PyTorch's.
  Framework framework() const { return framework_; }

 private:
  void add(const std::string& name, nb::handle value) {
    const std::string context = concatenate("input '", name, "'");
    const Array& array = arrays_.emplace_back(
        is_numpy_scalar(value) ? with_context(context, [&] { return from_numpy(value); })
                               : to_array(value, context, FourBitTypes::as_bytes));
    if (array.framework == Framework::torch) {
      framework_ = Framework::torch;
    }

    if (is_packed(array.dtype)) {
      const auto pack = [&] { return formats::pack_codes(copy(array.view), array.dtype); };
      views_.emplace(name, packed_.emplace_back(with_context(context, pack)));
    } else {
      views_.emplace(name, array.view);
    }
  }

  std::vector<Array> arrays_;
  std::vector<Tensor> packed_;
  Model::Inputs views_;
  Framework framework_ = Framework::numpy;
};

nb::object shape_of(const Port& port) {
  if (!port.shape) {
    return nb::none();
  }

  nb::list shape;
  for (const auto& [size, name] : *port.shape) {
    shape.append(size || name.empty() ? nb::cast(size) : lenient_text(name));
  }
  return nb::tuple(shape);
}

nb::object shape_of(const OutputInfo& output) {
  if (output.shape == Dims{unknown_rank}) {
    return nb::none();
  }

  nb::list shape;
  for (const int64_t size : output.shape) {
    shape.append(size == unknown_size ? nb::none() : nb::cast(size));
  }
  return nb::tuple(shape);
}

nb::list describe(const std::vector<Port>& ports) {
  nb::list list;
  for (const Port& port : ports) {
    list.append(nb::make_tuple(lenient_text(port.name), to_string(port.dtype), shape_of(port)));
  }
  return list;
}

nb::list describe(const std::vector<OutputInfo>& outputs) {
  nb::list list;
  for (const OutputInfo& output : outputs) {
    list.append(nb::make_tuple(to_string(output.dtype), shape_of(output)));
  }
  return list;
}

ModelOptions to_model_options(nb::handle threads, nb::handle optimize, nb::handle strict,
                              nb::handle precision) {
  return {.threads = threads.is_none() ? 0 : to_thread_count(threads, "Model: threads"),
          .optimize = to_flag(optimize, "Model: optimize"),
          .strict = to_flag(strict, "Model: strict"),
          .precision = with_context("Model: precision",
                                    [&] { return parse_dtype(to_text(precision, "it")); })};
}

Model from_path(const nb::bytes& path, nb::handle threads, nb::handle optimize, nb::handle strict,
                nb::handle precision) {
  const std::string name(path.c_str(), path.size());
  if (name.find('\0') != std::string::npos) {
    fail("Model: the path holds a zero byte; pass a file's contents as bytes");
  }

  const ModelOptions options = to_model_options(threads, optimize, strict, precision);
  return without_gil([&] { return Model(name, options); });
}

std::span<const std::byte> bytes_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

// `files` holds bytes, by names that are bytes too.
Model from_bytes(const nb::bytes& onnx, const nb::dict& files, nb::handle threads,
                 nb::handle optimize, nb::handle strict, nb::handle precision) {
  Model::ExternalData external_data;
  for (const auto [key, value] : files) {
    const auto name = nb::cast<nb::bytes>(key);
    external_data.emplace(std::string(name.c_str(), name.size()),
                          bytes_of(nb::cast<nb::bytes>(value)));
  }

  const ModelOptions options = to_model_options(threads, optimize, strict, precision);
  const std::span bytes = bytes_of(onnx);
  return without_gil([&] { return Model::from_bytes(bytes, options, external_data); });
}

nb::tuple files(const Model& model) {
  const ModelFiles contents = without_gil([&] { return model.files(); });
  const auto to_bytes = [](const Tensor& file) { return nb::bytes(file.data(), file.size()); };

  const nb::dict external_data;
  for (const auto& [name, file] : contents.external_data) {
    external_data[nb::bytes(name.data(), name.size())] = to_bytes(file);
  }
  return nb::make_tuple(to_bytes(contents.onnx), external_data);
}

nb::dict metadata(const Model& model) {
  nb::dict entries;
  for (const auto& [key, value] : model.metadata()) {
    entries[lenient_text(key)] = lenient_text(value);
  }
  return entries;
}

nb::tuple description(const Model& model) {
  const ModelDescription& said = model.description();
  return nb::make_tuple(lenient_text(said.producer_name), lenient_text(said.graph_name),
                        lenient_text(said.domain), lenient_text(said.text),
                        lenient_text(said.graph_text), said.version);
}

// `poll` is None, or a function that may raise to end the run.
RunOptions to_run_options(const nb::tuple& outputs, nb::handle poll = nb::none()) {
  RunOptions options = {SignalCheck(poll)};
  for (const nb::handle name : outputs) {
    options.outputs.emplace_back(to_text(name, "an output's name"));
  }
  return options;
}

nb::list prepare(const Model& model, const nb::dict& inputs) {
  const Feeds feeds(inputs);
  return describe(without_gil([&] { return model.prepare(feeds.views()); }));
}

std::map<std::string, Dims> to_shapes(const nb::dict& given) {
  std::map<std::string, Dims> shapes;
  for (const auto [key, value] : given) {
    const std::string name(to_text(key, "an input's name"));
    shapes[name] = to_dims(value, concatenate("the shape of input '", name, "'"));
  }
  return shapes;
}

nb::list prepare_shapes(const Model& model, const nb::dict& given) {
  const std::map<std::string, Dims> shapes = to_shapes(given);
  return describe(without_gil([&] { return model.prepare_shapes(shapes); }));
}

nb::tuple explain(const Model& model, const nb::dict& inputs) {
  const Feeds feeds(inputs);
  return forms_of(without_gil([&] { return model.explain(feeds.views()); }));
}

nb::tuple explain_shapes(const Model& model, const nb::dict& given) {
  const std::map<std::string, Dims> shapes = to_shapes(given);
  return forms_of(without_gil([&] { return model.explain_shapes(shapes); }));
}

nb::list run(const Model& model, const nb::dict& inputs, const nb::tuple& outputs,
             nb::handle poll) {
  const Feeds feeds(inputs);
  const RunOptions options = to_run_options(outputs, poll);

  nb::list results;
  for (const Tensor& output :
       compute(feeds.framework(), [&] { return model.run(feeds.views(), options); })) {
    const Tensor stored = is_packed(output.dtype()) ? formats::unpack_codes(output) : output;
    results.append(to_python(stored, output.dtype(), feeds.framework()));
  }
  return results;
}

void run_into(const Model& model, const nb::dict& inputs, const nb::tuple& outputs,
              const nb::tuple& out) {
  const Feeds feeds(inputs);
  const RunOptions options = to_run_options(outputs);

  std::vector<Array> arrays;
  std::vector<MutableView> views;
  std::map<size_t, Tensor> packed;  // Stand-ins for the arrays that hold 4 bits in each byte.
  for (size_t index = 0; index < out.size(); ++index) {
    const Array& array = arrays.emplace_back(
        to_writable_array(out[index], concatenate("out[", index, "]"), FourBitTypes::as_bytes));
    if (is_packed(array.dtype)) {
      views.push_back(
          packed.emplace(index, Tensor::empty(array.view.shape(), array.dtype)).first->second);
    } else {
      views.push_back(array.view);
    }
  }

  compute(feeds.framework(), [&] {
    model.run_into(views, feeds.views(), options);
    for (const auto& [index, tensor] : packed) {
      copy_into(arrays[index].view, formats::unpack_codes(tensor));
    }
  });

  for (size_t index = 0; index < out.size(); ++index) {
    finish_output(out[index], arrays[index]);
  }
}

nb::list profile(const Model& model, const nb::dict& inputs, const nb::tuple& outputs) {
  const Feeds feeds(inputs);
  const RunOptions options = to_run_options(outputs);

  nb::list layers;
  for (const LayerProfile& layer :
       compute(feeds.framework(), [&] { return model.profile(feeds.views(), options); })) {
    layers.append(nb::make_tuple(lenient_text(layer.name), layer.type, layer.algorithm,
                                 tuple_of(layer.output_shape), layer.operations, layer.seconds));
  }
  return layers;
}

}  // namespace

void bind_model(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Model>(module, "_Model")
      .def_static("from_path", from_path, "path"_a, "threads"_a.none(), "optimize"_a.none(),
                  "strict"_a.none(), "precision"_a.none())
      .def_static("from_bytes", from_bytes, "onnx"_a, "files"_a, "threads"_a.none(),
                  "optimize"_a.none(), "strict"_a.none(), "precision"_a.none())
      .def("files", files)
      .def("metadata", metadata)
      .def("description", description)
      .def("optional_inputs", [](const Model& model) { return describe(model.optional_inputs()); })
      .def("inputs", [](const Model& model) { return describe(model.inputs()); })
      .def("outputs", [](const Model& model) { return describe(model.outputs()); })
      .def("prepare", prepare)
      .def("prepare_shapes", prepare_shapes)
      .def("explain", explain)
      .def("explain_shapes", explain_shapes)
      .def("run", run, "inputs"_a, "outputs"_a, "poll"_a.none())
      .def("run_into", run_into)
      .def("profile", profile);
}

}  // namespace stridewise::python
