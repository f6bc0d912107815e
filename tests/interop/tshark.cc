#include "tests/interop/tshark.h"

#include <gtest/gtest.h>

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mad/support/text.h"
#include "tests/interop/random_mads.h"
#include "tests/support/process.h"

namespace weft::test {
namespace {

// tshark calls a field infiniband.PREFIX.NAME, where NAME is ours without its underscores, unless
// `renamed` has "ours=theirs". There, "." is PREFIX itself, "/NAME" has no PREFIX, and "-" is a
// field that tshark lacks or misreads. Version 4.0 reads 12 of the 20 bits of a REQ's flow labels,
// and takes its packet rates from the wrong byte.
struct TsharkNames {
  const char* type;
  const char* prefix;
  const char* renamed;
};

constexpr TsharkNames kTsharkNames[] = {
    {"REQ", "cm.req",
     "local_comm_id=. responder_resources=responderres initiator_depth=initdepth "
     "remote_cm_response_timeout=remoteresptout transport_service_type=transpsvctype "
     "end_to_end_flow_control=e2eflowctrl starting_psn=startpsn "
     "local_cm_response_timeout=localresptout retry_count=retrcount partition_key=pkey "
     "path_packet_payload_mtu=pppmtu rdc_exists=rdcexist rnr_retry_count=rnrretrcount "
     "max_cm_retries=maxcmretr extended_transport_type=ext_transport "
     "primary_local_port_lid=prim_locallid primary_remote_port_lid=prim_remotelid "
     "primary_local_port_gid=prim_localgid primary_remote_port_gid=prim_remotegid "
     "primary_flow_label=- primary_packet_rate=- "
     "primary_traffic_class=prim_tfcclass primary_hop_limit=prim_hoplim primary_sl=prim_sl "
     "primary_subnet_local=prim_subnetlocal primary_local_ack_timeout=prim_localacktout "
     "alternate_local_port_lid=alt_locallid alternate_remote_port_lid=alt_remotelid "
     "alternate_local_port_gid=alt_localgid alternate_remote_port_gid=alt_remotegid "
     "alternate_flow_label=- alternate_packet_rate=- "
     "alternate_traffic_class=alt_tfcclass alternate_hop_limit=alt_hoplim alternate_sl=alt_sl "
     "alternate_subnet_local=alt_subnetlocal alternate_local_ack_timeout=alt_localacktout "
     "private_data=private"},
    {"REP", "cm.rep",
     "local_comm_id=. starting_psn=startpsn responder_resources=respres initiator_depth=initdepth "
     "target_ack_delay=tgtackdelay failover_accepted=failoveracc "
     "end_to_end_flow_control=e2eflowctrl rnr_retry_count=rnrretrcount private_data=private"},
    {"RTU", "cm.rtu", "private_data=private"},
    {"REJ", "cm.rej", "message_rejected=msgrej reject_info_length=rejinfolen private_data=private"},
    {"DREQ", "cm.dreq", "remote_qpn=/cm.req.remoteqpneecn private_data=private"},
    {"DREP", "cm.drsp", "private_data=private"},
    {"SubnGetResp.NodeInfo", "nodeinfo", ""},
    {"SubnGetResp.SwitchInfo", "switchinfo", "enhanced_port0=enhancedportzero multicast_fdb_top=-"},
    {"SubnGetResp.PortInfo", "portinfo",
     "m_key=m_key gid_prefix=guid m_key_lease_period=m_keyleaseperiod "
     "m_key_protect_bits=m_keyprotectbits m_key_violations=m_keyviolations "
     "p_key_violations=p_keyviolations q_key_violations=q_keyviolations "
     "multicast_p_key_trap_suppression_enabled=- capability_mask2=- link_speed_ext_active=- "
     "link_speed_ext_supported=- link_speed_ext_enabled=-"},
    {"SubnGetResp.SMInfo", "sminfo", "sm_key=sm_key"},
    {"SubnAdmGetResp.PathRecord", "pathrecord", "service_id=- p_key=p_key qos_class=-"},
    {"SubnAdmGetResp.MCMemberRecord", "mcmemberrecord", "q_key=q_key p_key=p_key"},
    {"SubnAdmSet.InformInfo", "informinfo",
     "trap_number=trapnumberdeviceid producer_type=producertypevendorid"},
    {"SubnAdmReport.Notice", "notice",
     "producer_type=producertypevendorid trap_number=trapnumberdeviceid data_details=- "
     "issuer_gid=- gid_addr=- lid_addr=- port_lid_addr=- port_no=- other_local_changes=- "
     "capability_mask=- change_flags=-"},
};

TsharkType Resolve(const TsharkNames& names) {
  std::map<std::string, std::string> renamed;
  for (const absl::string_view pair : absl::StrSplit(names.renamed, ' ', absl::SkipEmpty())) {
    renamed.insert(absl::StrSplit(pair, '='));
  }
  TsharkType resolved{TypeNamed(names.type)};
  for (const mad::FieldSpec& field : resolved.type.fields()) {
    if (absl::StrContains(field.name, '.')) continue;  // A header's.
    const std::string name =
        renamed.try_emplace(field.name, absl::StrReplaceAll(field.name, {{"_", ""}})).first->second;
    if (name == "-") continue;
    const std::string path = name == "."      ? names.prefix
                             : name[0] == '/' ? name.substr(1)
                                              : absl::StrCat(names.prefix, ".", name);
    resolved.fields.push_back({field, "infiniband." + path});
  }
  return resolved;
}

// `value`, and tshark's `text` for it, in one notation.
std::pair<std::string, std::string> InOneNotation(const mad::FieldValue& value,
                                                  const std::string& text) {
  if (absl::StrContains(text, ':')) return {value.text(), text};
  if (!value.bytes.empty()) {
    return {absl::BytesToHexString(std::string(value.bytes.begin(), value.bytes.end())), text};
  }
  const std::optional<uint64_t> number = ParseNumber(text);
  return {absl::StrCat(value.number), number ? absl::StrCat(*number) : text};
}

}  // namespace

std::vector<TsharkFrame> RunTshark(const std::string& path,
                                   const std::vector<std::string>& fields) {
  const std::set<std::string> columns(fields.begin(), fields.end());
  std::vector<std::string> command = {"tshark", "-n", "-r", path, "-Tfields", "-Eoccurrence=f"};
  for (const std::string& column : columns) command.push_back("-e" + column);
  const Finished tshark = RunProgram(command);
  EXPECT_EQ(tshark.status, 0) << tshark.err;

  std::vector<TsharkFrame> frames;
  for (const absl::string_view line : absl::StrSplit(tshark.out, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> values = absl::StrSplit(line, '\t');
    TsharkFrame& frame = frames.emplace_back();
    size_t index = 0;
    for (const std::string& column : columns) {
      if (const std::string& value = values.at(index++); !value.empty()) frame[column] = value;
    }
  }
  return frames;
}

const std::vector<TsharkType>& TsharkTypes() {
  static const std::vector<TsharkType> types = [] {
    std::vector<TsharkType> resolved;
    for (const TsharkNames& names : kTsharkNames) resolved.push_back(Resolve(names));
    return resolved;
  }();
  return types;
}

std::vector<std::string> TsharkFieldNames() {
  std::vector<std::string> names;
  for (const TsharkType& type : TsharkTypes()) {
    for (const TsharkField& field : type.fields) names.push_back(field.theirs);
  }
  return names;
}

void ExpectSameFields(const std::vector<TsharkField>& fields, const mad::Mad& mad,
                      const TsharkFrame& frame) {
  for (const TsharkField& field : fields) {
    const auto found = frame.find(field.theirs);
    const auto [ours, theirs] = InOneNotation(mad::FieldValue::Read(field.ours, mad),
                                              found == frame.end() ? "(absent)" : found->second);
    EXPECT_EQ(ours, theirs) << field.ours.name << " against " << field.theirs;
  }
}

}  // namespace weft::test
