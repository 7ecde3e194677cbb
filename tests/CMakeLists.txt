# Few executables, because each one that links LibTorch is slow to link and to start.

include(GoogleTest)
dalle_find_dependency(gtest HEADER gmock/gmock.h LIBRARIES gtest_main gmock gtest PACKAGE libgmock-dev)
dalle_find_dependency(zlib HEADER zlib.h LIBRARIES z PACKAGE zlib1g-dev)
dalle_find_dependency(rapidcheck HEADER rapidcheck.h LIBRARIES rapidcheck PACKAGE librapidcheck-dev)

add_library(test_support STATIC support/loopback_server.cpp support/paths.cpp support/process.cpp)
target_include_directories(test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(test_support PRIVATE
  DALLE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data" DALLE_PROGRAMS="${PROJECT_BINARY_DIR}/bin")
target_link_libraries(test_support PUBLIC dalle_core deps::gtest deps::rapidcheck Threads::Threads)

function(dalle_discover_tests target)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 300 ${ARGN})
endfunction()

add_executable(plain_tests
  core/download_test.cpp core/files_test.cpp core/options_test.cpp core/random_test.cpp
  core/deadline_test.cpp core/launch_test.cpp core/limits_test.cpp core/remote_test.cpp
  image/formats_test.cpp
  image/image_test.cpp kernels/tile_plan_test.cpp logs/event_file_test.cpp logs/report_test.cpp
  logs/run_log_test.cpp logs/scales_test.cpp text/byte_bpe_test.cpp
  text/foreign_tokenizers_test.cpp)
target_link_libraries(plain_tests PRIVATE
  dalle_image dalle_kernels dalle_logs dalle_text deps::zlib test_support)
if(DALLE_JPEG_XL)
  set_source_files_properties(image/formats_test.cpp PROPERTIES COMPILE_DEFINITIONS DALLE_HAS_JPEG_XL)
endif()
dalle_discover_tests(plain_tests)

# What every device's kernels must do.
add_library(kernel_suites OBJECT ops/attention_suite.cpp ops/kernel_suite.cpp)
dalle_use_torch(kernel_suites)
target_link_libraries(kernel_suites PUBLIC dalle_models test_support)

add_executable(torch_tests
  api/api_test.cpp models/family_test.cpp models/janus_test.cpp models/lora_test.cpp
  checkpoint/hub_model_test.cpp train/fine_tuning_test.cpp models/encoders_test.cpp
  train/frozen_encoders_test.cpp
  checkpoint/checkpoint_test.cpp checkpoint/import_test.cpp checkpoint/reference_files_test.cpp
  checkpoint/torch_file_test.cpp cli/check_data_test.cpp cli/flag_cases.cpp cli/flags_test.cpp
  cli/programs_test.cpp cli/version_test.cpp data/caption_table_test.cpp data/folder_test.cpp
  data/limits_test.cpp data/loader_test.cpp data/shapes_test.cpp data/shard_set_test.cpp
  data/token_cache_test.cpp cli/trainer_flag_cases.cpp
  fuzz/readers.cpp kernels/parallel_test.cpp models/judges_test.cpp models/recipe_options_test.cpp
  models/reference_test.cpp models/transformer_test.cpp models/vqgan_test.cpp ops/attention_test.cpp
  ops/fused_ops_test.cpp ops/head_loss_test.cpp ops/reversible_test.cpp runtime/runtime_test.cpp
  sample/batch_sampler_test.cpp sample/cached_decoder_test.cpp sample/canvas_test.cpp
  sample/generate_test.cpp sample/sampler_test.cpp
  support/recorder.cpp train/evaluate_test.cpp train/optimizer_test.cpp train/plateau_test.cpp
  models/aspect_buckets_test.cpp train/picture_shapes_test.cpp
  train/presets_test.cpp train/recipe_test.cpp train/tokenizers_test.cpp train/trainer_test.cpp
  train/failures_test.cpp train/memory_test.cpp train/ranks_test.cpp ops/op_table_test.cpp
  train/captured_step_test.cpp train/best_weights_test.cpp train/divergence_test.cpp
  train/sharding_test.cpp train/rendezvous_test.cpp cli/deepspeed_config_test.cpp
  train/resume_test.cpp cli/edges_test.cpp cli/libraries_test.cpp data/duplicates_test.cpp
  data/parquet_test.cpp data/sources_test.cpp)
dalle_use_torch(torch_tests)
target_link_libraries(torch_tests PRIVATE dalle kernel_suites deps::archive deps::highway)
add_dependencies(torch_tests train_vae_program train_dalle_program generate_program dalle_program)
dalle_discover_tests(torch_tests)

# The kernels' tests alone, which scripts/gpu_check.sh carries to a GPU.
add_executable(gpu_tests EXCLUDE_FROM_ALL ops/attention_test.cpp ops/op_table_test.cpp)
dalle_use_torch(gpu_tests)
target_link_libraries(gpu_tests PRIVATE dalle_api kernel_suites deps::highway)

# The loader's tests alone, which scripts/endurance.sh builds with ThreadSanitizer.
add_executable(loader_tests EXCLUDE_FROM_ALL data/loader_test.cpp data/shard_set_test.cpp)
dalle_use_torch(loader_tests)
target_link_libraries(loader_tests PRIVATE dalle_data dalle_compat deps::archive test_support)

add_executable(speed_worker benchmarks/speed/worker.cpp)
dalle_use_torch(speed_worker)
target_link_libraries(speed_worker PRIVATE dalle_api)

add_executable(loader_benchmark benchmarks/loader_benchmark.cpp)
dalle_use_torch(loader_benchmark)
target_link_libraries(loader_benchmark PRIVATE dalle_api)

add_test(NAME Configure.AMismatchedNvccIsCaughtWithTheRemedy
  COMMAND ${CMAKE_COMMAND} "-DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/fake_cuda"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/nvcc_match_test.cmake")
set_tests_properties(Configure.AMismatchedNvccIsCaughtWithTheRemedy PROPERTIES
  PASS_REGULAR_EXPRESSION "accepted.*CMake Error.*12\\.4.*CUDACXX")

add_subdirectory(packaging)

foreach(name api load page)
  add_test(NAME Serve.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/serve/run.sh" test_${name}.py)
  set_tests_properties(Serve.${name} PROPERTIES
    ENVIRONMENT "DALLE_PROGRAMS=${PROJECT_BINARY_DIR}/bin" SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()

if(DALLE_EMULATED_CUDA_TESTS)
  dalle_find_dependency(fiber HEADER boost/context/fiber.hpp LIBRARIES boost_context
                        PACKAGE libboost-context-dev)
  # The shipped kernel source, compiled for the host against the emulated hardware.
  add_library(emulation OBJECT
    kernels/emulation/banks.cpp kernels/emulation/block.cpp kernels/emulation/emulated_kernel.cpp
    kernels/emulation/emulated_ops.cpp kernels/emulation/emulation_test.cpp
    kernels/emulation/warp.cpp)
  target_include_directories(emulation PRIVATE kernels/emulation)
  target_link_libraries(emulation PUBLIC dalle_kernels deps::torch deps::fiber deps::gtest)
  # The kernel reads memory through vector types, as CUDA code does.
  target_compile_options(emulation PRIVATE -O1 -g1 -fno-strict-aliasing -fsanitize=address,alignment
                                           -fno-sanitize-recover=all)

  add_executable(emulated_cuda_tests
    kernels/emulation/decoding_test.cpp kernels/emulation/fused_ops_test.cpp
    kernels/emulation/kernel_test.cpp support/recorder.cpp)
  dalle_use_torch(emulated_cuda_tests)
  target_link_libraries(emulated_cuda_tests PRIVATE emulation kernel_suites dalle_train)
  target_link_options(emulated_cuda_tests PRIVATE -fsanitize=address,alignment)
  dalle_discover_tests(emulated_cuda_tests LABELS cuda_emulated)
endif()

# The readers are compiled again for the fuzzers, with coverage and sanitizers.
if(DALLE_FUZZERS)
  file(GLOB readers "${PROJECT_SOURCE_DIR}/src/checkpoint/import/*.cpp")
  add_library(fuzzed_readers OBJECT ${readers} ../src/checkpoint/safetensors.cpp fuzz/readers.cpp)
  target_link_libraries(fuzzed_readers PUBLIC dalle_checkpoint deps::yaml)
  target_include_directories(fuzzed_readers PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_options(fuzzed_readers PRIVATE -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined
                                                -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_precompile_headers(fuzzed_readers PRIVATE <torch/nn/module.h> <nlohmann/json.hpp>)
  foreach(reader torch_file safetensors)
    add_executable(fuzz_${reader} fuzz/main.cpp)
    target_compile_definitions(fuzz_${reader} PRIVATE DALLE_FUZZ=fuzz_${reader})
    target_link_libraries(fuzz_${reader} PRIVATE fuzzed_readers)
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer,address,undefined)
  endforeach()
endif()
