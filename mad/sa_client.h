// Queries to the Subnet Administrator of one port's subnet.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "mad/agent.h"
#include "mad/wire/sa_records.h"

namespace weft::mad {

// Each transmission goes to the SM that the port then names, so a query survives a takeover. As in
// Linux, silence is retried, any status ends the query (BUSY too), and a port that requires a GRH
// addresses the SA by its well-known GID. Queries beyond kWindow wait their turn, and that counts
// against the time that the policy gives them. Callbacks and Handles follow the rules of Agent.
//
// Errors: NOT_FOUND for "no records", FAILED_PRECONDITION for any other SA status (the message
// names it), UNAVAILABLE if the port knows no SM, DEADLINE_EXCEEDED if no answer came,
// RESOURCE_EXHAUSTED beyond kMaxWaiting, and those of Agent.
class SaClient {
 public:
  // What Linux makes of a timeout of 4 s: a tenth of it for each try, and ten retries.
  static constexpr RetryPolicy kDefaultPolicy{std::chrono::milliseconds(400), 10};
  // Keeps one host from overrunning the receive queue that all share at the SM's port.
  static constexpr size_t kWindow = 64;
  static constexpr size_t kMaxWaiting = 1 << 16;

  template <typename Result>
  using Done = absl::AnyInvocable<void(const absl::StatusOr<Result>&)>;

  static absl::StatusOr<std::unique_ptr<SaClient>> Create(Env& env, Transport& transport,
                                                          RetryPolicy policy = kDefaultPolicy);
  virtual ~SaClient() = default;

  // Any request of the SA's class; the result is a response whose status is success.
  virtual Handle Query(const Mad& request, Done<Message> done) = 0;

  // SubnAdmGet, Set or Delete of one record.
  template <typename Record>
  Handle Exchange(Method method, const Record& record, uint64_t components, Done<Record> done) {
    return Query(MakeSaRequest(method, record, components),
                 [done = std::move(done)](const absl::StatusOr<Message>& response) mutable {
                   if (!response.ok()) return done(response.status());
                   return done(response->mad.payload<Record>());
                 });
  }

  template <typename Record>
  Handle GetTable(const Record& wanted, uint64_t components, Done<std::vector<Record>> done) {
    return Query(MakeSaRequest(Method::kGetTable, wanted, components),
                 [done = std::move(done)](const absl::StatusOr<Message>& response) mutable {
                   if (!response.ok()) return done(response.status());
                   return done(RecordsOf<Record>(*response));
                 });
  }

  template <typename Record>
  static Mad MakeSaRequest(Method method, const Record& record, uint64_t components) {
    return MakeMad(MgmtClass::kSubnAdm, method, Record::kId)
        .Set(kSa.component_mask, components)
        .set_payload(record);
  }

 private:
  template <typename Record>
  static std::vector<Record> RecordsOf(const Message& table) {
    const size_t stride = size_t{table.mad.Get(kSa.attribute_offset)} * 8;
    const ByteSpan data = table.rmpp_data;
    std::vector<Record> records;
    for (size_t at = 0; stride >= Record::kSize && at + Record::kSize <= data.size();
         at += stride) {
      std::copy_n(&data[at], Record::kSize, records.emplace_back().bytes.begin());
    }
    return records;
  }
};

}  // namespace weft::mad
