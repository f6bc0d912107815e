// Asking the SA as an application does, and seeing whom a multicast group's packets reach.
#include <infiniband/umad_sa_mcm.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "fabric/multicast.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/wire/common_attributes.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/statements/statements.h"
#include "scenarios/world/sa_user.h"
#include "scenarios/world/sa_users.h"

namespace weft::scenarios {
namespace {

using mad::kMcMemberRecord;

// Writes `fields` into `request`, and adds them to its component mask unless they set that too.
mad::Mad WithComponents(mad::Mad request, const std::vector<mad::FieldValue>& fields) {
  uint64_t components = request.Get(mad::kSa.component_mask);
  for (const mad::FieldValue& value : fields) components |= value.field.component;
  request.Set(mad::kSa.component_mask, components);
  for (const mad::FieldValue& value : fields) value.WriteTo(request);
  return request;
}

absl::Status AskSaFrom(Run& run, fabric::PortRef port, const mad::Mad& request) {
  WEFT_ASSIGN_OR_RETURN(SaUser* const user, SaUserAt(run.world(), port));
  if (user->has_room()) {
    run.judge().management().WatchSaCall(port,
                                         [&](auto tell) { user->Ask(request, std::move(tell)); });
  } else {
    user->Ask(request);
  }
  return absl::OkStatus();
}

Step ReadQuery(Arguments& arguments) {
  const mad::MadType type = ReadMadType(arguments);
  const Place on = arguments.Required("on").EndPlace();
  const mad::Mad blank = type.Blank().value_or(mad::Mad());
  if (blank.mgmt_class() != mad::MgmtClass::kSubnAdm || blank.is_response()) {
    arguments.Fail("query takes a request to the SA, such as SubnAdmGetTable.NodeRecord");
  }
  return [on, request = WithComponents(blank, arguments.Fields(type))](Run& run) {
    return AskSaFrom(run, PortOf(run.world().fabric(), on), request);
  };
}

Step ReadSubscription(Arguments& arguments, bool subscribes) {
  using mad::kInformInfo;
  const Place on = arguments.Word("a node").EndPlace();
  mad::InformInfo every_notice;
  every_notice.Set(kInformInfo.subscribe, subscribes ? 1 : 0)
      .Set(kInformInfo.is_generic, 1)
      .Set(kInformInfo.lid_range_begin, kPermissiveLid)
      .Set(kInformInfo.type, UINT16_MAX)
      .Set(kInformInfo.trap_number, UINT16_MAX)
      .Set(kInformInfo.qpn, kGsiQpn)
      .Set(kInformInfo.producer_type, 0xffffff);
  const mad::Mad blank = mad::SaClient::MakeSaRequest(mad::Method::kSet, every_notice, 0);
  return [on, request = WithComponents(blank, arguments.Fields(mad::MadType::Of(blank)))](
             Run& run) -> absl::Status {
    const fabric::PortRef port = PortOf(run.world().fabric(), on);
    WEFT_ASSIGN_OR_RETURN(SaUser* const user, SaUserAt(run.world(), port));
    WEFT_RETURN_IF_ERROR(user->TakeReports());
    return AskSaFrom(run, port, request);
  };
}

Step ReadSubscribe(Arguments& arguments) { return ReadSubscription(arguments, true); }
Step ReadUnsubscribe(Arguments& arguments) { return ReadSubscription(arguments, false); }

Gid ReadMgid(const Argument& argument) {
  const mad::FieldValue value = argument.Field(kMcMemberRecord.mgid);
  return value.bytes.size() == sizeof(Gid) ? mad::ReadGid(value.bytes.data()) : Gid();
}

// The MGIDs of IPoIB hold their partition's key.
PKey PKeyOfGroup(const Gid& mgid) {
  return IsIpGroup(mgid) ? PKey(static_cast<uint16_t>(mgid.prefix >> 16)) : kDefaultPKey;
}

Step ReadMembershipChange(Arguments& arguments, mad::Method method) {
  constexpr QKey kIpoibQKey(0x0b1b);
  const Place on = arguments.Word("a node").EndPlace();
  const Gid mgid = ReadMgid(arguments.Required("mgid"));
  mad::McMemberRecord record;
  record.Set(kMcMemberRecord.mgid, mgid)
      .Set(kMcMemberRecord.join_state, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
  uint64_t components = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
                        UMAD_SA_MCM_COMP_MASK_JOIN_STATE;
  if (method == mad::Method::kSet) {
    record.Set(kMcMemberRecord.q_key, kIpoibQKey).Set(kMcMemberRecord.p_key, PKeyOfGroup(mgid));
    components |= UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_PKEY |
                  UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL |
                  UMAD_SA_MCM_COMP_MASK_TCLASS;
  }
  const mad::Mad request = mad::SaClient::MakeSaRequest(method, record, components);
  return [=, fields = arguments.Fields(mad::MadType::Of(request))](Run& run) {
    const fabric::PortRef port = PortOf(run.world().fabric(), on);
    const Gid gid = run.world().fabric().port(port).gid();
    mad::Mad own = request;
    own.set_payload(mad::McMemberRecord(record).Set(kMcMemberRecord.port_gid, gid));
    return AskSaFrom(run, port, WithComponents(own, fields));
  };
}

Step ReadJoin(Arguments& arguments) { return ReadMembershipChange(arguments, mad::Method::kSet); }
Step ReadLeave(Arguments& arguments) {
  return ReadMembershipChange(arguments, mad::Method::kDelete);
}

struct ReachExpectation {
  // Nothing if it holds now.
  std::optional<std::string> Problem(World& world) const;

  Place from;
  Gid mgid;  // Unless there is an MLID.
  std::optional<Lid> mlid;
  PKey p_key;
  std::multiset<NodeId> receivers;
};

std::string ListOfNodes(const World& world, const std::multiset<NodeId>& nodes) {
  if (nodes.empty()) return "none";
  return absl::StrJoin(nodes, ",", [&](std::string* out, NodeId node) {
    out->append(QuotedIfNeeded(world.names()[node]));
  });
}

// Whether a join or leave is still on its way to the tables, which then show an earlier state.
bool AreGroupsChanging(World& world) {
  if (std::ranges::any_of(AllSaUsers(world), &SaUser::is_changing_groups)) return true;
  for (const auto& [port, claim] : world.fabric().sm_claims()) {
    const hca_model::Host* host = world.booted_host(port.node);
    if (host != nullptr && !host->paused() && host->awaits_smp(port.port)) return true;
  }
  // What is due in this very instant may be the SM's next write.
  return world.queue().NextTime() == world.queue().now();
}

// Whether the group has ended, and its MLID now stands for another.
bool HasPassedToAnotherGroup(const World& world, Lid mlid, const Gid& mgid) {
  std::set<Gid> holders;
  for (const SaUser* user : AllSaUsers(world)) {
    for (const Gid& holder : user->GroupsWith(mlid)) holders.insert(holder);
  }
  return !holders.empty() && !holders.contains(mgid);
}

std::optional<std::string> ReachExpectation::Problem(World& world) const {
  const fabric::PortRef port = PortOf(world.fabric(), from);
  const absl::StatusOr<SaUser*> user = SaUserAt(world, port);
  const std::optional<Lid> lid = mlid || !user.ok() ? mlid : (*user)->MlidOf(mgid);
  if (!lid) return "no 'join' has told the sender that group's MLID";
  if (!mlid && HasPassedToAnotherGroup(world, *lid, mgid)) {
    if (receivers.empty()) return std::nullopt;
    return "the group has ended, and another has its MLID";
  }
  const fabric::MulticastReach reach = fabric::TraceMulticast(world.fabric(), port, *lid, p_key);
  std::multiset<NodeId> reached;
  for (const auto& arrival : reach.arrivals) reached.insert(arrival.port.node);
  if (reached == receivers && !reach.loops) return std::nullopt;
  return absl::StrCat("it reaches ", ListOfNodes(world, reached),
                      reach.loops ? ", and the tables hold a loop" : "");
}

Step ReadExpectMulticast(Arguments& arguments) {
  static constexpr const char* kNoMlid = "mlid= must be from 0xc000 to 0xfffe";
  ReachExpectation expected{.from = arguments.Required("from").EndPlace()};
  const Argument mgid = arguments.Option("mgid");
  const Argument mlid = arguments.Option("mlid");
  if (!mgid == !mlid) arguments.Fail("expect multicast needs either mgid= or mlid=");
  if (mgid) expected.mgid = ReadMgid(mgid);
  if (mlid) expected.mlid = Lid(mlid.Number(16));
  // While the scenario is checked, a $reference stands for 0.
  if (expected.mlid > Lid(0) && !IsMulticast(*expected.mlid)) arguments.Fail(kNoMlid);
  expected.p_key = PKey(arguments.Option("p_key").Number(16, PKeyOfGroup(expected.mgid).value()));
  if (const Argument reaches = arguments.Required("reaches"); reaches && !reaches.Is("none")) {
    const std::string list = reaches.Text();
    for (const absl::string_view name : absl::StrSplit(list, ',')) {
      expected.receivers.insert(
          arguments.ValueOr(arguments.scope().node_names().Find(name), NodeId()));
    }
  }
  return [expected, window = ReadWindow(arguments)](Run& run) {
    // No table forwards such a LID, so `reaches=none` could not fail.
    if (expected.mlid == Lid(0)) return Failure(kNoMlid);
    World& world = run.world();
    const std::string wanted =
        absl::StrCat("a multicast from ", QuotedIfNeeded(world.names()[expected.from.node]),
                     " to reach ", ListOfNodes(world, expected.receivers));
    const bool is_about_now = window.within == Duration::zero();
    return AwaitCondition(
        run, window, wanted,
        [&] { return (is_about_now || !AreGroupsChanging(world)) && !expected.Problem(world); },
        [&] {
          return expected.Problem(world).value_or("a join, a leave or a sweep is still under way");
        });
  };
}

}  // namespace

std::vector<Verb> SaVerbs() {
  return {{"join", Verb::Kind::kCall, ReadJoin},
          {"leave", Verb::Kind::kCall, ReadLeave},
          {"subscribe", Verb::Kind::kCall, ReadSubscribe},
          {"unsubscribe", Verb::Kind::kCall, ReadUnsubscribe},
          {"query", Verb::Kind::kCall, ReadQuery},
          {"expect multicast", Verb::Kind::kWait, ReadExpectMulticast}};
}

}  // namespace weft::scenarios
