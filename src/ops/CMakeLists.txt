# Rare element types take plain loops.
stridewise_optimize(-ftree-vectorize)

stridewise_compile_together(conv bands)
stridewise_compile_together(gemm matmul sequence compose)
stridewise_compile_together(elementwise index shape normalize select)
stridewise_compile_together(pad reduce resample signal)

stridewise_add_layer(ops
  USES kernels
  SOURCES
    bands/band.cc
    bands/choice.cc
    bands/plan.cc
    bands/row_layer.cc
    compose/composer.cc
    compose/composite.cc
    conv/algorithm.cc
    conv/arguments.cc
    conv/backward/backward.cc
    conv/backward/depthwise.cc
    conv/backward/direct.cc
    conv/backward/guard.cc
    conv/backward/joined.cc
    conv/backward/patches.cc
    conv/backward/problem.cc
    conv/backward/staging.cc
    conv/backward/tiles.cc
    conv/backward/winograd.cc
    conv/conv.cc
    conv/convolution.cc
    conv/depthwise/sliding.cc
    conv/depthwise/sliding_layout.cc
    conv/depthwise/sliding_runs.cc
    conv/depthwise/stencil.cc
    conv/direct/bfloat16.cc
    conv/direct/float.cc
    conv/direct/float64.cc
    conv/direct/integer.cc
    conv/direct/rounded.cc
    conv/direct/tiling.cc
    conv/geometry.cc
    conv/integer_weights.cc
    conv/layer.cc
    conv/problem.cc
    conv/tiling/blocks.cc
    conv/tiling/driver.cc
    conv/tiling/gather.cc
    conv/tiling/moves.cc
    conv/tiling/schedule.cc
    conv/tiling/store.cc
    conv/tiling/zero_padding.cc
    conv/transposed/geometry.cc
    conv/transposed/layer.cc
    conv/transposed/patches.cc
    conv/trimmed.cc
    conv/weights.cc
    conv/winograd/cost.cc
    conv/winograd/float.cc
    conv/winograd/guard.cc
    conv/winograd/integer.cc
    conv/winograd/patches.cc
    conv/winograd/repair.cc
    conv/winograd/scheme.cc
    conv/winograd/weight_profile.cc
    conv/winograd/weights.cc
    conv/zero_points.cc
    elementwise/activate.cc
    elementwise/binary.cc
    elementwise/byte_map.cc
    elementwise/compare.cc
    elementwise/formula.cc
    elementwise/formula_plan.cc
    elementwise/convert.cc
    elementwise/elements.cc
    elementwise/map.cc
    elementwise/quantize.cc
    elementwise/unary.cc
    elementwise/walk.cc
    finite.cc
    gemm/algorithm.cc
    gemm/blocked.cc
    gemm/blocks.cc
    gemm/dot.cc
    gemm/epilogue.cc
    gemm/integer.cc
    gemm/integer_panels.cc
    gemm/multiply.cc
    gemm/operand_types.cc
    gemm/panels.cc
    gemm/plain.cc
    gemm/problem.cc
    gemm/skipping.cc
    gemm/tiny.cc
    gemm/tiny_numbers.cc
    gemm/vector.cc
    index/gather.cc
    index/indices.cc
    index/patterns.cc
    index/scatter.cc
    index/take.cc
    matmul/determinant.cc
    matmul/einsum.cc
    matmul/plan.cc
    normalize/channels.cc
    normalize/layer.cc
    normalize/norms.cc
    normalize/softmax.cc
    output.cc
    pad/backward.cc
    pad/cuda_plan.cc
    pad/geometry.cc
    pad/pad.cc
    pad/plan.cc
    pad/transfer.cc
    reduce/cumulative.cc
    reduce/fingerprint.cc
    reduce/reduce.cc
    reduce/totals.cc
    resample/deform.cc
    resample/grid.cc
    resample/image.cc
    resample/maxima.cc
    resample/plan.cc
    resample/pool.cc
    resample/regions.cc
    resample/resize.cc
    resample/rows.cc
    select/ngrams.cc
    select/nonzero.cc
    select/subsets.cc
    select/suppression.cc
    select/top.cc
    sequence/attention.cc
    sequence/recurrent.cc
    sequence/rotary.cc
    shape/range.cc
    shape/rearrange.cc
    shape/rules.cc
    shape/stack.cc
    shape/unfold.cc
    shape/windows.cc
    signal/filters.cc
    signal/random.cc
    signal/spectrum.cc
    signal/transform.cc
    weight_tensor.cc
)

# Only the command needs these, and they stand on the public API, so it links them itself.
stridewise_add_objects(stridewise_command_ops
  conv/integer_range.cc picture/pixels.cc reduce/summary.cc)
set_target_properties(stridewise_command_ops PROPERTIES EXCLUDE_FROM_ALL ON)

# The slow twins that tests compare with. They are no part of the library.
add_library(stridewise_references OBJECT EXCLUDE_FROM_ALL conv/reference.cc pad/reference.cc)
target_link_libraries(stridewise_references PRIVATE stridewise_headers)
