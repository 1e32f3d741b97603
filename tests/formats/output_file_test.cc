// tests/cli covers what needs a process of its own: signals, failed writes and standard output.

#include "formats/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <thread>

#include "files.h"
#include "formats/descriptor.h"

namespace stridewise::formats {
namespace {

namespace fs = std::filesystem;

using OutputFile = FileTest;

TEST_F(OutputFile, ReplacesAFileAndKeepsItsPermissions) {
  fs::permissions(create("y", "the old contents"), fs::perms{0640});
  write_file(path("y"), {"ne", "", "w"});

  EXPECT_EQ(contents("y"), "new");
  EXPECT_EQ(fs::status(path("y")).permissions(), fs::perms{0640});
  EXPECT_THAT(listing(), testing::ElementsAre("y"));
}

TEST_F(OutputFile, ANewFileHonoursTheUmask) {
  const mode_t old_mask = umask(0002);
  write_file(path("y"), {"new"});
  umask(old_mask);

  EXPECT_EQ(fs::status(path("y")).permissions(), fs::perms{0664});
}

TEST_F(OutputFile, RefusesAReadOnlyFile) {
  if (geteuid() == 0) {
    GTEST_SKIP() << "root may write any file";
  }
  fs::permissions(create("y", "old"), fs::perms{0444});

  EXPECT_THAT([&] { write_file(path("y"), {"new"}); }, throws_error("Permission denied"));
  EXPECT_EQ(contents("y"), "old");
}

TEST_F(OutputFile, WritesThroughLinksEvenToANewFile) {
  fs::create_symlink("second", path("first"));
  fs::create_symlink("target", path("second"));

  for (const char* text : {"created", "replaced"}) {
    write_file(path("first"), {text});
    EXPECT_EQ(contents("target"), text);
    EXPECT_TRUE(fs::is_symlink(path("first")) && fs::is_symlink(path("second")));
  }
}

TEST_F(OutputFile, WritesIntoAFifo) {
  ASSERT_EQ(mkfifo(path("fifo").c_str(), 0600), 0);
  const Descriptor reader(open(path("fifo").c_str(), O_RDONLY | O_NONBLOCK));
  write_file(path("fifo"), {"new"});

  std::string received(3, ' ');
  EXPECT_EQ(read(reader.number(), received.data(), received.size()), 3);
  EXPECT_EQ(received, "new");
  EXPECT_TRUE(fs::is_fifo(path("fifo")));
}

TEST_F(OutputFile, TakesTheLongestName) {
  const std::string name(255, 'y');
  write_file(path(name), {"new"});
  EXPECT_EQ(contents(name), "new");
}

TEST_F(OutputFile, LeavesNothingWhenItCannotWrite) {
  fs::create_symlink("loop", path("loop"));

  EXPECT_THAT([&] { write_file(path("loop"), {"new"}); }, throws_error("symbolic links"));
  EXPECT_THAT([&] { write_file(path("missing/y"), {"new"}); }, throws_error("No such file"));
  EXPECT_THAT([&] { write_file(path("."), {"new"}); }, throws_error("Is a directory"));
  EXPECT_THAT([&] { write_file(path(std::string(256, 'y')), {"new"}); }, throws_error("too long"));
  EXPECT_THAT(listing(), testing::ElementsAre("loop"));
}

TEST_F(OutputFile, CheckingChangesNothing) {
  check_writable(create("old", "contents"));
  check_writable(path("new"));
  check_writable("/dev/null");

  EXPECT_EQ(contents("old"), "contents");
  EXPECT_THAT(listing(), testing::ElementsAre("old"));
}

TEST_F(OutputFile, CheckingForeseesFailures) {
  EXPECT_THAT([&] { check_writable(path("missing/y")); }, throws_error("No such file"));
  EXPECT_THAT([&] { check_writable(create("file", "") + "/y"); }, throws_error("Not a directory"));
  EXPECT_THAT([&] { check_writable(path(".")); }, throws_error("Is a directory"));
  EXPECT_THAT([&] { check_writable(path(std::string(256, 'y'))); }, throws_error("too long"));
}

TEST_F(OutputFile, ThreadsThatShareAPathLeaveOneWholeFile) {
  std::vector<std::jthread> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.emplace_back([this, half = std::string(1000, letter)] {
      for (int round = 0; round < 20; ++round) {
        const StagedFile abandoned(path("other"), {half});
        write_file(path("y"), {half, half});
      }
    });
  }
  writers.clear();

  EXPECT_EQ(contents("y"), std::string(2000, contents("y").at(0)));
  EXPECT_THAT(listing(), testing::ElementsAre("y"));
}

TEST_F(OutputFile, RemovesEveryUnfinishedFile) {
  StagedFile first(path("first"), {"1"});
  StagedFile second(path("second"), {"2"});
  const StagedFile third(path("third"), {"3"});
  second.commit();

  remove_unfinished_files();
  EXPECT_THAT(listing(), testing::ElementsAre("second"));
  EXPECT_THAT([&] { first.commit(); }, throws_error("No such file"));
}

}  // namespace
}  // namespace stridewise::formats
