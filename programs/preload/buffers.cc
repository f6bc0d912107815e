// The functions of libibumad that only read or write the caller's buffer.
#include <infiniband/umad.h>

#include <atomic>
#include <cstdio>
#include <cstring>

namespace {

ib_user_mad& HeaderOf(void* umad) { return *static_cast<ib_user_mad*>(umad); }

}  // namespace

extern "C" {

size_t umad_size() { return sizeof(ib_user_mad); }
void* umad_get_mad(void* umad) { return static_cast<char*>(umad) + sizeof(ib_user_mad); }
int umad_status(void* umad) { return static_cast<int>(HeaderOf(umad).status); }
ib_mad_addr_t* umad_get_mad_addr(void* umad) { return &HeaderOf(umad).addr; }
int umad_get_pkey(void* umad) { return HeaderOf(umad).addr.pkey_index; }

int umad_set_pkey(void* umad, int pkey_index) {
  HeaderOf(umad).addr.pkey_index = pkey_index;
  return 0;
}

int umad_set_addr_net(void* umad, __be16 dlid, __be32 dqp, int sl, __be32 qkey) {
  ib_mad_addr_t& address = HeaderOf(umad).addr;
  address.lid = dlid;
  address.qpn = dqp;
  address.sl = sl;
  address.qkey = qkey;
  return 0;
}

int umad_set_addr(void* umad, int dlid, int dqp, int sl, int qkey) {
  return umad_set_addr_net(umad, htobe16(dlid), htobe32(dqp), sl, htobe32(qkey));
}

int umad_set_grh(void* umad, void* mad_addr) {
  ib_mad_addr_t& address = HeaderOf(umad).addr;
  address.grh_present = mad_addr != nullptr ? 1 : 0;
  if (mad_addr == nullptr) return 0;
  const auto& given = *static_cast<const ib_mad_addr_t*>(mad_addr);
  std::memmove(address.gid, given.gid, sizeof(address.gid));
  address.flow_label = htobe32(given.flow_label);
  address.hop_limit = given.hop_limit;
  address.traffic_class = given.traffic_class;
  return 0;
}

// The level is only kept: `--trace` and `--pcap` show the MADs.
int umad_debug(int level) {
  static std::atomic<int> current;
  if (level >= 0) current = level;
  return current;
}

void umad_addr_dump(ib_mad_addr_t* addr) {
  std::fprintf(stderr, "lid %u, qpn 0x%x, q_key 0x%x, sl %u, path bits %u, p_key index %u\n",
               be16toh(addr->lid), be32toh(addr->qpn), be32toh(addr->qkey), addr->sl,
               addr->path_bits, addr->pkey_index);
  if (addr->grh_present == 0) return;
  char gid[INET6_ADDRSTRLEN];
  std::fprintf(stderr, "gid %s, gid index %u, hop limit %u, traffic class %u, flow label 0x%x\n",
               inet_ntop(AF_INET6, addr->gid, gid, sizeof(gid)), addr->gid_index, addr->hop_limit,
               addr->traffic_class, be32toh(addr->flow_label));
}

void umad_dump(void* umad) {
  ib_user_mad& header = HeaderOf(umad);
  std::fprintf(stderr, "agent %u, status %u, timeout %u ms\n", header.agent_id, header.status,
               header.timeout_ms);
  umad_addr_dump(&header.addr);
}

}  // extern "C"
