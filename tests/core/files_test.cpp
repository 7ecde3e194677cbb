#include "support/expectations.h"
#include "support/scratch.h"

namespace dalle {
namespace {

TEST(AtomicFile, TheOldFileStandsUntilTheCommit) {
  const Scratch scratch;
  const std::filesystem::path path = scratch.write("file", "old");
  {
    AtomicFile abandoned(path, Durability::kSynced);
    abandoned.write("half");
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.path()), {}), 1);

  AtomicFile file(path, Durability::kSynced);
  file.write("new");
  EXPECT_EQ(contents(path), "old");
  file.commit();
  EXPECT_EQ(contents(path), "new");
}

TEST(AtomicFile, AFullDiskIsNamedAndHarmsNothing) {
  const Scratch scratch;
  const std::filesystem::path path = scratch.write("file", "old");
  std::filesystem::create_symlink("/dev/full", scratch / "file.partial");
  EXPECT_THAT([&] { write_file(path, "new"); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("No space left")));
  EXPECT_EQ(contents(path), "old");
}

TEST(Files, ReadingRefusesFoldersAndOversizedFiles) {
  const Scratch scratch;
  expect_refused([&] { read_file(scratch.path(), 10); }, "Is a directory");
  expect_refused([&] { read_file(scratch.write("file", "12345"), 4); }, "the limit is 4");
}

TEST(FileLock, IsHeldUntilItsOwnerGoes) {
  const Scratch scratch;
  {
    const FileLock first(scratch / "lock");
    EXPECT_FALSE(first.held_elsewhere());
    EXPECT_TRUE(FileLock(scratch / "lock").held_elsewhere());
  }
  EXPECT_FALSE(FileLock(scratch / "lock").held_elsewhere());
}

}  // namespace
}  // namespace dalle
