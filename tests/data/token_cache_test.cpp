#include "data/token_cache.h"

#include <torch/utils.h>

#include <csignal>

#include "checkpoint/models.h"
#include "core/stop_signal.h"
#include "data/pixels.h"
#include "data/shapes.h"
#include "data/source.h"
#include "support/expectations.h"
#include "support/loopback_server.h"
#include "support/samples.h"
#include "support/tar.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;

// Does something when one of its samples is read.
class InterruptingSet final : public IndexedSet {
 public:
  InterruptingSet(std::shared_ptr<const DataSet> whole, std::function<void()> event)
      : whole_(std::move(whole)), event_(std::move(event)) {}

  int64_t size() const override { return whole_->size(); }
  uint64_t fingerprint() const override { return whole_->fingerprint(); }
  Sample at(int64_t index) const override {
    if (index == 7) {
      event_();
    }
    return whole_->read({.start = {.item = index}})->next().value_or(Sample{});
  }

 private:
  std::shared_ptr<const DataSet> whole_;
  std::function<void()> event_;
};

class Cache : public SourceTest {
 protected:
  Cache() {
    shapes::write_data_set(scratch_ / "data", 12, 0);
    scratch_.write("data/3.png", "broken");
    scratch_.write("data/4.txt", "two\ncaptions");
    source_ = open_source({.path = scratch_ / "data", .captioned = true}, skips_).training;
  }

  fs::path encode(const DataSet& source, const std::string& name, int64_t crops = 1) {
    encode_token_cache(source, *tokenizer_,
                       {.folder = scratch_ / name,
                        .loading = {.min_crop_area = 0.3, .crops = crops, .batch_size = 3}},
                       skips_);
    return scratch_ / name;
  }

  std::shared_ptr<ImageTokenizer> tokenizer_ =
      load_image_tokenizer(Checkpoint::read(test_data("format_1/vae.safetensors")));
  ImageGeometry geometry_ = tokenizer_->geometry();
  std::shared_ptr<const DataSet> source_;
};

TEST_F(Cache, HoldsTheTokensAndCaptionsOfEveryUsableSample) {
  const TokenCache cache(encode(*source_, "cache"));
  const Batch pictures =
      Loader(*source_, {}, {.image_size = geometry_.image_size, .batch_size = 12}, skips_)
          .next()
          .value();
  const Batch tokens =
      Loader(cache, {}, {.cells = geometry_.grid.cells(), .batch_size = 12}, skips_).next().value();
  ASSERT_EQ(tokens.size(), 11);
  EXPECT_TRUE(
      tokens.image_tokens.equal(tokenizer_->encode(to_pixels(pictures.images, torch::kCPU))));
  for (int index = 0; index < 11; ++index) {
    EXPECT_EQ(tokens.examples[index].sample.captions, pictures.examples[index].sample.captions);
  }
}

TEST_F(Cache, TrainingDrawsAmongTheCrops) {
  const TokenCache cache(encode(*source_, "cache", 3));
  const std::vector<int32_t> centre = TokenCache(encode(*source_, "centre")).at(0).tokens;
  Loader loader(cache, {.shuffle_seed = 1}, {.cells = geometry_.grid.cells()}, skips_);
  std::set<std::vector<int32_t>> seen;
  for (int item = 0; item < 300; ++item) {
    if (const Sample sample = loader.next_example().value().sample;
        sample.name == cache.at(0).name) {
      seen.insert(sample.tokens);
    }
  }
  const std::vector<int32_t> all = cache.at(0).tokens;
  std::set<std::vector<int32_t>> stored;
  for (auto first = all.begin(); first != all.end(); first += std::ssize(centre)) {
    stored.emplace(first, first + std::ssize(centre));
  }
  EXPECT_GT(stored.size(), 1U);
  EXPECT_EQ(seen, stored);
  EXPECT_TRUE(seen.contains(centre));
}

TEST_F(Cache, AnInterruptedEncodeResumesToTheSameBytes) {
  EXPECT_THROW(encode(InterruptingSet(source_, [] { std::raise(SIGINT); }), "parts", 2),
               Interrupted);
  expect_refused([&] { const TokenCache cache(scratch_ / "parts"); }, "unfinished");
  const std::string done = contents(scratch_ / "parts/records.bin");
  EXPECT_FALSE(done.empty());
  scratch_.write("parts/records.bin", done + "what a killed process left");

  // Starting again from the first sample would not get past this.
  const fs::path whole = encode(*source_, "whole", 2);
  const auto changed = fs::last_write_time(scratch_ / "data/0.png");
  scratch_.write("data/0.png", std::string(fs::file_size(scratch_ / "data/0.png"), 'x'));
  fs::last_write_time(scratch_ / "data/0.png", changed);
  encode(*source_, "parts", 2);
  for (const char* name : {"records.bin", "offsets.bin", "token_cache.json"}) {
    EXPECT_TRUE(contents(scratch_ / "parts" / name) == contents(whole / name)) << name;
  }
}

TEST_F(Cache, AFolderThatVanishesLeavesItUnfinishedUntilItIsBack) {
  const InterruptingSet vanishing(source_,
                                  [&] { fs::rename(scratch_ / "data", scratch_ / "away"); });
  expect_refused([&] { encode(vanishing, "parts"); }, "vanished");
  expect_refused([&] { const TokenCache cache(scratch_ / "parts"); }, "unfinished");
  fs::rename(scratch_ / "away", scratch_ / "data");
  EXPECT_TRUE(contents(encode(*source_, "parts") / "records.bin") ==
              contents(encode(*source_, "whole") / "records.bin"));
}

TEST_F(Cache, AShardThatCouldNotBeFetchedIsAddedByTheNextEncode) {
  std::atomic<bool> is_down = true;
  const LoopbackServer server([&](const LoopbackServer::Request& request) {
    const std::string number = request.name.substr(0, 1);
    return number == "1" && is_down
               ? LoopbackServer::Response{}
               : LoopbackServer::ok(
                     tar_bytes({{number + ".png", contents(scratch_ / "data" / (number + ".png"))},
                                {number + ".txt", "a shape"}}));
  });
  const auto encode_shards = [&](const std::string& name) {
    const SourceRequest request{.path = server.address() + "/{0..2}.tar",
                                .options = {.wds = {"png", "txt"}, .http_retries = 0},
                                .captioned = true};
    return encode(*open_source(request, skips_).training, name, 2);
  };
  EXPECT_EQ(TokenCache(encode_shards("parts")).size(), 2);
  is_down = false;
  EXPECT_EQ(TokenCache(encode_shards("parts")).size(), 3);
}

TEST_F(Cache, AnotherTokenizerOrSourceIsRefused) {
  const TokenCache cache(encode(*source_, "cache"));
  cache.require_made_by(*tokenizer_);
  expect_refused([&] { encode(*source_, "cache", 2); }, "another crops");
  scratch_.write("data/5.png", "changed");
  expect_refused([&] { encode(*source_, "cache"); }, "another source");
  tokenizer_->parameters().back().detach().add_(1e-3);
  expect_refused([&] { cache.require_made_by(*tokenizer_); }, "was made by the image tokenizer");
}

TEST_F(Cache, ADamagedRecordIsSkippedAndACutFileRefused) {
  std::string records = contents(encode(*source_, "cache") / "records.bin");
  records[20] ^= 1;
  scratch_.write("cache/records.bin", records);
  const TokenCache cache(scratch_ / "cache");
  EXPECT_EQ(Loader(cache, {}, {.cells = geometry_.grid.cells(), .batch_size = 12}, skips_)
                .next()
                .value()
                .size(),
            10);
  EXPECT_THAT(skips_.summary(), testing::HasSubstr("damaged in the token cache (1)"));
  scratch_.write("cache/records.bin", records.substr(1));
  expect_refused([&] { const TokenCache cut(scratch_ / "cache"); }, "truncated");
}

TEST_F(Cache, HoldsEachPictureAndItsMirrorImage) {
  encode_token_cache(*source_, *tokenizer_,
                     {.folder = scratch_ / "cache", .loading = {.random_flip = true}}, skips_);
  const Tensor pixels = to_pixels(
      Loader(*source_, {}, {.image_size = geometry_.image_size}, skips_).next().value().images,
      torch::kCPU);
  const Tensor expected = tokenizer_->encode(torch::cat({pixels, pixels.flip(3)}));
  ASSERT_FALSE(expected[0].equal(expected[1]));
  EXPECT_THAT(TokenCache(scratch_ / "cache").at(0).tokens,
              testing::ElementsAreArray(to_vector(expected)));
}

// These files are never written again: every later release must open them as they are.
TEST_F(Cache, FormatVersion1StillOpens) {
  const TokenCache stored(test_data("token_cache_1"));
  stored.require_made_by(*tokenizer_);
  ASSERT_EQ(stored.size(), 3);
  const Sample fresh = TokenCache(encode(*source_, "cache")).at(0);
  EXPECT_EQ(stored.at(0).captions, fresh.captions);
  EXPECT_EQ(stored.at(0).tokens, fresh.tokens);
}

}  // namespace
}  // namespace dalle
