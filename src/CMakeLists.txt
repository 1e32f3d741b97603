# The library. Its objects are a target of their own, so that tests can reach what it hides.

add_subdirectory(cuda)
add_subdirectory(kernels)

add_library(stridewise_objects OBJECT
  core/axis.cc
  core/device.cc
  core/dtype.cc
  core/float_formats.cc
  core/overlap.cc
  core/scalar.cc
  core/shape.cc
  core/view.cc
  core/view_text.cc
  core/view_transforms.cc
  cuda/stream.cc
  explain/conv.cc
  explain/grid.cc
  explain/json.cc
  explain/model.cc
  explain/operand.cc
  explain/pad.cc
  explain/report.cc
  explain/svg.cc
  explain/terminal.cc
  explain/view.cc
  explain/window_picture.cc
  formats/input_file.cc
  formats/onnx/external_data.cc
  formats/onnx/messages.cc
  formats/onnx/nodes.cc
  formats/onnx/opsets.cc
  formats/onnx/reader.cc
  formats/onnx/tensor.cc
  formats/onnx/unsupported_parts.cc
  formats/onnx/wire.cc
  graph/arena.cc
  graph/chains.cc
  graph/executor.cc
  graph/homes.cc
  graph/operator_table.cc
  graph/operators/code_sum.cc
  graph/operators/conv.cc
  graph/operators/conv_border.cc
  graph/operators/conv_step.cc
  graph/operators/elementwise.cc
  graph/operators/matmul.cc
  graph/operators/normalization.cc
  graph/operators/pad.cc
  graph/operators/quantization.cc
  graph/operators/reduction.cc
  graph/operators/resample.cc
  graph/operators/shape.cc
  graph/operators/views.cc
  graph/passes/activation_patterns.cc
  graph/passes/fold_channel_scales.cc
  graph/passes/fold_constants.cc
  graph/passes/fuse_activations.cc
  graph/passes/fuse_pads.cc
  graph/passes/fuse_quantized.cc
  graph/passes/fuse_residuals.cc
  graph/passes/fuse_transposes.cc
  graph/passes/keep_codes.cc
  graph/passes/mark_causal_axes.cc
  graph/passes/passes.cc
  graph/passes/rewriter.cc
  graph/plan.cc
  graph/plan_builder.cc
  graph/plan_key.cc
  graph/plan_node.cc
  graph/planner.cc
  graph/ports.cc
  graph/program.cc
  graph/structure.cc
  model.cc
  ops/bands/band.cc
  ops/bands/choice.cc
  ops/bands/plan.cc
  ops/bands/row_layer.cc
  ops/conv/algorithm.cc
  ops/conv/arguments.cc
  ops/conv/bfloat16.cc
  ops/conv/blocks.cc
  ops/conv/conv.cc
  ops/conv/convolution.cc
  ops/conv/direct.cc
  ops/conv/direct_schedule.cc
  ops/conv/gather.cc
  ops/conv/geometry.cc
  ops/conv/integer_direct.cc
  ops/conv/integer_input.cc
  ops/conv/integer_output.cc
  ops/conv/integer_schedule.cc
  ops/conv/integer_weights.cc
  ops/conv/integer_winograd.cc
  ops/conv/layer.cc
  ops/conv/plain.cc
  ops/conv/problem.cc
  ops/conv/reference.cc
  ops/conv/sliding.cc
  ops/conv/sliding_layout.cc
  ops/conv/sliding_runs.cc
  ops/conv/stencil.cc
  ops/conv/store.cc
  ops/conv/transposed_geometry.cc
  ops/conv/transposed_layer.cc
  ops/conv/trimmed.cc
  ops/conv/weight_profile.cc
  ops/conv/weights.cc
  ops/conv/winograd.cc
  ops/conv/winograd_guard.cc
  ops/conv/winograd_patches.cc
  ops/conv/winograd_repair.cc
  ops/conv/winograd_schedule.cc
  ops/conv/winograd_weights.cc
  ops/conv/zero_padding.cc
  ops/elementwise/binary.cc
  ops/elementwise/code_sum.cc
  ops/elementwise/elements.cc
  ops/elementwise/map.cc
  ops/elementwise/quantize.cc
  ops/elementwise/unary.cc
  ops/elementwise/walk.cc
  ops/finite.cc
  ops/matmul/plan.cc
  ops/matmul/vector_product.cc
  ops/normalize/channels.cc
  ops/normalize/layer.cc
  ops/normalize/softmax.cc
  ops/output.cc
  ops/pad/cuda_plan.cc
  ops/pad/geometry.cc
  ops/pad/pad.cc
  ops/pad/plan.cc
  ops/pad/reference.cc
  ops/pad/transfer.cc
  ops/reduce/fold.cc
  ops/reduce/reduce.cc
  ops/resample/image.cc
  ops/resample/maxima.cc
  ops/resample/plan.cc
  ops/resample/pool.cc
  ops/resample/resize.cc
  ops/resample/rows.cc
  ops/shape/range.cc
  ops/shape/rearrange.cc
  ops/shape/rules.cc
  ops/shape/unfold.cc
  runtime/affinity.cc
  runtime/borrowed_pool.cc
  runtime/caches.cc
  runtime/dot_products.cc
  runtime/environment.cc
  runtime/fork_safe_mutex.cc
  runtime/isa.cc
  runtime/memory.cc
  runtime/parallel.cc
  runtime/tensor.cc
  runtime/thread_pool.cc
  runtime/version.cc
)
target_include_directories(stridewise_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(stridewise_objects PUBLIC Threads::Threads PRIVATE stridewise_protozero)
set_source_files_properties(runtime/version.cc PROPERTIES
  COMPILE_DEFINITIONS STRIDEWISE_VERSION="${PROJECT_VERSION}")

set(library_objects $<TARGET_OBJECTS:stridewise_objects> ${kernel_objects})

add_library(stridewise ${library_objects})
add_library(stridewise::stridewise ALIAS stridewise)
target_include_directories(stridewise PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(stridewise PUBLIC cxx_std_20)
target_link_libraries(stridewise PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

if(STRIDEWISE_CUDA)
  target_sources(stridewise PRIVATE $<TARGET_OBJECTS:stridewise_cuda>)
  target_link_libraries(stridewise PRIVATE CUDA::cudart_static)
else()
  target_sources(stridewise PRIVATE $<TARGET_OBJECTS:stridewise_cuda_absent>)
endif()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(stridewise PRIVATE LINKER:--version-script=${exports})
set_target_properties(stridewise PROPERTIES LINK_DEPENDS ${exports})

# The same code with its internal headers and symbols, for tests and benchmarks. A program that
# brings a GPU back end of its own never draws the absent one from the archive.
add_library(stridewise_internal STATIC EXCLUDE_FROM_ALL
  ${library_objects} $<TARGET_OBJECTS:stridewise_cuda_absent>)
target_include_directories(stridewise_internal PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(stridewise_internal PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
