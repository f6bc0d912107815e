#include "scenarios/invariants/outside/sa/subscription_book.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "mad/wire/subnet_records.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using mad::InformInfo;
using mad::kInformInfo;
using mad::kNotice;

bool TellsOfKeys(uint16_t trap) { return trap >= 256 && trap <= 259; }

// The LIDs that a filter takes notices from, unless it has a GID. An end of 0 leaves one LID.
std::pair<Lid, Lid> RangeOf(const InformInfo& filter) {
  const Lid first = filter.Get(kInformInfo.lid_range_begin);
  const Lid last = filter.Get(kInformInfo.lid_range_end);
  if (filter.Get(kInformInfo.gid) != Gid() || first == kPermissiveLid)
    return {Lid(), kPermissiveLid};
  return {first, last == Lid() ? first : last};
}

bool NamesLids(const InformInfo& filter) {
  return filter.Get(kInformInfo.gid) == Gid() &&
         filter.Get(kInformInfo.lid_range_begin) != kPermissiveLid;
}

auto ChoiceOf(const InformInfo& filter) {
  return std::tuple(filter.Get(kInformInfo.gid), NamesLids(filter), RangeOf(filter),
                    filter.Get(kInformInfo.is_generic), filter.Get(kInformInfo.type),
                    filter.Get(kInformInfo.trap_number), filter.Get(kInformInfo.producer_type));
}

bool Takes(const InformInfo& filter, const mad::Notice& notice) {
  const auto allows = [&](const auto& field, uint32_t value) {
    return filter.Get(field) == value || filter.Get(field) == (1U << field.bit_width) - 1;
  };
  const Gid gid = filter.Get(kInformInfo.gid);
  const uint16_t trap = notice.Get(kNotice.trap_number);
  const bool is_about_gid = notice.Get(kNotice.is_generic) && trap >= 64 && trap <= 67 &&
                            gid == notice.Get(mad::kNoticeDetail.gid);
  const auto [first, last] = RangeOf(filter);
  return (gid == Gid() || gid == notice.Get(kNotice.issuer_gid) || is_about_gid) &&
         first <= notice.Get(kNotice.issuer_lid) && notice.Get(kNotice.issuer_lid) <= last &&
         (filter.Get(kInformInfo.is_generic) != 0) == notice.Get(kNotice.is_generic) &&
         allows(kInformInfo.type, notice.Get(kNotice.type)) &&
         allows(kInformInfo.trap_number, trap) &&
         allows(kInformInfo.producer_type, notice.Get(kNotice.producer_type));
}

}  // namespace

mad::Notice NoticeAbout(const SettledSubnet& subnet, uint16_t trap, const Gid& gid) {
  constexpr uint8_t kSubnetManagement = 3;
  return mad::Notice()
      .Set(kNotice.is_generic, true)
      .Set(kNotice.type, kSubnetManagement)
      .Set(kNotice.producer_type, mad::Notice::kClassManager)
      .Set(kNotice.trap_number, trap)
      .Set(kNotice.issuer_lid, subnet.port(subnet.master).lid())
      .Set(kNotice.issuer_gid, subnet.GidOf(subnet.master))
      .Set(mad::kNoticeDetail.gid, gid);
}

void SubscriptionBook::OnSettled(const SettledSubnet& subnet, const std::set<Guid>& left,
                                 bool is_exact) {
  is_in_doubt_ |= !is_exact && !by_port_.empty();
  if (!subnet.orders->drops_subscriptions) return;
  for (const Guid guid : left) by_port_.erase(guid);
}

size_t SubscriptionBook::CountOf(const Question& question) const {
  const auto held = by_port_.find(question.subnet.port(question.asker).guid);
  return held == by_port_.end() ? 0 : held->second.size();
}

size_t SubscriptionBook::PositionOf(const Question& question) const {
  if (CountOf(question) == 0) return 0;
  const std::vector<Subscription>& held = by_port_.at(question.subnet.port(question.asker).guid);
  const auto is_same = [&](const Subscription& other) {
    return other.qpn == question.from.qpn &&
           ChoiceOf(other.filter) == ChoiceOf(question.mad.payload<InformInfo>());
  };
  return std::ranges::find_if(held, is_same) - held.begin();
}

ModelAnswer SubscriptionBook::Set(const Question& question) const {
  constexpr size_t kMostOfOnePort = 256;
  const SettledSubnet& subnet = question.subnet;
  const auto filter = question.mad.payload<InformInfo>();
  ModelAnswer answer{.records = {ModelRecord(filter)}, .fields = ListOfFields(kInformInfo)};
  answer.RefuseIf(filter.Get(kInformInfo.subscribe) > 1 || filter.Get(kInformInfo.is_generic) > 1,
                  kInvalid);
  const bool is_new = PositionOf(question) == CountOf(question);
  if (filter.Get(kInformInfo.subscribe) == 0) {
    answer.is_unknown = is_in_doubt_;
    answer.RefuseIf(is_new, kInvalid);
    return answer;
  }
  const Gid gid = filter.Get(kInformInfo.gid);
  const std::optional<PortRef> port = subnet.FindGid(gid);
  const std::pair<Lid, Lid> range = RangeOf(filter);
  const auto is_hidden_in_range = [&](PortRef end) {
    return subnet.port(end).lid() <= range.second &&
           subnet.port(end).LidWith(UINT8_MAX) >= range.first &&
           !subnet.CanSee(question.asker, end);
  };
  answer.RefuseIf(
      range.second < range.first ||
          (NamesLids(filter) && std::ranges::any_of(subnet.part.end_ports, is_hidden_in_range)) ||
          (gid != Gid() && !IsMulticast(gid) && (!port || !subnet.CanSee(question.asker, *port))) ||
          (filter.Get(kInformInfo.is_generic) == 1 &&
           TellsOfKeys(filter.Get(kInformInfo.trap_number)) && !question.is_trusted),
      kInvalid);
  answer.RefuseIf(is_new && CountOf(question) >= kMostOfOnePort, kNoResources);
  return answer;
}

void SubscriptionBook::Apply(const Question& question) {
  const auto filter = question.mad.payload<InformInfo>();
  const size_t position = PositionOf(question);
  const Guid guid = question.subnet.port(question.asker).guid;
  std::vector<Subscription>& held = by_port_[guid];
  held.resize(std::max(held.size(), position + 1));
  held[position] = {filter, question.from.qpn, question.is_trusted};
  if (filter.Get(kInformInfo.subscribe) == 0)
    held.erase(held.begin() + static_cast<ptrdiff_t>(position));
  if (held.empty()) by_port_.erase(guid);
}

ModelAnswer SubscriptionBook::Find(const Question& question) const {
  using mad::InformInfoRecord;
  ModelAnswer answer{.fields = mad::FieldsOfSubnetRecord(InformInfoRecord::kId),
                     .is_unknown = is_in_doubt_};
  for (const auto& [guid, held] : by_port_) {
    const std::optional<PortRef> port = question.subnet.FindGuid(guid);
    answer.may_hold_more |= !port;  // Nothing says who may see a port that is away.
    for (size_t i = 0; port && question.subnet.CanSee(question.asker, *port) && i < held.size();
         ++i) {
      InformInfo filter = held[i].filter;
      filter.Set(kInformInfo.qpn, question.is_trusted ? held[i].qpn : Qpn());
      ModelRecord record(
          InformInfoRecord()
              .Set(mad::kInformInfoRecord.subscriber_gid, question.subnet.GidOf(*port))
              .Set(mad::kInformInfoRecord.enumeration, i)
              .Write(InformInfoRecord::kAttributeAt, filter));
      if (answer.Matches(question, answer.fields, UINT64_MAX, record)) {
        answer.records.push_back(std::move(record));
      }
    }
  }
  return answer;
}

std::vector<ModelReport> SubscriptionBook::ReportsOf(
    const SettledSubnet& subnet, const mad::Notice& notice,
    absl::FunctionRef<bool(PortRef)> may_hear) const {
  const bool is_secret =
      notice.Get(kNotice.is_generic) && TellsOfKeys(notice.Get(kNotice.trap_number));
  std::vector<ModelReport> reports;
  for (const auto& [guid, held] : by_port_) {
    const std::optional<PortRef> port = subnet.FindGuid(guid);
    if (!port || !may_hear(*port)) continue;
    for (const Subscription& subscription : held) {
      if (!Takes(subscription.filter, notice) || (is_secret && !subscription.is_trusted)) continue;
      const Duration wish(int64_t{4096} << subscription.filter.Get(kInformInfo.resp_time_value));
      reports.push_back(
          {subnet.port(*port).lid(), notice,
           std::clamp<Duration>(wish, std::chrono::milliseconds(200), std::chrono::seconds(5))});
    }
  }
  return reports;
}

}  // namespace weft::scenarios::reference
