// Operators that read an image at points or regions which are themselves data.

#include "graph/operators/composed.h"
#include "ops/resample/grid.h"
#include "ops/resample/regions.h"

namespace stridewise::graph {
namespace {

// Before opset 20 the modes were named for two axes.
GridOptions read_grid_sample(AttributeReader& attributes) {
  using kernels::Outside;
  using kernels::SampleMode;
  static constexpr Choice<SampleMode> modes[] = {{"linear", SampleMode::linear},
                                                 {"nearest", SampleMode::nearest},
                                                 {"cubic", SampleMode::cubic},
                                                 {"bilinear", SampleMode::linear},
                                                 {"bicubic", SampleMode::cubic}};
  static constexpr Choice<Outside> paddings[] = {
      {"zeros", Outside::zeros}, {"border", Outside::border}, {"reflection", Outside::reflection}};
  return {attributes.choose("mode", modes), attributes.choose("padding_mode", paddings),
          attributes.flag("align_corners")};
}

Placeholder compose_grid_sample(NodeComposer& node, const GridOptions& options) {
  return sample_grid(node, node.input(0), node.input(1), options);
}

GridOptions read_affine_grid(AttributeReader& attributes) {
  return {.aligns_corners = attributes.flag("align_corners")};
}

Placeholder compose_affine_grid(NodeComposer& node, const GridOptions& options) {
  return affine_grid(node, node.input(0), node.planner.integers(1), options.aligns_corners);
}

PartialShape affine_grid_shape(const Inference& node, int /*output*/) {
  const PartialShape images = listed_shape(node, 1);
  return images ? PartialShape(unknown_sizes(images->size())) : std::nullopt;
}

RegionOptions read_roi_align(AttributeReader& attributes) {
  using Pooled = RegionOptions::Kind;
  static constexpr Choice<Pooled> modes[] = {{"avg", Pooled::mean_of_samples},
                                             {"max", Pooled::largest_term}};
  static constexpr Choice<bool> origins[] = {{"half_pixel", true}, {"output_half_pixel", false}};
  return {.kind = attributes.choose("mode", modes),
          .rows = attributes.get<int64_t>("output_height", 1),
          .columns = attributes.get<int64_t>("output_width", 1),
          .scale = attributes.get<float>("spatial_scale", 1),

          // PyTorch writes -1 for its default.
          .samples = std::max<int64_t>(attributes.get<int64_t>("sampling_ratio", 0), 0),
          .is_aligned = attributes.choose("coordinate_transformation_mode", origins)};
}

Placeholder compose_roi_align(NodeComposer& node, const RegionOptions& options) {
  return pool_regions(node, node.input(0), node.input(1), node.input(2), options);
}

RegionOptions read_roi_pool(AttributeReader& attributes) {
  const auto bins = attributes.get<Integers>("pooled_shape", {0, 0});
  if (bins.size() != 2) {
    fail("pooled_shape must have 2 entries, got ", bins.size());
  }
  return {RegionOptions::Kind::largest_pixel, bins[0], bins[1],
          attributes.get<float>("spatial_scale", 1)};
}

// Each row starts with the number of its image.
Placeholder compose_roi_pool(NodeComposer& node, const RegionOptions& options) {
  const Placeholder rows = node.input(1);
  expect_shape(rows, {rows.rank() > 0 ? rows.shape[0] : 0, 5}, "rois");
  return pool_regions(node, node.input(0), rows.slice(1, {1}),
                      node.as_type(rows.permute({1, 0})[0], DType::int64), options);
}

constexpr Operator sampling_rows[] = {
    {Op::AffineGrid,
     "AffineGrid",
     {"theta", shaping("size")},
     composed<compose_affine_grid, read_affine_grid>(),
     affine_grid_shape},
    {Op::GridSample,
     "GridSample",
     {"x", "grid"},
     composed<compose_grid_sample, read_grid_sample>(),
     keeping_sizes<2>},
    {Op::MaxRoiPool,
     "MaxRoiPool",
     {"x", "rois"},
     composed<compose_roi_pool, read_roi_pool>(),
     of_rank<4>},
    {Op::RoiAlign,
     "RoiAlign",
     {"x", "rois", "batch_indices"},
     composed<compose_roi_align, read_roi_align>(),
     of_rank<4>},
};

}  // namespace

std::span<const Operator> sampling_operators() {
  return sampling_rows;
}

}  // namespace stridewise::graph
