#include "scenarios/explore/generator.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "mad/support/status_macros.h"
#include "scenarios/explore/disturbances.h"
#include "scenarios/explore/draft.h"
#include "scenarios/explore/management.h"

namespace weft::scenarios {
namespace {

constexpr const char* kGeneratedFile = "explored.weft";

// What applications do, mixed with management. Any call may fail, as a fault may have spoilt its
// ground.
class Workload {
 public:
  explicit Workload(Draft& draft) : draft_(draft), actions_(draft.random()) {
    OfferConnections();
    OfferManagement(draft, actions_);
  }
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  void AddSettings() {
    Add({"hca on=*", draft_.Maybe(2, " qpn_reuse=immediate")});
    Add({"cm on=*", draft_.Maybe(2, " timewait_keys=keep"), draft_.Maybe(3, " retries=1"),
         draft_.Maybe(3, " response_timeout=14"), draft_.Maybe(4, " mra_on_duplicate=20")});
    ChooseSubnetSettings(draft_);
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
    actions_.Offer(10, [this] { AddPeers(); });
    OfferCall(50, "accept");
    OfferCall(40, "confirm");
    OfferCall(25, "reject");
    OfferCall(30, "mra", " timeout=21");
    OfferCall(50, "disconnect");
    OfferCall(60, "destroy");
    OfferCall(10, "pause");
    OfferCall(10, "resume");
    OfferCall(10, "notify", " COMM_EST");
    if (draft_.hosts_have_two_ports()) OfferCall(70, "notify", " PATH_MIG");
    OfferOnEnd(15, [this](const End& own, const End& peer) {
      Add({"lap ", own.id, " to=", peer.host});
    });
    OfferOnEnd(20, [this](const End& own, const End&) {
      Add({"post ", own.id, " bytes=", draft_.OneOf({"0", "100", "1000000"}),
           draft_.OneOf({"", " op=read", " op=send"})});
    });
    OfferCall(5, "receive", " bytes=1000000");
    OfferOnEnd(30, [this](const End& own, const End& peer) { AddStrayMessage(own, peer); });
    OfferOnEnd(5, [this](const End&, const End& peer) {
      if (listeners_.empty()) return;
      const Listener& listener = draft_.OneOf(listeners_);
      AddStrayMessage({listener.name, listener.host}, peer);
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
    const bool has_alternate = verb == "connect" && draft_.hosts_have_two_ports();
    Add({verb, " ", attempt.active.id, " on=", attempt.active.host, " to=", listener.host,
         " service=", listener.service, draft_.Maybe(3, verb == "connect" ? " confirm=manual" : ""),
         draft_.Maybe(2, has_alternate ? " alt_port=2 alt_to=" + listener.host + ":2" : "")});
  }

  void AddPeers() {
    const std::string name = absl::StrCat("peer", attempts_.size());
    const Attempt& attempt = attempts_.emplace_back(
        Attempt{{name + "a", draft_.AnyHost()}, {name + "b", draft_.AnyHost()}, "0x99"});
    for (const auto& [own, other] :
         {std::pair(attempt.active, attempt.passive), std::pair(attempt.passive, attempt.active)}) {
      Add({"connect ", own.id, " on=", own.host, " to=", other.host, " service=", attempt.service,
           " peer=1"});
    }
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
                                            "ring:switches=2,hosts=2",
                                            "ring:switches=4,hosts=2",
                                            "fattree:radix=2",
                                            "torus:dims=2x3"};
  return Plan::OfFabric(fabrics[sim::Random(seed, "fabric").Below(fabrics.size())]);
}

}  // namespace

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
    AddSmStart(draft);
  const uint64_t aimed_percent = random.Chance(1, 3) ? random.Between(10, 40) : 0;
  if (random.Chance(aimed_percent, 50)) disturbances.AddAimed();
  draft.Add({"sleep ", random.Chance(1, 6) ? draft.AnyDuration() : "1s"});

  const uint64_t fault_percent = random.Between(5, 50);
  const uint64_t sleep_percent = random.Between(30, 90);
  for (uint64_t left = random.Between(5, 40); left > 0; --left) {
    random.Chance(fault_percent, 100) ? disturbances.AddOne() : workload.AddOne();
    if (random.Chance(aimed_percent, 100)) disturbances.AddAimed();
    if (random.Chance(sleep_percent, 100)) draft.Add({"sleep ", draft.AnyDuration()});
  }
  return draft.Finish(kGeneratedFile, *fabric);
}

}  // namespace weft::scenarios
