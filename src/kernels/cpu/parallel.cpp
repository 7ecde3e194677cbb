#include "dalle/kernels/cpu/parallel.h"

#include <ATen/TensorIterator.h>
#include <ATen/ops/empty.h>

namespace dalle {

// at::parallel_for is inlined OpenMP: in our code it would run on one thread without -fopenmp, and
// with clang's -fopenmp it would start a second pool. TensorIterator's loop is compiled into
// LibTorch, so it uses LibTorch's pool whichever runtime that is. The tensor is never read; the
// address of an element gives its index.
void parallel_ranges(int64_t count, const std::function<void(int64_t begin, int64_t end)>& work) {
  const at::Tensor indices = at::empty({count}, at::kByte);
  const auto* origin = static_cast<const char*>(indices.const_data_ptr());
  at::TensorIteratorConfig().add_const_input(indices).build().for_each(
      [&](char* const* data, const int64_t* /*strides*/, int64_t size) {
        work(data[0] - origin, data[0] - origin + size);
      },
      /*grain_size=*/1);
}

}  // namespace dalle
