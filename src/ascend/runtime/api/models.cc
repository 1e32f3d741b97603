// Loading, describing and running offline models.

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <new>

#include "ascend/runtime/context.h"
#include "ascend/runtime/datasets.h"
#include "ascend/runtime/entry.h"
#include "ascend/runtime/model.h"
#include "ascend/runtime/operand.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct aclmdlDesc {
  std::vector<stridewise::ascend::ModelPort> inputs;
  std::vector<stridewise::ascend::ModelPort> outputs;
};

namespace stridewise::ascend {

namespace {

struct Models {
  std::map<uint32_t, std::shared_ptr<const LoadedModel>> by_id;
  uint32_t last_id = 0;
};

// The lock must not be held.
const ModelLoader& model_loader() {
  static const ModelLoader* const loader = [] {
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&model_loader), &own);
    const auto path = std::filesystem::path(own.dli_fname).replace_filename("libgraph.so");
    void* const library = dlopen(path.c_str(), RTLD_NOW);
    const void* const found =
        library != nullptr ? dlsym(library, "stridewise_model_loader") : nullptr;
    if (found == nullptr) {
      fail("models need libgraph.so: ", dlerror());
    }
    return static_cast<const ModelLoader*>(found);
  }();
  return *loader;
}

aclError load_model(const char* call, uint32_t* id, FunctionRef<LoadedModel()> load) {
  return runtime_call(call, [&] {
    required(id, "id");
    std::shared_ptr<const LoadedModel> model;
    {
      const Unlocked unlocked;
      model = std::make_shared<const LoadedModel>(load());
    }
    Models& models = immortal<Models>();
    *id = ++models.last_id;
    models.by_id[*id] = std::move(model);
  });
}

aclError load_from_memory(const char* call, const void* bytes, size_t size, uint32_t* id) {
  return load_model(call, id, [&] {
    // On a card that is its own host, programs read the file into device memory.
    const std::byte* address = nullptr;
    if (size > 0) {
      const Lock lock;
      address =
          locate(call, {bytes, 0, static_cast<int64_t>(size - 1), Access::read, "model"}).address;
    }
    return model_loader().from_bytes({address, size});
  });
}

aclError load_from_file(const char* call, const char* path, uint32_t* id) {
  return load_model(call, id, [&] { return model_loader().from_file(required(path, "path")); });
}

std::shared_ptr<const LoadedModel> find_model(uint32_t id) {
  const auto& models = immortal<Models>().by_id;
  if (!models.contains(id)) {
    fail("no model ", id, " is loaded");
  }
  return models.at(id);
}

// Adds to `operands`, and returns what the work must use for each port.
std::vector<std::byte*> locate_buffers(std::string_view call, const std::vector<ModelPort>& ports,
                                       const aclmdlDataset* dataset, Access access,
                                       std::vector<Operand>& operands) {
  const std::string_view side = access == Access::read ? "input" : "output";
  if (aclmdlGetDatasetNumBuffers(dataset) != ports.size()) {
    fail("the model has ", ports.size(), " ", side, "s, but their dataset has ",
         aclmdlGetDatasetNumBuffers(dataset), " buffers");
  }

  std::vector<std::byte*> addresses(ports.size());
  for (size_t index = 0; index < ports.size(); ++index) {
    const auto [data, size] = *dataset->buffers[index];
    const std::string name = concatenate(side, " ", index);
    if (size < ports[index].bytes) {
      fail(name, " takes ", ports[index].bytes, " bytes, but its buffer has ", size);
    }
    if (const auto bytes = static_cast<int64_t>(ports[index].bytes); bytes > 0) {
      operands.push_back(locate_on_device(call, {data, 0, bytes - 1, access, name}));
      addresses[index] = operands.back().address;
    }
  }
  return addresses;
}

void execute(std::string_view call, uint32_t id, const aclmdlDataset* inputs,
             const aclmdlDataset* outputs, Stream* stream) {
  const std::shared_ptr<const LoadedModel> model = find_model(id);
  std::vector<Operand> operands;
  const auto read = locate_buffers(call, model->inputs, inputs, Access::read, operands);
  const auto written = locate_buffers(call, model->outputs, outputs, Access::write, operands);
  for (const Operand& operand : operands) {
    if (stream != nullptr) {
      check_order(call, operand, *stream);
    }
  }
  perform(call, stream, operands, [=] { model->run(read, written); });
}

using Side = std::vector<ModelPort> aclmdlDesc::*;

const ModelPort& port_of(const aclmdlDesc* description, Side side, size_t index) {
  const std::vector<ModelPort>& ports = required(description, "description")->*side;
  if (index >= ports.size()) {
    fail("there is no ", side == &aclmdlDesc::inputs ? "input " : "output ", index,
         ": the model has ", ports.size());
  }
  return ports[index];
}

// Null if there is none. aclGetRecentErrMsg then says why.
const ModelPort* find_port(const char* call, const aclmdlDesc* description, Side side,
                           size_t index) {
  const ModelPort* port = nullptr;
  runtime_call(call, [&] { port = &port_of(description, side, index); });
  return port;
}

aclError write_dims(const char* call, const aclmdlDesc* description, Side side, size_t index,
                    aclmdlIODims* dims) {
  return runtime_call(call, [&] {
    const ModelPort& port = port_of(description, side, index);
    *required(dims, "dims") = {};
    std::snprintf(dims->name, sizeof(dims->name), "%s", port.name.c_str());
    dims->dimCount = port.sizes.size();
    std::ranges::copy(port.sizes, dims->dims);
  });
}

aclError write_index(const char* call, const aclmdlDesc* description, Side side, const char* name,
                     size_t* index) {
  return runtime_call(call, [&] {
    const std::vector<ModelPort>& ports = required(description, "description")->*side;
    const auto found = std::ranges::find(ports, required(name, "name"), &ModelPort::name);
    if (found == ports.end()) {
      fail("there is no ", side == &aclmdlDesc::inputs ? "input" : "output", " '", name, "'");
    }
    *required(index, "index") = found - ports.begin();
  });
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclmdlLoadFromMem(const void* model, size_t size, uint32_t* id) {
  return load_from_memory(__func__, model, size, id);
}

aclError aclmdlLoadFromFile(const char* path, uint32_t* id) {
  return load_from_file(__func__, path, id);
}

aclError aclmdlQuerySize(const char* path, size_t* work_size, size_t* weight_size) {
  return runtime_call(__func__, [&] {
    if (std::error_code error; !std::filesystem::exists(required(path, "path"), error)) {
      stridewise::fail("there is no file ", path);
    }
    *required(work_size, "work_size") = *required(weight_size, "weight_size") = 0;
  });
}

aclError aclmdlLoadFromMemWithMem(const void* model, size_t size, uint32_t* id, void* /*work*/,
                                  size_t /*work_size*/, void* /*weights*/, size_t /*weight_size*/) {
  return load_from_memory(__func__, model, size, id);
}

aclError aclmdlLoadFromFileWithMem(const char* path, uint32_t* id, void* /*work*/,
                                   size_t /*work_size*/, void* /*weights*/,
                                   size_t /*weight_size*/) {
  return load_from_file(__func__, path, id);
}

aclError aclmdlUnload(uint32_t id) {
  return runtime_call(__func__, [&] {
    find_model(id);
    immortal<Models>().by_id.erase(id);
  });
}

aclError aclmdlExecute(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs) {
  const char* call = __func__;
  return runtime_call(call, [&] { execute(call, id, inputs, outputs, nullptr); });
}

aclError aclmdlExecuteAsync(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs,
                            aclrtStream stream) {
  const char* call = __func__;
  return runtime_call(call, [&] { execute(call, id, inputs, outputs, find_stream(stream).get()); });
}

aclmdlDesc* aclmdlCreateDesc() {
  return new (std::nothrow) aclmdlDesc;
}

aclError aclmdlDestroyDesc(aclmdlDesc* description) {
  return runtime_call(__func__, [&] { delete required(description, "description"); });
}

aclError aclmdlGetDesc(aclmdlDesc* description, uint32_t id) {
  return runtime_call(__func__, [&] {
    const std::shared_ptr<const LoadedModel> model = find_model(id);
    *required(description, "description") = {model->inputs, model->outputs};
  });
}

aclError aclmdlGetCurOutputDims(const aclmdlDesc* description, size_t index, aclmdlIODims* dims) {
  return write_dims(__func__, description, &aclmdlDesc::outputs, index, dims);
}

// The same questions can be asked of the inputs and of the outputs.
#define PORT_FUNCTIONS(Port, side)                                                        \
  size_t aclmdlGetNum##Port##s(const aclmdlDesc* description) {                           \
    return description != nullptr ? description->side.size() : 0;                         \
  }                                                                                       \
  size_t aclmdlGet##Port##SizeByIndex(const aclmdlDesc* description, size_t index) {      \
    const ModelPort* port = find_port(__func__, description, &aclmdlDesc::side, index);   \
    return port != nullptr ? port->bytes : 0;                                             \
  }                                                                                       \
  const char* aclmdlGet##Port##NameByIndex(const aclmdlDesc* description, size_t index) { \
    const ModelPort* port = find_port(__func__, description, &aclmdlDesc::side, index);   \
    return port != nullptr ? port->name.c_str() : "";                                     \
  }                                                                                       \
  aclDataType aclmdlGet##Port##DataType(const aclmdlDesc* description, size_t index) {    \
    const ModelPort* port = find_port(__func__, description, &aclmdlDesc::side, index);   \
    return port != nullptr ? port->type : ACL_DT_UNDEFINED;                               \
  }                                                                                       \
  aclFormat aclmdlGet##Port##Format(const aclmdlDesc* description, size_t index) {        \
    const ModelPort* port = find_port(__func__, description, &aclmdlDesc::side, index);   \
    return port != nullptr ? port->format : ACL_FORMAT_UNDEFINED;                         \
  }                                                                                       \
  aclError aclmdlGet##Port##Dims(const aclmdlDesc* description, size_t index,             \
                                 aclmdlIODims* dims) {                                    \
    return write_dims(__func__, description, &aclmdlDesc::side, index, dims);             \
  }                                                                                       \
  aclError aclmdlGet##Port##IndexByName(const aclmdlDesc* description, const char* name,  \
                                        size_t* index) {                                  \
    return write_index(__func__, description, &aclmdlDesc::side, name, index);            \
  }

PORT_FUNCTIONS(Input, inputs)
PORT_FUNCTIONS(Output, outputs)
