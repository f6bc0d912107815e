// Decides when routes are repaired, restored or made afresh, so that a loss rewrites little and a
// fabric that is whole again has the routes that it had before.
//
// It remembers the whole fabric: the last graph in which something new appeared, with its routes.
//
//   The graph is                              Its routes are
//   the whole fabric                          those that are remembered
//   a part of it, and has only lost           the previous ones, repaired
//   a part of it, and something has returned  the remembered ones, repaired
//   larger, by a cable                        fresh
//   larger, by hosts only                     the previous ones, unless fresh ones are far better
//   the first, with another master's tables   the same; they always stay if they need no repair
//                                             and leave no useful cable idle
#pragma once

#include <memory>
#include <utility>

#include "sm/routing/engine.h"

namespace weft::sm::routing {

class RouteKeeper {
 public:
  // What the first graph's previous tables are good for.
  enum class FirstTables : uint8_t { kKeepIfGood, kReplace };

  RouteKeeper(std::unique_ptr<Engine> engine, FirstTables first_tables)
      : engine_(std::move(engine)), first_tables_(first_tables) {}

  // `previous` is the fabric for which the switches' present tables were made, with those tables.
  // It may be empty. Both graphs must list their switches in the order of their GUIDs.
  absl::StatusOr<Routes> Route(Graph graph, const Graph& previous);

  // For an SM that is no longer master: the next graph counts as the first.
  void Forget();

 private:
  struct WholeFabric {
    Graph graph;  // Its switches' previous tables point into `routes`.
    Routes routes;
  };

  absl::StatusOr<Routes> RouteLargerFabric(Graph& graph, const Graph& previous) const;

  std::unique_ptr<Engine> engine_;
  FirstTables first_tables_;
  std::unique_ptr<WholeFabric> whole_;
};

}  // namespace weft::sm::routing
