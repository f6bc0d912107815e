#include "scenarios/invariants/outside/sa/service_book.h"

#include <chrono>

namespace weft::scenarios::reference {

using mad::kServiceRecord;
using mad::ServiceRecord;

ServiceBook::Name ServiceBook::NameOf(const ServiceRecord& record) {
  return {record.Get(kServiceRecord.service_id), record.Get(kServiceRecord.service_gid),
          record.Get(kServiceRecord.service_p_key)};
}

ServiceBook::Service ServiceBook::ServiceIn(const Question& question) {
  auto record = question.mad.payload<ServiceRecord>();
  if (!question.Names(kServiceRecord.service_p_key) && std::get<PKey>(NameOf(record)) == PKey()) {
    record.Set(kServiceRecord.service_p_key, kDefaultPKey);
  }
  if (!question.Names(kServiceRecord.service_lease)) {
    record.Set(kServiceRecord.service_lease, ServiceRecord::kEndlessLease);
  }
  const uint32_t lease = record.Get(kServiceRecord.service_lease);
  return {record, lease == ServiceRecord::kEndlessLease
                      ? Time::max()
                      : question.now + std::chrono::seconds(lease)};
}

ModelRecord ServiceBook::Show(const Question& question, const Service& service) {
  ServiceRecord record = service.record;
  if (service.end != Time::max()) {
    const auto left = std::chrono::ceil<std::chrono::seconds>(service.end - question.now);
    record.Set(kServiceRecord.service_lease, left.count());
  }
  if (!question.is_trusted) record.Set(kServiceRecord.service_key, {});
  return ModelRecord(record);
}

void ServiceBook::OnSettled(const SettledSubnet& subnet, const std::set<Guid>& left,
                            bool is_exact) {
  std::erase_if(services_, [&](const auto& entry) {
    const auto& [id, gid, key] = entry.first;
    if (!is_exact) doubted_.insert(entry.first);
    const auto port = IsMulticast(gid) ? std::nullopt : subnet.FindGuid(gid.guid);
    return !is_exact || (subnet.orders->drops_subscriptions && left.contains(gid.guid)) ||
           (port && !subnet.IsMember(*port, key));
  });
}

void ServiceBook::Doubt(const ServiceRecord& record) {
  services_.erase(NameOf(record));
  doubted_.insert(NameOf(record));
}

ModelAnswer ServiceBook::Register(const Question& question) const {
  // The model does not follow an SA to its limit.
  constexpr size_t kMostServices = 1 << 16;
  const Service service = ServiceIn(question);
  const auto [id, gid, key] = NameOf(service.record);
  const std::optional<fabric::PortRef> port = question.subnet.FindGuid(gid.guid);
  ModelAnswer answer{.records = {Show(question, service)},
                     .fields = mad::FieldsOfSubnetRecord(ServiceRecord::kId),
                     .is_unknown = services_.size() + doubted_.size() >= kMostServices};
  answer.RefuseIf(!question.Names(kServiceRecord.service_id, kServiceRecord.service_gid),
                  kIncomplete);
  answer.RefuseIf(!question.subnet.IsMember(question.asker, key) ||
                      (!IsMulticast(gid) && (!port || !question.subnet.IsMember(*port, key))),
                  kInvalid);
  return answer;
}

ModelAnswer ServiceBook::Delete(const Question& question) const {
  const Name name = NameOf(ServiceIn(question).record);
  ModelAnswer answer{.fields = mad::FieldsOfSubnetRecord(ServiceRecord::kId),
                     .is_unknown = doubted_.contains(name)};
  answer.RefuseIf(!question.subnet.IsMember(question.asker, std::get<PKey>(name)), kInvalid);
  const auto found = services_.find(name);
  if (found != services_.end() && found->second.end > question.now) {
    answer.records = {Show(question, found->second)};
  }
  return answer;
}

ModelAnswer ServiceBook::Find(const Question& question) const {
  ModelAnswer answer{.fields = mad::FieldsOfSubnetRecord(ServiceRecord::kId),
                     .may_hold_more = !doubted_.empty()};
  for (const auto& [name, service] : services_) {
    if (service.end > question.now &&
        question.subnet.IsMember(question.asker, std::get<PKey>(name)) &&
        answer.Matches(question, answer.fields, ~kServiceRecord.service_lease.component,
                       ModelRecord(service.record))) {
      answer.records.push_back(Show(question, service));
    }
  }
  return answer;
}

void ServiceBook::Apply(const Question& question) {
  const Service service = ServiceIn(question);
  doubted_.erase(NameOf(service.record));
  if (question.mad.method() == mad::Method::kSet) {
    services_[NameOf(service.record)] = service;
  } else {
    services_.erase(NameOf(service.record));
  }
}

}  // namespace weft::scenarios::reference
