// What `weft cm` and `weft run --backend umad` refuse before they look for a device.
#include <gmock/gmock.h>

#include "absl/strings/str_split.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

TEST(CmUsage, AMistakeIsStatusTwoWithItsCause) {
  const TempDir dir;
  const std::string connect = "cm connect --backend umad --ca no-such-adapter --to ";
  const std::string cable = dir.Write("cable.weft", "fabric pair\nlink down host0:1");
  const std::pair<std::string, const char*> cases[] = {
      {"cm listen --service 1", "needs --backend umad"},
      {connect + "2", "either --service or --ip-port"},
      {connect + "0xc000 --service 1", "not a unicast LID"},
      {connect + "192.0.2.256 --service 1", "not a unicast LID"},
      {connect + "2 --ip-port 65536", "not a number from 0 to 65535"},
      {connect + "2 --ip-port 1 --private " + std::string(57, 'x'), "room for 56 bytes"},
      {connect + "2 --ip-port 1 --local-ip 192.0.2.1", "go together"},
      {connect + "2 --service 1 --no-verbs --messages 1", "needs real QPs"},
      {"run --peer 2 " + cable, "need --backend umad"},
      {"run --backend umad --ca no-such-adapter " + cable, "cable.weft:2: hardware cannot do this"},
  };
  for (const auto& [arguments, cause] : cases) {
    std::vector<std::string> argv = absl::StrSplit(arguments, ' ');
    argv.insert(argv.begin(), BuildPath("weft"));
    const Finished weft = RunProgram(argv);
    EXPECT_EQ(weft.status, 2) << arguments;
    EXPECT_THAT(weft.err, testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace weft::test
