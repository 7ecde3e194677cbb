# The layers of the library, each using only those above it.

dalle_layer(core
  SOURCES base64.cpp command_line.cpp config_file.cpp credentials.cpp deadline.cpp download.cpp files.cpp
          http_stream.cpp hub.cpp hub_model.cpp image_size.cpp launch.cpp log.cpp options.cpp progress.cpp
          random.cpp rate_limit.cpp stop_signal.cpp strings.cpp
  # Private, because LibTorch's headers hold another version of the fmt that spdlog uses.
  LINKS spdlog::spdlog deps::curl deps::cxxopts deps::json deps::nettle deps::yaml deps::xxhash)

dalle_layer(text USES core
  SOURCES byte_bpe.cpp byte_symbols.cpp clip_bpe.cpp clip_cleaning.cpp
          hugging_face/added_tokens.cpp hugging_face/bert.cpp hugging_face/models.cpp
          hugging_face/normalizers.cpp hugging_face/pre_tokenizers.cpp hugging_face/tokenizer.cpp
          learn_byte_bpe.cpp merge_table.cpp regex.cpp sentence_piece.cpp text_tokenizer.cpp
          tokenizer_choice.cpp unicode.cpp yttm_bpe.cpp
  LINKS deps::gumbo deps::json deps::pcre deps::sentencepiece deps::utf8proc)

dalle_layer(image USES core
  SOURCES codec.cpp colour.cpp exif.cpp grid.cpp heif.cpp jpeg.cpp jpeg_xl.cpp png.cpp
          png_writer.cpp resize.cpp stb.cpp tiff.cpp transform.cpp webp.cpp
  LINKS deps::exif deps::heif deps::jpeg deps::lcms deps::png deps::stb deps::tiff deps::webp)
if(DALLE_JPEG_XL)
  target_compile_definitions(dalle_image PRIVATE DALLE_HAS_JPEG_XL)
  target_link_libraries(dalle_image PRIVATE deps::jxl)
endif()

dalle_layer(logs USES core image text
  SOURCES axis.cpp charts.cpp curve.cpp event_file.cpp markup.cpp previews.cpp records.cpp
          report.cpp run_log.cpp tables.cpp
  LINKS deps::isal deps::json deps::protozero)

dalle_layer(kernels USES core TABLES patterns
  SOURCES attention_pattern.cpp cpu/attention.cpp cpu/cached_attention.cpp cpu/cross_entropy.cpp
          cpu/fused_ops.cpp cpu/gate.cpp cpu/group_norm.cpp cpu/gumbel.cpp cpu/matrix_product.cpp
          cpu/nearest_code.cpp cpu/packed_matrix.cpp cpu/parallel.cpp cpu/query_key.cpp
          cpu/residual_norm.cpp cpu/token_shift.cpp cpu/update.cpp cpu/wide_row.cpp
          cpu/winograd.cpp cpu/winograd_transforms.cpp decoding.cpp tile_plan.cpp
  LINKS deps::highway)
# Only these files of the layer see LibTorch.
get_target_property(torch_includes deps::torch INTERFACE_INCLUDE_DIRECTORIES)
list(TRANSFORM torch_includes PREPEND -isystem)
set_source_files_properties(kernels/cpu/parallel.cpp kernels/cpu/wide_row.cpp
  PROPERTIES COMPILE_OPTIONS "${torch_includes}")
target_link_libraries(dalle_kernels PRIVATE $<LINK_ONLY:deps::torch>)
if(DALLE_HAS_CUDA_KERNEL)
  target_sources(dalle_kernels PRIVATE kernels/cuda/attention.cu kernels/cuda/fused_ops.cu)
  set_source_files_properties(kernels/cuda/attention.cu kernels/cuda/fused_ops.cu PROPERTIES
    INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/kernels/cuda/native"
    COMPILE_OPTIONS
      "--threads=2;--expt-relaxed-constexpr;-Xfatbin=-compress-all;-Xptxas=--warn-on-spills")
else()
  target_sources(dalle_kernels PRIVATE kernels/cuda/absent.cpp)
endif()

dalle_layer(runtime TORCH USES core kernels
  SOURCES autocast.cpp cuda_graph.cpp device.cpp graph_cache.cpp handshake.cpp
          memory.cpp nccl.cpp noise.cpp
          offload.cpp op_table.cpp precision.cpp rank_failures.cpp ranks.cpp rendezvous.cpp
          runtime.cpp spin_throttle.cpp wait_reporter.cpp
  LINKS deps::gloo ${CMAKE_DL_LIBS})
if(DALLE_HAS_CUDA_KERNEL AND DALLE_TORCH_CUDA_MAJOR)
  set(cuda_includes ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM cuda_includes PREPEND -isystem)
  set_source_files_properties(runtime/cuda_graph.cpp PROPERTIES
    COMPILE_OPTIONS "${cuda_includes}" COMPILE_DEFINITIONS DALLE_HAS_CUDA_HEADERS
    SKIP_PRECOMPILE_HEADERS ON)
  target_link_libraries(dalle_runtime PRIVATE deps::c10_cuda)
  if(DALLE_NCCL_INCLUDES)
    list(TRANSFORM DALLE_NCCL_INCLUDES PREPEND -isystem OUTPUT_VARIABLE nccl_includes)
    set_source_files_properties(runtime/nccl.cpp PROPERTIES
      COMPILE_OPTIONS "${nccl_includes};${cuda_includes}" COMPILE_DEFINITIONS USE_C10D_NCCL
      SKIP_PRECOMPILE_HEADERS ON)
  endif()
endif()

dalle_layer(ops TORCH USES runtime
  SOURCES attention.cpp attention_check.cpp attention_choice.cpp attention_mask.cpp autograd.cpp
          cached_attention.cpp convolution.cpp draw.cpp dropout.cpp gate.cpp group_norm.cpp
          gumbel.cpp head_loss.cpp kernel_cases.cpp kernel_check.cpp kernel_choice.cpp linear.cpp
          matrix_vector.cpp mixed_linear.cpp query_key.cpp recomputation.cpp residual_norm.cpp
          reversible.cpp rotation.cpp tiled_attention.cpp token_shift.cpp update.cpp
          weight_copies.cpp)

dalle_layer(models TORCH USES text ops TABLES vae/quantisers
  SOURCES clip/clip.cpp clip/tower.cpp encoders/t5.cpp encoders/vision_transformer.cpp
          aspect_buckets.cpp image_token_model.cpp inference_weights.cpp
          janus/decoder.cpp janus/janus.cpp janus/llama.cpp lora.cpp transformer/block.cpp
          transformer/codebook_init.cpp transformer/decoder.cpp transformer/embeddings.cpp transformer/encoded_text.cpp
          transformer/footprint.cpp
          transformer/loss.cpp transformer/options.cpp transformer/residual.cpp
          transformer/sequence.cpp transformer/transformer.cpp vae/discrete_vae.cpp
          vae/discriminator.cpp vae/image_tokenizer.cpp vae/light_network.cpp vae/network.cpp
          vae/openai_vae.cpp vae/quantiser.cpp vae/relaxed_draw.cpp vae/taming_network.cpp
          vae/vqgan.cpp)

dalle_layer(checkpoint TORCH USES models
  SOURCES checkpoint.cpp import/clip.cpp import/export.cpp import/hugging_face.cpp
          import/image_tokenizers.cpp import/import.cpp import/janus.cpp import/lpips.cpp
          import/peft.cpp import/pickle.cpp import/state_dict.cpp import/tower.cpp
          import/torch_file.cpp import/torch_writer.cpp import/transformer.cpp
          import/transformer_settings.cpp import/vision_transformer.cpp import/weight_names.cpp
          lora.cpp models.cpp open.cpp resize.cpp safetensors.cpp text_encoder.cpp
  LINKS deps::xxhash deps::yaml)

dalle_layer(data TORCH USES checkpoint image TABLES formats
  SOURCES cache/encode.cpp cache/format.cpp cache/gaps.cpp cache/token_cache.cpp caption_text.cpp
          data_set.cpp digest.cpp duplicates.cpp file_store.cpp folders/image_folder.cpp
          folders/listing.cpp folders/pairing.cpp folders/path_list.cpp folders/zip.cpp
          listed_split.cpp loader.cpp near_copies.cpp parquet/columns.cpp parquet/input.cpp
          parquet/parquet_file.cpp parquet/parquet_shards.cpp pixels.cpp prepare_example.cpp
          recognise_shape.cpp shapes.cpp shards/shard_list.cpp shards/shard_samples.cpp
          shards/shard_set.cpp shards/survey.cpp shards/tar_file.cpp skip_log.cpp source.cpp
          source_files.cpp source_options.cpp splits.cpp tables/caption_table.cpp
          tables/columns.cpp tables/json_rows.cpp tables/parquet_rows.cpp
          tables/separated_values.cpp
  LINKS deps::archive deps::arrow deps::zip Threads::Threads)

dalle_layer(sample TORCH USES checkpoint data
  SOURCES batch_sampler.cpp canvas.cpp generate.cpp generator.cpp logit_filters.cpp
          output_folder.cpp picture_options.cpp prompt_slots.cpp prompts.cpp sampling_model.cpp
          sampling_options.cpp)

include(EmbedFiles)
dalle_embed_files(page_files
  serve/page/index.html serve/page/mask_editor.js serve/page/page.css serve/page/page.js)
dalle_layer(serve TORCH USES sample
  SOURCES access.cpp http.cpp image_request.cpp listener.cpp routes.cpp scheduler.cpp serve.cpp
  LINKS deps::microhttpd deps::nettle Threads::Threads)
target_include_directories(dalle_serve PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded")

dalle_layer(train TORCH USES logs sample
  SOURCES evaluation/copies.cpp evaluation/evaluate.cpp evaluation/feature_score.cpp
          evaluation/metrics.cpp
          evaluation/tokenizer_score.cpp evaluation/transformer_score.cpp loop/divergence.cpp
          loop/divergence_advice.cpp loop/engine.cpp loop/gpu_models.cpp
          loop/gradient_sum.cpp loop/loss_history.cpp
          loop/memory_plan.cpp loop/options.cpp loop/probe.cpp loop/run_start.cpp
          loop/step_graphs.cpp loop/trainer.cpp loop/training_data.cpp optimizers/moment.cpp
          optimizers/muon.cpp optimizers/optimizer.cpp optimizers/plateau.cpp
          optimizers/schedule.cpp optimizers/schedule_fit.cpp optimizers/weight_average.cpp
          output/best_weights.cpp output/checkpoint_writer.cpp output/run_files.cpp
          output/run_folder.cpp output/saver.cpp output/training_log.cpp
          sharding/layer_gatherer.cpp sharding/sharded_model.cpp sharding/sharded_state.cpp
          sharding/weight_shards.cpp tasks/adversarial_loss.cpp
          tasks/captions.cpp tasks/clip_task.cpp tasks/codebook_updater.cpp tasks/dalle_task.cpp
          tasks/dalle_tokenizers.cpp tasks/fine_tuning.cpp tasks/train_clip.cpp
          tasks/train_dalle.cpp tasks/train_vae.cpp tasks/vae_models.cpp tasks/vae_task.cpp)

dalle_layer(bench TORCH USES train
  SOURCES checks.cpp small_runs.cpp timings.cpp)

dalle_layer(cli TORCH USES bench serve
  SOURCES bench.cpp check_data.cpp check_shapes.cpp commands.cpp convert.cpp dalle.cpp
          deepspeed_config.cpp doctor.cpp
          draw_shapes.cpp encode.cpp foreign_flags.cpp grid.cpp inspect.cpp launcher.cpp report.cpp
          run_command.cpp run_trainer.cpp tokenize.cpp)

dalle_layer(api TORCH USES cli SOURCES model.cpp training.cpp)
target_include_directories(dalle_api PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")

set(DALLE_PROGRAMS train_vae train_dalle generate dalle CACHE INTERNAL "")
foreach(program IN LISTS DALLE_PROGRAMS)
  add_executable(${program}_program cli/main.cpp)
  target_compile_definitions(${program}_program PRIVATE DALLE_COMMAND=${program}_command)
  target_link_libraries(${program}_program PRIVATE dalle_cli)
  set_target_properties(${program}_program PROPERTIES
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endforeach()
