#include "scenarios/explore/workloads/cm_workload.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

namespace weft::scenarios {

CmWorkload::CmWorkload(Draft& draft, Repertoire& actions)
    : draft_(draft),
      actions_(actions),
      options_(draft),
      strike_percent_(20 * draft.random().Below(3)) {
  actions_.Offer(30, [this] { AddListener(draft_.Maybe(3, " accept=manual")); });
  actions_.Offer(90, [this] {
    Listener& listener = AnyListener();
    AddAttempt("connect", listener, draft_.Maybe(3, " confirm=manual"));
  });
  actions_.Offer(20, [this] { AddAttempt("sidr", AnyListener(), ""); });
  actions_.Offer(20, [this] {
    Add({draft_.OneOf({"destroy ", "pause ", "resume "}), AnyListener().end.id});
  });
  actions_.Offer(30, [this] {
    if (attempts_.empty()) return;
    const Attempt& again = draft_.OneOf(attempts_);
    Add({"connect ", again.active.id, " to=", again.passive.host, " service=", again.service,
         options_.OfConnect()});
  });
  actions_.Offer(15, [this] { AddPeers(); });
  actions_.Offer(10, [this] { AddUnusualPaths(); });
  actions_.Offer(10, [this] { AddCmSettings(draft_.AnyHost()); });
  actions_.Offer(30, [this] { AddHandshake(); });
  actions_.Offer(10, [this] { AddSidr(); });
  actions_.Offer(20, [this] { AddTeardown(AddConnection()); });
  actions_.Offer(draft_.hosts_have_two_ports() ? 60 : 10, [this] {
    const Attempt attempt = AddConnection();
    draft_.random().Chance(1, 2) ? AddLap(attempt.active, attempt.passive)
                                 : AddLap(attempt.passive, attempt.active);
  });
  OfferCalls();
}

void CmWorkload::OfferCalls() {
  const auto none = [] { return ""; };
  OfferCall(50, "accept", [this] { return options_.OfAccept(); });
  OfferCall(40, "confirm", [this] { return options_.PrivateData(224); });
  OfferCall(25, "reject", [this] { return options_.OfReject(); });
  OfferCall(30, "mra", [this] { return options_.OfMra(); });
  OfferCall(15, "apr", [this] { return options_.OfApr(); });
  OfferCall(50, "disconnect", [this] { return options_.PrivateData(220); });
  OfferCall(60, "destroy", none);
  OfferCall(10, "pause", none);
  OfferCall(10, "resume", none);
  OfferCall(5, "listen", [this] { return " service=" + draft_.OneOf({"1", "0x77"}); });
  OfferCall(10, "notify", [] { return " COMM_EST"; });
  OfferCall(draft_.hosts_have_two_ports() ? 70 : 10, "notify", [] { return " PATH_MIG"; });
  OfferOnEnd(15, [this](const End& own, const End& peer) { AddLap(own, peer); });
  OfferOnEnd(30, [this](const End& own, const End& peer) { AddStrayMessage(own, peer); });
  OfferOnEnd(5, [this](const End&, const End& peer) { AddStrayMessage(AnyListener().end, peer); });
}

void CmWorkload::Add(std::initializer_list<std::string> pieces) {
  draft_.Add({absl::StrJoin(pieces, ""), " optional=1"});
}

void CmWorkload::AddSettings() {
  Add({"hca on=*", draft_.Maybe(2, " qpn_reuse=immediate")});
  AddCmSettings("*");
  if (draft_.random().Chance(1, 3)) AddCmSettings(draft_.AnyHost());
}

void CmWorkload::AddCmSettings(const std::string& host) {
  Add({"cm on=", host,
       draft_.Maybe(2, " timewait_keys=" + draft_.OneOf({"keep", "keep", "release"})),
       draft_.Maybe(3, " retries=" + draft_.OneOf({"0", "1", "1", "2", "15"})),
       draft_.Maybe(3, " response_timeout=" + draft_.OneOf({"0", "14", "14", "17", "31"})),
       draft_.Maybe(4, " mra_on_duplicate=" + draft_.OneOf({"0", "20", "20", "31"}))});
}

void CmWorkload::OfferOnEnd(uint64_t percent, const Act& act) {
  actions_.Offer(percent, [this, act] {
    if (attempts_.empty()) AddAttempt("connect", AnyListener(), "");
    const Attempt attempt =
        draft_.random().Chance(1, 2) ? attempts_.back() : draft_.OneOf(attempts_);
    draft_.random().Chance(1, 2) ? act(attempt.active, attempt.passive)
                                 : act(attempt.passive, attempt.active);
  });
}

void CmWorkload::OfferCall(uint64_t percent, const char* verb,
                           const std::function<std::string()>& options) {
  OfferOnEnd(percent, [=, this](const End& own, const End&) {
    Add({verb, " ", own.id, options()});
  });
}

void CmWorkload::MayStrike(const char* type) {
  if (!draft_.random().Chance(strike_percent_, 100)) return;
  const std::string verb =
      draft_.OneOf({"drop ", "drop ", "drop ", "duplicate ", "delay ", "refuse "});
  Add({verb, type, verb == "delay " ? " by=" + draft_.AnyDuration() : "",
       draft_.OneOf({"", "", "", " count=2", " count=3", " count=16", " skip=1"})});
}

// A mask makes a listener serve two services, or overlap with its neighbour.
CmWorkload::Listener& CmWorkload::AddListener(const std::string& options) {
  const size_t index = listeners_.size();
  Listener& listener = listeners_.emplace_back(
      Listener{{absl::StrCat("server", index), draft_.AnyHost()}, absl::StrCat(index + 1)});
  const bool has_mask = draft_.random().Chance(1, 8);
  Add({"listen ", listener.end.id, " on=", listener.end.host,
       " service=", absl::StrCat((index + 1) ^ (has_mask ? 1 : 0)),
       has_mask ? " service_mask=" + draft_.OneOf({"0xfffffffffffffffe", "0xfe", "0xfc"}) : "",
       options, options_.OfListen()});
  return listener;
}

CmWorkload::Listener& CmWorkload::AnyListener() {
  if (listeners_.empty()) return AddListener(draft_.Maybe(3, " accept=manual"));
  return listeners_[draft_.random().Below(listeners_.size())];
}

CmWorkload::Attempt CmWorkload::AddAttempt(const std::string& verb, Listener& listener,
                                           const std::string& options) {
  Attempt attempt{{absl::StrCat("client", attempts_.size()), draft_.AnyHost()},
                  {absl::StrCat(listener.end.id, ".", listener.requests++), listener.end.host},
                  listener.service};
  std::string alternate;
  if (verb == "connect" && draft_.hosts_have_two_ports()) {
    if (draft_.random().Chance(2, 3)) alternate = " alt_port=2 alt_to=" + listener.end.host + ":2";
  } else if (verb == "connect" && draft_.random().Chance(1, 10)) {
    alternate = " alt_to=" + listener.end.host + draft_.Maybe(4, " alt_port=2");
  }
  Add({verb, " ", attempt.active.id, " on=", attempt.active.host, " to=", listener.end.host,
       " service=", listener.service, options, alternate,
       verb == "connect" ? options_.OfConnect() : options_.OfSidr()});
  attempts_.push_back(attempt);
  return attempt;
}

CmWorkload::Attempt CmWorkload::AddConnection() {
  const bool is_manual = draft_.random().Chance(1, 2);
  Listener& listener = AddListener(is_manual ? " accept=manual" : "");
  Attempt attempt = AddAttempt("connect", listener, "");
  draft_.Add({"sleep 1ms"});
  if (!is_manual) return attempt;
  Add({"accept ", attempt.passive.id, options_.OfAccept()});
  draft_.Add({"sleep 1ms"});
  return attempt;
}

void CmWorkload::AddPeers() {
  const std::string name = absl::StrCat("peer", attempts_.size());
  const Attempt attempt{{name + "a", draft_.AnyHost()}, {name + "b", draft_.AnyHost()}, "0x99"};
  attempts_.push_back(attempt);
  MayStrike("REP");
  for (const auto& [own, other] :
       {std::pair(attempt.active, attempt.passive), std::pair(attempt.passive, attempt.active)}) {
    Add({"connect ", own.id, " on=", own.host, " to=", other.host, " service=", attempt.service,
         " peer=1", options_.OfConnect()});
    if (draft_.random().Chance(1, 2)) AddWait();
  }
}

// A message that names a live ID at a moment when its peer would not send it.
void CmWorkload::AddStrayMessage(const End& own, const End& peer) {
  const std::string message = draft_.OneOf(
      {"REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP", "LAP", "APR"});
  const std::string ours = "=$" + own.id + ".comm_id";
  const std::string theirs = "=$" + peer.id + ".comm_id";
  std::string fields;
  if (absl::StartsWith(message, "SIDR")) {
    fields = " request_id" + (message == "SIDR_REP" ? ours : theirs);
  } else if (message == "REQ") {
    fields = draft_.Maybe(2, " local_comm_id" + theirs);
  } else {
    fields =
        " remote_comm_id" + ours + (draft_.random().Chance(2, 3) ? " local_comm_id" + theirs : "");
  }
  if (message == "REQ" || message == "REP")
    fields += draft_.Maybe(2, " local_qpn=$" + peer.id + ".qpn");
  if (message == "REQ") {
    fields += draft_.OneOf({"", "", " transport_service_type=1", " path_packet_payload_mtu=0",
                            " path_packet_payload_mtu=6", " partition_key=0x8033",
                            " alternate_local_port_lid=1", " primary_local_port_lid=0xffff",
                            " primary_local_ack_timeout=0", " responder_resources=255"});
  }
  if (message == "REQ" || message == "SIDR_REQ") fields += " service_id=" + AnyListener().service;
  if (message == "REP")
    fields += " target_ack_delay=" + draft_.OneOf({"0", "18", "20", "21", "31"});
  if (message == "DREQ" || message == "LAP") fields += " remote_qpn=$" + own.id + ".qpn";
  if (message == "REJ") {
    fields += " reason=" + draft_.OneOf({"4", "8", "10", "28"});
    fields += " message_rejected=" + draft_.NumberBetween(0, 2);
  }
  if (message == "MRA") fields += " message_mraed=" + draft_.NumberBetween(0, 2);
  Add({"send ", message, " from=", peer.host, " to=", own.host, fields});
}

// As from another SA, or for a peer in another subnet.
void CmWorkload::AddUnusualPaths() {
  Add({"rewrite SubnAdmGetResp.PathRecord count=4 set.hop_limit=",
       draft_.OneOf({"0", "1", "2", "64"}), " set.tclass=", draft_.NumberBetween(0, 255),
       " set.flow_label=", draft_.NumberBetween(0, 0xfffff),
       " set.packet_life_time=", draft_.OneOf({"0", "12", "13", "14", "15", "16", "30", "31"}),
       draft_.Maybe(3, " set.sl=3")});
}

// Mostly long enough for an answer, and else for a retry or a timewait to end.
void CmWorkload::AddWait() {
  draft_.Add({"sleep ", draft_.OneOf({"1ms", "1ms", "1ms", "1ms", "1s", "3s", "7s", "15s"})});
}

// The application may first ask for time, and may refuse or go away.
void CmWorkload::AddAnswer(const End& end, const char* verb, const std::string& options) {
  if (draft_.random().Chance(1, 3)) {
    MayStrike("MRA");
    Add({"mra ", end.id, options_.OfMra()});
    AddWait();
  }
  const uint64_t choice = draft_.random().Below(8);
  if (choice == 0) Add({"reject ", end.id, options_.OfReject()});
  if (choice == 1) Add({"destroy ", end.id});
  if (choice > 1) Add({verb, " ", end.id, options});
  AddWait();
}

void CmWorkload::AddHandshake() {
  for (const char* type : {"REQ", "REP", "RTU"}) MayStrike(type);
  const Attempt attempt = AddAttempt("connect", AddListener(" accept=manual"), " confirm=manual");
  AddWait();
  AddAnswer(attempt.passive, "accept", options_.OfAccept());
  AddAnswer(attempt.active, "confirm", options_.PrivateData(224));
  if (draft_.random().Chance(1, 3)) AddTeardown(attempt);
}

void CmWorkload::AddSidr() {
  for (const char* type : {"SIDR_REQ", "SIDR_REP"}) MayStrike(type);
  const Attempt attempt = AddAttempt("sidr", AddListener(" accept=manual"), "");
  AddWait();
  AddAnswer(attempt.passive, "accept", options_.OfAccept());
}

void CmWorkload::AddLap(const End& own, const End& peer) {
  for (const char* type : {"LAP", "APR"}) MayStrike(type);
  const std::string port = draft_.hosts_have_two_ports() ? draft_.OneOf({"1", "2"}) : "";
  Add({"lap ", own.id, " to=", peer.host, port.empty() ? "" : ":" + port + " port=" + port,
       options_.PrivateData(168)});
  if (draft_.random().Chance(1, 6)) return;
  AddWait();
  AddAnswer(peer, "apr", options_.OfApr());
  for (const End& end : {own, peer}) {
    if (draft_.random().Chance(1, 3)) Add({"notify ", end.id, " PATH_MIG"});
  }
}

// The same QP may then connect again, inside the peer's timewait or after it.
void CmWorkload::AddTeardown(const Attempt& attempt) {
  for (const char* type : {"DREQ", "DREP"}) MayStrike(type);
  for (const End& end : {attempt.active, attempt.passive}) {
    if (draft_.random().Chance(2, 3)) Add({"disconnect ", end.id, options_.PrivateData(220)});
    if (draft_.random().Chance(1, 2)) AddWait();
  }
  if (draft_.random().Chance(1, 2)) return;
  Add({"connect ", attempt.active.id, " to=", attempt.passive.host, " service=", attempt.service,
       options_.OfConnect()});
}

}  // namespace weft::scenarios
