// What other people's programs can say to the server: its socket, and the device files behind it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "cli/serve/session.h"
#include "fabric/data/data_plane.h"
#include "programs/kernel/struct_bytes.h"
#include "programs/kernel/ucma/cm_address.h"
#include "tests/fuzz/live_fabric.h"
#include "tests/fuzz/targets.h"

namespace weft::fuzz {
namespace {

using programs::BytesOf;

class FuzzedSite final : public programs::Site {
 public:
  explicit FuzzedSite(scenarios::Run& run) : run_(run) {}

  fabric::Fabric& fabric() override { return run_.world().fabric(); }
  const fabric::NodeNames& names() const override { return run_.world().names(); }
  hca_model::Host* host(NodeId node) override { return run_.world().host(node); }
  cm::Host* cm(NodeId node) override { return run_.cms().on(node); }
  absl::StatusOr<Handle> BorrowCmClass(NodeId /*node*/) override { return Handle(); }
  void ReportLack(absl::string_view /*what*/) override {}
  Handle SubmitLine(std::string /*line*/, LineDone /*done*/) override { return {}; }

 private:
  scenarios::Run& run_;
};

// A program with a verbs file and an rdma_cm file. A small file stands for its memory, since its
// commands may name any address.
class FuzzedProgram {
 public:
  static constexpr uint32_t kMemorySize = 65536;

  FuzzedProgram(programs::DeviceFiles& files, NodeId node)
      : files_(files),
        verbs_(files.OpenVerbs(node, unused_)),
        channel_(files.OpenRdmaCm({{node}})) {
    umad::Descriptor memory(memfd_create("memory", MFD_ALLOW_SEALING));
    WEFT_CHECK(ftruncate(memory.get(), kMemorySize) == 0 &&
                   fcntl(memory.get(), F_ADD_SEALS, F_SEAL_GROW) == 0,
               "there is a file for the memory");
    memory_ = std::make_shared<programs::ProcessMemory>(std::move(memory));
  }

  int Verbs(uint32_t code, absl::string_view body) {
    const auto words = static_cast<uint16_t>((sizeof(ib_uverbs_cmd_hdr) + body.size()) / 4);
    return Write(false, absl::StrCat(BytesOf(ib_uverbs_cmd_hdr{code, words, 256}), body));
  }

  int RdmaCm(uint32_t code, absl::string_view body) {
    const auto size = static_cast<uint16_t>(body.size());
    return Write(true, absl::StrCat(BytesOf(rdma_ucm_cmd_hdr{code, size, 1024}), body));
  }

  int Write(bool to_channel, absl::string_view bytes) {
    const int named = to_channel || pipes_.empty() ? channel_.get() : pipes_.back().get();
    programs::Command command{bytes, memory_, programs::IdOf(named)};
    const int error = files_.Write(programs::IdOf((to_channel ? channel_ : verbs_).get()), command);
    if (command.new_descriptor.is_open()) pipes_.push_back(std::move(command.new_descriptor));
    return error;
  }

  // Writes over the start of a ring, where its indexes and first entries are.
  void Scribble(uint8_t ring, absl::string_view bytes) const {
    constexpr off_t kSmallRingSize = 65536;
    std::ignore = pwrite(verbs_.get(), bytes.data(), bytes.size(),
                         dropin::kQpFlagsSize + ring % 8 * kSmallRingSize);
  }

 private:
  programs::DeviceFiles& files_;
  Handle unused_;
  const umad::Descriptor verbs_;
  const umad::Descriptor channel_;
  std::vector<umad::Descriptor> pipes_;
  std::shared_ptr<programs::ProcessMemory> memory_;
};

// Makes, with the handles 1 to 4, a PD, a region, a CQ and an RC QP that is connected to itself.
// Their rings are the CQ's, the receive queue and the send queue.
void MakeVerbsObjects(FuzzedProgram& program, Lid lid, Qpn qpn) {
  constexpr uint32_t kAllAccess = 0x1f;
  const auto run = [&](uint32_t code, const auto& input) {
    WEFT_CHECK(program.Verbs(code, BytesOf(input)) == 0, "a valid verbs command succeeds");
  };
  run(IB_USER_VERBS_CMD_GET_CONTEXT, ib_uverbs_get_context{});
  run(IB_USER_VERBS_CMD_ALLOC_PD, ib_uverbs_alloc_pd{});
  run(IB_USER_VERBS_CMD_REG_MR,
      ib_uverbs_reg_mr{
          .length = FuzzedProgram::kMemorySize, .pd_handle = 1, .access_flags = kAllAccess});
  run(IB_USER_VERBS_CMD_CREATE_CQ, ib_uverbs_create_cq{.cqe = 7, .comp_channel = -1});
  run(IB_USER_VERBS_CMD_CREATE_QP, ib_uverbs_create_qp{.pd_handle = 1,
                                                       .send_cq_handle = 3,
                                                       .recv_cq_handle = 3,
                                                       .max_send_wr = 7,
                                                       .max_recv_wr = 7,
                                                       .qp_type = IBV_QPT_RC});
  ib_uverbs_modify_qp change{.dest = {.dlid = lid.value(), .port_num = 1},
                             .qp_handle = 4,
                             .dest_qp_num = qpn.value(),
                             .qp_access_flags = kAllAccess,
                             .path_mtu = IBV_MTU_256,
                             .max_rd_atomic = 2,
                             .max_dest_rd_atomic = 2,
                             .port_num = 1,
                             .timeout = 8,
                             .retry_cnt = 1,
                             .rnr_retry = 1};
  for (const int mask : {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                         IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                             IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT}) {
    ++change.qp_state;
    change.attr_mask = IBV_QP_STATE | mask;
    run(IB_USER_VERBS_CMD_MODIFY_QP, change);
  }
}

// Makes, with the handles 1 to 3, a listener, an ID that connects to it, and that request.
void MakeCmIds(FuzzedProgram& program, sim::EventQueue& queue) {
  const auto run = [&](uint32_t code, const auto& input) {
    WEFT_CHECK(program.RdmaCm(code, BytesOf(input)) == 0, "a valid rdma_cm command succeeds");
    queue.RunUntil(queue.now() + std::chrono::milliseconds(1));
  };
  programs::CmAddress address = programs::CmAddress::Any(AF_INET);
  address.port = 7;
  rdma_ucm_bind bind{.id = 1};
  bind.addr_size = address.WriteTo(bind.addr);
  rdma_ucm_resolve_addr resolve{.id = 2, .timeout_ms = 1};
  resolve.dst_size = address.WriteTo(resolve.dst_addr);
  for (const uint64_t tag : {1, 2}) {
    run(RDMA_USER_CM_CMD_CREATE_ID, rdma_ucm_create_id{.uid = tag, .ps = RDMA_PS_TCP});
  }
  run(RDMA_USER_CM_CMD_BIND, bind);
  run(RDMA_USER_CM_CMD_LISTEN, rdma_ucm_listen{.id = 1});
  run(RDMA_USER_CM_CMD_RESOLVE_ADDR, resolve);
  run(RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{.id = 2, .timeout_ms = 100});
  run(RDMA_USER_CM_CMD_CONNECT, rdma_ucm_connect{.conn_param = {.qp_num = 9, .valid = 1}, .id = 2});
  for (int events = 3; events > 0; --events) run(RDMA_USER_CM_CMD_GET_EVENT, rdma_ucm_get_event{});
}

}  // namespace

// Console lines are queued and not run: they would wait on the wall clock.
void FuzzSocket(const std::string& bytes) {
  constexpr int kRounds = 64;
  LiveFabric live;
  sim::EventQueue& queue = live.run.world().queue();
  const auto home = *programs::PrivateSocket::Create();
  cli::Session session(live.run, *home, "host1");
  std::array<int, 2> ends{};
  WEFT_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0,
             "there is a socket");
  const umad::Descriptor ours(ends[0]);
  session.server().Adopt(umad::Descriptor(ends[1]));
  WEFT_CHECK(write(ours.get(), bytes.data(), bytes.size()) >= 0, "the socket takes the input");
  for (int round = 0; round < kRounds; ++round) {
    const Time until = queue.now() + std::chrono::microseconds(20);
    session.pacer().AwaitStep(until);
    queue.RunUntil(until);
  }
}

void FuzzCommands(const std::string& bytes) {
  struct Record {
    uint8_t kind;
    uint8_t code;  // Of the command, or the number of a ring.
    uint8_t pause;
    uint8_t words;  // How many follow, of eight bytes each.
  };
  LiveFabric live;
  sim::EventQueue& queue = live.run.world().queue();
  FuzzedSite site(live.run);
  WEFT_CHECK(site.fabric().data_plane().Prepare().ok(), "SimGrid is there");
  programs::WallClockPacer pacer(queue);
  const programs::IpAddresses addresses(live.topology);
  programs::DeviceFiles files(site, pacer, addresses);
  const NodeId node = *site.names().Lookup("host0");
  FuzzedProgram program(files, node);
  MakeVerbsObjects(program, site.fabric().port({node, 1}).lid(), Qpn(0x40));
  MakeCmIds(program, queue);

  for (absl::string_view rest = bytes; rest.size() >= sizeof(Record);) {
    const auto record = programs::StructAt<Record>(rest);
    const absl::string_view body = rest.substr(sizeof(record), size_t{8} * record.words);
    rest.remove_prefix(sizeof(record) + body.size());
    const int kind = record.kind % 5;
    if (kind == 0) program.Verbs(record.code, body);
    if (kind == 1) program.RdmaCm(record.code, body);
    if (kind == 2) program.Scribble(record.code, body);
    if (kind >= 3) program.Write(kind == 4, body);
    queue.RunUntil(queue.now() + IbTimeout(record.pause % 14));
  }
}

}  // namespace weft::fuzz
