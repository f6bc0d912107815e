#include "scenarios/explore/workloads/administration.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "scenarios/explore/workloads/sa_workload.h"
#include "scenarios/explore/workloads/subnet_settings.h"

namespace weft::scenarios {
namespace {

class Administration {
 public:
  explicit Administration(Draft& draft)
      : draft_(draft), requests_(draft.random()), changes_(draft.random()) {
    OfferSaRequests(draft, requests_, 60);
    requests_.Offer(15, [this] { AskSmInfo(); });
    changes_.Offer(60, [this] { Reload(); });
    changes_.Offer(50, [this] { Break(); });
    changes_.Offer(30, [this] { AddSm(); });
    changes_.Offer(20, [this] { StopSm(); });
    changes_.Offer(10, [this] { HangSm(); });
    changes_.Offer(20, [this] { LoseSmps(); });
    changes_.Offer(10, [this] { ControlSm(); });
    changes_.Offer(15, [this] { AddCarefulSm(); });
    changes_.Offer(10, [this] { Babble(); });
    changes_.Offer(10, [this] { ReplaceAdapter(); });
    // The audit of a larger fabric takes longer than a run waits.
    if (draft.is_small()) changes_.Offer(10, [this] { Forge(); });
  }

  void AddAll() {
    if (draft_.random().Chance(2, 3)) AddUnequalDevices(draft_);
    keys_ = AnyKeysAndTimes(draft_);
    keys_ += draft_.Maybe(6, " window=" + draft_.OneOf({"1", "16"}));
    keys_ += draft_.Maybe(3, " recall_above=0");
    keys_ += draft_.Maybe(2, " babbling_port_policy=1");
    keys_ += draft_.Maybe(
        4, " routing=" + draft_.OneOf({"updn", "minhop", "dor", "dfsssp", "ftree,dfsssp"}));
    if (draft_.random().Chance(2, 3)) partitions_ = AnyPartitionRules(draft_);
    if (draft_.random().Chance(3, 4)) options_ = AnySubnetOptions(draft_);
    Start(draft_.NewSmHost());
    draft_.Add({"sleep 1s"});
    for (uint64_t rounds = draft_.random().Between(1, 4); rounds > 0; --rounds) {
      Ask();
      changes_.AddOne();
    }
    Ask();
  }

 private:
  static constexpr const char* kLongEnoughToSettle = "sleep 33s";

  void Start(const std::string& host) {
    draft_.Add({"sm start on=", host, " priority=", draft_.NumberBetween(0, 2), keys_, partitions_,
                options_, " optional=1"});
  }

  void Ask() {
    for (uint64_t left = draft_.random().Between(2, 10); left > 0; --left) {
      requests_.AddOne();
      if (draft_.random().Chance(1, 2)) draft_.Add({"sleep 1ms"});
    }
    draft_.Add({"sleep 30ms"});
  }

  void AskSmInfo() {
    draft_.Add({"send SubnGet.SMInfo from=", draft_.AnyHost(), " to=", draft_.AnySmHost(),
                draft_.Maybe(2, " smp.m_key=0x77"), " optional=1"});
  }

  // With nothing new, a third of the time.
  void Reload() {
    const uint64_t news = draft_.random().Below(6);
    if (news <= 2) partitions_ = AnyPartitionRules(draft_);
    if (news == 3) options_ = AnySubnetOptions(draft_);
    draft_.Add({"sm sweep on=", draft_.AnySmHost(), partitions_, options_,
                draft_.Maybe(12, " priority=" + draft_.NumberBetween(0, 3)), " optional=1"});
    draft_.Add({news == 3 ? kLongEnoughToSettle : "sleep 1s"});
  }

  void Break() {
    const uint64_t kind = draft_.random().Below(8);
    if (!repairs_.empty() && kind < 6) {
      draft_.Add({repairs_.back()});
      repairs_.pop_back();
    } else if (kind < 5) {
      const std::string cable = draft_.AnyCable();
      draft_.Add({"link down ", cable});
      repairs_.push_back("link up " + cable);
    } else if (kind == 5) {
      const std::string node = draft_.AnyNode();
      draft_.Add({"poweroff ", node});
      repairs_.push_back("reboot " + node);
    } else {
      draft_.Add({"reboot ", draft_.AnyNode()});
    }
    draft_.Add({kLongEnoughToSettle});
  }

  void AddSm() {
    // A standby that outranks the master must go on asking while the handovers are lost.
    if (draft_.random().Chance(1, 3)) {
      draft_.Add({"drop SubnSet.SMInfo count=40 optional=1"});
    }
    Start(draft_.NewSmHost());
    draft_.Add({kLongEnoughToSettle});
  }

  // As on a real port. Its files may or may not name all that the subnet holds.
  void AddCarefulSm() {
    if (draft_.random().Chance(1, 2))
      draft_.Add({"sm kill on=", draft_.AnySmHost(), " optional=1"});
    const uint64_t news = draft_.random().Below(6);
    if (news <= 1) partitions_ = news == 0 ? "" : AnyPartitionRules(draft_);
    if (news == 2) options_ = AnySubnetOptions(draft_);
    draft_.Add({"sm start on=", draft_.NewSmHost(), " priority=", draft_.NumberBetween(0, 3), keys_,
                partitions_, options_, " reconfigure=0 optional=1"});
    draft_.Add({"sleep 50s"});
  }

  // It stops just before or after the SM must act, and in the end the routes come back.
  void Babble() {
    draft_.Add(
        {"babble ", draft_.AnyCable(), " trap=", draft_.NumberBetween(129, 131), " every=100ms"});
    for (const char* time : {"850ms", "100ms", "100ms", "23800ms", "100ms", "100ms"}) {
      draft_.Add({"sleep ", time});
      if (draft_.random().Chance(1, 8)) break;
    }
    draft_.Add({"heal"});
    draft_.Add({"sleep 100s"});
  }

  // The spare may be a clone of another host's.
  void ReplaceAdapter() {
    const std::string host = draft_.AnyHost();
    if (draft_.random().Chance(1, 2)) {
      draft_.Add({"reboot ", host, " guid=$", draft_.AnyHost(), ".guid"});
      draft_.Add({kLongEnoughToSettle});
    }
    draft_.Add({"reboot ", host, " guid=", absl::StrCat(0x77'0000'0000 + 0x100 * ++spares_)});
    draft_.Add({kLongEnoughToSettle});
  }

  // Damage that leaves no sign, which only the audit finds.
  void Forge() {
    draft_.Add({"send SubnSet.",
                draft_.OneOf({"LinearForwardingTable", "MulticastForwardingTable"}),
                " from=", draft_.AnyHost(), " to=", draft_.AnySwitch(), " optional=1"});
    draft_.Add({kLongEnoughToSettle});
  }

  // It starts again at once, or a standby has the time to take over. Later SMs may have another
  // M_Key.
  void StopSm() {
    const std::string host = draft_.AnySmHost();
    const bool hangs = draft_.random().Chance(1, 4);
    draft_.Add(
        {hangs ? "pause " : draft_.OneOf({"sm stop on=", "sm kill on="}), host, " optional=1"});
    if (hangs || draft_.random().Chance(1, 2)) draft_.Add({"sleep 50s"});
    if (draft_.random().Chance(1, 4)) absl::StrReplaceAll({{"m_key=0x77", "m_key=0x78"}}, &keys_);
    hangs ? draft_.Add({"resume ", host, " optional=1"}) : Start(host);
    draft_.Add({kLongEnoughToSettle});
  }

  // It still answers a new standby, but shows no activity.
  void HangSm() {
    draft_.Add({"rewrite SubnGetResp.SMInfo from=", draft_.AnySmHost(),
                " set.act_count=7 count=all optional=1"});
    Start(draft_.NewSmHost());
    draft_.Add({"sleep ", draft_.OneOf({"25s", "41s"})});
    draft_.Add({"heal"});
    draft_.Add({kLongEnoughToSettle});
  }

  // The next change meets these losses.
  void LoseSmps() {
    draft_.Add({"drop ",
                draft_.OneOf({"SubnSet.*", "SubnSet.PortInfo", "SubnSet.P_KeyTable",
                              "SubnSet.SLtoVLMappingTable", "SubnSet.MulticastForwardingTable",
                              "SubnGetResp.*", "SubnGet.SMInfo", "SubnTrap.*"}),
                " skip=", draft_.NumberBetween(0, 5),
                " count=", draft_.OneOf({"1", "3", "4", "9", "16"}), " optional=1"});
    draft_.random().Chance(1, 2) ? Reload() : Break();
  }

  // As the stock sminfo can.
  void ControlSm() {
    const std::string to = draft_.AnySmHost();
    for (uint64_t left = draft_.random().Between(1, 3); left > 0; --left) {
      draft_.Add({"send SubnSet.SMInfo from=", draft_.AnyHost(), " to=", to,
                  " mad.attribute_modifier=", draft_.NumberBetween(1, 6),
                  draft_.Maybe(2, " smp.m_key=0x77"), draft_.Maybe(4, " sm_key=9"), " optional=1"});
      draft_.Add({"sleep 1s"});
    }
    draft_.Add({kLongEnoughToSettle});
  }

  Draft& draft_;
  Repertoire requests_;
  Repertoire changes_;
  std::string keys_;
  std::string partitions_;
  std::string options_;
  std::vector<std::string> repairs_;
  uint64_t spares_ = 0;
};

}  // namespace

void AddAdministration(Draft& draft) { Administration(draft).AddAll(); }

}  // namespace weft::scenarios
