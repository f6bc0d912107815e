#include "scenarios/hardware/roles.h"

#include <array>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cm/protocol.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/language/scenario.pb.h"

namespace weft::scenarios {
namespace {

// What decides who plays a statement.
enum class Casting : uint8_t {
  kAnyone,
  kSmStart,
  kSubnetUp,
  kSetting,     // on=
  kOpening,     // on=, or an ID that exists.
  kCall,        // Its ID.
  kScript,      // Its node.
  kOutgoing,    // A MATCH, which must be of our own MADs.
  kSeenMad,     // A MATCH of either side's.
  kSeenOfId,    // Its ID, which must be ours.
  kSeenOnNode,  // on=, which must be us.
};

// A statement that is not listed is refused.
constexpr auto kCastings = std::to_array<std::pair<absl::string_view, Casting>>({
    {"sleep", Casting::kAnyone},
    {"mark", Casting::kAnyone},
    {"heal", Casting::kAnyone},
    {"sm start", Casting::kSmStart},
    {"expect subnet up", Casting::kSubnetUp},
    {"cm", Casting::kSetting},
    {"create", Casting::kOpening},
    {"listen", Casting::kOpening},
    {"connect", Casting::kOpening},
    {"accept", Casting::kCall},
    {"reject", Casting::kCall},
    {"mra", Casting::kCall},
    {"confirm", Casting::kCall},
    {"disconnect", Casting::kCall},
    {"destroy", Casting::kCall},
    {"pause", Casting::kCall},
    {"resume", Casting::kCall},
    {"script", Casting::kScript},
    {"send", Casting::kOutgoing},
    {"drop", Casting::kOutgoing},
    {"duplicate", Casting::kOutgoing},
    {"delay", Casting::kOutgoing},
    {"rewrite", Casting::kOutgoing},
    {"expect mad", Casting::kSeenMad},
    {"expect no mad", Casting::kSeenMad},
    {"expect count mad", Casting::kSeenMad},
    {"expect state", Casting::kSeenOfId},
    {"expect event", Casting::kSeenOfId},
    {"expect no event", Casting::kSeenOfId},
    {"expect count event", Casting::kSeenOfId},
    {"expect stale", Casting::kSeenOnNode},
    {"expect no stale", Casting::kSeenOnNode},
    {"expect count stale", Casting::kSeenOnNode},
});

// A statement that the Plan has found to be well formed.
struct CastLine {
  explicit CastLine(const proto::Statement& source) : statement(source) {
    for (int next = 0; next < statement.words_size() && !casting; ++next) {
      absl::StrAppend(&verb, next == 0 ? "" : " ",
                      absl::AsciiStrToLower(statement.words(next).text()));
      for (const auto& [name, kind] : kCastings) {
        if (name == verb) casting = kind;
      }
      subject = next + 1 < statement.words_size() ? statement.words(next + 1).text() : "";
    }
  }

  std::optional<std::string> Option(absl::string_view key) const {
    for (const proto::Option& option : statement.options()) {
      if (absl::EqualsIgnoreCase(option.key(), key)) return option.value().text();
    }
    return std::nullopt;
  }

  const proto::Statement& statement;
  std::string verb;  // All its words, if there is no casting.
  std::optional<Casting> casting;
  std::string subject;  // The word after the verb.
};

std::string RootName(absl::string_view name) { return std::string(name.substr(0, name.find('.'))); }

absl::Status Refusal(absl::string_view cause) { return absl::InvalidArgumentError(cause); }

// The word that names the node which a port plays by default.
std::optional<std::string> DefaultLocalNode(const proto::Scenario& scenario) {
  for (const absl::string_view verb : {"script", "connect", "send", "listen"}) {
    for (const proto::Statement& statement : scenario.statements()) {
      const CastLine line(statement);
      if (line.verb != verb) continue;
      if (verb == "script") return line.subject;
      std::optional<std::string> node = line.Option(verb == "send" ? "from" : "on");
      if (node && *node != "*") return node;
    }
  }
  return std::nullopt;
}

class Caster {
 public:
  Caster(const Plan& plan, const RoleOptions& options)
      : topology_(plan.topology), names_(topology_), options_(options) {}

  absl::Status ChooseLocal(absl::string_view place) {
    WEFT_ASSIGN_OR_RETURN(local_, HostAt(place));
    return absl::OkStatus();
  }

  std::optional<NodeId> local() const { return local_; }
  std::optional<NodeId> peer() const { return peer_; }

  absl::StatusOr<Role> Cast(const CastLine& line) {
    if (!line.casting) {
      return Refusal(absl::StrCat("'", Printable(line.verb), "' needs the simulator"));
    }
    WEFT_ASSIGN_OR_RETURN(const Role role, RoleOf(line));
    if (role != Role::kOurs) {
      if (line.Option("fails")) return Refusal("fails= cannot be checked on another machine");
      return role;
    }
    if (line.casting == Casting::kOpening && (line.Option("alt_to") || line.Option("p_key"))) {
      return Refusal("a run on hardware has one path to the peer, in the port's own partition");
    }
    if (line.Option("qpn") && line.casting != Casting::kOutgoing &&
        line.casting != Casting::kSeenMad && !options_.may_choose_qpns) {
      return Refusal("an adapter chooses its own QPNs; with --no-verbs, qpn= can");
    }
    for (const proto::Option& option : line.statement.options()) {
      WEFT_RETURN_IF_ERROR(CheckReference(option.value()));
    }
    return role;
  }

 private:
  absl::StatusOr<Role> RoleOf(const CastLine& line) {
    switch (*line.casting) {
      case Casting::kAnyone:
        return Role::kOurs;
      case Casting::kSmStart:
        return Role::kSubnets;
      case Casting::kSubnetUp:
        return Role::kSubnetUp;
      case Casting::kSetting:
        return SideAt(line.Option("on").value_or(""));
      case Casting::kOpening:
        return Open(line);
      case Casting::kCall:
        return SideOfId(line.subject);
      case Casting::kScript:
        return OnlyOurs(SideAt(line.subject), "only the node that this port plays can be scripted");
      case Casting::kOutgoing:
      case Casting::kSeenMad:
        return Match(line);
      case Casting::kSeenOfId:
        if (const auto born = line.Option("as")) ids_[*born] = Role::kOurs;
        return OnlyOurs(SideOfId(line.subject), "the peer's IDs cannot be seen; expect its MADs");
      case Casting::kSeenOnNode:
        return OnlyOurs(line.Option("on") ? SideAt(*line.Option("on")) : Role::kPeers,
                        "the peer's CM cannot be seen; name this port's node with on=");
    }
    return Role::kOurs;
  }

  absl::StatusOr<Role> OnlyOurs(const absl::StatusOr<Role>& side, absl::string_view cause) const {
    if (!side.ok() || *side == Role::kOurs) return side;
    return Refusal(absl::StrCat(cause, " (this port plays ", Name(*local_), "; see --on)"));
  }

  absl::StatusOr<Role> Open(const CastLine& line) {
    const std::optional<std::string> on = line.Option("on");
    WEFT_ASSIGN_OR_RETURN(const Role side, on ? SideAt(*on) : SideOfId(line.subject));
    ids_[RootName(line.subject)] = side;
    if (const std::optional<std::string> to = line.Option("to")) {
      WEFT_ASSIGN_OR_RETURN(const Role target, SideAt(*to));
      if (target == side) return Refusal("a connection must join this port and the peer");
    }
    return side;
  }

  absl::StatusOr<Role> Match(const CastLine& line) {
    WEFT_ASSIGN_OR_RETURN(const mad::MadType type, mad::MadType::Parse(line.subject));
    if (const std::optional<mad::Mad> blank = type.Blank(); !blank || !cm::MessageOf(*blank)) {
      return Refusal("only CM messages can be sent, faulted or seen, each by its name");
    }
    std::set<Role> senders;
    if (const std::optional<std::string> from = line.Option("from")) {
      WEFT_ASSIGN_OR_RETURN(const Role side, SideAt(*from));
      senders.insert(side);
    }
    if (const std::optional<std::string> to = line.Option("to")) {
      WEFT_ASSIGN_OR_RETURN(const Role side, SideAt(*to));
      senders.insert(side == Role::kOurs ? Role::kPeers : Role::kOurs);
    }
    if (senders.size() > 1) return Refusal("a MAD must pass between this port and the peer");
    if (line.casting == Casting::kSeenMad) return Role::kOurs;
    return OnlyOurs(senders.empty() ? Role::kPeers : *senders.begin(),
                    absl::StrCat("'", line.verb, "' needs from= to be this port's node"));
  }

  absl::Status CheckReference(const proto::Value& value) {
    if (value.quoted() || !absl::StartsWith(value.text(), "$")) return absl::OkStatus();
    const std::string reference = value.text().substr(1);
    const size_t last_dot = reference.rfind('.');
    const std::string owner = reference.substr(0, last_dot);
    bool known = true;
    if (const auto id = ids_.find(RootName(owner)); id != ids_.end()) {
      known = id->second == Role::kOurs;
    } else if (names_.Lookup(owner)) {
      WEFT_ASSIGN_OR_RETURN(const Role side, SideAt(owner));
      known = side == Role::kOurs || !absl::EndsWithIgnoreCase(reference, "guid");
    }
    if (known) return absl::OkStatus();
    return Refusal(absl::StrCat("'", Printable(value.text()),
                                "' is known only to the peer; take it from a MAD with as="));
  }

  absl::StatusOr<Role> SideOfId(absl::string_view id) const {
    const auto found = ids_.find(RootName(id));
    if (found == ids_.end()) return Refusal("this needs the simulator, unless it names an ID");
    return found->second;
  }

  // The first other host that a line names is the peer.
  absl::StatusOr<Role> SideAt(absl::string_view place) {
    WEFT_ASSIGN_OR_RETURN(const NodeId node, HostAt(place));
    if (!local_) local_ = node;
    if (node == local_) return Role::kOurs;
    if (!peer_) peer_ = node;
    if (node == peer_) return Role::kPeers;
    return Refusal(absl::StrCat("this port plays ", Name(*local_), " and the peer is ",
                                Name(*peer_), ", so nothing plays ", Name(node)));
  }

  // NODE or NODE:PORT.
  absl::StatusOr<NodeId> HostAt(absl::string_view place) const {
    if (place == "*") return Refusal("'*' stands for more hosts than this port and its peer");
    absl::StatusOr<NodeId> node = names_.Find(place);
    if (!node.ok()) node = names_.Find(place.substr(0, place.rfind(':')));
    if (!node.ok()) return Refusal(node.status().message());
    if (topology_.node(*node).is_switch()) return Refusal(Name(*node) + " is not a host");
    return node;
  }

  std::string Name(NodeId node) const { return QuotedIfNeeded(names_[node]); }

  const fabric::Topology& topology_;
  const fabric::NodeNames names_;
  const RoleOptions& options_;
  std::optional<NodeId> local_;
  std::optional<NodeId> peer_;
  std::map<std::string, Role> ids_;
};

}  // namespace

absl::StatusOr<Roles> Roles::Assign(const Plan& plan, const RoleOptions& options) {
  Caster caster(plan, options);
  if (!options.local.empty()) {
    if (const absl::Status chosen = caster.ChooseLocal(options.local); !chosen.ok()) {
      return Refusal(absl::StrCat(Printable(plan.file), ": --on: ", chosen.message()));
    }
  } else if (const std::optional<std::string> place = DefaultLocalNode(*plan.scenario)) {
    caster.ChooseLocal(*place).IgnoreError();  // Its own line is refused below.
  }
  Roles roles;
  for (const proto::Statement& statement : plan.scenario->statements()) {
    if (!Plan::Runs(statement)) continue;
    const absl::StatusOr<Role> role = caster.Cast(CastLine(statement));
    if (!role.ok()) {
      return LineError(plan.file, static_cast<int>(statement.line()),
                       absl::StrCat("hardware cannot do this: ", role.status().message()));
    }
    roles.by_line[statement.line()] = *role;
  }
  if (!caster.peer()) {
    return LineError(plan.file, 1, "on hardware a scenario needs two hosts: this port and a peer");
  }
  roles.local = *caster.local();
  roles.peer = *caster.peer();
  return roles;
}

}  // namespace weft::scenarios
