// What a master does about a link that keeps reporting errors: routes avoid it from its tenth trap
// on, and only with `babbling_port_policy` is it disabled, at its 250th.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class LinkErrorWatch {
 public:
  // All three must outlive it.
  LinkErrorWatch(const Evidence& evidence, const SubnetWatch& watch, Verdicts& verdicts)
      : evidence_(evidence),
        watch_(watch),
        avoids_(verdicts, "sm_avoids_bad_links"),
        disables_(verdicts, "sm_disables_babbling_links") {}

  void OnEvent(const mad::Event& event);
  // `orders` are those of the SM that has sent it.
  void OnSet(const mad::Event& event, const mad::Mad& set, const SubnetOrders& orders);

 private:
  // The repeats of one trap about one port. Only the latest series is followed.
  struct Series {
    std::tuple<fabric::PortRef, Lid, uint16_t, PortNumber> key;  // Receiver, issuer, trap and port.
    Time first;
    Time last;
    Tally tally;
    uint32_t count = 0;
    std::optional<fabric::PortRef> link;  // Nothing unless it began in a settled subnet.
    bool was_used = false;
    bool is_in_doubt = false;  // The SM may have counted otherwise.
  };

  void OnTrap(const mad::Event& event, const mad::MadReceived& received);
  void JudgeSeries(const mad::Event& event);

  const Evidence& evidence_;
  const SubnetWatch& watch_;
  Rule avoids_;
  Rule disables_;
  std::optional<Series> series_;
};

}  // namespace weft::scenarios::reference
