// The packed forms of one set of weights, of whatever types their plans have asked for.

#pragma once

#include <any>
#include <cstddef>
#include <memory>

#include "ops/weight_tensor.h"
#include "runtime/memory.h"
#include "runtime/recent_cache.h"

namespace stridewise {

class PackedForms {
 public:
  explicit PackedForms(size_t kept) : cache_(kept) {}

  /// Makes `Packed(source, format)` unless it is among the most recent. One that can `unpack`
  /// replaces `source.by_column()`, the weights that it was made from.
  template <class Packed, class Source>
  std::shared_ptr<const Packed> get(const Source& source, const typename Packed::Format& format) {
    return std::static_pointer_cast<const Packed>(
        cache_.get(AnyFormat(format), [&] { return make<Packed>(source, format); }));
  }

 private:
  template <class Packed, class Source>
  static std::shared_ptr<const Packed> make(const Source& source,
                                            const typename Packed::Format& format) {
    const WeightTensor& weights = source.by_column();
    const TightBuffers tight(weights.is_replaceable());
    auto packed = std::make_shared<const Packed>(source, format);
    if constexpr (requires { &Packed::unpack; }) {
      if (weights.is_replaceable() && packed->can_unpack(weights.dtype())) {
        weights.replace_by([packed](const MutableView& plain) { packed->unpack(plain); });
      }
    }
    return packed;
  }

  // Each packed form has a format type of its own.
  struct AnyFormat {
    template <class Format>
    explicit AnyFormat(const Format& format)
        : value(format), equals([](const std::any& own, const std::any& other) {
            const auto* same_type = std::any_cast<Format>(&other);
            return same_type != nullptr && *same_type == std::any_cast<const Format&>(own);
          }) {}

    bool operator==(const AnyFormat& other) const { return equals(value, other.value); }

    std::any value;
    bool (*equals)(const std::any& own, const std::any& other);
  };

  RecentCache<AnyFormat, void> cache_;
};

}  // namespace stridewise
