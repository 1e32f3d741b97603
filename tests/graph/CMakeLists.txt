stridewise_add_tests(engine_test
  SOURCES
    ir/inference_test.cc
    operators/conv_test.cc
    operators/pad_test.cc
    operators/table_test.cc
    passes/convolve_before_resizing_test.cc
    passes/distribute_over_concats_test.cc
    passes/formula_test.cc
    passes/fusion_test.cc
    passes/merge_branches_test.cc
    passes/merge_permutations_test.cc
    passes/merge_repeats_test.cc
    passes/product_fusion_test.cc
    passes/propagate_qdq_test.cc
    passes/quantized_fusion_test.cc
    passes/recognize_test.cc
    passes/rounded_values_test.cc
    passes/sink_transposes_test.cc
    passes/turn_wide_maps_test.cc
    passes/unflatten_test.cc
    plan/chain_test.cc
    plan/concatenation_test.cc
    plan/pool_test.cc
    plan/stages_test.cc
    plan/step_queue_test.cc
    random_graph_test.cc
    run/program_test.cc
  LIBRARIES stridewise_test_support
)
target_compile_definitions(engine_test PRIVATE
  OPERATOR_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")

stridewise_add_tests(engine_memory_test SOURCES run/memory_test.cc LIBRARIES stridewise_test_support)
