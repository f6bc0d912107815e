#include "sm/sa/services.h"

#include <chrono>
#include <optional>

#include "sm/sa/component_filter.h"

namespace weft::sm::sa {
namespace {

using mad::kServiceRecord;
using mad::ServiceRecord;

// The record of a Set or Delete, with the defaults for what it does not name.
ServiceRecord ServiceIn(const Request& request) {
  auto record = request.mad.payload<ServiceRecord>();
  if (!request.Has(kServiceRecord.service_p_key)) {
    record.Set(kServiceRecord.service_p_key, kDefaultPKey);
  }
  if (!request.Has(kServiceRecord.service_lease)) {
    record.Set(kServiceRecord.service_lease, ServiceRecord::kEndlessLease);
  }
  return record;
}

std::optional<Answer> RefusalToChange(const Request& request, const ServiceRecord& record) {
  if (!request.Has(ComponentsOf(kServiceRecord.service_id, kServiceRecord.service_gid))) {
    return Answer::Incomplete("a service needs its ID and GID");
  }
  const Gid gid = record.Get(kServiceRecord.service_gid);
  const PKey key = record.Get(kServiceRecord.service_p_key);
  // Some clients leave the GID's prefix zero, so its GUID alone counts.
  if (!request.subnet.FindPort(gid.guid)) return Answer::Invalid("no port has the service's GID");
  if (!request.partitions.Includes(request.requester, key) ||
      !request.partitions.Includes(gid.guid, key)) {
    return Answer::Invalid("the asker or the service's port is not in its partition");
  }
  return std::nullopt;
}

}  // namespace

Answer Services::Find(const Request& request) const {
  const ComponentFilter filter(mad::FieldsOfSubnetRecord(ServiceRecord::kId),
                               request.mad.payload<ServiceRecord>(),
                               request.components() & ~kServiceRecord.service_lease.component);
  Answer answer;
  for (const auto& [key, service] : services_) {
    if (service.lease_end > request.now && filter.Passes(service.record) &&
        request.partitions.Includes(request.requester, std::get<PKey>(key))) {
      answer.Add(Show(service, request));
    }
  }
  return answer;
}

Answer Services::Set(const Request& request) {
  const ServiceRecord record = ServiceIn(request);
  if (std::optional<Answer> refusal = RefusalToChange(request, record)) return *std::move(refusal);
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
  if (std::optional<Answer> refusal = RefusalToChange(request, record)) return *std::move(refusal);
  const auto removed = services_.extract(KeyOf(record));
  if (!removed || removed.mapped().lease_end <= request.now) return {};
  return Answer::Of(Show(removed.mapped(), request));
}

void Services::RemoveAll(Guid port) {
  std::erase_if(services_,
                [port](const auto& entry) { return std::get<Gid>(entry.first).guid == port; });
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
