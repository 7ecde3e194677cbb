# Language level, warnings, and the settings that keep a LibTorch build quick.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wnon-virtual-dtor>")
# Leaving out a member of a designated initializer means "take its default".
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>")
if(DALLE_WARNINGS_AS_ERRORS)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()

# LibTorch is built by g++, and clang 18 began to mangle some templates' names differently.
# Programs that link the installed library get this too, whichever compiler built that.
set(new_clang "$<COMPILE_LANG_AND_ID:CXX,Clang>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,18>")
set(DALLE_ABI_OPTION "$<$<AND:${new_clang}>:-fclang-abi-compat=17>")
add_compile_options("${DALLE_ABI_OPTION}")

# ccache cannot tell when one of clang's precompiled headers is stale unless they lack timestamps.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
find_program(DALLE_CCACHE ccache)
if(DALLE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${DALLE_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${DALLE_CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold DALLE_HAS_MOLD)
if(DALLE_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
