#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/overlap.h"
#include "explain/operand.h"
#include "explain/report.h"

namespace stridewise::explain {
namespace {

constexpr Style view_element = {"", pale_blue, "an element, with its address"};
constexpr Style chosen_element = {"*", orange, "the chosen element"};
constexpr Style covered = {"#", blue, "a cell that the view covers"};
constexpr Style uncovered = {".", grey, "a cell outside the view"};
constexpr Style outside = {"!", red, "covered, but outside the storage"};

class ViewReport {
 public:
  ViewReport(const TensorInfo& x, const std::optional<Dims>& storage, const std::optional<Dims>& at)
      : x_(x, "x"),
        at_(at),
        reach_(reach()),
        storage_(storage.value_or(Dims(std::max<int64_t>(reach_.last + 1, 0)))),
        cells_(with_context("storage", [&] { return element_count(storage_); })),
        report_(concatenate("view of ", type_and_shape(x.dtype, x.shape), " with strides ",
                            x_.view().strides(), " and offset ", x.offset)) {
    if (cells_ > 2 * farthest_position) {
      fail("storage must have at most 2^61 cells, got ", storage_);
    }
    if (at) {
      check_coordinate(*at, x.shape, "the view");
    }
  }

  Explanation write() {
    describe_addresses();
    if (at_) {
      describe_element(*at_);
    }
    draw_elements();
    if (is_too_tangled()) {
      report_.add_section("Storage", {{"The strides interleave in too many ways to draw."}});
    } else {
      draw_storage();
    }
    return report_.finish();
  }

 private:
  bool is_empty() const { return x_.view().size() == 0; }

  Interval reach() const {
    if (is_empty()) {
      return {x_.offset(), x_.offset() - 1};
    }
    const auto [lowest, highest] = reach_of(x_.shape(), x_.view().strides());
    return {x_.offset() + lowest, x_.offset() + highest};
  }

  void describe_addresses() {
    const View& view = x_.view();
    const bool fits = reach_.first >= 0 && reach_.last < cells_;
    const bool repeats = overlaps_itself(view);
    const bool is_channels_last =
        layout_like(view.shape(), view.strides()) == Layout::channels_last;

    report_.add_section(
        "Addresses, in elements",
        {{"address", x_.address_formula()},
         {"reach", is_empty() ? "nothing" : concatenate(reach_.first, " to ", reach_.last)},
         {"storage", concatenate(counted(cells_, "cell"), ", which the view ",
                                 fits ? "stays within" : "leaves, so it would be refused")},
         {"elements", concatenate(view.size(), ", or ", with_commas(x_.bytes()), " bytes")},
         {"contiguous", view.is_contiguous() ? "yes" : "no"},
         {"overlaps itself", repeats ? "yes, so it cannot be an output" : "no"},
         {"results from it", is_channels_last ? "channels-last" : "row-major"}});
    report_.add_caption("address = " + x_.address_formula());

    report_.add_facts({{"operation", "view"},
                       {"input", x_.json()},
                       {"output_shape", view.shape()},
                       {"storage_shape", storage_},
                       {"lowest_address", is_empty() ? Json() : reach_.first},
                       {"highest_address", is_empty() ? Json() : reach_.last},
                       {"fits", fits},
                       {"is_contiguous", view.is_contiguous()},
                       {"overlaps_itself", repeats},
                       {"bytes", x_.bytes()}});
  }

  void describe_element(const Dims& at) {
    report_.add_section(
        concatenate("Element ", at),
        {{concatenate("address = ", x_.address_formula(at), " = ", x_.address(at))}});
    report_.add_facts({{"at", Json::object({{"index", at}, {"address", x_.address(at)}})}});
  }

  void draw_elements() {
    const Plane plane(x_.shape(), at_);
    report_.add_picture(draw_plane("Addresses of " + plane.name("x"), plane.rows, plane.columns,
                                   [&](int64_t row, int64_t column) {
                                     const Dims index = plane.index(row, column);
                                     return Cell{index == at_ ? &chosen_element : &view_element,
                                                 concatenate(x_.address(index))};
                                   }));
  }

  // Flat storage is folded where the view's own rows line up.
  int64_t row_length() const {
    constexpr int64_t default_length = 16;
    if (storage_.size() > 1 && cells_ > 0) {
      return storage_.back();
    }

    std::set<int64_t> steps;
    for (int axis = 0; axis < x_.view().rank(); ++axis) {
      steps.insert(std::abs(TensorSpec::of(x_.view()).used_stride(axis)));
    }
    steps.erase(0);
    return steps.size() > 1
               ? *std::next(steps.begin())
               : std::clamp<int64_t>(std::max(cells_, reach_.last + 1), 1, default_length);
  }

  // Whether finding an address might take a long search. `overlap` would give up on that, and its
  // cautious answer would draw cells that the view does not cover.
  bool is_too_tangled() const {
    constexpr double most_tries = 1e5;
    if (is_empty()) {
      return false;
    }

    std::map<int64_t, int64_t> moves;  // By stride, shortest first.
    for (int axis = 0; axis < x_.view().rank(); ++axis) {
      if (const int64_t stride = TensorSpec::of(x_.view()).used_stride(axis); stride != 0) {
        moves[std::abs(stride)] += x_.shape()[axis] - 1;
      }
    }

    double tries = 1;
    int64_t shorter_reach = 0;
    for (const auto& [stride, count] : moves) {
      tries *= static_cast<double>(std::min(count, shorter_reach / stride) + 1);
      shorter_reach += stride * count;
    }
    return tries > most_tries;
  }

  bool covers(int64_t address) const {
    const View& view = x_.view();
    return reach_.contains(address) &&
           overlap(view, View(view.storage(), view.dtype(), Dims(), std::nullopt,
                              view.offset() + address - x_.offset()));
  }

  Cell storage_cell(int64_t address) const {
    if (address < 0 || address >= cells_) {
      return {covers(address) ? &outside : &blank};
    }
    return {at_ && address == x_.address(*at_) ? &chosen_element
            : covers(address)                  ? &covered
                                               : &uncovered};
  }

  void draw_storage() {
    const int64_t length = row_length();
    Side rows = {.positions = {divide_down(std::min<int64_t>(reach_.first, 0), length),
                               divide_down(std::max(reach_.last, cells_ - 1), length)},
                 .scale = length};
    Side columns = {.positions = {0, length - 1}};
    for (const int64_t address : {reach_.first, reach_.last, at_ ? x_.address(*at_) : 0}) {
      rows.landmarks.push_back(divide_down(address, length));
      columns.landmarks.push_back(address - rows.landmarks.back() * length);
    }

    report_.add_picture(draw_plane("Storage", rows, columns, [&](int64_t row, int64_t column) {
      return storage_cell(row * length + column);
    }));
  }

  Operand x_;
  std::optional<Dims> at_;
  Interval reach_;
  Dims storage_;
  int64_t cells_;
  Report report_;
};

}  // namespace
}  // namespace stridewise::explain

stridewise::Explanation stridewise::explain_view(const TensorInfo& x,
                                                 const std::optional<Dims>& storage,
                                                 const std::optional<Dims>& at) {
  return with_context("explain view", [&] { return explain::ViewReport(x, storage, at).write(); });
}
