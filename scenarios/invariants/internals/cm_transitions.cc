#include "scenarios/invariants/internals/cm_transitions.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_split.h"
#include "cm/protocol.h"
#include "mad/wire/cm_messages.h"

namespace weft::scenarios {
namespace {

constexpr std::array<absl::string_view, 9> kEventNames = {
    "CONNECT_REQUEST", "CONNECT_RESPONSE", "ESTABLISHED",      "REJECTED",         "UNREACHABLE",
    "DISCONNECTED",    "TIMEWAIT_EXIT",    "ALT_PATH_REQUEST", "ALT_PATH_RESPONSE"};

struct Row {
  const char* from;  // "-" stands for an ID that is being born.
  const char* triggers;
  const char* to;
  const char* events = "";  // Those that it may raise.
};

// Any state may also go to DESTROYED by "destroy", and to IDLE by "removal".
constexpr std::initializer_list<Row> kRows = {
    {"-", "create", "IDLE"},
    {"-", "REQ", "REQ_RCVD", "CONNECT_REQUEST"},
    {"-", "SIDR_REQ", "SIDR_REQ_RCVD", "CONNECT_REQUEST"},
    {"IDLE", "listen", "LISTEN"},
    {"IDLE", "connect", "REQ_SENT"},
    {"IDLE", "sidr", "SIDR_REQ_SENT"},

    {"REQ_SENT", "REQ", "REQ_RCVD"},  // The loser of a peer-to-peer connect.
    {"REQ_SENT", "MRA", "MRA_REQ_RCVD"},
    {"REQ_SENT MRA_REQ_RCVD", "REP", "REP_RCVD", "CONNECT_RESPONSE"},
    {"REP_RCVD", "mra REP", "MRA_REP_SENT"},
    {"REP_RCVD MRA_REP_SENT", "confirm", "ESTABLISHED", "ESTABLISHED"},

    {"REQ_RCVD", "mra REQ", "MRA_REQ_SENT"},
    {"REQ_RCVD MRA_REQ_SENT", "accept", "REP_SENT"},
    {"REP_SENT", "MRA", "MRA_REP_RCVD"},
    {"REP_SENT MRA_REP_RCVD", "RTU notify", "ESTABLISHED", "ESTABLISHED"},

    {"REQ_SENT REQ_RCVD MRA_REQ_SENT MRA_REQ_RCVD REP_RCVD MRA_REP_SENT", "reject", "IDLE"},
    {"REP_SENT MRA_REP_RCVD", "reject", "TIMEWAIT"},
    {"REQ_SENT REQ_RCVD MRA_REQ_SENT MRA_REQ_RCVD REP_SENT MRA_REP_RCVD", "REJ", "IDLE TIMEWAIT",
     "REJECTED"},
    {"REP_RCVD MRA_REP_SENT ESTABLISHED DREQ_SENT", "REJ", "TIMEWAIT", "REJECTED"},
    {"REQ_SENT MRA_REQ_RCVD REP_SENT MRA_REP_RCVD SIDR_REQ_SENT", "timeout", "IDLE", "UNREACHABLE"},

    // The DREQ for a stale connection is set off by the new REQ or REP.
    {"ESTABLISHED", "disconnect REQ REP", "DREQ_SENT", "DISCONNECTED"},
    {"ESTABLISHED REP_SENT MRA_REP_RCVD", "DREQ", "DREQ_RCVD", "DISCONNECTED"},
    {"DREQ_SENT", "DREQ", "DREQ_RCVD"},
    {"DREQ_SENT", "DREP timeout", "TIMEWAIT"},
    {"DREQ_RCVD", "DREP disconnect", "TIMEWAIT"},
    {"TIMEWAIT", "timewait", "IDLE", "TIMEWAIT_EXIT"},

    {"SIDR_REQ_SENT", "SIDR_REP", "IDLE", "ESTABLISHED UNREACHABLE"},
    {"SIDR_REQ_RCVD", "sidr", "IDLE"},
};

// The sub-state of ESTABLISHED, which starts as UNINIT.
constexpr std::initializer_list<Row> kLapRows = {
    {"UNINIT", "notify", "IDLE"},
    {"UNINIT IDLE", "lap", "LAP_SENT"},
    {"LAP_SENT", "MRA", "MRA_LAP_RCVD"},
    {"LAP_SENT MRA_LAP_RCVD", "APR timeout", "IDLE", "ALT_PATH_RESPONSE"},
    {"UNINIT IDLE", "LAP", "LAP_RCVD", "ALT_PATH_REQUEST"},
    {"LAP_RCVD", "mra LAP", "MRA_LAP_SENT"},
    {"LAP_RCVD MRA_LAP_SENT", "apr", "IDLE"},
};

using Transition = std::tuple<absl::string_view, absl::string_view, absl::string_view>;

size_t EventIndex(absl::string_view kind) {
  return std::find(kEventNames.begin(), kEventNames.end(), kind) - kEventNames.begin();
}

std::vector<absl::string_view> WordsOf(const char* text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

// From (from, trigger, to) to the events that it may raise.
using TransitionTable = absl::flat_hash_map<Transition, std::vector<size_t>>;

TransitionTable Tabulate(std::initializer_list<Row> rows) {
  TransitionTable legal;
  for (const Row& row : rows) {
    std::vector<size_t> events;
    for (const absl::string_view kind : WordsOf(row.events)) events.push_back(EventIndex(kind));
    for (const absl::string_view from : WordsOf(row.from)) {
      for (const absl::string_view trigger : WordsOf(row.triggers)) {
        for (const absl::string_view to : WordsOf(row.to)) {
          legal[{from == "-" ? "" : from, trigger, to}] = events;
        }
      }
    }
  }
  return legal;
}

const TransitionTable& LegalTransitions(mad::Subject subject) {
  static const auto& of_ids = *new TransitionTable(Tabulate(kRows));
  static const auto& of_laps = *new TransitionTable(Tabulate(kLapRows));
  return subject == mad::Subject::kCmId ? of_ids : of_laps;
}

// Whether `sent` is the REQ or REP with which the ID makes that transition.
bool IsItsOwn(const mad::Mad& sent, const mad::StateChanged& change) {
  const std::optional<cm::Message> message = cm::MessageOf(sent);
  return (message == cm::Message::kReq && change.trigger == "connect") ||
         (message == cm::Message::kRep && change.trigger == "accept");
}

}  // namespace

void CmTransitions::OnEvent(const mad::Event& event) {
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject == mad::Subject::kCmId) OnTransition(event, *change);
    if (change->subject == mad::Subject::kAltPath) OnLapTransition(event, *change);
  } else if (const auto* raised = std::get_if<mad::Raised>(&event.body)) {
    if (raised->subject == mad::Subject::kCmId) OnRaised(event, *raised);
  }
}

void CmTransitions::OnTransition(const mad::Event& event, const mad::StateChanged& change) {
  const std::pair key(event.node, change.number);
  Id& id = ids_[key];
  // A birth may meet the record of an ID that a reboot took.
  if (change.from.empty()) id = {};
  if (id.state != change.from) transitions_.Break(event, "an ID changed state with no transition");
  id.state = change.to;
  id.lap_state = "UNINIT";
  // Two CMs that share a misreading of the wire would still understand each other.
  if (const mad::Mad* sent = formatter_.recent_mads().Find(event.cause);
      sent != nullptr && IsItsOwn(*sent, change)) {
    comm_ids_.Judge(sent->Get(mad::kReq.local_comm_id) == CommId(change.number), event,
                    "a REQ or REP does not bear its comm ID in network byte order");
  }
  if (change.trigger == "destroy" && change.to == "DESTROYED") {
    ids_.erase(key);
    return;
  }
  if (change.trigger == "removal" && change.to == "IDLE") return;
  Follow(event, change, id);
}

void CmTransitions::OnLapTransition(const mad::Event& event, const mad::StateChanged& change) {
  Id& id = ids_[std::pair(event.node, change.number)];
  if (id.state != "ESTABLISHED")
    transitions_.Break(event, "a LAP state changed outside ESTABLISHED");
  if (id.lap_state != change.from)
    transitions_.Break(event, "an ID changed LAP state with no transition");
  id.lap_state = change.to;
  Follow(event, change, id);
}

void CmTransitions::Follow(const mad::Event& event, const mad::StateChanged& change, Id& id) {
  const TransitionTable& legal = LegalTransitions(change.subject);
  const auto rule = legal.find(Transition(change.from, change.trigger, change.to));
  if (rule == legal.end()) {
    transitions_.Break(event, "a CM transition is not in the table");
    return;
  }
  transitions_.Pass();
  for (const size_t kind : rule->second) ++id.owed[kind];
}

void CmTransitions::OnRaised(const mad::Event& event, const mad::Raised& raised) {
  const size_t kind = EventIndex(raised.kind);
  if (kind == kCountedEvents) return;
  // A request is raised on the listener, for the new ID.
  const uint64_t number = raised.kind == "CONNECT_REQUEST" ? raised.code : raised.number;
  const auto id = ids_.find(std::pair(event.node, number));
  if (id == ids_.end() || id->second.owed[kind] == 0) {
    events_.Break(event, "an event was raised twice, or with no transition behind it");
    return;
  }
  events_.Pass();
  --id->second.owed[kind];
}

}  // namespace weft::scenarios
