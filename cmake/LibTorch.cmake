# Defines deps::torch and DALLE_TORCH_VERSION. Unless LibTorch is CPU-only, also deps::c10_cuda,
# DALLE_TORCH_CUDA_MAJOR and DALLE_NCCL_INCLUDES.
# find_package(Torch) is avoided: on a CUDA build it demands a whole toolkit.

find_path(DALLE_TORCH_ROOT lib/libtorch_cpu.so
  PATHS ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH
  PATH_SUFFIXES ../..
  DOC "The folder that holds LibTorch's lib/ and include/")
if(NOT EXISTS "${DALLE_TORCH_ROOT}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "LibTorch was not found. Set CMAKE_PREFIX_PATH to LibTorch or PyTorch 2.11 "
                      "or newer, or run scripts/build.sh, which downloads it.")
endif()

include("${DALLE_TORCH_ROOT}/share/cmake/Torch/TorchConfigVersion.cmake")
if(PACKAGE_VERSION VERSION_LESS 2.11)
  message(FATAL_ERROR "${DALLE_TORCH_ROOT} is LibTorch ${PACKAGE_VERSION}; 2.11 or newer is needed. "
                      "Take it off CMAKE_PREFIX_PATH and scripts/build.sh downloads one.")
endif()
set(DALLE_TORCH_VERSION ${PACKAGE_VERSION})
message(STATUS "LibTorch ${DALLE_TORCH_VERSION}: ${DALLE_TORCH_ROOT}")

set(torch_lib "${DALLE_TORCH_ROOT}/lib")
add_library(deps::torch INTERFACE IMPORTED GLOBAL)
target_include_directories(deps::torch INTERFACE
  "${DALLE_TORCH_ROOT}/include" "${DALLE_TORCH_ROOT}/include/torch/csrc/api/include")
target_link_libraries(deps::torch INTERFACE "${torch_lib}/libtorch_cpu.so" "${torch_lib}/libc10.so")
# conda-forge's LibTorch runs with a libstdc++ of its own, which is newer than the one that is linked.
target_link_options(deps::torch INTERFACE LINKER:--allow-shlib-undefined)

set(DALLE_TORCH_CUDA_MAJOR "")
if(EXISTS "${torch_lib}/libtorch_cuda.so")
  # Nothing names a symbol of libtorch_cuda: it registers its operators when it is loaded.
  target_link_libraries(deps::torch INTERFACE
    "-Wl,--push-state,--no-as-needed" "${torch_lib}/libtorch_cuda.so" "-Wl,--pop-state")
  add_library(deps::c10_cuda INTERFACE IMPORTED GLOBAL)
  target_link_libraries(deps::c10_cuda INTERFACE "${torch_lib}/libc10_cuda.so")
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p "${torch_lib}/libtorch_cuda.so"
                  OUTPUT_VARIABLE torch_cuda_headers)
  if(torch_cuda_headers MATCHES "libcudart[^ \n]*\\.so\\.([0-9]+)")
    set(DALLE_TORCH_CUDA_MAJOR ${CMAKE_MATCH_1})
  endif()
  # c10d's classes hold NCCL's structures, so only the nccl.h that came with this LibTorch will do.
  file(GLOB DALLE_NCCL_INCLUDES "${DALLE_TORCH_ROOT}/../nvidia/nccl/include"
       "${DALLE_TORCH_ROOT}/../nvidia/cu*/include")
  if(NOT DALLE_NCCL_INCLUDES MATCHES "/nccl/include")
    set(DALLE_NCCL_INCLUDES "")
    message(STATUS "No nccl.h beside LibTorch: several GPUs will exchange gradients through Gloo")
  endif()
endif()
