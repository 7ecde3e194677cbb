# Run with cmake -P, by Version.cmake. OUTPUT is left alone if it would not change.

# Without the test for .git, sources that lie inside another checkout would get its commit.
if(GIT AND EXISTS "${CHECKOUT}/.git")
  execute_process(COMMAND "${GIT}" -C "${CHECKOUT}" describe --always --dirty --abbrev=12 --exclude=*
                  OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT COMMIT)
  set(COMMIT unknown)
endif()

if(TORCH_CUDA)
  string(APPEND TORCH " for CUDA ${TORCH_CUDA}")
else()
  string(APPEND TORCH " for the CPU")
endif()
if(HAS_KERNEL)
  set(KERNEL "with the CUDA kernel")
else()
  set(KERNEL "without the CUDA kernel")
endif()

configure_file("${CMAKE_CURRENT_LIST_DIR}/../src/core/version.cpp.in" "${OUTPUT}" @ONLY)
