#include "sm/sa/services.h"

#include <chrono>

#include "sm/sa/component_filter.h"

namespace weft::sm::sa {
namespace {

using mad::kServiceRecord;
using mad::ServiceRecord;

// The record of a Set or Delete, with the defaults for what it leaves open.
ServiceRecord ServiceIn(const Request& request) {
  auto record = request.mad.payload<ServiceRecord>();
  if (!request.Has(kServiceRecord.service_p_key) &&
      record.Get(kServiceRecord.service_p_key) == PKey(0)) {
    record.Set(kServiceRecord.service_p_key, kDefaultPKey);
  }
  if (!request.Has(kServiceRecord.service_lease)) {
    record.Set(kServiceRecord.service_lease, ServiceRecord::kEndlessLease);
  }
  return record;
}

bool IsInPartitionOf(const ServiceRecord& record, const Request& request, Guid port) {
  return request.partitions.Includes(port, record.Get(kServiceRecord.service_p_key));
}

}  // namespace

Answer Services::Find(const Request& request) const {
  const ComponentFilter filter(mad::FieldsOfSubnetRecord(ServiceRecord::kId),
                               request.mad.payload<ServiceRecord>(),
                               request.components() & ~kServiceRecord.service_lease.component);
  Answer answer;
  for (const auto& [key, service] : services_) {
    if (service.lease_end > request.now && filter.Passes(service.record) &&
        IsInPartitionOf(service.record, request, request.requester)) {
      answer.Add(Show(service, request));
    }
  }
  return answer;
}

Answer Services::Set(const Request& request) {
  const ServiceRecord record = ServiceIn(request);
  if (!request.Has(ComponentsOf(kServiceRecord.service_id, kServiceRecord.service_gid))) {
    return Answer::Incomplete("a service needs its ID and GID");
  }
  if (!IsInPartitionOf(record, request, request.requester)) {
    return Answer::Invalid("the asker is not in the service's partition");
  }
  // As in OpenSM, the prefix of a port's GID does not count.
  if (const Gid gid = record.Get(kServiceRecord.service_gid); !IsMulticast(gid)) {
    if (!request.subnet.FindPort(gid.guid)) return Answer::Invalid("no port has the service's GID");
    if (!IsInPartitionOf(record, request, gid.guid)) {
      return Answer::Invalid("the service's port is not in its partition");
    }
  }
  if (services_.size() == kMaxServices) {
    std::erase_if(services_,
                  [&](const auto& entry) { return entry.second.lease_end <= request.now; });
  }
  if (services_.size() == kMaxServices && !services_.contains(KeyOf(record))) {
    return Answer::NoResources("too many services are registered");
  }
  const uint32_t lease = record.Get(kServiceRecord.service_lease);
  Service& service = services_[KeyOf(record)];
  service = {record, Time::max()};
  if (lease != ServiceRecord::kEndlessLease) {
    service.lease_end = request.now + std::chrono::seconds(lease);
  }
  return Answer::Of(Show(service, request));
}

Answer Services::Delete(const Request& request) {
  const ServiceRecord record = ServiceIn(request);
  if (!IsInPartitionOf(record, request, request.requester)) {
    return Answer::Invalid("the asker is not in the service's partition");
  }
  const auto removed = services_.extract(KeyOf(record));
  if (!removed || removed.mapped().lease_end <= request.now) return {};
  return Answer::Of(Show(removed.mapped(), request));
}

void Services::RemoveAll(Guid port) {
  std::erase_if(services_,
                [port](const auto& entry) { return std::get<Gid>(entry.first).guid == port; });
}

void Services::RemoveThoseOutside(const Subnet& subnet, const Partitions& partitions) {
  std::erase_if(services_, [&](const auto& entry) {
    const Gid& gid = std::get<Gid>(entry.first);
    return !IsMulticast(gid) && subnet.FindPort(gid.guid) &&
           !partitions.Includes(gid.guid, std::get<PKey>(entry.first));
  });
}

Services::Key Services::KeyOf(const ServiceRecord& record) {
  return {record.Get(kServiceRecord.service_id), record.Get(kServiceRecord.service_gid),
          record.Get(kServiceRecord.service_p_key)};
}

ServiceRecord Services::Show(const Service& service, const Request& request) {
  ServiceRecord record = service.record;
  if (service.lease_end != Time::max()) {
    record.Set(kServiceRecord.service_lease,
               std::chrono::ceil<std::chrono::seconds>(service.lease_end - request.now).count());
  }
  if (!request.is_trusted) record.Set(kServiceRecord.service_key, {});
  return record;
}

}  // namespace weft::sm::sa
