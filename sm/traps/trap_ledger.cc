#include "sm/traps/trap_ledger.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sm/smp/fault_log.h"

namespace weft::sm {
namespace {

// A run of one trap ends when it has paused for kQuietTime. A bad cable also falls quiet when
// routes avoid it, so a link that is unhealthy for the second time must be quiet for longer. The
// times and counts are OpenSM's.
constexpr Duration kQuietTime = std::chrono::seconds(5);
constexpr Duration kQuietTimeAfterRelapse = std::chrono::seconds(60);
constexpr uint32_t kUnhealthyCount = 10;
constexpr uint32_t kStormCount = 250;
constexpr size_t kMostRuns = 4096;

bool ReportsChange(uint16_t number) {
  return number == UMAD_SM_LINK_STATE_CHANGED_TRAP || number == UMAD_SM_LOCAL_CHANGES_TRAP ||
         number == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP;
}

// The details of traps 257 to 259. Trap 256 has its sender in the same place.
constexpr mad::Field<mad::Notice, Lid> kSenderLid{"lid_addr1", mad::Byte(12), mad::Bits(16)};
constexpr mad::Field<mad::Notice, Lid> kReceiverLid{"lid_addr2", mad::Byte(14), mad::Bits(16)};
constexpr mad::Field<mad::Notice, uint32_t> kBadKey{"key", mad::Byte(16), mad::Bits(32)};

// Who used a key that a port refused, or "" for any other trap. An M_Key is a secret, even a wrong
// one, and stays out of the log.
std::string DescribeViolation(const mad::Notice& notice) {
  if (!notice.Get(mad::kNotice.is_generic)) return "";
  const int sender = notice.Get(kSenderLid).value();
  const auto describe = [&](const char* kind, uint32_t key) {
    return absl::StrFormat(": LID %d sent to LID %d with the bad %s %#x", sender,
                           notice.Get(kReceiverLid).value(), kind, key);
  };
  switch (notice.Get(mad::kNotice.trap_number)) {
    case UMAD_SM_BAD_MKEY_TRAP:
      return absl::StrFormat(": LID %d sent an SMP with a bad M_Key", sender);
    case UMAD_SM_BAD_PKEY_TRAP:
      return describe("P_Key", notice.Get(kBadKey) & 0xffff);
    case UMAD_SM_BAD_QKEY_TRAP:
      return describe("Q_Key", notice.Get(kBadKey));
    case UMAD_SM_BAD_SWITCH_PKEY_TRAP:
      return describe("P_Key", notice.Get(kBadKey) >> 16);
    default:
      return "";
  }
}

}  // namespace

bool ReportsLinkErrors(uint16_t number) {
  return number >= UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP &&
         number <= UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP;
}

bool TrapLedger::HasEnded(const Run& run) const {
  return env_.Now() - run.last > (run.is_relapse ? kQuietTimeAfterRelapse : kQuietTime);
}

TrapLedger::Verdict TrapLedger::Note(const mad::Notice& notice, const Subnet* subnet) {
  const bool is_generic = notice.Get(mad::kNotice.is_generic);
  const uint16_t number = notice.Get(mad::kNotice.trap_number);
  const Lid issuer = notice.Get(mad::kNotice.issuer_lid);
  const bool names_port = is_generic && ReportsLinkErrors(number);
  const Key key(issuer, number, names_port ? notice.Get(mad::kNoticeDetail.port_number) : 0);
  if (runs_.size() >= kMostRuns && !runs_.contains(key)) {
    runs_.erase(
        std::ranges::min_element(runs_, {}, [](const auto& entry) { return entry.second.last; }));
  }
  Run& run = runs_[key];
  if (HasEnded(run)) run = Run();
  run.last = env_.Now();
  run.count = std::min(run.count + 1, kStormCount + 1);

  if (run.count == 1 || run.count == kStormCount) {
    const std::optional<PortRef> ref = subnet ? subnet->FindLid(issuer) : std::nullopt;
    env_.Log(run.count == 1 ? mad::Severity::kInfo : mad::Severity::kWarning, kLogComponent,
             absl::StrFormat("%strap %d from LID %d%s%s", run.count == 1 ? "" : "a storm of ",
                             number, issuer.value(), ref ? ", " + subnet->Describe(*ref) : "",
                             DescribeViolation(notice)));
  }
  if (names_port) return {JudgeLinkErrors(key, run, subnet), run.count <= kUnhealthyCount};
  const bool is_storm = run.count >= kStormCount;
  if (!is_generic || !ReportsChange(number)) return {Verdict::Sweep::kNone, !is_storm};
  return {is_storm ? Verdict::Sweep::kThrottled : Verdict::Sweep::kSoon, !is_storm};
}

TrapLedger::Verdict::Sweep TrapLedger::JudgeLinkErrors(const Key& key, Run& run,
                                                       const Subnet* subnet) {
  const auto [issuer, number, port] = key;
  const std::optional<PortRef> end_port = subnet ? subnet->FindLid(issuer) : std::nullopt;
  if (!end_port) return Verdict::Sweep::kNone;
  const Node& node = subnet->node(end_port->node);
  if (port == 0 || port > node.port_count()) {
    if (run.count == 1) {
      env_.Log(mad::Severity::kWarning, kLogComponent,
               absl::StrFormat("trap %d of %s names port %d, and its ports are 1 to %d", number,
                               subnet->Describe(*end_port), port, node.port_count()));
    }
    return Verdict::Sweep::kNone;
  }
  if (run.count >= kUnhealthyCount && run.node == Guid(0)) {
    run.node = node.guid();
    run.is_relapse = !ever_unhealthy_.emplace(run.node, number, port).second;
    env_.Log(mad::Severity::kWarning, kLogComponent,
             absl::StrCat(subnet->Describe({end_port->node, port}), " is unhealthy: trap ", number,
                          " has come ", run.count, " times"));
    return Verdict::Sweep::kSoon;
  }
  return disables_ && run.count == kStormCount ? Verdict::Sweep::kSoon : Verdict::Sweep::kNone;
}

std::vector<Babbler> TrapLedger::TakeBabblers() {
  std::vector<Babbler> babblers;
  for (auto entry = runs_.begin(); entry != runs_.end();) {
    const Run& run = entry->second;
    const bool is_unhealthy = run.node != Guid(0) && !HasEnded(run);
    const bool disable = is_unhealthy && disables_ && run.count >= kStormCount;
    if (is_unhealthy) babblers.push_back({run.node, std::get<2>(entry->first), disable});
    entry = disable || HasEnded(run) ? runs_.erase(entry) : std::next(entry);
  }
  return babblers;
}

bool TrapLedger::has_recovered_ports() const {
  return std::ranges::any_of(runs_, [&](const auto& entry) {
    return entry.second.node != Guid(0) && HasEnded(entry.second);
  });
}

}  // namespace weft::sm
