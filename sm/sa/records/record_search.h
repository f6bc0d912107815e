// What the families that describe the subnet share: each makes its records from the picture and
// offers them, and the search keeps those that the request asks for.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "mad/wire/subnet_records.h"
#include "sm/sa/component_filter.h"
#include "sm/sa/request.h"
#include "sm/sa/subnet_queries.h"

namespace weft::sm::sa {

// `Record` begins with the LID of an end port, which is its component 0.
template <typename Record>
class RecordSearch {
 public:
  // The caller sees to the components in `own_rules` itself.
  explicit RecordSearch(const Request& request, uint64_t own_rules = 0)
      : request_(request),
        wanted_(request.mad.payload<Record>()),
        filter_(mad::FieldsOfSubnetRecord(Record::kId), wanted_,
                request.components() & ~(own_rules | mad::Component(0))) {}

  const Record& wanted() const { return wanted_; }

  // Those that the request asks about, by any of their LIDs, and may see.
  std::vector<PortRef> EndPorts() const {
    if (!request_.Has(mad::Component(0))) return VisibleEndPorts(request_, std::nullopt);
    return VisibleEndPorts(request_, Lid(mad::ReadBits(wanted_.bytes.data(), 0, 16)));
  }

  // The ports that go by the LID of `end_port`, and that `number` allows. It chooses among a
  // switch's ports only, since any other port is known by its LID alone.
  std::vector<PortRef> PortsUnder(PortRef end_port,
                                  const mad::Field<Record, PortNumber>& number) const {
    std::vector<PortRef> ports = sa::PortsUnder(request_, end_port);
    if (request_.Has(number) && request_.subnet.node(end_port.node).is_switch()) {
      std::erase_if(ports, [&](PortRef ref) { return ref.port != wanted_.Get(number); });
    }
    return ports;
  }

  void Offer(const Record& record) {
    if (filter_.Passes(record)) answer_.Add(record);
  }

  Answer Take() { return std::move(answer_); }

 private:
  const Request& request_;
  Record wanted_;
  ComponentFilter<Record> filter_;
  Answer answer_;
};

}  // namespace weft::sm::sa
