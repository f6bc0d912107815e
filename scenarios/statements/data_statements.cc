// Work for QPs: post and receive, and the UD QPs that need no CM.
#include <algorithm>
#include <array>
#include <optional>

#include "mad/support/status_macros.h"
#include "scenarios/statements/id_calls.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

constexpr uint64_t kLongestPost = uint64_t{1} << 40;
constexpr uint64_t kMostRepeats = 1'000'000;
constexpr QKey kOwnQKey{0x8000'0000};  // In a request, it stands for that of the sending QP.

struct MulticastGroup {
  Gid mgid;
  Lid mlid;
};

MulticastGroup ReadMulticastGroup(Arguments& arguments) {
  const mad::MadField<Gid> field("mgid", mad::Byte(0), mad::Bits(128));
  return {mad::ReadGid(arguments.Required("mgid").Field(field).bytes.data()),
          Lid(arguments.Required("mlid").Number(16))};
}

// Where a datagram goes: to a group, to the QP of an ID, or to a QPN on a node.
struct DatagramTarget {
  absl::StatusOr<mad::Address> Resolve(const fabric::Fabric& fabric) const {
    if (group) {
      return mad::Address{.lid = group->mlid,
                          .qpn = mad::kMulticastQpn,
                          .q_key = q_key,
                          .grh = mad::Grh{group->mgid}};
    }
    if (!id) return mad::Address{fabric.port(PortOf(fabric, place)).lid(), qpn, q_key};
    const std::vector<Application*> found = id->Expand();
    if (found.empty()) return absl::FailedPreconditionError(id->text + " does not exist");
    const fabric::PortRef port = PortOf(fabric, {found[0]->node, found[0]->bare_port});
    return mad::Address{fabric.port(port).lid(), found[0]->qpn(), q_key};
  }

  std::optional<MulticastGroup> group;
  std::optional<IdSelector> id;
  Place place;
  Qpn qpn;
  QKey q_key;
};

std::optional<DatagramTarget> ReadDatagramTarget(Arguments& arguments) {
  DatagramTarget target;
  const Argument to = arguments.Option("to");
  const std::string text = to.Text();
  if (arguments.Option("mgid")) {
    target.group = ReadMulticastGroup(arguments);
    if (to) arguments.Fail("a datagram has to= or mgid=, not both");
  } else if (!to) {
    return std::nullopt;
  } else if (arguments.scope().FindId(text.substr(0, text.find('.'))) != nullptr) {
    target.id = to.AnyId();
    if (!target.id->is_single()) arguments.Fail("to= takes one ID");
  } else {
    target.place = to.EndPlace();
    target.qpn = Qpn(arguments.Required("qpn").Number(24));
  }
  target.q_key = QKey(arguments.Option("q_key").Number(32, kOwnQKey.value()));
  return target;
}

// What post and receive have in common.
struct Posting {
  using Post = absl::FunctionRef<absl::Status(Application&, const std::shared_ptr<Batch>&)>;

  explicit Posting(Arguments& arguments)
      : id(ReadId(arguments)),
        count(arguments.Option("count").NumberBetween(1, kMostRepeats, 1)),
        name(arguments.Option("as").Text()) {
    if (!arguments.Option("as")) return;
    const absl::Status declared = arguments.scope().DeclareWork(name);
    if (!declared.ok()) arguments.Fail(declared.message());
  }

  absl::Status Make(Run& run, Post post) const {
    const std::shared_ptr<Batch> batch = run.traffic().NewBatch(name);
    return CallEach(id, [&](Application& application) {
      for (uint64_t i = 0; i < count; ++i) WEFT_RETURN_IF_ERROR(post(application, batch));
      return absl::OkStatus();
    });
  }

  IdSelector id;
  uint64_t count;
  std::string name;
};

Step ReadPost(Arguments& arguments) {
  constexpr std::array kOpcodes = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND};
  const Posting posting(arguments);
  const std::optional<DatagramTarget> target = ReadDatagramTarget(arguments);
  const Argument data = arguments.Option("data");
  const ibv_wr_opcode opcode =
      kOpcodes[arguments.Option("op").Choice({"write", "read", "send"}, target || data ? 2 : 0)];
  const std::vector<uint8_t> payload = data.Bytes();
  const uint64_t bytes =
      (data ? arguments.Option("bytes") : arguments.Required("bytes"))
          .NumberBetween(0, opcode == IBV_WR_SEND ? mad::kLongestMessage : kLongestPost,
                         payload.size());
  if (data && (opcode != IBV_WR_SEND || bytes != payload.size())) {
    arguments.Fail("data= is the whole message of an op=send");
  }
  return [=](Run& run) -> absl::Status {
    mad::SendRequest request{.opcode = opcode, .payload = payload};
    if (target) {
      WEFT_ASSIGN_OR_RETURN(request.to, target->Resolve(run.world().fabric()));
    }
    return posting.Make(run, [&](Application& application, const std::shared_ptr<Batch>& batch) {
      return run.traffic().PostSend(application, batch, request, bytes);
    });
  };
}

Step ReadReceive(Arguments& arguments) {
  const Posting posting(arguments);
  const auto bytes =
      static_cast<uint32_t>(arguments.Required("bytes").NumberBetween(0, mad::kLongestMessage, 0));
  return [=](Run& run) {
    return posting.Make(run, [&](Application& application, const std::shared_ptr<Batch>& batch) {
      return run.traffic().PostReceive(application, batch, bytes);
    });
  };
}

absl::StatusOr<std::unique_ptr<mad::QueuePair>> NewDatagramQp(World& world, fabric::PortRef port,
                                                              QKey q_key, PKey p_key) {
  hca_model::Host* host = world.host(port.node);
  if (host == nullptr) return absl::UnavailableError("the node is powered off");
  const absl::Span<const PKey> keys = world.fabric().port(port).p_keys();
  const auto* key = std::find_if(keys.begin(), keys.end(),
                                 [&](PKey own) { return PartitionOf(own) == PartitionOf(p_key); });
  if (key == keys.end()) return absl::NotFoundError("the port is not in that partition");

  WEFT_ASSIGN_OR_RETURN(auto qp, host->verbs().CreateQp({.type = IBV_QPT_UD}));
  ibv_qp_attr attributes{.qkey = q_key.value(),
                         .pkey_index = static_cast<uint16_t>(key - keys.begin()),
                         .port_num = port.port};
  for (const auto& [state, mask] :
       {std::pair<ibv_qp_state, int>(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
        {IBV_QPS_RTR, 0},
        {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
    attributes.qp_state = state;
    WEFT_RETURN_IF_ERROR(qp->Modify({attributes, IBV_QP_STATE | mask}));
  }
  return qp;
}

Step ReadUd(Arguments& arguments) {
  Scope& scope = arguments.scope();
  const std::string text = arguments.Word("a name for the QP").Text();
  const Place place = arguments.Required("on").EndPlace();
  if (scope.topology().node(place.node).is_switch() || scope.scripted(place.node)) {
    arguments.Fail("'ud' needs a host that is not scripted");
  }
  const QKey q_key(arguments.Option("q_key").Number(32, cm::kDatagramQKey.value()));
  const PKey p_key(arguments.Option("p_key").Number(16, kDefaultPKey.value()));
  IdName* name =
      arguments.ValueOr(scope.DeclareId(text, arguments.line()), arguments.placeholder_id());
  name->node = place.node;
  name->made_by_failed_call = static_cast<bool>(arguments.Option("fails"));
  return [=](Run& run) -> absl::Status {
    const fabric::PortRef port = PortOf(run.world().fabric(), place);
    WEFT_ASSIGN_OR_RETURN(auto qp, NewDatagramQp(run.world(), port, q_key, p_key));
    WEFT_ASSIGN_OR_RETURN(name->bound, run.applications().Create(text, place.node));
    name->bound->bare_qp = std::move(qp);
    name->bound->bare_port = port.port;
    return absl::OkStatus();
  };
}

template <bool Attaches>
Step ReadAttachOrDetach(Arguments& arguments) {
  const IdSelector id = ReadId(arguments);
  return [id, group = ReadMulticastGroup(arguments)](Run& run) {
    return CallEach(id, [&](Application& on) {
      return run.traffic().SetAttached(on, group.mgid, group.mlid, Attaches);
    });
  };
}

}  // namespace

std::vector<Verb> DataVerbs() {
  constexpr Verb::Kind kCall = Verb::Kind::kCall;
  return {{"post", kCall, ReadPost},
          {"receive", kCall, ReadReceive},
          {"ud", kCall, ReadUd},
          {"attach", kCall, ReadAttachOrDetach<true>},
          {"detach", kCall, ReadAttachOrDetach<false>}};
}

}  // namespace weft::scenarios
