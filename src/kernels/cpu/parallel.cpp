#include "dalle/kernels/cpu/parallel.h"

#include <ATen/TensorIterator.h>
#include <ATen/ops/empty.h>

#include <bit>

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

void parallel_rows(Rows rows, const std::function<void(int64_t begin, int64_t end)>& work) {
  constexpr int64_t kLeastSharedElements = 8192;
  if (rows.count * rows.width < kLeastSharedElements) {
    work(0, rows.count);
  } else {
    parallel_ranges(rows.count, work);
  }
}

void sum_over_rows(Rows rows, float* totals,
                   const std::function<void(int64_t row, float* sums)>& work) {
  const int64_t blocks = std::clamp<int64_t>(std::bit_floor<uint64_t>(rows.count / 16), 1, 64);
  std::vector<float> sums(blocks * rows.width);
  parallel_rows({.count = blocks, .width = rows.count / blocks * rows.width},
                [&](int64_t begin, int64_t end) {
                  for (int64_t block = begin; block < end; ++block) {
                    const int64_t last = (block + 1) * rows.count / blocks;
                    for (int64_t row = block * rows.count / blocks; row < last; ++row) {
                      work(row, &sums[block * rows.width]);
                    }
                  }
                });
  std::copy_n(sums.begin(), rows.width, totals);
  for (int64_t block = 1; block < blocks; ++block) {
    std::transform(totals, totals + rows.width, &sums[block * rows.width], totals, std::plus{});
  }
}

}  // namespace dalle
