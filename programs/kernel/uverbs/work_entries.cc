#include "programs/kernel/uverbs/work_entries.h"

#include <endian.h>

#include <algorithm>
#include <cstddef>

#include "programs/kernel/struct_bytes.h"
#include "programs/kernel/uverbs/attributes.h"
#include "programs/kernel/uverbs/ring.h"

namespace weft::programs {
namespace {

// An entry ends in these, and then its scatter list or inline bytes. The kernel's own struct has
// another size in C++ than in C, which is the provider's language.
struct DmaCounts {
  uint32_t length;
  uint32_t unused[2];
  uint32_t num_sge;
  uint32_t also_unused[2];
};
static_assert(offsetof(DmaCounts, num_sge) == offsetof(rxe_dma_info, num_sge));
static_assert(sizeof(DmaCounts) == offsetof(rxe_dma_info, reserved) + sizeof(uint32_t));
static_assert(sizeof(rxe_sge) == sizeof(ibv_sge));

constexpr size_t kSendDmaOffset = offsetof(rxe_send_wqe, dma);
constexpr size_t kReceiveDmaOffset = offsetof(rxe_recv_wqe, dma);

// Nothing if `count` entries do not fit in `bytes`.
std::optional<hca_model::ScatterList> ParseScatterList(absl::string_view bytes, uint32_t count) {
  if (count > bytes.size() / sizeof(ibv_sge)) return std::nullopt;
  hca_model::ScatterList list(count);
  bytes.copy(reinterpret_cast<char*>(list.data()), count * sizeof(ibv_sge));
  return list;
}

// Returns what is wrong with them, if anything is.
ibv_wc_status ParseBuffers(absl::string_view dma, hca_model::SendWork& work) {
  const auto counts = StructAt<DmaCounts>(dma);
  const absl::string_view rest = dma.substr(sizeof(counts));
  // ibv_wr_set_inline_data sets no flag.
  const bool is_inline = (work.flags & IBV_SEND_INLINE) != 0 || counts.num_sge == 0;
  if (is_inline && counts.length != 0) {
    if (work.awaits_data() || counts.length > rest.size()) return IBV_WC_LOC_QP_OP_ERR;
    work.length = counts.length;
    work.payload = std::make_shared<std::vector<uint8_t>>(rest.begin(), rest.begin() + work.length);
  }
  if (is_inline) return IBV_WC_SUCCESS;
  std::optional<hca_model::ScatterList> list = ParseScatterList(rest, counts.num_sge);
  if (!list) return IBV_WC_LOC_QP_OP_ERR;
  if (hca_model::LengthOf(*list) > kMostMessageBytes) return IBV_WC_LOC_LEN_ERR;
  work.length = hca_model::LengthOf(*list);
  work.buffers = *std::move(list);
  return IBV_WC_SUCCESS;
}

}  // namespace

uint32_t SendEntrySize(uint32_t scatter_entries, uint32_t inline_bytes) {
  return kSendDmaOffset + sizeof(DmaCounts) +
         std::max<uint32_t>(std::max(scatter_entries, 1U) * sizeof(ibv_sge), inline_bytes);
}

uint32_t ReceiveEntrySize(uint32_t scatter_entries) {
  return kReceiveDmaOffset + sizeof(DmaCounts) + scatter_entries * sizeof(ibv_sge);
}

hca_model::SendWork ParseSendEntry(absl::string_view entry, const AddressHandles* handles) {
  const auto request = StructAt<rxe_send_wr>(entry);
  hca_model::SendWork work{.id = request.wr_id, .flags = request.send_flags};
  if (request.opcode > IBV_WR_SEND_WITH_INV) {
    work.defect = IBV_WC_LOC_QP_OP_ERR;
    return work;
  }
  work.opcode = static_cast<ibv_wr_opcode>(request.opcode);
  work.immediate = be32toh(request.ex.imm_data);
  work.key_to_invalidate = request.ex.invalidate_rkey;
  if (!work.is_local()) work.defect = ParseBuffers(entry.substr(kSendDmaOffset), work);

  if (handles != nullptr) {
    const auto handle = handles->find(request.wr.ud.ah_num);
    if (handle == handles->end()) return work;
    work.to = handle->second.address;
    work.to->qpn = Qpn(request.wr.ud.remote_qpn & mad::kMulticastQpn.value());
    work.to->q_key = QKey(request.wr.ud.remote_qkey);
  } else if (work.opcode == IBV_WR_BIND_MW) {
    const auto& window = request.wr.mw;
    work.binding = {window.mw_rkey, window.rkey,   window.mr_lkey,
                    window.addr,    window.length, window.access};
  } else if (work.is_atomic()) {
    const auto& atomic = request.wr.atomic;
    const bool swaps = work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    work.remote = {atomic.remote_addr, atomic.rkey};
    work.compare = swaps ? atomic.compare_add : 0;
    work.swap_or_add = swaps ? atomic.swap : atomic.compare_add;
  } else {
    work.remote = {request.wr.rdma.remote_addr, request.wr.rdma.rkey};
  }
  return work;
}

hca_model::ReceiveWork ParseReceiveEntry(absl::string_view entry) {
  const absl::string_view dma = entry.substr(kReceiveDmaOffset);
  hca_model::ScatterList list =
      ParseScatterList(dma.substr(sizeof(DmaCounts)), StructAt<DmaCounts>(dma).num_sge)
          .value_or(hca_model::ScatterList());
  return {StructAt<uint64_t>(entry), hca_model::LengthOf(list), std::move(list)};
}

ib_uverbs_wc CompletionEntry(const hca_model::WorkCompletion& completion) {
  ib_uverbs_wc entry{.wr_id = completion.id,
                     .status = completion.status,
                     .opcode = completion.opcode,
                     .byte_len = completion.length,
                     .qp_num = completion.qpn.value()};
  if (completion.immediate) {
    entry.wc_flags |= IBV_WC_WITH_IMM;
    entry.ex.imm_data = htobe32(*completion.immediate);
  } else if (completion.invalidated_key) {
    entry.wc_flags |= IBV_WC_WITH_INV;
    entry.ex.invalidate_rkey = *completion.invalidated_key;
  }
  if (const std::optional<mad::Address>& from = completion.from) {
    if (from->grh) entry.wc_flags |= IBV_WC_GRH;
    entry.src_qp = from->qpn.value();
    entry.pkey_index = from->p_key_index;
    entry.slid = from->lid.value();
    entry.sl = from->sl;
    entry.dlid_path_bits = from->path_bits;
  }
  return entry;
}

}  // namespace weft::programs
