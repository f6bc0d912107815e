// Tells from the wire and the fabric's events when an SM owes what it has promised. It follows only
// the SMs whose orders the run knows.
//
// A subnet has settled when its only master is idle, and has had the time that docs/sm.md allows it
// since the last upset: two sweep intervals, four SMPs that time out, and 6 s for traps and sweeps
// that are repeated. A lone SM's start or new options take only the sweep that follows.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "scenarios/invariants/outside/sm/settled_subnet.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios::reference {

class SubnetWatch {
 public:
  struct Sm {
    uint64_t claim = 0;
    std::shared_ptr<const SubnetOrders> orders;
    // False from new options until the subnet settles, since a running sweep keeps the old ones.
    bool are_orders_in_force = true;
    bool has_first_orders = true;
    std::optional<uint32_t> channel;  // The high half of the TIDs of its directed SMPs.
    Time started;
    Time term_began;
    Time last_answer;
    bool shares_term = false;  // Another SM has written since its term began.
    std::unique_ptr<SettledSubnet> settled;
    std::optional<Time> settled_until;
    std::optional<uint64_t> last_look;  // The revision at which its subnet was found unfit.
  };

  // `evidence` and `verdicts` must outlive it. `on_settled` hears of each subnet as it settles.
  SubnetWatch(const Evidence& evidence, Verdicts& verdicts,
              std::function<SmReport(fabric::PortRef)> report_of,
              std::function<void(const SettledSubnet&)> on_settled);

  void OnEvent(const mad::Event& event);
  // It must hear of every answer to an SMP, also of those that no other rule is about.
  void OnSmpAnswer(fabric::PortRef port, Time now);
  void OnRefusal(const mad::Mad& refused);

  // Null unless an SM with orders runs there.
  const Sm* Find(fabric::PortRef port) const;
  // The same, but also null if it is paused or may still go by earlier orders.
  const Sm* FindAwake(fabric::PortRef port) const;
  // The SM that has sent this directed request; null if it is no SM's.
  const Sm* SenderOf(const mad::Event& event, const mad::MadSent& sent) const;
  // Whether it awaits no SMP and has just had no answer, and so is in no sweep.
  bool IsIdle(fabric::PortRef port, Duration for_at_least) const;

  // Null unless the SM there is master, and its subnet has settled.
  const SettledSubnet* Settle(fabric::PortRef master);
  void SettleAll();

  // Whether some subnet has settled, so that no Set is on its way in any.
  bool IsAtRest() const;

  const Tally& tally() const { return tally_; }
  // Changes with each upset, each new order and each Set but those of multicast tables.
  uint64_t revision() const { return revision_; }
  std::optional<Time> last_upset() const { return last_upset_; }
  // When an SMP was last lost or tampered with.
  std::optional<Time> last_loss() const { return last_loss_; }

 private:
  Time now() const { return evidence_.fabric().queue().now(); }
  void NoteOrders();
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnSet(const mad::Event& event, const mad::MadSent& sent);
  void OnLost(const mad::MadLost& lost);
  void OnFault(const mad::MadFaulted& fault);
  void OnChange(const mad::Event& event, const mad::StateChanged& change);
  void Upset(Duration lasting = {});
  void Unsettle();
  bool HasHadItsTime(fabric::PortRef master, const Sm& sm) const;
  bool IsItsToManage(const SettledSubnet& subnet) const;

  const Evidence& evidence_;
  Rule up_in_time_;
  const std::function<SmReport(fabric::PortRef)> report_of_;
  const std::function<void(const SettledSubnet&)> on_settled_;
  std::map<fabric::PortRef, Sm> sms_;
  Tally tally_;
  uint64_t revision_ = 0;
  uint64_t orders_seen_ = 0;
  std::shared_ptr<const SubnetOrders> last_orders_;
  std::optional<fabric::PortRef> last_writer_;
  std::shared_ptr<const SubnetOrders> last_writers_orders_;
  bool has_foreign_sets_ = false;
  uint32_t recablings_ = 0;
  size_t claims_seen_ = 0;
  std::optional<Time> last_upset_, last_loss_, last_change_, last_recabling_, last_damage_;
  Time last_write_;
  Duration memory_of_traps_{};  // How long a trap that is held back may yet keep routes away.
  // A loss names only the event of its sending, so these tell the MADs that are no SMPs.
  std::array<mad::EventId, 32> other_mads_{};
  size_t other_mads_sent_ = 0;
  mad::EventId last_set_;
};

}  // namespace weft::scenarios::reference
