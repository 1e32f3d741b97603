#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stridewise/explain.h"
#include "stridewise/export.h"
#include "stridewise/tensor.h"
#include "stridewise/view.h"

namespace stridewise {

/// One axis of a model's input or output.
struct Dimension {
  std::optional<int64_t> size;  ///< Nothing if it is dynamic.
  std::string name;             ///< Of a dynamic size, as in "batch". It may be empty.
};

/// An input or output, as the model declares it.
struct Port {
  std::string name;
  DType dtype = DType::float32;
  std::optional<std::vector<Dimension>> shape;  ///< Nothing if even the rank is unknown.
};

/// As in "x: float32[batch, 3, 224, 224]".
STRIDEWISE_API std::string to_string(const Port& port);

struct ModelOptions {
  /// The most threads that a run uses. Zero follows `num_threads()`.
  int threads = 0;

  /// Without this, every node runs as it is written: nothing is fused.
  bool optimize = true;

  /// `ConvOptions::strict`, for every convolution.
  bool strict = false;

  /// `ConvOptions::precision`, for every convolution and every product with constant weights.
  DType precision = DType::float32;
};

struct RunOptions {
  /// Called before each step, on the thread that runs the model. Whatever it throws ends the run.
  std::function<void()> before_step{};

  /// The names of the outputs to give, in this order, or none for all. Only what they depend on is
  /// computed.
  std::vector<std::string> outputs{};
};

/// What a model's file says about itself.
struct ModelDescription {
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  std::optional<int64_t> version;
  std::string text;
  std::string graph_name;
  std::string graph_text;
};

/// The contents of a model's files, as lists of uint8.
struct ModelFiles {
  Tensor onnx;
  std::map<std::string, Tensor> external_data;  ///< By the name that `onnx` has for each.
};

/// In an `OutputInfo`, a size that only a run can tell, such as how many boxes an image has.
inline constexpr int64_t unknown_size = -1;

/// The only entry of a shape whose very rank depends on the data.
inline constexpr int64_t unknown_rank = -2;

/// The type and shape that an output has for given inputs.
struct OutputInfo {
  DType dtype = DType::float32;
  Dims shape;
};

/// One step of a run, after fusion.
struct LayerProfile {
  std::string name;
  std::string type;       ///< As in "Pad+Conv+Relu".
  std::string algorithm;  ///< Empty where there is no choice.
  Dims output_shape;
  double operations = 0;  ///< Multiplications and additions.
  double seconds = 0;

  /// Why a layer with quantised weights computes in floats, or else empty.
  std::string why_float{};
};

/// A network, ready to run. Many threads may use one at once, and copies share it.
class STRIDEWISE_API Model {
 public:
  using Inputs = std::map<std::string, View, std::less<>>;

  /// The contents of files, by the name that a model has for each.
  using ExternalData = std::map<std::string, std::span<const std::byte>, std::less<>>;

  /// Loads an ONNX file. External data must lie in its folder.
  explicit Model(const std::filesystem::path& path, const ModelOptions& options = {});

  /// Loads the bytes of an ONNX file and of any external data, and keeps no reference to them.
  static Model from_bytes(std::span<const std::byte> onnx, const ModelOptions& options = {},
                          const ExternalData& external_data = {});

  /// The bytes of an ONNX file with its external data moved inside, for `from_bytes` to load
  /// elsewhere. Throws if they come to 2 GiB, which is protobuf's limit.
  static std::vector<std::byte> self_contained_bytes(const std::filesystem::path& path);

  /// What `from_bytes` needs to load this model elsewhere, restored from the packed weights.
  /// External data is moved inside, unless that would pass protobuf's limit.
  ModelFiles files() const;

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  /// The inputs that have a default, and so may be left out. The first call that feeds a certain
  /// set of them compiles the model again.
  const std::vector<Port>& optional_inputs() const;

  /// The file's `metadata_props`.
  const std::map<std::string, std::string>& metadata() const;
  const ModelDescription& description() const;

  /// Plans and packs weights for inputs like these, so that the first run is as quick as any. Only
  /// inputs whose values decide a shape are read. NonZero, NonMaxSuppression and Loop are not run,
  /// so sizes that come from them are unknown.
  std::vector<OutputInfo> prepare(const Inputs& inputs) const;

  /// The same for row-major inputs, given the shapes of those that have a dynamic size. Any size
  /// that depends on their values is unknown.
  std::vector<OutputInfo> prepare_shapes(const std::map<std::string, Dims>& shapes = {}) const;

  /// The outputs, row-major and in the model's order or that of `options.outputs`.
  std::vector<Tensor> run(const Inputs& inputs, const RunOptions& options = {}) const;

  /// The same into the caller's views, which overlap no input and not each other.
  void run_into(const std::vector<MutableView>& outputs, const Inputs& inputs,
                const RunOptions& options = {}) const;

  /// Runs once, and times each step. One in a loop is listed once, with all its turns added up.
  std::vector<LayerProfile> profile(const Inputs& inputs, const RunOptions& options = {}) const;

  /// The steps, fusions, algorithms and memory of a run. These two take what `prepare` and
  /// `prepare_shapes` do.
  Explanation explain(const Inputs& inputs) const;
  Explanation explain_shapes(const std::map<std::string, Dims>& shapes = {}) const;

 private:
  class Implementation;
  explicit Model(std::shared_ptr<const Implementation> implementation);

  std::shared_ptr<const Implementation> implementation_;
};

}  // namespace stridewise
