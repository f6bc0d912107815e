#include "sm/sa/subscriptions.h"

#include <algorithm>

#include "mad/wire/subnet_records.h"
#include "sm/sa/component_filter.h"
#include "sm/sa/subnet_queries.h"

namespace weft::sm::sa {
namespace {

using mad::InformInfo;
using mad::kInformInfo;
using mad::kNotice;

// These tell of key violations, with the keys in them.
bool IsSecurityTrap(uint16_t number) {
  return number >= UMAD_SM_BAD_MKEY_TRAP && number <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

// The last LID of the range; an end of 0 means that the range is one LID.
Lid LastLid(const InformInfo& filter) {
  const Lid end = filter.Get(kInformInfo.lid_range_end);
  return end == Lid(0) ? filter.Get(kInformInfo.lid_range_begin) : end;
}

bool HoldsHiddenPort(const Request& request, Lid first, Lid last) {
  return std::ranges::any_of(request.subnet.EndPorts(), [&](PortRef end) {
    const Port& port = request.subnet.port(end);
    return port.lid <= last && port.lid.value() + port.lid_count() > first.value() &&
           !request.partitions.CanSee(request.requester, port.guid);
  });
}

bool WantsSource(const InformInfo& filter, const mad::Notice& notice) {
  const Gid gid = filter.Get(kInformInfo.gid);
  if (gid != Gid{}) {
    // The SM issues traps 64 to 67, so the GID that they are about counts as well.
    const uint16_t number = notice.Get(kNotice.trap_number);
    const bool is_about_gid = notice.Get(kNotice.is_generic) &&
                              number >= UMAD_SM_GID_IN_SERVICE_TRAP &&
                              number <= UMAD_SM_MGID_DESTROYED_TRAP;
    return gid == notice.Get(kNotice.issuer_gid) ||
           (is_about_gid && gid == notice.Get(mad::kNoticeDetail.gid));
  }
  const Lid first = filter.Get(kInformInfo.lid_range_begin);
  const Lid issuer = notice.Get(kNotice.issuer_lid);
  return first == kPermissiveLid || (first <= issuer && issuer <= LastLid(filter));
}

// All ones in a filter's field stand for any value.
template <typename T>
bool Allows(const InformInfo& filter, const mad::Field<InformInfo, T>& field, uint32_t value) {
  const uint32_t wanted = filter.Get(field);
  return wanted == value || wanted == (1U << field.bit_width) - 1;
}

// What is left of a filter without the fields that do not choose notices.
InformInfo Essence(const InformInfo& filter) {
  InformInfo essence;
  essence.Set(kInformInfo.gid, filter.Get(kInformInfo.gid))
      .Set(kInformInfo.is_generic, filter.Get(kInformInfo.is_generic))
      .Set(kInformInfo.type, filter.Get(kInformInfo.type))
      .Set(kInformInfo.trap_number, filter.Get(kInformInfo.trap_number))
      .Set(kInformInfo.producer_type, filter.Get(kInformInfo.producer_type));
  if (filter.Get(kInformInfo.gid) != Gid{}) return essence;
  const Lid first = filter.Get(kInformInfo.lid_range_begin);
  return essence.Set(kInformInfo.lid_range_begin, first)
      .Set(kInformInfo.lid_range_end, first == kPermissiveLid ? first : LastLid(filter));
}

auto FindSame(std::vector<Subscription>& held, const Subscription& wanted) {
  return std::ranges::find_if(held, [&](const Subscription& other) {
    return other.address.qpn == wanted.address.qpn &&
           Essence(other.filter) == Essence(wanted.filter);
  });
}

}  // namespace

bool Subscription::Wants(const mad::Notice& notice) const {
  const bool is_generic = notice.Get(kNotice.is_generic);
  const uint16_t number = notice.Get(kNotice.trap_number);
  if (is_generic && IsSecurityTrap(number) && !is_trusted) return false;
  // A vendor's notice has its device and vendor IDs where the number and the producer are.
  return is_generic == (filter.Get(kInformInfo.is_generic) != 0) && WantsSource(filter, notice) &&
         Allows(filter, kInformInfo.type, notice.Get(kNotice.type)) &&
         Allows(filter, kInformInfo.trap_number, number) &&
         Allows(filter, kInformInfo.producer_type, notice.Get(kNotice.producer_type));
}

Answer Subscriptions::Set(const Request& request) {
  const Subscription subscription{request.mad.payload<InformInfo>(), request.from,
                                  request.is_trusted};
  const uint8_t subscribe = subscription.filter.Get(kInformInfo.subscribe);
  if (subscribe > 1 || subscription.filter.Get(kInformInfo.is_generic) > 1) {
    return Answer::Invalid("Subscribe and IsGeneric must be 0 or 1");
  }
  return subscribe == 1 ? Subscribe(request, subscription)
                        : Unsubscribe(request.requester, subscription);
}

Answer Subscriptions::Find(const Request& request) const {
  using mad::InformInfoRecord;
  const ComponentFilter wanted(mad::FieldsOfSubnetRecord(InformInfoRecord::kId),
                               request.mad.payload<InformInfoRecord>(), request.components());
  Answer answer;
  for (const auto& [guid, held] : by_port_) {
    if (!request.partitions.CanSee(request.requester, guid)) continue;
    for (size_t i = 0; i < held.size(); ++i) {
      InformInfo filter = held[i].filter;
      filter.Set(kInformInfo.qpn, request.is_trusted ? held[i].address.qpn : Qpn(0));
      InformInfoRecord record;
      record.Set(mad::kInformInfoRecord.subscriber_gid, {request.subnet.gid_prefix(), guid})
          .Set(mad::kInformInfoRecord.enumeration, i)
          .Write(InformInfoRecord::kAttributeAt, filter);
      if (wanted.Passes(record)) answer.Add(record);
    }
  }
  return answer;
}

Answer Subscriptions::Subscribe(const Request& request, const Subscription& subscription) {
  const InformInfo& filter = subscription.filter;
  const Gid gid = filter.Get(kInformInfo.gid);
  const Lid first = filter.Get(kInformInfo.lid_range_begin);
  if (gid == Gid{} && first != kPermissiveLid && LastLid(filter) < first) {
    return Answer::Invalid("the LID range ends before it begins");
  }
  if (gid == Gid{} && first != kPermissiveLid && HoldsHiddenPort(request, first, LastLid(filter))) {
    return Answer::Invalid("the LID range holds a port outside the asker's partitions");
  }
  if (gid != Gid{} && !IsMulticast(gid) &&
      !(FindGid(request.subnet, gid) && request.partitions.CanSee(request.requester, gid.guid))) {
    return Answer::Invalid("no port has that GID");
  }
  if (filter.Get(kInformInfo.is_generic) != 0 &&
      IsSecurityTrap(filter.Get(kInformInfo.trap_number)) && !request.is_trusted) {
    return Answer::Invalid("a security trap needs the SA's key");
  }

  std::vector<Subscription>& held = by_port_[request.requester];
  if (const auto same = FindSame(held, subscription); same != held.end()) {
    *same = subscription;
  } else if (held.size() < kMaxPerPort) {
    held.push_back(subscription);
  } else {
    return Answer::NoResources("the port has too many subscriptions");
  }
  return Answer::Of(filter);
}

Answer Subscriptions::Unsubscribe(Guid port, const Subscription& subscription) {
  std::vector<Subscription>& held = by_port_[port];
  const auto same = FindSame(held, subscription);
  const bool was_held = same != held.end();
  if (was_held) held.erase(same);
  if (held.empty()) by_port_.erase(port);
  return was_held ? Answer::Of(subscription.filter)
                  : Answer::Invalid("there is no such subscription");
}

}  // namespace weft::sm::sa
