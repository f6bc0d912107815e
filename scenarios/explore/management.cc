#include "scenarios/explore/management.h"

#include <string>

#include "scenarios/explore/workloads/sa_workload.h"
#include "scenarios/explore/workloads/subnet_settings.h"

namespace weft::scenarios {
namespace {

constexpr const char* kEveryNotice =
    " lid_range_begin=0xffff is_generic=1 type=0xffff trap_number=0xffff producer_type=0xffffff "
    "qpn=1";
constexpr const char* kMayFail = " optional=1";

// Membership is a matter of several steps on one group, so a seed keeps mostly to one.
void OfferMemberships(Draft& draft, Repertoire& actions) {
  static constexpr std::initializer_list<const char*> kGroups = {
      "ff12:401b:ffff::ffff:ffff", "ff12::1", "ff12:401b:8010::ffff:ffff"};
  actions.Offer(30, [&draft, usual = draft.OneOf(kGroups)] {
    for (uint64_t left = draft.random().Between(1, 3); left > 0; --left) {
      const std::string rest = draft.Maybe(8, " mtu_selector=2 mtu=5");
      const std::string host = draft.AnyHost();
      const std::string membership =
          " mgid=" + (draft.random().Chance(1, 5) ? draft.OneOf(kGroups) : usual);
      const std::string state = " join_state=" + draft.OneOf({"1", "1", "1", "2", "2", "4", "0"});
      draft.Add(
          {draft.OneOf({"join ", "join ", "leave "}), host, membership, state, rest, kMayFail});
    }
  });
  actions.Offer(25, [&draft] {
    draft.Add({"send SubnAdmSet.InformInfo from=", draft.AnyHost(), " to=", draft.AnySmHost(),
               kEveryNotice, " subscribe=", draft.OneOf({"1", "1", "1", "0"}), kMayFail});
  });
}

}  // namespace

void ChooseSubnetSettings(Draft& draft) {
  std::string& settings = draft.subnet_settings();
  if (draft.random().Chance(1, 5)) AddUnequalDevices(draft);
  if (draft.random().Chance(1, 8)) {
    settings = AnyKeysAndTimes(draft);
    settings += AnySubnetOptions(draft);
    if (draft.random().Chance(1, 2)) settings += AnyPartitionRules(draft);
    return;
  }
  settings = draft.Maybe(8, " lmc=1");
  settings += draft.Maybe(8, " m_key=0x77");
  settings += draft.Maybe(8, " qos=1");
  if (draft.random().Chance(1, 8)) {
    absl::StrAppend(&settings,
                    " partition_rules=\"Default=0x7fff,ipoib: ALL=full; tenant=0x10,ipoib: ",
                    FormatGuid(draft.AnyHostPortGuid()), "=full;\"");
  }
}

void AddSmStart(Draft& draft) {
  draft.Add({"sm start on=", draft.random().Chance(1, 12) ? draft.NewSmSwitch() : draft.NewSmHost(),
             draft.Maybe(2, " priority=" + draft.NumberBetween(1, 3)), draft.Maybe(6, " window=1"),
             draft.Maybe(8, " routing=" + draft.OneOf({"updn", "minhop", "dor", "dfsssp"})),
             draft.Maybe(2, " recall_above=0"), draft.subnet_settings(), kMayFail});
}

void OfferManagement(Draft& draft, Repertoire& actions) {
  actions.Offer(25, [&draft] { AddSmStart(draft); });
  actions.Offer(20, [&draft] { draft.Add({"sm sweep on=", draft.AnySmHost(), kMayFail}); });
  // As the stock sminfo can: HANDOVER, ACKNOWLEDGE and DISCOVER.
  actions.Offer(10, [&draft] {
    draft.Add({"send SubnSet.SMInfo from=", draft.AnyHost(), " to=", draft.AnySmHost(),
               " mad.attribute_modifier=", draft.OneOf({"1", "1", "2", "5"}), kMayFail});
  });
  OfferMemberships(draft, actions);
  actions.Offer(10, [&draft] {
    draft.Add({"send SubnAdmGetTable.PathRecord from=", draft.AnyHost(), " to=", draft.AnySmHost(),
               " slid=", draft.NumberBetween(1, 4), " numb_path=1",
               draft.Maybe(3, " acknowledge=0"), kMayFail});
  });
  OfferSaRequests(draft, actions, 4);
}

}  // namespace weft::scenarios
