#include "data/loader.h"

#include "dalle/data/folder.h"
#include "data/folder.h"
#include "data/pixels.h"
#include "image/codec.h"
#include "image/transform.h"
#include "support/expectations.h"
#include "support/samples.h"
#include "support/tensors.h"
#include "text/byte_bpe.h"

namespace dalle {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

// Picture i is filled with the value i, and has the captions "ia" and "ib".
class NumberedPictures : public SourceTest {
 protected:
  static constexpr int kCount = 10;

  NumberedPictures() {
    for (int index = 0; index < kCount; ++index) {
      write_png(scratch_ / concat(index, ".png"), Image::filled(6, 4, 3, index));
      scratch_.write(concat(index, ".txt"), concat(index, "a\n", index, "b\n"));
    }
    set_ = std::make_unique<ListedSet>(scan_folder(scratch_.path(), /*captioned=*/true, skips_));
  }

  Loader loader(int64_t batch_size, LoaderSettings settings = {}, const Cursor& start = {}) {
    settings.image_size = 2;
    settings.min_crop_area = 0.3;
    settings.tokenizer = std::make_shared<ByteBpe>(std::vector<ByteBpe::Pair>{});
    settings.text_length = 4;
    settings.batch_size = batch_size;
    settings.population = kCount;
    return {*set_, {.shuffle_seed = 0, .start = start}, settings, skips_};
  }

  static std::vector<int> numbers(const Batch& batch) {
    std::vector<int> found;
    for (const torch::Tensor& image : batch.images.unbind()) {
      found.push_back(image.max().item<int>());
    }
    return found;
  }

  std::unique_ptr<ListedSet> set_;
};

TEST_F(NumberedPictures, EachEpochHoldsEverySampleOnceInANewOrder) {
  Loader epochs = loader(kCount);
  const std::vector<int> first = numbers(epochs.next().value());
  const std::vector<int> second = numbers(epochs.next().value());
  EXPECT_THAT(first, testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_THAT(second, testing::UnorderedElementsAreArray(first));
  EXPECT_NE(first, second);
}

TEST(Augmentation, MirrorsHalfThePicturesAndDropsWordsButNeverAll) {
  Image picture = Image::filled(2, 2, 3, 0);
  *picture.pixel(0, 0) = 255;
  int flips = 0;
  std::map<std::string, int> captions;
  for (int item = 1; item <= 1000; ++item) {
    Example example{.sample = {.captions = {"red  bus"}, .bytes = encode_png(picture)},
                    .next = {.item = item}};
    prepare_example(
        example,
        {.image_size = 2, .caption_templates = {"a {}"}, .random_flip = true, .word_dropout = 0.2});
    flips += *example.crops.at(0).pixel(1, 0) / 255;
    ++captions[example.caption];
  }
  EXPECT_NEAR(flips, 500, 60);
  EXPECT_EQ(captions.size(), 3);
  EXPECT_NEAR(captions["a red"], 160, 45);
  EXPECT_NEAR(captions["a bus"], 160, 45);
  EXPECT_NEAR(captions["a red  bus"], 680, 60);
}

TEST_F(NumberedPictures, CaptionsBelongToTheirPicturesAndAreSometimesDropped) {
  const Batch batch = loader(400, {.null_caption_probability = 0.25}).next().value();
  const std::vector<int> pictures = numbers(batch);
  std::multiset<std::string> captions;
  for (int row = 0; row < 400; ++row) {
    const std::string& caption = *captions.insert(batch.examples[row].caption);
    EXPECT_THAT(caption,
                testing::AnyOf("", concat(pictures[row], "a"), concat(pictures[row], "b")));
    EXPECT_EQ(batch.text[row].count_nonzero().item<int>(), caption.empty() ? 0 : 3);
  }
  EXPECT_NEAR(captions.count(""), 100, 25);
  EXPECT_EQ(std::set(captions.begin(), captions.end()).size(), 21U);
}

TEST_F(NumberedPictures, TheSequenceIsTheSameForAnyBatchSizeWorkerCountAndStart) {
  scratch_.write("3.png", contents(test_data("inputs/folder/phone.jpg")));
  scratch_.write("4.png", "broken");
  const Batch all = loader(60, {.null_caption_probability = 0.2}).next().value();
  for (const int64_t workers : {0, 1, 5}) {
    Loader batches =
        loader(7, {.null_caption_probability = 0.2, .workers = workers}, all.examples[10].next);
    for (int64_t first = 11; first < 60; first += 7) {
      const Batch batch = batches.next().value();
      EXPECT_TRUE(batch.images.equal(all.images.narrow(0, first, 7)));
      EXPECT_TRUE(batch.text.equal(all.text.narrow(0, first, 7)));
    }
  }
}

TEST_F(NumberedPictures, ABrokenPictureIsNamedOnceAndPassedOver) {
  scratch_.write("4.png", "broken");
  fs::remove(scratch_ / "5.png");
  testing::internal::CaptureStderr();
  EXPECT_THAT(numbers(loader(30).next().value()),
              testing::Each(testing::Not(testing::AnyOf(4, 5))));
  EXPECT_THAT(split(testing::internal::GetCapturedStderr(), "\n"),
              testing::UnorderedElementsAre(HasSubstr("4.png"), HasSubstr("5.png")));
}

TEST_F(NumberedPictures, MostlyBrokenDataIsAnErrorOnTheTrainingThread) {
  for (int index = 0; index < 6; ++index) {
    scratch_.write(concat(index, ".png"), "");
  }
  expect_refused([&] { loader(kCount, {.workers = 2}).next(); }, "6 of 10: empty file (6)");
}

TEST(Pixels, ResizingMatchesLibTorchAtEveryRatio) {
  torch::manual_seed(0);
  for (int from = 1; from <= 70; ++from) {
    const torch::Tensor pixels = torch::randint(256, {1, 3, from, from}) / 255;
    for (const int to : {1, 8, 16, 31, 64}) {
      const auto bytes = [](const Image& image) {
        return torch::tensor(image.bytes, torch::kByte);
      };
      const Image expected =
          to_images(torch::_upsample_bilinear2d_aa(pixels, {to, to}, false)).at(0);
      EXPECT_TRUE(
          close(bytes(crop_and_resize(to_images(pixels).at(0), {}, to)), bytes(expected), 1))
          << from << " to " << to;
    }
  }
}

TEST(Pixels, EveryByteComesBackAndNothingIsStretched) {
  const torch::Tensor bytes = torch::arange(256).to(torch::kByte).view({1, 8, 8, 4});
  const torch::Tensor pixels = to_pixels(bytes, torch::kCPU);
  EXPECT_EQ(pixels[0][3][7][7].item<float>(), 1);
  EXPECT_THAT(to_images(pixels).at(0).bytes,
              testing::ElementsAreArray(bytes.data_ptr<uint8_t>(), 256));
  EXPECT_THAT(to_images(torch::tensor({-1.0, 0.25, 0.4}).view({1, 3, 1, 1})).at(0).bytes,
              ElementsAre(0, 64, 102));
}

}  // namespace
}  // namespace dalle
