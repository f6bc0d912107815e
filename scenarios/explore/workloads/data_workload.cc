#include "scenarios/explore/workloads/data_workload.h"

#include <utility>
#include <vector>

namespace weft::scenarios {

DataWorkload::DataWorkload(Draft& draft, Repertoire& actions, CmWorkload& cm)
    : draft_(draft), cm_(cm) {
  cm_.OfferOnEnd(20, [this](const End& own, const End& peer) { AddWork(own, peer); });
  cm_.OfferOnEnd(5, [this](const End& own, const End& peer) { AddTransfers(own, peer); });
  actions.Offer(draft.hosts_have_two_ports() ? 50 : 15, [this] {
    const CmWorkload::Attempt attempt = cm_.AddConnection();
    AddTransfers(attempt.active, attempt.passive);
  });
  actions.Offer(5, [this] { AddEarlyData(); });
  actions.Offer(5, [this] { AddWiredPair(); });
  actions.Offer(8, [this] { AddDatagrams(); });
}

// Around the MTUs, and long enough for a fault to come in the middle.
std::string DataWorkload::AnySize() {
  return draft_.OneOf({"0", "1", "100", "256", "257", "4095", "4096", "4097", "8192", "100000",
                       "1000000", "1000000"});
}

std::string DataWorkload::NewMessage() {
  std::string message = absl::StrCat(" data=\"message", ++names_);
  if (draft_.random().Chance(1, 4)) message.append(300, 'x');
  return message + "\"";
}

void DataWorkload::AddWork(const End& own, const End& peer) {
  const std::string count = draft_.Maybe(3, " count=" + draft_.OneOf({"2", "3", "5", "18"}));
  const uint64_t kind = draft_.random().Below(64);
  if (kind == 0) {  // More than a queue holds.
    return cm_.Add({draft_.OneOf({"post ", "receive "}), own.id, " bytes=0 count=1025"});
  }
  if (kind < 20) return cm_.Add({"post ", own.id, " bytes=", AnySize(), count});
  if (kind < 40) return cm_.Add({"post ", own.id, " op=read bytes=", AnySize(), count});
  const std::string size = AnySize();
  const bool has_data = draft_.random().Chance(1, 2);
  const auto add_receive = [&] {
    const uint64_t room = draft_.random().Below(8);
    cm_.Add({"receive ", peer.id, " bytes=",
             room == 0               ? AnySize()
             : room < 4 && !has_data ? size
                                     : "1000000",
             count});
  };
  const bool is_ready = draft_.random().Chance(2, 3);
  if (is_ready) add_receive();
  cm_.Add({"post ", own.id, has_data ? NewMessage() : " op=send bytes=" + size, count});
  if (is_ready || draft_.random().Chance(1, 4)) return;
  draft_.Add({"sleep ", draft_.OneOf({"1ms", "1s", "2s"})});
  add_receive();
}

void DataWorkload::AddMishap(const End& own, const End& peer) {
  if (draft_.random().Chance(2, 3)) {
    const std::string verb = draft_.OneOf({"drop ", "drop ", "duplicate ", "delay "});
    return cm_.Add({verb, draft_.OneOf({"data", "data", "ack"}),
                    verb == "delay " ? " by=" + draft_.AnyDuration() : "",
                    draft_.OneOf({"", "", " skip=1", " skip=2", " count=2", " count=7", " count=8",
                                  " count=20 chance=30%"})});
  }
  const std::string cable = draft_.hosts_have_two_ports()
                                ? (draft_.random().Chance(1, 2) ? own : peer).host + ":1"
                                : draft_.AnyCable();
  draft_.Add({"sleep ", draft_.NumberBetween(1, 300), "us"});
  draft_.Add({"link down ", cable});
  draft_.Add({"sleep ", draft_.OneOf({"1ms", "3s", "20s"})});
  draft_.Add({"link up ", cable});
}

void DataWorkload::AddTransfers(const End& one, const End& other) {
  const uint64_t mishap_percent = 25 * draft_.random().Below(3);
  for (uint64_t left = draft_.random().Between(1, 5); left > 0; --left) {
    const bool is_reply = draft_.random().Chance(1, 4);
    AddWork(is_reply ? other : one, is_reply ? one : other);
    if (draft_.random().Chance(mishap_percent, 100)) AddMishap(one, other);
    if (draft_.random().Chance(1, 3)) draft_.Add({"sleep ", draft_.OneOf({"1ms", "3s", "20s"})});
  }
}

// Data overtakes the RTU, and may have to take the alternate path to do so.
void DataWorkload::AddEarlyData() {
  cm_.Add({"drop RTU count=", draft_.OneOf({"1", "16"})});
  const CmWorkload::Attempt attempt = cm_.AddConnection();
  if (draft_.random().Chance(1, 2)) cm_.Add({"drop data count=8"});
  AddTransfers(attempt.active, attempt.passive);
}

// Such QPs all start at one PSN, so a second pair could take the data of the first.
void DataWorkload::AddWiredPair() {
  if (std::exchange(has_wired_pair_, true)) return;
  const End one{"wired0", draft_.AnyHost()};
  const End other{"wired1", draft_.AnyHost()};
  cm_.Add({"rc ", one.id, " on=", one.host});
  cm_.Add({"rc ", other.id, " on=", other.host, " to=", one.id, draft_.Maybe(4, " p_key_index=1"),
           draft_.Maybe(3, " retry_count=1"), draft_.Maybe(3, " rnr_retry=1")});
  AddTransfers(one, other);
}

void DataWorkload::AddDatagrams() {
  constexpr const char* kGroup = " mgid=ff12:401b:ffff::7 mlid=0xc000";
  const bool is_multicast = draft_.random().Chance(1, 2);
  std::vector<std::string> qps;
  for (uint64_t left = draft_.random().Between(2, 3); left > 0; --left) {
    const std::string& name = qps.emplace_back(absl::StrCat("datagrams", ++names_));
    const std::string host = draft_.AnyHost();
    cm_.Add({"ud ", name, " on=", host, draft_.Maybe(4, draft_.hosts_have_two_ports() ? ":2" : ""),
             draft_.Maybe(6, " q_key=5"), draft_.Maybe(8, " p_key=0x8010")});
    cm_.Add({"receive ", name, " count=2 bytes=", draft_.OneOf({"100", "4096", "4096"})});
    if (!is_multicast) continue;
    cm_.Add({"join ", host, " mgid=ff12:401b:ffff::7"});
    cm_.Add({"attach ", name, kGroup});
  }
  draft_.Add({"sleep 1s"});
  for (uint64_t left = draft_.random().Between(2, 6); left > 0; --left) {
    if (draft_.random().Chance(1, 6)) {
      cm_.Add({draft_.OneOf({"detach ", "detach ", "attach "}), draft_.OneOf(qps), kGroup});
    }
    cm_.Add({"post ", draft_.OneOf(qps), is_multicast ? kGroup : " to=" + draft_.OneOf(qps),
             draft_.random().Chance(1, 2)
                 ? NewMessage()
                 : " bytes=" + draft_.OneOf({"0", "100", "101", "4096", "4097"}),
             draft_.Maybe(6, " q_key=5"), draft_.Maybe(4, " count=3")});
    if (draft_.random().Chance(1, 2)) draft_.Add({"sleep 1ms"});
  }
}

}  // namespace weft::scenarios
