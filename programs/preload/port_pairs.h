// What rdma-core added after version 44, whose header lacks it. An adapter of several planes has
// one device for SMPs and another for all other MADs; each of ours is both.
#pragma once

#include <infiniband/umad.h>

#include <cstddef>
#include <cstdint>

namespace weft::dropin {

// The layout of umad_ca_pair.
struct PortPair {
  struct Side {
    char ca_name[UMAD_CA_NAME_LEN];
    uint32_t preferred_port;
  };

  Side smi;
  Side gsi;
};

}  // namespace weft::dropin

extern "C" {

// NOLINTBEGIN(readability-identifier-naming): libibumad's names.
struct umad_ca_pair;

int umad_open_smi_port(const char* ca_name, int portnum);
int umad_get_smi_gsi_pairs(umad_ca_pair* pairs, size_t max);
// Returns 1 if there is no such port.
int umad_get_smi_gsi_pair_by_ca_name(const char* ca_name, uint8_t portnum, umad_ca_pair* pair,
                                     unsigned enforce_smi);
// NOLINTEND(readability-identifier-naming)

}  // extern "C"
