// Weights that are held once.
//
// A packed form has all the information of the weights that it was made from, so those can be freed
// and restored from it on the rare day that another form, or the model's file, is wanted. The same
// goes for the other steps on the way, which gives a chain of which only the end takes memory:
//
//     as in the file  <-  transposed  <-  with a normalisation folded in  <-  packed

#pragma once

#include <functional>
#include <memory>

#include "stridewise/tensor.h"

namespace stridewise {

/// Copies share their elements, which never change. Many threads may use them at once.
class WeightTensor {
 public:
  /// Writes the weights, bit for bit, to a view of their shape and type.
  using Restore = std::function<void(const MutableView& weights)>;

  /// The same from a tensor that was derived from them.
  using Undo = std::function<void(const View& derived, const MutableView& weights)>;

  /// Only refers to `data`, which is never replaced.
  WeightTensor(const View& data) : layout_(data) {}

  /// Its memory is freed once it has been replaced, unless somebody else holds `data`.
  static WeightTensor replaceable(const Tensor& data);

  bool is_replaceable() const { return store_ != nullptr; }

  DType dtype() const { return layout_.dtype(); }
  int rank() const { return layout_.rank(); }
  const Dims& shape() const { return layout_.shape(); }
  int64_t size() const { return layout_.size(); }

  /// A view for questions of geometry. It must never be read.
  const View& layout() const { return layout_; }

  /// The same storage through a slice, a transpose or any other view of `layout()`.
  WeightTensor viewed_as(const View& layout) const { return {store_, layout}; }

  /// The elements. If they have been replaced, each call restores them anew.
  View read() const;

  /// The same for a reader that needs them in every run, so that they stay from now on. They must
  /// be replaceable.
  Tensor keep() const;

  /// Frees the elements in favour of `restore`. It does nothing unless they are replaceable and are
  /// the whole of their storage.
  void replace_by(Restore restore) const;

  /// `derived` as weights that replace these.
  WeightTensor derive(const Tensor& derived, Undo undo) const;

  /// A copy that is reshaped to `split`, permuted and reshaped to `shape`, and replaces these.
  WeightTensor reordered(const Dims& split, const Dims& order, const Dims& shape) const;

 private:
  class Store;

  WeightTensor(std::shared_ptr<Store> store, View layout)
      : store_(std::move(store)), layout_(std::move(layout)) {}

  std::shared_ptr<Store> store_;
  View layout_;
};

}  // namespace stridewise
