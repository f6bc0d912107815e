#include "scenarios/explore/workloads/sa_workload.h"

#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace weft::scenarios {
namespace {

// Each public function adds a few lines. Values come from small sets, so that requests meet.
class SaClients {
 public:
  explicit SaClients(Draft& draft) : draft_(draft) {
    for (std::string& group : usual_groups_) group = AnyMgid();
  }

  void Paths() {
    const bool is_get = OneIn(3);
    const std::string source = PathEnd("s");
    const std::string target = OneIn(8) ? " dgid=" + UsualGroup() : PathEnd("d");
    Query({is_get ? "Get" : "GetTable", ".PathRecord", source, target, PathTerms(),
           Maybe(5, " service_id=" + draft_.NumberBetween(5, 7)),
           (source.empty() && target.empty()) || OneIn(4)
               ? " numb_path=" + OneOf({"0", "1", "1", "3"})
               : ""});
  }

  void MultiPaths() {
    const uint64_t sources = draft_.random().Between(OneIn(10) ? 0 : 1, 2);
    const uint64_t targets = draft_.random().Between(1, 3);
    std::string gids;
    for (uint64_t i = 0; i < sources + targets; ++i) {
      absl::StrAppendFormat(&gids, "fe80000000000000%016x",
                            OneIn(30) ? 1 : draft_.AnyHostPortGuid().value());
    }
    Query({"GetMulti.MultiPathRecord", absl::StrFormat(" sgid_count=%d gids=hex:%s", sources, gids),
           OneIn(15) ? "" : absl::StrCat(" dgid_count=", targets), PathTerms(),
           Maybe(2, " numb_path=" + draft_.NumberBetween(0, 7)),
           Maybe(4, " service_id_8_msb=0 service_id_56_lsb=" + draft_.NumberBetween(5, 6))});
  }

  void Records() {
    struct Kind {
      const char* name;
      const char* lid;
      std::vector<std::string> components;
    };
    static const auto& kinds = *new std::vector<Kind>{
        {"NodeRecord", "lid", {" node_type=1", " node_type=2", " num_ports=1"}},
        {"PortInfoRecord",
         "endport_lid",
         {" port_num=1", " options=0x80", " lmc=1", " neighbor_mtu=4", " m_key=0x77",
          " capability_mask=2 mad.attribute_modifier=0x80000000",
          " capability_mask2=0x20 mad.attribute_modifier=0x80000000", " capability_mask=2"}},
        {"SwitchInfoRecord", "lid", {" enhanced_port0=1"}},
        {"LinkRecord", "from_lid", {" from_port=1", " to_port=2", " to_lid=3", " to_lid=5"}},
        {"SMInfoRecord", "lid", {" sm_state=3", " priority=1"}},
        {"LinearForwardingTableRecord", "lid", {" block_num=0", " block_num=1"}},
        {"MulticastForwardingTableRecord", "lid", {" block_num=1", " position=0"}},
        {"SLtoVLMappingTableRecord", "lid", {" input_port_num=2", " output_port_num=1"}},
        {"VLArbitrationTableRecord", "lid", {" output_port_num=2", " block_num=3"}},
        {"P_KeyTableRecord", "lid", {" port_num=1", " block_num=1"}},
        {"GUIDInfoRecord", "lid", {" block_num=0", " block_num=1"}}};
    const Kind& kind = draft_.OneOf(kinds);
    Query({OneIn(5) ? "Get." : "GetTable.", kind.name,
           Maybe(2, absl::StrCat(" ", kind.lid, "=", AnyLid())),
           Maybe(2, draft_.OneOf(kind.components))});
  }

  void Oddities() {
    Query(
        {OneOf({"Get.ClassPortInfo", "Get.ClassPortInfo", "GetTable.ClassPortInfo",
                "Set.NodeRecord", "Delete.PathRecord", "Get.InformInfo", "GetTraceTable.PathRecord",
                "Get.0x7777", "GetMulti.PathRecord", "Get.MultiPathRecord"}),
         Maybe(6, " mad.class_version=1")});
  }

  void Memberships() {
    for (uint64_t left = draft_.random().Between(1, 4); left > 0; --left) {
      const bool is_join = !OneIn(3);
      Add({is_join ? "join " : "leave ", OneIn(10) ? draft_.AnyNode() : draft_.AnyHost(),
           " mgid=", UsualGroup(),
           " join_state=", OneOf({"1", "1", "1", "1", "1", "2", "2", "4", "8", "3", "9", "0"}),
           Maybe(8, " port_gid=" + AnyGid()), is_join && OneIn(2) ? GroupTerms() : "",
           Maybe(25, " sa.component_mask=" + OneOf({"0x10003", "0x30c7", "0x130c3"}))});
    }
  }

  void Groups() {
    Query({OneIn(4) ? "Get" : "GetTable", ".MCMemberRecord", Maybe(2, " mgid=" + UsualGroup()),
           Maybe(4, " port_gid=" + AnyGid()), Maybe(6, " join_state=" + OneOf({"1", "2"})),
           Maybe(12, " proxy_join=1"), OneIn(2) ? GroupTerms() : ""});
  }

  void Services() {
    const std::string name = Joined({OneIn(15) ? "" : " service_id=" + draft_.NumberBetween(1, 2),
                                     " service_gid=", OneIn(8) ? UsualGroup() : AnyGid(),
                                     Maybe(3, " service_p_key=" + AnyPKey())});
    const auto contents = [this] {
      return Joined({Maybe(2, " service_name=" + OneOf({"\"a\"", "\"b\""})),
                     Maybe(3, " service_key=" + OneOf({"\"k\"", "\"l\""})),
                     Maybe(3, " service_data16_2=" + draft_.NumberBetween(1, 2))});
    };
    if (!OneIn(4)) {
      Query({"Set.ServiceRecord", name, contents(),
             Maybe(2, " service_lease=" + OneOf({"0", "1", "2", "40"}))});
    }
    if (OneIn(3)) draft_.Add({"sleep ", OneOf({"999ms", "1s", "1500ms"})});
    if (OneIn(3)) Query({"Delete.ServiceRecord", name});
    Query({OneIn(4) ? "Get" : "GetTable", ".ServiceRecord", Maybe(3, name), Maybe(3, contents())});
  }

  void Subscriptions() {
    const std::string host = draft_.AnyHost();
    const std::string filter = Joined(
        {Maybe(3, " trap_number=" + OneOf({"64", "65", "66", "67", "256", "259", "260"})),
         Maybe(6, " gid=" + (OneIn(2) ? UsualGroup() : AnyGid())),
         Maybe(4, Joined({" lid_range_begin=", AnyLid(), Maybe(2, " lid_range_end=" + AnyLid())})),
         Maybe(8, " type=" + OneOf({"2", "3"})), Maybe(8, " producer_type=" + OneOf({"1", "4"})),
         Maybe(10, " is_generic=" + OneOf({"0", "0", "2"}))});
    const std::string manner =
        Joined({Maybe(3, " resp_time_value=" + OneOf({"16", "18", "21"})), SmKey()});
    if (OneIn(4)) {
      // Nobody answers this one's Reports, unless the port has subscribed the other way too.
      Add({"query SubnAdmSet.InformInfo on=", host,
           " subscribe=1 is_generic=1 lid_range_begin=0xffff ",
           "type=0xffff trap_number=0xffff producer_type=0xffffff", manner});
    } else {
      Add({OneIn(10) ? "unsubscribe " : "subscribe ", host, filter, manner});
    }
    if (OneIn(5)) Add({OneOf({"unsubscribe ", "subscribe "}), host, filter});
    if (OneIn(3)) Query({"GetTable.InformInfoRecord", Maybe(3, " subscriber_gid=" + AnyGid())});
  }

  // A device's traps that set off no sweep, and so only go on to the subscribers.
  void Traps() {
    Add({"send SubnTrap.Notice from=", draft_.AnyHost(), " to=", draft_.AnySmHost(),
         " trap_number=", OneOf({"255", "256", "257", "259", "260"}), " type=2 producer_type=1",
         " is_generic=", OneOf({"1", "1", "1", "0"}), Maybe(3, " issuer_lid=" + AnyLid())});
  }

  // A table of many segments, of which some are lost, late or doubled.
  void LongTables() {
    if (!OneIn(3)) {
      Add({OneOf({"drop ", "drop ", "drop ", "duplicate ", "delay "}),
           OneOf({"SubnAdmGetTableResp.*", "SubnAdmGetTableResp.*", "SubnAdmGetTable.* rmpp.type=2",
                  "SubnAdmGetTable.*"}),
           " skip=", OneOf({"0", "0", "1", "2", "64"}),
           " count=", OneOf({"1", "1", "3", "4", "12"})});
    }
    if (OneIn(6)) {
      Add({"send SubnAdmGetTable.NodeRecord from=", draft_.AnyHost(), " to=", draft_.AnySmHost(),
           Maybe(2, " acknowledge=0")});
    } else {
      Query({OneOf({"GetTable.PathRecord numb_path=16", "GetTable.VLArbitrationTableRecord",
                    "GetTable.PortInfoRecord"})});
    }
  }

 private:
  using Pieces = std::initializer_list<std::string>;

  static std::string Joined(Pieces pieces) { return absl::StrJoin(pieces, ""); }
  bool OneIn(uint64_t times) { return draft_.random().Chance(1, times); }
  std::string OneOf(std::initializer_list<const char*> choices) { return draft_.OneOf(choices); }
  std::string Maybe(uint64_t times, std::string text) {
    return draft_.Maybe(times, std::move(text));
  }

  void Add(Pieces pieces) {
    const std::string line = Joined(pieces);
    draft_.Add({line, line.starts_with("delay ") ? " by=" + OneOf({"1ms", "500ms", "3s"}) : "",
                " optional=1"});
  }
  // The first piece is the request's type, or the start of it.
  void Query(Pieces pieces) {
    Add({"query SubnAdm", Joined(pieces), " on=", draft_.AnyHost(), SmKey()});
  }

  std::string SmKey() {
    return OneOf({"", "", "", "", " sa.sm_key=1", " sa.sm_key=1", " sa.sm_key=1", " sa.sm_key=7"});
  }
  std::string AnyPKey() {
    return OneOf({"0xffff", "0x7fff", "0x8010", "0x8010", "0x10", "0x8020", "0x8030", "0"});
  }
  std::string AnyLid() {
    return OneIn(3) ? draft_.NumberBetween(0, 12) : "$" + draft_.AnyNode() + ".lid";
  }
  std::string AnyGid() {
    if (OneIn(4)) {
      const uint64_t prefix = OneIn(6) ? 7 : kDefaultGidPrefix;
      return FormatGid({prefix, OneIn(6) ? Guid(1) : draft_.AnyHostPortGuid()});
    }
    return "$" + (OneIn(4) ? draft_.AnyNode() : draft_.AnyHost()) + ".gid";
  }
  std::string AnyMgid() {
    return OneOf({"ff12:401b:ffff::ffff:ffff", "ff12:401b:ffff::ffff:ffff",
                  "ff12:401b:8010::ffff:ffff", "ff12:401b:8020::ffff:ffff", "ff12:401b:ffff::fb",
                  "ff12:401b:8010::1", "ff12:601b:ffff::1:ff00:1", "ff12:601b:ffff::1:ff00:2",
                  "ff12::1", "ff12::2", "ff15::3", "ff15::4", "::", "ff22::1", "ff12:a01b::1"});
  }
  std::string UsualGroup() { return OneIn(4) ? AnyMgid() : draft_.OneOf(usual_groups_); }

  std::string PathEnd(const char* side) {
    const uint64_t way = draft_.random().Below(10);
    return Joined({way <= 4 ? absl::StrCat(" ", side, "gid=", AnyGid()) : "",
                   way >= 4 && way <= 7 ? absl::StrCat(" ", side, "lid=", AnyLid()) : ""});
  }

  std::string Selector(const char* field, std::initializer_list<const char*> values) {
    if (!OneIn(6)) return "";
    return Joined(
        {OneIn(8) ? "" : absl::StrCat(" ", field, "_selector=", draft_.NumberBetween(0, 3)), " ",
         field, "=", OneOf(values)});
  }

  std::string Selectors() {
    return Joined(
        {Selector("mtu", {"0", "1", "3", "4", "4", "5", "5", "6"}),
         Selector("rate", {"1", "2", "3", "3", "4", "6", "7", "7", "12", "15", "16", "17", "21"}),
         Selector("packet_life_time", {"0", "1", "2", "17", "18", "19"})});
  }

  std::string PathTerms() {
    return Joined({Maybe(3, " p_key=" + AnyPKey()), Maybe(6, " sl=" + OneOf({"0", "1", "2", "6"})),
                   Maybe(6, " qos_class=" + draft_.NumberBetween(0, 3)), Maybe(4, " reversible=1"),
                   Maybe(10, " tclass=3"), Maybe(10, " flow_label=5"), Maybe(20, " hop_limit=1"),
                   Maybe(30, " raw_traffic=1"), Selectors()});
  }

  std::string GroupTerms() {
    return Joined(
        {Maybe(5, " p_key=" + AnyPKey()), Maybe(8, " q_key=7"), Maybe(8, " sl=2"),
         Maybe(12, " tclass=3"), Maybe(12, " flow_label=5"), Maybe(12, " hop_limit=1"),
         Maybe(12, " scope=5"),
         Maybe(4, " mlid=" + OneOf({"1", "0xc000", "0xc005", "0xc01f", "0xc020", "0xc041"})),
         Selectors()});
  }

  Draft& draft_;
  std::vector<std::string> usual_groups_{2};
};

}  // namespace

void OfferSaRequests(Draft& draft, Repertoire& actions, uint64_t percent) {
  const auto clients = std::make_shared<SaClients>(draft);
  for (const auto kind :
       {&SaClients::Paths, &SaClients::Paths, &SaClients::Records, &SaClients::Records,
        &SaClients::Memberships, &SaClients::Memberships, &SaClients::Groups, &SaClients::Services,
        &SaClients::Subscriptions, &SaClients::Traps}) {
    actions.Offer(percent, [clients, kind] { (*clients.*kind)(); });
  }
  for (const auto kind : {&SaClients::MultiPaths, &SaClients::Oddities, &SaClients::LongTables}) {
    actions.Offer(percent / 2, [clients, kind] { (*clients.*kind)(); });
  }
}

}  // namespace weft::scenarios
