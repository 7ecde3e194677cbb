#include "sample/generator.h"

#include <c10/util/ScopeExit.h>

#include "data/captions.h"
#include "data/pixels.h"
#include "runtime/autocast.h"
#include "runtime/memory.h"

namespace dalle {
namespace {

// Along one axis. The last window ends with the picture.
struct Windows {
  int side;
  int length;

  int stride() const { return std::max(1, side / 2); }
  int count() const { return (length - side + stride() - 1) / stride() + 1; }
  int origin(int index) const { return std::min(index * stride(), length - side); }
};

Tensor tensor_of(const TokenGrid& picture) {
  return torch::tensor(picture.tokens).view({1, picture.grid.height, picture.grid.width});
}

}  // namespace

Generator::Generator(Pipeline model, WeightFormat format)
    : model_(std::move(model)),
      compute_type_(AutocastScope::current_type(model_.transformer->device())),
      weights_(std::make_shared<InferenceWeights>(*model_.transformer, format)),
      grids_(model_.transformer->grids()) {}

void Generator::reserve(Size size) {
  TORCH_CHECK(jobs_.empty(), "Generator: pictures are under way");
  const int64_t each = size.is_guided ? 2 : 1;
  const TokenDecoder::Capacity capacity{.sequences = each * size.pictures,
                                        .prompts = each * std::min(size.prompts, size.pictures)};
  size_ = size;
  if (!samplers_.empty() && capacity == capacity_) {
    return;
  }
  const ImageTokenModel& transformer = *model_.transformer;
  if (transformer.device().is_cpu()) {
    const ImageGeometry geometry = model_.image_tokenizer->geometry();
    const int64_t positions =
        capacity.sequences * geometry.grid.cells() + capacity.prompts * model_.text_length();
    const double values =
        static_cast<double>(positions) * static_cast<double>(transformer.sizes().cache_width) +
        static_cast<double>(size.pictures * geometry.size().pixels() * geometry.channels);
    require_memory(values * sizeof(float),
                   concat("sampling ", size.pictures, " pictures at a time"),
                   "Lower --batch_size.");
  }
  samplers_.clear();
  capacity_ = capacity;
  sampler();
}

BatchSampler& Generator::sampler(int bucket) {
  TokenDecoder::Capacity capacity = capacity_;
  capacity.bucket = bucket;
  return samplers_.try_emplace(bucket, weights_, capacity).first->second;
}

int64_t Generator::passes() const {
  int64_t count = 0;
  for (const auto& [bucket, one] : samplers_) {
    count += one.passes();
  }
  return count;
}

std::shared_ptr<const TokenGrid> Generator::start_of(const Canvas& canvas) const {
  const Grid grid = canvas.grid();
  auto start = std::make_shared<TokenGrid>(TokenGrid::unknown(grid));
  if (const std::optional<Image>& picture = canvas.scaled_picture()) {
    const std::vector<int64_t> tokens = to_vector(
        model_.image_tokenizer->encode_any_size(to_pixels(*picture, model_.transformer->device())));
    const std::vector<bool>& drawn = canvas.drawn_cells();
    for (int cell = 0; cell < grid.cells(); ++cell) {
      start->tokens[cell] = drawn[cell] ? kUnknownToken : tokens.at(cell);
    }
  }
  return start;
}

void Generator::draw(int64_t count, const std::function<PictureRequest(int64_t)>& request_of,
                     const std::function<void(const Tensor&)>& take, const Work& between_steps) {
  const auto leave_nothing = c10::make_scope_exit([this] {
    while (!jobs_.empty()) {
      cancel(jobs_.begin()->first);
    }
  });
  const int64_t first_id = next_id_;
  std::map<int64_t, Tensor> finished;
  for (int64_t taken = 0; taken < count;) {
    while (has_room() && next_id_ - first_id < count) {
      add(request_of(next_id_ - first_id));
    }
    finished.merge(step());
    std::vector<Tensor> ready;
    for (; !finished.empty() && finished.begin()->first == first_id + taken; ++taken) {
      ready.push_back(finished.extract(finished.begin()).mapped());
    }
    if (!ready.empty()) {
      take(torch::cat(ready));
    }
    if (between_steps) {
      between_steps();
    }
  }
}

Tensor Generator::draw_all(const std::vector<PictureRequest>& requests, int64_t batch_size,
                           const Work& between_steps) {
  const int64_t count = std::ssize(requests);
  reserve({.pictures = std::min(batch_size, count),
           .prompts = count,
           .is_guided = std::ranges::any_of(requests, &SamplingOptions::is_guided,
                                            &PictureRequest::sampling)});
  std::vector<Tensor> batches;
  draw(
      count, [&](int64_t index) { return requests[index]; },
      [&](const Tensor& pixels) { batches.push_back(pixels); }, between_steps);
  return torch::cat(batches);
}

int64_t Generator::add(const PictureRequest& request) {
  TORCH_CHECK(has_room() && (size_.is_guided || !request.sampling.is_guided()),
              "Generator: no room was reserved for this picture");
  const auto ids_of = [&](const std::string& prompt) {
    return to_vector(encode_captions(*model_.text_tokenizer, {prompt}, model_.text_length()));
  };
  Job job{.request = {.text = ids_of(request.prompt),
                      .sampling = request.sampling,
                      .noise = request.noise,
                      .lora_strengths = request.lora_strengths},
          .picture = request.start ? *request.start : TokenGrid::unknown(grids_[0])};
  if (!request.negative_prompt.empty()) {
    job.request.negative_text = ids_of(request.negative_prompt);
  }
  job.unknown = std::ranges::count(job.picture.tokens, kUnknownToken);
  job.bucket = largest_bucket_within(grids_, job.picture.grid).value_or(-1);
  TORCH_CHECK(job.bucket >= 0 && find_window(job),
              "Generator: expected a grid of the trained size or more, with a token to draw");
  jobs_.emplace(next_id_, std::move(job));
  waiting_.push_back(next_id_);
  return next_id_++;
}

void Generator::cancel(int64_t id) {
  for (auto& [bucket, one] : samplers_) {
    if (one.contains(id)) {
      one.remove(id);
    }
  }
  std::erase(waiting_, id);
  jobs_.erase(id);
}

std::map<int64_t, Tensor> Generator::step() {
  const AutocastScope precision(model_.transformer->device(), compute_type_);
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Job& job = jobs_.at(waiting_.front());
    const TokenRequest request = window_request(job);
    BatchSampler& own = sampler(job.bucket);
    if (!own.empty() && !own.has_room_for(request)) {
      break;
    }
    own.add(waiting_.front(), request);
  }
  std::map<int64_t, BatchSampler::Tokens> windows;
  for (auto& [bucket, one] : samplers_) {
    windows.merge(one.step());
  }
  std::vector<int64_t> finished;
  for (const auto& [id, tokens] : windows) {
    Job& job = jobs_.at(id);
    put_window(job, tokens);
    find_window(job) ? waiting_.push_front(id) : finished.push_back(id);
  }
  return decode(finished);
}

// Those of one size go through the image tokenizer together.
std::map<int64_t, Tensor> Generator::decode(const std::vector<int64_t>& ids) {
  std::map<std::pair<int, int>, std::map<int64_t, Tensor>> by_size;
  for (const int64_t id : ids) {
    const TokenGrid picture = std::move(jobs_.extract(id).mapped().picture);
    by_size[{picture.grid.height, picture.grid.width}][id] = tensor_of(picture);
  }
  std::map<int64_t, Tensor> pictures;
  for (const auto& [size, group] : by_size) {
    std::vector<Tensor> tokens;
    for (const auto& [id, grid] : group) {
      tokens.push_back(grid);
    }
    const Tensor pixels = model_.image_tokenizer->decode_any_size(
        to_device(torch::cat(tokens), model_.transformer->device()));
    for (int64_t index = 0; const auto& [id, grid] : group) {
      pictures[id] = pixels.narrow(0, index++, 1);
    }
  }
  return pictures;
}

// Where the cells of the job's window are in its picture. Empty past the last window.
std::vector<int64_t> Generator::window_cells(const Job& job) const {
  const Grid trained = grids_[job.bucket];
  const Grid grid = job.picture.grid;
  const Windows down{.side = trained.height, .length = grid.height};
  const Windows across{.side = trained.width, .length = grid.width};
  std::vector<int64_t> cells;
  if (job.window < down.count() * across.count()) {
    const int corner = down.origin(job.window / across.count()) * grid.width +
                       across.origin(job.window % across.count());
    for (int cell = 0; cell < trained.cells(); ++cell) {
      cells.push_back(corner + cell / trained.width * grid.width + cell % trained.width);
    }
  }
  return cells;
}

bool Generator::find_window(Job& job) const {
  const auto is_unknown = [&](int64_t cell) { return job.picture.tokens[cell] == kUnknownToken; };
  for (std::vector<int64_t> cells; !(cells = window_cells(job)).empty(); ++job.window) {
    if (std::ranges::any_of(cells, is_unknown)) {
      return true;
    }
  }
  return false;
}

TokenRequest Generator::window_request(const Job& job) const {
  TokenRequest request = job.request;
  if (job.window > 0) {
    request.noise = request.noise.fork("window", job.window);
  }
  for (const int64_t cell : window_cells(job)) {
    request.given.push_back(job.picture.tokens[cell]);
  }
  return request;
}

void Generator::put_window(Job& job, const std::vector<int64_t>& tokens) const {
  for (size_t index = 0; const int64_t cell : window_cells(job)) {
    job.picture.tokens[cell] = tokens[index++];
  }
}

TokenGrid Generator::known_tokens(int64_t id) const {
  Job job = jobs_.at(id);
  for (const auto& [bucket, one] : samplers_) {
    if (one.contains(id)) {
      put_window(job, one.known_tokens(id));
    }
  }
  return job.picture;
}

double Generator::progress(int64_t id) const {
  return 1 - static_cast<double>(std::ranges::count(known_tokens(id).tokens, kUnknownToken)) /
                 static_cast<double>(jobs_.at(id).unknown);
}

Tensor Generator::preview(int64_t id) const {
  TokenGrid picture = known_tokens(id);
  const torch::Device device = model_.transformer->device();
  const Tensor is_unknown =
      (tensor_of(picture) == kUnknownToken).unsqueeze(1).to(device, torch::kFloat);
  // The decoder looks at neighbours, which the tokens above resemble more than any fixed one.
  for (int cell = 0; cell < picture.grid.cells(); ++cell) {
    if (picture.tokens[cell] == kUnknownToken) {
      picture.tokens[cell] =
          cell < picture.grid.width ? 0 : picture.tokens[cell - picture.grid.width];
    }
  }
  const Tensor pixels = model_.image_tokenizer->decode_any_size(tensor_of(picture).to(device));
  constexpr double kGrey = 0.8;
  return pixels.masked_fill(torch::upsample_nearest2d(is_unknown, pixels.sizes().slice(2)) > 0,
                            kGrey);
}

}  // namespace dalle
