// Every message and every call in every state, against what Linux's CM does. The tables here are
// keyed by message and by call, and share nothing with the product's rules.
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "sim/random.h"
#include "tests/cm/rig.h"
#include "tests/support/status.h"

namespace weft::cm {
namespace {

constexpr const char* kSame = "";

struct Outcome {
  std::string stages;  // "ESTABLISHED" stands for all of its LAP states.
  std::string next = kSame;
  std::string sent;
  size_t events = 0;
};

const Outcome* FindOutcome(const std::vector<Outcome>& outcomes, const std::string& stage) {
  for (const Outcome& outcome : outcomes) {
    for (const absl::string_view listed : absl::StrSplit(outcome.stages, ' ')) {
      if (listed == stage || listed == "*" ||
          (listed == "ESTABLISHED" && absl::StartsWith(stage, listed))) {
        return &outcome;
      }
    }
  }
  return nullptr;
}

void ExpectOutcome(Rig& rig, const std::string& stage, const Outcome& expected) {
  EXPECT_EQ(rig.stage(), expected.next.empty() ? stage : expected.next);
  EXPECT_EQ(rig.TakeSent(), expected.sent);
  EXPECT_EQ(rig.events.size(), expected.events);
  EXPECT_EQ(rig.Drain(), Census{});
}

// The stages in which the ID has no peer, so that a message with both comm IDs is not for it.
constexpr const char* kPeerless = "IDLE LISTEN REQ_SENT MRA_REQ_RCVD SIDR_REQ_SENT";
constexpr const char* kEarlyPassive = "REQ_RCVD MRA_REQ_SENT REP_SENT MRA_REP_RCVD";
constexpr const char* kDataMayFlow =
    "REP_RCVD MRA_REP_SENT DREQ_SENT ESTABLISHED/UNINIT ESTABLISHED/LAP_SENT";

struct Stimulus {
  std::string name;
  Message message;
  std::vector<Outcome> outcomes;  // The first that lists a stage; in any other, a silent drop.
  void (*adjust)(mad::Mad&) = [](mad::Mad&) {};
};

std::vector<Stimulus> Stimuli() {
  return {
      {"REQ",
       Message::kReq,
       {{"LISTEN", kSame, "", 1},
        {"MRA_REQ_SENT", kSame, "MRA"},
        // The keys are gone in TIMEWAIT, so there too it is a new request.
        {"IDLE REQ_SENT MRA_REQ_RCVD TIMEWAIT SIDR_REQ_SENT SIDR_REQ_RCVD", kSame, "REJ8"}}},
      {"MRA of a REQ",
       Message::kMra,
       {{"REQ_SENT", "MRA_REQ_RCVD", "", 1}},
       [](mad::Mad& mad) { mad.Set(mad::kMra.message_mraed, 0); }},
      {"MRA of a REP",
       Message::kMra,
       {{"REP_SENT", "MRA_REP_RCVD", "", 1}},
       [](mad::Mad& mad) { mad.Set(mad::kMra.message_mraed, 1); }},
      {"MRA of a LAP",
       Message::kMra,
       {{"ESTABLISHED/LAP_SENT", "ESTABLISHED/MRA_LAP_RCVD", "", 1}},
       [](mad::Mad& mad) { mad.Set(mad::kMra.message_mraed, 2); }},
      {"MRA of a reserved kind",
       Message::kMra,
       {},
       [](mad::Mad& mad) { mad.Set(mad::kMra.message_mraed, 3); }},
      {"REJ 28",
       Message::kRej,
       {{"REQ_SENT MRA_REQ_RCVD", "IDLE", "", 1},
        {kEarlyPassive, "IDLE", "", 1},
        {kDataMayFlow, "TIMEWAIT", "", 1}}},
      {"REJ 10",
       Message::kRej,
       {{"REQ_SENT MRA_REQ_RCVD", "TIMEWAIT", "", 1},
        {kEarlyPassive, "TIMEWAIT", "", 1},
        {kDataMayFlow, "TIMEWAIT", "", 1}},
       [](mad::Mad& mad) { mad.Set(mad::kRej.reason, 10); }},
      {"REJ 4, found by its CA GUID",
       Message::kRej,
       {{kEarlyPassive, "IDLE", "", 1}, {kDataMayFlow, "TIMEWAIT", "", 1}},
       [](mad::Mad& mad) {
         mad.Set(mad::kRej.reason, 4).Set(mad::kRej.remote_comm_id, CommId(0));
         mad::WriteBits(&mad.bytes[36], 0, 64, kPeerGuid.value());
       }},
      {"REJ of a REQ, found by our comm ID alone",
       Message::kRej,
       {{"REQ_SENT MRA_REQ_RCVD", "IDLE", "", 1},
        {kEarlyPassive, "IDLE", "", 1},
        {kDataMayFlow, "TIMEWAIT", "", 1}},
       [](mad::Mad& mad) { mad.Set(mad::kRej.local_comm_id, CommId(9)); }},
      {"REJ from another ID",
       Message::kRej,
       {},
       [](mad::Mad& mad) {
         mad.Set(mad::kRej.message_rejected, 1).Set(mad::kRej.local_comm_id, CommId(9));
       }},
      {"REP",
       Message::kRep,
       {{"REQ_SENT MRA_REQ_RCVD", "REP_RCVD", "", 1},
        {"ESTABLISHED", kSame, "RTU"},
        {"MRA_REP_SENT", kSame, "MRA"}}},
      {"RTU", Message::kRtu, {{"REP_SENT MRA_REP_RCVD", "ESTABLISHED/UNINIT", "", 1}}},
      {"DREQ",
       Message::kDreq,
       {{"ESTABLISHED REP_SENT MRA_REP_RCVD DREQ_SENT", "DREQ_RCVD", "", 1},
        {"TIMEWAIT", kSame, "DREP"},
        {kPeerless, kSame, "DREP"}}},
      {"DREQ for another QP",
       Message::kDreq,
       {{kPeerless, kSame, "DREP"}},
       [](mad::Mad& mad) { mad.Set(mad::kDreq.remote_qpn, Qpn(0x41)); }},
      {"DREP", Message::kDrep, {{"DREQ_SENT DREQ_RCVD", "TIMEWAIT", "", 1}}},
      {"LAP",
       Message::kLap,
       {{"ESTABLISHED/UNINIT ESTABLISHED/IDLE", "ESTABLISHED/LAP_RCVD", "", 1},
        {"ESTABLISHED/MRA_LAP_SENT", kSame, "MRA"}}},
      {"LAP for a GID that we lack",
       Message::kLap,
       {{"ESTABLISHED/MRA_LAP_SENT", kSame, "MRA"}},
       [](mad::Mad& mad) {
         mad.Set(mad::kLap.alternate_remote_port_gid, Gid{1, Guid(1)});
       }},
      {"APR",
       Message::kApr,
       {{"ESTABLISHED/LAP_SENT ESTABLISHED/MRA_LAP_RCVD", "ESTABLISHED/IDLE", "", 1}}},
      {"SIDR_REQ",
       Message::kSidrReq,
       {{"LISTEN", kSame, "", 1}, {"SIDR_REQ_RCVD"}, {"*", kSame, "SIDR_REP1"}}},
      {"SIDR_REP", Message::kSidrRep, {{"SIDR_REQ_SENT", "IDLE", "", 1}}},
  };
}

TEST(StateTable, CoversEveryMessage) {
  std::set<Message> covered;
  for (const Stimulus& stimulus : Stimuli()) covered.insert(stimulus.message);
  EXPECT_EQ(covered.size(), kMessageCount);
}

TEST(StateTable, EveryMessageInEveryState) {
  for (const Stimulus& stimulus : Stimuli()) {
    for (const std::string& stage : AllStages()) {
      SCOPED_TRACE(stimulus.name + " in " + stage);
      Rig rig;
      rig.Reach(stage);
      mad::Mad mad = rig.FromPeer(stimulus.message);
      stimulus.adjust(mad);
      rig.Deliver(mad);
      const Outcome* listed = FindOutcome(stimulus.outcomes, stage);
      const Outcome expected = listed != nullptr ? *listed : Outcome{};
      const bool dropped = expected.sent.empty() && expected.events == 0;
      EXPECT_EQ(rig.manager->counters().dropped, dropped ? 1 : 0);
      ExpectOutcome(rig, stage, expected);
    }
  }
}

struct CallRule {
  std::string name;
  size_t private_bytes;           // Zero if the call sends nothing.
  std::vector<Outcome> outcomes;  // In any other stage the call fails.
};

std::vector<CallRule> CallRules() {
  return {
      {"listen", 0, {{"IDLE", "LISTEN"}}},
      {"req", 92, {{"IDLE", "REQ_SENT", "REQ"}}},
      {"rep", 196, {{"REQ_RCVD MRA_REQ_SENT", "REP_SENT", "REP"}}},
      {"rtu", 224, {{"REP_RCVD MRA_REP_SENT", "ESTABLISHED/UNINIT", "RTU"}}},
      {"rej",
       148,
       {{"REQ_SENT MRA_REQ_RCVD REQ_RCVD MRA_REQ_SENT REP_RCVD MRA_REP_SENT", "IDLE", "REJ28"},
        {"REP_SENT MRA_REP_RCVD", "TIMEWAIT", "REJ28"}}},
      {"mra",
       222,
       {{"REQ_RCVD", "MRA_REQ_SENT", "MRA"},
        {"REP_RCVD", "MRA_REP_SENT", "MRA"},
        {"ESTABLISHED/LAP_RCVD", "ESTABLISHED/MRA_LAP_SENT", "MRA"}}},
      {"dreq", 220, {{"ESTABLISHED", "DREQ_SENT", "DREQ"}}},
      {"drep", 224, {{"DREQ_RCVD", "TIMEWAIT", "DREP"}}},
      {"lap", 168, {{"ESTABLISHED/UNINIT ESTABLISHED/IDLE", "ESTABLISHED/LAP_SENT", "LAP"}}},
      {"apr", 148, {{"ESTABLISHED/LAP_RCVD ESTABLISHED/MRA_LAP_SENT", "ESTABLISHED/IDLE", "APR"}}},
      {"sidr_req", 216, {{"IDLE", "SIDR_REQ_SENT", "SIDR_REQ"}}},
      {"sidr_rep", 136, {{"SIDR_REQ_RCVD", "IDLE", "SIDR_REP0"}}},
      {"comm_est", 0, {{"REP_SENT MRA_REP_RCVD", "ESTABLISHED/UNINIT", "", 1}}},
      {"path_mig", 0, {{"ESTABLISHED/IDLE"}}},  // The one stage with an alternate path.
  };
}

// Neither too much private data nor a Transport's error may leave a trace.
void ExpectFailuresChangeNothing(Rig& rig, const CallRule& call) {
  const Census before = rig.manager->census();
  EXPECT_THAT(rig.Call(call.name, std::vector<uint8_t>(call.private_bytes + 1)),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "private data"));
  if (call.name != "drep") {
    rig.port.FailSends(absl::InternalError("no memory"));
    EXPECT_EQ(rig.Call(call.name), absl::InternalError("no memory"));
  }
  EXPECT_TRUE(rig.env.events().empty());
  EXPECT_EQ(rig.manager->census(), before);
}

TEST(StateTable, EveryCallInEveryState) {
  for (const CallRule& call : CallRules()) {
    for (const std::string& stage : AllStages()) {
      SCOPED_TRACE(call.name + " in " + stage);
      Rig rig;
      rig.Reach(stage);
      const Outcome* allowed = FindOutcome(call.outcomes, stage);
      if (allowed == nullptr) {
        const bool late = call.name == "comm_est" && rig.id->state() == State::kEstablished;
        EXPECT_EQ(rig.Call(call.name).code(),
                  late ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kFailedPrecondition);
        ExpectOutcome(rig, stage, {});
        continue;
      }
      if (call.private_bytes > 0) ExpectFailuresChangeNothing(rig, call);
      const std::vector<uint8_t> data(call.private_bytes, 0xab);
      ASSERT_OK(rig.Call(call.name, data));
      if (!data.empty()) {
        EXPECT_EQ(PrivateDataOf(rig.port.sent().at(0).mad), mad::ByteSpan(data));
      }
      ExpectOutcome(rig, stage, *allowed);
    }
  }
}

TEST(StateTable, DestroyInEveryState) {
  const std::vector<Outcome> farewells = {{"REQ_SENT MRA_REQ_RCVD", kSame, "REJ4"},
                                          {kEarlyPassive, kSame, "REJ28"},
                                          {"REP_RCVD MRA_REP_SENT", kSame, "REJ28"},
                                          {"ESTABLISHED", kSame, "DREQ"},
                                          {"DREQ_RCVD", kSame, "DREP"},
                                          {"SIDR_REQ_RCVD", kSame, "SIDR_REP2"},
                                          {"*"}};
  const std::vector<Outcome> timewait = {
      {"REP_SENT MRA_REP_RCVD ESTABLISHED DREQ_SENT DREQ_RCVD TIMEWAIT"}};
  for (const std::string& stage : AllStages()) {
    SCOPED_TRACE(stage);
    Rig rig;
    rig.Reach(stage);
    rig.id->Destroy();
    const size_t records = FindOutcome(timewait, stage) != nullptr ? 1 : 0;
    EXPECT_EQ(rig.manager->census(), Census{.timewait_records = records});
    for (const CallRule& call : CallRules()) {
      EXPECT_EQ(rig.Call(call.name).code(), absl::StatusCode::kFailedPrecondition) << call.name;
    }
    rig.env.RunUntilIdle();
    ExpectOutcome(rig, stage, {stage, "DESTROYED", FindOutcome(farewells, stage)->sent});
  }
}

TEST(StateTable, DeletionIsSilentInEveryState) {
  for (const std::string& stage : AllStages()) {
    SCOPED_TRACE(stage);
    Rig rig;
    rig.Reach(stage);
    rig.id.reset();
    rig.manager.reset();
    EXPECT_EQ(rig.TakeSent(), "");
    EXPECT_TRUE(rig.env.events().empty());
    EXPECT_EQ(rig.env.pending_timers(), 0);
  }
}

TEST(StateTable, DeviceRemovalInEveryState) {
  for (const std::string& stage : AllStages()) {
    SCOPED_TRACE(stage);
    Rig rig;
    ASSERT_OK(rig.manager->SetOptions({.timewait_keys = TimewaitKeys::kKeep}));
    rig.Reach(stage);
    rig.port.NotifyPortChange(mad::PortChange::kRemoved);
    rig.second_port.NotifyPortChange(mad::PortChange::kRemoved);
    rig.Deliver(rig.FromPeer(Message::kReq));
    EXPECT_THAT(rig.events, testing::ElementsAre(IdEvent::Kind::kDeviceRemoval));
    EXPECT_EQ(rig.env.pending_timers(), 0);
    EXPECT_EQ(rig.manager->census(), Census{.ids = 1});
    EXPECT_EQ(rig.Call("req").code(), absl::StatusCode::kUnavailable);
    ExpectOutcome(rig, stage, {stage, "IDLE", "", 1});
  }
}

mad::Mad MutatedMessage(const Rig& rig, sim::Random& random) {
  mad::Mad mad = rig.FromPeer(static_cast<Message>(random.Below(kMessageCount)));
  if (random.Below(8) == 0) {
    // All is noise but the header and the comm IDs.
    for (size_t at = 32; at < mad.bytes.size(); ++at) mad.bytes[at] = random.Below(256);
  }
  for (uint64_t changes = random.Below(4); changes > 0; --changes) {
    mad.bytes[random.Below(164)] = random.Below(256);
  }
  return mad;
}

// A check that fires aborts the test, and an entry that is lost shows in the census.
TEST(StateTable, SurvivesRandomMessagesAndCalls) {
  const std::vector<CallRule> calls = CallRules();
  for (uint64_t seed = 0; seed < 20 * AllStages().size(); ++seed) {
    SCOPED_TRACE(seed);
    sim::Random random(seed);
    Rig rig;
    rig.Reach(AllStages()[seed % AllStages().size()]);
    rig.others.push_back(rig.manager->CreateId(rig));
    rig.others.back()->Listen({.service = kService}).IgnoreError();
    for (int step = 0; step < 60; ++step) {
      ASSERT_OK(rig.manager->SetOptions(
          {.retries = 1,
           .timewait_keys = static_cast<TimewaitKeys>(random.Below(2)),
           .mra_on_duplicate = random.Below(2) == 0 ? std::nullopt : std::optional<uint8_t>(9)}));
      if (random.Below(10) == 0) rig.port.FailSends(absl::InternalError("no memory"));
      rig.Deliver(MutatedMessage(rig, random));
      rig.Call(calls[random.Below(calls.size())].name).IgnoreError();
      if (random.Below(8) == 0) rig.env.Advance(std::chrono::seconds(random.Below(8)));
      if (random.Below(8) == 0) std::swap(rig.id, rig.others[random.Below(rig.others.size())]);
      if (random.Below(30) == 0) rig.id->Destroy();
    }
    ASSERT_EQ(rig.Drain(), Census{});
  }
}

}  // namespace
}  // namespace weft::cm
