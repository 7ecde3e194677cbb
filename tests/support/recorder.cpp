#include "support/recorder.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace dalle {
namespace {

constexpr c10::DispatchKey kKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

struct Call {
  c10::OperatorHandle operation;
  torch::jit::Stack arguments;
  torch::jit::Stack results;
};

class Recording final : public c10::OperatorKernel {
 public:
  explicit Recording(std::vector<Call>* calls) : calls_(calls) {}

  void operator()(const c10::OperatorHandle& operation, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard inner_calls(kKey);
    const auto last = [&](size_t count) { return torch::jit::last(*stack, count).vec(); };
    Call call{.operation = operation, .arguments = last(operation.schema().arguments().size())};
    operation.callBoxed(stack);
    call.results = last(operation.schema().returns().size());
    TORCH_CHECK(std::ranges::none_of(call.results, &c10::IValue::isScalar),
                operation.schema().name(), " waits for the device");
    calls_->push_back(std::move(call));
  }

 private:
  std::vector<Call>* calls_;
};

void repeat(const Call& call) {
  torch::jit::Stack stack = call.arguments;
  call.operation.callBoxed(stack);
  for (size_t index = 0; index < stack.size(); ++index) {
    // A view, or a list of them, already shows the new values.
    if (stack[index].isTensor() && !stack[index].isAliasOf(call.results[index])) {
      call.results[index].toTensor().copy_(stack[index].toTensor());
    }
  }
}

}  // namespace

Work record_operations(const Work& work) {
  std::vector<Call> calls;
  torch::Library library = MAKE_TORCH_LIBRARY_IMPL(_, TESTING_ONLY_GenericMode);
  library.fallback(torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Recording>(&calls)));
  const c10::impl::IncludeDispatchKeyGuard recording(kKey);
  work();
  return [calls = std::move(calls)] { std::ranges::for_each(calls, repeat); };
}

}  // namespace dalle
