#include "scenarios/world/world.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "fabric/topology/load.h"

namespace weft::scenarios {
namespace {

using testing::ElementsAre;

// Writes down what is done to it.
class Diarist final : public hca_model::Actor {
 public:
  Diarist(std::string name, std::vector<std::string>& diary)
      : name_(std::move(name)), diary_(diary) {}
  ~Diarist() override { Note("killed"); }

  void Stop() override { Note("stopped"); }
  void Pause() override { Note("paused"); }
  void Resume() override { Note("resumed"); }

 private:
  void Note(const char* what) { diary_.push_back(absl::StrCat(name_, " ", what)); }

  const std::string name_;
  std::vector<std::string>& diary_;
};

class Actors : public testing::Test {
 protected:
  static constexpr NodeId kNode{0};

  Diarist& Start(const char* name, const hca_model::Actor* base = nullptr) {
    return world_.Start(kNode, std::make_unique<Diarist>(name, diary_), base);
  }

  std::vector<std::string> diary_;
  World world_{fabric::LoadFabric("pair").value(), 1, {}};
};

TEST_F(Actors, ThoseOnTopOfAnotherGoBeforeIt) {
  const Diarist& base = Start("base");
  Start("top", &Start("middle", &base));
  const Diarist& other = Start("other");
  world_.Kill(kNode, base);
  EXPECT_THAT(diary_, ElementsAre("top killed", "middle killed", "base killed"));
  EXPECT_EQ(world_.Find<Diarist>(kNode), &other);
}

TEST_F(Actors, HearOfAPauseAndAStop) {
  Start("a");
  world_.Pause(kNode);
  world_.Resume(kNode);
  world_.Resume(kNode);
  world_.StopAll();
  EXPECT_THAT(diary_, ElementsAre("a paused", "a resumed", "a stopped"));
}

TEST_F(Actors, LoseTheirPowerAndMayStartAgain) {
  Start("old");
  Start("young");
  world_.OnBoot([&](NodeId) { Start("again"); });
  world_.Reboot(kNode);
  EXPECT_THAT(diary_, ElementsAre("young killed", "old killed"));
  world_.PowerOff(kNode);
  EXPECT_EQ(diary_.back(), "again killed");
  EXPECT_EQ(world_.Find<Diarist>(kNode), nullptr);
}

}  // namespace
}  // namespace weft::scenarios
