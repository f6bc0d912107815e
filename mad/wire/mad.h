// A management datagram and the headers that its classes put before their payload.
#pragma once

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>

#include <cstdint>

#include "mad/ids.h"
#include "mad/wire/field.h"

namespace weft::mad {

// The values of these two may come from the wire, so any byte can occur.
enum class MgmtClass : uint8_t {
  kSubnLidRouted = UMAD_CLASS_SUBN_LID_ROUTED,
  kSubnAdm = UMAD_CLASS_SUBN_ADM,
  kPerf = UMAD_CLASS_PERF_MGMT,
  kCm = UMAD_CLASS_CM,
  kSubnDirected = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
};

enum class Method : uint8_t {
  kGet = UMAD_METHOD_GET,
  kSet = UMAD_METHOD_SET,
  kSend = UMAD_METHOD_SEND,
  kTrap = UMAD_METHOD_TRAP,
  kReport = UMAD_METHOD_REPORT,
  kTrapRepress = UMAD_METHOD_TRAP_REPRESS,
  kGetTable = UMAD_SA_METHOD_GET_TABLE,
  kGetTraceTable = UMAD_SA_METHOD_GET_TRACE_TABLE,
  kGetMulti = UMAD_SA_METHOD_GET_MULTI,
  kDelete = UMAD_SA_METHOD_DELETE,
  kGetResp = UMAD_METHOD_GET_RESP,
  kReportResp = UMAD_METHOD_REPORT_RESP,
  kGetTableResp = UMAD_SA_METHOD_GET_TABLE_RESP,
  kGetMultiResp = UMAD_SA_METHOD_GET_MULTI_RESP,
  kDeleteResp = UMAD_SA_METHOD_DELETE_RESP,
};

enum class RmppType : uint8_t { kNone = 0, kData = 1, kAck = 2, kStop = 3, kAbort = 4 };

using AttributeId = uint16_t;

struct Mad : Wire<Mad, 256> {
  MgmtClass mgmt_class() const;
  Method method() const;
  Tid tid() const;
  AttributeId attribute_id() const;
  uint32_t attribute_modifier() const;
  // Without a directed SMP's direction bit.
  uint16_t status() const;

  bool is_smp() const;
  // A TrapRepress counts as a response, as it does in the kernel.
  bool is_response() const;
  // Whether this is a segment, ACK, STOP or ABORT of an RMPP transfer.
  bool is_rmpp() const;
  // One of the last three.
  bool is_rmpp_control() const;

  // The attribute, wherever this MAD's class keeps it.
  template <typename Attribute>
  Attribute payload() const {
    return Read<Attribute>(payload_offset());
  }
  template <typename Attribute>
  Mad& set_payload(const Attribute& attribute) {
    return Write(payload_offset(), attribute);
  }
  size_t payload_offset() const;
};

template <typename T>
using MadField = Field<Mad, T>;

struct HeaderFields {
  MadField<uint8_t> base_version{"mad.base_version", Byte(0), Bits(8)};
  MadField<Hex<MgmtClass>> mgmt_class{"mad.mgmt_class", Byte(1), Bits(8)};
  MadField<uint8_t> class_version{"mad.class_version", Byte(2), Bits(8)};
  MadField<Hex<Method>> method{"mad.method", Byte(3), Bits(8)};
  MadField<Hex<uint16_t>> status{"mad.status", Byte(4), Bits(16)};
  MadField<Hex<uint16_t>> class_specific{"mad.class_specific", Byte(6), Bits(16)};
  MadField<Tid> tid{"mad.transaction_id", Byte(8), Bits(64)};
  MadField<Hex<AttributeId>> attribute_id{"mad.attribute_id", Byte(16), Bits(16)};
  MadField<Hex<uint32_t>> attribute_modifier{"mad.attribute_modifier", Byte(20), Bits(32)};
};
inline constexpr HeaderFields kHeader;

// All but the M_Key are those of a directed SMP.
struct SmpFields {
  MadField<bool> returning{"smp.direction", Byte(4), Bits(1)};
  MadField<uint8_t> hop_pointer{"smp.hop_pointer", Byte(6), Bits(8)};
  MadField<uint8_t> hop_count{"smp.hop_count", Byte(7), Bits(8)};
  MadField<MKey> m_key{"smp.m_key", Byte(24), Bits(64)};
  MadField<Lid> dr_slid{"smp.dr_slid", Byte(32), Bits(16)};
  MadField<Lid> dr_dlid{"smp.dr_dlid", Byte(34), Bits(16)};
  // Entry 0 of each path is unused.
  MadField<ByteSpan> initial_path{"smp.initial_path", Byte(128), Bytes(64)};
  MadField<ByteSpan> return_path{"smp.return_path", Byte(192), Bytes(64)};
};
inline constexpr SmpFields kSmp;

struct RmppFields {
  MadField<uint8_t> version{"rmpp.version", Byte(24), Bits(8)};
  MadField<RmppType> type{"rmpp.type", Byte(25), Bits(8)};
  MadField<uint8_t> resp_time{"rmpp.resp_time", Byte(26), Bits(5)};
  MadField<bool> last{"rmpp.last", Byte(26, 5), Bits(1)};
  MadField<bool> first{"rmpp.first", Byte(26, 6), Bits(1)};
  MadField<bool> active{"rmpp.active", Byte(26, 7), Bits(1)};
  MadField<uint8_t> status{"rmpp.status", Byte(27), Bits(8)};
  MadField<uint32_t> segment_number{"rmpp.segment_number", Byte(28), Bits(32)};
  MadField<uint32_t> payload_length{"rmpp.payload_length", Byte(32), Bits(32)};    // DATA
  MadField<uint32_t> new_window_last{"rmpp.new_window_last", Byte(32), Bits(32)};  // ACK
};
inline constexpr RmppFields kRmpp;

struct SaFields {
  MadField<Hex<uint64_t>> sm_key{"sa.sm_key", Byte(36), Bits(64)};
  // The distance between records, in units of eight bytes.
  MadField<uint16_t> attribute_offset{"sa.attribute_offset", Byte(44), Bits(16)};
  MadField<Hex<uint64_t>> component_mask{"sa.component_mask", Byte(48), Bits(64)};
};
inline constexpr SaFields kSa;

inline constexpr size_t kMaxHops = UMAD_SMP_MAX_HOPS - 1;

// An SA status code (UMAD_SA_STATUS_*) as it stands in the header.
constexpr uint16_t SaStatus(unsigned code) { return static_cast<uint16_t>(code << 8); }

// The class version that Weft speaks.
constexpr uint8_t ClassVersion(MgmtClass mgmt_class) {
  return mgmt_class == MgmtClass::kSubnAdm || mgmt_class == MgmtClass::kCm ? 2 : 1;
}

// Where the headers of this class end.
size_t PayloadOffset(MgmtClass mgmt_class);
bool UsesRmpp(MgmtClass mgmt_class);
// Whether the MADs of this vendor class carry an OUI.
bool HasOui(MgmtClass mgmt_class);

// A MAD with its versions set, and zero in all else.
Mad MakeMad(MgmtClass mgmt_class, Method method, AttributeId attribute, uint32_t modifier = 0);

// An SMP that leaves through the ports of `path` in turn, at most kMaxHops of them. An empty path
// leads to the local port's own SMA.
Mad MakeDirectedSmp(Method method, AttributeId attribute, uint32_t modifier, ByteSpan path);

// A copy of `request` with the method that answers it and `status`. A directed SMP is turned round.
Mad MakeResponse(const Mad& request, uint16_t status = UMAD_STATUS_SUCCESS);

inline MgmtClass Mad::mgmt_class() const { return Get(kHeader.mgmt_class); }
inline Method Mad::method() const { return Get(kHeader.method); }
inline Tid Mad::tid() const { return Get(kHeader.tid); }
inline AttributeId Mad::attribute_id() const { return Get(kHeader.attribute_id); }
inline uint32_t Mad::attribute_modifier() const { return Get(kHeader.attribute_modifier); }

inline uint16_t Mad::status() const {
  const uint16_t direction = mgmt_class() == MgmtClass::kSubnDirected ? UMAD_SMP_DIRECTION : 0;
  return Get(kHeader.status) & ~direction;
}

inline bool Mad::is_smp() const {
  return mgmt_class() == MgmtClass::kSubnDirected || mgmt_class() == MgmtClass::kSubnLidRouted;
}

inline bool Mad::is_response() const {
  return (static_cast<uint8_t>(method()) & UMAD_METHOD_RESP_MASK) != 0 ||
         method() == Method::kTrapRepress;
}

inline bool Mad::is_rmpp() const { return Get(kRmpp.active) && UsesRmpp(mgmt_class()); }

inline bool Mad::is_rmpp_control() const { return is_rmpp() && Get(kRmpp.type) != RmppType::kData; }

inline size_t Mad::payload_offset() const {
  return is_smp() ? offsetof(umad_smp, data) : PayloadOffset(mgmt_class());
}

}  // namespace weft::mad
