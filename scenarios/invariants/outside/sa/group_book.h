// The multicast groups that one SA must hold, by docs/multicast.md, and its answers about them.
//
// A group that was joined, left or alive while the subnet was upset is in doubt for the rest of the
// master's term, and nothing is demanded of it here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "scenarios/invariants/outside/sa/selection.h"

namespace weft::scenarios::reference {

class GroupBook {
 public:
  // A group has gained its first full member, or lost its last.
  struct News {
    uint16_t trap = 0;
    Gid mgid;
    PKey p_key;
  };

  // `is_exact` says that a port has left only if `subnet` lacks it, and that the options have
  // changed at most once.
  void OnSettled(const SettledSubnet& subnet, bool is_first, bool is_exact);
  void Doubt(const Gid& mgid);

  ModelAnswer Join(const Question& question) const;
  ModelAnswer Leave(const Question& question) const;
  ModelAnswer Find(const Question& question) const;
  ModelAnswer FindPath(const Question& question) const;

  // Takes a join or leave that the SA has granted as the model foresaw.
  std::optional<News> Apply(const Question& question, const mad::McMemberRecord& granted);

  // For each MLID whose groups have changed since the last call, or the subnet has: the tables must
  // take each member's packets to just the members that receive. It gives "" if they do.
  bool has_unchecked_tables() const { return !unchecked_.empty() || checks_all_; }
  std::string CheckTables(const SettledSubnet& subnet);

 private:
  struct Member {
    uint8_t join_state = 0;
    bool is_proxy = false;
  };
  struct Group {
    Lid mlid() const { return record.Get(mad::kMcMemberRecord.mlid); }  // 0 if it is not known.
    PKey p_key() const { return record.Get(mad::kMcMemberRecord.p_key); }
    bool has_full_member() const;
    ModelRecord Show(const Gid& port = {}, Member member = {0, false}) const;

    mad::McMemberRecord record;
    std::optional<mad::McMemberRecord> definition;  // Of a well-known group.
    uint8_t first_join_state = 1;
    std::map<Guid, Member> members;
  };

  void Define(const SettledSubnet& subnet, bool are_mlids_known);
  void Create(const Question& question, fabric::PortRef port, ModelAnswer& answer) const;
  // Nothing if none is free, and 0 if the model cannot tell.
  std::optional<Lid> ChooseMlid(const Question& question, const Gid& mgid) const;
  bool MayChange(const Question& question, const Group& group, Guid port) const;
  void Tidy(const Gid& mgid);
  void SetMlid(const Gid& mgid, Lid mlid);
  std::string CheckTree(const SettledSubnet& subnet, Lid mlid) const;
  bool knows_all_mlids() const { return doubted_.empty() && !by_mlid_.contains(Lid()); }

  std::map<Gid, Group> groups_;
  std::map<Lid, std::set<Gid>> by_mlid_;
  mutable Lid lowest_maybe_free_ = kFirstMulticastLid;
  std::set<Gid> doubted_;
  std::set<Lid> unchecked_;
  bool checks_all_ = false;
};

}  // namespace weft::scenarios::reference
