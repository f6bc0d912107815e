#include "tests/cm/rig.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/support/status.h"

namespace weft::cm {
namespace {

// Calls are in lower case, and the peer's messages in upper case.
const std::map<std::string, std::string>& StepsToStages() {
  static const auto* const steps = new std::map<std::string, std::string>{
      {"IDLE", ""},
      {"LISTEN", "listen"},
      {"REQ_SENT", "req"},
      {"MRA_REQ_RCVD", "req MRA"},
      {"REP_RCVD", "req REP"},
      {"MRA_REP_SENT", "req REP mra"},
      {"REQ_RCVD", "listen REQ"},
      {"MRA_REQ_SENT", "listen REQ mra"},
      {"REP_SENT", "listen REQ rep"},
      {"MRA_REP_RCVD", "listen REQ rep MRA"},
      {"ESTABLISHED/UNINIT", "req REP rtu"},
      {"ESTABLISHED/IDLE", "req REP rtu lap APR"},
      {"ESTABLISHED/LAP_SENT", "req REP rtu lap"},
      {"ESTABLISHED/MRA_LAP_RCVD", "req REP rtu lap MRA"},
      {"ESTABLISHED/LAP_RCVD", "listen REQ rep RTU LAP"},
      {"ESTABLISHED/MRA_LAP_SENT", "listen REQ rep RTU LAP mra"},
      {"DREQ_SENT", "req REP rtu dreq"},
      {"DREQ_RCVD", "req REP rtu DREQ"},
      {"TIMEWAIT", "req REP rtu dreq DREP"},
      {"SIDR_REQ_SENT", "sidr_req"},
      {"SIDR_REQ_RCVD", "listen SIDR_REQ"},
  };
  return *steps;
}

Gid GidAt(Lid lid) { return test::ActivePort(lid).gids.front(); }

mad::Mad FillPeerReq(mad::Mad req) {
  using mad::kReq;
  return req.Set(kReq.service_id, kService)
      .Set(kReq.local_ca_guid, kPeerGuid)
      .Set(kReq.local_qpn, kPeerQpn)
      .Set(kReq.local_cm_response_timeout, 20)
      .Set(kReq.max_cm_retries, 15)
      .Set(kReq.partition_key, kDefaultPKey)
      .Set(kReq.path_packet_payload_mtu, IBV_MTU_2048)
      .Set(kReq.primary_local_port_lid, kPeerLid)
      .Set(kReq.primary_remote_port_lid, kOurLid)
      .Set(kReq.primary_local_port_gid, GidAt(kPeerLid))
      .Set(kReq.primary_remote_port_gid, GidAt(kOurLid))
      .Set(kReq.primary_local_ack_timeout, 19);
}

}  // namespace

mad::PathRecord PathBetween(Lid from, Lid to) {
  using mad::kPathRecord;
  return mad::PathRecord()
      .Set(kPathRecord.slid, from)
      .Set(kPathRecord.dlid, to)
      .Set(kPathRecord.sgid, GidAt(from))
      .Set(kPathRecord.dgid, GidAt(to))
      .Set(kPathRecord.p_key, kDefaultPKey)
      .Set(kPathRecord.mtu, IBV_MTU_2048)
      .Set(kPathRecord.packet_life_time, 18);
}

const std::vector<std::string>& AllStages() {
  static const auto* const stages = [] {
    auto* names = new std::vector<std::string>;
    for (const auto& [name, steps] : StepsToStages()) names->push_back(name);
    return names;
  }();
  return *stages;
}

Rig::Rig()
    : manager(ConnectionManager::Create(env, {&port, &second_port}, {}).value()),
      id(manager->CreateId(*this)) {}

void Rig::Reach(const std::string& wanted) {
  for (const auto step : absl::StrSplit(StepsToStages().at(wanted), ' ', absl::SkipEmpty())) {
    Step(std::string(step));
  }
  ASSERT_EQ(stage(), wanted);
  port.TakeSent();
  events.clear();
  env.ClearEvents();
}

void Rig::Step(const std::string& step) {
  for (size_t index = 0; index < kMessageCount; ++index) {
    const auto message = static_cast<Message>(index);
    if (Name(message) != step) continue;
    Deliver(FromPeer(message));
    if (id->state() == State::kListen) {
      id->Destroy();
      id = std::move(others.back());
      others.pop_back();
    }
    return;
  }
  ASSERT_OK(Call(step));
}

std::string Rig::stage() const {
  if (id->state() != State::kEstablished) return std::string(Name(id->state()));
  return absl::StrCat("ESTABLISHED/", Name(id->lap_state()));
}

mad::Mad Rig::FromPeer(Message message) const {
  mad::Mad mad = mad::MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, AttributeOf(message))
                     .Set(mad::kHeader.tid, kPeerTid)
                     .Set(mad::kRtu.local_comm_id, kPeerId);
  if (message == Message::kReq) return FillPeerReq(mad);
  if (message == Message::kSidrReq) return mad.Set(mad::kSidrReq.service_id, kService);
  if (message == Message::kSidrRep) return mad.Set(mad::kSidrRep.request_id, id->local_comm_id());
  mad.Set(mad::kRtu.remote_comm_id, id->local_comm_id());
  switch (message) {
    case Message::kMra: {
      const int answered = id->state() == State::kReqSent   ? 0
                           : id->state() == State::kRepSent ? 1
                                                            : 2;
      return mad.Set(mad::kMra.message_mraed, answered).Set(mad::kMra.service_timeout, 24);
    }
    case Message::kRej:
      return mad.Set(mad::kRej.reason, 28);
    case Message::kRep:
      return mad.Set(mad::kRep.local_ca_guid, kPeerGuid)
          .Set(mad::kRep.local_qpn, kPeerQpn)
          .Set(mad::kRep.target_ack_delay, 15);
    case Message::kDreq:
      return mad.Set(mad::kDreq.remote_qpn, kOurQpn);
    case Message::kLap:
      return mad.Set(mad::kLap.alternate_local_port_lid, Lid(13))
          .Set(mad::kLap.alternate_remote_port_gid, GidAt(kOurSecondLid));
    default:
      return mad;
  }
}

absl::Status Rig::Call(const std::string& name, mad::ByteSpan private_data) {
  const mad::PathRecord path = PathBetween(kOurLid, kPeerLid);
  const QpParams qp{.qpn = kOurQpn};
  if (name == "listen") return id->Listen({.service = kService});
  if (name == "req") return id->SendReq({kService, path, std::nullopt, qp, private_data});
  if (name == "rep") return id->SendRep(qp, private_data);
  if (name == "rtu") return id->SendRtu(private_data);
  if (name == "rej") return id->SendRej(RejectReason::kConsumer, private_data);
  if (name == "mra") return id->SendMra(24, private_data);
  if (name == "dreq") return id->SendDreq(private_data);
  if (name == "drep") return id->SendDrep(private_data);
  if (name == "lap") return id->SendLap(PathBetween(kOurSecondLid, Lid(13)), private_data);
  if (name == "apr") return id->SendApr(AprStatus::kSuccess, private_data);
  if (name == "sidr_req") return id->SendSidrReq(kService, path, private_data);
  if (name == "sidr_rep") return id->SendSidrRep({.private_data = private_data});
  if (name == "comm_est") return id->Notify(QpEvent::kCommEstablished);
  if (name == "path_mig") return id->Notify(QpEvent::kPathMigrated);
  return absl::UnimplementedError(name);
}

std::string Rig::TakeSent() {
  std::vector<std::string> names;
  for (const test::SentMad& sent : port.TakeSent()) {
    const Message message = MessageOf(sent.mad).value();
    std::string& name = names.emplace_back(Name(message));
    if (message == Message::kRej) absl::StrAppend(&name, sent.mad.Get(mad::kRej.reason));
    if (message == Message::kSidrRep) absl::StrAppend(&name, sent.mad.Get(mad::kSidrRep.status));
    EXPECT_EQ(sent.timeout, Duration::zero()) << "a kernel would repeat " << name;
  }
  return absl::StrJoin(names, " ");
}

Census Rig::Drain() {
  id->Destroy();
  for (const std::unique_ptr<Id>& other : others) other->Destroy();
  env.RunUntilIdle();
  return manager->census();
}

void Rig::OnEvent(Id& /*subject*/, IdEvent& event) {
  events.push_back(event.kind);
  if (event.request) others.push_back(std::move(event.request));
}

}  // namespace weft::cm
