# Gives core the file that defines version_text(). The commit is looked up at every build, and only
# that file depends on it.

find_package(Git QUIET)
set(version_source "${PROJECT_BINARY_DIR}/version.cpp")
add_custom_target(dalle_version BYPRODUCTS "${version_source}" VERBATIM
  COMMENT "Looking up the commit"
  COMMAND ${CMAKE_COMMAND} "-DCHECKOUT=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${version_source}"
          "-DGIT=${GIT_EXECUTABLE}" -DVERSION=${PROJECT_VERSION} -DTORCH=${DALLE_TORCH_VERSION}
          -DTORCH_CUDA=${DALLE_TORCH_CUDA_MAJOR} -DHAS_KERNEL=${DALLE_HAS_CUDA_KERNEL}
          -P "${CMAKE_CURRENT_LIST_DIR}/WriteVersion.cmake")
target_sources(dalle_core PRIVATE "${version_source}")
add_dependencies(dalle_core dalle_version)
