#pragma once

// The instruction sets that Highway compiles each kernel for. A kernel's file includes this first.
// The arithmetic needs vectors whose size is known at compile time.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
