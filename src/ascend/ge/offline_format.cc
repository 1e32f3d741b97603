#include "ascend/ge/offline_format.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>
#include <type_traits>

#include "core/fail.h"

namespace stridewise::graph_mode {
namespace {

static_assert(std::endian::native == std::endian::little);
static_assert(std::variant_size_v<Attribute> == 14, "files hold these indices: only append");

constexpr std::string_view own_magic = "SWGEMODL";
constexpr std::string_view card_magic = "IMOD";
constexpr uint64_t format_version = 1;

uint64_t fnv1a(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) {
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

template <class Value>
concept Whole = std::is_integral_v<Value> || std::is_enum_v<Value>;

class Encoder {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  std::string bytes;
  std::map<const Node*, uint64_t> places;

 private:
  void put_raw(const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
  }

  void put(Whole auto number) {
    const auto wide = static_cast<int64_t>(number);
    put_raw(&wide, sizeof wide);
  }

  void put(uint8_t byte) { put_raw(&byte, 1); }
  void put(float number) { put_raw(&number, sizeof number); }

  void put(std::string_view text) {
    put(text.size());
    bytes += text;
  }

  void put(const std::string& text) { put(std::string_view{text}); }
  void put(const ge::AscendString& text) { put(std::string_view(text.GetString())); }

  template <class Entry>
  void put(const std::vector<Entry>& list) {
    put(list.size());
    for (const Entry& entry : list) {
      put(entry);
    }
  }

  template <class Entry>
  void put(const ByName<Entry>& entries) {
    put(entries.size());
    for (const auto& [name, entry] : entries) {
      (*this)(name, entry);
    }
  }

  void put(const ge::TensorDesc& desc) {
    (*this)(desc.GetShape().GetDims(), desc.GetFormat(), desc.GetDataType(),
            Access::stated_type(desc).has_value());
  }

  void put(const ge::Tensor& tensor) {
    (*this)(tensor.GetTensorDesc(),
            std::string_view(reinterpret_cast<const char*>(tensor.GetData()), tensor.GetSize()));
  }

  void put(const Attribute& attribute) {
    std::visit([&](const auto& value) { (*this)(attribute.index(), value); }, attribute);
  }

  void put(Node* node) { put(places.at(node)); }
  void put(const Outlet& outlet) { (*this)(outlet.node, outlet.name); }
  void put(const Ports::Port& port) { (*this)(port.name, port.desc); }
  void put(const Ports& ports) { (*this)(ports.list, ports.slot_counts); }
};

// Trusts nothing: a checksum only tells that the bytes are as somebody wrote them.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (take(values), ...);
  }

  // Each entry takes a byte at least, which bounds what a wrong length can allocate.
  size_t length() {
    const auto count = next<uint64_t>();
    expect(count <= rest_.size());
    return count;
  }

  static void expect(bool holds) {
    if (!holds) {
      fail("the model is damaged");
    }
  }

  std::string_view rest() const { return rest_; }

  std::vector<Node*> nodes;  ///< Those read so far, which are all that an edge may start from.

 private:
  std::string_view raw(size_t size) {
    expect(size <= rest_.size());
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  template <class Value>
  Value next() {
    Value value;
    std::memcpy(&value, raw(sizeof value).data(), sizeof value);
    return value;
  }

  template <Whole Number>
  void take(Number& number) {
    number = static_cast<Number>(next<int64_t>());
  }

  void take(uint8_t& byte) { byte = next<uint8_t>(); }
  void take(float& number) { number = next<float>(); }
  void take(std::string& text) { text = raw(length()); }
  void take(ge::AscendString& text) { text = std::string(raw(length())).c_str(); }

  template <class Entry>
  void take(std::vector<Entry>& list) {
    for (size_t left = length(); left > 0; --left) {
      Entry entry{};
      take(entry);
      list.push_back(std::move(entry));
    }
  }

  template <class Entry>
  void take(ByName<Entry>& entries) {
    for (size_t left = length(); left > 0; --left) {
      take(entries[std::string(raw(length()))]);
    }
  }

  void take(ge::TensorDesc& desc) {
    std::vector<int64_t> sizes;
    ge::Format format{};
    ge::DataType type{};
    bool is_stated = false;
    (*this)(sizes, format, type, is_stated);
    desc = ge::TensorDesc(ge::Shape(sizes), format);
    is_stated ? desc.SetDataType(type) : Access::infer_type(desc, type);
  }

  void take(ge::Tensor& tensor) {
    ge::TensorDesc desc;
    take(desc);
    const std::string_view data = raw(length());
    tensor = ge::Tensor(desc, reinterpret_cast<const uint8_t*>(data.data()), data.size());
  }

  void take(Attribute& attribute) {
    const auto index = next<uint64_t>();
    expect([&]<size_t... Kind>(std::index_sequence<Kind...>) {
      return ((index == Kind && (take(attribute.emplace<Kind>()), true)) || ...);
    }(std::make_index_sequence<std::variant_size_v<Attribute>>()));
  }

  void take(Node*& node) {
    const auto place = next<uint64_t>();
    expect(place < nodes.size());
    node = nodes[place];
  }

  void take(Outlet& outlet) {
    (*this)(outlet.node, outlet.name);
    expect(outlet.node->outputs.find(outlet.name) != nullptr);
  }

  void take(Ports::Port& port) { (*this)(port.name, port.desc); }
  void take(Ports& ports) { (*this)(ports.list, ports.slot_counts); }

  std::string_view rest_;
};

// The one list of what a file holds of a node, for both directions.
void code_node(auto& coder, auto& node) {
  coder(node.name, node.type, node.inputs, node.outputs, node.attributes, node.wiring.sources,
        node.wiring.controls);
}

std::string_view checked_body(std::string_view bytes) {
  if (bytes.starts_with(card_magic)) {
    fail("this model was compiled for a card, and holds its machine code. Load the ONNX file that ",
         "it was made from, or build its graph with aclgrphBuildModel here");
  }

  Decoder header(bytes.substr(own_magic.size()));
  uint64_t version = 0;
  uint64_t length = 0;
  uint64_t hash = 0;
  header(version, length, hash);
  if (version != format_version) {
    fail("the model has format version ", version, ", but this library reads version ",
         format_version);
  }
  if (length > header.rest().size()) {
    fail("the model is cut short: it has ", header.rest().size(), " of its ", length, " bytes");
  }

  // Clients may pass a buffer that is larger than the model.
  const std::string_view body = header.rest().substr(0, length);
  Decoder::expect(fnv1a(body) == hash);
  return body;
}

}  // namespace

std::string encode_model(const OfflineModel& model) {
  const ascend::Product& product = model.settings.product;
  Encoder body;
  body(std::string_view{product.name}, model.settings.is_strict, model.network.nodes.size());
  for (const Node& node : model.network.nodes) {
    code_node(body, node);
    body.places.emplace(&node, body.places.size());
  }
  body(model.network.inputs, model.network.outputs, model.inputs);

  Encoder header;
  header(format_version, body.bytes.size(), fnv1a(body.bytes));
  return std::string(own_magic) + header.bytes + body.bytes;
}

bool is_compiled_model(std::string_view start) {
  return start.starts_with(own_magic) || start.starts_with(card_magic);
}

OfflineModel decode_model(std::string_view bytes) {
  Decoder body(checked_body(bytes));
  OfflineModel model;
  std::string product;
  body(product, model.settings.is_strict);
  model.settings.product = product_named(product);

  size_t data_nodes = 0;
  for (size_t left = body.length(); left > 0; --left) {
    Node& node = model.network.nodes.emplace_back();
    code_node(body, node);
    for (const auto& [input, source] : node.wiring.sources) {
      Decoder::expect(node.inputs.find(input) != nullptr);
    }
    body.nodes.push_back(&node);
    data_nodes += node.is_data();
    Decoder::expect(!node.is_variable() && !node.has_effects());
  }
  body(model.network.inputs, model.network.outputs, model.inputs);

  const std::set<const Node*> fed(model.network.inputs.begin(), model.network.inputs.end());
  Decoder::expect(fed.size() == data_nodes && model.inputs.size() == model.network.inputs.size() &&
                  std::ranges::all_of(fed, &Node::is_data));
  return model;
}

}  // namespace stridewise::graph_mode
