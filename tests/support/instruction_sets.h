#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace dalle {

// Runs `test` with the CPU kernels of each instruction set that this processor has.
template <class Test>
void in_every_instruction_set(const Test& test) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().Update(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
  hwy::GetChosenTarget().Update(hwy::SupportedTargets());
}

}  // namespace dalle
