// What applications do with the CM, in a scenario that the explorer makes up. Any call may fail,
// since a fault may have spoilt its ground.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "scenarios/explore/draft.h"
#include "scenarios/explore/workloads/cm_options.h"

namespace weft::scenarios {

class CmWorkload {
 public:
  struct End {
    std::string id;
    std::string host;
  };
  // The passive end is a guess where a listener serves several, which may arrive in any order.
  struct Attempt {
    End active;
    End passive;
    std::string service;
  };
  using Act = std::function<void(const End& own, const End& peer)>;

  // Both must outlive it, and `actions` must not be used after it is gone.
  CmWorkload(Draft& draft, Repertoire& actions);
  CmWorkload(const CmWorkload&) = delete;
  CmWorkload& operator=(const CmWorkload&) = delete;

  // Of each host's CM and adapter, before any SM starts.
  void AddSettings();

  // Makes a connection with a listener of its own, and waits for it.
  Attempt AddConnection();
  // Offers to act on either end of an attempt, mostly the last.
  void OfferOnEnd(uint64_t percent, const Act& act);
  // Adds a line that may fail.
  void Add(std::initializer_list<std::string> pieces);

 private:
  struct Listener {
    End end;
    std::string service;
    uint64_t requests = 0;
  };

  void OfferCalls();
  void OfferCall(uint64_t percent, const char* verb, const std::function<std::string()>& options);
  void AddCmSettings(const std::string& host);
  Listener& AddListener(const std::string& options);
  Listener& AnyListener();
  Attempt AddAttempt(const std::string& verb, Listener& listener, const std::string& options);
  void AddPeers();
  void AddStrayMessage(const End& own, const End& peer);
  void AddUnusualPaths();

  // Each takes one exchange through its steps, which single calls at random seldom do.
  void AddHandshake();
  void AddSidr();
  void AddLap(const End& own, const End& peer);
  void AddTeardown(const Attempt& attempt);
  // Now and then sets a fault on the next messages of that type.
  void MayStrike(const char* type);
  void AddWait();
  void AddAnswer(const End& end, const char* verb, const std::string& options);

  Draft& draft_;
  Repertoire& actions_;
  CmOptions options_;
  const uint64_t strike_percent_;
  std::vector<Listener> listeners_;
  std::vector<Attempt> attempts_;
};

}  // namespace weft::scenarios
