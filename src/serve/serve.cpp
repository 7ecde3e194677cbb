#include "serve/serve.h"

#include <c10/util/ScopeExit.h>
#include <sys/stat.h>

#include <thread>

#include "checkpoint/open.h"
#include "core/environment.h"
#include "core/hub.h"
#include "core/log.h"
#include "core/progress.h"
#include "core/stop_signal.h"
#include "ops/kernel_choice.h"
#include "sample/sampling_model.h"
#include "serve/routes.h"

namespace dalle {
namespace {

// Tells one save of a file from the next. All zeros if there is no file.
struct FileVersion {
  ino_t inode = 0;
  off_t size = 0;
  time_t seconds = 0;
  int64_t nanoseconds = 0;

  bool operator==(const FileVersion&) const = default;
};

FileVersion version_of(const fs::path& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// What requests call the adapters. Most files are named lora.safetensors, so their folder tells.
std::vector<std::string> lora_names(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  for (const std::string& given : paths) {
    const fs::path path = (fs::absolute(given) / "").lexically_normal().parent_path();
    const fs::path stem = fs::is_directory(path) ? path.filename() : path.stem();
    const bool is_usual = stem == "lora" || stem == "adapter_model";
    const std::string name = is_usual ? path.parent_path().filename() : stem;
    if (std::ranges::count(names, name) > 0) {
      throw InputError("--lora: two adapters would be called '", name, "'. Rename one.");
    }
    names.push_back(name);
  }
  return names;
}

// The model that draws, which --follow replaces whenever its file changes.
class LiveModel {
 public:
  LiveModel(const ServeOptions& options, Routes& routes)
      : options_(options),
        routes_(routes),
        file_(resolve_checkpoint_path(options.dalle_path)),
        version_(version_of(file_)) {
    const SamplingModel model(options.dalle_path, options.text_tokenizer);
    runtime_ = start_runtime_and_kernels(options.runtime);
    use(model);
  }

  Generator& generator() { return *generator_; }

  bool is_outdated() {
    constexpr double kSecondsBetweenLooks = 0.5;
    if (options_.follow && !is_outdated_ && last_look_.seconds() > kSecondsBetweenLooks) {
      last_look_ = {};
      const FileVersion now = version_of(file_);
      is_outdated_ = now != version_ && now != FileVersion{};
    }
    return is_outdated_;
  }

  void reload() try {
    // So that requests get their turn even if saves come faster than loads.
    const auto pause = c10::make_scope_exit([this] { last_look_ = {}; });
    is_outdated_ = false;
    version_ = version_of(file_);
    const SamplingModel model(file_, options_.text_tokenizer);
    const auto shape_of = [](const Pipeline& pipeline) {
      const ImageGeometry geometry = pipeline.image_tokenizer->geometry();
      return std::tuple(geometry.size(), geometry.channels, pipeline.transformer->grids());
    };
    if (shape_of(model.pipeline) != shape_of(generator_->model())) {
      throw InputError("its pictures have another size. Start the server again for that.");
    }
    use(model);
    log::info(concat("Now serving the newer ", file_));
  } catch (const std::exception& error) {
    log::warn(concat("keeping the last model, and not the newer ", file_, ": ",
                     first_line(error.what())));
  }

 private:
  void use(const SamplingModel& model) {
    attach_loras(*model.pipeline.transformer, options_.lora);
    auto generator = model.make_generator(runtime_, options_.attention, options_.weights);
    generator->reserve(
        {.pictures = options_.batch_size, .prompts = options_.batch_size, .is_guided = true});
    generator_ = std::move(generator);
    const ImageGeometry geometry = model.pipeline.image_tokenizer->geometry();
    int64_t longest = 0;
    for (const ImageSize size : model.pipeline.image_sizes()) {
      longest = std::max<int64_t>({longest, size.width, size.height});
    }
    ServedModel served{
        .id = HubModel::is_address(file_.native()) ? file_.filename() : model.file.stem(),
        .created = version_.seconds,
        .geometry = geometry,
        .text_length = model.pipeline.text_length(),
        .max_size = std::min<int64_t>(std::max(options_.max_size.value_or(4 * longest), longest),
                                      kMaxCanvasSide),
        .loras = lora_names(options_.lora),
        .grids = model.pipeline.transformer->grids()};
    served.defaults.inherit(model.defaults, {});
    routes_.set_model(std::move(served));
  }

  const ServeOptions& options_;
  Routes& routes_;
  fs::path file_;
  FileVersion version_;
  Runtime runtime_;
  std::unique_ptr<Generator> generator_;
  Stopwatch last_look_;
  bool is_outdated_ = false;
};

}  // namespace

void ServeOptions::declare(OptionSet& options) {
  options.begin_group("Model", Lifetime::kInvocation);
  options.add(
      "dalle_path", dalle_path,
      "A checkpoint, ours or another project's, or Janus-Pro's folder or hf:// address (required)");
  options.add("lora", lora, "Adapters that requests may ask for, by their file's or folder's name");
  options.add("follow", follow, "Load it again whenever it changes, as during training");
  options.begin_group("Server", Lifetime::kInvocation);
  options.add("host", host, "The address to listen on; any but loopback needs --api_key");
  options.add("port", port, {0, 65535}, "0 takes any free one");
  options.add("api_key", api_key,
              "The bearer token that clients must send (default: DALLE_API_KEY, if that is set)");
  options.add("batch_size", batch_size, {1, 4096}, "Pictures sampled at a time, of all requests");
  options.add("max_queue", max_queue, {1, 512},
              "Requests that may wait or be drawn; more get status 429");
  options.add("max_size", max_size, {1, kMaxCanvasSide},
              "The longest side that a request may have drawn (default: 4 times the trained size)");
  text_tokenizer.declare(options);
  // Each request has a seed of its own.
  const OptionSet of_runtime = declared(runtime);
  options.begin_group("Runtime", Lifetime::kInvocation);
  for (const Option& option : of_runtime.options()) {
    if (option.name != "seed") {
      options.add(option);
    }
  }
  declare_attention_option(options, attention);
  declare_weights_option(options, weights);
}

void serve(ServeOptions options) {
  declared(options).validate();
  Access access(options.host,
                options.api_key.empty() ? environment_variable("DALLE_API_KEY") : options.api_key);
  const Listener listener(options.host, options.port);
  Scheduler scheduler(options.max_queue);
  Routes routes(std::move(access), scheduler);
  LiveModel model(options, routes);

  const StopSignal signals;
  constexpr int kSpareConnections = 256;  // for idle clients, and for those that are refused
  const HttpServer server(listener, routes,
                          static_cast<int>(options.max_queue) + kSpareConnections);
  const auto answer_all = c10::make_scope_exit([&] {
    scheduler.close();
    for (const Stopwatch waited; scheduler.requests() > 0 && waited.seconds() < 1;) {
      std::this_thread::yield();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // for the refusals to be sent
  });
  log::info(concat("Listening on ", listener.url(), " with a web page, until Ctrl-C"));
  while (StopSignal::received() == 0) {
    if (model.is_outdated() && scheduler.is_between_requests()) {
      model.reload();
    }
    scheduler.work(model.generator(), /*starts_requests=*/!model.is_outdated());
  }
  log::info("Stopped by a signal");
}

}  // namespace dalle
