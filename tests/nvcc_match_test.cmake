# Run with cmake -P: offers a CUDA 12 compiler to a CUDA 13 LibTorch.
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/NvccMatch.cmake")
file(WRITE "${SCRATCH}/nvcc" "#!/bin/sh\necho 'Cuda compilation tools, release 12.4, V12.4.131'\n")
file(CHMOD "${SCRATCH}/nvcc" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
dalle_require_matching_nvcc("${SCRATCH}/nvcc" 12)
message("A matching one is accepted")
dalle_require_matching_nvcc("${SCRATCH}/nvcc" 13)
