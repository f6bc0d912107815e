#include "sm/config/options.h"

#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "sm/routing/engine_list.h"

namespace weft::sm {
namespace {

absl::Status CheckRange(absl::string_view name, int value, int least, int most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s must be from %d to %d, not %d", name, least, most, value));
}

absl::Status CheckPositive(absl::string_view name, Duration value) {
  if (value > Duration::zero()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s must be longer than 0s", name));
}

}  // namespace

absl::Status Options::Validate() const {
  WEFT_RETURN_IF_ERROR(ValidateAllButRouting());
  return routing::MakeEngineList(routing,
                                 {.root_guids = root_guids, .lfts = lfts, .added = added_engines})
      .status();
}

absl::Status Options::ValidateAllButRouting() const {
  WEFT_RETURN_IF_ERROR(CheckRange("priority", priority, 0, 15));
  WEFT_RETURN_IF_ERROR(CheckRange("window", window, 1, 1024));
  WEFT_RETURN_IF_ERROR(CheckRange("the subnet timeout", subnet_timeout, 0, 31));
  WEFT_RETURN_IF_ERROR(CheckRange("the number of SMP retries", smp_retry.retries, 0, 100));
  WEFT_RETURN_IF_ERROR(CheckRange("the poll limit", poll_limit, 1, 100));
  WEFT_RETURN_IF_ERROR(CheckRange("the LMC", lmc, 0, 7));
  WEFT_RETURN_IF_ERROR(CheckRange("the M_Key protection level", m_key_protect_bits, 0, 3));
  WEFT_RETURN_IF_ERROR(CheckRange("the M_Key lease", m_key_lease_seconds, 0, UINT16_MAX));
  WEFT_RETURN_IF_ERROR(CheckRange("the code of the most VLs", max_operational_vls, 1, 5));
  WEFT_RETURN_IF_ERROR(CheckRange("the SM's SL", sm_sl, 0, 15));
  for (const int life : {switch_life_time, head_of_queue_life, head_of_queue_life_at_host}) {
    WEFT_RETURN_IF_ERROR(CheckRange("a packet's lifetime", life, 0, 31));
  }
  for (const int count : {vl_stall_count, vl_stall_count_at_host}) {
    WEFT_RETURN_IF_ERROR(CheckRange("a VL stall count", count, 0, 7));
  }
  for (const int threshold : {local_phy_errors_threshold, overrun_errors_threshold}) {
    WEFT_RETURN_IF_ERROR(CheckRange("an error threshold", threshold, 0, 15));
  }
  if (partitions.empty() || partitions.front().number != kDefaultPartition) {
    return absl::InvalidArgumentError("the default partition must be the first");
  }
  WEFT_RETURN_IF_ERROR(CheckPositive("the sweep interval", sweep_interval));
  WEFT_RETURN_IF_ERROR(CheckPositive("the SMP timeout", smp_retry.timeout));
  return CheckPositive("the poll interval", poll_interval);
}

}  // namespace weft::sm
