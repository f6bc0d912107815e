#include "scenarios/explore/generator.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "fabric/topology/generators.h"
#include "fabric/topology/load.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/explore/disturbances.h"
#include "scenarios/explore/draft.h"

namespace weft::scenarios {
namespace {

constexpr const char* kGeneratedFile = "explored.weft";
constexpr const char* kEveryNotice =
    " lid_range_begin=0xffff is_generic=1 type=0xffff trap_number=0xffff producer_type=0xffffff "
    "qpn=1";

// What applications and administrators do. Any call may fail, as a fault may have spoilt its
// ground.
class Workload {
 public:
  explicit Workload(Draft& draft) : draft_(draft), actions_(draft.random()) {
    OfferConnections();
    OfferManagement();
  }
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  void AddSettings() {
    Add({"hca on=*", draft_.Maybe(2, " qpn_reuse=immediate")});
    Add({"cm on=*", draft_.Maybe(2, " timewait_keys=keep"), draft_.Maybe(3, " retries=1"),
         draft_.Maybe(3, " response_timeout=14"), draft_.Maybe(4, " mra_on_duplicate=20")});
    subnet_settings_ = draft_.Maybe(8, " lmc=1");
    subnet_settings_ += draft_.Maybe(8, " m_key=0x77");
  }

  void AddSm() {
    Add({"sm start on=", draft_.AnyHost(),
         draft_.Maybe(2, " priority=" + draft_.NumberBetween(1, 3)), subnet_settings_});
  }

  void AddOne() { actions_.AddOne(); }

 private:
  struct Listener {
    std::string name;
    std::string host;
    std::string service;
    uint64_t requests = 0;
  };
  // The two ends of an attempt. The passive one is a guess: attempts may arrive in another order.
  struct End {
    std::string id;
    std::string host;
  };
  struct Attempt {
    End active;
    End passive;
    std::string service;
  };

  void Add(std::initializer_list<std::string> pieces) {
    draft_.Add({absl::StrJoin(pieces, ""), " optional=1"});
  }

  // Acts on either end of an attempt, mostly the last.
  void OfferOnEnd(uint64_t percent,
                  const std::function<void(const End& own, const End& peer)>& act) {
    actions_.Offer(percent, [this, act] {
      if (attempts_.empty()) return AddAttempt("connect");
      const Attempt attempt =
          draft_.random().Chance(1, 2) ? attempts_.back() : draft_.OneOf(attempts_);
      if (draft_.random().Chance(1, 2)) return act(attempt.active, attempt.passive);
      act(attempt.passive, attempt.active);
    });
  }

  void OfferCall(uint64_t percent, const char* verb, const char* rest = "") {
    OfferOnEnd(percent, [=, this](const End& own, const End&) { Add({verb, " ", own.id, rest}); });
  }

  void OfferConnections() {
    actions_.Offer(30, [this] { AddListener(); });
    actions_.Offer(90, [this] { AddAttempt("connect"); });
    actions_.Offer(20, [this] { AddAttempt("sidr"); });
    actions_.Offer(20, [this] {
      if (listeners_.empty()) return;
      Add({draft_.OneOf({"destroy ", "pause ", "resume "}), draft_.OneOf(listeners_).name});
    });
    actions_.Offer(30, [this] {
      if (attempts_.empty()) return;
      const Attempt& again = draft_.OneOf(attempts_);
      Add({"connect ", again.active.id, " to=", again.passive.host, " service=", again.service});
    });
    OfferCall(50, "accept");
    OfferCall(40, "confirm");
    OfferCall(25, "reject");
    OfferCall(30, "mra", " timeout=21");
    OfferCall(50, "disconnect");
    OfferCall(60, "destroy");
    OfferCall(10, "pause");
    OfferCall(10, "resume");
    OfferCall(10, "notify", " COMM_EST");
    OfferOnEnd(15, [this](const End& own, const End& peer) {
      Add({"lap ", own.id, " to=", peer.host});
    });
    OfferOnEnd(20, [this](const End& own, const End&) {
      Add({"post ", own.id, " bytes=", draft_.OneOf({"0", "100", "1000000"}),
           draft_.OneOf({"", " op=read", " op=send"})});
    });
    OfferCall(5, "receive", " bytes=1000000");
    OfferOnEnd(30, [this](const End& own, const End& peer) { AddStrayMessage(own, peer); });
  }

  void OfferManagement() {
    actions_.Offer(20, [this] { AddSm(); });
    actions_.Offer(15, [this] { Add({"sm sweep on=", draft_.AnyHost()}); });
    actions_.Offer(20, [this] {
      Add({draft_.OneOf({"join ", "join ", "leave "}), draft_.AnyHost(),
           " mgid=", draft_.OneOf({"ff12:401b:ffff::ffff:ffff", "ff12::1"}),
           " join_state=", draft_.OneOf({"1", "1", "2", "4"})});
    });
    actions_.Offer(20, [this] {
      Add({"send SubnAdmSet.InformInfo from=", draft_.AnyHost(), " to=", draft_.AnyHost(),
           kEveryNotice, " subscribe=", draft_.OneOf({"1", "1", "0"})});
    });
    actions_.Offer(10, [this] {
      Add({"send SubnAdmGetTable.PathRecord from=", draft_.AnyHost(), " to=", draft_.AnyHost(),
           " slid=", draft_.NumberBetween(1, 4), " numb_path=1",
           draft_.Maybe(3, " acknowledge=0")});
    });
  }

  void AddListener() {
    const Listener& listener =
        listeners_.emplace_back(Listener{absl::StrCat("server", listeners_.size()),
                                         draft_.AnyHost(), absl::StrCat(listeners_.size() + 1)});
    Add({"listen ", listener.name, " on=", listener.host, " service=", listener.service,
         draft_.Maybe(3, " accept=manual"), draft_.Maybe(6, " backlog=1")});
  }

  void AddAttempt(const std::string& verb) {
    if (listeners_.empty()) AddListener();
    Listener& listener = listeners_[draft_.random().Below(listeners_.size())];
    const Attempt& attempt = attempts_.emplace_back(
        Attempt{{absl::StrCat("client", attempts_.size()), draft_.AnyHost()},
                {absl::StrCat(listener.name, ".", listener.requests++), listener.host},
                listener.service});
    Add({verb, " ", attempt.active.id, " on=", attempt.active.host, " to=", listener.host,
         " service=", listener.service,
         draft_.Maybe(3, verb == "connect" ? " confirm=manual" : "")});
  }

  // A message that names a live ID at a moment when its peer would not send it.
  void AddStrayMessage(const End& own, const End& peer) {
    const std::string message = draft_.OneOf(
        {"REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP", "LAP", "APR"});
    const std::string ours = "=$" + own.id + ".comm_id";
    const std::string theirs = "=$" + peer.id + ".comm_id";
    std::string fields;
    if (absl::StartsWith(message, "SIDR")) {
      fields = " request_id" + (message == "SIDR_REP" ? ours : theirs);
    } else if (message == "REQ") {
      fields = " local_comm_id" + theirs;
    } else {
      fields = " remote_comm_id" + ours + draft_.Maybe(2, " local_comm_id" + theirs);
    }
    if (message == "DREQ" || message == "LAP") fields += " remote_qpn=$" + own.id + ".qpn";
    if (message == "REJ") fields += " reason=" + draft_.OneOf({"4", "10", "28"});
    if (message == "MRA") fields += " message_mraed=" + draft_.NumberBetween(0, 2);
    Add({"send ", message, " from=", peer.host, " to=", own.host, fields});
  }

  Draft& draft_;
  Repertoire actions_;
  std::string subnet_settings_;  // The SMs of one subnet must agree on these.
  std::vector<Listener> listeners_;
  std::vector<Attempt> attempts_;
};

absl::StatusOr<Plan> AnySmallFabric(uint64_t seed) {
  const std::vector<const char*> fabrics = {"pair",
                                            "pair",
                                            "star:hosts=2",
                                            "star:hosts=3",
                                            "star:hosts=3",
                                            "star:hosts=4",
                                            "star:hosts=2,ports=2",
                                            "ring:switches=3",
                                            "ring:switches=3",
                                            "ring:switches=5",
                                            "fattree:radix=2",
                                            "torus:dims=2x3"};
  return PlanOfFabric(fabrics[sim::Random(seed, "fabric").Below(fabrics.size())]);
}

}  // namespace

absl::StatusOr<Plan> PlanOfFabric(const std::string& fabric) {
  const std::vector<std::string> generators = fabric::GeneratorNames();
  const bool generated = std::find(generators.begin(), generators.end(),
                                   fabric.substr(0, fabric.find(':'))) != generators.end();
  // This words its errors for the command line.
  WEFT_ASSIGN_OR_RETURN(const fabric::Topology topology, fabric::LoadFabric(fabric));
  if (!topology.FirstCabledHostPort()) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(fabric), ": no host has a cable"));
  }
  const std::string line = generated
                               ? absl::StrReplaceAll(fabric, {{":", " "}, {",", " "}})
                               : "file path=" + Quoted(std::filesystem::absolute(fabric).string());
  WEFT_ASSIGN_OR_RETURN(const TextFile file,
                        TextFile::FromMemory(kGeneratedFile, "fabric " + line));
  return Plan::Parse(file);
}

absl::StatusOr<Plan> GenerateScenario(uint64_t seed, const Plan* fabric) {
  if (fabric == nullptr) {
    WEFT_ASSIGN_OR_RETURN(const Plan small, AnySmallFabric(seed));
    return GenerateScenario(seed, &small);
  }
  Draft draft(fabric->topology, seed);
  sim::Random& random = draft.random();
  Workload workload(draft);
  Disturbances disturbances(draft);
  draft.Add({std::string(absl::StripSuffix(fabric->text, "\n"))});
  workload.AddSettings();
  if (random.Chance(1, 4)) disturbances.AddOne();
  for (uint64_t sms = random.Chance(2, 3) ? 1 : random.Between(2, 3); sms > 0; --sms)
    workload.AddSm();
  draft.Add({"sleep ", random.Chance(1, 6) ? draft.AnyDuration() : "1s"});

  const uint64_t fault_percent = random.Between(5, 50);
  const uint64_t sleep_percent = random.Between(30, 90);
  for (uint64_t left = random.Between(5, 40); left > 0; --left) {
    random.Chance(fault_percent, 100) ? disturbances.AddOne() : workload.AddOne();
    if (random.Chance(sleep_percent, 100)) draft.Add({"sleep ", draft.AnyDuration()});
  }
  return draft.Finish(kGeneratedFile);
}

}  // namespace weft::scenarios
