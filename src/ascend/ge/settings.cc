#include "ascend/ge/settings.h"

#include <optional>
#include <string_view>

#include "ascend/ge/include/ge/ge_api_types.h"
#include "core/names.h"

namespace stridewise::graph_mode {
namespace {

std::optional<std::string_view> value_of(const Settings::Options& options, const char* key) {
  const auto entry = options.find(key);
  if (entry == options.end() || entry->second.GetLength() == 0) {
    return std::nullopt;
  }
  return entry->second.GetString();
}

}  // namespace

ascend::Product product_named(std::string_view name) {
  if (equal_ignoring_case(name, "Ascend310")) {
    return {"Ascend310", "Atlas inference"};
  }
  return ascend::find_product(equal_ignoring_case(name, "Ascend910") ? "Ascend910A" : name,
                              ge::ir_option::SOC_VERSION);
}

Settings Settings::initial(const Options& options) {
  const bool names_product = value_of(options, ge::ir_option::SOC_VERSION).has_value();
  return Settings{names_product ? ascend::Product() : ascend::selected_product()}.with(options);
}

Settings Settings::with(const Options& options) const {
  Settings changed = *this;
  if (const auto name = value_of(options, ge::ir_option::SOC_VERSION)) {
    changed.product = product_named(*name);
  }

  // The other modes allow a card to round float32 to 16 bits, which is far more than Winograd does.
  for (const char* key : {"ge.exec.precision_mode", "ge.exec.precision_mode_v2"}) {
    if (const auto mode = value_of(options, key)) {
      changed.is_strict =
          mode == "must_keep_origin_dtype" || mode == "force_fp32" || mode == "origin";
    }
  }
  return changed;
}

}  // namespace stridewise::graph_mode
