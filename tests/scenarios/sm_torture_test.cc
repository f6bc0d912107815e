// Random trouble for one to three SMs. The runner's invariants judge what is left of the fabric.
#include <gtest/gtest.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "fabric/topology/load.h"
#include "sim/random.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/files.h"

namespace weft::scenarios {
namespace {

class Torturer {
 public:
  explicit Torturer(uint64_t seed) : random_(seed, "torture") {}

  std::string Scenario() && {
    const int switches = static_cast<int>(random_.Between(2, 4));
    topology_ = fabric::LoadFabric(absl::StrCat("ring:hosts=2,switches=", switches)).value();
    text_ = absl::StrCat("fabric ring hosts=2 switches=", switches, "\n");
    has_partitions_ = random_.Between(0, 1) == 0;
    settings_ = absl::StrCat(" lmc=", random_.Between(0, 1));
    absl::StrAppend(&settings_, " m_key=", random_.Between(0, 1));
    absl::StrAppend(&settings_, " qos=", random_.Between(0, 1));
    if (has_partitions_) {
      absl::StrAppend(&settings_, " partitions=\"",
                      test::SourcePath("scenarios/library/sm/tenants.conf"), "\"");
    }
    sms_ = random_.Between(1, 3);
    for (size_t host = 0; host < sms_; ++host) StartSm(host);
    for (int i = 0; i < 25; ++i) {
      Act();
      // From the gap between two SMPs to more than a takeover.
      absl::StrAppend(&text_, "sleep ", random_.Between(1, uint64_t{1} << random_.Between(4, 26)),
                      "us\n");
    }
    Mend();
    return std::move(text_);
  }

 private:
  void StartSm(size_t host) {
    absl::StrAppend(&text_, "sm start on=host", host, " priority=", random_.Between(0, 2),
                    settings_, "\n");
  }

  std::string AnySwitchPort() {
    const uint64_t number = random_.Between(0, topology_.switch_count() - 1);
    return absl::StrCat("switch", number, ":", random_.Between(1, 4));
  }

  void Act() {
    constexpr std::array kTypes = {"*.*", "SubnGetResp.*", "SubnSet.*", "SubnTrap.Notice",
                                   "*.SMInfo"};
    const size_t index = random_.Between(0, topology_.nodes().size() - 1);
    const std::string& node = topology_.nodes()[index].description;
    const std::string port = AnySwitchPort();
    const std::string fault =
        absl::StrFormat("%s count=200 optional=1", kTypes[random_.Between(0, kTypes.size() - 1)]);
    switch (random_.Between(0, 11)) {
      case 0:
        return absl::StrAppend(&text_, "link down ", port, "\n");
      case 1:
        return absl::StrAppend(&text_, "link down ", port, "\nlink up ", port, "\n");
      case 2:
        return absl::StrAppend(&text_, "recable ", port, " ", AnySwitchPort(), "\n");
      case 3:
        return absl::StrAppend(&text_, "mute ", node, "\n");
      case 4:
        return absl::StrAppend(&text_, "drop ", fault, " chance=50%\n");
      case 5:
        return absl::StrAppend(&text_, "delay ", fault, " chance=20% by=", random_.Between(1, 700),
                               "ms\n");
      case 6:
        return absl::StrAppend(&text_, "duplicate ", fault, "\n");
      case 7:
        return absl::StrAppend(&text_, "pause host", index % sms_, "\n");
      case 8:
        return absl::StrAppend(&text_, "resume host", index % sms_, "\nheal\n");
      default:
        absl::StrAppend(&text_, "reboot ", node, "\n");
        if (index < sms_) StartSm(index);
    }
  }

  // Half of the runs end with cables out. The others can also say what host3 must hold.
  void Mend() {
    if (random_.Between(0, 1) == 0) return;
    for (size_t number = 0; number < topology_.switch_count(); ++number) {
      for (int port = 1; port <= 4; ++port)
        absl::StrAppend(&text_, "link up switch", number, ":", port, "\n");
    }
    if (!has_partitions_ || text_.find("recable") != std::string::npos) return;
    for (size_t host = 0; host < sms_; ++host) absl::StrAppend(&text_, "resume host", host, "\n");
    absl::StrAppend(&text_, "heal\nsleep 120s\nexpect p_keys host3 is=0x7fff,0x20\n");
  }

  sim::Random random_;
  fabric::Topology topology_;
  std::string text_;
  std::string settings_;
  size_t sms_ = 0;
  bool has_partitions_ = false;
};

TEST(SmTortureTest, TheFabricConvergesAfterAnything) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    const std::string text = Torturer(seed).Scenario();
    ASSERT_EQ(FailureOfText(text), "") << "seed " << seed << "\n" << text;
  }
}

}  // namespace
}  // namespace weft::scenarios
