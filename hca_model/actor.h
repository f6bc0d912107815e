// Software on a simulated node: our SM, our CM, a test's own code, or other people's programs.
#pragma once

#include <string>

namespace weft::hca_model {

// An actor starts when it is made, on the Host of its node, which must outlive it. Destroying it
// kills it, as a crash or a loss of power does: it sends nothing more.
class Actor {
 public:
  Actor() = default;
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  // Ends its work in good order, which may send MADs. It may be called again.
  virtual void Stop() = 0;

  // The Host holds back MADs, timers and completions by itself. These two are for an actor that
  // could go on without any of those, such as a process.
  virtual void Pause() {}
  virtual void Resume() {}

  // Whether it will do nothing until a step of the queue calls it. Code that runs only inside
  // steps always is.
  virtual bool idle() const { return true; }

  // What it still holds, such as "2 ID(s)". After Stop, and once the fabric has come to rest, this
  // must be empty.
  virtual std::string Leftovers() const { return ""; }
};

}  // namespace weft::hca_model
