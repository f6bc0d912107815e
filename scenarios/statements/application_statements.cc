// create, listen, connect, sidr, and the calls on an ID.
#include <algorithm>
#include <bit>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/statements/id_calls.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

constexpr uint64_t kLargestGroup = 2'000'000;

// The name after create, listen or connect, and the places where its IDs are.
struct Opening {
  IdSelector id;
  bool is_new = false;
  std::vector<Place> places;  // Of a new name; of an old one, what on= says, if it is given.
};

std::vector<Place> ReadPlaces(const Argument& argument, const Scope& scope) {
  if (!argument) return {};
  if (!argument.Is("*")) return {argument.EndPlace()};
  std::vector<Place> places;
  for (const NodeId node : scope.HostsWithCm()) places.push_back({node});
  return places;
}

void CheckHasCm(Arguments& arguments, NodeId node) {
  const Scope& scope = arguments.scope();
  const std::string name = QuotedIfNeeded(scope.node_names()[node]);
  if (scope.topology().node(node).is_switch()) {
    arguments.Fail(absl::StrCat(name, " is a switch, and only hosts run a CM"));
  } else if (scope.scripted(node)) {
    arguments.Fail(absl::StrCat(name, " is scripted, so it has no CM; speak for it with 'send'"));
  }
}

Opening ReadOpening(Arguments& arguments, bool may_exist, bool makes_group) {
  Scope& scope = arguments.scope();
  const Argument word = arguments.Word("a name for the ID");
  const std::string text = word.Text();
  const IdName* old = scope.FindId(text.substr(0, text.find('.')));
  const Argument on =
      old != nullptr && may_exist ? arguments.Option("on") : arguments.Required("on");
  Opening opening{.places = ReadPlaces(on, scope)};
  makes_group = makes_group || on.Is("*");
  const std::optional<NodeId> node =
      on && !on.Is("*") ? std::optional(opening.places[0].node) : std::nullopt;

  const bool differs = old != nullptr && (makes_group || (on && old->node != node));
  if (old != nullptr && may_exist && !(differs && old->made_by_failed_call)) {
    opening.id = word.LiveId();
    opening.id.root->made_by_failed_call &= static_cast<bool>(arguments.Option("fails"));
    if (differs) {
      arguments.Fail(absl::StrCat("'", text, "' was made on line ", old->line,
                                  ", and cannot move to another node or become a group"));
    }
    return opening;
  }
  for (const Place& place : opening.places) CheckHasCm(arguments, place.node);
  IdName* name =
      arguments.ValueOr(scope.DeclareId(text, arguments.line()), arguments.placeholder_id());
  name->node = node;
  name->is_group = name->has_members = makes_group;
  if (makes_group) name->group_size = opening.places.size();
  name->made_by_failed_call = static_cast<bool>(arguments.Option("fails"));
  opening.id = {.text = text, .root = name};
  opening.is_new = true;
  return opening;
}

// Makes the next ID of a new name.
absl::StatusOr<Application*> Open(Run& run, IdName& name, NodeId node) {
  if (!name.is_group) {
    WEFT_ASSIGN_OR_RETURN(name.bound, run.applications().Create(name.name, node));
    return name.bound;
  }
  if (name.bound == nullptr) name.bound = &run.applications().CreateGroup(name.name);
  return run.applications().Create("", node, name.bound);
}

void OpenAndCall(Run& run, const Opening& opening, NodeId node, const IdCall& call,
                 CallOutcomes& outcomes) {
  sim::EventQueue& queue = run.world().queue();
  const uint64_t line = queue.cause();
  const absl::StatusOr<Application*> made = Open(run, *opening.id.root, node);
  if (made.ok()) {
    outcomes.Add((*made)->name, call(**made));
  } else {
    outcomes.Add(run.formatter().NodeName(node), made.status());
  }
  // One member's call does not follow from another's.
  if (opening.id.root->is_group) queue.set_cause(line);
}

absl::Status OpenEach(Run& run, const Opening& opening, const IdCall& call) {
  if (!opening.is_new) return CallEach(opening.id, call);
  CallOutcomes outcomes(opening.id.text, /*is_group=*/opening.id.root->is_group);
  for (const Place& place : opening.places) OpenAndCall(run, opening, place.node, call, outcomes);
  return outcomes.status();
}

bool ReadIsAuto(Arguments& arguments, const char* key) {
  return arguments.Option(key).Choice({"auto", "manual"}) == 0;
}

// Those that both sides of a connection have.
Habits ReadHabits(Arguments& arguments) {
  return {.apr = ReadIsAuto(arguments, "apr"), .notify = ReadIsAuto(arguments, "notify")};
}

// Nothing, or a number of at most `bits`.
template <typename Number>
std::optional<Number> ReadOptional(Arguments& arguments, const char* key, unsigned bits) {
  const Argument option = arguments.Option(key);
  return option ? std::optional(Number(option.Number(bits))) : std::nullopt;
}

// Those that `connect` and `accept` share.
cm::QpChoices ReadQpChoices(Arguments& arguments) {
  return {
      .rnr_retry = static_cast<uint8_t>(arguments.Option("rnr_retry").Number(3, cm::kMaxQpRetries)),
      .ack_timeout = ReadOptional<uint8_t>(arguments, "ack_timeout", 5),
      .responder_resources = ReadOptional<uint8_t>(arguments, "responder_resources", 8),
      .initiator_depth = ReadOptional<uint8_t>(arguments, "initiator_depth", 8),
      .srq = arguments.Option("srq").Flag(),
      .flow_control = arguments.Option("flow_control").Flag(true)};
}

// The line gives it in bytes.
std::optional<ibv_mtu> ReadMtu(Arguments& arguments) {
  const std::optional<uint32_t> bytes = ReadOptional<uint32_t>(arguments, "mtu", 32);
  if (!bytes) return std::nullopt;
  if (std::has_single_bit(*bytes) && *bytes >= 256 && *bytes <= 4096) {
    return static_cast<ibv_mtu>(std::countr_zero(*bytes / 128));
  }
  arguments.Fail(absl::StrCat("mtu= takes 256, 512, 1024, 2048 or 4096, not ", *bytes));
  return std::nullopt;
}

Step ReadCreate(Arguments& arguments) {
  const Opening opening = ReadOpening(arguments, /*may_exist=*/false, /*makes_group=*/false);
  return [=](Run& run) {
    return OpenEach(run, opening, [](Application&) { return absl::OkStatus(); });
  };
}

Step ReadListen(Arguments& arguments) {
  const Opening opening = ReadOpening(arguments, /*may_exist=*/true, /*makes_group=*/false);
  opening.id.root->has_members = true;
  arguments.scope().AddRole(opening.id, IdRole::kListener);
  cm::ListenOptions options{.service = ServiceId(arguments.Required("service").Number(64))};
  options.service_mask = arguments.Option("service_mask").Number(64, options.service_mask);
  options.backlog = arguments.Option("backlog").Number(32, options.backlog);
  Habits habits = ReadHabits(arguments);
  habits.accept = ReadIsAuto(arguments, "accept");
  return [=](Run& run) {
    return OpenEach(run, opening, [&](Application& listener) {
      WEFT_RETURN_IF_ERROR(listener.endpoint->Listen(options));
      listener.Adopt(habits);
      return absl::OkStatus();
    });
  };
}

cm::Destination DestinationAt(Run& run, const Place& to) {
  if (const RealPeer* peer = run.cms().real_peer()) return peer->path();
  const fabric::Fabric& fabric = run.world().fabric();
  return fabric.port(PortOf(fabric, to)).gid();
}

struct Attempt {
  absl::Status Make(Run& run, Application& application, std::optional<PortNumber> port,
                    const Place& to) const {
    cm::ConnectOptions filled = options;
    filled.destination = DestinationAt(run, to);
    filled.private_data = private_data;
    filled.port = port;
    if (alternate_to) filled.alternate_path = {DestinationAt(run, *alternate_to), alternate_port};
    WEFT_RETURN_IF_ERROR(application.endpoint->Connect(filled));
    application.Adopt(habits);
    return absl::OkStatus();
  }

  cm::ConnectOptions options;  // What is the same for every ID of the line.
  std::vector<uint8_t> private_data;
  std::optional<Place> alternate_to;
  std::optional<PortNumber> alternate_port;
  Habits habits;
};

Attempt ReadAttempt(Arguments& arguments, bool datagram) {
  Attempt attempt{.options = {.service = ServiceId(arguments.Required("service").Number(64)),
                              .p_key = ReadOptional<PKey>(arguments, "p_key", 16),
                              .datagram = datagram},
                  .private_data = arguments.Option("private").Bytes()};
  attempt.options.sl = ReadOptional<uint8_t>(arguments, "sl", 4);
  if (datagram) return attempt;
  attempt.options.qp = ReadQpChoices(arguments);
  attempt.options.retry_count = arguments.Option("retry_count").Number(3, cm::kMaxQpRetries);
  attempt.options.mtu = ReadMtu(arguments);
  attempt.options.qpn = ReadOptional<Qpn>(arguments, "qpn", 24);
  attempt.options.starting_psn = ReadOptional<Psn>(arguments, "psn", 24);
  attempt.options.peer_to_peer = arguments.Option("peer").Flag();
  if (const Argument to = arguments.Option("alt_to")) attempt.alternate_to = to.EndPlace();
  attempt.alternate_port = ReadOptional<PortNumber>(arguments, "alt_port", 8);
  if (attempt.alternate_port && !attempt.alternate_to) arguments.Fail("alt_port= needs alt_to=");
  attempt.habits = ReadHabits(arguments);
  attempt.habits.confirm = ReadIsAuto(arguments, "confirm");
  return attempt;
}

size_t CountPairs(const std::vector<Place>& from, const std::vector<Place>& to, bool skips_self) {
  std::set<NodeId> sources;
  for (const Place& place : from) sources.insert(place.node);
  const auto is_source = [&](const Place& place) { return sources.contains(place.node); };
  return from.size() * to.size() - (skips_self ? std::ranges::count_if(to, is_source) : 0);
}

template <bool Datagram>
Step ReadConnect(Arguments& arguments) {
  const Argument count_option = arguments.Option("count");
  const uint64_t count = count_option.NumberBetween(1, kLargestGroup, 1);
  const Opening opening =
      ReadOpening(arguments, /*may_exist=*/true,
                  /*makes_group=*/count_option || arguments.Option("to").Is("*"));
  const Argument to = arguments.Required("to");
  const std::vector<Place> targets = ReadPlaces(to, arguments.scope());
  const bool skips_self = to.Is("*") || arguments.Option("on").Is("*");
  if (opening.places.size() * targets.size() * count > kLargestGroup) {
    arguments.Fail(absl::StrCat("one line may start at most ", kLargestGroup, " connections"));
  }
  arguments.scope().AddRole(opening.id, Datagram ? IdRole::kResolver : IdRole::kActive);
  if (opening.is_new && opening.id.root->is_group) {
    opening.id.root->group_size = CountPairs(opening.places, targets, skips_self) * count;
  }
  const Attempt attempt = ReadAttempt(arguments, Datagram);
  return [=](Run& run) -> absl::Status {
    if (!opening.is_new) {
      const auto port = opening.places.empty() ? std::nullopt : opening.places[0].port;
      return CallEach(opening.id,
                      [&](Application& old) { return attempt.Make(run, old, port, targets[0]); });
    }
    CallOutcomes outcomes(opening.id.text, /*is_group=*/opening.id.root->is_group);
    for (const Place& from : opening.places) {
      for (const Place& target : targets) {
        const IdCall connect = [&](Application& made) {
          return attempt.Make(run, made, from.port, target);
        };
        for (uint64_t i = 0; i < count && !(skips_self && from.node == target.node); ++i) {
          OpenAndCall(run, opening, from.node, connect, outcomes);
        }
      }
    }
    return outcomes.status();
  };
}

Step ReadAccept(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const auto qpn = ReadOptional<Qpn>(arguments, "qpn", 24);
  const auto psn = ReadOptional<Psn>(arguments, "psn", 24);
  const std::vector<uint8_t> data = arguments.Option("private").Bytes();
  const cm::QpChoices qp = ReadQpChoices(arguments);
  for (const char* key : {"retry_count", "sl", "mtu"}) {
    if (!arguments.Option(key)) continue;
    arguments.Fail(absl::StrCat("the REQ sets ", key, "= for both sides; give it to 'connect'"));
  }
  return OnId(id, [=](Application& on) { return on.endpoint->Accept({qpn, data, psn, qp}); });
}

Step ReadReject(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const cm::RejectReason reason =
      ReadOptional<cm::RejectReason>(arguments, "reason", 16).value_or(cm::RejectReason::kConsumer);
  const std::vector<uint8_t> data = arguments.Option("private").Bytes();
  return OnId(id, [=](Application& on) { return on.endpoint->Reject(reason, data); });
}

Step ReadMra(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const auto timeout = static_cast<uint8_t>(arguments.Required("timeout").Number(5));
  const std::vector<uint8_t> data = arguments.Option("private").Bytes();
  return OnId(id, [=](Application& on) { return on.endpoint->Mra(timeout, data); });
}

Step ReadConfirm(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const std::vector<uint8_t> data = arguments.Option("private").Bytes();
  return OnId(id, [=](Application& on) { return on.endpoint->Confirm(data); });
}

Step ReadLap(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const Place to = arguments.Required("to").EndPlace();
  const auto port = ReadOptional<PortNumber>(arguments, "port", 8);
  const std::vector<uint8_t> data = arguments.Option("private").Bytes();
  return [=](Run& run) {
    const cm::AlternatePath path{DestinationAt(run, to), port};
    return CallEach(id,
                    [&](Application& on) { return on.endpoint->ProposeAlternatePath(path, data); });
  };
}

Step ReadApr(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const auto status = static_cast<cm::AprStatus>(arguments.Option("status").Number(8));
  const std::vector<uint8_t> data = arguments.Option("private").Bytes();
  return OnId(id, [=](Application& on) { return on.endpoint->AnswerAlternatePath(status, data); });
}

Step ReadNotify(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const auto event = static_cast<cm::QpEvent>(
      arguments.Word("an event of the QP").Choice({"COMM_EST", "PATH_MIG"}));
  return OnId(id, [=](Application& on) { return on.endpoint->Notify(event); });
}

Step ReadRemoveDevice(Arguments& arguments) {
  const Argument on = arguments.Required("on");
  const NodeId node = on.Node();
  if (on) CheckHasCm(arguments, node);
  return [=](Run& run) {
    cm::Host* cm = run.cms().on(node);
    if (cm == nullptr) return absl::UnavailableError("the node is powered off");
    cm->manager().RemoveDevice();
    return absl::OkStatus();
  };
}

Step ReadDisconnect(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  const std::vector<uint8_t> data = arguments.Option("private").Bytes();
  return OnId(id, [=](Application& on) { return on.endpoint->Disconnect(data); });
}

Step ReadDestroy(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  if (id.path.empty()) id.root->destroyed_on_line = arguments.line();
  return OnId(id, [](Application& on) {
    on.Destroy();
    return absl::OkStatus();
  });
}

// `pause` and `resume` take an ID or a node.
template <bool Pauses>
Step ReadPauseOrResume(Arguments& arguments) {
  Scope& scope = arguments.scope();
  const Argument word = arguments.Word("an ID or a node");
  const std::string text = word.Text();
  const bool is_id = scope.FindId(text.substr(0, text.find('.'))) != nullptr;
  const bool is_node = scope.node_names().Lookup(text).has_value();
  if (is_id && is_node) {
    arguments.Fail(absl::StrCat("'", Printable(text), "' is both an ID and a node; rename the ID"));
  }
  if (is_id || (!is_node && !DidYouMean(text, scope.IdNames()).empty())) {
    return OnId(word.LiveId(), [](Application& on) {
      Pauses ? on.endpoint->HoldEvents() : on.endpoint->ReleaseEvents();
      return absl::OkStatus();
    });
  }
  return [node = word.Node()](Run& run) {
    if (!run.world().fabric().powered(node))
      return absl::UnavailableError("the node is powered off");
    Pauses ? run.world().Pause(node) : run.world().Resume(node);
    return absl::OkStatus();
  };
}

}  // namespace

std::vector<Verb> ApplicationVerbs() {
  constexpr Verb::Kind kCall = Verb::Kind::kCall;
  return {{"create", kCall, ReadCreate},
          {"listen", kCall, ReadListen},
          {"connect", kCall, ReadConnect<false>},
          {"sidr", kCall, ReadConnect<true>},
          {"accept", kCall, ReadAccept},
          {"reject", kCall, ReadReject},
          {"mra", kCall, ReadMra},
          {"confirm", kCall, ReadConfirm},
          {"lap", kCall, ReadLap},
          {"apr", kCall, ReadApr},
          {"notify", kCall, ReadNotify},
          {"remove device", kCall, ReadRemoveDevice},
          {"disconnect", kCall, ReadDisconnect},
          {"destroy", kCall, ReadDestroy},
          {"pause", kCall, ReadPauseOrResume<true>},
          {"resume", kCall, ReadPauseOrResume<false>}};
}

}  // namespace weft::scenarios
