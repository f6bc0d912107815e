// The SMA's attributes. Each function serves a Get or a Set with any bytes in it. A Set that it
// refuses changes nothing, and the answer holds the values that are in force afterwards.
#pragma once

#include <cstdint>

#include "fabric/devices.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::fabric {

enum class SmpStatus : uint16_t {
  kOk = UMAD_STATUS_SUCCESS,
  kBadVersion = UMAD_STATUS_BAD_VERSION,
  kBadMethod = UMAD_STATUS_METHOD_NOT_SUPPORTED,
  kUnsupported = UMAD_STATUS_ATTR_NOT_SUPPORTED,
  kInvalid = UMAD_STATUS_INVALID_ATTR_VALUE,  // In the attribute or its modifier.
};

struct SmpData : mad::Wire<SmpData, UMAD_LEN_SMP_DATA> {};

// One request, and the answer that it is getting.
struct Exchange {
  bool is_set() const { return request.method() == mad::Method::kSet; }
  uint32_t modifier() const { return request.attribute_modifier(); }
  Node& node() const { return devices.node(arrival.node); }

  Devices& devices;
  PortRef arrival;  // The port that it came in by, which on a switch need not be port 0.
  const mad::Mad& request;
  bool hide_m_key = false;
  SmpData answer;
};

// node_attributes.cc
SmpStatus ServeNodeDescription(Exchange& exchange);
SmpStatus ServeNodeInfo(Exchange& exchange);
SmpStatus ServeSwitchInfo(Exchange& exchange);
SmpStatus ServeLinearForwardingTable(Exchange& exchange);
SmpStatus ServeMulticastForwardingTable(Exchange& exchange);

// port_info.cc
SmpStatus ServePortInfo(Exchange& exchange);
SmpStatus ServeMlnxExtendedPortInfo(Exchange& exchange);

// port_tables.cc
SmpStatus ServeGuidInfo(Exchange& exchange);
SmpStatus ServePKeyTable(Exchange& exchange);
SmpStatus ServeSlToVlTable(Exchange& exchange);
SmpStatus ServeVlArbitrationTable(Exchange& exchange);

// Copies `fields` from one attribute to another of its kind.
template <typename Attribute, typename... Fields>
void CopyFields(const Attribute& from, Attribute& to, const Fields&... fields) {
  (to.Set(fields, from.Get(fields)), ...);
}

}  // namespace weft::fabric
