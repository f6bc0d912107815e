#include "scenarios/invariants/outside/sa/record_model.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "mad/wire/common_attributes.h"
#include "mad/wire/subnet_records.h"
#include "scenarios/invariants/outside/sm/device_settings.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using mad::kPortInfo;

// Each of its public functions adds the records that go by the LID of one end port.
class RecordLister {
 public:
  explicit RecordLister(const Question& question) : question_(question), subnet_(question.subnet) {
    answer.fields = mad::FieldsOfSubnetRecord(question.mad.attribute_id());
  }

  void Node(PortRef end) {
    using mad::kNodeInfo;
    const fabric::NodeSpec& node = subnet_.node(end);
    mad::NodeInfo info;
    info.Set(kNodeInfo.base_version, 1)
        .Set(kNodeInfo.class_version, 1)
        .Set(kNodeInfo.node_type, node.type)
        .Set(kNodeInfo.num_ports, node.port_count())
        .Set(kNodeInfo.system_image_guid, node.system_image_guid)
        .Set(kNodeInfo.node_guid, node.guid)
        .Set(kNodeInfo.port_guid, subnet_.port(end).guid)
        .Set(kNodeInfo.partition_cap, subnet_.fabric().capabilities(end.node).p_keys)
        .Set(kNodeInfo.device_id, node.device_id)
        .Set(kNodeInfo.local_port_num, end.port)
        .Set(kNodeInfo.vendor_id, node.vendor_id);
    auto record = At<mad::NodeRecord>(end).Write(mad::NodeRecord::kAttributeAt, info);
    std::copy_n(node.description.begin(), std::min<size_t>(node.description.size(), 64),
                &record.bytes[mad::NodeRecord::kDescriptionAt]);
    Offer(ModelRecord(record));
  }

  void PortInfo(PortRef end) {
    constexpr size_t kAt = mad::PortInfoRecord::kAttributeAt;
    constexpr uint64_t kMask = mad::Component(7);
    constexpr uint64_t kMask2 = mad::Component(53);
    const auto wanted = question_.mad.payload<mad::PortInfoRecord>();
    const uint8_t options = question_.Names(mad::kPortInfoRecord.options)
                                ? wanted.Get(mad::kPortInfoRecord.options)
                                : 0;
    const bool is_by_bits = question_.mad.attribute_modifier() >> 31 != 0;
    for (const PortRef port : PortsOf(end)) {
      mad::PortInfo info = subnet_.port(port).info;
      const auto lacks = [&](uint64_t component, const auto& mask) {
        return is_by_bits && (question_.components() & component) != 0 &&
               (wanted.Read<mad::PortInfo>(kAt).Get(mask) & ~info.Get(mask)) != 0;
      };
      if (lacks(kMask, kPortInfo.capability_mask) || lacks(kMask2, kPortInfo.capability_mask2)) {
        continue;
      }
      if (!question_.is_trusted) info.Set(kPortInfo.m_key, MKey());
      if ((options & 0x80) == 0 && subnet_.Supports(port, mad::kIsExtendedSpeedsSupported) &&
          info.Get(kPortInfo.link_speed_ext_active) != 0) {
        constexpr uint8_t kQdr = 4;
        for (const auto& speeds : {kPortInfo.link_speed_supported, kPortInfo.link_speed_enabled}) {
          info.Set(speeds, info.Get(speeds) | kQdr);
        }
        info.Set(kPortInfo.link_speed_active, kQdr);
      }
      ModelRecord record(At<mad::PortInfoRecord>(end)
                             .Set(mad::kPortInfoRecord.port_num, port.port)
                             .Set(mad::kPortInfoRecord.options, options)
                             .Write(kAt, info));
      // These change between sweeps, or belong to an SMP and not to the port.
      for (const mad::FieldSpec& field : std::initializer_list<mad::FieldSpec>{
               kPortInfo.local_port_num, kPortInfo.client_reregister, kPortInfo.m_key_violations,
               kPortInfo.p_key_violations, kPortInfo.q_key_violations}) {
        record.LeaveOpen(field, kAt);
      }
      Offer(std::move(record), is_by_bits ? kMask | kMask2 : 0);
    }
  }

  void Switch(PortRef end) {
    if (end.port != 0) return;
    constexpr size_t kAt = mad::SwitchInfoRecord::kAttributeAt;
    ModelRecord record(
        At<mad::SwitchInfoRecord>(end).Write(kAt, subnet_.fabric().switch_info(end.node)));
    // A join may be raising the top just now.
    Offer(record.LeaveOpen(mad::kSwitchInfo.port_state_change, kAt)
              .LeaveOpen(mad::kSwitchInfo.multicast_fdb_top, kAt));
  }

  void Links(PortRef end) {
    using mad::kLinkRecord;
    const Lid wanted = question_.mad.payload<mad::LinkRecord>().Get(kLinkRecord.to_lid);
    for (const PortRef port : PortsOf(end)) {
      if (!subnet_.port(port).link_up()) continue;
      const PortRef far = *subnet_.port(port).peer;
      const fabric::Port& far_end = subnet_.port(subnet_.EndOf(far));
      if (!subnet_.CanSee(question_.asker, subnet_.EndOf(far)) ||
          (question_.Names(kLinkRecord.to_lid) && !far_end.Holds(wanted))) {
        continue;
      }
      Offer(ModelRecord(At<mad::LinkRecord>(end)
                            .Set(kLinkRecord.from_port, port.port)
                            .Set(kLinkRecord.to_port, far.port)
                            .Set(kLinkRecord.to_lid, far_end.lid())),
            kLinkRecord.to_lid.component);
    }
  }

  void Sm(PortRef end) {
    using mad::kSmInfo;
    const SmRecord* sm = subnet_.evidence.sms.Find(end);
    if (sm == nullptr) return;
    // The master ignores an SM with other keys, and one that checks the subnet hides its state.
    const SmRecord& master = *subnet_.evidence.sms.Find(subnet_.master);
    answer.is_unknown |=
        !sm->orders || sm->sm_key != master.sm_key || sm->orders->m_key != master.orders->m_key;
    if (answer.is_unknown) return;
    mad::SmInfo info;
    info.Set(kSmInfo.guid, subnet_.port(end).guid)
        .Set(kSmInfo.sm_key, question_.is_trusted ? *sm->sm_key : 0)
        .Set(kSmInfo.priority, *sm->priority)
        .Set(kSmInfo.sm_state, *sm->state);
    constexpr size_t kAt = mad::SmInfoRecord::kAttributeAt;
    Offer(
        ModelRecord(At<mad::SmInfoRecord>(end).Write(kAt, info)).LeaveOpen(kSmInfo.act_count, kAt));
  }

  void LinearTable(PortRef end) {
    if (end.port != 0) return;
    const fabric::ForwardingTables& tables = subnet_.fabric().forwarding_tables();
    for (size_t block = 0; block <= tables.top(end.node).value() / 64U; ++block) {
      auto record = At<mad::LftRecord>(end).Set(mad::kLftRecord.block_num, block);
      for (size_t i = 0; i < 64; ++i) {
        record.bytes[mad::LftRecord::kAttributeAt + i] =
            tables.OutputPort(end.node, Lid(block * 64 + i));
      }
      Offer(ModelRecord(record));
    }
  }

  void MulticastTable(PortRef end) {
    if (end.port != 0) return;
    // The SM may be writing them just now, or may have been told not to.
    answer.is_unknown |=
        !subnet_.settings().has_multicast ||
        subnet_.evidence.world.booted_host(subnet_.master.node)->awaits_smp(subnet_.master.port);
    std::map<std::pair<size_t, size_t>, mad::MulticastForwardingTable> masks;  // Block, position.
    for (const Lid mlid : subnet_.fabric().MulticastLids(end.node)) {
      const size_t index = mlid.value() - kFirstMulticastLid.value();
      for (const PortNumber port : subnet_.fabric().MulticastPorts(end.node, mlid)) {
        mad::WriteBits(masks[{index / 32, port / 16}].bytes.data(),
                       index % 32 * 16 + 15 - port % 16, 1, 1);
      }
    }
    const size_t blocks = masks.empty() ? 0 : masks.rbegin()->first.first + 1;
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t position = 0; position <= subnet_.node(end).port_count() / 16U; ++position) {
        Offer(ModelRecord(At<mad::MftRecord>(end)
                              .Set(mad::kMftRecord.position, position)
                              .Set(mad::kMftRecord.block_num, block)
                              .Write(mad::MftRecord::kAttributeAt, masks[{block, position}])));
      }
    }
  }

  void SlToVl(PortRef end) {
    using mad::kSlToVlRecord;
    constexpr size_t kAt = mad::SlToVlRecord::kAttributeAt;
    for (const PortRef output : PortsOf(end, kSlToVlRecord.output_port_num)) {
      for (const PortRef input : PortsOf(end, kSlToVlRecord.input_port_num)) {
        ModelRecord record(At<mad::SlToVlRecord>(end)
                               .Set(kSlToVlRecord.input_port_num, end.port == 0 ? input.port : 0)
                               .Set(kSlToVlRecord.output_port_num, end.port == 0 ? output.port : 0)
                               .Write(kAt, subnet_.port(output).SlToVl(input.port)));
        if (!HasQosTables(subnet_, output) || !subnet_.Supports(end, mad::kIsSlMappingSupported)) {
          record.LeaveOpenFrom(kAt);
        }
        Offer(std::move(record),
              kSlToVlRecord.input_port_num.component | kSlToVlRecord.output_port_num.component);
      }
    }
  }

  void Arbitration(PortRef end) {
    const auto& table = mad::kVlArbitrationRecord;
    constexpr size_t kAt = mad::VlArbitrationRecord::kAttributeAt;
    for (const PortRef port : PortsOf(end, table.output_port_num)) {
      for (size_t block = 0; block < 4; ++block) {
        ModelRecord record(At<mad::VlArbitrationRecord>(end)
                               .Set(table.output_port_num, port.port)
                               .Set(table.block_num, block + 1));
        std::copy_n(&subnet_.port(port).tables().vl_arbitration[block / 2][block % 2 * 64], 64,
                    &record.bytes[kAt]);
        if (!HasQosTables(subnet_, port)) record.LeaveOpenFrom(kAt);
        Offer(std::move(record), table.output_port_num.component);
      }
    }
  }

  void PKeys(PortRef end) {
    const auto& table = mad::kPKeyTableRecord;
    constexpr size_t kAt = mad::PKeyTableRecord::kAttributeAt;
    const fabric::NodeCapabilities& node = subnet_.fabric().capabilities(end.node);
    for (const PortRef port : PortsOf(end, table.port_num)) {
      const fabric::Port& real = subnet_.port(port);
      for (size_t first = 0; first < (port == end ? node.p_keys : node.enforced_p_keys);
           first += 32) {
        ModelRecord record(At<mad::PKeyTableRecord>(end)
                               .Set(table.block_num, first / 32)
                               .Set(table.port_num, port.port));
        for (size_t i = 0; i < 32; ++i) {
          mad::WriteBits(&record.bytes[kAt], i * 16, 16, real.p_keys()[first + i].value());
        }
        // The SM does not read the table of a switch port that does not use it.
        if (port != end &&
            (!real.link_up() || !real.info.Get(kPortInfo.partition_enforcement_inbound))) {
          record.LeaveOpenFrom(kAt);
        }
        Offer(std::move(record), table.port_num.component);
      }
    }
  }

  void Guids(PortRef end) {
    auto record = At<mad::GuidInfoRecord>(end);
    mad::WriteBits(&record.bytes[mad::GuidInfoRecord::kAttributeAt], 0, 64,
                   subnet_.port(end).guid.value());
    Offer(ModelRecord(record));
  }

  ModelAnswer answer;

 private:
  template <typename Record>
  Record At(PortRef end) const {
    Record record;
    mad::WriteBits(record.bytes.data(), 0, 16, subnet_.port(end).lid().value());
    return record;
  }

  // Of a switch, all ports but those that lead to an adapter which the asker cannot see.
  std::vector<PortRef> PortsOf(PortRef end) const {
    if (end.port != 0) return {end};
    std::vector<PortRef> ports;
    for (int number = 0; number <= subnet_.node(end).port_count(); ++number) {
      const PortRef ref{end.node, static_cast<PortNumber>(number)};
      const fabric::Port& port = subnet_.port(ref);
      if (!port.link_up() || subnet_.node(*port.peer).is_switch() ||
          subnet_.CanSee(question_.asker, *port.peer)) {
        ports.push_back(ref);
      }
    }
    return ports;
  }

  template <typename Record>
  std::vector<PortRef> PortsOf(PortRef end, const mad::Field<Record, PortNumber>& number) const {
    std::vector<PortRef> ports = PortsOf(end);
    const PortNumber wanted = question_.mad.payload<Record>().Get(number);
    std::erase_if(ports, [&](PortRef port) {
      return end.port == 0 && question_.Names(number) && port.port != wanted;
    });
    return ports;
  }

  // The LID, and the components in `matched`, have had their own rules applied.
  void Offer(ModelRecord record, uint64_t matched = 0) {
    if (answer.Matches(question_, answer.fields, ~(matched | mad::Component(0)), record)) {
      answer.records.push_back(std::move(record));
    }
  }

  const Question& question_;
  const SettledSubnet& subnet_;
};

}  // namespace

std::optional<ModelAnswer> ModelSubnetRecords(const Question& question) {
  using Family = std::pair<mad::AttributeId, void (RecordLister::*)(PortRef)>;
  static constexpr auto kFamilies = std::to_array<Family>({
      {mad::NodeRecord::kId, &RecordLister::Node},
      {mad::PortInfoRecord::kId, &RecordLister::PortInfo},
      {mad::SwitchInfoRecord::kId, &RecordLister::Switch},
      {mad::LinkRecord::kId, &RecordLister::Links},
      {mad::SmInfoRecord::kId, &RecordLister::Sm},
      {mad::LftRecord::kId, &RecordLister::LinearTable},
      {mad::MftRecord::kId, &RecordLister::MulticastTable},
      {mad::SlToVlRecord::kId, &RecordLister::SlToVl},
      {mad::VlArbitrationRecord::kId, &RecordLister::Arbitration},
      {mad::PKeyTableRecord::kId, &RecordLister::PKeys},
      {mad::GuidInfoRecord::kId, &RecordLister::Guids},
  });
  const auto* family = std::ranges::find(kFamilies, question.mad.attribute_id(), &Family::first);
  if (family == kFamilies.end()) return std::nullopt;
  RecordLister lister(question);
  lister.answer.RefuseIf(family->first == mad::PKeyTableRecord::kId && !question.is_trusted,
                         kInvalid);
  // The model leaves the whole tables of a large subnet unjudged, since it would double their cost.
  constexpr size_t kMostEndPorts = 2048;
  const SettledSubnet& subnet = question.subnet;
  std::vector<PortRef> ends;
  if ((question.components() & mad::Component(0)) != 0) {
    const auto named =
        subnet.FindLid(question.mad.payload<mad::NodeRecord>().Get(mad::kNodeRecord.lid));
    if (named && subnet.CanSee(question.asker, *named)) ends = {*named};
  } else if (subnet.by_lid.size() <= kMostEndPorts) {
    ends = subnet.SeenBy(question.asker);
  } else {
    lister.answer.is_unknown = true;
  }
  for (const PortRef end : ends) (lister.*family->second)(end);
  return std::move(lister.answer);
}

ModelAnswer ModelClassPortInfo(const Question& question) {
  using mad::kClassPortInfo;
  const Settings& settings = question.subnet.settings();
  constexpr uint16_t kMulticast = UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP;
  constexpr uint32_t kQos = UMAD_SA_CAP_MASK2_IS_QOS_SUP;
  constexpr uint8_t kOneSecond = 18;
  ModelRecord record(
      mad::ClassPortInfo()
          .Set(kClassPortInfo.base_version, 1)
          .Set(kClassPortInfo.class_version, 2)
          .Set(kClassPortInfo.capability_mask, settings.has_multicast ? kMulticast : 0)
          .Set(kClassPortInfo.capability_mask2, settings.has_qos ? kQos : 0)
          .Set(kClassPortInfo.resp_time_value, kOneSecond));
  const auto open = mad::ClassPortInfo()
                        .Set(kClassPortInfo.capability_mask, UINT16_MAX - kMulticast)
                        .Set(kClassPortInfo.capability_mask2, ~kQos);
  record.open.assign(open.bytes.begin(), open.bytes.end());
  record.LeaveOpenFrom(kClassPortInfo.redirect_gid.bit_offset / 8);
  return {.records = {std::move(record)}, .fields = ListOfFields(kClassPortInfo)};
}

}  // namespace weft::scenarios::reference
